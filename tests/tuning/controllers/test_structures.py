"""Feedforward and the Smith predictor, against loops written out as a textbook has them."""

import json
import shutil
from collections import deque

import control as ct
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Feedforward,
    LeadLag,
    LeastDamping,
    LeastDeadTime,
    LowPass,
    MostDeadTime,
    Ms,
    PeakError,
    Plant,
    RobustMs,
    Scenario,
    SmithPredictor,
    evaluate,
    tune,
)
from ctrlopt.tuning.simulation import closed_loop
from ctrlopt.tuning.specfile import controller_from
from tests.tuning.export.targets import CompiledC, InterpretedST
from tests.tuning.fine_loop import follow, forced, lines
from tests.tuning.plain_loop import PlainPID

s = ct.tf("s")
G = 1.5 / (8 * s + 1) / (s + 1)
MODEL = 1.4 / (9 * s + 1)
PATH = -0.8 / (5 * s + 1)
T = [0, 10, 30, 30, 50, 80]
R = [0.5, 3, 3, 1, 1, 2]
D = [0, 0.4, -1, 0.5, 0.5, 0]
JOB = Scenario(T, R, D, through=Plant(PATH, 4))
VALVE = {"limits": (-1, 1.9), "rate_limit": 0.5}


def feedforward_law(dt, source, delay, **options):
    """Backward differences for 0.6 (6 s + 1) / (2 s + 1). The sum is what is limited."""
    pid = PlainPID(1.2, 0.15, dt=dt, **options)
    last = {"signal": 0.0, "added": 0.0}

    def law(t, r, y):
        signal = r if source == "setpoint" else float(lines(T, D)(t - delay))
        added = (2 * last["added"] + 0.6 * (6 * (signal - last["signal"]) + dt * signal)) / (2 + dt)
        pid.i += added - last["added"]
        last.update(signal=signal, added=added)
        u = pid.output(r, y)
        pid.update()
        return u

    return law


def smith_law(dt, delay, **options):
    """Two copies of the model, of which one is behind the dead time."""
    pid = PlainPID(1.2, 0.15, dt=dt, **options)
    pole = np.exp(-dt / 9)
    past = deque([0.0] * (round(delay / dt) + 1), maxlen=round(delay / dt) + 1)

    def law(t, r, y):
        u = pid.output(r, y + past[-1] - past[0])
        pid.update()
        past.append(pole * past[-1] + (1 - pole) * 1.4 * u)
        return u

    return law


def built(kind, dt, options):
    feedback = PI(1.2, 0.15, dt=dt, **options)
    step = dt or 0.004
    if kind == "smith":
        return SmithPredictor(feedback, MODEL, delay=3), smith_law(step, 3, **options)
    delay = 2.0 if kind == "load" else 0.0
    ours = Feedforward(feedback, kind, k=0.6, lead=6, lag=2, delay=delay)
    return ours, feedforward_law(step, kind, delay, **options)


@pytest.mark.parametrize("kind", ["load", "setpoint", "smith"])
@pytest.mark.parametrize(
    ("dt", "options", "widens"),
    [
        (0.5, {**VALVE, "anti_windup": "clamp"}, False),
        (0.5, {**VALVE, "velocity": True}, False),
        (0.5, VALVE, True),
        (0.02, {}, True),
        (None, {"limits": VALVE["limits"]}, True),
    ],
)
def test_it_agrees_with_a_plain_loop(kind, dt, options, widens, monkeypatch):
    if widens:
        monkeypatch.setattr(closed_loop, "_MOST_SAMPLES", 0)
    controller, law = built(kind, dt, options)
    step = 0.01 if dt else 0.004
    t = np.arange(round(80 / step) + 1) * step
    added = forced(PATH, 4, lines(T, D), t)
    e, u = follow(G, 2.6, lambda k, *ry: law(t[k], *ry), t, lines(T, R), added=added, dt=dt or step)
    design = evaluate(Plant(G, 2.6), controller)
    assert design.value(IAE(JOB)) == pytest.approx(np.trapezoid(np.abs(e), t), rel=1e-3)
    if dt:
        assert design.response(JOB).at_samples(dt).u == pytest.approx(
            u[:: round(dt / step)], abs=5e-5
        )


@pytest.mark.parametrize("dt", [None, 2e-4, 0.5])
def test_a_right_model_takes_the_dead_time_out_of_the_loop(dt):
    """The response is that of the loop without it, 12 later, so the IAE is 12 more."""
    with_it = evaluate(Plant(G, 12), SmithPredictor(PI(1.2, 0.15, dt=dt)))
    without = evaluate(G, PI(1.2, 0.15, dt=dt))
    assert with_it.value(IAE()) == pytest.approx(12 + without.value(IAE()), rel=2e-5)


def smith_poles(kp, ki, model_samples, plant_samples):
    """Of a loop with dt = 1, from the characteristic polynomial."""
    z = ct.tf("z")
    z = ct.tf(z.num, z.den, 1)
    plant, model, C = ct.c2d(G, 1), ct.c2d(MODEL, 1), kp + ki * z / (z - 1)
    loop = ct.ss(model) * (1 - ct.ss(z**-model_samples)) + ct.ss(plant) * ct.ss(z**-plant_samples)
    return np.abs(ct.feedback(ct.ss(C) * loop).poles()).max()


@settings(max_examples=25, deadline=None)
@given(st.floats(0.2, 8), st.floats(0.02, 1.5), st.integers(1, 40), st.integers(-6, 6))
def test_its_stability_is_that_of_the_poles(kp, ki, samples, error):
    assume(samples + error > 0)
    largest = smith_poles(kp, ki, samples, samples + error)
    assume(abs(largest - 1) > 1e-5)
    controller = SmithPredictor(PI(kp, ki, dt=1), MODEL, delay=samples)
    assert evaluate(Plant(G, samples + error), controller).stable == (largest < 1)


def test_a_loop_can_be_stable_although_its_predictor_alone_is_not():
    design = evaluate(Plant(MODEL, 20), SmithPredictor(PI(1, 1, dt=1)))
    assert np.abs(design.controller.poles()).max() > 1.001
    assert design.stable
    assert design.value(LeastDamping()) > 0


def test_the_range_of_dead_time_ends_where_the_poles_leave():
    design = evaluate(Plant(G, 20), SmithPredictor(PI(2.5, 0.3, dt=1), MODEL, delay=20))
    least, most = design.table["value"][["LeastDeadTime", "MostDeadTime"]]
    stable = [samples for samples in range(8, 35) if smith_poles(2.5, 0.3, 20, samples) < 1]
    assert (np.ceil(least), np.floor(most)) == (stable[0], stable[-1])
    wrong = [evaluate(Plant(G, delay), design).value(Ms()) for delay in (19, 20, 21)]
    assert design.value(RobustMs(1)) == pytest.approx(max(wrong), rel=1e-3)
    assert design.value(RobustMs(20 - least + 0.1)) == np.inf


def test_a_continuous_range_of_dead_time_is_exact():
    design = evaluate(Plant(G, 20), SmithPredictor(PID(3, 0.4, 2, 0.3)))
    for metric, outwards in ((LeastDeadTime(), -0.01), (MostDeadTime(), 0.01)):
        edge = design.value(metric)
        assert evaluate(Plant(G, edge - outwards), design).stable
        assert not evaluate(Plant(G, edge + outwards), design).stable


@pytest.mark.parametrize("specs", [[], [Ms() <= 2.2]])
def test_a_tuned_predictor_beats_a_pi_and_bears_a_wrong_dead_time(specs):
    plant = Plant(MODEL, 30)
    design = tune(plant, SmithPredictor(PI(dt=1)), IAE(), specs)
    assert design.success
    assert design.cost < 0.9 * tune(plant, PI(dt=1), IAE(), specs).cost
    for delay in (24, 36):
        assert evaluate(Plant(MODEL, delay), design).value(Ms()) <= 2


@pytest.mark.parametrize("feedback", [PI(), PI(1, 0.12)])
def test_a_feedforward_finds_the_ideal_compensator_without_ranges(feedback):
    feed = Scenario([0, 100], load=1, through=Plant(PATH, 7))
    design = tune(Plant(MODEL, 3), Feedforward(feedback), IAE(feed) + 0.01 * IAE("load"))
    found = [design.params[f"ff.{name}"] for name in ("k", "lead", "lag", "delay")]
    assert found == pytest.approx([0.8 / 1.4, 9, 5, 4], rel=0.01)
    assert design.success
    hidden = Scenario([0, 100], load=1, through=Plant(PATH, 7), measured=False)
    assert design.value(PeakError(feed)) < 0.01 * design.value(PeakError(hidden))


def test_an_integrator_gets_a_velocity_feedforward():
    ramp = Scenario([0, 40], [0, 40])
    design = tune(2 / s / (s + 1), Feedforward(PI(0.2, 0.01, dt=0.05), "setpoint"), IAE(ramp))
    assert design.params["ff.k"] == pytest.approx(0.5, rel=0.02)
    assert design.cost < 0.05 * evaluate(2 / s / (s + 1), design.tuned.inner, IAE(ramp)).cost


STRUCTURES = {
    "load": Feedforward(
        PID(1.2, 0.15, 1, 0.4, b=0.8, dt=0.5, **VALVE), k=0.6, lead=6, lag=2, delay=2
    ),
    "gain": Feedforward(PI(1.2, 0.15, dt=0.5, velocity=True, **VALVE), k=0.6, lead=0, lag=0),
    "rate": Feedforward(
        PI(1.2, 0.15, dt=0.5, **VALVE) * LowPass(4), "setpoint", k=2, lead=1, lag=2, derivatives=1
    ),
    "smith": SmithPredictor(PI(2, 0.3, dt=0.5, anti_windup="clamp", **VALVE), G, delay=3),
}


@pytest.mark.parametrize("language", ["c", "st", "python"])
@pytest.mark.parametrize("name", STRUCTURES)
def test_its_code_replays_the_simulation_through_saturation(name, language, tmp_path):
    if language == "c" and not shutil.which("cc"):
        pytest.skip("There is no C compiler.")
    design = evaluate(Plant(G, 2.6, u0=0.1, y0=50), STRUCTURES[name])
    simulated = design.response(Scenario(T, R, D, through=PATH, relative=True)).at_samples(0.5)
    loads = 30 + lines(T, D)(simulated.t - 1e-9 * (simulated.t != 30))
    signals = np.column_stack([simulated.y, loads])[:, : 1 + (name in ("load", "gain"))]
    text = design.code(language)
    if language == "python":
        once, _, each_sample = text.partition("# Every")
        variables = {"y0": 50, "u0": 0.1, "load0": 30}
        exec(once, variables)
        outputs = []
        for variables["r"], variables["y"], variables["load"] in zip(
            simulated.r, simulated.y, loads, strict=True
        ):
            exec("#" + each_sample, variables)
            outputs.append(variables["u"])
    else:
        code = CompiledC(text, tmp_path) if language == "c" else InterpretedST(text)
        code.track([50], [50, 30][: signals.shape[1]], [0.1])
        outputs = [code.step([r], row)[0] for r, row in zip(simulated.r, signals, strict=True)]
    assert outputs == pytest.approx(simulated.u, abs=1e-9, rel=0)
    assert simulated.u.max() == 1.9


def test_an_outside_parser_reads_a_delay_line():
    blark = pytest.importorskip("blark")
    text = evaluate(Plant(G, 2.6), STRUCTURES["smith"]).code("st")
    assert "FOR delayed_index := 0 TO 5 DO" in text
    assert blark.parse_source_code(text).transform().items[0].name == "FB_controller"


@pytest.mark.parametrize("name", STRUCTURES)
def test_its_json_and_its_rounding_keep_the_structure(name):
    design = evaluate(Plant(G, 2.6), STRUCTURES[name], IAE(JOB))
    again = controller_from(design.to_json())
    assert again.to_dict() == json.loads(design.to_json())["controller"]
    assert evaluate(Plant(G, 2.6), again, IAE(JOB)).cost == pytest.approx(design.cost, rel=1e-9)
    assert design.rounded(5).cost == pytest.approx(design.cost, rel=1e-3)
    omega = np.geomspace(0.01, 5, 9)
    points = np.exp(0.5j * omega)
    assert design.controller(points) == pytest.approx(design.tuned.feedback(points).ravel())


@pytest.mark.parametrize(
    ("plant", "make", "message"),
    [
        (Plant(G, 2), lambda: Feedforward(PI()), "no cost or spec has one"),
        (Plant(G, 2), lambda: Feedforward(LeadLag()), "is added to a P, PI or PID"),
        (Plant(G, 2), lambda: Feedforward(PI(), lag=0), "lag must be above 0"),
        (G, lambda: SmithPredictor(PI()), "no dead time to predict"),
        (Plant(1 / s, 2), lambda: SmithPredictor(PI()), "needs a stable model"),
        (Plant(G, 2), lambda: SmithPredictor(PI(dt=5)), "below half a sample"),
        (Plant(G, 2), lambda: SmithPredictor(PID(tf=0)), "needs a filter"),
    ],
)
def test_a_mistake_is_named_before_the_search(plant, make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        tune(plant, make())
