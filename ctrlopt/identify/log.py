"""A logged experiment: its signals by role, and its samples in the order of time.

Each column that is used has a role: "time", "setpoint", "measurement", "control" or "load".
"""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ctrlopt.files import Table, read_table
from ctrlopt.files.quality import bad_rows
from ctrlopt.files.recording import TimedTable, read_recording

from .log_columns import ColumnFinder, expected_names, given_column, signal_columns
from .log_format import Column, LogFormat, Stretch
from .log_hints import moving_columns, unsettled
from .log_rows import MIN_SAMPLES, LogRows

__all__ = ["MIN_SAMPLES", "Column", "Log", "LogFormat", "Stretch", "read_log"]


@dataclass(frozen=True)
class Log:
    """Signals by role, at rising times `t` in seconds from the first sample. All have shape (n,).

    Attributes:
        table: What the log was read from.
        columns: The name of the column that was taken for each role.
        usable: False where the measurement is left out, missing, of bad quality or merely held.
        has_control: False where the control is missing, and keeps its last value.
        inputs: Further measured inputs, by name.
        others: The remaining columns of numbers that move, by name.
        start: The time of the first sample on the file's own axis, in seconds.
        notes: What the reader has assumed.
        scan_period: That of a historian which has dropped samples, as `compression` finds it.
    """

    table: Table
    t: np.ndarray
    signals: dict[str, np.ndarray]
    columns: dict[str, str]
    usable: np.ndarray
    has_control: np.ndarray
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    others: dict[str, np.ndarray] = field(default_factory=dict)
    start: float = 0.0
    notes: tuple[str, ...] = ()
    scan_period: float | None = None

    @property
    def label(self) -> str:
        """What messages call the log."""
        return self.table.label

    @property
    def checksum(self) -> int:
        """Recognises a log that has been told before, whatever its file is called now."""
        return zlib.crc32(self.y.tobytes())

    @property
    def y(self) -> np.ndarray:
        """The measurement."""
        return self.signals["measurement"]


def read_log(
    source: Any, layout: LogFormat, roles: tuple[str, ...], *, keep_gaps: bool = False
) -> Log:
    """The log in a text file, a workbook, a DataFrame or a mapping of columns.

    Args:
        roles: The signals to read beside the measurement, if the log has them.
        keep_gaps: Read the log for a fit. It must have a control, keeps the rows that have inputs
            but no measurement, and has its `others`.
    """
    table, times, time_name, time_columns = _read_recording(source, layout)
    finder = ColumnFinder(table, layout, roles, besides=time_columns)
    needed = ("control", "measurement") if keep_gaps else ("measurement",)
    lacking = finder.lacking(needed)
    if times is None or lacking:
        raise unsettled(table, finder, lacking if times else ["time", *lacking])

    signals = _read_signals(table, finder.found, needed)
    inputs = _read_signals(table, {table.names[each]: each for each in finder.inputs})
    others = moving_columns(table, finder.left()) if keep_gaps else {}
    columns = {"time": time_name} if time_name else {}
    columns |= {role: table.names[finder.found[role]] for role in signals}
    y = signals.pop("measurement")
    if (bad := bad_rows(table, finder.found["measurement"])) is not None:
        y = np.where(bad, np.nan, y)

    rows = LogRows(table, times, layout, [y, *signals.values(), *inputs.values()])
    samples = rows.samples(y, columns["measurement"])
    notes = [*table.notes, *times.notes, *samples.notes]
    if "control" in signals:
        notes += rows.late_start(signals["control"], columns["control"])
    log = Log(
        table,
        samples.t,
        rows.held(signals) | {"measurement": samples.y},
        columns,
        samples.usable,
        rows.has_value(signals.get("control", y)),
        inputs=rows.held(inputs),
        others=rows.held({table.names[column]: values for column, values in others.items()}),
        start=samples.start,
        notes=tuple(notes),
    )
    return log if keep_gaps else _only_rows(log, samples.measured)


def _read_recording(source: Any, layout: LogFormat) -> TimedTable:
    given_names = [name for _, name in layout.given_columns() if isinstance(name, str)]
    table = read_table(source, [*given_names, *expected_names()], "The log", sheet=layout.sheet)
    table.allow_units_in_cells()
    signals = signal_columns(table, layout)
    time = given_column(table, layout.time, "time") if layout.time else None
    if time is not None and time in signals:
        raise ValueError(f"{table.label}: {table.names[time]!r} is given as the time and a signal.")
    return read_recording(table, signals, time, layout.time_unit, layout.dt)


def _read_signals(
    table: Table, columns: Mapping[str, int], needed: Collection[str] | None = None
) -> dict[str, np.ndarray]:
    """The columns that have values. Those that are `needed`, by default all, must have some."""
    signals = {}
    for key, column in columns.items():
        values = table.signal(column)
        if np.isfinite(values).any():
            signals[key] = values
        elif needed is None or key in needed:
            raise ValueError(
                f"{table.label} has 0 times with a value of {table.names[column]!r}; "
                f"at least {MIN_SAMPLES} are needed."
            )
    return signals


def _only_rows(log: Log, kept: np.ndarray) -> Log:
    if kept.all():
        return log
    signals = {role: values[kept] for role, values in log.signals.items()}
    inputs = {name: values[kept] for name, values in log.inputs.items()}
    return replace(
        log,
        t=log.t[kept],
        signals=signals,
        inputs=inputs,
        usable=log.usable[kept],
        has_control=log.has_control[kept],
    )
