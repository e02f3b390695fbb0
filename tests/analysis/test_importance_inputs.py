"""Importance on awkward studies and tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctrlopt as co
from ctrlopt.analysis.importance.region import Region
from ctrlopt.analysis.importance.sample import even_sample
from ctrlopt.analysis.importance.table import result_of_table
from ctrlopt.analysis.importance.transform import transform_for
from ctrlopt.core.space import Space

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def bowl(x):
    return 1 + 9 * (x[0] - 0.3) ** 2 + (x[1] - 0.5) ** 2


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "run": np.arange(40),
            "gain": np.geomspace(0.01, 100, 40)[rng.permutation(40)].round(5),
            "taps": rng.integers(1, 6, 40),
            "mode": rng.choice(["fast", "slow", "off"], 40),
            "volts": 24.0,
            "note": [f"shift {i}" for i in range(40)],
        }
    )
    return frame.assign(cost=(np.log10(frame.gain) ** 2 + (frame["mode"] == "off")).round(5))


def test_asking_twice_gives_the_same_and_leaves_the_study_alone():
    asked, untouched = (co.Study([(0, 1)] * 2, seed=0) for _ in range(2))
    for study in (asked, untouched):
        for _ in range(12):
            trial = study.ask()
            study.tell(trial, bowl(trial.x))
    result = asked.result()
    first = result.importance().table
    scribbled = result.importance().table
    scribbled.iloc[:] = 0
    for again in (result, asked.result(), pickle.loads(pickle.dumps(result))):
        pd.testing.assert_frame_equal(again.importance().table, first)
    np.testing.assert_array_equal(asked.ask().x, untouched.ask().x)


@pytest.mark.parametrize(
    ("objective", "space", "budget"),
    [
        (bowl, [(0, 1)] * 2, 2),
        (lambda x: 3.0, [(0, 1)] * 2, 20),
        (lambda x: np.nan, [(0, 1)] * 2, 8),
        (bowl, [(1, 1)] * 2, 3),
    ],
    ids=["two trials", "constant cost", "all failed", "all constants"],
)
def test_too_little_information(objective, space, budget, tmp_path):
    result = co.minimize(objective, space, budget=budget, method="random", seed=0)
    found = result.importance()
    assert not found.reliable and "too little information" in str(found)
    assert list(found.table.index) == ["x0", "x1"]
    assert found.table[["permutation", "theta"]].isna().all(axis=None)
    assert "too little information" in result.report(tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_size_of_costs_and_ranges_does_not_matter(size):
    points = np.random.default_rng(0).random((20, 2))
    plain = co.importance((points, bowl(points.T)), [(0, 1)] * 2).table
    scaled = co.importance((points * size, bowl(points.T) * size), [(0, size)] * 2).table
    np.testing.assert_allclose(scaled[["sobol", "theta"]], plain[["sobol", "theta"]], rtol=0.02)
    np.testing.assert_allclose(scaled["upper"] / size, plain["upper"], rtol=0.02)


def test_the_box_decides_and_not_data_from_outside_it():
    points = np.random.default_rng(0).uniform(0, 3, (300, 3))
    points[:, 2] = np.arange(300) % 2
    # Outside the box x0 dominates, and at the constant's other value it does everywhere.
    costs = (
        points[:, 1] + 3 * np.maximum(points[:, 0] - 1.2, 0) ** 3 + 50 * points[:, 0] * points[:, 2]
    )
    found = co.importance((points, costs), [(0, 1), (0, 1), (0, 0)])
    np.testing.assert_allclose(found.table["sobol"], [0, 1, 0], atol=0.03)


def test_a_noisy_study_is_ranked_by_its_signal():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((40, 3)), 3, axis=0)
    found = co.importance((points, bowl(points.T) + rng.normal(0, 0.5, 120)), noisy=True)
    assert found.reliable and found.ranking[0] == "x0" and 0.6 < found.r2 < 0.95


def test_a_parameter_that_never_moved_is_unknown_and_not_unimportant():
    points = np.column_stack([np.linspace(0, 1, 20), np.full(20, 0.5)])
    found = co.importance((points, bowl(points.T)), [(0, 1)] * 2)
    assert found.table.loc["x1"].isna().all() and "only part of x1" in str(found)


def test_the_space_of_a_table_is_inferred(table):
    found = co.importance(table)
    kinds = found.space.parameters
    assert list(kinds) == ["gain", "taps", "mode", "volts"]
    assert kinds["gain"] == co.Real(0.01, 100, log=True) and kinds["taps"] == co.Integer(1, 5)
    assert found.ranking[:2] == ["gain", "mode"] and found.table.at["volts", "permutation"] == 0
    assert "run, note" in str(found)


def test_every_form_of_a_table_gives_the_same_trials(table, tmp_path):
    expected = result_of_table(table)
    messy = "Bench 4\n\n" + table.rename(columns={"cost": "Cost"}).to_csv(
        sep=";", decimal=",", index=False
    )
    (tmp_path / "messy.csv").write_text(messy, encoding="utf-8-sig")
    expected.history.to_csv(tmp_path / "history.csv")
    for result in (
        result_of_table(tmp_path / "messy.csv"),
        result_of_table(tmp_path / "history.csv"),
        result_of_table(expected.history),
        result_of_table((table.drop(columns="cost"), table["cost"])),
        result_of_table(table.rename(columns={"cost": "IAE"}), cost="IAE"),
        result_of_table(table.assign(IAE=table.cost, cost=0), expected.space, cost="IAE"),
        result_of_table(table.assign(overshoot=table.cost / 2), ignore=["overshoot"]),
    ):
        pd.testing.assert_frame_equal(result.history, expected.history)


def test_bad_input_names_the_cause(table):
    for data, options, cause in [
        (table.rename(columns={"cost": "IAE"}), {}, "no column 'cost'"),
        (pd.DataFrame({"x": [1], "y": [2], "z": [3]}), {}, "no column 'cost'"),
        (pd.DataFrame({"a": [1], "y": [2], "loss": [3]}), {}, "no column 'cost'"),
        (table, {"ignore": ["gian"]}, "gian"),
        (table, {"transform": "sqrt"}, "transform must be"),
        (table, {"surrogate": "svm"}, "surrogate must be"),
        (table, {"limit": -1}, "above the best"),
        (table, {"of": "heat"}, "of must be"),
        (table.iloc[:0], {}, "no rows"),
        ((np.ones((3, 2)), np.ones(4)), {}, "3 rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            co.importance(data, **options)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 60), st.integers(0, 200))
def test_a_cluster_weighs_as_one_trial_and_stays_in_one_fold(seed, size, spread, crowd):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.random((spread, size)), 0.5 + 1e-9 * rng.random((crowd, size))])
    inside = np.ones(len(points), dtype=bool)
    whole = Region.around(Space.of([(0, 1)] * size), points[0], 1.0, [])
    sample = even_sample(whole, points, inside, False, rng)
    crowded = sample.rows >= spread
    assert sample.weights.sum() == pytest.approx(1)
    assert sample.weights[crowded].sum() <= 1 / sample.cluster_count + 1e-12
    assert len(set(sample.folds[crowded])) <= 1


@given(st.sampled_from(["none", "log", "rank"]), st.sets(st.integers(-99, 10**6), min_size=2))
def test_transforms_keep_the_order_and_can_be_undone(name, distinct):
    costs, rng = np.array(sorted(distinct), dtype=float), np.random.default_rng(0)
    scale = transform_for(name, costs, rng.choice(costs, 50))
    assert (np.diff(scale.forward(costs)) > 0).all()
    np.testing.assert_allclose(scale.inverse(scale.forward(costs)), costs, atol=1e-6)
