"""`pareto`, and the geometry that it rests on."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from typer.testing import CliRunner

import ctrlopt as co
from ctrlopt.cli.report import commands
from ctrlopt.methods.pareto.dominance import hypervolume, undominated_rows
from ctrlopt.methods.pareto.improvement import HypervolumeImprovement, ObjectiveModel
from ctrlopt.surrogates.gp import GP
from ctrlopt.surrogates.kernels import Matern
from ctrlopt.surrogates.warp import Warp

SPACE = {"p": (-1, 2), "q": (-1, 2)}


def two_bowls(p, q):
    """The front is √a + √b = 1, at q = 0."""
    return {"a": p**2 + q**2, "b": (p - 1) ** 2 + q**2}


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_front_and_its_volume_agree_with_counting(seed, count):
    values = np.random.default_rng(seed).integers(0, 7, (15, count)).astype(float)
    beaten = [((values <= row).all(axis=1) & (values < row).any(axis=1)).any() for row in values]
    expected = np.unique(values[~np.array(beaten)], axis=0)
    assert values[undominated_rows(values)].tolist() == expected.tolist()

    cells = np.indices([6] * count).reshape(count, -1).T
    covered = (values <= cells[:, None]).all(axis=2).any(axis=1).sum()
    assert hypervolume(values, np.full(count, 6.0)) == pytest.approx(covered)


def test_the_expected_improvement_agrees_with_sampling():
    rng = np.random.default_rng(0)
    points = rng.random((5, 2))
    values = rng.random((5, 3))
    warp = Warp(2.0, 1.0)  # It is linear below its floor.
    kernel = Matern()
    gps = [GP(kernel, kernel.prior(2).mean, points, warp(each), 1e-6) for each in values.T]
    reference = np.full(3, 1.2)
    score = HypervolumeImprovement([ObjectiveModel(gp, warp) for gp in gps], values, reference)
    point = np.array([0.1, 0.9])

    mean, std = np.hstack([gp.predict(point[None]) for gp in gps])
    samples = warp.inverse(rng.normal(mean, std, (600, 3)))
    after = np.array([hypervolume(np.vstack([values, each]), reference) for each in samples])
    gains = after - hypervolume(values, reference)
    value, gradient = score.with_gradient(point)
    assert np.exp(value) == pytest.approx(gains.mean(), abs=3 * gains.std() / len(gains) ** 0.5)
    assert gradient == pytest.approx(approx_fprime(point, lambda x: score.values(x[None])[0]), 1e-3)


def test_it_finds_a_known_front_and_resumes(tmp_path):
    whole = co.pareto(two_bowls, SPACE, budget=22, seed=0)
    assert list(whole.front) == ["a", "b", "p", "q"]
    assert 0.92 * 5 / 6 < whole.hypervolume({"a": 1, "b": 1}) < 5 / 6

    options = {"budget": 22, "seed": 0, "store": tmp_path / "front.db"}
    co.pareto(two_bowls, SPACE, callback=lambda study, trial: trial.number == 9, **options)
    pd.testing.assert_frame_equal(co.pareto(two_bowls, SPACE, **options).front, whole.front)
    assert len(co.pareto(two_bowls, SPACE, budget=1, data=whole.history).front) > 5


def test_constraints_failures_noise_and_workers(tmp_path):
    def rough(p, q):
        answer = two_bowls(p, q)
        noisy = answer["b"] + np.random.default_rng(abs(hash(p))).normal(0, 0.01)
        return {"a": answer["a"], "<b>": np.nan if q > 1.5 else noisy, "constraints": [0.3 - p]}

    with ThreadPoolExecutor(2) as executor:
        found = co.pareto(rough, SPACE, budget=20, noisy=True, executor=executor, seed=0)
    assert len(found.front) > 2 and (found.front.p >= 0.3).all() and (found.front.q <= 1.5).all()
    page = found.report(tmp_path / "front.html").read_text(encoding="utf-8")
    assert "stderr:&lt;b&gt;" in page and "data:image/svg" in page


def test_without_a_feasible_point_it_says_so(tmp_path):
    found = co.pareto(lambda p, q: two_bowls(p, q) | {"constraints": [1]}, SPACE, budget=4)
    assert not found.success and found.hypervolume() == 0
    assert "No feasible point" in found.report(tmp_path / "front.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda p, q: p, {}, "a dict of two or three objectives"),
        (two_bowls, {"reference": {"c": 1}}, "the objectives are"),
        (two_bowls, {"target": 0}, "no option target"),
        (two_bowls, {"data": ([[0, 0]], [1])}, "lack the objectives"),
    ],
)
def test_mistakes_are_named(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        co.pareto(function, SPACE, budget=5, **options)


def test_other_objectives_are_refused_and_leave_the_stored_front_whole(tmp_path):
    options = {"store": tmp_path / "front.db", "seed": 0}
    first = co.pareto(two_bowls, SPACE, budget=6, **options)
    with pytest.raises(TypeError, match=r"\['a', 'c'\], but the study has \['a', 'b'\]"):
        co.pareto(lambda p, q: {"a": p, "c": q}, SPACE, budget=12, **options)
    pd.testing.assert_frame_equal(
        co.pareto(two_bowls, SPACE, budget=6, **options).front, first.front
    )


def test_a_tuple_of_objectives_is_stored_and_reported_as_a_front(tmp_path):
    store = tmp_path / "front.db"
    found = co.pareto(lambda p, q: tuple(two_bowls(p, q).values()), SPACE, budget=6, store=store)
    assert list(found.front) == ["f1", "f2", "p", "q"]
    printed = CliRunner().invoke(commands, [str(store), "--json"], catch_exceptions=False).output
    assert [row["f2"] for row in json.loads(printed)["front"].values()] == list(found.front.f2)
    assert found.headline() in store.with_suffix(".html").read_text(encoding="utf-8")
