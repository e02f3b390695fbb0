"""A closed loop's response to one step or scenario, whether simulated or logged."""

from __future__ import annotations

import copy
from collections.abc import Callable
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .scenario import Scenario, ScenarioLike
from .scenario.profile import SAME_TIME

# Times that differ by this share of a sample differ by rounding alone.
_SAME_TIME = 1e-6


class Ending(Enum):
    """What is known of the time after a record."""

    UNKNOWN = auto()  # It is a log or has a fixed length, and is scored as far as it goes.
    AT_REST = auto()  # The last values hold for ever.
    CUT_SHORT = auto()  # The simulation stopped while the loop still moved.
    DIVERGED = auto()  # The simulation overflowed, or left the range of a plant's function.

    @property
    def is_early(self) -> bool:
        """Whether the record stops before it should."""
        return self in (Ending.CUT_SHORT, Ending.DIVERGED)


class Response:
    """Signals from the moment of a step onwards, in the plant's own units.

    Args:
        t: Shape (n,), from 0 at the step. It need not be evenly spaced, and a time stands twice
            where y jumps.
        r: The set-point after the step: a number, or shaped like y.
        y: The output, shape (n,), or (n, outputs) for several loops.
        u: The controller's output, shape (n,) or (n, inputs). None if it was not logged.
        scenario: What was stepped: "setpoint", or a "load" at the plant's input.
        step: The size of the step. For a set-point, the first error by default.
        u0: The controller's output before the step. By default, u[0].
        channel: Which set-point or input was stepped.
        window: Integrals end at this time, though the signals go on.
        ending: What is known of the time after the record.

    Attributes:
        span: The stretch of time in which most happens. The candidates of a search share it.
        period: The sample time of a simulated loop, or 0.
        tolerance: The one that a simulation kept to.
        make_even: What simulates it again for `even`. None for a log.
    """

    period = 0.0
    tolerance = 0.0
    make_even: Callable[[Response], Response] | None = None

    def __init__(
        self,
        t: ArrayLike,
        r: ArrayLike,
        y: ArrayLike,
        u: ArrayLike | None = None,
        *,
        scenario: ScenarioLike = "setpoint",
        step: float | None = None,
        u0: ArrayLike | None = None,
        channel: int = 0,
        window: float | None = None,
        ending: Ending = Ending.UNKNOWN,
    ) -> None:
        self.t = np.asarray(t, dtype=float)
        self.r = np.asarray(r, dtype=float)
        self.y = np.asarray(y, dtype=float)
        self.u = None if u is None else np.asarray(u, dtype=float)
        lengths = [len(signal) for signal in (self.t, self.y, self.u) if signal is not None]
        if min(lengths) < 2 or len(set(lengths)) > 1:
            raise ValueError(f"t, y and u need one length, of at least 2; got {lengths}.")

        scenario = Scenario.of(scenario)
        if step is None:
            step = self.errors[0, channel] if scenario.moves_setpoint else 1.0
        if step == 0:
            raise ValueError("The step has size 0. Give step=, the change of the set-point.")
        if u0 is None and self.u is not None:
            u0 = self.u[0]
        self.scenario = scenario.name
        self.step = float(step)
        self.u0 = np.asarray(u0, dtype=float)
        self.channel = channel
        self.window = window
        self.ending = ending
        self.span = float(self.t[-1])

    @cached_property
    def windowed(self) -> Response:
        """The response up to the end of its window."""
        end = self.window
        if end is None:
            return self
        if end >= self.t[-1] and self.ending is not Ending.AT_REST:
            return self
        part = self.held_until(end) if end > self.t[-1] else self.cut_at(end)
        part.ending = Ending.UNKNOWN
        part.span = end
        return part

    @cached_property
    def even(self) -> Response:
        """A simulated response at evenly spaced times, unless its time scales lie too far apart."""
        return self if self.make_even is None else self.make_even(self)

    def held_until(self, end: float) -> Response:
        """The response with its last values kept up to a later time."""
        held = self._resampled(lambda signal: np.concatenate([signal, signal[-1:]]))
        held.t[-1] = end
        return held

    def with_times(self, times: np.ndarray) -> Response:
        """The response with further points, on the lines between its own or held beyond them."""
        after = np.searchsorted(self.t, times, side="right")
        between = self._between(times, after - 1)
        with np.errstate(invalid="ignore"):  # An impulse is infinite.
            filled = self._resampled(lambda signal: np.insert(signal, after, between(signal), 0))
        filled.t = np.insert(self.t, after, times)
        return filled

    def cut_at(self, end: float) -> Response:
        """The response up to a time within its record."""
        after = int(np.searchsorted(self.t, end))
        share = (end - self.t[after - 1]) / (self.t[after] - self.t[after - 1])

        def cut(signal: np.ndarray) -> np.ndarray:
            last = (1 - share) * signal[after - 1] + share * signal[after]
            return np.concatenate([signal[:after], [last]])

        return self._resampled(cut)

    def at_times(self, times: np.ndarray) -> Response:
        """The response at these times within its record. At a jump it has the new values."""
        slack = SAME_TIME * times[-1]
        left = np.searchsorted(self.t, times + slack, side="right") - 1
        with np.errstate(invalid="ignore"):  # An impulse is infinite.
            other = self._resampled(self._between(times, left))
        other.t = times
        if self.period and self.u is not None:
            other.u = self._held_controls(self.u, times + slack, left)
        return other

    def _held_controls(self, u: np.ndarray, times: np.ndarray, left: np.ndarray) -> np.ndarray:
        """A step of several samples has the control of its first and of its last at its ends."""
        right = np.minimum(left + 1, len(self.t) - 1)
        further = np.round((self.t[right] - self.t[left]) / self.period) - 1
        passed = np.floor((times - self.t[left]) / self.period)
        share = np.divide(passed, further, out=np.zeros(len(times)), where=further > 0)
        return u[left] + ((u[right] - u[left]).T * share).T

    def _between(self, times: np.ndarray, left: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """What reads a signal at these times, on the lines from the points `left` to the next."""
        right = np.minimum(left + 1, len(self.t) - 1)
        gaps = self.t[right] - self.t[left]
        share = np.divide(times - self.t[left], gaps, out=np.zeros(len(gaps)), where=gaps > 0)
        return lambda signal: signal[left] + ((signal[right] - signal[left]).T * share).T

    def at_samples(self, dt: float) -> Response:
        """The points at t = 0, dt, 2 dt, ..., as a controller with that sample time sees them."""
        times = np.arange(self.t[-1] / dt + _SAME_TIME) * dt
        rows = np.searchsorted(self.t, times + _SAME_TIME * dt) - 1
        return self._resampled(lambda signal: signal[rows])

    def _resampled(self, resample: Callable[[np.ndarray], np.ndarray]) -> Response:
        other = copy.copy(self)
        for cached in ("windowed", "progress", "even", "make_even"):
            vars(other).pop(cached, None)
        other.t = resample(self.t)
        other.r = resample(self.r) if self.r.shape == self.y.shape else self.r
        other.y = resample(self.y)
        other.e = resample(self.e)
        other.u = None if self.u is None else resample(self.u)
        other.window = None
        return other

    @cached_property
    def e(self) -> np.ndarray:
        """The error r - y, shaped like y."""
        return self.r - self.y

    @property
    def errors(self) -> np.ndarray:
        """The error with shape (n, outputs)."""
        return self.e.reshape(len(self.t), -1)

    @property
    def controls(self) -> np.ndarray:
        """The controller's output with shape (n, inputs)."""
        if self.u is None:
            raise ValueError("This metric needs the controller's output u, which was not logged.")
        return self.u.reshape(len(self.t), -1)

    @cached_property
    def progress(self) -> np.ndarray:
        """The stepped output, scaled to go from 0 to 1 at the new set-point."""
        return 1 - self.errors[:, self.channel] / self.step
