"""Which rows of a log count, and in which of them the measurement can be used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.files import Table
from ctrlopt.files.clock import HOUR
from ctrlopt.files.order import rows_in_time_order, without_ties
from ctrlopt.files.times import Times

from .log_format import LogFormat, Stretch

MIN_SAMPLES = 10
# A pause is worth a note if it is this many times as long as all but a few of the steps.
_LONG_PAUSE = 20
_ORDINARY_STEPS_PERCENTILE = 95
# A time at the end of a stretch may be off by this many of its last bits after a change of unit.
_ROUNDING_BITS = 4
# It takes this many changes to show that a logger repeats its values.
_MIN_CHANGES = 20
# If it does, at least this share of the changes follow a repeat.
_OFTEN = 0.3
# A coarse sensor moves by one of its steps at a time. A held signal jumps by more than this many.
_COARSE_JUMP = 3


class Samples(NamedTuple):
    """The fields of `Log`, and whether each sample was `measured` rather than interpolated."""

    t: np.ndarray
    y: np.ndarray
    usable: np.ndarray
    measured: np.ndarray
    start: float
    notes: list[str]


class LogRows:
    """The rows of a table that lie in the window and have a value, in the order of time.

    Args:
        signals: Those that are used, each with a value or NaN for every row of the table.
    """

    def __init__(
        self, table: Table, times: Times, layout: LogFormat, signals: Sequence[np.ndarray]
    ) -> None:
        self._label = table.label
        self._times = times
        self._ordered = rows_in_time_order(times.seconds, table.place)
        t = times.seconds[self._ordered]
        self._kept = np.any([np.isfinite(values) for values in signals], axis=0)[self._ordered]
        if layout.window is not None:
            self._kept &= self._within(t, layout.window, "window")
        left_out = np.zeros(len(t), dtype=bool)
        for stretch in layout.leave_out:
            left_out |= self._within(t, stretch, "leave_out")
        self._left_out = left_out[self._kept]
        self._t = t[self._kept]

    def samples(self, values: np.ndarray, name: str) -> Samples:
        """The measurement with these values in the table, and its times."""
        y = values[self._ordered[self._kept]]
        measured = np.isfinite(y)
        usable = measured & ~self._left_out
        if np.count_nonzero(usable) < MIN_SAMPLES or self._t[-1] == self._t[0]:
            chosen = "" if self._kept.all() and not self._left_out.any() else " in the part to use"
            raise ValueError(
                f"{self._label} has {len(np.unique(self._t[usable]))} times with a value of "
                f"{name!r}{chosen}; at least {MIN_SAMPLES} are needed."
            )
        notes = self._long_pause()
        held = _merely_held(y[usable])
        if held.any():
            usable[usable] = ~held
            notes.append(f"{name!r} is only repeated in {held.mean():.0%} of the rows.")
        t = without_ties(self._t - self._t[0])
        if not measured.all():
            y[~measured] = np.interp(t[~measured], t[measured], y[measured])
        return Samples(t, y, usable, measured, float(self._t[0]), notes)

    def held(self, signals: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Inputs in these rows. Each keeps its last value, even one from before the window."""
        ordered = ((name, values[self._ordered]) for name, values in signals.items())
        return {name: held_across_gaps(values)[self._kept] for name, values in ordered}

    def has_value(self, values: np.ndarray) -> np.ndarray:
        """Whether each of these rows has one."""
        return np.isfinite(values[self._ordered[self._kept]])

    def late_start(self, values: np.ndarray, name: str) -> list[str]:
        """A note if an input has its first value only well after the log's start."""
        first = int(np.isfinite(values[self._ordered]).argmax())
        rows_before = np.count_nonzero(self._kept[:first])
        if rows_before < MIN_SAMPLES:
            return []
        time = format_number(self._times.seconds[self._ordered[first]])
        return [f"{name!r} is first logged at {time} s, and is taken to have been the same before."]

    def _long_pause(self) -> list[str]:
        steps = np.diff(self._t)
        longest = int(steps.argmax())
        ordinary = np.percentile(steps[steps > 0], _ORDINARY_STEPS_PERCENTILE)
        # A clock that is put forward by an hour makes no long pause in a slow log.
        is_extra_hour = ordinary < HOUR and abs(steps[longest] - ordinary - HOUR) < ordinary / 2
        if steps[longest] <= _LONG_PAUSE * ordinary and not is_extra_hour:
            return []
        return [
            f"The time jumps by {format_number(steps[longest])} s at "
            f"{format_number(self._t[longest])} s. The inputs are taken to stand still meanwhile."
        ]

    def _within(self, t: np.ndarray, stretch: Stretch, option: str) -> np.ndarray:
        """Whether each of all the log's times lies in the stretch, ends included."""
        first, last = stretch
        subject = f"{self._label}, {option} ({first}, {last})"
        try:
            start = -np.inf if first is None else self._times.at(first)
            end = np.inf if last is None else self._times.at(last)
        except ValueError as error:
            raise ValueError(f"{subject}: {error}.") from None
        if start > end:
            raise ValueError(
                f"{subject}: the start lies after the end. The log runs {self._times.span()}."
            )
        if len(t) and (start > t[-1] or end < t[0]):
            raise ValueError(f"{subject} lies outside the log, which runs {self._times.span()}.")
        rounding = _ROUNDING_BITS * np.spacing(np.abs(t))
        return (t + rounding >= start) & (t - rounding <= end)


def held_across_gaps(values: np.ndarray) -> np.ndarray:
    """Each gap takes the value before it, and a gap at the start takes the first value.

    Some loggers write a set-point or an output only when it changes.
    """
    known = np.isfinite(values)
    if known.all():
        return values
    own_row = np.where(known, np.arange(len(values)), known.argmax())
    last_known_row = np.maximum.accumulate(own_row)
    return values[last_known_row]


def _merely_held(y: np.ndarray) -> np.ndarray:
    """Whether each sample only repeats the one before, in a log that is faster than its source.

    That is so behind a slow analyser or a historian's dead band. A coarse sensor repeats itself
    too, but its repeats are measurements.
    """
    steps = np.diff(y, prepend=np.nan)
    repeats = steps == 0
    changes = np.flatnonzero(~repeats)[1:]
    jumps = changes[repeats[changes - 1]]
    if len(jumps) < max(_MIN_CHANGES, _OFTEN * len(changes)):
        return np.zeros(len(y), dtype=bool)
    resolution = np.diff(np.unique(y[changes])).min(initial=np.inf)
    return repeats & (np.median(np.abs(steps[jumps])) > _COARSE_JUMP * resolution)
