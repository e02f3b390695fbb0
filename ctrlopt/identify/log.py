"""A logged experiment: which column is which, and its samples in the order of time.

Each column that is used has a role: "time", "setpoint", "measurement", "control" or "load".
"""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np

from ctrlopt.files import Table, read_table

Column = str | int
Instant = float | str | datetime | None
Stretch = tuple[Instant, Instant]

MIN_SAMPLES = 10
# Each role's usual names, the most telling first.
_USUAL_NAMES = {
    "time": "time timestamp datetime t elapsed elapsed_time seconds zeit zeitstempel uhrzeit date",
    "setpoint": "setpoint sp sv r ref reference target sollwert soll",
    "measurement": "measurement pv y process_value process_variable measured actual istwert ist",
    "control": "control u op mv co cv control_output controller_output control_signal input "
    "stellwert stellgröße",
    "load": "load disturbance d",
}
# These say what is measured or moved, not its role, so one counts only if it stands alone.
_QUANTITIES = {
    "measurement": "temperature temp temperatur level pressure flow speed position angle",
    "control": "heater valve power duty pwm voltage heizung",
}
# Rows may be a little out of order. A step back of more sample periods than this is a new run.
_MAX_PERIODS_BACK = 10
# Two rows of one instant are set apart by about this share of the sample period.
_TIE_BREAK = 1e-6


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    """How to read a log. A column is given by name, or by number from 1.

    Args:
        control: The controller's output, which is the plant's input.
        load: A disturbance that is stepped on purpose.
        inputs: Further measured inputs.
        time_unit: That of a column of numbers, if the file does not say: ms, s, min, h or d.
        dt: The sample period of a log without times.
        window: The start and the end of the part to read, in the log's own times.
        leave_out: Stretches in which the measurement is not to be used.
        sheet: That of a workbook, by name or by number from 1.
    """

    time: Column | None = None
    setpoint: Column | None = None
    measurement: Column | None = None
    control: Column | None = None
    load: Column | None = None
    inputs: Sequence[Column] = ()
    time_unit: str | None = None
    dt: float | None = None
    window: Stretch | None = None
    leave_out: Sequence[Stretch] = ()
    sheet: str | int | None = None

    def given_names(self) -> dict[str, Column]:
        """The names that were given, by role."""
        return {role: getattr(self, role) for role in _USUAL_NAMES if getattr(self, role)}


@dataclass(frozen=True)
class Log:
    """Signals by role, at rising times `t` in seconds from the first sample. All have shape (n,).

    Attributes:
        table: What the log was read from.
        columns: The name of the column that was taken for each role.
        usable: False where the measurement is left out, missing, of bad quality or merely held.
        inputs: Further measured inputs, by name.
        others: The remaining columns of numbers that move, by name.
        start: The time of the first sample on the file's own axis, in seconds.
        notes: What the reader has assumed.
    """

    table: Table
    t: np.ndarray
    signals: dict[str, np.ndarray]
    columns: dict[str, str]
    usable: np.ndarray
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    others: dict[str, np.ndarray] = field(default_factory=dict)
    start: float = 0.0
    notes: tuple[str, ...] = ()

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


def expected_names() -> list[str]:
    """The names by which the header of a log is recognised."""
    return " ".join([*_USUAL_NAMES.values(), *_QUANTITIES.values(), "output"]).split()


def read_log(
    source: Any, layout: LogFormat, roles: tuple[str, ...], *, keep_gaps: bool = False
) -> Log:
    """The log in a CSV file, DataFrame or mapping. Rows without a time are dropped.

    Args:
        roles: The signals to read beside the measurement, if the log has them.
        keep_gaps: Keep the rows that have no measurement, since the inputs go on in them.
    """
    given_names = layout.given_names()
    table = read_table(source, [*map(str, given_names.values()), *expected_names()], "The log")
    roles = roles if layout.dt else ("time", *roles)
    columns = _ColumnFinder(table, roles).find_all(given_names)
    names = {role: table.names[column] for role, column in columns.items()}
    taken = list(columns.values())
    inputs = [_given_column(table, name, "inputs") for name in layout.inputs]

    if layout.dt:
        t = layout.dt * np.arange(len(table.cells(columns["measurement"])))
    else:
        date_column = table.find("date", "datum", besides=taken)
        t = table.seconds(columns.pop("time"), layout.time_unit, date_column)
    rows = _rows_in_time_order(t, table)
    rows = rows[_within(t[rows], layout.window or (None, None))]
    t = t[rows]
    y = table.numbers([columns.pop("measurement")])[rows, 0]
    measured = np.isfinite(y)
    usable = measured.copy()
    for stretch in layout.leave_out:
        usable &= ~_within(t, stretch)
    if np.count_nonzero(usable) < MIN_SAMPLES or t[-1] == t[0]:
        raise ValueError(
            f"{table.label} has {len(np.unique(t[usable]))} times with a value of "
            f"{names['measurement']!r}; at least {MIN_SAMPLES} are needed."
        )
    start = float(t[0])
    t = _without_ties(t - start)
    y[~measured] = np.interp(t[~measured], t[measured], y[measured])
    kept = slice(None) if keep_gaps else measured

    def held(named: dict[str, int]) -> dict[str, np.ndarray]:
        values = {name: table.numbers([column])[rows, 0] for name, column in named.items()}
        return {k: _held_across_gaps(v)[kept] for k, v in values.items() if np.isfinite(v).any()}

    others: dict[str, np.ndarray] = {}
    for column, name in enumerate(table.names):
        if keep_gaps and name and column not in taken + inputs:
            with suppress(ValueError):
                others |= held({name: column})
    return Log(
        table,
        t[kept],
        held(columns) | {"measurement": y[kept]},
        names,
        usable[kept],
        inputs=held({table.names[column]: column for column in inputs}),
        others={name: values for name, values in others.items() if np.ptp(np.diff(values))},
        start=start,
    )


def _within(t: np.ndarray, stretch: Any) -> np.ndarray:
    start, end = stretch
    return (t >= (-np.inf if start is None else start)) & (t <= (np.inf if end is None else end))


def _given_column(table: Table, name: Column, role: str) -> int:
    if isinstance(name, int):
        column = name - 1 if 1 <= name <= len(table.names) else None
    else:
        column = table.find(name, tags=True)
    if column is None:
        raise table.lacks(repr(name), f"Correct the name given for {role}.")
    return column


class _ColumnFinder:
    """Gives each role a column of its own, going from the surest sign to the weakest."""

    def __init__(self, table: Table, optional_roles: Sequence[str]) -> None:
        self._table = table
        self._roles = (*optional_roles, "measurement")
        self._found: dict[str, int] = {}

    def find_all(self, given_names: dict[str, Column]) -> dict[str, int]:
        """The column of each role that has one. The time and the measurement must."""
        for role in self._roles:
            if role in given_names:
                self._found[role] = _given_column(self._table, given_names[role], role)
        for role, names in _USUAL_NAMES.items():
            self._take_first(role, names.split())
        for role, names in _QUANTITIES.items():
            self._take_if_alone(role, names.split())
        # "Output" is the plant's in a textbook and the controller's on a PLC. It is the
        # measurement if no other column is left for that, and otherwise the control.
        self._take_last_column_left("measurement")
        if "measurement" in self._found:
            self._take_first("control", ["output", "out"])
        for role in ("time", "measurement"):
            if self._needs(role):
                raise self._table.lacks(f"for the {role}", f'Give its name, as in {role} = "...".')
        return self._found

    def _take_first(self, role: str, names: list[str]) -> None:
        column = self._free_column(*names) if self._needs(role) else None
        if column is not None:
            self._found[role] = column

    def _take_if_alone(self, role: str, names: list[str]) -> None:
        if self._needs(role) and len({self._free_column(name) for name in names} - {None}) == 1:
            self._take_first(role, names)

    def _take_last_column_left(self, role: str) -> None:
        named = {column for column, name in enumerate(self._table.names) if name}
        left = named - set(self._found.values())
        if self._needs(role) and len(left) == 1:
            self._found[role] = left.pop()

    def _needs(self, role: str) -> bool:
        return role in self._roles and role not in self._found

    def _free_column(self, *names: str) -> int | None:
        return self._table.find(*names, tags=True, besides=list(self._found.values()))


def _rows_in_time_order(t: np.ndarray, table: Table) -> np.ndarray:
    """The rows that have a time, earliest first."""
    rows = np.flatnonzero(np.isfinite(t))
    steps = np.diff(t[rows])
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):  # Historians list newest first.
        rows = rows[::-1]
        steps = np.diff(t[rows])
    if (steps > 0).any():
        period = np.median(steps[steps > 0])
        jumps_back = np.flatnonzero(steps < -_MAX_PERIODS_BACK * period)
        if len(jumps_back):
            jump = jumps_back[0]
            raise ValueError(
                f"{table.place(int(rows[jump + 1]))}: the time jumps back by "
                f"{-steps[jump]:g} s. If the file holds several runs, split it."
            )
    return rows[np.argsort(t[rows], kind="stable")]


def _held_across_gaps(values: np.ndarray) -> np.ndarray:
    """Each gap takes the value before it, and a gap at the start takes the first value.

    Some loggers write a set-point or an output only when it changes.
    """
    known = np.isfinite(values)
    own_row = np.where(known, np.arange(len(values)), known.argmax())
    last_known_row = np.maximum.accumulate(own_row)
    return values[last_known_row]


def _without_ties(t: np.ndarray) -> np.ndarray:
    """Times that rise strictly, from sorted times that may repeat.

    A clock that is coarser than the sampling gives several samples one time. They are spread evenly
    over that tick of the clock.
    """
    ticks, first_rows, counts = np.unique(t, return_index=True, return_counts=True)
    if len(ticks) == len(t):
        return t
    usual_length = np.median(np.diff(ticks))
    lengths = np.minimum(np.diff(ticks, append=np.inf), usual_length)
    # If repeats are rare, each is one sample written twice, or the two sides of a jump.
    if np.median(counts) < 2:
        lengths = _TIE_BREAK * lengths
    place_in_tick = np.arange(len(t)) - np.repeat(first_rows, counts)
    return t + place_in_tick * np.repeat(lengths / counts, counts)
