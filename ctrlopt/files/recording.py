"""A log of any layout as a column for each signal, and the time of each row."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from . import historian
from .table import Table
from .time_columns import agreed_times, find_time_columns, own_time_columns, rising_columns
from .times import Times, is_clock, read_times, unit_in_seconds


class TimedTable(NamedTuple):
    """A table of signals with its times.

    Attributes:
        times: None if the table does not give them.
        time_name: The name of the column that they come from, or "".
        time_columns: The columns of `table` that are no signals, since they hold times.
    """

    table: Table
    times: Times | None
    time_name: str = ""
    time_columns: tuple[int, ...] = ()


def read_recording(
    table: Table, signals: Collection[int], time: int | None, unit: str | None, dt: float | None
) -> TimedTable:
    """The signals of a table, whether each has a column or a historian has listed them.

    Args:
        signals: Columns that are known to be signals.
        time, unit: The column of times and their unit, if the user has given them.
        dt: The sample period, which then replaces any column of times.
    """
    columns = find_time_columns(table, besides=signals)
    if dt is not None:
        notes = [f"The times come from dt, and not from {table.names[each]!r}." for each in columns]
        period = dt * unit_in_seconds(unit or "s")
        return TimedTable(table, _every(period, table, notes[:1]), "", tuple(columns))
    if own_columns := own_time_columns(table):
        return _with_own_times(table, own_columns, unit)
    if table.period is not None and time in (None, 0) and not _has_values(table, columns):
        return TimedTable(table, _every(table.period, table, []), "", (0, *columns))
    if time is not None:
        clocks = [column for column in columns if column != time and is_clock(table, column)]
        columns = [time, *clocks]
    if not columns and not table.has_header and signals:
        # Once the signals are given, a first column that rises can only be the time.
        columns = [column for column in rising_columns(table, besides=signals) if column == 0]
    if not columns:
        return TimedTable(table, None)

    column, times = agreed_times(table, columns, unit)
    name = table.names[column]
    listed = historian.tag_and_value_columns(table, columns, signals)
    if listed is None:
        return TimedTable(table, times, name, tuple(columns))
    tags = historian.from_rows(table, *listed, times)
    return TimedTable(tags, tags.times, name)


def _with_own_times(table: Table, columns: list[int], unit: str | None) -> TimedTable:
    tags = historian.from_columns(table, columns, read_times(table, columns, unit))
    return TimedTable(tags, tags.times, table.names[columns[0]])


def _has_values(table: Table, columns: list[int]) -> bool:
    """LabVIEW may leave its column of times empty."""
    return bool(columns) and any(table.sample(columns[0]))


def _every(period: float, table: Table, notes: list[str]) -> Times:
    return Times(period * np.arange(len(table)), notes=tuple(notes))
