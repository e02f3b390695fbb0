"""One descent: a derivative-free trust-region method, which keeps a centre and a radius.

1. Model. Fit GPs to the results nearest to the centre (`models.local`).
2. Subproblem. Minimise that model within the radius (`models.subproblem`), and evaluate the step.
3. Ratio. Compare the reduction in cost with the one that the model predicted.
4. Radius update. If the step is better than the centre it becomes the centre, and the radius grows
   if the ratio was good. Otherwise the radius shrinks.

`Descent.propose` does 1 and 2. `Descent.take_in_results` does 3 and 4, at a later ask.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ctrlopt.core.history import SAME_POINT, History, best_index, violation
from ctrlopt.methods.geometry import clearance, distance_scale
from ctrlopt.methods.models.local import WarmStarts, fit_local_model
from ctrlopt.methods.models.trust_region import TrustRegion

from . import constants
from .probing import TrustStep, choose_step


@dataclass
class Descent:
    """The state of a descent.

    Attributes:
        centre: The number of its best trial.
        tolerance: It has converged when a few steps gain less than this share of the whole gain.
        losses: Steps in a row that were no better than the centre.
        open_steps: Those whose results it has not yet seen.
        recent_costs, recent_violations: The centre's, after each of the latest steps.
        recent_changes: How far the cost of each of those steps was from the centre's.
    """

    centre: int
    radius: float
    tolerance: float = constants.TOLERANCE
    losses: int = 0
    open_steps: list[TrustStep] = field(default_factory=list)
    recent_costs: list[float] = field(default_factory=list)
    recent_violations: list[float] = field(default_factory=list)
    recent_changes: list[float] = field(default_factory=list)
    warm_starts: WarmStarts = field(default_factory=WarmStarts)

    @classmethod
    def begin(cls, history: History, centre: int) -> Descent:
        return cls(centre, constants.FIRST_RADIUS * distance_scale(history.dimension))

    def centre_row(self, history: History) -> int:
        return int(history.rows([self.centre])[0])

    def propose(
        self, history: History, rng: np.random.Generator, *, is_later: bool
    ) -> np.ndarray | None:
        """The next point, or None if the region holds no new one.

        Args:
            is_later: Whether a descent has ended before. Most of the gain comes from the first, so
                a later one saves CPU time, and takes less risk of missing a constraint.
        """
        use_signal = self.losses % (constants.SIGNAL_LOSSES + 1) < constants.SIGNAL_LOSSES
        model = fit_local_model(
            history,
            self.centre_row(history),
            self.warm_starts,
            use_signal=use_signal,
            lazy_refit=is_later,
        )
        back_off = constants.LATER_BACK_OFF if is_later else constants.BACK_OFF
        region = TrustRegion(model, self.radius, beta=constants.BETA, back_off=back_off)
        step = choose_step(region, rng)
        if not history.is_new(step.point):
            return None
        self.open_steps.append(step)
        return step.point

    def take_in_results(self, history: History) -> None:
        """Update the centre and the radius from each step that has ended since the last ask."""
        still_open = []
        for step in self.open_steps:
            if clearance(step.point[None], history.pending)[0] < SAME_POINT:
                still_open.append(step)
            else:
                self._update(history, step)
        self.open_steps = still_open
        window = _progress_window(history)
        del self.recent_costs[:-window]
        del self.recent_violations[:-window]
        del self.recent_changes[:-window]

    def move_to(self, centre: int, length: float) -> None:
        """Go on from a guided step of this length. A short one means that the minimum is near."""
        self.centre = centre
        smallest = constants.SHRINK_AFTER_PROBE * self.radius
        self.radius = min(max(constants.EXPANSION * length, smallest), self.radius)

    def has_stalled(self, history: History, study_gain: float, deficit: float) -> bool:
        """Whether more steps are not worth their cost.

        Args:
            study_gain: What the whole study has gained: the scale of a gain that matters.
            deficit: How much more the centre costs than the study's best point.
        """
        if self.radius <= constants.SMALLEST_RADIUS:
            return True
        if len(self.recent_costs) < _progress_window(history):
            return False
        violations = self.recent_violations
        if violations[0] > 0:
            is_stuck = violations[-1] >= constants.STALLED_VIOLATION * violations[0]
            return is_stuck and self.radius < constants.STALLED_RADIUS
        gain = self.recent_costs[0] - self.recent_costs[-1]
        if deficit > 0 and gain <= constants.CATCH_UP_SHARE * deficit:
            return True
        # In a sharp valley every step may lose, and the model has yet to find its floor.
        change = max(gain, min(self.recent_changes, default=0.0))
        return change <= self.tolerance * study_gain and self.radius < constants.CONVERGED_RADIUS

    def refined(self) -> Descent | None:
        """This descent, to be taken up again with a finer tolerance, if any is left."""
        if self.radius <= constants.SMALLEST_RADIUS or self.tolerance < constants.FINEST_TOLERANCE:
            return None
        tolerance = self.tolerance * constants.REFINEMENT
        return Descent(self.centre, self.radius, tolerance, warm_starts=self.warm_starts)

    def _update(self, history: History, step: TrustStep) -> None:
        # The centre's row and the step's. A failed step has none, and so reduces the cost by 0.
        rows = history.rows([self.centre, step.number])
        costs = history.costs[rows]
        accepted = best_index(costs, history.constraints[rows], history.inside[rows]) == 1
        reduction = float(costs[0]) - float(costs[-1])

        scale = distance_scale(history.dimension)
        radius = _next_radius(self.radius, step, reduction, accepted=accepted, scale=scale)
        self.radius = min(radius, constants.LARGEST_RADIUS * scale)
        if accepted:
            self.centre = step.number
        if not step.is_probe:
            self.losses = 0 if accepted else self.losses + 1

        centre = rows[1] if accepted else rows[0]
        # A cheaper step beyond a constraint is no sign of a sharp valley.
        is_blocked = reduction > 0 and not accepted
        self.recent_changes.append(0.0 if is_blocked else abs(reduction))
        self.recent_costs.append(float(history.costs[centre]))
        self.recent_violations.append(float(violation(history.constraints[[centre]])[0]))


def _next_radius(
    radius: float, step: TrustStep, reduction: float, *, accepted: bool, scale: float
) -> float:
    """The radius update.

    Args:
        reduction: The centre's cost less the step's.
        accepted: Whether the step is better than the centre: less infeasible, or else cheaper.
        scale: Grows with the dimension, where more steps must fail before the radius is to blame.
    """
    # Steps that were chosen together, from the same model, share one update between them.
    share = (1 + step.pending_trials) ** -0.5
    # A probe that only dodged a pending trial, and gained, counts as an ordinary step.
    dodged_and_gained = accepted and step.pending_trials > 0
    if step.is_probe and not dodged_and_gained:
        return radius * constants.SHRINK_AFTER_PROBE**share
    if accepted:
        # The test of the ratio ρ = reduction / predicted reduction. It is multiplied out, because
        # a step towards feasibility may predict no reduction at all.
        ratio_is_good = reduction > constants.GOOD_RATIO * step.predicted_reduction
        wanted = constants.EXPANSION * step.length if ratio_is_good else step.length
        return max(constants.SHRINK_AFTER_GAIN**share * radius, wanted)
    shrink = constants.SHRINK_AFTER_INFEASIBLE if reduction > 0 else constants.SHRINK_AFTER_LOSS
    return radius * shrink ** (share / scale)


def _progress_window(history: History) -> int:
    for_pending = constants.WINDOW_PER_PENDING_TRIAL * len(history.pending)
    return history.dimension + constants.PROGRESS_WINDOW + for_pending
