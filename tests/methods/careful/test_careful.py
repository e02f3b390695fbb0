"""What the careful method does beyond the contract of all methods."""

import numpy as np
import pytest

import ctrlopt as co

SPACE = {"a": co.Real(0.1, 100, log=True, step=0.01), "b": co.Real(0.1, 100, log=True, step=0.01)}
START = {"a": 1.0, "b": 1.0}


def bowl(a, b):
    return np.log(a / 6) ** 2 + np.log(b / 2) ** 2


@pytest.mark.parametrize("noisy", [False, True])
def test_steps_are_bounded_and_close_in_on_a_limit_without_crossing_it(noisy):
    rng = np.random.default_rng(0)

    def rig(a, b):
        noise = rng.normal(0, 0.005 if noisy else 0, 2)
        return co.Outcome(bowl(a, b) + noise[0], constraints={"heat": a / 4 - 1 + noise[1]})

    result = co.minimize(rig, SPACE, x0=START, budget=24, method="careful", noisy=noisy, seed=0)
    points = result.history[["a", "b"]].to_numpy()
    for i in range(1, len(points)):
        assert np.abs(np.log(points[:i] / points[i])).max(axis=1).min() <= np.log(1.5) + 1e-9
    assert points[0].tolist() == [1, 1] and np.array_equal(points, points.round(2))
    assert points[:, 0].max() <= 4
    assert bowl(**result.params) < bowl(4, 2) + 0.15


def step_sizes(values):
    """For each value but the first, its distance from the nearest earlier one."""
    return np.array([np.abs(values[:i] - values[i]).min() for i in range(1, len(values))])


def values_of_a_long_climb(parameter, start, max_change):
    method = co.Careful(max_change=max_change)
    result = co.minimize(lambda x: -x[0], [parameter], x0=[start], budget=6, method=method, seed=0)
    return result.history.x0.to_numpy()


@pytest.mark.parametrize("max_change", [0.1, 0.5, 2.0])
def test_max_change_is_the_largest_factor_on_a_log_scale(max_change):
    values = values_of_a_long_climb(co.Real(1e-6, 1e6, log=True), 1.0, max_change)
    assert np.exp(step_sizes(np.log(values)).max()) == pytest.approx(1 + max_change)


@pytest.mark.parametrize("max_change", [0.05, 0.2])
@pytest.mark.parametrize(
    ("bounds", "start", "base"),
    [((0, 100), 0, 4), ((0, 100), 30, 20), ((-50, 50), 0, 20)],
    ids=["a 25th of the range near 0", "a fifth far from 0", "a fifth if the range spans 0"],
)
def test_max_change_is_a_share_of_the_range_on_a_linear_scale(max_change, bounds, start, base):
    values = values_of_a_long_climb(bounds, start, max_change)
    assert 0.99 < step_sizes(values).max() / (max_change * base) < 1 + 1e-9


@pytest.mark.parametrize("max_change", [0.05, 0.15])
def test_max_change_is_a_share_of_the_value_between_those_limits(max_change):
    values = values_of_a_long_climb((0, 100), 8, max_change)
    factors = values[1:] / np.maximum.accumulate(values)[:-1]
    assert factors.max() == pytest.approx(1 + max_change)


@pytest.mark.parametrize("max_change", [0.1, 2.0])
def test_max_change_also_bounds_the_steps_after_a_failed_start(max_change):
    space = [co.Real(1e-6, 1e6, log=True)]
    study = co.Study(space, x0=[1.0], method=co.Careful(max_change=max_change), seed=0)
    steps = []
    for _ in range(8):
        trial = study.ask()
        study.tell(trial, np.nan)
        steps.append(abs(np.log(trial.x[0])) / np.log1p(max_change))
    assert 0.2 < max(steps) <= 0.3 + 1e-9


def test_a_wider_margin_keeps_farther_from_a_limit():
    def nearest_approach(margin):
        def rig(a, b):
            return co.Outcome(bowl(a, b), constraints={"heat": a / 3 - 1})

        method = co.Careful(margin=margin)
        return co.minimize(rig, SPACE, x0=START, budget=8, method=method, seed=0).history.a.max()

    assert nearest_approach(12) < 0.8 * nearest_approach(1)


def test_a_run_without_a_signal_still_counts():
    study = co.Study(SPACE, method="careful", noisy=True, seed=0)
    for a, b in [(1, 1), (1.4, 1), (1, 1.4), (0.7, 1), (1, 0.7), (1.4, 1.4)]:
        study.add([a, b], co.Outcome(residuals=np.log([a / 6, b / 2])))
    study.add([2, 1.4], 50.0)  # The signals alone would make this the best.
    assert study.result().params == {"a": 1.4, "b": 1.4}


def test_a_spec_may_be_missed_on_the_way_but_not_by_the_result():
    def rig(a, b):
        return co.Outcome(residuals=np.log([a / 6, b / 2]), constraints={"fast": 1 - b / 4})

    method = co.Careful(specs="fast")
    result = co.minimize(rig, SPACE, x0=START, budget=22, method=method, seed=0)
    assert result.success and result.fun < bowl(6, 4) + 0.15


def test_it_backs_away_from_failures():
    def rig(a, b):
        return np.nan if a > 2.5 else bowl(a, b)

    failures = []
    for seed in range(10):  # One study fails 4 to 7 times, by the luck of its candidates.
        result = co.minimize(rig, SPACE, x0=START, budget=24, method="careful", seed=seed)
        failures.append((result.history.state == "failed").sum())
        assert result.fun < bowl(2, 2)
    assert np.mean(failures) <= 6


def test_it_refuses_to_start_without_a_point_that_works():
    with pytest.raises(ValueError, match="x0"):
        co.minimize(bowl, SPACE, budget=5, method="careful")


def test_it_stops_rather_than_jump_when_its_neighbourhood_is_used_up():
    space = {"n": co.Integer(1, 9), "mode": co.Choice(["a", "b", "c"])}
    result = co.minimize(
        lambda n, mode: n + (mode != "b"), space, x0=[1, "a"], budget=27, method="careful", seed=0
    )
    assert result.params == {"n": 1, "mode": "b"} and result.history.n.max() <= 3
    assert "has been tried" in result.message


def test_pending_points_are_kept_apart():
    study = co.Study(SPACE, x0=START, method="careful", noisy=True, seed=0)
    for _ in range(6):
        trial = study.ask()
        study.tell(trial, bowl(**trial.params))
    points = np.log([study.ask().x for _ in range(3)])
    assert min(np.linalg.norm(points[i] - points[i - 1]) for i in range(3)) > 0.1


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("foot", [1.5, 2.0, 2.7])
def test_steps_shrink_before_a_limit_that_lies_level_and_then_rises_steeply(noisy, foot):
    def rig(a, b):
        overshoot = max(60 * np.log(a / foot), 0)
        return co.Outcome(bowl(a, b), constraints={"overshoot": overshoot - 15})

    result = co.minimize(rig, SPACE, x0=START, budget=16, method="careful", noisy=noisy, seed=0)
    assert result.history["constraint:overshoot"].max() < 0
    assert result.params["a"] > foot


def test_a_limit_that_follows_a_plane_allows_full_steps():
    def rig(x):
        return co.Outcome(-x[0], constraints=[np.log(x[0]) - 20])

    space = [co.Real(1e-6, 1e6, log=True)]
    values = co.minimize(rig, space, x0=[1.0], budget=7, method="careful", seed=0).history.x0
    factors = np.exp(step_sizes(np.log(values.to_numpy())))
    assert factors[0] < 1.2 and factors[-1] == pytest.approx(1.5)


def test_an_abort_limit_leaves_the_next_value_of_a_coarse_parameter_within_reach():
    def rig(n, mode):
        return co.Outcome(abs(n - 4) + (mode != "b"), constraints=[-1.0])

    space = {"n": co.Integer(1, 9), "mode": co.Choice(["a", "b"])}
    result = co.minimize(rig, space, x0=[1, "a"], budget=14, method="careful", noisy=True, seed=0)
    assert result.params == {"n": 4, "mode": "b"}
