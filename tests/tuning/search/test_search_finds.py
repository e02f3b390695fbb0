"""The search finds what exists, whatever the units and however loose the specs."""

import control as ct
import numpy as np
import pytest
from scipy.optimize import minimize

from ctrlopt.tuning import (
    PI,
    PID,
    Ms,
    NoiseGain,
    Overshoot,
    Plant,
    SettlingTime,
    evaluate,
    tune,
)
from ctrlopt.tuning.search.subproblem import PENALTY, Planes, best_step

s = ct.tf("s")
TWO_LAGS = 1 / ((s + 1) * (0.5 * s + 1))


def random_plant(rng, gain=1.0, unit=1.0):
    lag, delay = rng.uniform([0.1, 0.05], [1, 0.6])
    return Plant(([gain], np.convolve([unit, 1], [lag * unit, 1])), delay * unit)


@pytest.mark.parametrize("overshoot", [5, 10])
def test_a_settling_time_is_met_with_any_overshoot_that_allows_it(overshoot):
    design = tune(TWO_LAGS, PI(), subject_to=[SettlingTime() < 2.6, Overshoot() <= overshoot])
    info = ct.step_info(ct.feedback(TWO_LAGS * design.controller), np.linspace(0, 20, 4000))
    assert design.success and info["SettlingTime"] < 2.61 and info["Overshoot"] <= overshoot


def test_a_small_feasible_set_is_found():
    specs = [Overshoot() <= 25, SettlingTime() <= 1.37, Ms() <= 1.6, NoiseGain() <= 21]
    design = tune(TWO_LAGS, PID(), subject_to=specs)
    known = evaluate(TWO_LAGS, PID(7.916, 9.045, 1.257, 0.1248), design.goal.cost, specs)
    assert known.success and design.success and design.cost < 1.002 * known.cost


def test_an_island_between_slow_gains_and_the_unlimited_optimum_is_found():
    plant = 1 / ((s + 1) * (0.363 * s + 1))
    specs = [Ms() <= 2.5, Overshoot() <= 11, SettlingTime() <= 2.61]
    design = tune(plant, PI(), subject_to=specs)
    known = evaluate(plant, PI(2.44, 2.2), design.goal.cost, specs)  # By Nelder-Mead.
    assert known.success and design.success and design.cost < 1.01 * known.cost


def test_the_basin_with_a_long_filter_is_found():
    plant = Plant(-2.2 / (0.0252 * s + 1), 3.55)
    design = tune(plant, PID())
    known = evaluate(plant, PID(-0.1112, -0.0848, -0.0301, 0.724), design.goal.cost)
    assert design.success and design.cost < 1.005 * known.cost


def test_a_settling_time_as_the_cost_goes_down_its_steps():
    design = tune(TWO_LAGS, PID(), SettlingTime(), budget=900)
    known = evaluate(TWO_LAGS, PID(5.658, 4.242, 1.82, 0.134), SettlingTime())  # By Nelder-Mead.
    assert design.success and design.cost < 1.1 * known.cost  # The first step is twice as high.


@pytest.mark.parametrize("seed", range(2))
def test_a_looser_spec_never_fails_where_a_tighter_one_passed(seed):
    rng = np.random.default_rng(seed)
    plant = random_plant(rng)
    witness = evaluate(plant, PI(kc=rng.uniform(0.5, 1.5), ti=rng.uniform(0.9, 1.5)))
    metrics = [Ms(), Overshoot(), SettlingTime()]
    limits = np.array([1.01 * witness.value(metric) + 0.01 for metric in metrics])
    for loosened in (None, *rng.permutation(3)):
        if loosened is not None:
            limits[loosened] *= rng.uniform(1, 1.5)
        specs = [metric <= limit for metric, limit in zip(metrics, limits, strict=True)]
        assert tune(plant, PI(), subject_to=specs).success


@pytest.mark.parametrize(("seed", "controller"), [(0, PI()), (1, PID())])
def test_a_design_does_not_depend_on_the_units(seed, controller):
    def tuned(gain, unit):
        plant = random_plant(np.random.default_rng(seed), gain, unit)
        return tune(plant, controller, subject_to=[Overshoot() <= 5, SettlingTime() <= 6 * unit])

    gain, unit = 10.0 ** np.random.default_rng(seed).integers(-6, 6, 2) * [-1, 1]
    plain = tuned(1, 1)
    scaled = tuned(gain, unit)
    factors = {"kp": gain, "ki": gain * unit, "kd": gain / unit, "tf": 1 / unit}
    rescaled = {name: value * factors[name] for name, value in scaled.params.items()}
    assert plain.success and scaled.success
    assert rescaled == pytest.approx(plain.params, rel=0.02)
    assert scaled.cost == pytest.approx(plain.cost, rel=0.002)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_minimises_its_model(seed):
    rng = np.random.default_rng(seed)
    planes = Planes(np.array([0, 0, 1, 2, 2]), rng.normal(0, 0.1, 5), rng.normal(size=(5, 3)))
    root = rng.normal(size=(3, 3))
    hessian = root @ root.T + np.eye(3)
    step, _ = best_step(planes, hessian, np.full(3, -0.3), np.full(3, 0.2))

    def slack(x):
        return np.where(planes.functions == 0, x[3], x[4]) - planes.offsets - planes.slopes @ x[:3]

    reference = minimize(
        lambda x: x[:3] @ hessian @ x[:3] / 2 + x[3] + PENALTY * x[4],
        np.zeros(5),
        method="SLSQP",
        bounds=[(-0.3, 0.2)] * 3 + [(None, None), (0, None)],
        constraints={"type": "ineq", "fun": slack},
    )
    assert planes.merit(step) + step @ hessian @ step / 2 == pytest.approx(reference.fun, abs=2e-3)
