"""C and structured text: each closes a loop as the simulation did."""

import math
import shutil
import subprocess
from functools import cache

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import (
    PI,
    PID,
    Cascade,
    Decentralised,
    LeadLag,
    LowPass,
    Notch,
    Overshoot,
    P,
    Plant,
    Structure,
    evaluate,
)
from tests.tuning.export.targets import STRICT, CompiledC, InterpretedST

DT = 0.1
LAGS = ct.ss([[-1, 0], [0.2, -0.2]], [[1], [0]], np.eye(2), 0)
COUPLED = ct.ss(-np.diag([1, 0.5]), [[0.2, 1], [0.5, 0.1]], np.eye(2), 0)
U0, Y0 = 20.0, 50.0
SLOW = {"limits": (19, 21.6), "rate_limit": (-3, 2), "dt": DT}
CLAMP = {"anti_windup": "clamp"}
LOOPS = {
    "P": (LAGS[1, 0], P(4, b=0.8, **SLOW)),
    "PID": (LAGS[1, 0], PID(4, 1, 1, 0.2, b=0.7, c=0.3, method="tustin", **SLOW)),
    "series form": (LAGS[1, 0], PID(kc=3, ti=4, td=1, n=8, c=0, form="series", **SLOW, **CLAMP)),
    "velocity": (LAGS[1, 0], PID(4, 2, 1, 0, c=0, velocity=True, method="forward", **SLOW)),
    "lead": (LAGS[1, 0], LeadLag(4, 1, 0.3, **SLOW)),
    "filters": (LAGS[1, 0], PI(3, 0.8, **SLOW, **CLAMP) * Notch(6, 0.2, 0.5) * LowPass(12)),
    "weights": (LAGS[1, 0], PI(2, 0.5, b=0.5, **SLOW) * LeadLag(1.5, 1, 0.5) * LowPass(9, order=1)),
    "cascade": (LAGS, Cascade(PI(2, 2.5, **SLOW), PI(1.5, 0.5, b=0.5, dt=DT) * LowPass(9))),
    "velocity cascade": (
        LAGS,
        Cascade(PI(2, 2, velocity=True, **SLOW), PI(2, 0.5, dt=DT, limits=(48, 51.9), **CLAMP)),
    ),
    "decentralised": (
        COUPLED,
        Decentralised([PI(3, 2, **SLOW), PI(2, 1, **SLOW, **CLAMP)], inputs=[1, 0]),
    ),
    "state feedback": (
        LAGS,
        Structure(
            lambda K, k: ct.ss(1, [[0, DT]], k, [[1, K]], DT),
            {"K": 4, "k": 1},
            limits=(19, 21.6),
            tracked=[1],
        ),
    ),
}


@cache
def design_of(name):
    model, controller = LOOPS[name]
    return evaluate(Plant(model, u0=U0, y0=Y0), controller)


@pytest.fixture(params=["c", "st"])
def target(request, tmp_path):
    if request.param == "c" and not shutil.which("cc"):
        pytest.skip("There is no C compiler.")

    def build(design, **options):
        code = design.code(request.param, **options)
        return CompiledC(code, tmp_path) if request.param == "c" else InterpretedST(code)

    return build


def closed_loop(name, code, samples=150):
    """The controls, with the code in the loop of python-control's sampled plant."""
    held, design = ct.c2d(LOOPS[name][0], DT), design_of(name)
    setpoints = len(design.tuned.controlled)
    code.track([Y0] * setpoints, [Y0] * held.noutputs, [U0] * held.ninputs)
    x, controls = np.zeros(held.nstates), []
    for _ in range(samples):
        controls.append(code.step(Y0 + np.eye(setpoints)[0], Y0 + held.C @ x))
        x = held.A @ x + held.B @ (np.array(controls[-1]) - U0)
    return np.array(controls), design.response().at_samples(DT).controls[:samples]


@pytest.mark.parametrize("name", LOOPS)
def test_it_replays_the_simulation_through_saturation(name, target):
    controls, simulated = closed_loop(name, target(design_of(name)))
    assert controls == pytest.approx(simulated, abs=1e-9, rel=0)
    assert simulated.max() == 21.6


@pytest.mark.parametrize("name", ["velocity", "weights"])
def test_single_precision_comes_close(name, target):
    controls, simulated = closed_loop(name, target(design_of(name), precision="float"))
    assert controls == pytest.approx(simulated, abs=2e-3, rel=0)
    assert controls != pytest.approx(simulated, abs=1e-9, rel=0)


@pytest.mark.parametrize("velocity", [False, True])
def test_a_slow_integral_does_not_stall_in_single_precision(velocity, target):
    """Each sample adds 1e-7 to an output of 50, whose last digit is 4e-6."""
    design = evaluate(LAGS[1, 0], PI(1, 1e-3, dt=1e-3, velocity=velocity))
    code = target(design, precision="float")
    code.track([0.1], [0], [50])
    outputs = [code.step([0.1], [0]) for _ in range(1001)]
    assert outputs[-1] == pytest.approx([50.0001], abs=5e-6, rel=0)


@pytest.mark.parametrize("name", ["P", "PID", "velocity", "weights", "cascade", "state feedback"])
def test_the_transfer_from_manual_is_bumpless(name, target):
    code, measured = target(design_of(name)), [49.0, 50.5][: LOOPS[name][0].noutputs]
    for _ in range(5):
        code.step([60], measured)
    code.track([52], measured, [20.3])
    assert code.step([52], measured) == pytest.approx([20.3], abs=1e-9, rel=0)


def test_a_failed_sensor_holds_the_output_and_leaves_manual_working(target):
    code = target(design_of("PID"))
    code.track([50], [50], [20])
    before = code.step([51], [50])
    assert code.step([51], [math.nan]) == code.step([math.inf], [50]) == before
    assert 20 < code.step([51], [50])[0] <= 21.6
    code.track([51], [math.nan], [99])
    assert code.step([51], [math.nan]) == [21.6]
    assert code.step([51], [51]) == pytest.approx([21.6])


@pytest.mark.parametrize("controller", [P(2, dt=DT), Decentralised([PI(2, 1, dt=DT)] * 2)])
def test_without_a_transfer_it_starts_from_rest(controller, target):
    loops = len(controller.controlled)
    design = evaluate(COUPLED[::-1, :][:loops, :loops], controller)
    first = target(design).step([8, 7][:loops], [7] * loops)
    assert first == pytest.approx(design.response().controls[0])


HOSTILE = ["int", "*/ #error *) END_VAR (* /* ??/", "温度 Kühler\n{x}\\", "1 _a__b_", "x" * 99]


def test_names_stay_text(target, tmp_path):
    name = " ".join(HOSTILE)
    design = evaluate({name: Plant(LAGS[1, 0], u0=U0, y0=Y0)}, LOOPS["PID"][1])
    assert "K<U+00FC>hler" in design.code("st")
    controls, simulated = closed_loop("PID", target(design))
    assert controls == pytest.approx(simulated, abs=1e-9, rel=0)


@pytest.mark.skipif(not shutil.which("cc"), reason="There is no C compiler.")
def test_several_files_are_headers_and_sources_of_one_program(tmp_path):
    lines = ["#define INT_DECLARATIONS_ONLY"]
    for i, name in enumerate(HOSTILE):
        (tmp_path / f"{i}.c").write_text(design_of("cascade").code("c", name=name))
        lines.append(f'#include "{i}.c"')
    lines.append("int main(void) { static int_state s; return int_step(&s, 0, 0, 0) != 19; }")
    (tmp_path / "main.c").write_text("\n".join(lines) + "\n")
    subprocess.run(["cc", *STRICT, "main.c", "0.c", "-o", "main"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "main"], check=True)


def test_an_outside_parser_reads_the_structured_text():
    blark = pytest.importorskip("blark")
    parsed = blark.parse_source_code(design_of("decentralised").code("st", name=HOSTILE[1]))
    (block,) = parsed.transform().items
    assert block.name == "FB_error_END_VAR"
    assert len(block.body.statements) == 5


def test_the_python_is_that_of_the_whole_cascade():
    design, held = design_of("cascade"), ct.c2d(LAGS, DT)
    once, _, each_sample = design.code("python").partition("# Every")
    names, x = {"u0": U0, "inner_y0": Y0, "outer_y0": Y0, "r": Y0 + 1}, np.zeros(2)
    exec(once, names)
    for u in design.response().at_samples(DT).u[:100]:
        names["inner_y"], names["outer_y"] = Y0 + x
        exec("#" + each_sample, names)
        assert names["u"] == pytest.approx(u, abs=1e-6)
        x = held.A @ x + held.B[:, 0] * (u - U0)


def test_the_heading_has_the_verdict():
    code = evaluate(LAGS[1, 0], PI(9, 3, dt=DT), subject_to=Overshoot() < 1).code()
    assert "but it misses Overshoot() < 1" in code.partition("*/")[0]


def test_a_continuous_design_is_told_a_sample_time_that_will_do():
    continuous = evaluate(Plant(LAGS[1, 0], 0.5), PI(3, 0.6))
    with pytest.raises(ValueError, match="tune again") as caught:
        continuous.code("st")
    dt = float(str(caught.value).partition("dt=")[2].partition(")")[0])
    sampled = evaluate(Plant(LAGS[1, 0], 0.5), PI(3, 0.6, dt=dt))
    assert 0.1 < sampled.value(Overshoot()) - continuous.value(Overshoot()) < 3


def test_an_integral_of_a_measurement_without_a_set_point_is_refused():
    blind = Structure(lambda: ct.ss(1, [[DT, 0]], 0.1, [[0, 1]], DT), {}, tracked=[1])
    with pytest.raises(ValueError, match="no set-point"):
        evaluate(LAGS, blind).code()


@pytest.mark.parametrize("options", [{"language": "rust"}, {"precision": "half"}])
def test_bad_options(options):
    with pytest.raises(ValueError, match="must be one of"):
        design_of("P").code(**options)
