"""A log as the fit sees it: which samples count, where it starts, and how it was taken."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .log import Log
from .noise import noise_level, resolution

# A move of the input is large if it is this share of its range, and stands out from its jitter.
_LARGE_MOVE = 0.05
_BEYOND_JITTER = 6.0
# A controller may answer a jump of so many times the noise with a large move, within a row.
_MEASURED_JUMP = 4.0
# An input that changes at more than this share of the samples is no sequence of steps.
_RESTLESS_SHARE = 0.2
# A controller moves more than this many times for each move of its set-point.
_MOVES_FOR_A_SETPOINT = 2
# Under feedback, the last few samples of the measurement explain this share of the input's moves.
_FEEDBACK_SHARE = 0.4
_FEEDBACK_LAGS = 3
_FEEDBACK_ROWS = 20_000
_MIN_FEEDBACK_ROWS = 15
# A PI has moved the input if it explains this share of its variance.
_PI_SHARE = 0.8
# An input with no more levels than this was not moved by a controller.
_FEW_LEVELS = 8
# A logger with a fixed period keeps it in this share of its rows.
_EVEN_SHARE = 0.9
# So many standard errors make a trend certain.
_CERTAIN = 4.0
_MIN_TREND_SAMPLES = 4
# So many samples of a filtered noise are worth one independent one.
_RUN_OF_NOISE = 5
# An input that still covers this share of its range after this share of the log has moved again.
_LATER_MOVES = 0.3
_EARLY_SHARE = 0.1


@dataclass(frozen=True)
class Experiment:
    """A log, with the samples that are used.

    Attributes:
        usable: Shape (n,). False at gaps, glitches and what the user left out.
        earlier_input: The input before the log began, if the user gave it.
    """

    log: Log
    usable: np.ndarray
    earlier_input: float | None = None

    @property
    def u(self) -> np.ndarray:
        return self.log.signals["control"]

    def without(self, glitches: np.ndarray) -> "Experiment":
        """Leave out these, given as a mask of the samples that the log calls usable."""
        usable = self.log.usable.copy()
        usable[usable] = ~glitches
        return replace(self, usable=usable)

    @cached_property
    def period(self) -> float:
        """The time between two samples, before any compression."""
        return self.log.scan_period or self.gap

    @cached_property
    def gap(self) -> float:
        """The usual time between two measurements that are used."""
        return float(np.median(np.diff(self.log.t[self.usable])))

    @cached_property
    def timing(self) -> float:
        """How much earlier the input may have moved: a period, or more if it moved in an outage.

        Uneven rows may be written on change, and then a long wait before one hides nothing.
        """
        waits = np.diff(self.log.t, prepend=self.log.t[0] - self.period)
        is_even = np.abs(waits - np.median(waits)) < np.median(waits) / 2
        if is_even.mean() < _EVEN_SHARE or is_even[self.moves].all():
            return self.period
        sizes = np.diff(self.u, prepend=self.u0)[self.moves]
        return max(self.period, float(np.average(waits[self.moves], weights=sizes**2)))

    @cached_property
    def is_step_test(self) -> bool:
        """Whether the input keeps to a few levels, as when it is set by hand."""
        return len(np.unique(self.u)) <= _FEW_LEVELS

    @cached_property
    def resolution(self) -> float:
        return resolution(self.log.y[self.usable])

    @cached_property
    def noise(self) -> float:
        """The sensor's noise from sample to sample, which is at least that of its rounding."""
        return max(noise_level(self.log.y[self.usable]), self.resolution / math.sqrt(12))

    @cached_property
    def moves(self) -> np.ndarray:
        """The rows at which the input makes a large move."""
        before = self.u[0] if self.earlier_input is None else self.earlier_input
        changes = np.abs(np.diff(self.u, prepend=before))
        least = max(_LARGE_MOVE * np.ptp(self.u), _BEYOND_JITTER * self._jitter)
        return np.flatnonzero(changes > least)

    @cached_property
    def is_restless(self) -> bool:
        """Whether the input keeps changing, as under a controller."""
        return _count_changes(self.u) > _RESTLESS_SHARE * int(self.usable.sum())

    @cached_property
    def u0(self) -> float:
        """The input before the log: as given, or else its first value without its jitter."""
        if self.earlier_input is not None:
            return self.earlier_input
        first = self.u[self._first_row : self._lead_in]
        return float(first[0] + np.mean(first - first[0]))

    @cached_property
    def u0_error(self) -> float:
        """The standard deviation of `u0`. Neighbouring samples may not be independent."""
        if self.earlier_input is not None or not self.is_restless:
            return 0.0
        first = self.u[self._first_row : self._lead_in]
        return max(self._jitter, float(first.std())) / math.sqrt(1 + len(first) / _RUN_OF_NOISE)

    @cached_property
    def closed_loop(self) -> bool:
        """Whether a controller moved the input: it follows a set-point, or the measurement."""
        setpoint = self.log.signals.get("setpoint")
        if setpoint is not None and np.ptp(setpoint):
            is_busy = _count_changes(self.u) > _MOVES_FOR_A_SETPOINT * _count_changes(setpoint)
            if self.is_restless or is_busy:
                return True
        if self._only_regulates:
            return True
        return self.is_restless and self._share_from_measurement() > _FEEDBACK_SHARE

    @cached_property
    def is_excited(self) -> bool:
        """Whether anything but the measurement moved the input.

        If not, the controller's own law explains the log as well as the plant does.
        """
        if (
            not self.closed_loop
            or self._moves_setpoint
            or any(map(np.ptp, self.log.inputs.values()))
        ):
            return True
        if self._only_regulates:
            return False
        y = self.log.y
        jumps = np.flatnonzero(np.abs(np.diff(y, prepend=y[0])) > _MEASURED_JUMP * self.noise)
        return len(np.setdiff1d(self.moves, np.append(jumps, jumps + 1))) > 0

    def would_run_away(self, gain: float) -> bool:
        """Whether the logged controller's feedback would be positive on a plant with this gain."""
        gains = self._pi_gains()
        return gains is not None and bool(np.all(gains * gain < 0))

    def moves_in_steps(self, signal: np.ndarray) -> bool:
        """Whether a signal changes seldom and by much, unlike a measurement in a sensor's steps."""
        changes = np.abs(np.diff(signal))
        changes = changes[changes > 0]
        if not 0 < len(changes) <= _RESTLESS_SHARE * len(signal):
            return False
        step = np.median(changes)
        is_sensor = step < 1.5 * resolution(signal)
        return bool(step > _LARGE_MOVE * np.ptp(signal) and not is_sensor)

    @property
    def can_show_motion(self) -> bool:
        """Whether a start away from rest could be told from the response to the input.

        In a single step test it cannot, unless the measurement moves before the step.
        """
        later = self.u[self.log.t > self.log.t[self._lead_in - 1] + _EARLY_SHARE * self.log.t[-1]]
        moves_again = len(later) > 0 and np.ptp(later) > _LATER_MOVES * np.ptp(self.u)
        return self.is_restless or bool(moves_again) or self._trends_at_first()

    @cached_property
    def _moves_setpoint(self) -> bool:
        """In manual, a set-point may track the measurement, which stirs nothing."""
        setpoint = self.log.signals.get("setpoint", self.log.y)
        commanded = setpoint[setpoint != self.log.y]
        return len(commanded) > 0 and bool(np.ptp(commanded))

    @cached_property
    def _only_regulates(self) -> bool:
        """Whether the set-point stands still, and a PI on the measurement explains the input.

        Unlike a test from one sample to the next, this survives compression and a coarse sensor.
        """
        if self._moves_setpoint or self.is_step_test:
            return False
        return self._pi_gains() is not None

    def _pi_gains(self) -> np.ndarray | None:
        """kp and a multiple of ki, if a PI with any set-point weight explains the input."""
        setpoint = self.log.signals.get("setpoint")
        if setpoint is None:
            return None
        t = self.log.t / self.log.t[-1]
        error = setpoint - self.log.y
        integral = np.cumsum(error * np.diff(t, prepend=0))
        # A trend takes up any bias of the error, and explains an input that was ramped by hand.
        trend = np.column_stack([np.ones(len(t)), t])
        with_pi = np.column_stack([error, integral, setpoint - setpoint.mean(), trend])
        left = _unexplained_variance(self.u, with_pi)
        if left >= (1 - _PI_SHARE) * _unexplained_variance(self.u, trend):
            return None
        return np.linalg.lstsq(with_pi, self.u)[0][:2]

    @cached_property
    def _jitter(self) -> float:
        return noise_level(self.u) if self.is_restless else 0.0

    @property
    def _first_row(self) -> int:
        """A controller answers a glitch, so the input beside one says nothing of the past."""
        return int((self.usable | ~self.log.usable).argmax())

    @cached_property
    def _lead_in(self) -> int:
        """The row at which the input first leaves its jitter."""
        u = self.u[self._first_row :]
        if self.earlier_input not in (None, u[0]):
            return self._first_row + 1
        moved = np.abs(u - u[0]) > _BEYOND_JITTER * self._jitter
        return self._first_row + max(int(moved.argmax()), 1)

    def _share_from_measurement(self) -> float:
        """How much the measurement explains of what the input's own past does not (Granger)."""
        u, y = (np.diff(signal[:_FEEDBACK_ROWS]) for signal in (self.u, self.log.y))
        rows = np.setdiff1d(np.arange(_FEEDBACK_LAGS, len(u)), self.moves - 1)
        if len(rows) < _MIN_FEEDBACK_ROWS:
            return 0.0
        past = rows[:, None] - np.arange(_FEEDBACK_LAGS + 1)
        alone = u[past[:, 1:]]
        both = np.hstack([alone, y[past]])
        left = [_unexplained_variance(u[rows], terms) for terms in (both, alone)]
        return float(1 - left[0] / left[1]) if left[1] else 0.0

    def _trends_at_first(self) -> bool:
        rows = np.flatnonzero(self.usable[: self._lead_in])
        if len(rows) < _MIN_TREND_SAMPLES:
            return False
        t = self.log.t[rows] - self.log.t[rows].mean()
        return bool(abs(t @ self.log.y[rows]) > _CERTAIN * self.noise * np.linalg.norm(t))


def _unexplained_variance(signal: np.ndarray, terms: np.ndarray) -> float:
    """For each degree of freedom that least squares leaves."""
    residuals = signal - terms @ np.linalg.lstsq(terms, signal)[0]
    return float(np.var(residuals, ddof=terms.shape[1]))


def _count_changes(signal: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(signal)))
