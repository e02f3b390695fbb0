"""The race's score: evaluations needed to close 90 %, 99 % and 99.9 % of a problem's gap.

The gap lies between the typical best of ten random points and the best known cost. A run has 100
evaluations, and a miss counts as 200. The score is the geometric mean over targets, seeds and
problems. ctrlopt and the local peers begin at the same points, half of them off-centre.
"""

import contextlib
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import ctrlopt as co

from .drawn import drawn
from .more_problems import HELD_OUT, PRACTICE
from .problems import PROBLEMS, Problem, start

BUDGET = 100
MISS = 200
SEEDS = 20
SHARES_OF_GAP_LEFT = np.array([1e-1, 1e-2, 1e-3])
# What a peer is told for a loop that blew up, since not all of them take infinity or NaN.
LARGEST_COST = 1e100
LARGEST_ERROR = 1e50

SETS = {
    "race": PROBLEMS,
    "practice": PRACTICE,
    "held-out": HELD_OUT,
    "gains-practice": drawn(range(4)),
    "gains-held-out": drawn(range(10, 14)),
}
PEER_RUNS = Path(__file__).with_name("peers.csv")
TARGETS_FILE = Path(__file__).with_name("targets.csv")
TARGETS = pd.read_csv(TARGETS_FILE, index_col="problem")
SEE_THE_SIGNAL = ["dfols", "least_squares"]
NEEDED = ["to_target_1", "to_target_2", "to_target_3"]


class Spent(BaseException):
    """Stops an optimiser from inside its objective."""


def targets(name: str) -> np.ndarray:
    return targets_between(*TARGETS.loc[name])


def targets_between(best: float, typical: float) -> np.ndarray:
    return best + (typical - best) * SHARES_OF_GAP_LEFT


def finite_cost(problem: Problem, x: np.ndarray) -> float:
    return min(np.nan_to_num(problem.cost(x), nan=LARGEST_COST), LARGEST_COST)


def typical_best_of_ten(problem: Problem) -> float:
    low, high = np.transpose(problem.bounds)
    points = np.random.default_rng(0).uniform(low, high, (100, 10, len(low)))
    return float(np.median([min(finite_cost(problem, x) for x in ten) for ten in points]))


def evaluations_needed(costs: list[float], goals: np.ndarray) -> list[int]:
    reached = np.asarray(costs[:BUDGET])[:, None] <= goals
    return [int(column.argmax()) + 1 if column.any() else MISS for column in reached.T]


def run_ours(
    problem: Problem, seed: int, *, signal: bool = False, target: float | None = None
) -> list[float]:
    """The costs that the default method sees in one run."""

    def with_signal(x: np.ndarray) -> co.Outcome:
        return co.Outcome(residuals=problem.signal(x), power=problem.power)

    result = co.minimize(
        with_signal if signal else problem.cost,
        problem.bounds,
        x0=start(problem.bounds, seed),
        budget=BUDGET,
        seed=seed,
        target=target,
    )
    return result.history.cost.tolist()


def run_peer(peer: Callable, problem: Problem, seed: int, *, signal: bool = False) -> list[float]:
    """The costs that a peer sees in one run."""
    costs = []

    def objective(x: np.ndarray) -> float | np.ndarray:
        if len(costs) == BUDGET:
            raise Spent
        cost = finite_cost(problem, x)
        costs.append(cost)
        return _residuals(problem, x) if signal else cost

    with contextlib.suppress(Spent), warnings.catch_warnings(action="ignore"):
        peer(objective, np.array(problem.bounds, float), seed)
    return costs


def _residuals(problem: Problem, x: np.ndarray) -> np.ndarray:
    """The signal, raised so that its squares sum to the cost."""
    errors = np.nan_to_num(problem.signal(np.asarray(x, float)), nan=LARGEST_ERROR)
    errors = errors.clip(-LARGEST_ERROR, LARGEST_ERROR)
    return np.sign(errors) * np.abs(errors) ** (problem.power / 2)
