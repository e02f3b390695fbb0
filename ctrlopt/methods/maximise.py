"""Find the point of a box where a cheap score is highest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, differential_evolution, minimize

from ctrlopt.core.history import History
from ctrlopt.core.space import Space

from .allowed import nearest_allowed
from .geometry import clearance, far_apart

# --- Constants. Lengths are shares of the box ---

# Candidates near an anchor lie at distances between these powers of ten: a peak may be any width.
_ANCHOR_LOG_DISTANCES = (-3.5, -0.5)
# Small moves never change a discrete parameter, so this many, on average, jump to a random level.
_JUMPS_PER_CANDIDATE = 0.5
# Generations of differential evolution for a score that has no gradient to climb.
_GENERATIONS_WITHOUT_GRADIENT = 15
# Each half of its population has d plus this many members, up to a limit that bounds its time.
_HALF_POPULATION = 8
_LARGEST_HALF_POPULATION = 20
# Climbs start at least this far apart on some axis, so that they may reach different peaks.
_CLIMB_SPACING = 0.15
# L-BFGS-B's first step has length 1, so it works in this unit. Its cap on evaluations should stop
# it, and not its tolerances, since an acquisition can be very flat.
_CLIMB_UNIT = 0.05
_CLIMB_TOLERANCES = {"ftol": 1e-7, "gtol": 1e-9, "maxls": 10}
# The most moves from one level of the discrete parameters to a better one.
_MOST_LEVEL_MOVES = 10
# A ball around each pending trial is ruled out. Its radius is this share of the results' spacing
# there, up to a limit. Only the latest results count, which bounds the time.
_PENDING_RADIUS_SHARE = 0.5
_LARGEST_PENDING_RADIUS = 0.1
_SPACING_RESULTS = 2_000
# The score of a point that is ruled out. It is finite, since differential evolution averages it.
_RULED_OUT = -1e100
# A point nearer than this to an earlier trial would teach nothing.
_CLOSEST = 1e-7

# Takes points (q, d), and gives their scores (q,).
Scorer = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Score:
    """A function to maximise. Scores can be added.

    Attributes:
        values: Takes points (q, d) and gives shape (q,).
        with_gradient: Takes one point (d,) and gives the value and its gradient, if it has one.
    """

    values: Scorer
    with_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]] | None = None

    def __add__(self, other: Score) -> Score:
        def values(points: np.ndarray) -> np.ndarray:
            return self.values(points) + other.values(points)

        first = self.with_gradient
        second = other.with_gradient
        if first is None or second is None:
            return Score(values)

        def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            first_value, first_gradient = first(point)
            second_value, second_gradient = second(point)
            return first_value + second_value, first_gradient + second_gradient

        return Score(values, with_gradient)


class _Leaderboard:
    """The points (n, d) that have been scored, and their scores (n,), highest first."""

    def __init__(self, scorer: Scorer, dimension: int) -> None:
        self.scorer = scorer
        self.points = np.empty((0, dimension))
        self.scores = np.empty(0)

    def add(self, points: np.ndarray) -> None:
        if not len(points):
            return
        scores = np.concatenate([self.scores, self.scorer(points)])
        order = np.argsort(-scores, kind="stable")
        self.points = np.vstack([self.points, points])[order]
        self.scores = scores[order]


@dataclass(frozen=True)
class Maximiser:
    """Score many candidates, improve the best, and give the best point that may be asked for.

    Args:
        candidates: Half are uniform in the box, and half lie around the anchors.
        generations: Of differential evolution from the best candidates. A score without a
            gradient always gets some.
        climbs: How many of the best points L-BFGS-B starts from.
        evaluations: The cap on each climb.
    """

    candidates: int = 400
    generations: int = 0
    climbs: int = 2
    evaluations: int = 25

    def __call__(
        self,
        score: Score,
        history: History,
        rng: np.random.Generator,
        *,
        anchors: np.ndarray | None = None,
        low: np.ndarray | float = 0.0,
        high: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """A valid point (d,) that is clear of pending points, and new unless the study is noisy.

        Args:
            anchors: Shape (a, d): good points, near which the score may have a narrow peak.
            low, high: The box, which is cut to the cube. It does not bind choices.
        """
        space = history.space
        box = Bounds(
            np.where(space.unordered, 0.0, np.clip(low, 0, 1)),
            np.where(space.unordered, 1.0, np.clip(high, 0, 1)),
        )
        scorer = _within_limits(_clear_of_pending(score.values, history), history)
        board = _Leaderboard(scorer, space.dimension)
        board.add(space.snap(self._candidates(box, anchors, space.discrete, rng)))

        generations = self.generations
        if not generations and score.with_gradient is None:
            generations = _GENERATIONS_WITHOUT_GRADIENT
        if generations:
            board.add(_evolved(board, space, box, generations, rng))
        if score.with_gradient is not None and self.climbs and not space.unordered.all():
            starts = far_apart(board.points, self.climbs, _CLIMB_SPACING * (box.ub - box.lb))
            peaks = [self._climb(score, start, box, fixed=space.unordered) for start in starts]
            board.add(space.snap(np.array([nearest_allowed(history, peak) for peak in peaks])))
        if space.discrete.any():
            _try_adjacent_levels(board, space, box)

        for point in board.points:
            if history.noisy or clearance(point[None], history.visited)[0] > _CLOSEST:
                return point
        return board.points[0]

    def _candidates(
        self,
        box: Bounds,
        anchors: np.ndarray | None,
        discrete: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        width = box.ub - box.lb
        points = box.lb + width * rng.random((self.candidates, len(width)))
        if anchors is None or not len(anchors):
            return points
        count = self.candidates // 2
        distances = 10 ** rng.uniform(*_ANCHOR_LOG_DISTANCES, (count, 1))
        near = anchors[rng.integers(len(anchors), size=count)]
        near += distances * width * rng.standard_normal(near.shape)
        jump_chance = _JUMPS_PER_CANDIDATE / max(discrete.sum(), 1)
        jumps = discrete & (rng.random(near.shape) < jump_chance)
        points[:count] = np.where(jumps, points[:count], np.clip(near, box.lb, box.ub))
        return points

    def _climb(
        self, score: Score, start: np.ndarray, box: Bounds, *, fixed: np.ndarray
    ) -> np.ndarray:
        """The peak that gradient ascent reaches from `start`."""
        unit = _CLIMB_UNIT * np.maximum(box.ub - box.lb, 1e-12)  # The box may have no width.
        free_unit = np.where(fixed, 0.0, unit)

        def negated(move: np.ndarray) -> tuple[float, np.ndarray]:
            assert score.with_gradient is not None
            value, gradient = score.with_gradient(start + move * unit)
            return -value, -gradient * free_unit

        # Rounding to a level may have put the start outside the box.
        bounds = Bounds(np.minimum(box.lb - start, 0) / unit, np.maximum(box.ub - start, 0) / unit)
        options = {"maxfun": self.evaluations, **_CLIMB_TOLERANCES}
        found = minimize(negated, np.zeros(len(start)), jac=True, bounds=bounds, options=options)
        return start + np.nan_to_num(found.x) * unit


def _clear_of_pending(scorer: Scorer, history: History) -> Scorer:
    """Rule out a ball around each pending point, sized by the spacing of the results there."""
    pending = history.pending
    if not len(pending):
        return scorer
    told = history.points[-_SPACING_RESULTS:]
    radii = np.full(len(pending), _LARGEST_PENDING_RADIUS)
    if len(told):
        # The spacing is the distance to the first result beyond a simplex of d + 1.
        rank = min(history.dimension + 1, len(told) - 1)
        distances = np.linalg.norm(told - pending[:, None], axis=2)
        spacing = np.partition(distances, rank, axis=1)[:, rank]
        radii = np.minimum(_PENDING_RADIUS_SHARE * spacing, radii)

    def cleared(points: np.ndarray) -> np.ndarray:
        is_close = (np.linalg.norm(points[:, None] - pending, axis=2) < radii).any(axis=1)
        return np.where(is_close, _RULED_OUT, scorer(points))

    return cleared


def _within_limits(scorer: Scorer, history: History) -> Scorer:
    """Rule out the points that break a known limit."""
    if history.limits is None:
        return scorer
    return lambda points: np.where(list(map(history.allows, points)), scorer(points), _RULED_OUT)


def _evolved(
    board: _Leaderboard, space: Space, box: Bounds, generations: int, rng: np.random.Generator
) -> np.ndarray:
    """The last population, made valid. The first is half the best points and half any others."""

    def negated(columns: np.ndarray) -> np.ndarray:
        return -np.maximum(board.scorer(space.snap(columns.T)), _RULED_OUT)

    ranked = board.points
    half = min(_HALF_POPULATION + space.dimension, _LARGEST_HALF_POPULATION, len(ranked) // 2)
    others = rng.choice(ranked[half:], half, replace=False)
    result = differential_evolution(
        negated,
        box,
        init=np.vstack([ranked[:half], others]),
        maxiter=generations,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    )
    return space.snap(result.population)


def _try_adjacent_levels(board: _Leaderboard, space: Space, box: Bounds) -> None:
    """Hill climbing on the discrete parameters of the best point."""
    for _ in range(_MOST_LEVEL_MOVES):
        before = board.scores[0]
        adjacent = space.neighbours(board.points[0])
        in_box = (adjacent >= box.lb) & (adjacent <= box.ub)
        board.add(adjacent[in_box[:, space.discrete].all(axis=1)])
        if board.scores[0] <= before:
            return
