"""When a guided step is taken, and when the method takes its own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.history import SAME_POINT, History, best_index, violation
from ctrlopt.methods.auto.constants import START_RANGE
from ctrlopt.methods.base import Method
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.geometry import clearance
from ctrlopt.methods.memo import Memo, remembered

from . import constants
from .calibration import Calibration
from .comparison import ModelComparison
from .corrected import CorrectedModel
from .model import Model, RememberedModel, model_optimum


@dataclass(frozen=True)
class GuidedStep:
    """A trial that the corrected model chose, and the trial that it had to beat."""

    number: int
    centre: int
    point: np.ndarray
    length: float
    predicted_reduction: float


@dataclass
class GuidedState:
    """What the memo keeps.

    Attributes:
        optimum: That of the model as it was given.
        shift: The latest one that earned a step.
        open_step: The step whose result has not yet been seen.
        losses: Turns in a row on which the model gained nothing.
        resting_until: The number of the next trial that it may choose.
    """

    optimum: np.ndarray | None = None
    shift: np.ndarray | None = None
    radius: float = constants.LARGEST_RADIUS
    open_step: GuidedStep | None = None
    losses: int = 0
    resting_until: int = 0
    has_tried_middle: bool = False


@dataclass(frozen=True)
class Guided(Method):
    """A method whose turns a cheap model takes, for as long as that model earns them.

    Args:
        has_start: Whether the user gave `x0`.
    """

    method: Method
    model: Model
    has_start: bool

    @property
    def name(self) -> str:
        return self.method.name

    def recommend(self, history: History, rng: np.random.Generator) -> Estimate:
        return self.method.recommend(history, rng)

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        # A model's values may have any size. What overflows is cut off where it is scaled.
        with remembered(memo, "guided", GuidedState) as state, np.errstate(all="ignore"):
            point = _Turn(history, state, RememberedModel(self.model)).propose(self.method, memo)
            is_starting = len(history.costs) <= history.dimension
            if point is None and is_starting and not (self.has_start or state.has_tried_middle):
                # If the model is useless, its optimum is a poor place for the method to start.
                state.has_tried_middle = True
                point = rng.uniform(*START_RANGE, history.dimension)
        return self.method.propose(history, memo, rng) if point is None else point


class _Turn:
    """The model's part in one proposal. It updates the state."""

    def __init__(self, history: History, state: GuidedState, model: Model) -> None:
        self.history = history
        self.state = state
        self.model = model

    def propose(self, method: Method, memo: Memo) -> np.ndarray | None:
        """The model's optimum, a guided step, or None to leave the turn to the method."""
        history = self.history
        state = self.state
        if state.optimum is None:
            state.optimum = model_optimum(self.model, history)
            if history.is_open(state.optimum) and not self._has_tried_its_equal(state.optimum):
                return state.optimum
        if history.best is None:
            return None
        if (step := state.open_step) is not None:
            if clearance(step.point[None], history.pending)[0] < SAME_POINT:
                return None
            state.open_step = None
            self._judge(step)
            if history.numbers[history.best] == step.number:
                method.follow(history, memo, step.length)
        if self._is_resting():
            return None
        state.open_step = self._step()
        return None if state.open_step is None else state.open_step.point

    def _has_tried_its_equal(self, optimum: np.ndarray) -> bool:
        """Whether a start is already as good on the model, so that a trial would only repeat it."""
        there = self.model(optimum)
        tried = filter(None, map(self.model, self.history.points[:1]))
        return there is not None and any(
            each.total <= there.total + constants.SAME_COST * abs(there.total)
            and max(each.named_constraints.values(), default=0.0) <= 0
            for each in tried
        )

    def _is_resting(self) -> bool:
        history = self.history
        if history.noisy and history.budget is not None:
            left = history.budget - history.spent
            if left <= constants.NOISY_FINAL_SHARE * history.budget:
                return True
        return history.number < self.state.resting_until

    def _step(self) -> GuidedStep | None:
        """To the corrected model's minimum, if the model has earned that and it is a new point."""
        history = self.history
        centre = history.points[history.best]
        shifts = [each for each in self._shifts(centre) if self.model((centre + each).clip(0, 1))]
        comparison = ModelComparison(history, self.model, shifts[0]) if shifts else None
        if comparison is not None and not comparison.is_informative:
            return None
        calibration = None if comparison is None else _earned_calibration(comparison, shifts)
        if calibration is None:
            self._count_loss()
            return None
        self.state.shift = calibration.shift
        corrected = CorrectedModel(calibration)
        to_failure = clearance(centre[None], history.failed)[0]
        point = corrected.minimum(min(self.state.radius, constants.FAILURE_CLEARANCE * to_failure))
        length = float(np.abs(point - centre).max())
        if length < constants.SHORTEST_STEP or not history.is_open(point):
            if len(history.costs) > history.dimension:
                self._count_loss()
            return None
        best = int(history.numbers[history.best])
        return GuidedStep(history.number, best, point, length, corrected.predicted_reduction(point))

    def _shifts(self, centre: np.ndarray) -> list[np.ndarray]:
        """First guesses: the last one, none, and the one that makes the centre the optimum."""
        state = self.state
        assert state.optimum is not None
        last = [] if state.shift is None else [state.shift]
        to_optimum = np.where(self.history.space.discrete, 0.0, state.optimum - centre)
        return [*last, np.zeros(len(centre)), to_optimum]

    def _judge(self, step: GuidedStep) -> None:
        """The ratio test and the radius update. Under noise one result proves nothing."""
        history = self.history
        state = self.state
        if history.noisy:
            state.losses = 0
            state.resting_until = step.number + constants.NOISY_PERIOD
            return
        rows = history.rows([step.centre, step.number])  # A failed step has none.
        costs = history.costs[rows]
        constraints = history.constraints[rows]
        accepted = best_index(costs, constraints, history.inside[rows]) == 1
        ratio_is_good = costs[0] - costs[-1] > constants.GOOD_RATIO * step.predicted_reduction
        if accepted and (ratio_is_good or violation(constraints)[0] > 0):
            state.losses = 0
            wanted = min(constants.EXPANSION * step.length, constants.LARGEST_RADIUS)
            state.radius = max(state.radius, wanted)
            return
        self._count_loss()
        if costs[-1] >= costs[0] or accepted:  # Otherwise only a constraint was misjudged.
            state.radius = constants.SHRINK * np.clip(step.length, state.radius / 2, state.radius)

    def _count_loss(self) -> None:
        state = self.state
        state.losses += 1
        if state.losses > constants.FREE_LOSSES:
            rest = 2 ** (state.losses - constants.FREE_LOSSES - 1)
            state.resting_until = self.history.number + rest


def _earned_calibration(
    comparison: ModelComparison, shifts: list[np.ndarray]
) -> Calibration | None:
    """The fit from the best of these shifts, if it explains the results better than a GP alone."""
    starts = [Calibration(comparison, shift) for shift in shifts]
    calibration = max(starts, key=lambda start: start.log_posterior)
    if not np.isfinite(calibration.log_posterior):
        return None
    calibration.fit()
    without_model = sum(each.log_evidence_without_model() for each in comparison.quantities)
    has_earned = calibration.log_evidence - without_model > constants.LEAST_LOG_BAYES_FACTOR
    return calibration if has_earned else None
