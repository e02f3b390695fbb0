"""What every method does with awkward input."""

import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import ctrlopt as co
from ctrlopt.core.space import Space
from ctrlopt.methods import method_named
from ctrlopt.methods.model_based import ModelBased
from ctrlopt.surrogates.forest import Forest

pytestmark = pytest.mark.filterwarnings("error")

METHODS = {
    "auto": "auto",
    "nnsgo": co.NNSGO(hidden=8),
    "bo": "bo",
    "kriging": "spo",
    "forest": co.SPO(surrogate=Forest(trees=6)),
    "quadratic": co.SPO(surrogate="quadratic"),
    "random": "random",
    "careful": "careful",
    "model-based": ModelBased(),  # Without a twin. It has tests of its own with one.
}
WITHOUT_WARP = {
    "raw bo": co.BO(warp=False),
    "raw nnsgo": co.NNSGO(hidden=8, warp=False),
    "raw quadratic": co.SPO(surrogate="quadratic", warp=False),
}
# These never leave the neighbourhood of their runs, and have tests of their own for that.
LOCAL = ("careful", "model-based")
global_methods = pytest.mark.parametrize("name", [name for name in METHODS if name not in LOCAL])
SQUARE = [(0, 1), (0, 1)]


@pytest.fixture(params=METHODS)
def name(request):
    return request.param


@pytest.fixture
def method(name):
    return METHODS[name]


@pytest.fixture
def run(method):
    def minimize(f, space, budget, **options):
        x0 = start_for(method, space)
        return co.minimize(f, space, budget=budget, method=method, x0=x0, seed=0, **options)

    return minimize


def start_for(method, space):
    """A point near the middle for a local method, which needs one. The others get none."""
    if method not in [METHODS[name] for name in LOCAL]:
        return None
    space = Space.of(space)
    return space.params(space.from_unit(np.full((1, space.dimension), 0.46))[0])


def bowl(x):
    return float(((x - 0.4) ** 2).sum())


def everything(x):
    """Has a constraint and a region that fails."""
    return np.nan if x[1] > 0.8 else co.Outcome(bowl(x), constraints=[0.5 - x[0]])


def asked(result):
    return result.trials.codes[~result.trials.given]


def test_an_optimum_on_a_bound_is_not_proposed_twice(run):
    assert len(np.unique(asked(run(lambda x: x[0], [(0, 1)], 12)))) == 12


def test_integers_are_whole_and_not_proposed_twice(run, name):
    points = asked(run(lambda x: bowl(x / 9), [co.Integer(0, 9)] * 2, 16))
    assert len(np.unique(points, axis=0)) == len(points)
    # The careful method stops once it has tried every neighbour of the best points.
    assert len(points) >= (8 if name in LOCAL else 16)
    assert (points % 1 == 0).all()


def test_an_exhausted_space_is_a_normal_stop(run):
    flag = co.Choice([False, True])
    result = run(lambda a, b: a - b, {"a": flag, "b": flag}, 10)
    assert (result.nfev, result.success, result.params) == (4, True, {"a": False, "b": True})
    assert "Every point" in result.message


@pytest.mark.parametrize("told", [0, 11])
def test_pending_points_lie_apart_and_are_told_in_any_order(method, name, told):
    points = np.random.default_rng(1).random((told, 2))
    data = (points, [bowl(x) for x in points]) if told else None
    x0 = None if told else start_for(method, SQUARE)
    study = co.Study(SQUARE, method=method, seed=0, data=data, x0=x0)
    trials = [study.ask() for _ in range(4)]
    assert pdist([trial.x for trial in trials]).min() > (0.02 if told or name in LOCAL else 0.1)
    for index in (2, 0, 3, 1):
        study.tell(trials[index], bowl(trials[index].x))
    assert study.result().history.cost.tolist()[told:] == [bowl(trial.x) for trial in trials]


def test_failures_are_kept_and_their_region_is_avoided(run):
    def cliff(x):
        if x[0] <= 0.5:
            return bowl(x + 0.1)
        if x[1] > 0.6:
            raise ArithmeticError("diverged")
        return np.nan if x[1] > 0.3 else -np.inf

    result = run(cliff, SQUARE, 30)
    failed = result.history.state == "failed"
    assert failed.tolist() == (result.history.x0 > 0.5).tolist()
    assert failed.any() and (result.history.reason[failed] != "").all()
    assert result.x[0] <= 0.5 and result.fun < 0.03
    assert failed[14:].sum() <= 4  # Blind draws would fail 8 times.


@global_methods
def test_it_keeps_exploring_after_a_run_of_failures(run):
    calls = iter(range(100))
    result = run(lambda x: np.nan if next(calls) < 15 else bowl(x), SQUARE, 20)
    assert result.success and result.nfev == 20
    assert np.ptp(asked(result)[:15], axis=0).min() > 0.6


def test_a_typo_in_the_objective_is_raised_early(run):
    calls = []
    with pytest.raises(AttributeError, match="summ"):
        run(lambda x: calls.append(x) or x.summ(), SQUARE, 50)
    assert len(calls) <= 5


@global_methods
def test_a_constant_cost_fills_the_space(run):
    points = asked(run(lambda x: 3.0, SQUARE, 14))
    assert np.ptp(points, axis=0).min() > 0.6


@pytest.mark.parametrize("budget", [1, 2, 3])
def test_a_tiny_budget(run, budget):
    assert run(bowl, SQUARE, budget).nfev == budget


def test_a_constant_cost_is_not_sampled_twice_in_one_place(run):
    assert pdist(asked(run(lambda x: 3.0, SQUARE, 14))).min() > 0.02


def test_sizes_of_costs_constraints_and_ranges_do_not_matter(run):
    def search(size, width):
        def f(x):
            return co.Outcome(size * bowl(x / width), constraints=[size * (0.5 - x[0] / width)])

        return asked(run(f, [(0, width)] * 2, 9)) / width

    plain = search(1.0, 1.0)
    # About 1e-200 and 1e200. Powers of two scale without rounding, so nothing else differs.
    np.testing.assert_allclose(search(2.0**-664, 2.0**100), plain, atol=1e-6)
    np.testing.assert_allclose(search(2.0**664, 2.0**-100), plain, atol=1e-6)


def test_costs_that_span_all_floats(run):
    result = run(lambda x: 10.0 ** (600 * x[0] - 300) * np.sign(x[1] - 0.1), SQUARE, 10)
    assert result.nfev == 10 and np.isfinite(result.fun)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("method", (METHODS | WITHOUT_WARP).values(), ids=METHODS | WITHOUT_WARP)
def test_costs_near_overflow_give_the_trials_of_small_ones(method, noisy):
    """Differences of these costs overflow. A power of two scales them without rounding."""

    def search(size):
        x0 = start_for(method, SQUARE)
        study = co.Study(SQUARE, budget=12, method=method, noisy=noisy, x0=x0, seed=0)
        for _ in range(12):  # Unlike minimize, ask and tell catch no error.
            trial = study.ask()
            study.tell(trial, size * 1.99 * np.tanh(9 * (trial.x.sum() - 0.9)))
        return study.result()

    small = search(1.0)
    huge = search(2.0**1023)
    np.testing.assert_allclose(asked(huge), asked(small), atol=1e-6)
    assert huge.fun / 2.0**1023 == pytest.approx(max(small.fun, -2), rel=1e-6)


def test_the_largest_float_can_be_a_penalty(method):
    def cost(x):
        return sys.float_info.max if x[0] > 0.5 else bowl(x)

    study = co.Study(SQUARE, budget=24, method=method, x0=[0.5, 0.7], seed=0)
    for _ in range(24):
        trial = study.ask()
        study.tell(trial, cost(trial.x))
    assert (study.result().history.cost == sys.float_info.max).any()
    assert study.result().fun < bowl(np.array([0.5, 0.7])) / 2


def test_coinciding_points_and_conflicting_values(method):
    study = co.Study(SQUARE, method=method, seed=0)
    for index in range(12):
        study.add([0.5 + 1e-13 * (index // 2), 0.5], index % 3)
    for _ in range(3):
        trial = study.ask()
        assert np.abs(trial.x - 0.5).max() > 1e-10
        study.tell(trial, bowl(trial.x))


def test_noise_gives_an_estimate_and_not_the_luckiest_sample(run):
    rng = np.random.default_rng(0)
    result = run(lambda x: x[0] ** 2 + rng.normal(), [(-3, 3)], 24, noisy=True)
    assert result.stderr > 0 and "estimate" in result.message
    assert result.fun > result.history.cost.min()
    assert abs(result.fun - result.x[0] ** 2) < 3 * result.stderr + 0.3
    assert abs(result.x[0]) < 1.2


def test_it_closes_in_on_a_constraint(run, name):
    result = run(lambda x: co.Outcome(x.sum(), constraints=[0.2 - x.prod()]), SQUARE, 25)
    assert result.success and result.x.prod() >= 0.2
    assert result.fun - 2 * 0.2**0.5 < {"random": 0.2, "forest": 0.08}.get(name, 0.01)


def test_constraints_that_nothing_meets(run, name):
    result = run(lambda x: co.Outcome(x[0], constraints={"Ms": 1 + bowl(x)}), SQUARE, 15)
    assert not result.success and "Ms" in result.message
    assert result.constraints["Ms"] == result.history["constraint:Ms"].min()
    assert result.constraints["Ms"] < 1.05


def test_equal_bounds_make_a_constant(run):
    result = run(lambda x: bowl(x[1:]), [(1, 1), (0, 1)], 8)
    assert (asked(result)[:, 0] == 1).all() and len(np.unique(asked(result)[:, 1])) == 8


def test_data_outside_the_box_inform_but_are_never_recommended(run, name):
    points = np.array([0, 0.5, 1, 1.5, 4.5, 5, 5.5, 6, 7, 8, 9, 10.0])[:, None]
    result = run(lambda x: (x[0] - 5) ** 2, [(2, 4)], 3, data=(points, (points[:, 0] - 5) ** 2))
    assert result.history.x0.tolist()[:12] == points.ravel().tolist()
    # From 2.92, two careful steps reach 3.32 at most.
    assert (
        {"random": 2, "forest": 2, **dict.fromkeys(LOCAL, 3.2)}.get(name, 3.7) <= result.x[0] <= 4
    )


def test_every_kind_of_parameter_at_once(run, name):
    def f(gain, count, mode):
        return np.log10(gain) ** 2 + (count - 3) ** 2 / 4 + 2 * (mode != "b")

    space = {
        "gain": co.Real(1e-2, 1e2, log=True),
        "count": co.Integer(1, 6),
        "mode": co.Choice(["a", "b", "c"]),
    }
    result = run(f, space, 24)
    assert type(result.params["count"]) is int
    assert result.params["mode"] == "b" and result.fun < (2 if name == "random" else 0.6)


def test_a_resumed_run_continues_as_the_unbroken_one(run, tmp_path):
    store = tmp_path / "study.db"
    run(everything, SQUARE, 13, store=store, callback=lambda study, trial: trial.number == 8)
    resumed = run(everything, SQUARE, 13, store=store)
    np.testing.assert_array_equal(asked(resumed), asked(run(everything, SQUARE, 13)))


def test_the_cache_never_changes_a_proposal(method):
    """Also when results come out of order or are undone, and a model sees only some of them."""
    method = method_named(method)
    if hasattr(method, "max_points"):
        method = replace(method, max_points=50)
    points = np.random.default_rng(2).random((47, 2)) * 0.8
    study = co.Study(SQUARE, seed=0, data=(points, [bowl(x) for x in points]))
    memo = {}
    waiting = []
    for step in range(9):
        history = study.history()
        without = method.propose(
            replace(history, cache={}), copy.deepcopy(memo), np.random.default_rng(step)
        )
        point = method.propose(history, memo, np.random.default_rng(step))
        np.testing.assert_array_equal(point, without)
        waiting.append(study.ask(np.clip(point, 0, 1) if step != 1 else [0.1, 0.9]))
        while len(waiting) and step not in (2, 3):
            trial = waiting.pop()
            study.tell(trial, everything(trial.x))
        if step == 6:
            study.undo()


def test_much_data_is_no_burden(run):
    points = np.random.default_rng(0).random((20_000, 2))
    result = run(bowl, SQUARE, 2, data=(points, ((points - 0.4) ** 2).sum(axis=1)))
    assert result.nfev == 2 and result.fun < 1e-4
