"""One run of one method in a comparison."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ctrlopt.core.history import violation
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.problem import Problem
from ctrlopt.engine.minimize import minimize
from ctrlopt.engine.result import Result
from ctrlopt.methods import Method
from ctrlopt.threads import one_blas_thread

from .baseline import BaselineSearch, constraint_row, outcome_or_error

# Fresh evaluations, outside the budget, by which the answer to a noisy problem is judged. Their
# mean has under a quarter of one evaluation's noise.
_VALIDATION_EVALUATIONS = 20


@dataclass(frozen=True)
class PlannedRun:
    """What to run.

    Attributes:
        method: A `Method`, "random", or the name of a metaheuristic.
        seed: Of the whole comparison.
    """

    problem: Problem
    label: str
    method: str | Method
    budget: int
    repeat: int
    seed: int
    noisy: bool


class FinishedRun(NamedTuple):
    """A row of `Comparison.runs`."""

    method: str
    budget: int
    repeat: int
    cost: float
    feasible: bool
    nfev: int
    seconds: float
    x: np.ndarray
    result: Result | None


@dataclass(frozen=True)
class _BestFound:
    x: np.ndarray
    cost: float
    feasible: bool
    nfev: int
    result: Result | None = None


def execute(run: PlannedRun) -> FinishedRun:
    """Repeat number r of every method gets the same seed."""
    seed = int(np.random.default_rng([run.seed, run.repeat]).integers(2**62))
    start = time.process_time()
    if isinstance(run.method, Method):
        best = _run_study(run, run.method, seed)
    else:
        best = _run_baseline(run, run.method, seed)
    seconds = time.process_time() - start
    if run.noisy and math.isfinite(best.cost):
        best = _validated(best, run.problem, run.seed)
    return FinishedRun(
        method=run.label,
        budget=run.budget,
        repeat=run.repeat,
        cost=best.cost if best.feasible else math.inf,
        feasible=best.feasible,
        nfev=best.nfev,
        seconds=seconds,
        x=best.x,
        result=best.result,
    )


def _run_study(run: PlannedRun, method: Method, seed: int) -> _BestFound:
    result = minimize(
        run.problem, budget=run.budget, method=method, seed=seed, noisy=run.noisy, progress=False
    )
    if result.interrupted:  # Ctrl-C ends the whole comparison.
        raise KeyboardInterrupt
    # A worker need not send the problem back.
    result = replace(result, problem=None, origin=None)
    return _BestFound(result.x, result.fun, result.success, result.nfev, result)


def _run_baseline(run: PlannedRun, name: str, seed: int) -> _BestFound:
    search = BaselineSearch(run.problem, run.budget, np.random.default_rng(seed))
    with one_blas_thread():
        search.run(name)
    return _BestFound(search.best_x, search.best_cost, search.best_violation == 0, search.spent)


def _validated(best: _BestFound, problem: Problem, seed: int) -> _BestFound:
    """With the mean cost and constraints of fresh evaluations, on common random numbers."""
    outcomes = []
    for rng in np.random.default_rng(seed).spawn(_VALIDATION_EVALUATIONS):
        outcome = outcome_or_error(problem, best.x, rng)
        if isinstance(outcome, Outcome) and not outcome.fault:
            outcomes.append(outcome)
    if not outcomes:
        return replace(best, cost=math.inf, feasible=False)
    cost = np.mean([outcome.total for outcome in outcomes])
    constraints = np.mean([constraint_row(outcome) for outcome in outcomes], axis=0)
    return replace(best, cost=float(cost), feasible=bool(violation(constraints)[0] == 0))
