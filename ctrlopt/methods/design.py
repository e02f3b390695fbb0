"""Points chosen without a model."""

import numpy as np
from scipy.spatial.distance import cdist

from ..history import History

_CANDIDATES = 64
_RECENT = 2_000
_LISTED = 1_000_000


def clearance(candidates: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Shape (c,): each candidate's distance to the nearest of `points`."""
    if not len(points):
        return np.full(len(candidates), np.inf)
    return np.sqrt(cdist(candidates, points, "sqeuclidean").min(axis=1))


def unvisited_point(history: History, rng: np.random.Generator) -> np.ndarray | None:
    """A valid point far from those asked for so far, or None if no point is left."""
    space = history.space
    candidates = space.snap(rng.random((_CANDIDATES, space.dimension)))
    order = np.argsort(-clearance(candidates, history.visited[-_RECENT:]), kind="stable")
    for point in candidates[order]:
        if history.is_new(point):
            return point
    if space.size <= _LISTED:
        seen = {row.tobytes() for row in space.snap(history.visited)[_on_grid(history)]}
        for point in rng.permutation(space.grid()):
            if point.tobytes() not in seen and history.is_new(point):
                return point
    return None


def _on_grid(history: History) -> np.ndarray:
    return np.isclose(history.space.snap(history.visited), history.visited, atol=1e-9).all(axis=1)
