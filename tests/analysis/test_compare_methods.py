"""Comparisons: exact budgets, honest answers and the box plot."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import ctrlopt as co

BASELINES = ["de", "gsa", "ga", "ga-bfgs", "random"]
BOX = [(-1, 2)] * 2


def sphere(x):
    return float(x @ x)


@pytest.mark.parametrize("method", BASELINES)
@pytest.mark.parametrize("budget", [1, 37, 300])
def test_each_run_spends_exactly_its_budget_and_reports_its_best(method, budget):
    seen = []

    def recorded(x):
        seen.append(x)
        return sphere(x)

    run = co.compare(recorded, method, budget, 1, space=BOX, baselines=[]).runs.iloc[0]
    assert len(seen) == run["nfev"] == budget
    assert np.min(seen) >= -1 and np.max(seen) <= 2
    assert run["cost"] == min(map(sphere, seen)) == sphere(run["x"])


def test_the_metaheuristics_beat_random_search_and_the_plot_has_its_lines():
    compared = co.compare(sphere, BASELINES[:4], 400, 3, space=BOX * 2, baselines=[50, 400])
    medians = compared.table["median"]
    assert (medians[BASELINES[:4]] < 0.5 * compared.baselines[400]).all()
    assert medians["ga-bfgs", 400] < 1e-3 * medians["ga", 400]
    ax = compared.plot(Figure().subplots())
    lines = [line.get_xdata()[0] for line in ax.lines if line.get_label().startswith("random")]
    assert lines == [medians["random", 50], medians["random", 400]]


def test_constraints_failures_and_mixed_spaces():
    def objective(x, n, mode):
        assert isinstance(n, int)
        if x > 0.9:
            raise RuntimeError("unstable")
        return co.Outcome(x + n + (mode == "b"), constraints=[0.5 - x])

    space = {"x": (0, 1), "n": co.Integer(0, 2), "mode": co.Choice(["a", "b"])}
    runs = co.compare(objective, BASELINES, 40, 1, space=space).runs
    assert runs["feasible"].all() and all(0.5 <= x[0] <= 0.9 for x in runs["x"])
    hopeless = co.compare(lambda x: co.Outcome(0.0, constraints=[1]), "de", 5, 2, space=BOX)
    assert np.isinf(hopeless.table["median"]).all()
    assert "2 infeasible" in hopeless.plot(Figure().subplots()).get_yticklabels()[0].get_text()


def test_a_lucky_sample_does_not_win_on_a_noisy_problem():
    problem = co.Problem(BOX, lambda x, rng: 10 + rng.normal(), stochastic=True)
    costs = co.compare(problem, "de", 200, 2).runs["cost"]
    assert costs.nunique() == 1 and abs(costs[0] - 10) < 1


def test_every_method_starts_from_the_problems_own_point():
    problem = co.Problem(BOX, sphere, x0=[0.5, 0.5])
    np.testing.assert_allclose(co.compare(problem, ["auto", *BASELINES], 1, 1).runs["cost"], 0.5)


def test_an_executor_gives_the_same_runs():
    options = {"methods": {"mine": co.Random(), "DE": "de"}, "budgets": [5, 9], "space": BOX}
    serial = co.compare(sphere, repeats=2, **options).table
    with ThreadPoolExecutor(2) as executor:
        spread = co.compare(sphere, repeats=2, executor=executor, **options).table
    pd.testing.assert_frame_equal(serial.drop(columns="seconds"), spread.drop(columns="seconds"))
    assert (serial["best"] < serial["worst"]).all()


def test_mistakes_show_before_any_run_or_at_once():
    def never(x):
        pytest.fail("evaluated")

    for options, cause in [({"methods": ["de", "pso"]}, "pso"), ({"budgets": [10, 0]}, "budgets")]:
        with pytest.raises(ValueError, match=cause):
            co.compare(never, space=BOX, **options)
    with pytest.raises(IndexError):
        co.compare(lambda x: x[2], "de", space=BOX)
