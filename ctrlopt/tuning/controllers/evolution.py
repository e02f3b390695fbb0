"""Differential evolution of several small populations at once.

The mutation is current-to-pbest/1 of Zhang and Sanderson's JADE, without its adaptation. SciPy's
version takes one population, and longer to breed a candidate than a `Screen` takes to score it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_CROSSOVER_RATE = 0.9
_WEIGHTS = (0.5, 1.0)
# A candidate moves towards one of this share of the best.
_ELITE = 0.15


class Islands(NamedTuple):
    """Points of shape (islands, members, dimensions), and their scores. Less is better."""

    points: np.ndarray
    scores: np.ndarray

    def ranked(self, islands: int | None = None, members: int | None = None) -> Islands:
        """So many of the best members on so many of the best islands, the best first."""
        rows = np.argsort(self.scores.min(axis=1), kind="stable")[:islands, None]
        columns = np.argsort(self.scores[rows[:, 0]], axis=1, kind="stable")[:, :members]
        return Islands(self.points[rows, columns], self.scores[rows, columns])


def evolved(
    population: Islands,
    score: Callable[[np.ndarray], np.ndarray],
    bounds: np.ndarray,
    rng: np.random.Generator,
) -> Islands:
    """The next generation, within bounds of shape (2, dimensions)."""
    points, scores = population.ranked()
    shape = scores.shape
    island = np.arange(shape[0])[:, None]
    elite = points[island, rng.integers(np.ceil(_ELITE * shape[1]), size=shape)]
    first, second = points[island, rng.integers(shape[1], size=(2, *shape))]
    step = rng.uniform(*_WEIGHTS, (*shape, 1)) * (elite - points + first - second)
    trials = np.clip(points + step * (rng.random(points.shape) < _CROSSOVER_RATE), *bounds)
    trial_scores = score(trials)
    is_better = trial_scores <= scores
    return Islands(np.where(is_better[..., None], trials, points), np.fmin(trial_scores, scores))
