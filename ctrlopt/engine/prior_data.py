"""Earlier evaluations, from arrays, a DataFrame or a file, matched to a space."""

from __future__ import annotations

import os
import warnings
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from ctrlopt.core.formatting import format_count
from ctrlopt.core.parameters import Choice, Parameter
from ctrlopt.core.space import Space
from ctrlopt.files import Table, read_table
from ctrlopt.files.numbers import is_missing, number
from ctrlopt.files.table import Columns

from .optuna_tables import rename_optuna_columns

MAX_ROWS = 1_000_000
CONSTRAINT_PREFIX = "constraint:"
METRIC_PREFIX = "metric:"
COST_NAMES = ("cost", "y", "fun", "objective", "loss", "value")
# The states of a saved history and of Optuna's trials. An unfinished row has no result, and says
# nothing about the space. The value of a pruned one is only that of an early step.
_UNFINISHED = ("pending", "abandoned", "running", "waiting")
_PRUNED = "pruned"
_FAILED = ("failed", "fail")
STATES = (*_UNFINISHED, _PRUNED, *_FAILED, "complete")
_SHOWN_ROWS = 5


@dataclass(frozen=True)
class Data:
    """Codes (n, parameters), costs (n,), and a column (n,) for each further figure."""

    codes: np.ndarray
    costs: np.ndarray
    constraints: dict[str, np.ndarray] = field(default_factory=dict)
    metrics: dict[str, np.ndarray] = field(default_factory=dict)
    stderr: np.ndarray | None = None

    def only(self, rows: np.ndarray) -> Data:
        return Data(
            self.codes[rows],
            self.costs[rows],
            {name: values[rows] for name, values in self.constraints.items()},
            {name: values[rows] for name, values in self.metrics.items()},
            None if self.stderr is None else self.stderr[rows],
        )

    def rows_beyond(self, codes: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The rows that are not among these. A row given twice and held once is new once."""
        if not len(costs):
            return np.arange(len(self.costs))
        held = Counter(_row_keys(codes, costs))
        rows = []
        for row, key in enumerate(_row_keys(self.codes, self.costs)):
            if held[key]:
                held[key] -= 1
            else:
                rows.append(row)
        return np.array(rows, dtype=int)


def read_data(data: Any, space: Space) -> Data:
    """Check `data`, given as `(X, y)`, a DataFrame or a path. A missing cost is a failure."""
    if isinstance(data, Data):
        return data
    if isinstance(data, str | os.PathLike) or hasattr(data, "items"):
        table = read_table(data, [*space.names, *COST_NAMES], "data", options=option_texts(space))
        rename_optuna_columns(table)
        finished, _, left_out = table_data(table, space)
        _warn_of(left_out)
        return finished
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError("data must be (X, y), a DataFrame or the path of a CSV file.")
    points, values = data
    costs = Columns("y of data", {"y": np.ravel(values)}).numbers([0])[:, 0]
    table = _table_of_points(points, len(costs), space)
    rows, left_out = _complete_rows(table, space, np.arange(len(costs)))
    _warn_of(left_out)
    return Data(read_codes(table, space, rows), costs[rows])


def option_texts(space: Space) -> list[str]:
    """The options of the space's choices, as a file spells them."""
    choices = [each for each in space.parameters.values() if isinstance(each, Choice)]
    return [str(option).strip() for choice in choices for option in choice.options]


def table_data(table: Table, space: Space) -> tuple[Data, np.ndarray, dict[int, str]]:
    """The finished evaluations, their rows, and the fault of each row that lacks a parameter."""
    # A parameter may be named "cost" or "state". A history then adds "_" to the other column.
    taken = parameter_columns(table, space)
    cost_column = table.find(*COST_NAMES, besides=taken)
    if cost_column is None:
        raise table.lacks("'cost'", "Give that name to the column of results.")
    constraint_columns = _prefixed_columns(table, CONSTRAINT_PREFIX, taken)
    results = table.numbers([cost_column, *constraint_columns.values()])  # The cost comes first.
    rows = np.arange(len(results))
    state_column = table.find("state", besides=taken)
    if state_column is not None:
        states = np.array([str(cell).strip().lower() for cell in table.cells(state_column)], str)
        results[np.isin(states, _FAILED)] = np.nan
        has_cost = np.isfinite(results[:, 0])
        rows = np.flatnonzero((has_cost | ~np.isin(states, _UNFINISHED)) & (states != _PRUNED))
    rows, left_out = _complete_rows(table, space, rows)
    constraints = dict(zip(constraint_columns, results[rows, 1:].T, strict=True))
    metric_columns = _prefixed_columns(table, METRIC_PREFIX, taken)
    metrics = {name: table.numbers([column])[rows, 0] for name, column in metric_columns.items()}
    stderr = _standard_errors(table, taken, rows)
    data = Data(read_codes(table, space, rows), results[rows, 0], constraints, metrics, stderr)
    return data, rows, left_out


def parameter_columns(table: Table, space: Space) -> list[int]:
    """Each parameter's column, in the space's order."""
    exact_matches = [table.names.index(name) for name in space.names if name in table.names]
    columns: list[int] = []
    for name in space.names:
        # With parameters K and k, the column of one must not stand in for the other.
        taken = [] if name in table.names else exact_matches + columns
        column = table.find(name, besides=taken)
        if column is None:
            raise table.lacks(repr(name), f"It needs one for each of {list(space.names)}.")
        columns.append(column)
    return columns


def read_codes(table: Table, space: Space, rows: np.ndarray) -> np.ndarray:
    """The codes (len(rows), parameters) of the points in these rows."""
    if len(rows) > MAX_ROWS:
        raise ValueError(f"{table.label} has {len(rows):,} rows; the limit is {MAX_ROWS:,}.")
    columns = parameter_columns(table, space)
    parameters = list(space.parameters.values())
    # Numbers are read in bulk. Only options and invalid numbers are then read cell by cell.
    codes = np.full((len(rows), len(parameters)), np.nan)
    numeric = [i for i, parameter in enumerate(parameters) if not isinstance(parameter, Choice)]
    if numeric:
        codes[:, numeric] = table.numbers([columns[i] for i in numeric])[rows]
    for i, (name, parameter) in enumerate(space.parameters.items()):
        unread = ~np.isfinite(codes[:, i])
        if not isinstance(parameter, Choice) and parameter.log:
            unread |= codes[:, i] <= 0
        if unread.any():
            codes[unread, i] = _read_cells(table, columns[i], rows[unread], name, parameter)
    return codes


def _complete_rows(
    table: Table, space: Space, rows: np.ndarray
) -> tuple[np.ndarray, dict[int, str]]:
    """Those of the rows that have every parameter, and what each of the others lacks."""
    faults = {}
    columns = parameter_columns(table, space)
    for column, (name, parameter) in zip(columns, space.parameters.items(), strict=True):
        for row in rows[_is_lacking(table, column, parameter)[rows]].tolist():
            faults[row] = f"{table.place(row)}: {name!r} has no value"
    if faults and len(faults) == len(rows):
        raise ValueError(f"{faults[min(faults)]}, and no row has a value for every parameter.")
    return rows[~np.isin(rows, list(faults))], dict(sorted(faults.items()))


def _is_lacking(table: Table, column: int, parameter: Parameter) -> np.ndarray:
    """Whether each cell is a missing value. For a choice, "n/a" or None may be an option."""
    if not isinstance(parameter, Choice):
        return np.isnan(table.column(column))
    texts = table.texts(column)
    cells = dict(zip(texts, table.cells(column), strict=True))
    lacking = set()
    for text in filter(is_missing, cells):
        try:
            _cell_code(parameter, cells[text])
        except ValueError:
            lacking.add(text)
    return np.array([text in lacking for text in texts], dtype=bool)


def _warn_of(left_out: dict[int, str]) -> None:
    if left_out:
        faults = "; ".join(islice(left_out.values(), _SHOWN_ROWS))
        rest = "; and so on" if len(left_out) > _SHOWN_ROWS else ""
        count = format_count(len(left_out), "row")
        warnings.warn(f"Left out {count} of the earlier data. {faults}{rest}.", stacklevel=2)


def _standard_errors(table: Table, taken: list[int], rows: np.ndarray) -> np.ndarray | None:
    column = table.find("stderr", besides=taken)
    if column is None:
        return None
    try:
        values = table.column(column)[rows]
    except ValueError:  # Text under this name is a program's error output.
        return None
    return np.where(np.isfinite(values), np.abs(values), np.nan)


def _prefixed_columns(table: Table, prefix: str, taken: list[int]) -> dict[str, int]:
    """The columns whose names start with the prefix, by the rest of the name."""
    return {
        name[len(prefix) :].strip(): column
        for column, name in enumerate(table.names)
        if name.lower().startswith(prefix) and column not in taken
    }


def _row_keys(codes: np.ndarray, costs: np.ndarray) -> list[bytes]:
    """For each evaluation, bytes that are equal if the point and the cost are."""
    costs = np.where(np.isfinite(costs), costs, np.inf)  # All failures count as the same cost.
    table = np.column_stack([codes, costs]) + 0.0  # Adding zero turns -0.0 into 0.0.
    return [row.tobytes() for row in table]


def _table_of_points(points: Any, count: int, space: Space) -> Table:
    """The X of `(X, y)`: an array, nested lists, a list of dicts, a dict or a DataFrame."""
    if isinstance(points, list | tuple) and points and all(hasattr(p, "keys") for p in points):
        points = {name: [point.get(name) for point in points] for name in points[0]}
    if hasattr(points, "columns") or isinstance(points, dict):
        points = _in_the_order_of(space, points)
    is_numeric = isinstance(points, np.ndarray) and points.dtype.kind in "iuf"
    # As objects, numbers that stand beside text stay numbers.
    points = np.asarray(points, dtype=None if is_numeric else object)
    size = len(space.names)
    if points.ndim == 1 and (size == 1 or not points.size):
        points = points.reshape(-1, size)
    if points.shape != (count, size):
        raise ValueError(
            f"data has {count} costs and the space {size} parameters, so X must "
            f"have shape {(count, size)}; got {points.shape}."
        )
    return Columns("X of data", dict(zip(space.names, points.T, strict=True)))


def _in_the_order_of(space: Space, named_columns: Any) -> Any:
    """The columns by name. If the user gave the parameters no names, their order may serve."""
    table = Columns("X of data", named_columns)
    if not space.keywords and any(table.find(name) is None for name in space.names):
        return named_columns
    columns = parameter_columns(table, space)
    return np.column_stack([table.cells(column).astype(object) for column in columns])


def _read_cells(
    table: Table, column: int, rows: np.ndarray, name: str, parameter: Parameter
) -> list[float]:
    """The codes of these cells, or an error that points at the first bad one."""
    cells = table.cells(column)[rows].tolist()
    code_of: dict[str, float] = {}  # By `repr`, since options may not be hashable.
    for row, cell in zip(rows.tolist(), cells, strict=True):
        if repr(cell) not in code_of:
            try:
                code_of[repr(cell)] = _cell_code(parameter, cell)
            except ValueError as error:
                raise ValueError(f"{table.place(row)}: {name!r} {error}") from None
    return [code_of[repr(cell)] for cell in cells]


def _cell_code(parameter: Parameter, cell: Any) -> float:
    try:
        return parameter.code(cell)
    except ValueError as refusal:
        try:  # A file may spell the option 2 as 2.0 or 2,0, and None as nothing.
            value = number(str(cell), "")
            return parameter.code(None if np.isnan(value) else value)
        except ValueError:
            raise refusal from None
