"""What a method sees of a study, and the one definition of "best"."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .known_limits import KnownLimits
from .space import Space

# Points of the unit cube that differ by less than this on every axis are the same point.
SAME_POINT = 1e-9


def violation(constraints: np.ndarray) -> np.ndarray:
    """The total violation (n,) of constraints (n, m). It is infinite if a value is not known."""
    total = np.maximum(constraints, 0.0).sum(axis=1)
    return np.where(np.isnan(total), np.inf, total)


def best_index(costs: np.ndarray, constraints: np.ndarray, inside: np.ndarray) -> int | None:
    """Among points inside the space, the cheapest of those with the least violation."""
    rows = np.flatnonzero(inside)
    if not len(rows):
        return None
    if constraints.shape[1]:
        violations = violation(constraints[rows])
        rows = rows[violations == violations.min()]
    return int(rows[np.argmin(costs[rows])])


@dataclass(frozen=True, eq=False)
class History:
    """A study in the unit cube. The first seven arrays have a row for each successful trial.

    Attributes:
        points: Shape (n, d), oldest first. Earlier data may lie outside the cube.
        costs: Shape (n,), all finite.
        constraints: Shape (n, m), met when <= 0. NaN where a trial did not report one.
        metrics: Shape (n, k): the further figures, NaN likewise.
        stderr: Shape (n,): the standard error of each cost, or NaN where it is not known.
        inside: Shape (n,): whether the point lies in the space, and so may be recommended.
        numbers: Shape (n,): the trial numbers.
        failed: Shape (f, d): where evaluations failed.
        starts: Shape (s, d): the user's starting points.
        pending: Shape (q, d): points asked for and not yet told.
        signal: Takes a trial number. Gives its residuals, or None if it has none.
        power: The power of the residuals in the cost.
        number: The number that the next trial will get.
        spent: Trials that count against the budget, pending ones included.
        seed: For what must stay the same from one proposal to the next, such as a design.
        cache: For the method to save work in. It is not stored, and is emptied when a result is
            taken back, so it must never change a proposal.
        limits: Those of `subject_to`. The study replaces a proposal that breaks them.
    """

    space: Space
    points: np.ndarray
    costs: np.ndarray
    constraints: np.ndarray
    metrics: np.ndarray
    stderr: np.ndarray
    inside: np.ndarray
    numbers: np.ndarray
    failed: np.ndarray
    starts: np.ndarray
    pending: np.ndarray
    constraint_names: tuple[str, ...]
    metric_names: tuple[str, ...]
    signal: Callable[[int], np.ndarray | None]
    power: float
    number: int
    spent: int
    budget: int | None
    noisy: bool
    seed: int
    cache: dict[str, Any]
    limits: KnownLimits | None = None

    @property
    def dimension(self) -> int:
        return self.space.dimension

    @cached_property
    def best(self) -> int | None:
        """The row of the best observation."""
        return best_index(self.costs, self.constraints, self.inside)

    @property
    def eligible(self) -> np.ndarray:
        """Shape (n,): whether each result lies in the space and meets all constraints."""
        return self.inside & (violation(self.constraints) == 0)

    @cached_property
    def visited(self) -> np.ndarray:
        """Every point that has been asked for or told, shape (n + f + q, d)."""
        if not len(self.failed) and not len(self.pending):
            return self.points
        return np.vstack([self.points, self.failed, self.pending])

    def rows(self, numbers: Sequence[int]) -> np.ndarray:
        """The rows of those of these trials that succeeded, in the order given."""
        rows = np.searchsorted(self.numbers, numbers).clip(max=len(self.numbers) - 1)
        return rows[self.numbers[rows] == numbers]

    def allows(self, point: np.ndarray) -> bool:
        """Whether the known limits hold at this point (d,)."""
        return self.limits is None or self.limits.hold_at(point)

    def is_open(self, point: np.ndarray) -> bool:
        """Whether this point (d,) is new and keeps the known limits."""
        return self.is_new(point) and self.allows(point)

    def is_new(self, point: np.ndarray) -> bool:
        """Whether this point (d,) is neither told nor pending."""
        candidates = self.visited
        if self.dimension:  # The first axis alone rules out nearly all rows, at little cost.
            candidates = candidates[np.abs(candidates[:, 0] - point[0]) < SAME_POINT]
        same = (np.abs(candidates - point) < SAME_POINT).all(axis=1)
        return not same.any()
