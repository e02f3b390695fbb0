"""A sampled linear loop, stepped exactly from sample to sample.

Its methods give None for a response that would take too many samples or points.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.scenario import Stimulus

from .equations import Wiring
from .held_plant import SHARES, HeldPlant
from .held_timeline import HeldTimeline
from .interfaces import Accuracy
from .limiters import Limiters
from .record import AT_REST, DIVERGED
from .stepping import DEEPEST, fill_in, read_errors, step_samples
from .trajectory import STILLNESS, Trajectory, earliest_rest, without_noise

# Past so many samples, steps that widen are much faster. A final check may take a few times more.
_MOST_SAMPLES = 30_000
_MOST_EFFORT = 3
# A usual loop takes about so many radians at its highest frequency to come to rest.
_RADIANS_TO_REST = 400
# Without limits the widening steps need one ladder only, so a search prefers them sooner.
_MOST_EXPECTED_IF_UNLIMITED = 4_000
# A record may have this many points for each sample that it is allowed.
_POINTS_PER_SAMPLE = 2
# An offset lasts for ever if the states, run on for as long again, come to a halt within this
# share of their peaks. A slow integral would go on moving them.
_HALTED = 1e-12
_NO_FORCING = np.empty((0, 0))


class SampledLoop:
    """One law around one plant. `stepping` explains the columns of a record."""

    def __init__(
        self, plant: HeldPlant, wiring: Wiring, limiters: Limiters, accuracy: Accuracy
    ) -> None:
        self._plant = plant
        self._limiters = limiters
        self._accuracy = accuracy
        self._tracked = list(wiring.controlled)
        self._most = _MOST_SAMPLES * min(accuracy.effort, _MOST_EFFORT)
        is_free_search = accuracy.effort <= _MOST_EFFORT and not limiters.is_limited
        most_expected = _MOST_EXPECTED_IF_UNLIMITED if is_free_search else self._most
        self._is_too_long = most_expected * plant.dt * accuracy.speed < _RADIANS_TO_REST
        self._earliest_rest = earliest_rest(wiring.under_way, accuracy) / plant.dt

        law = limiters.at_limits
        first_load = plant.matrix.shape[1]
        self._first_setpoint = first_load + plant.inputs + law.order
        self._setpoints = slice(self._first_setpoint, self._first_setpoint + len(self._tracked))
        first_output = self._setpoints.stop + (wiring.side_input is not None)
        self._echo = round(wiring.echo / plant.dt)
        self._measures_a_load = wiring.measured_loads
        self._measured = np.array(self._tracked, dtype=np.int64) + first_output
        self._first_control = first_output + len(plant.model.C)
        is_load = plant.sources < plant.inputs
        self._sources = plant.sources + np.where(
            is_load, first_load, self._first_control - plant.inputs
        )

    @cached_property
    def _law(self) -> np.ndarray:
        law = self._limiters.at_limits
        rows = [np.concatenate(pair, axis=1) for pair in ((law.A, law.B), (law.C, law.D))]
        return np.ascontiguousarray(np.concatenate(rows))

    @cached_property
    def _outputs_between(self) -> np.ndarray:
        if self._plant.model.is_discrete:
            return self._plant.matrix[None, self._plant.model.order :].take(self._tracked, 1)
        outputs = self._plant.between.outputs
        return outputs if outputs.shape[1] == len(self._tracked) else outputs.take(self._tracked, 1)

    def run(self, stimulus: Stimulus, end: float) -> Trajectory | None:
        wanted = end / self._plant.dt + 1
        if wanted > self._most and self._is_too_long:
            return None
        samples = math.ceil(min(wanted, self._most))
        status, record, moved = self._stepped(stimulus, samples, self._earliest_rest)
        if status == DIVERGED:
            return self._diverged(record)
        if status == AT_REST:
            return self._at_rest(stimulus, record, moved)
        if wanted > self._most:
            self._is_too_long = True
            return None
        return self._filled_in(record, Ending.CUT_SHORT)

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Trajectory | None:
        plant = self._plant
        step = 1.0 if plant.model.is_discrete else 2.0 ** math.floor(math.log2(spacing / plant.dt))
        count = math.ceil(end / plant.dt / step) + 1
        samples = math.floor((count - 1) * step) + 1
        if samples > self._most or step * SHARES < 1 or plant.jumps:
            return None
        status, record, _ = self._stepped(stimulus, samples, math.inf)
        if status == DIVERGED:
            return self._diverged(record)
        times = step * np.arange(count)
        rows = times.astype(int)
        if step >= 1:
            return self._trajectory(record, times, self._errors(record[rows]), Ending.CUT_SHORT)
        outputs = plant.evenly[: -1 : int(step * SHARES), self._tracked]
        y = np.tensordot(record[:, : outputs.shape[2]], outputs, (1, 2))
        errors = record[rows, self._setpoints] - y.reshape(-1, len(self._tracked))[:count]
        return self._trajectory(record, times, errors, Ending.CUT_SHORT)

    def follow(self, timeline: HeldTimeline) -> Trajectory:
        """The response to a timeline, up to its end."""
        signals = timeline.signals
        status, record, _ = self._driven(signals, timeline.forcing, len(signals), math.inf)
        t, rows, shares, weights, setpoints, offsets = timeline.readings
        if status == DIVERGED:
            last = len(record) - 1
            rows = rows[: np.searchsorted(rows, last) + 2].clip(max=last)
        count = len(rows)
        errors = np.empty((count, len(self._tracked)))
        read_errors(record, self._outputs_between, rows, shares, weights, offsets, errors)
        controls = record[:, self._first_control : self._first_control + self._plant.inputs]
        ending = Ending.UNKNOWN
        if status == DIVERGED:
            errors[-1] = np.nan
            ending = Ending.DIVERGED
        tolerance = self._accuracy.tolerance
        controls = np.ascontiguousarray(controls).take(rows, 0)
        return Trajectory(t[:count], errors, controls, ending, tolerance, setpoints[:count])

    def _stepped(
        self, stimulus: Stimulus, samples: int, earliest_rest: float
    ) -> tuple[int, np.ndarray, int]:
        steps = np.zeros((1, self._plant.inputs + len(self._tracked) + self._measures_a_load))
        steps[0, : self._plant.inputs + len(self._tracked)] = *stimulus.load, *stimulus.setpoint
        return self._driven(steps, _NO_FORCING, samples, earliest_rest)

    def _driven(
        self, signals: np.ndarray, forcing: np.ndarray, samples: int, earliest_rest: float
    ) -> tuple[int, np.ndarray, int]:
        """Why it stopped, the record, and its last row in which a signal moved."""
        plant = self._plant
        limiters = self._limiters
        record = np.empty((samples, self._first_control + len(limiters.kinds)))
        status, rows, moved = step_samples(
            plant.matrix,
            self._sources,
            plant.lags,
            self._law,
            limiters.bounds,
            limiters.kinds,
            limiters.order,
            self._echo,
            signals,
            forcing,
            STILLNESS * self._accuracy.tolerance,
            earliest_rest,
            np.zeros((len(plant.model.C) + plant.inputs, 2)),
            record,
        )
        return status, record[:rows], moved

    def _at_rest(self, stimulus: Stimulus, record: np.ndarray, moved: int) -> Trajectory | None:
        """The signals stand still. The record then goes on for as long again, to show that."""
        stillness = STILLNESS * self._accuracy.tolerance
        errors = self._errors(record)
        peak = np.abs(errors).max()
        if np.abs(errors[-1]).max() > stillness * peak and not self._halts(stimulus, len(record)):
            return None
        moving = self._filled_in(record[: moved + 2], Ending.AT_REST)
        if moving is None:
            return None
        controls = record[-1:, self._first_control :][:, : self._plant.inputs]
        return Trajectory(
            np.append(moving.t, 2 * moving.t[-1]),
            np.concatenate([moving.errors, without_noise(errors[-1:], peak, stillness)]),
            np.concatenate([moving.controls, controls]),
            Ending.AT_REST,
            self._accuracy.tolerance,
        )

    def _halts(self, stimulus: Stimulus, samples: int) -> bool:
        _, record, _ = self._stepped(stimulus, 3 * samples, math.inf)
        drift = np.abs(record[-1] - record[2 * samples])[: self._first_setpoint]
        return bool(np.all(drift <= _HALTED * np.abs(record).max(axis=0)[: self._first_setpoint]))

    def _diverged(self, record: np.ndarray) -> Trajectory:
        record[-1] = np.nan
        times = np.arange(len(record), dtype=float)
        return self._trajectory(record, times, self._errors(record), Ending.DIVERGED)

    def _filled_in(self, record: np.ndarray, ending: Ending) -> Trajectory | None:
        """With as many points between the samples as the tolerance needs."""
        if self._plant.model.is_discrete:
            times = np.arange(len(record), dtype=float)
            return self._trajectory(record, times, self._errors(record), ending)
        between = self._plant.between
        tracked = len(self._tracked)
        points = np.empty((1 + tracked + self._plant.inputs, _POINTS_PER_SAMPLE * self._most))
        count = fill_in(
            record,
            self._first_setpoint,
            self._first_control,
            self._measured,
            between.shares,
            self._outputs_between,
            between.stops,
            self._accuracy.tolerance,
            np.empty(DEEPEST, dtype=np.int64),
            points,
        )
        if count < 0:
            return None
        times = points[0, :count] * self._plant.dt
        signals = points[1:, :count].copy().T
        return Trajectory(times, signals[:, :tracked], signals[:, tracked:], ending)

    def _errors(self, record: np.ndarray) -> np.ndarray:
        return record[:, self._setpoints] - record[:, self._measured]

    def _trajectory(
        self, record: np.ndarray, times: np.ndarray, errors: np.ndarray, ending: Ending
    ) -> Trajectory:
        """At these times in samples."""
        controls = record[:, self._first_control : self._first_control + self._plant.inputs]
        return Trajectory(times * self._plant.dt, errors, controls[times.astype(int)], ending)
