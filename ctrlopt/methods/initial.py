"""Points chosen without a model."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctrlopt.core.history import SAME_POINT, History

from .allowed import moved_inside
from .geometry import clearance
from .memo import Memo

# A design takes at most one trial in this many of the budget, and leaves the rest to the model.
_BUDGET_PER_DESIGN_POINT = 3
# A model needs at least this many results.
LEAST_RESULTS = 2
# An exploring point is the one of this many candidates that is farthest from the latest trials.
_CANDIDATES = 64
_LATEST_TRIALS = 2_000
# A finite space of up to this many points is listed, to find the last ones that are untried.
_LARGEST_LISTED_SPACE = 1_000_000


@dataclass(frozen=True)
class InitialDesign:
    """The points that a method evaluates before it trusts a model.

    Attributes:
        results: How many evaluations must have succeeded before a model is fitted.
    """

    kind: Literal["sobol", "latin", "uniform"]
    size: int
    results: int = LEAST_RESULTS

    def points(self, dimension: int, seed: int) -> np.ndarray:
        """Shape (size, dimension)."""
        rng = np.random.default_rng(seed)
        size = int(self.size)
        if self.kind == "uniform":
            return rng.random((size, dimension))
        from scipy.stats import qmc  # Slow to import.

        if self.kind == "latin":
            return qmc.LatinHypercube(dimension, rng=rng).random(size)
        exponent = (size - 1).bit_length()  # Sobol points come in powers of two.
        return qmc.Sobol(dimension, rng=rng).random_base2(exponent)[:size]


def design_size(history: History, wanted: int) -> int:
    """The size of a design: as wanted, unless that would take over a third of the budget."""
    if history.budget is None:
        return wanted
    return min(wanted, max(history.budget // _BUDGET_PER_DESIGN_POINT, LEAST_RESULTS))


def design_point(
    design: InitialDesign, history: History, memo: Memo, rng: np.random.Generator
) -> np.ndarray:
    """The design's next point. After its end, a point far from all others."""
    index = memo.get("design_points", 0)
    if index >= design.size:
        return exploring_point(history, rng)
    memo["design_points"] = index + 1
    key = repr(design)
    if key not in history.cache:
        history.cache[key] = design.points(history.dimension, history.seed)
    point = history.cache[key][index]
    return point if history.allows(point) else exploring_point(history, rng)


def exploring_point(history: History, rng: np.random.Generator) -> np.ndarray:
    """An unvisited point or, if none is left, any: a noisy study may repeat one."""
    point = unvisited_point(history, rng)
    return rng.random(history.dimension) if point is None else point


def unvisited_point(history: History, rng: np.random.Generator) -> np.ndarray | None:
    """A valid, allowed point far from those asked for so far, or None if no point is left."""
    space = history.space
    candidates = space.snap(rng.random((_CANDIDATES, space.dimension)))
    distances = clearance(candidates, history.visited[-_LATEST_TRIALS:])
    candidates = candidates[np.argsort(-distances, kind="stable")]
    for point in candidates:
        if history.is_open(point):
            return point
    if space.size <= _LARGEST_LISTED_SPACE:
        return _unvisited_grid_point(history, rng)
    # Known limits may leave so little of the cube that no candidate lies within them.
    moved = (moved_inside(history, point, rng) for point in candidates)
    return next(filter(history.is_open, moved), None)


def _unvisited_grid_point(history: History, rng: np.random.Generator) -> np.ndarray | None:
    snapped = history.space.snap(history.visited)
    on_grid = np.isclose(snapped, history.visited, atol=SAME_POINT).all(axis=1)
    seen = {point.tobytes() for point in snapped[on_grid]}  # Far quicker than `is_new` alone.
    for point in rng.permutation(history.space.grid()):
        if point.tobytes() not in seen and history.is_open(point):
            return point
    return None
