"""A table's times in seconds, from numbers with their unit or from a clock."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from itertools import chain

import numpy as np

from . import clock
from .daylight import without_clock_changes
from .numbers import UnreadableCell, is_missing
from .table import Table
from .time_units import EPOCHS, SPREADSHEET_DATE, WINCC_DATE, seconds_per, stated_unit

ClockTime = str | date | time | np.datetime64
Instant = float | ClockTime

# Numbers of the size of a spreadsheet's dates may be such if they step by less: as days, this is
# a quarter of an hour.
_SPREADSHEET_STEP = 0.01
# As seconds, this would be 300 years.
_MAX_BARE_SECONDS = 1e10
_MINUTES_FIRST = re.compile(r"(mm?|min):(ss?|sec)", re.IGNORECASE)
_TWO_FIELDS = re.compile(r"\d+:\d\d")


@dataclass(frozen=True)
class Times:
    """When each row was logged.

    Attributes:
        seconds: Shape (rows,), with NaN where a time is missing. A clock and Unix time are counted
            from the earliest row.
        unit: The seconds in one of the column's numbers.
        zero: The column's number at 0 s.
        stamps: What the clock showed, if the table has one.
        notes: What had to be assumed.
    """

    seconds: np.ndarray
    unit: float = 1.0
    zero: float = 0.0
    stamps: clock.Stamps | None = None
    notes: tuple[str, ...] = ()

    def take(self, rows: np.ndarray) -> Times:
        """The times of these rows."""
        stamps = self.stamps
        if stamps is not None:
            stamps = stamps._replace(wall=stamps.wall[rows], utc_offset=stamps.utc_offset[rows])
        return replace(self, seconds=self.seconds[rows], stamps=stamps)

    def at(self, instant: Instant) -> float:
        """The seconds at a number such as the column has, or at a clock time.

        Beside a clock or Unix time, a small number counts seconds from the earliest row.
        """
        if isinstance(instant, ClockTime):
            return self._at_clock_time(str(instant).strip())
        if instant < self.zero / 2 and self.zero > 0:
            return instant
        return (instant - self.zero) * self.unit

    def span(self) -> str:
        """From when to when the rows run, in the forms that `at` takes."""
        ends = [np.nanargmin(self.seconds), np.nanargmax(self.seconds)]
        first, last = self.seconds[ends] / self.unit + self.zero
        numbers = f"from {first:.13g} to {last:.13g}"
        if self.stamps is None:
            return numbers
        start, end = (timedelta(seconds=round(each % clock.DAY)) for each in self.stamps.wall[ends])
        return f"{numbers}, or from {self.stamps.first_date} {start} to {end}".replace("  ", " ")

    def _at_clock_time(self, text: str) -> float:
        if self.stamps is None:
            raise ValueError(f"the log has no clock, so {text!r} must be a number")
        try:
            given = clock.read_stamps([text])
        except UnreadableCell as error:
            raise ValueError(f"{text!r} {error.fault[:-1]}") from None
        wall, utc_offset, first_date = self.stamps
        known = np.flatnonzero(np.isfinite(wall + self.seconds))
        zone_shift = np.nan_to_num(utc_offset[known] - given.utc_offset[0])
        wall = wall[known] - zone_shift
        candidates = given.wall[0] + clock.DAY * _days(given.first_date, first_date, wall)
        misses = np.abs(candidates - np.clip(candidates, wall.min(), wall.max()))
        if not np.isfinite(misses).any():
            raise ValueError(f"{text!r} is not a time of this log")
        if np.count_nonzero(misses == 0) > 1:
            raise ValueError(f"{text!r} occurs on several days of the log, so add its date")
        distances = candidates[misses.argmin()] - wall
        nearest = np.abs(distances).argmin()
        return float(self.seconds[known[nearest]] + distances[nearest])


def read_times(
    table: Table, columns: Sequence[int], unit: str | None = None, dates: int | None = None
) -> Times:
    """The times in these columns, one column after the other.

    Args:
        unit: That of numbers. It overrides the unit that the table gives.
        dates: A column with the dates of clock times.
    """
    if unit is not None:
        unit_in_seconds(unit)
    sample = table.sample(columns[0])
    if sample.dtype.kind == "m":  # NumPy's timedelta64.
        durations = np.concatenate([table.cells(column) for column in columns])
        return Times(durations / np.timedelta64(1, "s"))
    if any(is_clock(table, column) for column in columns):
        return _clock_times(table, columns, unit, dates)
    return _numeric_times(table, columns, unit)


def unit_in_seconds(unit: str) -> float:
    """The length of a unit that the user has given."""
    seconds = seconds_per(str(unit))
    if seconds is None:
        raise ValueError(f"time_unit must be us, ms, s, min, h or d; got {unit!r}.")
    return seconds


def is_clock(table: Table, column: int) -> bool:
    """Whether most of the column's first cells that are not missing are timestamps."""
    texts = (str(cell) for cell in table.sample(column))
    are_stamps = [clock.looks_like_stamp(text) for text in texts if not is_missing(text)]
    return sum(are_stamps) >= len(are_stamps) / 2 > 0


def _days(given_date: str, first_date: str, wall: np.ndarray) -> np.ndarray:
    """The days since the log's first on which a clock time with this date may lie."""
    if not given_date or not first_date:
        return np.arange(wall.min() // clock.DAY - 1, wall.max() // clock.DAY + 2)
    if given_date == first_date:
        return np.zeros(1)
    firsts = clock.possible_dates(first_date)
    days = {(given - first).days for given in clock.possible_dates(given_date) for first in firsts}
    return np.array(sorted(days))


def _clock_times(
    table: Table, columns: Sequence[int], unit: str | None, dates: int | None
) -> Times:
    name = table.names[columns[0]]
    minutes_first = bool(_MINUTES_FIRST.match(table.units[columns[0]])) or unit == "s"
    stamps = _read_stamps(table, columns, dates, minutes_first)
    seconds, notes = without_clock_changes(stamps, table.label)
    first_cell = str(table.sample(columns[0])[0])
    if _TWO_FIELDS.fullmatch(first_cell) and not minutes_first and not stamps.first_date:
        notes.append(
            f"{name!r} is taken for hours and minutes. For minutes and seconds, set the time "
            "unit to 's'."
        )
    return Times(seconds - np.fmin.reduce(seconds), stamps=stamps, notes=tuple(notes))


def _read_stamps(
    table: Table, columns: Sequence[int], dates: int | None, minutes_first: bool
) -> clock.Stamps:
    indexes = [table.datetimes(column) for column in columns]
    if indexes[0] is not None and all(index is not None for index in indexes):
        return clock.stamps_of(indexes[0].append(indexes[1:]))
    cells = list(chain.from_iterable(map(table.texts, columns)))
    if dates is not None and clock.lacks_date(cells):
        cells = clock.with_dates(cells, table.texts(dates) * len(columns))
    try:
        return clock.read_stamps(cells, minutes_first=minutes_first)
    except UnreadableCell as error:
        part, row = divmod(error.row, len(cells) // len(columns))
        raise table.cell_error(columns[part], UnreadableCell(row, error.fault)) from None


def _numeric_times(table: Table, columns: Sequence[int], unit: str | None) -> Times:
    parts = [_numbers_with_unit(table, column, unit) for column in columns]
    first = parts[0]
    seconds = [part.seconds + (part.zero * part.unit - first.zero * first.unit) for part in parts]
    return replace(first, seconds=np.concatenate(seconds))


def _numbers_with_unit(table: Table, column: int, given_unit: str | None) -> Times:
    """Numbers without any unit are seconds, unless their size shows that they count from a date."""
    name = table.names[column]
    numbers = table.column(column)
    earliest = float(np.fmin.reduce(numbers, initial=np.inf))
    unit_text = given_unit or stated_unit(name, table.units[column])
    unit = seconds_per(unit_text)
    if unit_text and unit is None:
        raise _unit_error(table, name, f"counts {unit_text!r}, which is no known unit of time")
    if given_unit is None:
        _refuse_possible_dates(table, name, numbers, unit)

    for epoch in EPOCHS:
        if epoch.low < earliest < epoch.high and unit in (None, epoch.seconds_per_tick):
            seconds = (numbers - earliest) * epoch.seconds_per_tick
            notes = (f"{name!r} is taken for {epoch.name}.",)
            return Times(seconds, epoch.seconds_per_tick, earliest, notes=notes)
    if given_unit is None and _MAX_BARE_SECONDS < earliest * (unit or 1.0) < np.inf:
        raise _unit_error(table, name, f"starts at {earliest:g}, which is no known kind of time")
    if unit is None:
        return Times(numbers, notes=(f"{name!r} states no unit, so it is taken for seconds.",))
    return Times(numbers * unit, unit)


def _refuse_possible_dates(
    table: Table, name: str, numbers: np.ndarray, unit: float | None
) -> None:
    known = numbers[np.isfinite(numbers)]
    if len(known) < 2:
        return
    in_small_steps = np.ptp(known) / len(known) < _SPREADSHEET_STEP
    if unit is None and in_small_steps and SPREADSHEET_DATE.low < known[0] < SPREADSHEET_DATE.high:
        raise ValueError(
            f"{table.label}: {name!r} starts at {known[0]:.5f}, which may be a "
            "spreadsheet date or seconds. Set the time unit to 'd' or 's'."
        )
    if unit in (None, 1e-3) and WINCC_DATE.low < known[0] < WINCC_DATE.high:
        raise ValueError(
            f"{table.label}: {name!r} starts at {known[0]:.0f}, which may be {WINCC_DATE.name}. "
            "Export the clock times too, or set the time unit if it is an ordinary one."
        )


def _unit_error(table: Table, name: str, fault: str) -> ValueError:
    return ValueError(
        f"{table.label}: the time column {name!r} {fault}. Set the time unit to us, ms, s, min, h "
        'or d, as in time_unit="ms" (--time-unit ms), or give the sample period as dt (--dt).'
    )
