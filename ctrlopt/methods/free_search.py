"""Minimise a function that is free to call but has no gradient, such as a user's cheap model.

The function takes a valid point (d,) of the cube. It gives its cost followed by its constraints,
which are met when <= 0, or None where it fails.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, differential_evolution, minimize

from ctrlopt.core.known_limits import KnownLimits
from ctrlopt.core.space import Space

from .geometry import far_apart

FreeFunction = Callable[[np.ndarray], np.ndarray | None]

# The step of forward differences. A shorter one would pick up a simulator's integration error.
DIFFERENCE_STEP = 1e-4
# SLSQP's first step is about this long. It works in this unit, and on values whose slope is 1.
_SOLVER_UNIT = 0.1
_SOLVER_ITERATIONS = 20
_SOLVER_TOLERANCE = 1e-5
# It nears a constraint from outside, so it aims this many tolerances inside.
_CONSTRAINT_MARGIN = 3
# What it is told where the function fails: far above any value that it has compressed.
_FAILED = 1e3
# The most moves from one level of the discrete parameters to a better one,
_MOST_LEVEL_MOVES = 8
# and for how many of the best adjacent levels the real parameters are solved again.
_LEVELS_SOLVED = 2
# Differential evolution's population is this many for each axis and some more, up to a limit.
_MEMBERS_PER_AXIS = 4
_SPARE_MEMBERS = 12
_MOST_MEMBERS = 80
_GENERATIONS = 10
# Local searches start from this many of its best points, at least this far apart on some axis.
_DESCENTS = 3
_DESCENT_SPACING = 0.25
# Above the inverse hyperbolic sine of any float, so that a miss ranks behind every cost.
_INFEASIBLE = 1e3


class FreeSearch:
    """Searches within a box. It calls the function once a point, and keeps the best that it saw.

    Args:
        low, high: The box, which is cut to the cube. It does not bind discrete parameters.
        tolerance: A local search ends at moves of this many tenths of the cube.
    """

    def __init__(
        self,
        function: FreeFunction,
        space: Space,
        *,
        low: np.ndarray | float = 0.0,
        high: np.ndarray | float = 1.0,
        tolerance: float = _SOLVER_TOLERANCE,
    ) -> None:
        self._tolerance = tolerance
        self._function = function
        self._space = space
        self._low = np.where(space.discrete, 0.0, np.clip(low, 0, 1))
        self._high = np.where(space.discrete, 1.0, np.clip(high, 0, 1))
        self._seen: dict[bytes, np.ndarray | None] = {}

    def global_minimum(self, rng: np.random.Generator) -> np.ndarray:
        """Differential evolution, then local searches from its best points."""
        dimension = self._space.dimension
        members = min(_MEMBERS_PER_AXIS * dimension + _SPARE_MEMBERS, _MOST_MEMBERS)
        differential_evolution(
            lambda point: self._rank(self._space.snap(point[None])[0]),
            Bounds(self._low, self._high),
            init=rng.uniform(self._low, self._high, (members, dimension)),
            maxiter=_GENERATIONS,
            tol=0,
            polish=False,
            rng=rng,
        )
        ranked = np.array(sorted(map(np.frombuffer, self._seen), key=self._rank))
        starts = far_apart(ranked, _DESCENTS, _DESCENT_SPACING)
        return min(map(self.local_minimum, starts), key=self._rank)

    def local_minimum(self, start: np.ndarray) -> np.ndarray:
        """SLSQP on the real parameters, in turn with moves to a better level of the others."""
        best = self._solve_reals(start)
        for _ in range(_MOST_LEVEL_MOVES if self._space.discrete.any() else 0):
            levels = sorted(self._other_levels(best), key=self._rank)[:_LEVELS_SOLVED]
            rival = min([best, *map(self._solve_reals, levels)], key=self._rank)
            if rival is best:
                break
            best = rival
        return best

    def _other_levels(self, point: np.ndarray) -> np.ndarray:
        """The adjacent levels, and farther ones at doubling distances, since levels may be many."""
        space = self._space
        adjacent = space.neighbours(point)
        moves = (adjacent - point)[:, None] * 2.0 ** np.arange(_MOST_LEVEL_MOVES)[:, None]
        levels = space.snap(point + moves.reshape(-1, len(point)))
        return np.unique(np.where(space.discrete, levels, point), axis=0)

    def _solve_reals(self, start: np.ndarray) -> np.ndarray:
        free = ~self._space.discrete
        at_start = self._values(start)
        if at_start is None or not free.any():
            return start
        sizes = np.linalg.norm(jacobian(self._values, start, free), axis=1) * _SOLVER_UNIT
        sizes[sizes == 0] = 1.0
        origin = np.append(at_start[0], -_CONSTRAINT_MARGIN * self._tolerance * sizes[1:])
        tried = [start]

        def point_at(move: np.ndarray) -> np.ndarray:
            point = start.copy()
            point[free] += np.nan_to_num(move) * _SOLVER_UNIT
            return point.clip(0, 1)

        def scaled(point: np.ndarray) -> np.ndarray | None:
            values = self._values(point)
            # Compressed, so that a cost of 1e10 does not derail the line search.
            return None if values is None else np.arcsinh((values - origin) / sizes)

        def values_at(move: np.ndarray) -> np.ndarray:
            tried.append(point_at(move))
            values = scaled(tried[-1])
            return np.full(len(sizes), _FAILED) if values is None else values

        def slopes_at(move: np.ndarray) -> np.ndarray:
            point = point_at(move)
            if self._values(point) is None:
                return np.zeros((len(sizes), len(move)))
            return jacobian(scaled, point, free) * _SOLVER_UNIT

        box = (np.array([self._low, self._high]) - start)[:, free] / _SOLVER_UNIT
        minimize(
            lambda move: values_at(move)[0],
            np.zeros(free.sum()),
            jac=lambda move: slopes_at(move)[0],
            method="SLSQP",
            bounds=Bounds(*box),
            constraints={
                "type": "ineq",
                "fun": lambda move: -values_at(move)[1:],
                "jac": lambda move: -slopes_at(move)[1:],
            },
            options={"maxiter": _SOLVER_ITERATIONS + free.sum(), "ftol": self._tolerance},
        )
        return min(tried, key=self._rank)

    def _values(self, point: np.ndarray) -> np.ndarray | None:
        key = point.tobytes()
        if key not in self._seen:
            self._seen[key] = self._function(point)
        return self._seen[key]

    def _rank(self, point: np.ndarray) -> float:
        """Lower is better: feasible points by their cost, then misses, then failures."""
        values = self._values(point)
        if values is None:
            return 2 * _INFEASIBLE
        violation = np.maximum(values[1:], 0).sum()
        return float(_INFEASIBLE + np.arcsinh(violation) if violation else np.arcsinh(values[0]))


def within_limits(function: FreeFunction, limits: KnownLimits | None) -> FreeFunction:
    """The function, with a study's known limits as further constraints."""
    if limits is None:
        return function

    def limited(point: np.ndarray) -> np.ndarray | None:
        values = function(point)
        margins = limits.values(point)
        return None if values is None or margins is None else np.append(values, margins)

    return limited


def jacobian(function: FreeFunction, point: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Shape (values, axes), by differences inside the cube. The function must work at `point`.

    Args:
        axes: Shape (d,), boolean.
    """
    values = function(point)
    assert values is not None
    slopes = np.zeros((len(values), axes.sum()))
    for column, axis in enumerate(np.flatnonzero(axes)):
        for step in (DIFFERENCE_STEP, -DIFFERENCE_STEP):
            moved = point.copy()
            moved[axis] += step
            if 0 <= moved[axis] <= 1 and (there := function(moved)) is not None:
                slopes[:, column] = (there - values) / step
                break
    return slopes
