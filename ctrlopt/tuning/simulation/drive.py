"""A timeline as the widening steps take it: lines between times that are whole ticks."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.scenario.profile import Profile
from ctrlopt.tuning.scenario.timeline import Timeline

from .equations import Driven
from .interfaces import Accuracy, SideInput, Timing

# With more corners than this a timeline is a recording, whose steps have little room to widen.
_FEW_CORNERS = 200
# Times are rounded to so many radians at the loop's speed: those of a recording to this share of
# the root of the tolerance, and a few corners to this share of the tolerance.
_ROUNDING_OF_A_RECORDING = 1.0
_ROUNDING_OF_CORNERS = 0.1
# They need no rounding if, to this share of the unit, so many halvings of it give their grid.
_WHOLE = 1e-8
_MOST_HALVINGS = 12


class Pieces(NamedTuple):
    """The driven states of `equations` over time.

    Attributes:
        breaks: When each piece starts, in ticks, and then the end.
        lines: A row for each piece: the values at its start, and then their changes in a tick.
    """

    breaks: np.ndarray
    lines: np.ndarray

    def along(self, steps: np.ndarray, count: int) -> np.ndarray:
        """So many of the values, with a row for both ends of each step between these times."""
        pieces = np.searchsorted(self.breaks[:-1], steps[:-1], side="right").repeat(2) - 1
        elapsed = steps.repeat(2)[1:-1] - self.breaks.take(pieces)
        first_slope = self.lines.shape[1] // 2
        columns = [
            self.lines[:, i].take(pieces) + self.lines[:, first_slope + i].take(pieces) * elapsed
            for i in range(count)
        ]
        return np.column_stack(columns)


NO_PIECES = Pieces(np.array([0.0, math.inf]), np.empty((1, 0)))


class Drive:
    """One timeline on one plant, for the candidates of a search.

    Attributes:
        unit: The time of which a tick has to be a binary fraction.
        driven: What the loop's equations have to make room for.
    """

    def __init__(self, timeline: Timeline, timing: Timing, side_input: SideInput | None) -> None:
        self.timeline = timeline
        self.unit = timing.dt or timeline.spacing
        self._computing_delay = timing.computing_delay
        self._side_input = side_input
        disturbance = timeline.disturbance
        self.driven = Driven(disturbance.model if disturbance else None, timeline.noise.moves)
        self._pieces: dict[tuple[float, float, float], Pieces] = {}

    @property
    def is_dense(self) -> bool:
        return self.timeline.corners > _FEW_CORNERS

    def _profiles(self, lead: float) -> list[Profile]:
        """In the order of the driven states. A load does not wait for the computer, so it leads."""
        timeline = self.timeline
        profiles = [timeline.setpoint, timeline.load.delayed(-lead)]
        if self._side_input is not None and self._side_input.load is not None:
            profiles.append(self._side_input.read_from(timeline))
        if timeline.noise.moves:
            profiles.append(timeline.noise)
        if timeline.disturbance is not None:
            profiles.append(timeline.disturbance.inputs)
        return profiles

    @cached_property
    def _exact_resolution(self) -> float:
        """The largest binary fraction of the unit of which all times are multiples, or 0."""
        times = [each.times for each in self._profiles(self._computing_delay)]
        units = np.concatenate([[self.timeline.end], *times]) / self.unit
        for share in 2.0 ** -np.arange(_MOST_HALVINGS):
            if np.abs(units - (units / share).round() * share).max() < _WHOLE:
                return share
        return 0.0

    def resolution(self, accuracy: Accuracy) -> float:
        """The time to whose multiples the timeline's own are rounded."""
        radians = _ROUNDING_OF_CORNERS * accuracy.tolerance
        if self.is_dense:
            radians = _ROUNDING_OF_A_RECORDING * math.sqrt(accuracy.tolerance)
        longest = min(radians / accuracy.speed, self.timeline.spacing / 4)
        share = 2.0 ** min(math.floor(math.log2(longest / self.unit)), 0)
        return self.unit * max(share, self._exact_resolution)

    def pieces(self, tick: float, resolution: float, lead: float) -> Pieces:
        """The lead is the computing delay, as the ticks have rounded it."""
        key = tick, resolution, lead
        if key not in self._pieces:
            ticks = max(round(resolution / tick), 1)
            profiles = [each.counted_in(tick, ticks) for each in self._profiles(lead)]
            end = round(self.timeline.end / tick / ticks) * ticks
            times = np.concatenate([[0.0, end], *(each.times for each in profiles)])
            # One tick more, since a sample or a jump at the end belongs to the step after it.
            breaks = np.append(np.unique(times.clip(0, end)), end + 1)
            starts = np.hstack([each.at(breaks[:-1]) for each in profiles])
            ends = np.hstack([each.at(breaks[1:], before=True) for each in profiles])
            slopes = (ends - starts) / np.diff(breaks)[:, None]
            self._pieces[key] = Pieces(breaks, np.hstack([starts, slopes]))
        return self._pieces[key]
