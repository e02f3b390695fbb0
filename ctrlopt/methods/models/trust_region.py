"""The trust region: an ellipsoid in the local model's metric, cut to the cube."""

from __future__ import annotations

import numpy as np

from ctrlopt.methods.allowed import nearest_allowed

from . import constants
from .local import LocalModel
from .subproblem import Subproblem


class TrustRegion:
    """The region around a local model's centre, and the model's minimum in it.

    Its methods take and give offsets in the model's frame. Lengths are shares of the radius.

    Args:
        radius: In units of the cube.
        beta: The β of the lower confidence bound μ - β σ that is minimised.
        back_off: By how many standard deviations the constraints must be expected to hold.

    Attributes:
        to_ball: Shape (d, d). It maps the region to the unit ball.
    """

    def __init__(self, model: LocalModel, radius: float, *, beta: float, back_off: float) -> None:
        self.model = model
        self.radius = radius
        self.beta = beta
        self.back_off = back_off
        self._space = model.history.space
        self._local_radius = radius / model.frame.unit
        self.to_ball = model.metric / self._local_radius

    def minimum(self, rng: np.random.Generator) -> np.ndarray:
        """The valid offset (d,) with the lowest bound, among those expected to be feasible."""
        space = self._space
        centre = np.zeros(space.dimension)
        starts = self.sample(centre, rng.random(constants.RANDOM_STARTS), rng)
        # Integers are relaxed to real numbers at first. Choices keep the start's option.
        relaxed = self._solve(self.ranked(starts)[0], fixed=space.unordered)
        rounded = self._snapped(relaxed[None])[0]
        best = self._best_level(rounded) if space.discrete.any() else rounded
        if self.model.history.limits is None:
            return best
        frame = self.model.frame  # The solver may end just beyond a known limit.
        return frame.to_local(nearest_allowed(self.model.history, frame.to_cube(best)))

    def ranked(self, offsets: np.ndarray) -> np.ndarray:
        """The offsets (q, d), best first."""
        merit = self.model.merit(offsets, self.beta, self.back_off)
        return offsets[np.argsort(merit, kind="stable")]

    def lengths(self, offsets: np.ndarray) -> np.ndarray:
        return np.linalg.norm(offsets @ self.to_ball, axis=-1)

    def sample(
        self, middle: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Valid offsets (q, d) in random directions from `middle`, at these lengths (q,)."""
        moves = rng.standard_normal((len(lengths), self._space.dimension))
        moves *= (lengths / np.linalg.norm(moves, axis=1))[:, None]
        return self._snapped(middle + np.linalg.solve(self.to_ball, moves.T).T)

    def adjacent_levels(self, offset: np.ndarray) -> np.ndarray:
        """The offsets one level away in one discrete parameter."""
        frame = self.model.frame
        return frame.to_local(self._space.neighbours(frame.to_cube(offset)))

    def _best_level(self, rounded: np.ndarray) -> np.ndarray:
        """Rounding moves the best values of the real parameters, so they are solved again."""
        adjacent = self.adjacent_levels(rounded)
        adjacent = adjacent[self.lengths(adjacent) < constants.LEVEL_RANGE]
        levels = self.ranked(np.vstack([rounded, adjacent]))[: constants.LEVELS_SOLVED]
        solved = np.array([self._solve(level, fixed=self._space.discrete) for level in levels])
        return self.ranked(self._snapped(solved))[0]

    def _solve(self, start: np.ndarray, *, fixed: np.ndarray) -> np.ndarray:
        if fixed.all():
            return start
        subproblem = Subproblem(
            self.model,
            radius=self._local_radius,
            beta=self.beta,
            back_off=self.back_off,
            start=start,
            free=~fixed,
        )
        return subproblem.solve()

    def _snapped(self, offsets: np.ndarray) -> np.ndarray:
        frame = self.model.frame
        return frame.to_local(self._space.snap(frame.to_cube(offsets)))
