"""Which columns of a log hold its times, and what they say together."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .names import matches, split_unit
from .table import Table
from .time_units import TICKS, counts_from_a_date, name_words, seconds_per, stated_unit
from .times import Times, is_clock, read_times

# The most telling first.
TIME_NAMES = (
    *("time", "timestamp", "datetime", "timestring", "t", "elapsed", "elapsed_time", "seconds"),
    *("zeit", "zeitstempel", "uhrzeit", "t_stamp", "x_value", "x-axis", "tempo", "tiempo", "temps"),
    "filetime",
)
_SURE_NAMES = [name for name in TIME_NAMES if name != "t"]
_DATE_NAMES = ("date", "datum")
# Two columns agree if they differ by no more than the clock's tick and this share of the log.
_CLOCK_DRIFT = 0.01
# Times go one way in at least this share of their steps more than the other way.
_MOSTLY = 0.8
# pandas numbers the repeats of a name, as in "Time.1".
_REPEAT_SUFFIX = re.compile(r"\.\d+$")


def find_time_columns(table: Table, besides: Collection[int] = ()) -> list[int]:
    """The columns that may hold times, by their names, units or cells. The likeliest is first."""
    names = ["" if column in besides else name for column, name in enumerate(table.names)]
    free = [column for column in range(len(names)) if column not in besides]
    found = []
    for tags in (False, True):
        for name in TIME_NAMES:
            found += matches(names, name, tags=tags)
    found += [column for column in free if _is_named_by_unit(table, column)]
    clocks = [column for column in free if is_clock(table, column)]
    found = [each for each in dict.fromkeys(found + clocks) if each in clocks or _runs(table, each)]
    # A column of bare dates completes the clock times, and is the time only if nothing else is.
    dates = [column for column in clocks if ":" not in "".join(map(str, table.sample(column)))]
    return [column for column in found if column not in dates] or found


def rising_columns(table: Table, besides: Collection[int]) -> list[int]:
    """The columns whose numbers never fall and mostly rise, as times do."""
    rising = []
    for column in range(len(table.names)):
        if column not in besides and table.is_mostly_numeric(column):
            steps = _steps(table, column)
            if (steps >= 0).all() and np.count_nonzero(steps) > len(steps) / 2:
                rising.append(column)
    return rising


def own_time_columns(table: Table) -> list[int]:
    """The time columns of a table that has one before each signal; otherwise none."""
    names = [_REPEAT_SUFFIX.sub("", name) for name in table.names]
    last_words = [" ".join(name_words(split_unit(name)[0])[-1:]) for name in names]
    if not names:
        return []
    repeats = [column for column, name in enumerate(names) if name == names[0]]
    if len(name_words(split_unit(names[0])[0])) > 1 and last_words[0] in TIME_NAMES:
        repeats = [column for column, word in enumerate(last_words) if word == last_words[0]]
    gaps = set(np.diff(repeats).tolist())
    is_regular = len(gaps) == 1 and gaps != {1} and repeats[-1] < len(names) - 1
    return repeats if is_regular and 0 in find_time_columns(table) else []


def agreed_times(table: Table, columns: list[int], unit: str | None) -> tuple[int, Times]:
    """The column that was taken of those that may hold the times, and the times.

    Numbers beside a clock are the finer of the two, but count only as far as the clock bears them
    out. If the user states their unit, they count as they are.
    """
    clocks = [column for column in columns if is_clock(table, column)]
    counters = [column for column in columns if column not in clocks]
    dates = table.find(*_DATE_NAMES, besides=columns[:1] + clocks[:1])
    if not clocks or (unit is not None and columns[0] in counters):
        times = read_times(table, columns[:1], unit)
        _refuse_rivals(table, columns[0], counters[1:], times)
        return columns[0], times
    if not counters:
        return clocks[0], read_times(table, clocks[:1], unit, dates)
    clock_times = read_times(table, clocks[:1], None, dates)
    if not np.fmax.reduce(clock_times.seconds) > 0:  # The clock only says when the log was made.
        return agreed_times(table, counters, unit)
    return _checked_by_clock(table, counters[0], clocks[0], clock_times)


def _is_named_by_unit(table: Table, column: int) -> bool:
    """As "millis", "TimeMs" and "time_ticks" are, and a first column with a unit of time."""
    name = table.names[column]
    unit = stated_unit(name, table.units[column])
    words = name_words(name)
    if seconds_per(unit) is None:
        return bool(unit and column == 0 and set(words) & set(TIME_NAMES))
    if words == [unit]:  # Alone, "h", "D" and "min" are more often a level, a term or a limit.
        return len(unit) > 1 and (column == 0 or unit != "min")
    return column == 0 or any(word in TIME_NAMES for word in words)


def _runs(table: Table, column: int) -> bool:
    """Whether a column may hold times. A "T" or a "Cycle time" that wavers does not."""
    if table.sample(column).dtype.kind == "m" or any(
        matches([table.names[column]], name) for name in _SURE_NAMES
    ):
        return True
    signs = np.sign(_steps(table, column))
    return bool(abs(signs.sum()) > _MOSTLY * np.count_nonzero(signs))


def _steps(table: Table, column: int) -> np.ndarray:
    """The differences between a column's numbers; none if it holds text."""
    try:
        numbers = table.column(column)
    except ValueError:
        return np.empty(0)
    return np.diff(numbers[np.isfinite(numbers)])


def _refuse_rivals(table: Table, column: int, rivals: list[int], times: Times) -> None:
    """Two columns of numbers with the same name, such as Time_s and Time_min, must agree."""
    bare_name, _ = split_unit(table.names[column])
    for rival in rivals:
        if split_unit(table.names[rival])[0].casefold() != bare_name.casefold():
            continue
        if not _agree(times.seconds, read_times(table, [rival]).seconds):
            raise ValueError(
                f"{table.label}: {table.names[column]!r} and {table.names[rival]!r} disagree. "
                f'Name the right one, as in time="{table.names[column]}" (--time).'
            )


def _checked_by_clock(table: Table, counter: int, clock: int, times: Times) -> tuple[int, Times]:
    name = table.names[counter]
    clock_name = table.names[clock]
    try:
        numbers = table.column(counter)
    except ValueError:
        return clock, times
    earliest = float(np.fmin.reduce(numbers))
    stated = seconds_per(stated_unit(name, table.units[counter]))
    tick = stated or 1.0
    if not _agree((numbers - earliest) * tick, times.seconds):
        tick = min(TICKS, key=lambda each: _misfit((numbers - earliest) * each, times.seconds))
    if not _agree((numbers - earliest) * tick, times.seconds):
        note = f"{name!r} does not agree with the clock in {clock_name!r}, so the clock is taken."
        return clock, replace(times, notes=(*times.notes, note))
    if tick == (stated or 1.0) and not counts_from_a_date(earliest):
        return counter, replace(times, seconds=numbers * tick, unit=tick)
    note = f"By the clock in {clock_name!r}, {name!r} counts in units of {tick:g} s."
    seconds = (numbers - earliest) * tick
    return counter, replace(times, seconds=seconds, unit=tick, zero=earliest, notes=(note,))


def _misfit(seconds: np.ndarray, other: np.ndarray) -> float:
    """The range of the difference between two columns of times, whatever their zeros."""
    difference = seconds - other
    return float(np.fmax.reduce(difference) - np.fmin.reduce(difference))


def _agree(seconds: np.ndarray, other: np.ndarray) -> bool:
    distinct = np.unique(other[np.isfinite(other)])
    if len(distinct) < 2:
        return False
    tick = np.median(np.diff(distinct))
    return bool(_misfit(seconds, other) <= tick + _CLOCK_DRIFT * np.ptp(distinct))
