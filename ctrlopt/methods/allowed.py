"""Points that keep a study's known limits. Without limits, every point is left as it is."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.space import Space

# A first allowed point is sought among this many random ones, and then by searches from this many
# seeds. A finite space of up to this many points is listed instead.
_RANDOM_POINTS = 1_000
_SEARCHES = 3
_LARGEST_LISTED_SPACE = 100_000
# This many halvings find a limit to within the distance at which points count as the same.
_BISECTIONS = 30


def first_allowed(values: Callable[[np.ndarray], np.ndarray | None], space: Space) -> np.ndarray:
    """A valid point (d,) at which these limits are all <= 0.

    Raises:
        ValueError: If none is found.
    """
    from .free_search import FreeSearch  # It loads SciPy's optimisers.

    def excess(point: np.ndarray) -> np.ndarray | None:
        """The largest limit is minimised, which leads well inside them."""
        limits = values(point)
        return None if limits is None else np.append(limits.max(initial=-np.inf), limits)

    rng = np.random.default_rng(0)
    is_listed = space.size <= _LARGEST_LISTED_SPACE
    draws = space.grid() if is_listed else space.snap(rng.random((_RANDOM_POINTS, space.dimension)))
    searches = (FreeSearch(excess, space).global_minimum(rng) for _ in range(_SEARCHES))
    closest = np.inf
    for point in chain(draws, () if is_listed else searches):
        found = excess(point)
        closest = closest if found is None else min(closest, found[0])
        if closest <= 0:
            return point
    raise ValueError(
        f"No point was found that keeps subject_to: at the closest, a limit is {closest:g}. "
        "A limit holds when it is <= 0, and an equality needs a band. If you know of such a "
        "point, give it as x0."
    )


def nearest_allowed(history: History, point: np.ndarray) -> np.ndarray:
    """The point (d,) itself if it keeps the limits, or else one near it that does."""
    limits = history.limits
    if limits is None or limits.hold_at(point):
        return point
    from .free_search import FreeSearch, within_limits

    point = history.space.snap(point[None])[0]
    distance = within_limits(lambda other: ((other - point) ** 2).sum(keepdims=True), limits)
    search = FreeSearch(distance, history.space)
    nearest = search.local_minimum(point)
    if limits.hold_at(nearest):
        return nearest
    return search.local_minimum(pulled_back(history, nearest))


def pulled_back(history: History, point: np.ndarray) -> np.ndarray:
    """The point (d,) if it keeps the limits, or else where the line to the best point does."""
    if history.allows(point):
        return point
    allowed = _anchor(history)
    broken = point.clip(0, 1)
    for _ in range(_BISECTIONS):
        middle = (allowed + broken) / 2
        if history.allows(middle):
            allowed = middle
        else:
            broken = middle
    return history.space.snap(allowed[None])[0]


def moved_inside(history: History, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A valid point (d,) between the nearest allowed one and the best, so not always on a limit."""
    if history.allows(point):
        return point
    edge = nearest_allowed(history, point)
    between = history.space.snap((edge + rng.random() * (_anchor(history) - edge))[None])[0]
    return between if history.allows(between) else edge


def _anchor(history: History) -> np.ndarray:
    assert history.limits is not None
    return history.limits.example if history.best is None else history.points[history.best]
