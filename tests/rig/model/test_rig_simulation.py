"""The model's loops in time, against the simulator of `tuning` and that of the simulated rigs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks.rigs.sets import RIGS
from benchmarks.rigs.simulator import SAMPLES_BEFORE_STEP, Valve
from ctrlopt.identify.curves import unbent
from ctrlopt.rig.model.simulation import Nonlinearities, TickedPlant, Upsets, respond
from ctrlopt.tuning import PID, Plant, evaluate
from ctrlopt.tuning.linear.realisation import realise
from ctrlopt.tuning.simulation.interfaces import Accuracy
from ctrlopt.tuning.simulation.limiters import Limiters

HORIZON = 300
U0 = 40.0
MODEL = ([0.7], [400, 50, 1])


def response(controller, delay, step, load=0.0, **extras):
    plant = TickedPlant.of(realise(MODEL, "plant"), delay, controller.dt, HORIZON)
    t = plant.tick * np.arange(round(HORIZON / plant.tick) + 1)
    limiters = Limiters(controller, Accuracy(1e-4, 1e-4, 0.1), np.array([U0]))
    upsets = Upsets(float(step), load, np.zeros(len(t)))
    y, u = respond(plant, Nonlinearities.of(extras, (0, 100), (-10, 0), U0, 0), limiters, upsets)
    return t, y, U0 + u


@settings(max_examples=12, phases=[Phase.generate])
@given(
    kc=st.floats(1, 5),
    delay=st.integers(0, 400).map(lambda hundredths: hundredths / 100),
    dt=st.sampled_from([0.1, 2.0]),
    options=st.sampled_from(
        [{}, {"anti_windup": "clamp"}, {"rate_limit": 2}, {"velocity": True}, {"b": 0.5}]
    ),
)
def test_without_an_actuator_it_is_the_loop_of_tune(kc, delay, dt, options):
    controller = PID(kc=kc, ti=40, td=4, n=10, c=0, dt=dt, limits=(0, 100), **options)
    t, y, _ = response(controller, delay, 20)
    expected = evaluate(Plant(MODEL, delay, u0=U0), controller, step=20, load=5).response()
    assert y == pytest.approx(np.interp(t, expected.t, expected.y), abs=0.03)


@pytest.mark.parametrize(
    ("valve", "extras"),
    [
        (Valve(rate=0.8), {"rate_limit": 0.8}),
        (Valve(backlash=3), {"backlash": 3.0}),
        (Valve(floor=25), {"floor": 25.0}),
    ],
)
def test_behind_an_actuator_it_is_the_loop_of_a_simulated_rig(valve, extras):
    exact = {"noise": 0, "grain": 0, "scatter": 0, "y0": 0, "u0": U0, "dt": 0.25, "delay": 3}
    rig = replace(RIGS["oven"], num=MODEL[0], den=MODEL[1], horizon=HORIZON, step=-8, **exact)
    log = replace(rig, valve=valve).log({"kc": 4, "ti": 40}, np.random.default_rng(0))
    _, y, u = response(PID(kc=4, ti=40, td=0, dt=0.25, limits=(0, 100)), 3, -8, **extras)
    assert y == pytest.approx(log.measurement[SAMPLES_BEFORE_STEP:].to_numpy(), abs=1e-6)
    assert u == pytest.approx(log.control[SAMPLES_BEFORE_STEP:].to_numpy(), abs=1e-5)


def test_a_curved_actuator_ends_where_its_curve_says():
    *_, u = response(PID(kc=2, ti=30, td=0, dt=0.25), 0, 14, curvature=0.5)
    # The gain is exp(u / 100 - 0.5), whose integral from 40 must be 14 / 0.7.
    assert u[-1] == pytest.approx(50 + 100 * np.log(np.exp(-0.1) + 0.2), rel=1e-3)


@pytest.mark.parametrize("step", [-8, -14, 3])
def test_a_bend_is_the_one_that_was_fitted_even_beyond_its_range(step):
    *_, u = response(PID(kc=2, ti=30, td=0, dt=0.25), 0, step, bend=0.2)
    linear = unbent(np.array(0.2), [0, step], (-10, 0))
    assert 0.7 * (u[-1] - U0) == pytest.approx(np.diff(linear)[0], rel=5e-3)
