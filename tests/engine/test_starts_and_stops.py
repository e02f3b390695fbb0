"""Several starting points, and stopping on convergence."""

import numpy as np
import pandas as pd
import pytest

import ctrlopt as co

SPACE = {"a": (0, 1), "b": (0, 1)}
STARTS = [[0.1, 0.2], [0.9, 0.8], [0.5, 0.1]]


def bowl(a, b):
    return (a - 0.3) ** 2 + 2 * (b - 0.6) ** 2


@pytest.mark.parametrize(
    "x0",
    [
        STARTS,
        np.array(STARTS),
        [{"b": b, "a": a} for a, b in STARTS],
        pd.DataFrame(STARTS, columns=["a", "b"])[["b", "a"]],
    ],
)
def test_the_starts_come_first_and_in_order(x0):
    history = co.minimize(bowl, SPACE, budget=4, x0=x0, seed=0).history
    assert history[["a", "b"]].to_numpy()[:3].tolist() == STARTS


def test_a_resumed_study_goes_on_with_its_starts(tmp_path):
    co.minimize(bowl, SPACE, budget=1, x0=STARTS, data=([STARTS[1]], [1]), store=tmp_path / "s.db")
    history = co.minimize(bowl, SPACE, budget=2, store=tmp_path / "s.db").history
    assert history.a.tolist() == [0.9, 0.1, 0.5]


def test_a_bad_start_is_named():
    with pytest.raises(ValueError, match=r"x0\[1\] has 'a' = 2"):
        co.Study(SPACE, x0=[[0, 0], [2, 0]])
    with pytest.raises(ValueError, match=r"x0\[1\] breaks subject_to"):
        co.Study(SPACE, x0=STARTS, subject_to=[lambda a, b: a - 0.6])


def test_options_that_are_pairs_make_one_start():
    space = {"p": co.Choice([(1, 2), (3, 4)]), "q": co.Choice([(5, 6), (7, 8)])}
    assert co.Study(space, x0=[(3, 4), (5, 6)]).ask().params == {"p": (3, 4), "q": (5, 6)}


def test_a_worse_start_leads_to_its_deeper_basin():
    def two_basins(x):
        narrow = -1 + 400 * np.sum((x - 0.9) ** 2)
        return min(np.sum((x - 0.2) ** 2), narrow)

    starts = [[0.25] * 3, [0.87] * 3]
    assert two_basins(np.array(starts[0])) < two_basins(np.array(starts[1]))
    assert co.minimize(two_basins, [(0, 1)] * 3, budget=70, x0=starts, seed=0).fun < -0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_start_gets_its_descent_before_cheaper_scouts(seed):
    def two_basins(x):
        return min(np.sum((x + 0.5) ** 2), -1 + 30 * np.sum((x - 0.8) ** 2))

    starts = [[-0.4, -0.4], [0.62, 0.62]]
    assert co.minimize(two_basins, [(-1, 1)] * 2, budget=40, x0=starts, seed=seed).fun < -0.9


@pytest.mark.parametrize("method", ["auto", "bo"])
def test_a_run_stops_once_it_has_converged(method):
    result = co.minimize(bowl, SPACE, budget=200, method=method, stop_on_convergence=True, seed=0)
    assert result.status is co.Status.CONVERGED and result.converged
    assert result.nfev < 70 and result.fun < 1e-4


def test_the_result_says_whether_the_search_has_converged():
    assert not co.minimize(bowl, SPACE, budget=6, seed=0).converged
    assert co.minimize(bowl, SPACE, budget=30, seed=0).converged
    assert not co.minimize(bowl, SPACE, budget=60, method="random", seed=0).converged


def test_a_better_point_elsewhere_reopens_the_search():
    study = co.Study(SPACE, seed=0)
    while not study.converged:
        trial = study.ask()
        study.tell(trial, bowl(**trial.params))
    study.add([0.95, 0.05], -1.0)
    assert not study.converged


def test_a_noisy_study_cannot_stop_on_convergence():
    with pytest.raises(ValueError, match="never converges"):
        co.minimize(bowl, SPACE, budget=9, noisy=True, stop_on_convergence=True)
