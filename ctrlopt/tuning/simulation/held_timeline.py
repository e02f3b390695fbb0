"""A timeline as a linear plant behind a hold meets it. All the candidates of a search share it.

The plant is linear, so within each sample a load adds its own response from rest to that of the
states and the controls. That response is found once. What it leaves in the states at the end of
each sample is the forcing, and what it adds to the outputs is an offset.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.forced import forced_outputs
from ctrlopt.tuning.scenario.profile import Profile
from ctrlopt.tuning.scenario.timeline import Timeline

from .held_plant import SHARES, HeldPlant
from .interfaces import SideInput

# Times are rounded to this share of a sample, so that 0.3 / 0.1 is a sample.
_RESOLUTION = 2.0**-24


class Readings(NamedTuple):
    """The points at which a response is read.

    Attributes:
        rows: The sample that each lies in.
        shares, weights: It lies that part of the way from this share of a `Between` to the next.
        setpoints, offsets: The set-points there, and the same less what the loads add to y.
    """

    t: np.ndarray
    rows: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    setpoints: np.ndarray
    offsets: np.ndarray


class _Points(NamedTuple):
    """Times in samples. One stands twice where a signal jumps, and the first is `before` that."""

    times: np.ndarray
    before: np.ndarray


@dataclass(frozen=True, eq=False)
class HeldTimeline:
    """Its response is read at so many even `parts` of each sample, and where a signal bends."""

    plant: HeldPlant
    system: DelayedSystem
    timeline: Timeline
    controlled: tuple[int, ...]
    side_input: SideInput | None
    parts: int

    @cached_property
    def _end(self) -> float:
        return round(self.timeline.end / self.plant.dt / _RESOLUTION) * _RESOLUTION

    @cached_property
    def _samples(self) -> np.ndarray:
        return np.arange(int(self._end) + 1, dtype=float)

    def _in_samples(self, profile: Profile) -> Profile:
        return profile.counted_in(self.plant.dt, _RESOLUTION)

    @cached_property
    def signals(self) -> np.ndarray:
        """For `step_samples`: [no loads, set-points, any measured load] at each sample."""
        timeline = self.timeline
        profiles = [Profile.zero(self.plant.inputs), timeline.setpoint]
        if self.side_input is not None and self.side_input.load is not None:
            profiles.append(self.side_input.read_from(timeline))
        return np.hstack([self._in_samples(each).at(self._samples) for each in profiles])

    @cached_property
    def forcing(self) -> np.ndarray:
        """For `step_samples`: what is added to [states, measurements] at each sample."""
        forcing, added = self._response_to_loads
        last_of_each = np.searchsorted(self._points.times, self._samples, side="right") - 1
        noise = self._in_samples(self.timeline.noise).at(self._samples)
        return np.hstack([forcing, added[last_of_each, : noise.shape[1]] + noise])

    @cached_property
    def readings(self) -> Readings:
        times, before = self._points
        rows = np.floor(times).astype(np.int64)
        rows -= before & (rows == times)
        shares = np.zeros(len(times), dtype=np.int64)
        weights = np.zeros(len(times))
        if not self.plant.model.is_discrete:
            known = self.plant.between.shares
            position = np.interp(times - rows, known, np.arange(len(known)))
            shares = position.astype(np.int64)
            weights = position - shares
        setpoints = self._in_samples(self.timeline.setpoint).at(times, before)
        _, added = self._response_to_loads
        offsets = setpoints - added[:, list(self.controlled)]
        return Readings(times * self.plant.dt, rows, shares, weights, setpoints, offsets)

    @cached_property
    def _loads(self) -> Profile:
        """The loads as they leave the plant's dead times."""
        load = self.timeline.load
        arriving = [load.channel(tap.input).delayed(tap.delay) for tap in self.system.taps]
        return Profile.joined([self._in_samples(each) for each in arriving])

    @cached_property
    def _points(self) -> _Points:
        if self.plant.model.is_discrete:
            return _Points(self._samples, np.zeros(len(self._samples), dtype=bool))
        between = self.plant.between
        shares = np.union1d(np.arange(self.parts) / self.parts, between.shares[between.stops[:-1]])
        even = (self._samples[:, None] + (shares / _RESOLUTION).round() * _RESOLUTION).ravel()
        setpoint = self._in_samples(self.timeline.setpoint)
        bends = [even, [self._end], setpoint.times, self._loads.times]
        jumps = setpoint.jumps
        if (disturbance := self.timeline.disturbance) is not None:
            arriving = self._in_samples(disturbance.inputs)
            bends.append(arriving.times)
            if disturbance.model.D.any():
                jumps = np.append(jumps, arriving.jumps)
        times = np.unique(np.concatenate(bends))
        times = times[times <= self._end]
        times = times.repeat(1 + (np.isin(times, jumps) & (times > 0)))
        return _Points(times, np.append(times[1:] == times[:-1], False))

    @cached_property
    def _response_to_loads(self) -> tuple[np.ndarray, np.ndarray]:
        """The forcing of the states at each sample, and what is added to y at each point."""
        model = self.plant.model
        times, before = self._points
        forcing = np.zeros((len(self._samples), model.order))
        added = np.zeros((len(times), len(model.C)))
        if self._loads.moves and model.is_discrete:
            loads = self._loads.at(times)
            forcing[1:] = loads[:-1] @ model.B.T
            added += loads @ model.D.T
        elif self._loads.moves:
            grid, places = np.unique(times, return_inverse=True)
            starts = self._loads.at(grid[:-1])
            ends = self._loads.at(grid[1:], before=True)
            is_sample = grid % 1 == 0
            outputs, forcing = forced_outputs(model, grid * self.plant.dt, starts, ends, is_sample)
            # From a sample on, the states hold what the load did before.
            is_within = before | ~is_sample[places]
            added += outputs[places] * is_within[:, None]
        if (disturbance := self.timeline.disturbance) is not None:
            on_our_times = disturbance.on_multiples_of(self.plant.dt, _RESOLUTION)
            added += on_our_times.at(times * self.plant.dt, before)
        return forcing, added


def parts_of_a_sample(dt: float, spacing: float) -> int:
    """The power of two that cuts a sample to this spacing, as far as the plant's shares allow."""
    return int(min(2 ** max(np.ceil(np.log2(dt / spacing)), 0), SHARES))
