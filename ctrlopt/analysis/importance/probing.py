"""Further evaluations, spent where they settle the ranges and the ranking."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from ctrlopt.core.checks import whole_number
from ctrlopt.engine.result import Result
from ctrlopt.methods.geometry import clearance
from ctrlopt.threads import one_blas_thread

from .evaluations import Evaluations
from .lines import Bracket, Line
from .question import Question
from .ranges import RangeFinder
from .region import Region
from .survey import WIDTHS, TooLittleInformation

# --- How many evaluations ---
# The models use no more rows than this, so more evaluations would be wasted.
MAX_EVALUATIONS = 2_000
# A cheap problem spends this many for each axis and once more, up to what Kriging can use.
_DEFAULT_PER_AXIS = 60
_MAX_DEFAULT = 800
# The ranges get at most this share, and the ranking the rest.
_SHARE_FOR_RANGES = 0.5
# With this many for each axis, the ranking's evaluations go to the whole box whatever is known.
_AMPLE_PER_AXIS = 25
# Fewer are spent in this many batches, each on the region that the last has left uncertain.
_BATCHES = 2
# Candidates for each evaluation, since some break a known limit or repeat a trial.
_CANDIDATES = 4

# --- The search for a range's end, in distances of the unit cube ---
_MAX_ROUNDS = 8
# With noise each round refits the model, which must be worth the time.
_NOISY_ROUNDS = 4
# An end is settled once the acceptable trial is this share of the way to the refused one.
_SETTLED = 0.95
# A step aims at this share of the margin, so that it lands just inside.
_AIM = 0.96
# Longer steps could jump over a ridge into another valley.
_MAX_FIRST_STEP = 0.25
_MAX_GROWTH = 3.0
# A shorter first step would need too many rounds to grow.
_MIN_FIRST_STEP = 1e-3
# A step keeps this share of the bracket from both its ends, so that the bracket always shrinks.
_SAFEGUARD = 0.1
# Without an acceptable trial or a cost to go by, a step goes this share of the way to the refusal.
_RETREAT = 0.3
# Points that are closer than this are the same.
_SAME_POINT = 1e-12


@dataclass(frozen=True)
class Prober:
    """Spends at most `count` evaluations of a result's objective.

    Attributes:
        keep: Whether the user asked for them, so that they go into the study.
    """

    question: Question
    count: int
    keep: bool

    @classmethod
    def checked(cls, result: Result, question: Question, evaluations: int | None) -> Prober:
        """From the option `evaluations`. None spends some only if the problem is cheap."""
        if evaluations is None:
            is_cheap = result.problem is not None and result.problem.cheap
            default = min(_DEFAULT_PER_AXIS * (result.space.dimension + 1), _MAX_DEFAULT)
            return cls(question, default * (is_cheap and result.can_evaluate), keep=False)
        count = whole_number("evaluations", evaluations, least=0)
        if count > MAX_EVALUATIONS:
            raise ValueError(f"evaluations must be at most {MAX_EVALUATIONS:,}; got {count:,}.")
        if count and result.cautious:
            raise ValueError(
                "An untried point might do harm in this study, so the analysis evaluates none. "
                "Leave out evaluations."
            )
        if count and not result.can_evaluate:
            raise ValueError(
                "This result has no objective to evaluate: it comes from a file, a table, a "
                "pickle or ask and tell. Use the result of minimize(..., store= or data=), or "
                "leave out evaluations."
            )
        return cls(question, count, keep=True)

    def extend(self, data: Evaluations) -> Evaluations:
        """The trials with the further ones."""
        if not self.count or not data.space.dimension:
            return data
        # A second call on the grown study must not draw the same points.
        rng = np.random.default_rng([self.question.seed, data.count])
        total = data.count + self.count
        if data.best is not None:
            data = self._settle_ranges(data, math.ceil(_SHARE_FOR_RANGES * self.count), rng)
        if total - data.count >= _AMPLE_PER_AXIS * data.space.dimension:
            whole = Region.around(data.space, data.centre, 1.0, [])
            data = self._fill(data, whole, (total - data.count) // 2, rng)
            return self._fill(data, self._uncertain_region(data), total - data.count, rng)
        for batches_left in range(_BATCHES, 0, -1):
            count = math.ceil((total - data.count) / batches_left)
            data = self._fill(data, self._uncertain_region(data), count, rng)
        return data

    def _settle_ranges(self, data: Evaluations, most: int, rng: np.random.Generator) -> Evaluations:
        """In each round, one step for every end that is still open."""
        total = data.count + most
        lines = [line for line in Line.all_of(data) if line.length > 0]
        finder = None
        for _ in range(_NOISY_ROUNDS if data.noisy else _MAX_ROUNDS):
            with one_blas_thread():
                if finder is None or data.noisy:
                    finder = RangeFinder.of(data, self.question)
                steps = [self._next_point(finder, data, line) for line in lines]
            points = np.vstack([*steps, _other_options(data)])
            data = self._evaluate(data, points, total - data.count, rng)
            if data.count == total:
                break
        return data

    def _next_point(self, finder: RangeFinder, data: Evaluations, line: Line) -> np.ndarray:
        """Shape (1, d), or (0, d) if the line's end is settled."""
        bracket = line.bracket(data, self.question.limit)
        if bracket.accepted >= _SETTLED * bracket.refused:
            return line.points(np.empty(0))
        if data.noisy or not (bracket.accepted or bracket.cause):
            expected = _AIM * finder.crossing(line, 0.0).distance
            distance = np.clip(expected, _MIN_FIRST_STEP, 1 if data.noisy else _MAX_FIRST_STEP)
        else:
            distance = _next_distance(bracket, self.question)
        if line.kind.levels < math.inf:  # A shorter step would round back to the accepted value.
            distance = max(distance, bracket.accepted + _next_level(line, bracket.accepted))
        return line.points(np.array([finder.allowed(line, min(distance, line.length))]))

    def _uncertain_region(self, data: Evaluations) -> Region:
        """The one that the trials answer for if it is not settled yet, or else the next wider."""
        try:
            with one_blas_thread():
                survey = next(self.question.surveys(data))
        except TooLittleInformation:
            return Region.around(data.space, data.centre, 1.0, [])
        width = survey.region.width
        if survey.is_settled and not survey.region.held:
            width = WIDTHS[max(WIDTHS.index(width) - 1, 0)]
        return Region.around(data.space, data.centre, width, [])

    def _fill(
        self, data: Evaluations, region: Region, count: int, rng: np.random.Generator
    ) -> Evaluations:
        """Evaluate a Sobol sequence in the region."""
        if not count:
            return data
        sequence = qmc.Sobol(data.space.dimension, rng=rng)
        uniform = sequence.random_base2(math.ceil(math.log2(_CANDIDATES * count)))
        return self._evaluate(data, region.spread(uniform), count, rng)

    def _evaluate(
        self, data: Evaluations, points: np.ndarray, most: int, rng: np.random.Generator
    ) -> Evaluations:
        """The first of these points (n, d) that keep the known limits and can tell anything new."""
        if not data.noisy:
            _, firsts = np.unique(points, axis=0, return_index=True)
            points = points[np.sort(firsts)]
            points = points[clearance(points, np.vstack([data.points, data.failed])) > _SAME_POINT]
        points = points[data.allows(points)][:most]
        if not len(points):
            return data
        assert data.origin is not None
        outcomes = data.origin.evaluate(data.space.from_unit(points), rng, keep=self.keep)
        return data.extended(points, outcomes)


def _next_distance(bracket: Bracket, question: Question) -> float:
    """Where a parabola through the best point and the last trial reaches the aim, safeguarded."""

    def on_parabola(distance: float, cost: float) -> float:
        excess = cost - question.best_cost
        return distance * math.sqrt(_AIM * question.margin / excess) if excess > 0 else math.inf

    accepted = bracket.accepted
    if not bracket.cause:
        step = on_parabola(accepted, bracket.accepted_cost)
        return float(np.clip(step, accepted / _SETTLED**2, _MAX_GROWTH * accepted))
    gap = bracket.refused - accepted
    if math.isnan(bracket.refused_cost):
        return accepted + gap / 2 if accepted else _RETREAT * gap
    step = on_parabola(bracket.refused, bracket.refused_cost)
    if not accepted:
        return float(np.clip(step, _SAFEGUARD**2 * gap, (1 - _SAFEGUARD) * gap))
    # Between two costs, the root of the excess is interpolated, which is exact for a parabola.
    excess = np.array([bracket.accepted_cost, bracket.refused_cost]) - question.best_cost
    share = np.interp(math.sqrt(_AIM * question.margin), np.sqrt(excess.clip(0)), [0, 1])
    return accepted + gap * float(np.clip(share, _SAFEGUARD, 1 - _SAFEGUARD))


def _next_level(line: Line, distance: float) -> float:
    """How much farther than this distance a discrete parameter's next value lies."""
    below, above = line.kind.neighbours(line.code(distance))
    code = np.clip(above if line.sign > 0 else below, line.kind.low, line.kind.high)
    position = line.kind.to_unit(np.array([code])).item()
    return abs(position - line.best[line.axis]) - distance


def _other_options(data: Evaluations) -> np.ndarray:
    """Shape (n, d): the best point with each other option of each choice."""
    neighbours = data.space.neighbours(data.centre)
    return neighbours[(neighbours != data.centre)[:, data.space.unordered].any(axis=1)]
