"""`subject_to`: no trial breaks a known limit, and the optimum on one is found."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctrlopt as co

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = [(0, 1), (0, 1)]


def bowl(x):
    return float(((x - 0.9) ** 2).sum())


def disc(x):
    return x @ x - 0.5


def run(budget, f=bowl, space=SQUARE, subject_to=(disc,), **options):
    return co.minimize(f, space, budget=budget, subject_to=subject_to, seed=0, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bo"},
        {"method": "spo"},
        {"method": co.NNSGO(hidden=8)},
        {"method": "random"},
        {"method": "careful", "x0": [0.2, 0.4]},
        {"noisy": True},
        {"model": lambda x: bowl(x + 0.05)},
    ],
)
def test_no_method_breaks_a_limit(options):
    result = run(10, **options)
    assert result.nfev == 10
    assert max(map(disc, [*result.trials.codes, result.x])) <= 0


def test_the_optimum_on_a_curved_limit_is_found():
    result = run(12)
    assert max(map(disc, result.trials.codes)) <= 0
    assert result.x == pytest.approx([0.5, 0.5], abs=0.005)


@pytest.mark.parametrize("method", ["auto", "random"])
def test_limits_may_leave_a_millionth_of_the_box(method):
    result = run(6, space=[(0, 1)] * 4, subject_to=[lambda x: x.sum() - 0.07], method=method)
    assert len(np.unique(result.trials.codes, axis=0)) == 6
    assert result.trials.codes.sum(axis=1).max() <= 0.07


@settings(max_examples=4)
@given(st.integers(0, 2), st.sampled_from(["auto", "random"]))
def test_a_finite_space_ends_with_its_last_allowed_point(most, method):
    space = {"a": co.Integer(0, 5), "b": co.Integer(0, 5)}
    result = run(50, lambda a, b: -a - 2 * b, space, lambda a, b: a + b - most, method=method)
    allowed = [(a, b) for a in range(6) for b in range(6) if a + b <= most]
    assert sorted(map(tuple, result.trials.codes)) == allowed
    assert result.status is co.Status.SPACE_EXHAUSTED


def test_a_limit_that_cannot_be_computed_is_broken():
    result = run(10, subject_to=[lambda x: [np.log(0.5 - x[0]), -1]])
    assert result.trials.codes[:, 0].max() < 0.5


def test_a_result_beyond_a_limit_is_never_the_best():
    study = co.Study(SQUARE, subject_to=[disc], data=([[0.9, 0.9]], [0.0]), seed=0)
    assert not study.result().success
    study.tell(study.ask([0.1, 0.1]), 5.0)
    study.tell(study.ask(), 1.0, params=[1, 1])
    assert study.result().fun == 5.0
    with pytest.raises(ValueError, match=r"params breaks subject_to\[0\]"):
        study.ask([1, 1])


def test_a_stored_study_does_not_go_on_without_its_limits(tmp_path):
    store = tmp_path / "study.db"
    run(8, store=store, callback=lambda _, trial: trial.number == 4)
    assert co.Study.open(store).result().nfev == 5
    with pytest.raises(ValueError, match="Give subject_to again"):
        run(8, pytest.fail, subject_to=None, store=store)
    np.testing.assert_array_equal(run(8, store=store).trials.codes, run(8).trials.codes)
    assert disc(run(14, subject_to=[], store=store).x) > 0


def test_an_unfinished_trial_is_not_offered_again_beyond_a_new_limit(tmp_path):
    earlier = co.Study(SQUARE, store=tmp_path / "study.db")
    with earlier.running():
        earlier.ask([1, 1])
    assert disc(co.Study.open(tmp_path / "study.db", subject_to=[disc]).ask().x) <= 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"x0": [1, 1]}, ValueError, r"x0 breaks subject_to\[0\], which is 1.5"),
        ({"x0": [1, 1], "subject_to": [lambda x: np.nan]}, ValueError, "x0 breaks"),
        ({"subject_to": [lambda x: 3 - x.sum()]}, ValueError, "No point .* a limit is 1"),
        ({"subject_to": [lambda x: x[0] < 1]}, TypeError, "give a - b"),
        ({"subject_to": [lambda x: None]}, TypeError, "must return a number"),
        ({"subject_to": [lambda x: x[7]]}, ValueError, "IndexError"),
        ({"subject_to": [lambda a, b: a]}, TypeError, "cannot be called as"),
        ({"subject_to": ["x0 < 1"]}, TypeError, "takes functions"),
    ],
)
def test_bad_limits_are_refused_before_anything_is_spent(options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        run(5, pytest.fail, store=tmp_path / "study.db", **options)
    assert not list(tmp_path.iterdir())
