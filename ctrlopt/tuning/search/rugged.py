"""A short differential evolution around the end of a descent.

Behind a slow valve a large step swings several times, and each swing adds local minima to the cost.
On a smooth cost the first generations gain nothing, and the evolution is given up.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.controllers.evolution import Islands, evolved

from .descent import Site
from .landscape import Landscape

_MEMBERS = 10
# The standard deviation of the first generation, in the logarithms of the gains.
_SCATTER = 0.12
# It goes on past so many generations only if they have gained this share of the cost.
_PROBING_GENERATIONS = 5
_LEAST_GAIN = 2e-3
_GENERATIONS = 20


def evolve_around(landscape: Landscape, end: Site, rng: np.random.Generator) -> None:
    """The first generation holds this site. The study keeps the best trial."""
    bounds = np.array([np.zeros_like(landscape.widths), landscape.widths])

    def merits(points: np.ndarray) -> np.ndarray:
        pairs = zip(points[0], landscape.values(points[0]), strict=True)
        return np.array([[np.inf if row is None else Site(x, row).merit() for x, row in pairs]])

    scattered = rng.normal(end.point, _SCATTER, (_MEMBERS - 1, len(end.point)))
    points = np.vstack([end.point, scattered.clip(*bounds)])[None]
    population = Islands(points, merits(points))
    for generation in range(_GENERATIONS):
        has_gained = population.scores.min() < end.merit() - _LEAST_GAIN
        if generation == _PROBING_GENERATIONS and not has_gained:
            break
        population = evolved(population, merits, bounds, rng)
