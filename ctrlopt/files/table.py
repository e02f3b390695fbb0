"""A table whose columns are found by name, whether it came from a file or a DataFrame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from .names import matches, split_unit
from .numbers import (
    SWITCH_WORDS,
    UnreadableCell,
    is_missing,
    looks_numeric,
    parse_column,
    unit_of_cells,
)

if TYPE_CHECKING:
    from pandas import DataFrame, DatetimeIndex

# This many cells of a column in memory show what kind of column it is.
SAMPLE_ROWS = 50
# A message shows no more than this.
_SHOWN_COLUMNS = 30
_SHOWN_NAME_LENGTH = 40
_SHOWN_CELL_LENGTH = 60


class Table(ABC):
    """Columns by position, and the words with which an error points at a cell.

    Attributes:
        label: The file's name, or what the caller calls the table.
        names: Each column's name; "" if it has none.
        units: Each column's unit, from its name or from a row of units; "" if it has none.
        preamble: The lines of a file above its header.
        has_header: Without one, the names are "column 1", "column 2" and so on.
        period: The sample period in seconds, if an instrument's header states it.
        notes: What had to be assumed in reading the table.
    """

    preamble = ""
    has_header = True
    period: float | None = None

    def __init__(self, label: str, names: Sequence[Any], units: Sequence[str] = ()) -> None:
        self.label = label
        self.notes: list[str] = []
        self.names = [str(name).strip() for name in names]
        self.units = [
            split_unit(name)[1] or unit.strip(" []()")
            for name, unit in zip_longest(self.names, units[: len(names)], fillvalue="")
        ]
        self._allows_units = False

    def __len__(self) -> int:
        return len(self.cells(0))

    @abstractmethod
    def cells(self, column: int) -> np.ndarray:
        """The column as it stands, shape (rows,). The cells of a file are always text."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a row is, for a message."""

    def find(self, *names: str, tags: bool = False, besides: Sequence[int] = ()) -> int | None:
        """The column with the first of these names that occurs, in any letter case.

        Args:
            tags: If no column has one of the names, accept one that ends in it, as TIC101.PV does.
            besides: Columns that are taken already.
        """
        free = ["" if column in besides else name for column, name in enumerate(self.names)]
        column = self._first_match(free, names, tags=False)
        if column is None and tags:
            column = self._first_match(free, names, tags=True)
        return column

    def lacks(self, what: str, fix: str) -> ValueError:
        """The error for a column that is not there."""
        if not self.has_header:
            return ValueError(
                f"{self.label} has no header, and so no column {what}. Add a first row that "
                f"names its {len(self.names)} columns."
            )
        names = [name[:_SHOWN_NAME_LENGTH] for name in self.names[:_SHOWN_COLUMNS] if name]
        return ValueError(f"{self.label} has no column {what}; its columns are {names}. {fix}")

    def allow_units_in_cells(self) -> None:
        """From now on, read "20.5 °C" as a number, and take its unit for the column's."""
        self._allows_units = True
        for column in range(len(self.names)):
            if unit := unit_of_cells(list(map(str, self.sample(column)))):
                self.units[column] = unit

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Shape (rows, columns), with NaN where a value is missing."""
        return np.column_stack([self.column(column) for column in columns])

    def column(self, column: int) -> np.ndarray:
        """Shape (rows,), with NaN where a value is missing. It may be the table's own array."""
        return self._parsed(column, self.cells(column))

    def signal(self, column: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Like `column`, for all rows or for these, but words such as on and off are 1 and 0."""
        if rows is None or self._is_converted(column):
            with suppress(ValueError):
                return self.column(column) if rows is None else self.column(column)[rows]
        texts = self.texts(column, rows)
        digits = [SWITCH_WORDS.get(text.strip().casefold(), text) for text in texts]
        return self._parsed(column, np.array(digits, dtype=object), rows)

    def texts(self, column: int, rows: np.ndarray | None = None) -> list[str]:
        """The cells as text, in all rows or in these."""
        cells = self.cells(column)
        return list(map(str, cells if rows is None else cells[rows]))

    def datetimes(self, column: int) -> DatetimeIndex | None:
        """The column, if it holds datetimes that need no parsing."""
        return None

    def frame(self) -> DataFrame:
        """The named columns: as numbers where most cells are numbers, and otherwise as text."""
        import pandas as pd

        columns = {}
        for column, name in enumerate(self.names):
            if name:
                read = self.column if self.is_mostly_numeric(column) else self.cells
                columns[name] = read(column)
        return pd.DataFrame(columns)

    def sample(self, column: int) -> np.ndarray:
        """The column's first cells."""
        return self.cells(column)[:SAMPLE_ROWS]

    def is_mostly_numeric(self, column: int) -> bool:
        """An empty column counts as numbers that are all missing."""
        texts = self._bare([str(cell).strip() for cell in self.sample(column)])
        filled = [text for text in texts if not is_missing(text)]
        if not filled:
            return set(texts) <= {"", "nan"}
        return sum(map(looks_numeric, filled)) > len(filled) / 2

    def cell_error(self, column: int, error: UnreadableCell) -> ValueError:
        """The error that points at a cell which cannot be read."""
        cell = str(self.cells(column)[error.row])[:_SHOWN_CELL_LENGTH]
        place = f"{self.place(error.row)}, column {self.names[column]!r}"
        return ValueError(f"{place}: {cell!r} {error.fault}")

    def _is_converted(self, column: int) -> bool:
        """Whether the column holds numbers already, and no text that would have to be parsed."""
        return self.cells(column).dtype.kind in "biuf"

    def _decimal_mark(self) -> str:
        """The mark for a column that does not show its own."""
        return ""

    def _first_match(self, columns: list[str], names: Sequence[str], *, tags: bool) -> int | None:
        for name in names:
            found = matches(columns, name, tags=tags)
            if len(found) > 1:
                raise ValueError(
                    f"{self.label} has several columns that may be {name!r}: "
                    f"{[self.names[i] for i in found]}. Give the full name, or rename one."
                )
            if found:
                return found[0]
        return None

    def _bare(self, texts: list[str]) -> list[str]:
        """Without the unit that the first ones share. Any other unit stays, and so is refused."""
        unit = unit_of_cells(texts[:SAMPLE_ROWS]) if self._allows_units else ""
        return [text.strip().removesuffix(unit).rstrip() for text in texts] if unit else texts

    def _parsed(self, column: int, cells: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The numbers in these cells, which stand in all rows of the column or in `rows`."""
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        texts = self._bare(list(map(str, cells.tolist())))
        try:
            return parse_column(texts, self._decimal_mark())
        except UnreadableCell as error:
            row = error.row if rows is None else int(rows[error.row])
            raise self.cell_error(column, UnreadableCell(row, error.fault)) from None


class Columns(Table):
    """A DataFrame, or a mapping from names to arrays."""

    def __init__(self, label: str, columns: Mapping[Any, Any]) -> None:
        named = list(columns.items())
        # A DataFrame's index is a column too, if it has a name or holds times.
        index = getattr(columns, "index", None)
        if index is not None and (index.name is not None or index.dtype.kind in "mM"):
            index_name = index.name or "time"
            if index_name not in columns:
                named.append((index_name, index))
        super().__init__(label, [name for name, _ in named])
        # An array of datetimes with a zone would be slow objects, so those stay as they are.
        self._columns = [each if _has_zone(each) else np.asarray(each) for _, each in named]
        shapes = {column.shape for column in self._columns}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise ValueError(
                f"The columns of {label} must be flat and equally long; got shapes {shapes}."
            )

    def cells(self, column: int) -> np.ndarray:
        return np.asarray(self._columns[column])

    def sample(self, column: int) -> np.ndarray:
        values = self._columns[column]
        return np.asarray(values.take(np.arange(min(len(values), SAMPLE_ROWS))))

    def datetimes(self, column: int) -> DatetimeIndex | None:
        import pandas as pd

        values = self._columns[column]
        return pd.DatetimeIndex(values) if values.dtype.kind == "M" else None

    def place(self, row: int) -> str:
        return f"{self.label}, row {row + 1}"


def _has_zone(values: Any) -> bool:
    return getattr(getattr(values, "dtype", None), "tz", None) is not None
