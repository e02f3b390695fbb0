"""Signals that lie on lines between given times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Times that differ by this share of the last one differ by rounding alone.
SAME_TIME = 1e-11
# A point is on the line through its neighbours if it misses by this share of the signal's size.
_ON_A_LINE = 4e-15


@dataclass(frozen=True, eq=False)
class Profile:
    """Signals that are 0 before the first time, and keep their last values after the last.

    Attributes:
        times: Shape (n,). They never fall, and one stands twice where a signal jumps.
        values: Shape (n, channels).
        is_exact: Whether its times lie on a grid, so that none differs from another by rounding.
    """

    times: np.ndarray
    values: np.ndarray
    is_exact: bool = False

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray, *, hold: bool = False) -> Profile:
        """With only the points that are needed. With `hold`, each value lasts until the next."""
        if hold:
            times = times.repeat(2)[1:]
            values = values.repeat(2, axis=0)[:-1]
        is_new = np.append(True, (np.diff(times) > 0) | np.diff(values, axis=0).any(axis=1))
        times = times[is_new]
        values = values[is_new]
        is_needed = np.ones(len(times), dtype=bool)
        is_needed[1:-1] = _are_corners(times, values)
        return cls(times[is_needed], values[is_needed])

    @classmethod
    def zero(cls, channels: int) -> Profile:
        return cls(np.zeros(1), np.zeros((1, channels)))

    @classmethod
    def joined(cls, profiles: Sequence[Profile]) -> Profile:
        """One with the channels of them all."""
        times = np.unique(np.concatenate([each.times for each in profiles])).repeat(2)
        before = np.arange(len(times)) % 2 == 0
        return cls.of(times, np.hstack([each.at(times, before) for each in profiles]))

    @property
    def channels(self) -> int:
        return self.values.shape[1]

    @cached_property
    def moves(self) -> bool:
        return bool(self.values.any())

    @property
    def jumps(self) -> np.ndarray:
        """The times at which a signal jumps."""
        within = self.times[1:][np.diff(self.times) == 0]
        return np.append(self.times[:1], within) if self.values[0].any() else within

    def at(self, t: np.ndarray, before: np.ndarray | bool = False) -> np.ndarray:
        """Shape (len(t), channels). At a jump it is the new value or, where asked, the old one."""
        if not self.moves:
            return np.zeros((len(t), self.channels))
        slack = 0.0 if self.is_exact else SAME_TIME * max(self.times[-1], t.max(initial=0.0))
        just_before = np.nextafter(t - slack, -np.inf)
        after = np.searchsorted(self.times, np.where(before, just_before, t + slack), side="right")
        starts, values, slopes = self._pieces
        if not slopes.any():
            return values[after]
        return values[after] + slopes[after] * (t - starts[after])[:, None]

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start, first values and slopes of each line, from that before the first time on."""
        gaps = np.diff(self.times)[:, None]
        rises = np.diff(self.values, axis=0)
        slopes = np.divide(rises, gaps, out=np.zeros_like(rises), where=gaps > 0)
        rows = ((1, 0), (0, 0))
        return (
            np.append(0.0, self.times),
            np.pad(self.values, rows),
            np.pad(slopes, ((1, 1), (0, 0))),
        )

    def channel(self, index: int) -> Profile:
        return Profile.of(self.times, self.values[:, [index]])

    def delayed(self, delay: float) -> Profile:
        return Profile(self.times + delay, self.values) if delay and self.moves else self

    def counted_in(self, unit: float, resolution: float) -> Profile:
        """With its times in this unit, and rounded to multiples of the resolution."""
        times = (self.times / unit / resolution).round() * resolution
        return Profile(times, self.values, is_exact=True)

    def sampled(self, t: np.ndarray) -> Profile:
        """The values at these times, each held until the next."""
        return Profile.of(t, self.at(t), hold=True)


def _are_corners(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each inner point, whether it lies off the line through its neighbours."""
    gaps = np.diff(times)[:, None]
    rises = np.diff(values, axis=0)
    bends = np.abs(rises[:-1] * gaps[1:] - rises[1:] * gaps[:-1])
    # The smaller gap is the yardstick, so that the points of a gentle curve cannot all go.
    slack = _ON_A_LINE * np.abs(values).max(axis=0) * np.minimum(gaps[1:], gaps[:-1])
    return (bends > slack).any(axis=1)
