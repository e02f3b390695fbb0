"""A cheap model as a guide, on problems whose optimum is a closed form."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ctrlopt as co

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = [(0, 1), (0, 1)]
OPTIMUM = np.array([0.7, 0.25])
SHIFT = np.array([0.08, -0.08])
TIMES = np.linspace(0, 3, 30)


def valley(x):
    a, b = x - OPTIMUM
    return 1 + a**2 + 30 * (b - a - 2 * a**2) ** 2


def shifted(x):
    return valley(x + SHIFT)


def response(x):
    def decay(x):
        return np.exp(-x[0] * TIMES) * np.cos(6 * x[1] * TIMES)

    return co.Outcome(residuals=decay(x) - decay(OPTIMUM))


def run(f, model, budget, space=SQUARE, **options):
    return co.minimize(f, space, budget=budget, model=model, seed=0, **options)


def test_it_starts_at_the_models_optimum_and_learns_the_shift():
    result = run(valley, shifted, 8)
    assert result.trials.codes[0] == pytest.approx(OPTIMUM - SHIFT, abs=0.01)
    assert result.fun < 1.001 < run(valley, None, 16).fun
    assert result.history.cost.tolist() == [valley(x) for x in result.trials.codes]


def test_one_signal_shows_the_shift():
    assert run(response, lambda x: response(x + SHIFT), 2).x == pytest.approx(OPTIMUM, abs=0.003)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: 1e6 * response(x + SHIFT).total - 5,
        lambda x: co.Outcome(residuals=100 * response(x + SHIFT).signal),
        lambda x: co.Outcome(residuals=response(x + SHIFT).signal[::2]),
        lambda x: np.nan if x[0] > 0.75 else response(x + SHIFT),
        lambda x: response(x + SHIFT) if x[1] < 0.4 else 1 / 0,
    ],
    ids=["a scaled number", "other units", "another length", "NaN in places", "raises in places"],
)
def test_a_model_need_not_answer_like_the_objective(model):
    assert run(response, model, 8).x == pytest.approx(OPTIMUM, abs=0.005)


@pytest.mark.parametrize("model", [lambda x: 3.0, lambda x: -valley(x), lambda x: random.random()])
def test_a_useless_model_does_not_stop_the_search(model):
    assert run(valley, model, 35, target=1.002).status is co.Status.TARGET_REACHED


def test_the_models_constraint_is_obeyed_and_then_corrected():
    def limited(x, limit):
        return co.Outcome(((x - 0.9) ** 2).sum(), constraints={"sum": x.sum() - limit})

    result = run(lambda x: limited(x, 1.0), lambda x: limited(x, 1.2), 6)
    assert result.trials.codes[0] == pytest.approx([0.6, 0.6], abs=0.002)
    assert result.success
    assert result.x == pytest.approx([0.5, 0.5], abs=0.01)


def test_the_model_is_called_only_at_valid_points_of_a_mixed_space():
    space = {
        "kp": co.Real(0.1, 10, log=True),
        "n": co.Integer(1, 40),
        "mode": co.Choice(list("abc")),
    }
    calls = []

    def f(kp, n, mode):
        return np.log(kp / 9) ** 2 + (n - 31) ** 2 / 50 + (mode != "b")

    def model(kp, n, mode):
        calls.append(0.1 <= kp <= 10 and n in range(1, 41) and mode in "abc")
        return f(0.7 * kp, n + 1, mode)

    result = run(f, model, 14, space)
    assert result.params == {"kp": pytest.approx(9, rel=0.05), "n": 31, "mode": "b"}
    assert all(calls)


def test_a_resumed_run_equals_an_unbroken_one_and_opens_without_the_model(tmp_path):
    store = tmp_path / "study.db"
    for stop in (0, 3, 7):
        run(valley, shifted, 8, x0=[0.1, 0.9], store=store, callback=lambda _, t: t.number >= stop)  # noqa: B023
    unbroken = run(valley, shifted, 8, x0=[0.1, 0.9])
    assert unbroken.trials.codes[0].tolist() == [0.1, 0.9]
    study = co.Study.open(store, budget=9)
    np.testing.assert_array_equal(study.trials().codes, unbroken.trials.codes)
    assert study.ask().number == 8


def test_pending_trials_lie_apart():
    with ThreadPoolExecutor(3) as executor:
        result = run(valley, shifted, 15, executor=executor)
    assert len(np.unique(result.trials.codes, axis=0)) == 15
    assert result.fun < 1.01


def test_under_noise_it_recommends_from_the_results_alone():
    rng = np.random.default_rng(0)
    result = run(
        lambda x: valley(x) + rng.normal(0, 0.01), lambda x: shifted(x) - 50, 20, noisy=True
    )
    assert valley(result.x) < 1.02
    assert result.fun == pytest.approx(1, abs=0.1)


def test_it_guides_another_method_too():
    assert run(valley, shifted, 8, method="bo").fun < 1.001


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "simulator.py"}, TypeError, "The model must be a function"),
        ({"model": lambda a, b: a}, TypeError, "The model cannot be called as f.x."),
        ({"model": lambda x: None}, TypeError, "The model must return a number"),
        ({"model": lambda x: x[7]}, ValueError, "failed at all .* IndexError"),
        ({"model": lambda x: np.nan}, ValueError, "failed at all .* nan"),
        ({"model": shifted, "method": "careful"}, ValueError, "Careful takes no model"),
    ],
)
def test_a_bad_model_is_refused_before_anything_is_spent(options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        co.minimize(pytest.fail, SQUARE, budget=5, x0=[0, 0], store=tmp_path / "a.db", **options)
    assert not list(tmp_path.iterdir())


def test_cheap_runs_given_as_data_are_called_out():
    points = np.random.default_rng(0).random((60, 2))
    cheap = run(valley, None, 25, data=(points, [shifted(x) - 0.5 for x in points]))
    assert "give that as model=" in cheap.message
    points[0] = OPTIMUM
    true = run(valley, None, 25, data=(points, [valley(x) for x in points]))
    assert true.trial == 0
    assert "model=" not in true.message
