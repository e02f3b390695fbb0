"""Importance against what is known to be true."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor

import ctrlopt as co
import sring
from ctrlopt.analysis.importance.kriging import RegionKriging
from ctrlopt.analysis.importance.region import Region
from ctrlopt.analysis.importance.second_order import SecondOrder
from ctrlopt.core.space import Space
from ctrlopt.surrogates.base import Context
from ctrlopt.surrogates.kriging import Kriging

ISHIGAMI = [0.5576, 0.4424, 0.2437, 0]


def uniform(count, size, low=0.0, high=1.0):
    return np.random.default_rng(0).uniform(low, high, (count, size))


def ishigami(x):
    x, y, z, _ = np.asarray(x).T
    return np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)


def waves(x):
    """Of about equal curvature at its minimum (0.4, 0.6, 0.3), and very unequal over the box."""
    x = np.asarray(x).T
    return np.cosh(5 * (x[0] - 0.4)) + 2 * np.sin(2 * (x[1] - 0.6)) ** 2 + (x[2] - 0.3) ** 2


def waves_truth():
    """Each term's share of the variance, which for a sum is its total index."""
    line = np.linspace(0, 1, 2001)[:, None]
    variances = [waves(line * np.eye(4)[i]).var() for i in range(4)]
    return np.array(variances) / sum(variances)


def test_ishigami_has_its_analytic_indices_and_the_dummy_has_none():
    points = uniform(220, 4, -np.pi, np.pi)
    found = co.importance((points, ishigami(points)), [(-np.pi, np.pi)] * 4)
    table, truth = found.table, ISHIGAMI
    assert found.reliable and found.transform.name == "none"
    np.testing.assert_allclose(table["sobol"], truth, atol=0.05)
    assert (abs(table["permutation"] - truth) <= 3 * table["permutation_std"] + 1e-3).all()
    assert table["theta"]["x3"] < 0.01 * table["theta"][:3].min()
    assert table["forest"].idxmin() == "x3"


def test_a_tight_crowd_does_not_change_the_answer():
    rng = np.random.default_rng(1)
    # It moves mostly along the two parameters that matter least.
    steps = (
        rng.normal(size=(3_000, 4)) * np.geomspace(1e-9, 0.01, 3_000)[:, None] * [0.1, 0.1, 1, 1]
    )
    points = np.vstack([np.add([0.4, 0.6, 0.3, 0.5], steps), uniform(40, 4)])
    found = co.importance((points, waves(points) - 1 + 1e-12), [(0, 1)] * 4)
    assert found.transform.name == "none"
    np.testing.assert_allclose(found.table["sobol"], waves_truth(), atol=0.04)
    for measure in ("permutation", "theta", "coefficient"):
        assert found.table[measure].idxmin() == "x3"
    assert list(found.table["permutation"].nlargest(2).index) == ["x0", "x1"]


@pytest.mark.parametrize("method", ["auto", "bo"])
def test_the_samples_of_a_search_give_the_true_shares_within_their_errors(method):
    found = co.minimize(waves, [(0, 1)] * 4, budget=50, method=method, seed=0).importance()
    assert found.reliable and re.search("depends most on x0(, then on x1|[.])", found.verdict)
    error = abs(found.table["sobol"] - waves_truth())
    assert error.max() < 0.15 and (error < 3 * found.table["sobol_std"] + 0.01).all()


@pytest.mark.parametrize("seed", [1, 2])
def test_a_ranking_after_a_search_of_ishigami_is_right_or_refused(seed):
    """The search keeps to the valleys of sin² y, where y seems to matter little."""
    found = co.minimize(ishigami, [(-np.pi, np.pi)] * 4, budget=60, seed=seed).importance()
    assert found.reliable == ("too little information" not in found.verdict)
    a, b = np.random.default_rng(0).uniform(found.region.lower, found.region.upper, (2, 9_999, 4))
    changes = [ishigami(np.where(axis, b, a)) - ishigami(a) for axis in np.eye(4)]
    truth = np.mean(np.square(changes), axis=1) / (2 * ishigami(a).var())
    assert not found.reliable or abs(found.table["sobol"] - truth).max() < 0.15


def test_a_quadratic_is_known_from_a_few_more_trials_than_it_has_terms():
    points = uniform(17, 4)
    found = co.importance((points, (points - 0.5) ** 2 @ [3, 2, 1, 0]), [(0, 1)] * 4)
    assert found.reliable and "most on x0, then on x1 and x2" in found.verdict
    np.testing.assert_allclose(found.table["sobol"], np.array([9, 4, 1, 0]) / 14, atol=0.005)


def test_without_a_trusted_model_no_range_runs_past_the_trials():
    rng = np.random.default_rng(0)
    points = rng.uniform(0.4, 0.7, (30, 3))
    found = co.importance((points, rng.normal(100, 0.1, 30)), [(0, 1)] * 3, noisy=True)
    assert not found.reliable and "any value" not in str(found)
    points = np.vstack([points, found.centre])
    expected = np.column_stack([points.min(axis=0), points.max(axis=0)])
    np.testing.assert_allclose(found.table[["lower", "upper"]], expected)


def test_a_bowl_is_not_taken_for_a_heavy_tail_when_the_search_stays_near_its_answer():
    rng = np.random.default_rng(0)
    steps = np.vstack([rng.normal(0, 0.02, (25, 3)), 0.4 * np.eye(3), -0.3 * np.eye(3)[1:]])
    found = co.importance((0.5 + steps, steps**2 @ [100, 10, 0]), [(0, 1)] * 3)
    assert found.transform.name == "none"
    np.testing.assert_allclose(found.table["sobol"], [100 / 101, 1 / 101, 0], atol=0.005)


def test_the_controllers_interchangeable_poles_matter_equally():
    result = co.minimize(co.problems.paper_controller(), budget=120, method="random", seed=0)
    table = result.importance(evaluations=0).table
    assert table.at["p1", "sobol"] == pytest.approx(table.at["p2", "sobol"], abs=0.03)
    assert table.at["p1", "sobol"] > 0.2


def test_the_s_rings_dead_weight_is_last_and_its_bias_pair_level():
    problem, points = sring.Ring(steps=1_000).problem(), uniform(450, 12, -1, 1)
    table = co.importance((points, problem.cost(points)), problem.space).table
    sobol = table["sobol"].to_numpy()
    assert sobol.argmin() == 1 and sobol[1] < 0.01
    assert min(sobol[0], sobol[6]) > 3 * sobol[1:6].max()
    # Over samples of this size, the difference has a standard deviation of about 0.045.
    assert abs(sobol[0] - sobol[6]) < 0.09


def test_pure_noise_is_too_little_information():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        found = co.importance((rng.random((15, 5)), rng.normal(size=15)))
        assert not found.reliable and "too little information" in found.verdict


def test_a_penalty_does_not_hide_the_other_parameters():
    points = uniform(120, 3)
    costs = np.where(points[:, 0] > 0.8, 1e10, points[:, 1])
    found = co.importance((points, costs))
    assert found.ranking[0] == "x0" and "taken for penalties" in str(found)
    assert found.table.at["x1", "sobol"] > 0.2 > 10 * found.table.at["x2", "sobol"]


@pytest.mark.parametrize("surrogate", ["forest", "mlp", KNeighborsRegressor(3)], ids=str)
def test_any_surrogate_gives_a_permutation_importance(surrogate):
    points = uniform(50, 3)
    found = co.importance((points, points @ [1, 3, 0]), surrogate=surrogate)
    assert found.surrogate in (surrogate, "KNeighborsRegressor")
    assert list(found.table["permutation"].sort_values().index) == ["x2", "x0", "x1"]


def test_the_seed_also_fixes_a_regressor_that_has_none_of_its_own():
    points = uniform(30, 3)
    data = (points, points @ [1, 3, 0])
    regressor = ExtraTreesRegressor(5)
    first = co.importance(data, surrogate=regressor)
    again = co.importance(data, surrogate=regressor)
    pd.testing.assert_frame_equal(first.table, again.table)
    assert regressor.random_state is None


def test_theta_is_that_of_the_kriging_kernel():
    points = uniform(5, 2)
    region = Region.around(Space.of([(0, 1)] * 2), points[0], 1.0, [])
    model = RegionKriging.of(region, points, points[:, 0], np.random.default_rng(0))
    gp, activity = model.gp, model.theta()
    expected = Kriging(power=2).cross(np.log(activity), points, points)
    np.testing.assert_allclose(gp.kernel.cross(gp.params, points, points), expected)


def test_a_parameters_p_value_is_that_of_dropping_all_its_terms():
    x, y = uniform(40, 2).T
    values = x + 0.2 * x * y + np.random.default_rng(1).normal(0, 0.1, 40)
    full = np.column_stack([x**0, x, x**2, y, y**2, x * y])
    with_y, without = (np.linalg.lstsq(m, values)[1][0] for m in (full, full[:, :3]))
    expected = stats.f.sf((without - with_y) / 3 / (with_y / 34), 3, 34)
    model = SecondOrder().fit(np.column_stack([x, y]), values, Context(np.random.default_rng(0)))
    assert model.effects(Space.of([(0, 1)] * 2)).p_value[1] == pytest.approx(expected)


def test_ranges_end_where_the_cost_is_five_per_cent_worse():
    def cost(kp, ti, n, mode, idle):
        extra = {"a": 0, "b": 1, "c": 0.2}[mode]
        return 10 + 2 * np.log(kp / 3) ** 2 + (ti - 40) ** 2 / 200 + 0.1 * (n - 4) ** 2 + extra

    space = {
        "kp": co.Real(0.5, 20, log=True),
        "ti": (0, 100),
        "n": co.Integer(1, 9),
        "mode": co.Choice(["a", "b", "c"]),
        "idle": (0, 1),
    }
    best = {"kp": 3, "ti": 40, "n": 4, "mode": "a", "idle": 0.5}
    result = co.minimize(cost, space, budget=100, method="random", x0=best, seed=0)
    ranges = result.importance().ranges
    expected = [[3 * np.exp(-0.5), 3 * np.exp(0.5)], [30, 50], [2, 6], [0, 1]]
    np.testing.assert_allclose(ranges[["lower", "upper"]].dropna(), expected, rtol=0.03)
    assert ranges.at["mode", "options"] == ["a", "c"]
    assert result.importance(limit=12).table.at["ti", "upper"] == pytest.approx(60, rel=0.02)


def test_a_range_also_ends_at_a_constraint_and_at_failures():
    table = pd.DataFrame(np.vstack([[0.5, 0.5, 0.5], uniform(80, 3)]), columns=list("abc"))
    table["cost"] = (1 + (table.a - 0.5) ** 2).where(table.c < 0.7)
    table["constraint:heat"] = table.b - 0.6
    found = co.importance(table, dict.fromkeys("abc", (0, 1)))
    assert found.ranges["upper_limit"].tolist() == ["cost", "constraint heat", "failures"]
    assert found.ranges.at["b", "upper"] == pytest.approx(0.6, abs=0.005)
    assert "Failure goes with high c" in str(found)
    assert co.importance(table, of="heat").ranking[0] == "b"
