"""The `Simulator` and `Simulation` of a plant that is stepped sample by sample."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Stimulus
from ctrlopt.tuning.scenario.profile import Profile
from ctrlopt.tuning.simulation.interfaces import Accuracy, Timing
from ctrlopt.tuning.simulation.trajectory import Trajectory, as_response

from .law import law_of
from .rest import Patience, ending_of_fixed_run, has_vanished, is_stalled, stands_still
from .runs import Run, SampleGrid

# No run has more steps than this.
MOST_STEPS = 2_000_000
_LEAST_SAMPLES = 16
# Even a run that is getting somewhere ends at this many times its patience.
_MOST_PATIENCE = 30
# A plant remembers its latest runs up to this many points in all, which take 50 MB.
_REMEMBERED_POINTS = 2_000_000
# A count of samples may exceed a whole number by this much through rounding.
_ROUNDING = 1e-6


class SteppedSystem(ABC):
    """A single-loop plant that starts each run from one state of rest.

    Attributes:
        duration: The length of each step response. None means until it is at rest.
        is_costly: Whether a search has to spare its runs.
        runs: How many it has made in this process.
        unrest: The error that it may cause by itself. Equations that read the time have no bound.
    """

    is_costly = True
    unrest = math.inf

    def __init__(self, u0: float, y0: float, duration: float | None) -> None:
        self.u0 = u0
        self.y0 = y0
        self.duration = duration
        self.runs = 0
        self._remembered: dict[Hashable, Trajectory] = {}
        self._points = 0

    @abstractmethod
    def pieces(self, timing: Timing, accuracy: Accuracy) -> SampleGrid: ...

    @abstractmethod
    def patience(self, accuracy: Accuracy) -> Patience: ...

    @abstractmethod
    def simulate(self, loop: SteppedLoop, stimulus: Stimulus, end: float) -> Trajectory:
        """Start a `Run`, and let the loop follow it."""

    def frozen(self) -> dict[str, Any] | None:
        """Its equations, if they are known, with the state of rest as a guess."""
        return None

    def trajectory(self, loop: SteppedLoop, stimulus: Stimulus, end: float) -> Trajectory:
        """As `simulate`, but the final check of a costly trial does not repeat it."""
        accuracy = None if self.is_costly else loop.accuracy
        key = loop.law.code, loop.timing, accuracy, stimulus.key, end
        if (found := self._remembered.get(key)) is None:
            self.runs += 1
            found = self._remembered[key] = self.simulate(loop, stimulus, end)
            self._points += len(found.t)
            while self._points > _REMEMBERED_POINTS and len(self._remembered) > 1:
                self._points -= len(self._remembered.pop(next(iter(self._remembered))).t)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_remembered": {}, "_points": 0}


@dataclass(frozen=True)
class StepwiseSimulator:
    system: SteppedSystem
    timing: Timing

    def closed_by(self, controller: Any, accuracy: Accuracy) -> SteppedLoop:
        return SteppedLoop(self.system, controller, self.timing, accuracy)


class SteppedLoop:
    """One law around such a plant."""

    def __init__(
        self, system: SteppedSystem, controller: Any, timing: Timing, accuracy: Accuracy
    ) -> None:
        self._system = system
        self.law = law_of(controller)
        self._side_input = controller.side_input
        self.timing = timing
        self.accuracy = accuracy
        self.pieces = system.pieces(timing, accuracy)

    def run(self, stimulus: Stimulus, end: float = math.inf) -> Response:
        return self._response(stimulus, self._system.trajectory(self, stimulus, end))

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Response:
        whole = self._system.trajectory(self, stimulus, math.inf)
        if whole.ending is not Ending.AT_REST:
            end = min(end, whole.t[-1])
        spacing = max(spacing, self.pieces.step)
        t = spacing * np.arange(math.ceil(end / spacing - _ROUNDING) + 1)
        errors = np.interp(t, whole.t, whole.errors[:, 0])[:, None]
        controls = whole.controls[np.searchsorted(whole.t, t + _ROUNDING * spacing) - 1]
        return self._response(stimulus, Trajectory(t, errors, controls, Ending.CUT_SHORT))

    def follow(self, run: Run, stimulus: Stimulus, end: float) -> Trajectory:
        """Extend a new run for the stimulus's time, or else until it is at rest or hopeless."""
        length = stimulus.end if stimulus.timeline else self._system.duration
        if length is None:
            return self._until_at_rest(run, stimulus, end)
        samples = self._samples_in(length)
        if samples * len(self.pieces.lags) > MOST_STEPS:
            raise ValueError(
                f"A run of {length:g} takes over {MOST_STEPS:,} steps of the plant. Shorten it, or "
                "give a longer dt."
            )
        self._extend(run, stimulus, samples)
        record = self._record(run, stimulus, Ending.UNKNOWN)
        if stimulus.timeline or record.ending is Ending.DIVERGED:
            return record
        ending = ending_of_fixed_run(record.errors, stimulus.setpoint[0], self._system.unrest)
        return record._replace(ending=ending)

    def _until_at_rest(self, run: Run, stimulus: Stimulus, end: float) -> Trajectory:
        patience = self._system.patience(self.accuracy)
        setpoint = self._system.y0 + stimulus.setpoint[0]
        longest = self._samples_in(_MOST_PATIENCE * patience.enough)
        most = min(longest, MOST_STEPS // len(self.pieces.lags))
        wanted = max(self._samples_in(patience.earliest), _LEAST_SAMPLES)
        while True:
            self._extend(run, stimulus, min(wanted, most) - len(run.controls))
            if math.isnan(run.outputs[-1]):
                return self._record(run, stimulus, Ending.DIVERGED)
            errors = setpoint - run.outputs
            if has_vanished(errors, np.abs(errors).max(), patience):
                return _at_rest(self._record(run, stimulus, Ending.AT_REST), error=0.0)
            if stands_still(errors, np.append(self._system.u0, run.controls), patience):
                return _at_rest(self._record(run, stimulus, Ending.AT_REST), errors[-1])
            time = wanted * self.pieces.dt
            if wanted >= most or time >= end or (time >= patience.enough and is_stalled(errors)):
                return _up_to_last_peak(self._record(run, stimulus, Ending.CUT_SHORT))
            wanted = math.ceil(patience.growth * wanted)

    def _samples_in(self, time: float) -> int:
        return math.ceil(time / self.pieces.dt - _ROUNDING)

    def _extend(self, run: Run, stimulus: Stimulus, samples: int) -> None:
        edges, delays, _ = self.pieces
        starts = self.pieces.dt * (len(run.controls) + np.arange(samples))
        if stimulus.timeline is None:  # The same as below, at a third of the time.
            signals = np.zeros((samples, 3))
            signals[:, 1] = self._system.y0 + stimulus.setpoint[0]
            arrivals = delays - (edges[1:, None] + edges[:-1, None]) / 2
            run.extend(signals, stimulus.load[0] * (starts[:, None, None] > arrivals))
            return
        applied = stimulus.at(starts)
        offsets = applied.disturbance + applied.noise
        signals = np.hstack([offsets, self._system.y0 + applied.setpoint, np.zeros_like(offsets)])
        if self._side_input and self._side_input.load in range(applied.measured.shape[1]):
            signals[:, -1] = applied.measured[:, self._side_input.load]
        middles = (starts[:, None] + (edges[1:] + edges[:-1]) / 2).ravel()
        loads = np.zeros((len(middles), len(delays)))
        for tap, delay in enumerate(delays):
            has_arrived = middles > delay
            if has_arrived.any():
                loads[has_arrived, tap] = stimulus.at(middles[has_arrived] - delay).load[:, 0]
        run.extend(signals, loads.reshape(samples, -1, len(delays)))

    def _record(self, run: Run, stimulus: Stimulus, ending: Ending) -> Trajectory:
        """With the controls as absolute values."""
        samples = len(run.controls)
        starts = self.pieces.dt * np.arange(samples + 1)
        t = np.append(starts[:-1, None] + self.pieces.edges[:-1], starts[-1])
        u = np.append(run.controls.repeat(len(self.pieces.lags)), run.controls[-1])
        y = run.outputs - self._system.y0
        if len(failed := np.flatnonzero(np.isnan(y))):
            t, u, y = (signal[: failed[0] + 1] for signal in (t, u, y))
            ending = Ending.DIVERGED
        applied = stimulus.at(t)
        errors = applied.setpoint - applied.disturbance - y[:, None]
        record = Trajectory(t, errors, u[:, None], ending, self.accuracy.tolerance)
        if stimulus.timeline is None:
            return record
        return _with_jumps(record._replace(setpoints=applied.setpoint), stimulus.timeline.setpoint)

    def _response(self, stimulus: Stimulus, trajectory: Trajectory) -> Response:
        return as_response(stimulus, trajectory, trajectory.controls, np.array([self._system.u0]))


def _with_jumps(record: Trajectory, setpoint: Profile) -> Trajectory:
    """A time at which the set-point jumps stands twice, so that no line joins its two values."""
    assert record.setpoints is not None
    before = setpoint.at(record.t, before=True)
    rows = 1 + np.flatnonzero((before != record.setpoints)[1:, 0])
    errors = record.errors + before - record.setpoints
    return record._replace(
        t=np.insert(record.t, rows, record.t[rows]),
        errors=np.insert(record.errors, rows, errors[rows], axis=0),
        controls=np.insert(record.controls, rows, record.controls[rows - 1], axis=0),
        setpoints=np.insert(record.setpoints, rows, before[rows], axis=0),
    )


def _up_to_last_peak(record: Trajectory) -> Trajectory:
    """A search holds the last error, so a swing must not end as it passes through 0."""
    first = 3 * len(record.t) // 4
    kept = slice(first + int(np.argmax(np.abs(record.errors[first:]))) + 1)
    return record._replace(
        t=record.t[kept], errors=record.errors[kept], controls=record.controls[kept]
    )


def _at_rest(record: Trajectory, error: float) -> Trajectory:
    """With one more point, at which the error is the lasting one."""
    return record._replace(
        t=np.append(record.t, 2 * record.t[-1] - record.t[-2]),
        errors=np.vstack([record.errors, [error]]),
        controls=np.vstack([record.controls, record.controls[-1:]]),
    )
