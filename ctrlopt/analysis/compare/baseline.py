"""Run a metaheuristic or random search, without a `Study`, for exactly its budget."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ctrlopt.core.history import best_index, violation
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.parameters import Choice
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space
from ctrlopt.engine.objective import Errors, Objective
from ctrlopt.engine.options import start_codes, start_rows

from .metaheuristics import METAHEURISTICS, RANDOM, UnitCubeTask

# --- Penalties ---
# The libraries know no constraints or failures. So every real cost ranks before an infeasible
# point, which costs _INFEASIBLE_COST · (1 + violation), and that ranks before a failure.
_INFEASIBLE_COST = 1e50
_MAX_VIOLATION = 1e40
_FAILED_COST = 1e100

# Random points evaluated at once, so that memory does not grow with the budget.
_BATCH_SIZE = 10_000


class _BudgetUsedUp(Exception):
    """Ends a library's search from inside its objective."""


class BaselineSearch:
    """Counts the evaluations of a search that is not a `Study`, and keeps the best.

    Attributes:
        best_x, best_cost, best_violation: Of the best point so far, in the sense of `best_index`.
        spent: Evaluations so far.
    """

    def __init__(self, problem: Problem, budget: int, rng: np.random.Generator) -> None:
        self.best_x = np.full(len(problem.space.names), np.nan)
        self.best_cost = math.inf
        self.best_violation = math.inf
        self.spent = 0
        self._problem = problem
        self._space = problem.space
        self._budget = budget
        self._rng = rng
        self._noise_rng = rng.spawn(1)[0]
        self._errors = Errors(proven=False)
        self._has_constraints = False
        self._linear_bounds = _linear_bounds(problem.space)

    def run(self, name: str) -> None:
        """Spend the budget on the metaheuristic of this name, or on random search."""
        search = self._random_search if name == RANDOM else METAHEURISTICS[name]
        start = None
        if self._problem.x0 is not None:
            starts = start_rows(start_codes(self._problem.x0, self._space), self._space)
            start = self._space.to_unit(starts)[0]
        dimension = self._space.dimension
        task = UnitCubeTask(self._penalised_cost, dimension, self._budget, start, self._rng)
        with suppress(_BudgetUsedUp):
            while True:  # A search that ends early starts again with what is left.
                search(task)
                task = replace(task, start=None)

    def _penalised_cost(self, point: np.ndarray) -> float:
        """Evaluate a point (d,) of the unit cube."""
        if self.spent >= self._budget:
            raise _BudgetUsedUp
        self.spent += 1
        x = self._user_values(point[None])[0]
        outcome = outcome_or_error(self._problem, x, self._noise_rng)
        if isinstance(outcome, Exception):
            self._errors.add(self.spent, outcome)
            if self._errors.hopeless(last=self.spent == self._budget):
                raise outcome
            return _FAILED_COST
        self._errors.add(self.spent, None)
        if outcome.fault:
            return _FAILED_COST

        total_violation = 0.0
        if outcome.named_constraints:
            self._has_constraints = True
            total_violation = float(violation(constraint_row(outcome))[0])
        self._keep_if_best(x, outcome.total, total_violation)
        if total_violation:
            return _INFEASIBLE_COST * (1 + min(total_violation, _MAX_VIOLATION))
        return min(outcome.total, _INFEASIBLE_COST)

    def _random_search(self, task: UnitCubeTask) -> None:
        """One point, and then the rest in batches if the problem allows that.

        A batch gives costs alone, so the first point must show that nothing else matters.
        """
        first = task.rng.random(task.dimension) if task.start is None else task.start
        failed = self._penalised_cost(first) == _FAILED_COST
        batch = self._problem.batch
        if failed or batch is None or self._has_constraints or self._problem.stochastic:
            return
        while self.spent < self._budget:
            count = min(self._budget - self.spent, _BATCH_SIZE)
            xs = self._user_values(task.rng.random((count, task.dimension)))
            costs = np.asarray(batch(xs), dtype=float)
            self.spent += count
            no_constraints = np.empty((count, 0))
            row = best_index(costs, no_constraints, np.isfinite(costs))
            if row is not None:
                self._keep_if_best(xs[row], float(costs[row]), 0.0)

    def _user_values(self, points: np.ndarray) -> np.ndarray:
        """Points (n, d) of the unit cube to values (n, parameters) in the user's units."""
        if self._linear_bounds is None:
            return np.array([self._space.x(codes) for codes in self._space.from_unit(points)])
        low, high = self._linear_bounds
        return np.minimum(low + points * (high - low), high)

    def _keep_if_best(self, x: np.ndarray, cost: float, total_violation: float) -> None:
        if total_violation > self.best_violation:
            return
        costs = np.array([self.best_cost, cost])
        violations = np.array([[self.best_violation], [total_violation]])
        if best_index(costs, violations, np.ones(2, dtype=bool)) == 1:
            self.best_x = x
            self.best_cost = cost
            self.best_violation = total_violation


def outcome_or_error(
    problem: Problem, x: np.ndarray, rng: np.random.Generator
) -> Outcome | Exception:
    """Evaluate one point in the user's units."""
    try:
        return Objective(problem, keywords=False)((x, {}, rng))
    except Exception as error:
        return error


def constraint_row(outcome: Outcome) -> np.ndarray:
    """Shape (1, m), as `violation` takes it."""
    return np.array([list(outcome.named_constraints.values())], dtype=float)


def _linear_bounds(space: Space) -> np.ndarray | None:
    """Shape (2, d): the lows and highs, if every parameter is continuous and on a linear scale.

    One product then replaces the space's general mapping, which takes longer than a cheap
    objective.
    """
    for kind in space.parameters.values():
        if isinstance(kind, Choice) or kind.log or kind.levels < math.inf:
            return None
    corners = np.array([np.zeros(space.dimension), np.ones(space.dimension)])
    return space.from_unit(corners)
