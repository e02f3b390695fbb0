"""One run of a simulator under a gentle controller: to a state of rest, and small steps there."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctrlopt.identify.noise import noise_level

from .opaque import Approach
from .rest import Patience, has_vanished, is_stalled
from .runs import PythonRun

# White noise stays within so many standard deviations.
_NOISE_PEAK = 4.5
# The tolerance of the first two steps, which ends each once about 3 % of it is left.
_SETTLED = 0.3
# A set-point is held for at least so many samples and at most so many. It may be given up after
# this many times the plant's time scale, or twice as many integral times.
_LEAST_SAMPLES = 16
_MOST_SAMPLES = 500_000
_PATIENCE = 4
# A test has failed if it ends this many of its steps from rest.
_LOST = 2


class SmallSteps(NamedTuple):
    """A value for each sample, and how long the first step took."""

    u: np.ndarray
    y: np.ndarray
    r: np.ndarray
    settling_time: float


class ClosedLoopTest:
    """`time_scale` is about how long the plant takes to respond, and the other is the holder's."""

    def __init__(self, run: PythonRun, time_scale: float, integral_time: float) -> None:
        self.run = run
        self.dt = run.pieces.dt
        self._setpoints = np.empty(0)
        self._first_look = max(math.ceil(time_scale / self.dt), _LEAST_SAMPLES)
        self._enough = _PATIENCE * max(time_scale, 2 * integral_time) / self.dt

    def hold(self, setpoint: float, size: float, tolerance: float) -> np.ndarray:
        """The errors, until they are small beside this size, or are getting nowhere."""
        run = self.run
        first = len(run.controls)
        # At first a plant may only seem to rest, while its dead time lasts.
        count = _LEAST_SAMPLES if first else self._first_look
        while True:
            self._extend(setpoint, first + count - len(run.controls))
            errors = setpoint - run.measured[first:]
            if math.isnan(run.outputs[-1]):
                return np.append(errors, np.nan)
            noise = _NOISE_PEAK * min(map(noise_level, (errors, errors[-count // 4 :])))
            patience = Patience(0.0, 0.0, tolerance, noise)
            is_hopeless = count > _MOST_SAMPLES or (count > self._enough and is_stalled(errors))
            if is_hopeless or has_vanished(errors, size, patience):
                return errors
            count = math.ceil(patience.growth * count)

    def _extend(self, setpoint: float, samples: int) -> None:
        self._setpoints = np.append(self._setpoints, np.full(samples, setpoint))
        signals = np.tile([0.0, setpoint, 0.0], (samples, 1))
        self.run.extend(signals, np.zeros((samples, *self.run.pieces.lags.shape)))

    def approach(self, level: float, slack: float, *, is_needed: bool) -> Approach:
        """The run so far, which has come to rest."""
        run = self.run
        last = run.controls[-len(run.controls) // 8 :]
        inputs = run.controls.repeat(len(run.pieces.lags) if is_needed else 0)
        jitters = np.abs(np.diff(last)).sum() > 3 * np.ptp(last)
        return Approach(inputs, float(last.mean() if jitters else last[-1]), level, slack)

    def small_steps(self, level: float, size: float, tolerance: float) -> SmallSteps | None:
        """Up, down and back to rest. None if the loop does not get there."""
        run = self.run
        first = len(run.controls) - _LEAST_SAMPLES // 2
        settling_time = len(self.hold(level + size, size, _SETTLED)) * self.dt
        self.hold(level - size, size, _SETTLED)
        errors = self.hold(level, size, tolerance)
        if np.isnan(run.outputs).any() or floor_of(errors) > _LOST * size:
            return None
        u, y, r = (signal[first:] for signal in self.signals())
        return SmallSteps(u, y, r, settling_time)

    def signals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """u, y and r at each sample so far."""
        return self.run.controls, self.run.measured, self._setpoints

    def rests_on(self, limits: tuple[float, float]) -> bool:
        """Whether the input has been on one of these for the second half of the run."""
        late = self.run.controls[len(self.run.controls) // 2 :]
        return late[0] in limits and not np.ptp(late)


def floor_of(errors: np.ndarray) -> float:
    """The largest error in the last eighth."""
    return float(np.abs(errors[-len(errors) // 8 :]).max())
