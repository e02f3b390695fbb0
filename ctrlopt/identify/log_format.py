"""What a user may say about a log: its columns, its times, and the part of it that counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ctrlopt.core.checks import real_number, whole_number
from ctrlopt.files.times import ClockTime, Instant

Column = str | int
Stretch = tuple[Instant | None, Instant | None]

ROLES = ("time", "setpoint", "measurement", "control", "load")


@dataclass(frozen=True, kw_only=True)
class LogFormat:
    """How to read a log. A column is given by name, or by number from 1.

    Usual names, such as PV, SP and OP, need not be given.

    Args:
        control: The controller's output, which is the plant's input.
        load: A disturbance that is stepped on purpose.
        inputs: Further measured inputs.
        time_unit: That of a column of numbers, if the file does not say: us, ms, s, min, h or d.
        dt: The sample period, for a log without times. It is in seconds, or else in `time_unit`.
        window: The start and the end of the part to read: numbers as the time column has them, or
            clock times. None stands for the log's own start or end.
        leave_out: Such stretches in which the measurement is not to be used.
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

    def __post_init__(self) -> None:
        # One input or one stretch may be given without a list around it.
        inputs = [self.inputs] if isinstance(self.inputs, str | Real) else self.inputs
        object.__setattr__(self, "inputs", () if inputs is None else tuple(inputs))
        stretches = [self.leave_out] if _is_stretch(self.leave_out) else self.leave_out
        object.__setattr__(self, "leave_out", () if stretches is None else tuple(stretches))

        for option, column in self.given_columns():
            if not isinstance(column, str):
                whole_number(f"{option}, if it is no name,", column, least=1)
        if self.dt is not None:
            real_number("dt", self.dt, above=0)
            if self.time is not None:
                raise ValueError("Give time, or dt for a log without times, but not both.")
        if self.window is not None and not _is_stretch(self.window):
            raise ValueError(f"window must be (start, end); got {self.window!r}.")
        if not all(map(_is_stretch, self.leave_out)):
            raise ValueError(f"leave_out must be a list of (start, end); got {stretches!r}.")

    def given_columns(self) -> list[tuple[str, Column]]:
        """Each column that was given, with its role or with "inputs"."""
        by_role = [(role, getattr(self, role)) for role in ROLES]
        given = [(role, column) for role, column in by_role if column not in (None, "")]
        return given + [("inputs", column) for column in self.inputs]


def _is_stretch(value: Any) -> bool:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        return False
    return all(end is None or isinstance(end, Real | ClockTime) for end in value)
