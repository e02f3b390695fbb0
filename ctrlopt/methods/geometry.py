"""Distances in the unit cube."""

import math

import numpy as np
from scipy.spatial.distance import cdist

# Radii and distances in the tables of constants are given for this dimension.
_REFERENCE_DIMENSION = 3


def clearance(candidates: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Shape (c,): each candidate's distance to the nearest of `points`. Infinite if none."""
    if not len(points):
        return np.full(len(candidates), np.inf)
    return np.sqrt(cdist(candidates, points, "sqeuclidean").min(axis=1))


def distance_scale(dimension: int) -> float:
    """The factor on a constant radius, since distances grow as the root of the dimension."""
    return math.sqrt(dimension / _REFERENCE_DIMENSION)


def typical_size(sizes: np.ndarray, rank: int | None = None) -> float:
    """The size of this rank from the smallest, by default the median. Never 0, so a usable unit."""
    if rank is None:
        rank = len(sizes) // 2
    from_rank = np.sort(sizes)[min(rank, len(sizes) - 1) :]
    first_positive = from_rank[np.argmax(from_rank > 0)]
    return float(first_positive) or 1.0


def far_apart(ranked: np.ndarray, count: int, spacing: np.ndarray | float) -> list[np.ndarray]:
    """The first `count` points that are farther than `spacing`, on some axis, from those before."""
    chosen: list[np.ndarray] = []
    while len(ranked) and len(chosen) < count:
        chosen.append(ranked[0])
        ranked = ranked[(np.abs(ranked - ranked[0]) > spacing).any(axis=1)]
    return chosen
