"""The set-points and loads in a log, for a scenario that replays them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.files import Table, read_table
from ctrlopt.files.order import rows_in_time_order, without_ties
from ctrlopt.files.quality import bad_rows
from ctrlopt.files.recording import read_recording
from ctrlopt.files.times import Times, unit_in_seconds
from ctrlopt.identify.log_columns import ColumnFinder, expected_names, given_column, signal_columns
from ctrlopt.identify.log_format import Column, LogFormat
from ctrlopt.identify.log_rows import held_across_gaps

Columns = Column | Sequence[Column] | None

_ROLES = ("setpoint", "load")
# In a table with fewer rows, a time stands twice for a jump, and not because a clock is coarse.
_FEWEST_LOGGED_ROWS = 100


class Replay(NamedTuple):
    """Times from 0, each signal by its role with a row for each time, and what was assumed."""

    t: np.ndarray
    signals: dict[str, np.ndarray]
    notes: list[str]


def read_replay(source: Any, given: dict[str, Columns], model_time: str, **options: Any) -> Replay:
    """`Scenario.read` explains the arguments."""
    named = {role: _listed(columns) for role, columns in given.items() if columns is not None}
    every = [column for columns in named.values() for column in columns]
    layout = LogFormat(inputs=every, **options)
    unit = unit_in_seconds(model_time)
    names = [name for _, name in layout.given_columns() if isinstance(name, str)]
    table = read_table(source, [*names, *expected_names()], "The table", sheet=layout.sheet)
    table.allow_units_in_cells()
    time = given_column(table, layout.time, "time") if layout.time else None
    known = signal_columns(table, layout)
    table, times, _, time_columns = read_recording(table, known, time, layout.time_unit, layout.dt)
    if times is None:
        raise table.lacks("for the time", 'Name it, as in time="t", or give the period as dt.')

    columns = {role: [given_column(table, each, role) for each in named[role]] for role in named}
    columns = columns or _by_usual_names(table, time_columns)
    if clash := {*time_columns} & {each for found in columns.values() for each in found}:
        raise ValueError(f"{table.label}: {table.names[min(clash)]!r} is the time, not a signal.")
    rows = rows_in_time_order(times.seconds, table.place)
    signals = {
        role: np.column_stack([_values(table, column, rows) for column in found])
        for role, found in columns.items()
    }
    t, kept = _within_window(table, times, times.seconds[rows], layout)
    notes = [
        f"Its {role} is {' and '.join(repr(table.names[each]) for each in found)} of {table.label}."
        for role, found in columns.items()
    ]
    signals = {role: values[kept] for role, values in signals.items()}
    return Replay(t / unit, signals, [*notes, *table.notes, *times.notes])


def _listed(columns: Any) -> list[Column]:
    return list(columns) if isinstance(columns, list | tuple) else [columns]


def _by_usual_names(table: Table, besides: Sequence[int]) -> dict[str, list[int]]:
    finder = ColumnFinder(table, LogFormat(), _ROLES, besides)
    fix = 'Name the columns, as in setpoint="TIC1.SP" or load="Feed".'
    for role in _ROLES:
        if role not in finder.found and (rivals := finder.rivals(role)):
            names = " or ".join(repr(table.names[each]) for each in rivals)
            raise ValueError(f"{table.label}: the {role} may be {names}. {fix}")
    found = {role: [finder.found[role]] for role in _ROLES if role in finder.found}
    if not found:
        raise table.lacks("for a set-point or a load", fix)
    return found


def _values(table: Table, column: int, rows: np.ndarray) -> np.ndarray:
    """In these rows. One that is missing or marked as bad keeps the value before it."""
    values = table.signal(column)
    if (bad := bad_rows(table, column)) is not None:
        values = np.where(bad, np.nan, values)
    if not np.isfinite(values[rows]).any():
        raise ValueError(f"{table.label} has no time with a value of {table.names[column]!r}.")
    return held_across_gaps(values[rows])


def _within_window(
    table: Table, times: Times, t: np.ndarray, layout: LogFormat
) -> tuple[np.ndarray, np.ndarray]:
    """The times that count, and their indices. The values at the window's ends may be older."""
    if len(t) >= _FEWEST_LOGGED_ROWS:
        t = without_ties(t)
    first, last = layout.window or (None, None)
    try:
        start = t[0] if first is None else max(times.at(first), t[0])
        end = t[-1] if last is None else min(times.at(last), t[-1])
    except ValueError as error:
        raise ValueError(f"{table.label}, window ({first}, {last}): {error}.") from None
    if start >= end:
        part = " in the window" if layout.window else ""
        raise ValueError(f"{table.label} spans no time{part}. It runs {times.span()}.")
    kept = np.arange(np.searchsorted(t, start, side="right") - 1, np.searchsorted(t, end, "right"))
    if t[kept[-1]] < end:
        return np.append(t[kept].clip(start), end) - start, np.append(kept, kept[-1])
    return t[kept].clip(start) - start, kept
