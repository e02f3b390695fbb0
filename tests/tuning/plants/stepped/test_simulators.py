"""Objects with reset and step as plants, against the linear plants that they simulate."""

import math
from collections import deque

import control as ct
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Cascade,
    GainMargin,
    Ms,
    NoiseGain,
    NonlinearPlant,
    Overshoot,
    PeakError,
    PhaseMargin,
    Plant,
    Scenario,
    SettlingTime,
    SimulatedPlant,
    evaluate,
    tune,
)

s = ct.tf("s")
LAGS = 2 / ((10 * s + 1) * (3 * s + 1))
DT = 0.5


class Linear:
    """A transfer function behind some steps of dead time, which starts at 0."""

    def __init__(self, system, delay_steps=2, dt=DT, noise=0.0):
        self.sampled = ct.c2d(ct.ss(system), dt)
        self.delay_steps = delay_steps
        self.noise = noise
        self.runs = 0

    def reset(self):
        self.runs += 1
        self.x = np.zeros(self.sampled.nstates)
        self.under_way = deque([0.0] * self.delay_steps)
        self.rng = np.random.default_rng(0)
        return 0.0

    def step(self, u, dt):
        self.under_way.append(u)
        self.x = self.sampled.A @ self.x + self.sampled.B[:, 0] * self.under_way.popleft()
        return self.sampled.C[0] @ self.x + (self.noise and self.noise * self.rng.normal())


@pytest.fixture(scope="module")
def at_five():
    return SimulatedPlant(Linear(LAGS, 4, DT / 2), 5, dt=DT / 2)


@pytest.mark.parametrize(
    "options",
    [{}, {"rate_limit": 0.3, "anti_windup": "clamp"}, {"velocity": True, "computing_delay": 0.25}],
)
def test_a_simulator_has_the_responses_and_margins_of_its_plant(at_five, options):
    controller = PID(1.5, 0.15, 2, 0.5, c=0, dt=DT, limits=(0, 4), **options)
    found = evaluate(at_five, controller, load=1)
    exact = evaluate(Plant(LAGS, 1, u0=2.5, y0=5), controller, load=1)
    for metric in (IAE(), IAE("load"), Overshoot(), SettlingTime(), PeakError(), Ms()):
        assert found.value(metric) == pytest.approx(exact.value(metric), rel=4e-3, abs=0.02)
    assert found.response().u0 == pytest.approx(2.5, rel=1e-3)
    assert "Ms (model)" in str(found)
    assert "IAE(load) (model)" not in str(found)


def test_a_scenario_applies_to_a_simulator(at_five):
    t = [0, 20, 60, 60, 150]
    job = Scenario(t, setpoint=[5, 6, 6, 4.5, 4.5], load=[0, 0, 1, 1, 1], through=1 / (5 * s + 1))
    controller = PI(1, 0.1, dt=DT, limits=(0, 4))
    exact = evaluate(Plant(LAGS, 1, u0=2.5, y0=5), controller)
    for metric in (IAE(job), PeakError(job)):
        found = evaluate(at_five, controller).value(metric)
        assert found == pytest.approx(exact.value(metric), rel=2e-3)


@pytest.mark.parametrize(
    "system",
    [-0.2 / (s * (2 * s + 1)), (1 - 4 * s) / ((8 * s + 1) * (2 * s + 1)), 1 / (12 * s - 1)],
)
def test_the_operating_point_of_an_awkward_plant_is_found(system):
    exact = tune(Plant(system, 1), PI(dt=DT))
    found = evaluate(SimulatedPlant(Linear(system), 2), exact.tuned)
    for metric in (Ms(), IAE(), IAE("load")):
        assert found.value(metric) == pytest.approx(exact.value(metric), rel=0.01)


@pytest.mark.slow
def test_tuning_takes_few_runs_and_resumes_from_its_store(tmp_path):
    job = {"minimize": IAE() + IAE("load"), "subject_to": [Overshoot() <= 10], "load": 1}
    simulator = Linear(LAGS)
    design = tune(simulator, PI(dt=DT), store=tmp_path / "trials.db", **job)
    exact = tune(Plant(LAGS, 1), PI(dt=DT), **job)
    assert design.success
    assert design.cost == pytest.approx(exact.cost, rel=0.01)
    assert simulator.runs == 3 + 2 * design.evaluations <= 15

    simulator = Linear(LAGS)
    assert tune(simulator, PI(dt=DT), store=tmp_path / "trials.db", **job).params == design.params
    assert simulator.runs == 3 + 2


class SlowValve(Linear):
    def reset(self):
        self.valve = 0.0
        return super().reset()

    def step(self, u, dt):
        self.valve += np.clip(u - self.valve, -0.02 * dt, 0.02 * dt)
        return super().step(self.valve, dt)


def test_a_spec_in_time_is_judged_on_the_simulator_and_not_on_its_model():
    controller = PI(1, 0.1, dt=DT)
    assert evaluate(Plant(LAGS, 1), controller, subject_to=Overshoot() < 20).success
    found = evaluate(SlowValve(LAGS), controller, subject_to=Overshoot() < 20)
    assert found.stable
    assert not found.success


@pytest.mark.slow
def test_a_search_slows_down_until_the_simulator_comes_to_rest():
    integrator = 0.2 / (s * (2 * s + 1))
    on_the_model = tune(Plant(integrator, 1), PI(dt=DT)).tuned
    assert not evaluate(SlowValve(integrator), on_the_model, load=0.1).success
    assert tune(SlowValve(integrator), PI(dt=DT), load=0.1, budget=6).success


def test_a_resonance_that_the_model_lacks_gives_no_verdict():
    system = LAGS * (s**2 + 0.05 * s + 0.49) / (s**2 + 0.02 * s + 0.49)
    controller = PID(1.2, 0.1, 2, 0.3, dt=DT)
    assert evaluate(Plant(system, 1), controller).value(Ms()) > 1.8
    found = evaluate(Linear(system), controller, subject_to=Ms() <= 1.7)
    assert not found.success
    assert found.value(Ms()) > 1.7 or "the identified model lacks" in found.message


@pytest.mark.parametrize(
    "system", [1 / (2 * s + 1) ** 6, 0.1 * (4 * s + 1) / (s * (7 * s + 1) * (s + 1) ** 3)]
)
def test_the_margins_allow_for_what_the_model_gets_wrong(system):
    exact = tune(Plant(system, 1), PID(dt=DT))
    found = evaluate(Linear(system), exact.tuned)
    for peak in (Ms(), NoiseGain()):
        assert 1 <= found.value(peak) / exact.value(peak) < 1.03
    for margin in (GainMargin(), PhaseMargin()):
        assert 0.95 < found.value(margin) / exact.value(margin) <= 1


def test_a_noisy_simulator_gets_a_duration():
    controller = PI(1, 0.1, dt=DT)
    found = evaluate(SimulatedPlant(Linear(LAGS, noise=0.002), 3), controller)
    exact = evaluate(Plant(LAGS, 1), controller)
    assert found.success
    assert "judged up to t =" in str(found).replace("\n", " ")
    assert found.value(Ms()) == pytest.approx(exact.value(Ms()), rel=0.02)
    assert found.value(IAE()) == pytest.approx(exact.value(IAE()), rel=0.05)


def test_the_default_load_does_not_depend_on_the_unit_of_the_input():
    def load_error(unit):
        plant = SimulatedPlant(Linear(LAGS / unit), 0)
        controller = PI(unit, 0.1 * unit, dt=DT, limits=(-5 * unit, 5 * unit))
        return evaluate(plant, controller).value(IAE("load"))

    assert load_error(1000) == pytest.approx(load_error(1), rel=0.01)


class Sticky(Linear):
    """Once the valve has opened far, it moves only in jumps."""

    def reset(self):
        self.valve = self.band = 0.0
        return super().reset()

    def step(self, u, dt):
        if u > 0.9:
            self.band = 0.3
        if abs(u - self.valve) > self.band:
            self.valve = u
        return super().step(self.valve, dt)


def test_a_limit_cycle_fails_within_a_duration():
    plant = SimulatedPlant(Sticky(LAGS, noise=0.001), 0, duration=600)
    controller = PI(1, 0.1, dt=DT)
    assert evaluate(plant, controller, step=0.3, load=-0.1).success
    large = evaluate(plant, controller, step=1, load=-0.1)
    assert 0.1 < np.ptp(large.response().y[-200:]) < 0.8
    assert not large.success


class Forgetful(Linear):
    def reset(self):
        if self.runs < 3:
            return super().reset()
        return float(self.sampled.C[0] @ self.x) + 1


class Silent(Linear):
    def step(self, u, dt):
        super().step(u, dt)


@pytest.mark.parametrize(
    ("plant", "controller", "message"),
    [
        (lambda: Linear(LAGS), PI(1, 0.1), "needs a sample time"),
        (lambda: SimulatedPlant(Linear(LAGS), dt=0.3), PI(1, 0.1, dt=DT), "must be multiples"),
        (lambda: Linear(LAGS), Cascade(PI(1, 1, dt=DT), PI(1, 1, dt=DT)), "single loop"),
        (lambda: SimulatedPlant(Linear), PI(1, 0.1, dt=DT), "with the brackets"),
        (lambda: Silent(LAGS), PI(1, 0.1, dt=DT), "must return its output"),
        (lambda: Linear(LAGS, 10**5), PI(1, 0.1, dt=DT), "does not respond"),
        (lambda: Forgetful(LAGS), PI(1, 0.1, dt=DT), "must restore every state"),
        (
            lambda: SimulatedPlant(Linear(LAGS), 9),
            PI(1, 0.1, dt=DT, limits=(0, 4)),
            "on its limit, 4, the output is 8",
        ),
    ],
)
def test_a_mistake_is_named(plant, controller, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate(plant(), controller).response()


@pytest.mark.parametrize("sine", [np.sin, math.sin], ids=["on a tape", "in Python"])
def test_a_plant_that_reads_the_time_is_simulated_in_time(sine):
    def rate(t, x, u, params=None):
        return (np.clip(u, -9, 2.5) * (1 + 0.1 * sine(t / 4)) + (20 < t < 30) - x) / 5

    plant = NonlinearPlant(ct.nlsys(rate, None, inputs=1, states=1), 1, delay=DT, duration=60)
    found = evaluate(plant, PI(2, 0.5, dt=DT))
    y, integral, arriving = [1.0], 1.0, 1.0
    for t in np.arange(0, 60, DT):
        integral += 0.5 * DT * (2 - y[-1])
        u = 2 * (2 - y[-1]) + integral
        y.append(solve_ivp(rate, (t, t + DT), y[-1:], args=(arriving,), rtol=1e-9).y[0, -1])
        arriving = u
    assert found.success
    assert found.loops[0].responses("setpoint")[0].at_samples(DT).y == pytest.approx(y, abs=2e-4)
    assert "at t = 0" in str(found)


def test_a_plant_whose_gain_grows_until_the_loop_is_unstable_fails():
    system = ct.nlsys(lambda t, x, u, p: (1 + t / 5) * u - x, None, inputs=1, states=1)
    found = evaluate(NonlinearPlant(system, 0, delay=1, duration=100), PI(0.3, 0.3, dt=DT))
    assert found.stable
    assert not found.success
