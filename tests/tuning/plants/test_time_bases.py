"""dt=True and dt=None mean what they mean in python-control, and time is never frozen."""

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import PI, Cascade, ModelMatch, NonlinearPlant, P, Plant, Structure, evaluate

TIMES = np.arange(30) * 0.1
K = ct.tf([0.5 + 0.1, -0.5], [1, -1], 0.1)  # PI(0.5, 1) by the backward rule.


def lag(dt):
    return ct.tf([0.2], [1, -0.8], dt)


def nonlinear_lag(dt):
    return ct.nlsys(lambda t, x, u, p: 0.8 * x + 0.2 * u, None, inputs=1, states=1, dt=dt)


@pytest.mark.parametrize(
    ("plant", "controller"),
    [
        (lag(True), PI(0.5, 1, dt=0.1)),
        (lag(None), PI(0.5, 1, dt=0.1)),
        (lag(0.1), PI(0.5, 1, dt=True)),
        ([lag(True), lag(0.1)], PI(0.5, 1)),
        ([lag(None), lag(0.1)], PI(0.5, 1)),
        (nonlinear_lag(True), PI(0.5, 1, dt=0.1)),
        ([nonlinear_lag(True), lag(0.1)], PI(0.5, 1)),
        (lag(0.1), ct.tf(K.num, K.den, True)),
        (lag(0.1), ct.tf(K.num, K.den, None)),
        (lag(True), Structure(lambda k: k * K, {"k": 1})),
    ],
)
def test_an_open_period_is_that_of_the_loop(plant, controller):
    design = evaluate(plant, controller)
    _, expected = ct.step_response(ct.feedback(K * lag(0.1)), TIMES)
    response = design.response()
    assert np.interp(TIMES, response.t, response.y) == pytest.approx(expected, abs=1e-6)
    assert design.controller.dt == 0.1


@pytest.mark.parametrize("outer", [lag(True), lag(None), lag(0.1)])
@pytest.mark.parametrize("gain", [P(0.5, dt=True), Structure(lambda: ct.tf(0.5, 1), {})])
def test_a_cascade_has_one_period(outer, gain):
    design = evaluate(Plant.cascade(lag(True), outer), Cascade(gain, PI(0.5, 1, dt=0.1)))
    loop = K * ct.feedback(0.5 * lag(0.1)) * lag(0.1)
    _, expected = ct.step_response(ct.feedback(loop), TIMES)
    response = design.response()
    assert np.interp(TIMES, response.t, response.y) == pytest.approx(expected, abs=1e-6)


def test_discrete_and_continuous_do_not_mix():
    with pytest.raises(ValueError, match="discrete, continuous"):
        evaluate([lag(True), ct.tf(1, [1, 1])], PI(1, 1))
    with pytest.raises(ValueError, match="no period"):
        evaluate(ct.tf(1, [1, 1]), PI(1, 1, dt=True))


@pytest.mark.parametrize(
    "rate",
    [
        lambda t, x, u, p: -x + u * (1 + np.sin(t)),
        lambda t, x, u, p: -x + u + (1000.0 < t < 1000.1),
        lambda t, x, u, p: -x + u + np.interp(t, [0, 50], [0, 1]),
        lambda t, x, u, p: -x + u * (1 + t if x[0] > 1.5 else 1),
    ],
)
def test_a_plant_that_reads_the_time_is_refused(rate):
    system = ct.nlsys(rate, None, inputs=1, states=1)
    with pytest.raises(ValueError, match="depends on the time t"):
        evaluate(NonlinearPlant(system, 1), PI(1, 1)).response()


def test_an_interconnection_only_passes_the_time_on():
    lags = [ct.nlsys(lambda t, x, u, p: u - x, None, inputs=1, outputs=1, states=1) for _ in "ab"]
    found = evaluate(ct.series(*lags), PI(1, 0.5)).response()
    _, expected = ct.step_response(ct.feedback(ct.tf([1, 0.5], [1, 2, 1, 0])), TIMES)
    assert np.interp(TIMES, found.t, found.y) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("dt", [True, None, 0.1])
def test_a_reference_model_runs_at_the_period_of_the_loop(dt):
    closed = ct.feedback(K * lag(0.1))
    match = ModelMatch(ct.tf(closed.num, closed.den, dt), TIMES)
    assert evaluate(lag(0.1), PI(0.5, 1)).value(match) == pytest.approx(0, abs=1e-12)
    _, other = ct.step_response(ct.feedback(2 * K * lag(0.1)), TIMES)
    expected = np.sum((other - ct.step_response(closed, TIMES).outputs) ** 2)
    assert evaluate(lag(0.1), PI(1, 2)).value(match) == pytest.approx(expected, rel=1e-4)
