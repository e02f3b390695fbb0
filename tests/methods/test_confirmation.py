"""Every method confirms a noisy result, and its error bar covers the model's bias."""

import numpy as np
import pytest
from scipy import stats

import ctrlopt as co
from ctrlopt.methods.models.error_bars import mean_with_error


@pytest.mark.parametrize("method", ["auto", "bo", "spo", "random"])
def test_the_last_trials_repeat_the_result(method):
    rng = np.random.default_rng(0)
    result = co.minimize(
        lambda x: abs(x[0]) + 0.1 * rng.normal(),
        [(-1, 2)],
        budget=20,
        method=method,
        noisy=True,
        seed=0,
    )
    assert result.history.x0[-3:].tolist() == [result.x[0]] * 3


@pytest.mark.parametrize("repeats", [0, 3])
def test_the_error_bar_holds_at_a_kink(repeats):
    def cost(points):
        return 3 * np.abs(points - 0.4).sum(axis=-1)

    holds = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        points = np.clip(rng.normal(0.4, 0.15, (40, 3)), 0, 1)
        data = points, cost(points) + 0.05 * rng.normal(size=40)
        study = co.Study([(0, 1)] * 3, data=data, noisy=True, seed=seed)
        chosen = study.result().x
        for _ in range(repeats):
            study.add(chosen, cost(chosen) + 0.05 * rng.normal())
        result = study.result()
        holds.append(abs(result.fun - cost(result.x)) <= 2 * result.stderr)
    assert sum(holds) >= 11


def test_two_errors_of_a_mean_are_students_interval():
    repeats = np.array([1.0, 1.4, 0.7, 1.1])
    mean, stderr = mean_with_error(repeats, np.full(4, np.nan))
    interval = stats.ttest_1samp(repeats, 0).confidence_interval(0.95)
    assert (mean - 2 * stderr, mean + 2 * stderr) == pytest.approx(tuple(interval))


def test_a_known_error_is_the_error_of_a_single_result():
    study = co.Study([(0, 1)])
    study.add([0.5], co.Outcome(1.0, stderr=0.2))
    assert (study.result().fun, study.result().stderr) == (1.0, 0.2)


def test_a_result_with_a_large_known_error_hardly_counts():
    study = co.Study([(0, 1)], seed=0)
    rng = np.random.default_rng(0)
    for x in np.linspace(0, 1, 15):
        study.add([x], co.Outcome((x - 0.3) ** 2 + 0.01 * rng.normal(), stderr=0.01))
    for x in (0.6, 0.62):
        study.add([x], co.Outcome(-0.1, stderr=0.2))
    assert study.result().x[0] == pytest.approx(0.3, abs=0.07)
