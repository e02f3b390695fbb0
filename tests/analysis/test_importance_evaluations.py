"""Further evaluations: who pays for them, where they are kept, and what they settle."""

import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ctrlopt as co

SPACE = {"a": (0, 1), "n": co.Integer(1, 9), "mode": co.Choice(["x", "y", "z"])}
BEST = {"a": 0.4, "n": 4, "mode": "x"}


def counted(calls):
    def cost(a, n, mode):
        calls.append((a, n, mode))
        if n == 1:
            raise RuntimeError("diverged")
        return 1 + 5 * abs(a - 0.4) + 0.1 * (n - 4) ** 2 + {"x": 0, "y": 0.3, "z": 2}[mode]

    return cost


def test_asked_evaluations_are_kept_and_leave_the_budget_whole(tmp_path):
    calls = []
    options = {"method": "random", "x0": BEST, "seed": 0, "store": tmp_path / "s.db"}
    result = co.minimize(counted(calls), SPACE, budget=8, **options)
    assert result.importance().evaluations == 0 and len(calls) == 8
    found = result.importance(limit=1.5, evaluations=50)
    assert len(calls) == len(set(calls)) == len(result.history) == 58 and result.nfev == 8
    assert found.reliable and found.evaluations == 50
    ends = found.ranges[["lower", "upper"]].dropna()
    np.testing.assert_allclose(ends, [[0.3, 0.5], [2, 6]], atol=0.015)
    assert found.ranges.at["mode", "options"] == ["x", "y"]
    resumed = co.minimize(counted(calls), SPACE, budget=10, **options)
    assert resumed.nfev == 10 and len(calls) == len(resumed.history) == 60
    assert "RuntimeError: diverged" in set(resumed.history.reason[8:58])


def test_a_cheap_problem_is_evaluated_unasked_and_its_study_is_left_alone(tmp_path):
    problem = co.problems.paper_controller()
    result = co.minimize(problem, budget=50, seed=0, store=tmp_path / "s.db")
    before = (tmp_path / "s.db").read_bytes()
    found = result.importance(limit=0.1)
    assert found.reliable and found.evaluations > 0
    assert found.ranges.loc["k", ["lower", "upper"]].tolist() == pytest.approx(
        [0.81, 1.01], abs=0.01
    )
    assert len(result.history) == result.nfev == 50 and (tmp_path / "s.db").read_bytes() == before


def test_further_evaluations_and_ranges_keep_the_known_limits():
    calls = []
    options = {"budget": 8, "method": "random", "x0": BEST, "seed": 0}
    result = co.minimize(counted(calls), SPACE, subject_to=[lambda a, **_: a - 0.45], **options)
    found = result.importance(limit=1.5, evaluations=30)
    assert len(calls) == 38 and max(a for a, _, _ in calls) <= 0.45
    assert 0.44 < found.ranges.at["a", "upper"] <= 0.45


def test_nothing_is_evaluated_after_bad_input_or_where_it_might_do_harm():
    calls = []
    result = co.minimize(counted(calls), SPACE, budget=3, x0=BEST, seed=0)
    careful = co.minimize(lambda x: x[0], [(0, 1)], budget=2, x0=[0.5], method="careful")
    for source, options, cause in [
        (result, {"evaluations": -1}, "evaluations"),
        (result, {"evaluations": 10**9}, "at most"),
        (result, {"evaluations": 5, "of": "heat"}, "of must be"),
        (pickle.loads(pickle.dumps(result)), {"evaluations": 5}, "no objective"),
        (co.Study(SPACE).result(), {"evaluations": 5}, "no objective"),
        (careful, {"evaluations": 5}, "harm"),
    ]:
        with pytest.raises(ValueError, match=cause):
            source.importance(**options)
    assert len(calls) == 3


def bowl(x):
    return 1 + (x[0] - 0.4) ** 2 + 0.1 * (x[1] - 0.5) ** 2


def bowl_that_hangs_in_a_corner(x):
    if x[0] > 0.9 and x[1] > 0.8:
        time.sleep(60)
    return co.Outcome(bowl(x), metrics={"process": os.getpid()})


@pytest.mark.slow
def test_asked_evaluations_run_on_the_runs_workers_and_keep_its_timeout(tmp_path):
    options = {"method": "random", "x0": [0.4, 0.5], "seed": 0, "store": tmp_path / "s.db"}
    result = co.minimize(
        bowl_that_hangs_in_a_corner, [(0, 1)] * 2, budget=3, workers=2, timeout=1, **options
    )
    found = result.importance(limit=1.04, evaluations=100)
    further = result.history[3:]
    assert len(further) == found.evaluations == len(co.Study.open(options["store"]).trials()) - 3
    done = further[further.state == "done"]
    assert done["metric:process"].nunique() >= 2 and os.getpid() not in set(done["metric:process"])
    # Each cost belongs to its own point, in whatever order the workers finished.
    np.testing.assert_allclose(found.data.costs, bowl(found.data.points.T))
    assert len(found.data.failed) == len(further) - len(done) > 0
    assert found.reliable and found.ranking[0] == "x0"
    assert found.ranges.loc["x0", ["lower", "upper"]].tolist() == pytest.approx(
        [0.2, 0.6], abs=0.01
    )


def test_asked_evaluations_run_on_the_users_executor():
    threads = []

    def cost(x):
        threads.append(threading.current_thread())
        return bowl(x)

    with ThreadPoolExecutor(2) as executor:
        result = co.minimize(cost, [(0, 1)] * 2, budget=8, method="random", executor=executor)
        found = result.importance(evaluations=20)
    assert len(threads) == 28 and threading.main_thread() not in threads
    np.testing.assert_allclose(found.data.costs, bowl(found.data.points.T))
