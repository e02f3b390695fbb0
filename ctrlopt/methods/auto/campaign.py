"""Descents one after another, with scouting steps in between to find where the next starts."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ctrlopt.core.history import SAME_POINT, History, best_index
from ctrlopt.methods.geometry import clearance, distance_scale
from ctrlopt.methods.stalling import study_gain, survey_size
from ctrlopt.surrogates.base import Context

from . import constants
from .descent import Descent
from .wide import scouting_step


@dataclass
class CampaignState:
    """What the memo keeps. Trials are known by their numbers.

    Attributes:
        descent: The one under way.
        paused: The best basin's descent, which has converged and can be refined further.
        minima: The trials at which descents ended.
        scouts: The trials from which a descent may start.
        scouts_due: How many more scouting steps to take before one does.
        converged: Whether any descent has ended.
    """

    descent: Descent | None = None
    paused: Descent | None = None
    minima: list[int] = field(default_factory=list)
    scouts: list[int] = field(default_factory=list)
    scouts_due: int = 0
    converged: bool = False


class Campaign:
    """Chooses between a step of a descent and a scouting step, and updates the state."""

    def __init__(self, history: History, state: CampaignState, context: Context) -> None:
        assert history.best is not None
        self.history = history
        self.state = state
        self.context = context
        self.best_row = history.best
        self.best_number = int(history.numbers[history.best])

    def propose(self) -> np.ndarray:
        state = self.state
        descent = self._next_descent()
        state.descent = None
        if descent is not None:
            point = descent.propose(self.history, self.context.rng, is_later=state.converged)
            if point is not None:
                state.descent = descent
                return point
            self._end(descent)
        return self._scout()

    def _next_descent(self) -> Descent | None:
        """The descent that should take the next step, or None if it is time to scout."""
        descent = self.state.descent
        if descent is not None:
            descent.take_in_results(self.history)
        if descent is None or descent.centre != self.best_number:
            if self.best_number not in self.state.minima:  # No descent has seen the best point.
                return Descent.begin(self.history, self.best_number)
            if self._budget_is_ending():
                descent = self._resume_paused() or descent
        if descent is None:
            return self._descent_from_scouts() if self.state.scouts_due <= 0 else None
        if not self._is_over(descent):
            return descent
        self._end(descent)
        if descent.centre == self.best_number:
            return None
        # A search elsewhere found nothing better, so the best basin is worth more digits.
        return self._resume_paused()

    def _scout(self) -> np.ndarray:
        """A point from which a later descent may start."""
        self.state.scouts.append(self.history.number)
        del self.state.scouts[: -constants.REMEMBERED_TRIALS]
        adjacent = self._untried_adjacent_level()
        if adjacent is not None:
            return adjacent
        self.state.scouts_due -= 1
        return scouting_step(self.history, self.context)

    def _budget_is_ending(self) -> bool:
        history = self.history
        if history.budget is None:
            return False
        final_steps = history.dimension + constants.FINAL_STEPS
        left = history.budget - history.spent
        return left <= min(final_steps, constants.FINAL_SHARE * history.spent)

    def _is_over(self, descent: Descent) -> bool:
        """Whether it has stalled, or is falling into a known minimum."""
        history = self.history
        row = descent.centre_row(history)
        is_elsewhere = descent.centre != self.best_number
        if is_elsewhere and is_in_a_known_basin(history, row, self.state.minima):
            return True
        deficit = float(history.costs[row]) - float(history.costs[self.best_row])
        return descent.has_stalled(history, study_gain(history), deficit)

    def _end(self, descent: Descent) -> None:
        state = self.state
        latest = [*state.minima, descent.centre][-constants.REMEMBERED_TRIALS :]
        state.minima = sorted({*latest, self.best_number})
        if not state.converged:
            state.scouts += self._further_starts()
        state.converged = True
        state.scouts_due = survey_size(self.history)
        if descent.centre == self.best_number:
            state.paused = descent.refined()

    def _further_starts(self) -> list[int]:
        """The trials at the user's starting points, if there are several."""
        history = self.history
        if len(history.starts) < 2:
            return []
        return history.numbers[clearance(history.points, history.starts) < SAME_POINT].tolist()

    def _resume_paused(self) -> Descent | None:
        """The paused descent, unless a better point has been found since."""
        paused = self.state.paused
        self.state.paused = None
        if paused is None or paused.centre != self.best_number:
            return None
        return paused

    def _descent_from_scouts(self) -> Descent | None:
        """A descent from the best scout that is clear of the known minima, if there is one.

        The user's starts go first. A scout on the slope of a known basin often costs less.
        """
        history = self.history
        rows = history.rows(self.state.scouts)
        is_far = _distance_to_minima(history, rows, self.state.minima) > constants.OTHER_BASIN
        rows = rows[is_far | self._is_on_another_level(rows)]
        is_start = np.isin(history.numbers[rows], self._further_starts())
        if is_start.any():
            rows = rows[is_start]
        index = best_index(history.costs[rows], history.constraints[rows], history.inside[rows])
        if index is None:
            return None
        number = int(history.numbers[rows[index]])
        self.state.scouts.remove(number)
        return Descent.begin(history, number)

    def _is_on_another_level(self, rows: np.ndarray) -> np.ndarray:
        """Another level of a discrete parameter is another problem in the real ones, if any."""
        discrete = self.history.space.discrete
        if discrete.all():
            return np.zeros(len(rows), dtype=bool)
        differs = self.history.points[rows] != self.history.points[self.best_row]
        return differs[:, discrete].any(axis=1)

    def _untried_adjacent_level(self) -> np.ndarray | None:
        """A new point one level from the best. A small trust region cannot reach it."""
        history = self.history
        if not history.space.discrete.any():
            return None
        adjacent = history.space.neighbours(history.points[self.best_row])
        shuffled = self.context.rng.permutation(adjacent)
        return next(filter(history.is_open, shuffled), None)


def is_in_a_known_basin(history: History, row: int, minima: list[int]) -> bool:
    """Whether this row lies next to a trial at which a descent has ended."""
    return bool(_distance_to_minima(history, np.array([row]), minima)[0] < constants.SAME_BASIN)


def _distance_to_minima(history: History, rows: np.ndarray, minima: list[int]) -> np.ndarray:
    ends = history.points[history.rows(minima)]
    return clearance(history.points[rows], ends) / distance_scale(history.dimension)
