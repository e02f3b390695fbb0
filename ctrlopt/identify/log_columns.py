"""Which column of a log has which role: by the user's word, or else by its name."""

import re
from collections.abc import Collection

import numpy as np

from ctrlopt.files import Table
from ctrlopt.files.historian import TAG_NAMES, TAG_NUMBER_NAMES
from ctrlopt.files.names import matches
from ctrlopt.files.numbers import is_missing
from ctrlopt.files.quality import quality_columns
from ctrlopt.files.time_columns import TIME_NAMES

from .log_format import Column, LogFormat

# Each role's usual names, the most telling first.
_USUAL_NAMES = {
    "setpoint": "setpoint sp sv r ref reference target sollwert soll",
    "measurement": "measurement pv y process_value process_variable measured actual istwert ist "
    "regelgröße",
    "control": "control u op mv co cv control_output controller_output control_signal input "
    "stellwert stellgröße",
    "load": "load disturbance d",
}
# These say what is measured or moved, not its role, so one counts only if it stands alone.
QUANTITIES = {
    "measurement": "temperature temp temperatur level pressure flow speed position angle",
    "control": "heater valve power duty pwm voltage heizung",
}
# The "TIC101." of "TIC101.PV".
_LOOP = re.compile(r".*[\s._/:\\]")


def expected_names() -> list[str]:
    """The names by which the header of a log is recognised."""
    signals = " ".join([*_USUAL_NAMES.values(), *QUANTITIES.values(), "output"]).split()
    tags = [name for name in (*TAG_NAMES, *TAG_NUMBER_NAMES) if "tag" in name]
    return [*TIME_NAMES, "date", *signals, *tags]


def column_of(table: Table, column: Column) -> int | None:
    """A column by name, or by number from 1. Digits are a number unless they are a name."""
    if isinstance(column, str):
        found = table.find(column, tags=True)
        if found is not None or not column.strip().isdecimal():
            return found
    number = int(column)
    return number - 1 if 1 <= number <= len(table.names) else None


def given_column(table: Table, column: Column, option: str) -> int:
    """Like `column_of`, but the column must exist."""
    found = column_of(table, column)
    if found is None and not table.has_header:
        raise ValueError(
            f"{table.label} has no header. Give {option} as a number from 1 to "
            f"{len(table.names)}; got {column!r}."
        )
    if found is None:
        raise table.lacks(repr(column), f"Correct the name given for {option}.")
    return found


def signal_columns(table: Table, layout: LogFormat) -> set[int]:
    """The columns that are surely signals: those given as such, and any with a name such as PV."""
    given = (column for option, column in layout.given_columns() if option != "time")
    columns = {column_of(table, column) for column in given}
    for name in _USUAL_NAMES["measurement"].split():
        columns.update(matches(table.names, name))
    return {column for column in columns if column is not None}


class ColumnFinder:
    """Gives each role a column of its own, going from the surest sign to the weakest.

    Args:
        roles: Those to find beside the measurement.
        besides: Columns that have no role, unless the user gives them one.

    Attributes:
        found: The column of each role that the names settle.
        inputs: The columns of the further inputs.
    """

    def __init__(
        self, table: Table, layout: LogFormat, roles: Collection[str], besides: Collection[int]
    ) -> None:
        self._table = table
        self._roles = {*roles, "measurement"}
        self._besides = {*besides, *quality_columns(table)}
        self.found: dict[str, int] = {}
        self.inputs: list[int] = []
        self._rivals: dict[str, list[int]] = {}
        self._take_given(layout)
        # The measurement comes first, since its tag shows which loop is meant.
        for role in ("measurement", "setpoint", "control", "load"):
            self._take_first(role, self._usual_names(role))
        for role, names in QUANTITIES.items():
            self._take_if_alone(role, names.split())
        # "Output" is the plant's in a textbook and the controller's on a PLC. It is the
        # measurement if no other column is left for that, and otherwise the control.
        self._take_last_column_left("measurement")
        if "measurement" in self.found:
            self._take_first("control", ["output", "out"])
        if not (layout.control or layout.measurement):
            self._doubt_the_controllers_names()

    def lacking(self, needed: Collection[str]) -> list[str]:
        """The roles that are needed and have no column, and those with several to choose from."""
        return [role for role in dict.fromkeys([*needed, *self._rivals]) if role not in self.found]

    def rivals(self, role: str) -> list[int]:
        """The columns whose names all suit a role, which therefore has none."""
        return self._rivals.get(role, [])

    def left(self) -> list[int]:
        """The named columns that have no role."""
        return [column for column, name in enumerate(self._free_names()) if name]

    def distance_from_setpoint(self, column: int) -> float:
        """The usual one. A measurement follows its set-point."""
        gaps = np.abs(self._table.signal(column) - self._table.signal(self.found["setpoint"]))
        gaps = gaps[np.isfinite(gaps)]
        return float(np.median(gaps)) if len(gaps) else np.inf

    def _doubt_the_controllers_names(self) -> None:
        """Arduino's and Siemens' PIDs call the measurement "Input", and the control "Output"."""
        if not {"setpoint", "control", "measurement"} <= set(self.found):
            return
        control = self.found["control"]
        measurement = self.found["measurement"]
        is_input = control in matches(self._table.names, "input", tags=True)
        is_output = measurement in matches(self._table.names, "output", tags=True)
        distance = self.distance_from_setpoint
        if is_input and is_output and distance(control) < distance(measurement):
            del self.found["control"], self.found["measurement"]
            self._rivals |= {"control": [measurement], "measurement": [control]}

    def _take_given(self, layout: LogFormat) -> None:
        options: dict[int, str] = {}
        for option, name in layout.given_columns():
            if option not in (*self._roles, "inputs"):
                continue
            column = given_column(self._table, name, option)
            if column in options:
                raise ValueError(
                    f"{self._table.label}: {self._table.names[column]!r} is given for both "
                    f"{options[column]} and {option}. Its columns are {self._table.names}."
                )
            options[column] = option
            if option == "inputs":
                self.inputs.append(column)
            else:
                self.found[option] = column

    def _usual_names(self, role: str) -> list[str]:
        names = _USUAL_NAMES[role].split()
        # Beside P or I, the column D is the controller's derivative term.
        has_terms = any(matches(self._table.names, term) for term in ("p", "i"))
        return [name for name in names if name != "d" or not has_terms]

    def _take_first(self, role: str, names: list[str]) -> None:
        if not self._needs(role):
            return
        free = self._free_names()
        by_name = (matches(free, name, tags=tags) for tags in (False, True) for name in names)
        columns = next(filter(None, by_name), [])
        if len(columns) > 1 and "measurement" in self.found:
            loop = self._loop(self.found["measurement"])
            columns = [column for column in columns if self._loop(column) == loop] or columns
        if len(columns) == 1:
            self.found[role] = columns[0]
        elif columns:
            self._rivals[role] = columns

    def _take_if_alone(self, role: str, names: list[str]) -> None:
        free = self._free_names()
        columns = {column for name in names for column in matches(free, name, tags=True)}
        if self._needs(role) and len(columns) == 1:
            self.found[role] = columns.pop()

    def _take_last_column_left(self, role: str) -> None:
        if not self._needs(role):
            return
        left = [column for column in self.left() if not self._is_empty(column)]
        if len(left) == 1:
            self.found[role] = left[0]

    def _needs(self, role: str) -> bool:
        return role in self._roles and role not in self.found and role not in self._rivals

    def _free_names(self) -> list[str]:
        taken = {*self._besides, *self.found.values(), *self.inputs}
        return ["" if column in taken else name for column, name in enumerate(self._table.names)]

    def _loop(self, column: int) -> list[str]:
        return _LOOP.findall(re.sub(r"\s*[\[(].*", "", self._table.names[column]))

    def _is_empty(self, column: int) -> bool:
        starts_empty = all(is_missing(str(cell)) for cell in self._table.sample(column))
        return starts_empty and all(map(is_missing, set(self._table.texts(column))))
