"""A plant needs no matrices: a spectrum and a simulator are all that tuning asks of it.

The plant here is a sampled first-order lag with dead time. It shows each duty of a new kind.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from ctrlopt.tuning import IAE, PI, Ms, Overshoot, PeakControl, Plant, Response, evaluate, tune
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.simulation.interfaces import Spectrum

DT = 0.25
LAG = 8.0
DEAD_TIME = 1.0
POLE = math.exp(-DT / LAG)
SAME_AS_A_MODEL = Plant(([1], [LAG, 1]), DEAD_TIME)


class Formula(Spectrum):
    def __init__(self, timing, density):
        self.dt = DT
        self.delay = DEAD_TIME + timing.computing_delay
        self.density = density
        self.critical_poles = np.empty(0)
        self.middle = 1 / LAG
        self.omega = np.geomspace(1e-7, math.pi / DT, 600 * density)
        self.points = self.points_at(self.omega)
        self.response = self.at(self.omega)

    def at(self, omega):
        lag = (1 - POLE) / (self.points_at(omega) - POLE)
        return (lag * np.exp(-1j * omega * self.delay))[:, None, None]


@dataclass
class PlainLoop:
    computing_delay: float
    controller: object = None

    def closed_by(self, controller, accuracy):
        return PlainLoop(self.computing_delay, controller)

    def run(self, stimulus, end=math.inf):
        response = self.run_evenly(stimulus, min(end, 30 * LAG), DT)
        if abs(response.r - response.y[-1]) < 1e-6:
            response.y[-1] = response.r
            response.ending = Ending.AT_REST
        return response

    def run_evenly(self, stimulus, end, spacing):
        steps = math.ceil(end / DT)
        law = self.controller.law(instant=DT)
        low, high = self.controller.bounds()[:, 0]
        load_lag = round(DEAD_TIME / DT)
        control_lag = load_lag + round(self.computing_delay / DT)
        r = stimulus.setpoint[0]

        state = np.zeros(law.order)
        y = [0.0]
        u = []
        for k in range(steps + 1):
            wanted = (law.C @ state + law.D @ [r, y[k], 0]).item()
            u.append(min(max(wanted, low), high))
            state = law.A @ state + law.B @ [r, y[k], u[k]]
            control = u[k - control_lag] if k >= control_lag else 0.0
            load = stimulus.load[0] if k >= load_lag else 0.0
            y.append(POLE * y[k] + (1 - POLE) * (control + load))

        t = DT * np.arange(steps + 1)
        return Response(
            t,
            r,
            y[:-1],
            u,
            scenario=stimulus.scenario,
            step=stimulus.size,
            u0=0,
            ending=Ending.CUT_SHORT,
        )


class WithoutMatrices(PlantModel):
    name = ""
    inputs = outputs = 1
    u0 = y0 = np.zeros(1)
    dt = DT
    corners = np.array([1 / LAG, 1 / DEAD_TIME])
    static_gain = np.ones((1, 1))

    def spectrum(self, timing, around=(), density=1):
        return Formula(timing, density)

    def simulator(self, timing):
        return PlainLoop(timing.computing_delay)

    def channel(self, output, input):
        return self


@pytest.mark.parametrize(
    ("options", "horizon"),
    [({}, None), ({"computing_delay": 0.5}, None), ({"limits": (-1.2, 1.2)}, None), ({}, 3)],
    ids=["plain", "computing delay", "limits", "window"],
)
def test_it_is_judged_as_its_model_is(options, horizon):
    controller = PI(3, 0.6, dt=DT, **options)
    ours = evaluate(WithoutMatrices(), controller, horizon=horizon)
    model = evaluate(SAME_AS_A_MODEL, controller, horizon=horizon)
    for metric in (Ms(), Overshoot(), PeakControl(), IAE("load")):
        assert ours.value(metric) == pytest.approx(model.value(metric), rel=2e-3)


@pytest.mark.parametrize("controller", [PI(30, 1), PI(3, 0.6, dt=DT, computing_delay=4)])
def test_it_is_unstable_where_its_model_is(controller):
    assert not evaluate(SAME_AS_A_MODEL, controller).stable
    assert not evaluate(WithoutMatrices(), controller).stable


def test_it_is_tuned_as_its_model_is():
    goal = IAE("load"), Ms() <= 1.6
    ours = tune(WithoutMatrices(), PI(dt=DT), *goal)
    model = tune(SAME_AS_A_MODEL, PI(dt=DT), *goal)
    assert ours.success
    assert ours.cost == pytest.approx(model.cost, rel=0.01)
