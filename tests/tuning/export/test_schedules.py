"""Gain schedules against a plain loop around `solve_ivp`, and their code against the simulation."""

import json
import shutil

import control as ct
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from typer.testing import CliRunner

from ctrlopt.cli.app import app
from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Ms,
    NonlinearPlant,
    Overshoot,
    P,
    Plant,
    Scheduled,
    SimulatedPlant,
    evaluate,
    tune,
)
from ctrlopt.tuning.export.python_code import replayed
from ctrlopt.tuning.specfile import examples
from tests.tuning.export.targets import CompiledC, InterpretedST

LEVELS = [1, 10, 18]
KP = [0.3, 0.6, 0.9]
KI = [0.025, 0.015, 0.02]
DT = 0.5
OPTIONS = {"dt": DT, "limits": (0, 3)}


def rates(x, u):
    return [(5 * x[1] - 2 * np.sqrt(x[0])) / 20, np.clip((u[0] - x[1]) / 0.5, -0.2, 0.2)]


TANK = NonlinearPlant(rates, LEVELS, x0=[10, 1], u0=1, delay=DT)


def schedule(on="measurement", kd=0.0, **options):
    gains = zip(KP, KI, strict=True)
    blocks = [PID(kp, ki, kd * kp, kp, **OPTIONS | options) for kp, ki in gains]
    return Scheduled(blocks, LEVELS, on=on)


def local_model(level, **options):
    root = np.sqrt(level)
    system = ct.tf(5 * root, np.polymul([20 * root, 1], [0.5, 1]))
    return Plant(system, **{"delay": DT, "u0": 0.4 * root, "y0": level} | options)


@pytest.mark.parametrize("on", ["measurement", "setpoint"])
def test_a_transition_agrees_with_a_plain_loop(on):
    x = [10, 0.4 * np.sqrt(10)]
    u = arriving = x[1]
    last_error = 0.0
    levels = []
    for _ in range(150):
        levels.append(x[0])
        error = 18 - x[0]
        kp, ki = (np.interp(18 if on == "setpoint" else x[0], LEVELS, gain) for gain in (KP, KI))
        u = np.clip(u + kp * (error - last_error) + ki * DT * error, 0, 3)
        x = solve_ivp(
            lambda t, x, u: rates(x, [u]), (0, DT), x, args=[arriving], rtol=1e-10, atol=1e-10
        ).y[:, -1]
        last_error, arriving = error, u
    design = evaluate(TANK, schedule(on, velocity=True))
    (loop,) = (loop for loop in design.loops if loop.name == "y = 10 to 18")
    assert loop.responses("setpoint")[0].at_samples(DT).y[:150] == pytest.approx(levels, abs=2e-5)


def test_the_margins_at_and_between_the_levels_are_those_of_the_gains_there():
    design = evaluate(NonlinearPlant(rates, [*LEVELS, 14], x0=[10, 1], u0=1, delay=DT), schedule())
    for loop, level in zip(design.loops, [*LEVELS, 14], strict=False):
        frozen = PI(np.interp(level, LEVELS, KP), np.interp(level, LEVELS, KI), dt=DT)
        assert Ms()(loop) == pytest.approx(evaluate(local_model(level), frozen).value(Ms()), 1e-4)


@pytest.mark.parametrize(("plant", "error"), [(TANK, 1e-4), (list(map(local_model, LEVELS)), 0.02)])
def test_the_margins_of_a_transition_are_those_half_way(plant, error):
    loop = evaluate(plant, schedule()).loops[len(LEVELS)]
    frozen = PI(np.mean(KP[:2]), np.mean(KI[:2]), dt=DT)
    assert Ms()(loop) == pytest.approx(evaluate(local_model(5.5), frozen).value(Ms()), error)


def test_a_schedule_that_is_calm_at_each_level_can_fail_between_them():
    job = {"subject_to": Overshoot() < 15, "step": 0.05, "load": 0.01}
    strong = PI(1.2, 0.06, **OPTIONS)
    assert evaluate(TANK, Scheduled(strong, LEVELS, transitions=[]), **job).success
    design = evaluate(TANK, Scheduled(strong, LEVELS), **job)
    assert not design.success
    assert " to " in design.limiting_plant


@pytest.mark.parametrize(
    "options", [{}, {"b": 0.0, "c": 0.0, "kd": 2}, {"velocity": True, "b": 0.5}]
)
def test_a_change_of_the_gains_does_not_move_the_output(options):
    """With the error at 0 but for one jump, a slow sweep of the levels would show each bump."""
    routine = schedule("setpoint", limits=None, **options).routine()
    b = options.get("b", 1)
    r = np.append(np.linspace(1, 18, 50), np.full(60, 18))
    u = replayed(routine, r, r, y0=1, u0=2)
    expected = 2 + (b - 1) * np.sum(np.interp(r[1:], LEVELS, KP) * np.diff(r))
    assert u[-1] == pytest.approx(expected, abs=1e-9)


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kd": 2, "b": 0.5, "c": 0.0, "anti_windup": "clamp", "rate_limit": 0.3},
        {"on": "setpoint", "velocity": True, "method": "tustin"},
    ],
)
def test_the_code_replays_a_transition_through_saturation(options, tmp_path):
    design = evaluate(TANK, schedule(**options))
    (loop,) = (loop for loop in design.loops if loop.name == "y = 10 to 1")
    response = loop.responses("setpoint")[0].at_samples(DT)
    y, u = response.y[:300], response.u[:300]
    assert u.min() == 0
    for target in (CompiledC(design.code("c"), tmp_path), InterpretedST(design.code("st"))):
        target.track([10], [10], [float(response.u0)])
        assert [target.step([1], [each])[0] for each in y] == pytest.approx(u, abs=1e-9)
    (tmp_path / "single").mkdir()
    single = CompiledC(design.code("c", precision="float"), tmp_path / "single")
    single.track([10], [10], [float(response.u0)])
    assert [single.step([1], [each])[0] for each in y] == pytest.approx(u, abs=1e-4)


@pytest.mark.slow
def test_the_structured_text_passes_an_outside_parser():
    blark = pytest.importorskip("blark")
    assert blark.parse_source_code(evaluate(TANK, schedule(kd=1)).code("st")).exception is None


def test_local_models_are_exact_at_their_points_and_near_the_plant_between_them():
    third_order = ct.tf(1, [0.3, 1]) * local_model(18).system
    models = [local_model(1), local_model(10, delay=0.8), Plant(third_order, u0=1.7, y0=18)]
    small = {"step": 1e-3, "load": 1e-4}
    design = evaluate(models, schedule(), **small)
    for loop, model, kp, ki in zip(design.loops, models, KP, KI, strict=False):
        alone = evaluate(model, PI(kp, ki, dt=DT), **small)
        assert IAE()(loop) == pytest.approx(alone.value(IAE()), rel=2e-3)

    gentle = schedule(rate_limit=0.2)
    blend = evaluate(list(map(local_model, LEVELS)), gentle, IAE(), load=-0.1)
    assert blend.cost == pytest.approx(evaluate(TANK, gentle, IAE(), load=-0.1).cost, rel=0.1)


def test_a_tuned_schedule_beats_the_best_fixed_gains_on_the_same_steps():
    job = {"minimize": IAE() + 20 * IAE("load"), "subject_to": Overshoot() <= 15, "load": -0.2}
    tank = NonlinearPlant(rates, [1, 18], x0=[10, 1], u0=1, delay=DT)
    design = tune(tank, Scheduled(PI(**OPTIONS), [1, 18]), **job)
    assert design.success
    for level in (1, 18):
        fixed = Scheduled(design.tuned.frozen_at([level]), [1, 18])
        rival = evaluate(tank, fixed, **job)
        assert not rival.success or rival.cost > design.cost


def test_a_spec_file_holds_a_schedule_and_its_design_reads_back(tmp_path):
    (tmp_path / "loop.toml").write_text(examples()["schedule"] + "[current.at18]\nkc = 0.5\n")
    printed = CliRunner().invoke(app, ["check", str(tmp_path / "loop.toml"), "--json"]).stdout
    params = json.loads(printed)["params"]
    assert [params[f"at{level}.ki"] for level in LEVELS] == pytest.approx([0.0075, 0.0075, 0.0125])
    assert evaluate(TANK, printed).params == pytest.approx(params)


class SteppedTank:
    def reset(self):
        self.x = np.array([4, 0.8])
        return 4

    def step(self, u, dt):
        self.x = self.x + dt * np.array(rates(self.x + dt / 2 * np.array(rates(self.x, [u])), [u]))
        return self.x[0]


@pytest.mark.slow
def test_a_schedule_on_a_simulator_is_guided_by_a_blend_of_its_models():
    job = {"minimize": IAE() + 20 * IAE("load"), "load": -0.2}
    controller = Scheduled(PI(**OPTIONS, rate_limit=0.2), [4, 12])
    design = tune(
        SimulatedPlant(SteppedTank(), [4, 12], u0=0.8, dt=DT / 2), controller, budget=1, **job
    )
    exact = tune(NonlinearPlant(rates, [4, 12], x0=[10, 1], u0=1), controller, **job)
    assert design.success
    assert design.cost == pytest.approx(exact.cost, rel=0.03)


@pytest.mark.parametrize(
    ("plant", "controller", "message"),
    [
        (TANK, lambda: Scheduled(PI(1, 1, dt=DT), [1, 9]), "has the level 9"),
        (TANK, lambda: Scheduled(PI(1, 1, dt=DT), [10, 1]), "rising levels"),
        (TANK, lambda: Scheduled(PI(1, 1), LEVELS), "needs a sample time"),
        (TANK, lambda: Scheduled(P(1, dt=DT), LEVELS), "takes a PI or a PID"),
        (TANK, lambda: Scheduled([PI(1, 1, dt=1), PI(1, 1, dt=2)], [1, 10]), "only in their gains"),
        (TANK, lambda: Scheduled(PI(b=(0, 1), dt=1), LEVELS), "share b and c"),
        ([local_model(each, u0=1) for each in LEVELS], schedule, "do not fit their gains"),
        ([local_model(each) for each in [*LEVELS, 10]], schedule, "both rest at 10"),
    ],
)
def test_a_mistake_in_a_schedule_is_named(plant, controller, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate(plant, controller())
