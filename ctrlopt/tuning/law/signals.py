"""What a controller read and wrote, and the samples in which its output may not be its law's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctrlopt.identify.log import Log
from ctrlopt.identify.noise import resolution

# A law has few parameters, so this many rows from just before the first set-point move are enough.
_MOST_ROWS = 5_000
_ROWS_BEFORE_MOVE = 200
# An output is held by a slower controller if this share of its changes come at that one's pace.
_REGULAR_SHARE = 0.8
_LEAST_CHANGES = 20
# An extreme of the output may be a limit if this many samples lie on it.
_LEAST_ON_A_LIMIT = 3
# An output that rests for this many samples may be in manual.
_LEAST_MANUAL_RUN = 10
# An output may be on a rate limit if it keeps this share of its top speed for this many samples.
_AT_TOP_SPEED = 0.98
_LEAST_RAMP = 3


@dataclass(frozen=True, eq=False)
class LoopSignals:
    """The times, set-point, measurement and output at the controller's samples: shape (n,)."""

    t: np.ndarray
    r: np.ndarray
    y: np.ndarray
    u: np.ndarray

    @classmethod
    def of(cls, log: Log) -> LoopSignals:
        """Those of a log that has a set-point and a control."""
        r = log.signals["setpoint"]
        first = max(int(np.argmax(r != r[0])) - _ROWS_BEFORE_MOVE, 0)
        rows = np.arange(len(r))[first : first + _MOST_ROWS]
        rows = rows[_controllers_samples(log.signals["control"][rows])]
        return cls(log.t[rows], r[rows], log.y[rows], log.signals["control"][rows])

    @cached_property
    def period(self) -> float:
        return float(np.median(np.diff(self.t)))

    @cached_property
    def integral(self) -> np.ndarray:
        """That of the error, by the backward rule. Any other rule differs by a share of kp."""
        return np.cumsum((self.r - self.y) * np.diff(self.t, prepend=self.t[0]))

    @cached_property
    def rounding(self) -> tuple[float, float]:
        """The standard deviations that rounding gives the logged measurement and output."""
        return resolution(self.y) / math.sqrt(12), resolution(self.u) / math.sqrt(12)

    def delayed(self) -> LoopSignals:
        """For a logger that writes each output beside the next measurement."""
        return LoopSignals(self.t[:-1], self.r[:-1], self.y[:-1], self.u[1:])

    def possible_limits(self, side: int) -> list[float]:
        """On the side -1 or 1: an infinite one, and the output's extreme if that is held."""
        extreme = side * float(np.max(side * self.u))
        is_held = np.count_nonzero(self.u == extreme) >= _LEAST_ON_A_LIMIT
        return [side * math.inf, extreme] if is_held else [side * math.inf]

    def on_limits(self, limits: tuple[float, float]) -> np.ndarray:
        return (self.u <= limits[0]) | (self.u >= limits[1])

    @cached_property
    def rests(self) -> np.ndarray:
        """Whether the output stands still for long, as it does in manual."""
        runs = np.cumsum(np.diff(self.u, prepend=self.u[0]) != 0)
        return np.bincount(runs)[runs] >= _LEAST_MANUAL_RUN

    @cached_property
    def top_speed(self) -> float:
        return float(np.abs(np.diff(self.u)).max(initial=0.0)) / self.period

    @cached_property
    def ramps(self) -> np.ndarray:
        """Whether the output is at its top speed, if it ever stays there as on a rate limit."""
        moves = np.abs(np.diff(self.u, prepend=self.u[0]))
        is_fastest = moves > _AT_TOP_SPEED * moves.max() - resolution(self.u)
        longest = np.bincount(np.cumsum(~is_fastest), is_fastest).max()
        return is_fastest & (longest >= _LEAST_RAMP)


def _controllers_samples(u: np.ndarray) -> slice | np.ndarray:
    """All rows or, if the logger is faster than the controller, those at which that one acted."""
    changes = np.flatnonzero(np.diff(u)) + 1
    if len(changes) < _LEAST_CHANGES:
        return slice(None)
    gaps = np.diff(changes)
    usual = int(np.bincount(gaps).argmax())
    if usual > 1 and np.mean(gaps % usual == 0) > _REGULAR_SHARE:
        return slice(int(np.bincount(changes % usual).argmax()), None, usual)
    return slice(None)
