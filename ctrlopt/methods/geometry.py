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


def farthest_first(points: np.ndarray, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The farthest-first traversal of points (n, d): each is the farthest from those before it.

    Returns:
        The rows in that order, `most` at most, and each one's distance from those before it.
    """
    count = len(points[:most])
    order = np.empty(count, dtype=int)
    gaps = np.empty(count)
    to_chosen = np.full(len(points), np.inf)
    for position in range(count):
        row = to_chosen.argmax()
        order[position] = row
        gaps[position] = to_chosen[row]
        np.minimum(to_chosen, cdist(points[row, None], points)[0], out=to_chosen)
        to_chosen[row] = -1.0  # Below an exact repeat's 0, so that no row is chosen twice.
    return order, gaps
