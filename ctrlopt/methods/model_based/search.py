"""The next settings: the corrected model's optimum within a step, as far as that is safe.

The typical plant is optimised, with its values shifted to those of the whole belief at the last
result. This is modifier adaptation, with the slopes of the modifiers from the discrepancy.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.methods.free_search import FreeFunction, FreeSearch, within_limits

from . import constants
from .belief import Belief

# The screening points are the same in every search, so that a proposal needs no generator.
_SCREENING_SEED = 0


@dataclass(frozen=True)
class Guidance:
    """A belief that explains the runs, and the step that follows from it.

    Attributes:
        margin: The back-off from the abort limits, in standard deviations.
    """

    belief: Belief
    margin: float

    @cached_property
    def target(self) -> np.ndarray:
        """The optimum within a step, before that is shortened for safety."""
        return _optimum(self.belief)

    @property
    def aims_past_a_limit(self) -> bool:
        return bool((self.belief.accepted(self.target) > self.belief.limits).any())

    @cached_property
    def next_point(self) -> np.ndarray | None:
        """The best run's own point if no other is worth a run, and None if no step is safe."""
        return _next_point(self.belief, self.target, self.margin)

    @property
    def has_converged(self) -> bool:
        return self.next_point is not None and np.array_equal(self.next_point, self.belief.best)


def _next_point(belief: Belief, target: np.ndarray, margin: float) -> np.ndarray | None:
    best = belief.best
    anchor = belief.anchor
    if not _is_worthwhile(belief, target):
        return best
    space = belief.history.space
    for share in constants.STEP_SHARES:
        point = space.snap((anchor + share * (target - anchor))[None])[0]
        if belief.history.is_open(point) and _is_safe(belief, point, margin):
            return point
    # Careful steps are shorter than any of these, so they need far more to gain.
    return None if _is_worthwhile(belief, target, constants.STEP_SHARES[-1]) else best


def _is_worthwhile(belief: Belief, target: np.ndarray, share: float = 1.0) -> bool:
    """Whether to make a run that goes this share of the way to the target."""
    if not belief.history.is_new(target):
        return False
    now = belief.accepted(belief.best)
    then = belief.accepted(target)
    if (now > belief.limits).any() and not (then > belief.limits).any():
        return True
    impatience = max(belief.history.spent - constants.PATIENT_RUNS, 1)
    gain = belief.rating(belief.best) - belief.rating(target)
    return share * gain > impatience * constants.WORTHWHILE_GAIN


def _is_safe(belief: Belief, point: np.ndarray, margin: float) -> bool:
    """Whether no abort limit is at more risk than it is at the anchor."""
    from_anchor = belief.distance(point, belief.anchor[None])
    if belief.distance(point, belief.failed_points) < constants.FROM_FAILURES * from_anchor:
        return False
    if belief.distance(point, belief.broken_points) < constants.FROM_VIOLATIONS * from_anchor:
        return False
    outlook = belief.outlook(point)
    at_anchor = belief.outlook(belief.anchor)
    if at_anchor.is_stable and not outlook.is_stable:
        return False
    twin = belief.twin
    stress = 1 + constants.STRESS * belief.distance(point, belief.good_points)
    correction = belief.central(point) - twin.central(point)
    highest = np.maximum(outlook.bound(margin), twin.stressed(point, stress) + correction)
    allowed = np.maximum(belief.limits, at_anchor.bound(margin))
    is_abort = [quantity.is_abort for quantity in twin.quantities]
    return bool(np.isfinite(highest[0]) and (highest <= allowed)[is_abort].all())


def _optimum(belief: Belief) -> np.ndarray:
    """The valid point of least merit within the trust region around the anchor."""
    anchor = belief.anchor
    tolerated = constants.TOLERATED_COST_ERROR
    radius = belief.step * tolerated / max(belief.cost_error, tolerated)
    low = np.maximum(anchor - radius, 0)
    high = np.minimum(anchor + radius, 1)
    count = constants.SCREENED_PER_PARAMETER * len(anchor)
    rng = np.random.default_rng(_SCREENING_SEED)
    starts = [anchor, *filter(belief.history.allows, rng.uniform(low, high, (count, len(anchor))))]
    found = [anchor]
    for _ in range(constants.ROUNDS):
        model = _ShiftedModel(belief, found[-1])
        point = model.local_optimum(min(starts, key=model.merit), low, high)
        found.append(model.rounded(point))
        starts = [found[-1]]
    # Where the back-offs grow fast, one round goes too far and the next not far enough.
    line = np.linspace(found[-2], found[-1], constants.BETWEEN_ROUNDS)
    between = belief.history.space.snap(line)
    allowed = [found[-1], *filter(belief.history.allows, between)]
    return min(allowed, key=lambda point: belief.merit(belief.designed(point)))


class _ShiftedModel:
    """The typical plant's values, shifted to equal the design values at one point."""

    def __init__(self, belief: Belief, point: np.ndarray) -> None:
        self._belief = belief
        with np.errstate(invalid="ignore"):
            shift = belief.designed(point) - belief.central(point)
        # Where many plants are unstable, each limit is backed off by half.
        self._shift = np.where(np.isfinite(shift), shift, belief.scales / 2)

    def values(self, point: np.ndarray) -> np.ndarray:
        return self._belief.central(point) + self._shift

    def merit(self, point: np.ndarray) -> float:
        return self._belief.merit(self.values(point))

    def rounded(self, point: np.ndarray) -> np.ndarray:
        """The nearest valid point, or a better neighbour of it."""
        space = self._belief.history.space
        nearest = space.snap(point[None])[0]
        return min([nearest, *space.neighbours(nearest)], key=self.merit)

    def local_optimum(self, start: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Between these bounds. A twin also takes values between those that a parameter allows."""
        cube = Space.of([(0, 1)] * len(start))

        def solved(problem: FreeFunction) -> np.ndarray:
            function = within_limits(problem, self._belief.history.limits)
            search = FreeSearch(function, cube, low=low, high=high, tolerance=constants.TOLERANCE)
            return search.local_minimum(start)

        point = solved(self._cost_and_excesses)
        if (self._belief.excesses(self.values(point)) <= 0).all():
            return point
        return min([point, solved(self._merit_within_margins)], key=self.merit)

    def _cost_and_excesses(self, point: np.ndarray) -> np.ndarray | None:
        values = self.values(point)
        if not np.isfinite(values).all():
            return None
        return np.append(values[0], self._belief.excesses(values))

    def _merit_within_margins(self, point: np.ndarray) -> np.ndarray | None:
        """For limits that cannot all be met: only those that no run shows stay constraints."""
        belief = self._belief
        values = self.values(point)
        if not np.isfinite(values).all():
            return None
        is_margin = ~belief.is_shown & np.isfinite(belief.limits)
        excesses = belief.excesses(np.where(is_margin, values, belief.limits - belief.scales))
        return np.append(belief.merit(np.where(is_margin, belief.limits, values)), excesses)
