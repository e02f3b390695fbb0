"""Runs the simulations of one closed loop: on its own times, or on even ones for a user."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.deadline import check_deadline
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Scenario, Stimulus
from ctrlopt.tuning.scenario.timeline import Timeline
from ctrlopt.tuning.simulation.pace import point_spacing

from .grids import Grids

# A rough simulation's steps are this many times as long.
_ROUGHNESS = 4
# An even record must reach each extreme of y and u to this share of the signal's range.
_EXTREMES_KEPT = 1e-3
# In a search, the last error of an unfinished response lasts for this many horizons.
_LASTING = 10
# A record may end this share before the horizon, through rounding.
_ROUNDING = 1e-9
# The even record of a timeline has up to twice this many points.
_MOST_EVEN_POINTS = 1_000_000


class Recorder:
    """A controller closed around the plant of some grids.

    Args:
        scenario: The one that it will run, or any of the standard steps.
        finer: The tolerance of another recorder, if this is to be its rough counterpart.
    """

    def __init__(
        self, grids: Grids, controller: Controller, scenario: Scenario, finer: float | None = None
    ) -> None:
        self._grids = grids
        self._period = controller.dt
        self._roughness = 1 if finer is None else _ROUGHNESS
        self._horizon = grids.resolution.horizon
        accuracy = grids.accuracy
        if finer is not None:  # The error of a line grows with the square of its length.
            tolerance = max(finer, accuracy.tolerance) * _ROUGHNESS**2
            accuracy = accuracy._replace(
                tolerance=tolerance, loosest=tolerance, roughness=_ROUGHNESS
            )
        self._accuracy = accuracy
        self._simulation = grids.simulator_for(scenario).closed_by(controller, accuracy)

    def run(self, stimulus: Stimulus, end: float) -> Response:
        """The response until it is at rest, or else up to this time."""
        check_deadline()
        response = self._simulation.run(stimulus, end)
        if stimulus.timeline is not None:
            return self._of_a_timeline(response, stimulus.timeline)
        if response.ending.is_early and not self._grids.resolution.is_final:
            response = _penalised(response, self._horizon)
        response.make_even = partial(self._even, stimulus)
        return self._framed(response)

    def _of_a_timeline(self, response: Response, timeline: Timeline) -> Response:
        """It has its own length, so no window applies."""
        if response.ending.is_early and not self._grids.resolution.is_final:
            response = _penalised(response, timeline.end)
        response.span = timeline.end
        response.period = self._period
        if not response.ending.is_early:
            response.make_even = partial(self._at_even_times, timeline)
        return response

    def _at_even_times(self, timeline: Timeline, uneven: Response) -> Response:
        """They hold the samples, or else the timeline's own even times."""
        unit = self._period or timeline.spacing
        wanted = point_spacing(timeline, self._accuracy, 0.0, unit)
        wanted = max(wanted, self._roughness * timeline.end / _MOST_EVEN_POINTS)
        spacing = self._grids.plant.dt or unit * 2.0 ** math.floor(math.log2(wanted / unit))
        return uneven.at_times(spacing * np.arange(int(timeline.end / spacing + _ROUNDING) + 1))

    def _framed(self, response: Response) -> Response:
        response.window = self._grids.setup.window
        response.span = self._horizon
        response.period = self._period
        return response

    def _even(self, stimulus: Stimulus, uneven: Response) -> Response:
        """The response at even times, if those can hold both its fast and its slow part."""
        if self._grids.even_grid is not None:
            end, spacing = self._grids.even_grid
            even = self._simulation.run_evenly(stimulus, end, spacing * self._roughness)
            is_whole = even.t[-1] >= end * (1 - _ROUNDING)
            if not self._grids.resolution.is_final or (is_whole and _keeps_extremes(even, uneven)):
                return self._framed(even)
        if self._roughness == 1:
            return uneven
        # With its points spread differently, it exposes a function that takes them for even.
        return self._framed(uneven.with_times(np.linspace(0, uneven.t[-1], len(uneven.t))[1:-1]))


def _penalised(response: Response, horizon: float) -> Response:
    """An unfinished response as a search sees it: finite if it can be, and never cheap."""
    if response.ending is Ending.DIVERGED:
        last_finite = response.t[-2]
        if last_finite < horizon / _LASTING:
            return response
        response = response.cut_at(min(last_finite, horizon))
    return response.held_until(max(_LASTING * horizon, 2 * response.t[-1]))


def _keeps_extremes(even: Response, uneven: Response) -> bool:
    within = uneven.t <= even.t[-1]
    for ours, true in ((even.errors, uneven.errors), (even.controls, uneven.controls)):
        true = true[within]
        if np.isfinite(true).all():  # No record holds an impulse.
            slack = _EXTREMES_KEPT * np.ptp(true, axis=0)
            if np.any(np.ptp(true, axis=0) - np.ptp(ours, axis=0) > slack):
                return False
    return True
