"""The region that a ranking names, and ranges that end with the evidence."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestRegressor

import ctrlopt as co
from ctrlopt.analysis.importance.region import Region
from ctrlopt.core.space import Space

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def uniform(count, size, low=0.0, high=1.0):
    return np.random.default_rng(0).uniform(low, high, (count, size))


@pytest.fixture(scope="module")
def local():
    """Near its minimum x0 matters most. Over the box x1 does, which no trial shows."""
    x = np.vstack([[0.5, 0.5], uniform(30, 2, 0.42, 0.58)])
    z = x - 0.5
    costs = 2 - np.cos(25 * z[:, 0]) + 20 * z[:, 1] ** 2 + 1e4 * np.maximum(z[:, 1] - 0.2, 0)
    return co.importance((x, costs), [(0, 1)] * 2)


def test_clustered_trials_answer_for_the_region_that_they_cover(local):
    assert local.reliable and local.verdict.startswith("Near the best point")
    assert (local.region.lower > 0.3).all() and (local.region.upper < 0.7).all()
    z = np.linspace(local.region.lower, local.region.upper, 999) - 0.5
    variances = np.array([np.cos(25 * z[:, 0]).var(), (20 * z[:, 1] ** 2).var()])
    np.testing.assert_allclose(local.table["sobol"], variances / variances.sum(), atol=0.05)
    assert local.table.at["x1", "upper"] < 0.7


def test_the_table_and_every_plot_name_the_region(local):
    assert "near the best point" in str(local.table[["permutation", "theta"]])
    np.testing.assert_array_equal(local.table["region_upper"], local.region.upper)
    for plot in (co.plots.importance, co.plots.slice, co.plots.contour, co.plots.predicted):
        ax = plot(local, ax=Figure().subplots())
        assert local.scope in ax.get_xlabel() + ax.get_title()


@pytest.mark.parametrize("mix", [[1, 0], [0.5, 0.5]], ids=["a pair", "three"])
def test_collinear_parameters_give_a_table_that_says_it_cannot_be_trusted(mix):
    x = uniform(30, 2)
    x = np.column_stack([x, x @ mix])
    found = co.importance((x, 1 + x[:, 2] ** 2 + 0.1 * x[:, 1]), [(0, 1)] * 3)
    assert not found.reliable and "x2 moved together" in found.verdict
    table = found.table
    for shown in (
        table,
        table["theta"],
        table.to_csv(),
        table.to_html(),
        found.plot().get_xlabel(),
    ):
        assert "too little information" in str(shown)


def test_a_slanted_valley_has_a_stiff_and_a_free_combination():
    x = uniform(30, 3)
    found = co.importance((x, 50 * (x[:, 0] - x[:, 1]) ** 2 + (x[:, 0] + x[:, 1] - 1) ** 2))
    assert "stiffest combination is raising x" in found.verdict and "lowering x" in found.verdict
    assert "freest combination is raising x0 and x1 together" in found.verdict
    np.testing.assert_allclose(found.directions.iloc[0, 1:].abs(), [0.707, 0.707, 0], atol=0.05)


@pytest.mark.parametrize("penalty", [sys.float_info.max, 1e3])
def test_a_penalty_does_not_distort_the_ranges(penalty):
    x = np.vstack([[1, 0], uniform(40, 2, -3, 3)])
    costs = np.where(x[:, 0] > 2, penalty, 2 + (x[:, 0] - 1) ** 2 + 2 * x[:, 1] ** 2)
    ranges = co.importance((x, costs), [(-3, 3)] * 2, limit=2.18).ranges
    expected = [[1 - 0.18**0.5, 1 + 0.18**0.5], [-0.3, 0.3]]
    np.testing.assert_allclose(ranges[["lower", "upper"]], expected, atol=0.03)
    assert ranges.at["x0", "upper"] <= expected[0][1]  # It keeps its distance from the penalty.


def test_no_surface_is_drawn_on_failed_or_unexplored_ground():
    x = uniform(60, 2)
    found = co.importance((x, np.where(x[:, 0] > 0.6, np.nan, 2 - x[:, 0] + x[:, 1])), [(0, 1)] * 2)
    grid = found.surface.grid("x0", "x1")
    assert np.isnan(grid.costs[grid.x_codes > 0.75]).all()
    assert np.isfinite(grid.costs[grid.x_codes < 0.45]).all()
    x = uniform(25, 2, 0, 0.4)
    found = co.importance((x, np.sin(30 * x).sum(axis=1)), [(0, 1)] * 2)
    grid = found.surface.grid("x0", "x1")
    assert np.isnan(grid.costs[(grid.x_codes > 0.6) & (grid.y_codes > 0.6)]).all()


def test_the_papers_measures_are_out_of_bag_and_have_fitted_exponents():
    x = uniform(60, 3)
    y = 4 * np.sin(3 * x[:, 0]) + 4 * np.abs(x[:, 1] - 0.5) ** 0.5
    table = co.importance((x, y), [(0, 1)] * 3).paper()
    assert table.power["x0"] > 1.9 and table.power["x1"] < table.power["x0"] - 0.2
    assert table.theta.idxmin() == table.forest.idxmin() == "x2"
    forest = RandomForestRegressor(150, max_features=1, min_samples_split=6, random_state=0)
    increases = []
    for tree, drawn in zip(forest.fit(x, y), forest.estimators_samples_, strict=True):
        unseen = np.setdiff1d(range(60), drawn)
        shuffled = x[unseen]
        shuffled[:, 0] = np.random.default_rng(drawn).permutation(shuffled[:, 0])
        before, after = (np.mean((tree.predict(p) - y[unseen]) ** 2) for p in (x[unseen], shuffled))
        increases.append(after - before)
    assert table.mse_increase["x0"] == pytest.approx(np.mean(increases), rel=0.2)


@given(st.integers(0, 999), st.sampled_from([0.7, 0.25, 0.02]), st.sampled_from([[], ["n", "c"]]))
def test_a_region_holds_its_centre_and_its_own_points(seed, width, held):
    kinds = [co.Real(0.01, 70, log=True), (-3, 1e4), co.Integer(1, 9), co.Choice(list("abc"))]
    box = Space(dict(zip("kxnc", kinds, strict=True)))
    points = np.random.default_rng(seed).random((20, box.dimension))
    centre = box.snap(points)[0]
    region = Region.around(box, centre, width, held)
    spread = region.spread(points)
    assert region.held == held and not region.distance(np.vstack([centre, spread])).any()
    np.testing.assert_allclose(box.snap(spread), spread)


def test_a_blow_up_in_an_untried_corner_does_not_decide_the_ranking():
    x = uniform(40, 2)
    x = x[x.min(axis=1) < 0.9]
    costs = 1 + 3 * x[:, 0] + x[:, 1]
    found = co.importance((x, costs), [(0, 1)] * 2)
    assert found.reliable and "cut off at" in str(found)
    np.testing.assert_allclose(found.table["sobol"], [0.9, 0.1], atol=0.01)
    best, worst, blown_up = found.transform.forward(np.array([costs.min(), costs.max(), 1e9]))
    assert blown_up - best == pytest.approx(2 * (worst - best), rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_search_of_the_papers_controller_ranks_its_region_rightly(seed):
    """Its minimum lies in a slanted valley, of which Kriging alone is sure and wrong."""
    problem = co.problems.paper_controller()
    found = co.minimize(problem, budget=50, seed=seed).importance(evaluations=0)
    ends = np.log(found.region[["lower", "upper"]].to_numpy()).T
    a, b = np.exp(np.random.default_rng(0).uniform(*ends, (2, 2_000, 3)))
    at_a, *moved = (
        found.transform.forward(problem.cost(np.where(axis, b, a))) for axis in np.eye(4, 3, -1)
    )
    truth = np.mean((moved - at_a) ** 2, axis=1) / (2 * at_a.var())
    assert not found.reliable or abs(found.table["sobol"] - truth).max() < 0.2
