"""A table whose columns are found by name, whether it came from a file or a DataFrame."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import clock
from .names import matches, split_unit
from .numbers import decimal_marks, is_value, number

if TYPE_CHECKING:
    from pandas import DataFrame

SECONDS = {
    name: seconds
    for seconds, names in {
        1e-9: "ns",
        1e-6: "us µs μs microseconds",
        1e-3: "ms msec millis milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        clock.DAY: "d day days",
    }.items()
    for name in names.split()
}
# Spreadsheets count days from 1900. These are the years 2000 to 2100.
_SERIAL_DATES = (36_526, 73_051)
_DATE = re.compile(r":|\d[-/]\d|\.\d\d?\.")


class Table:
    """Columns by position, and the words with which an error points at a cell.

    Attributes:
        label: The file's name, or what the caller calls the table.
        units: Each column's unit, from its name or from a row of units; "" if it has none.
        preamble: The lines of a file above its header.
    """

    preamble = ""

    def __init__(self, label: str, names: Sequence[Any], units: Sequence[str] = ()) -> None:
        self.label = label
        self.names = [str(name).strip() for name in names]
        below = [*units, *[""] * len(names)]
        self.units = [
            split_unit(name)[1] or unit.strip(" []()")
            for name, unit in zip(self.names, below, strict=False)
        ]

    def cells(self, column: int) -> np.ndarray:
        """The column as it stands."""
        raise NotImplementedError

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"{self.label}, row {row + 1}"

    def find(self, *names: str, tags: bool = False, besides: Sequence[int] = ()) -> int | None:
        """The column with the first of these names that occurs, in any letter case."""
        free = ["" if i in besides else name for i, name in enumerate(self.names)]
        for loosely in (False, True)[: 1 + tags]:
            for name in names:
                found = matches(free, name, tags=loosely)
                if len(found) > 1:
                    raise ValueError(
                        f"{self.label} has several columns that may be {name!r}: "
                        f"{[self.names[i] for i in found]}. Give the full name, or rename one."
                    )
                if found:
                    return found[0]
        return None

    def lacks(self, what: str, fix: str) -> ValueError:
        """The error for a column that is not there."""
        names = [name[:40] for name in self.names[:30] if name]
        return ValueError(f"{self.label} has no column {what}; its columns are {names}. {fix}")

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Shape (rows, columns), with NaN where a value is missing."""
        return np.column_stack([self._numbers(column) for column in columns])

    def seconds(self, column: int, unit: str | None = None, date: int | None = None) -> np.ndarray:
        """A column of times or timestamps, in seconds. `date` is a column with their dates."""
        if unit is not None and unit.lower() not in SECONDS:
            raise ValueError(f"time_unit must be us, ms, s, min, h or d; got {unit!r}.")
        sample = self._sample(column)
        if sample.dtype.kind in "mM":
            times = self.cells(column)
            return (times - times[~np.isnat(times)][:1]) / np.timedelta64(1, "s")
        if any(":" in str(cell) for cell in sample):
            return self._clock(column, date)
        times = self.numbers([column])[:, 0]
        if scale := SECONDS.get((unit or self.units[column]).lower()):
            return times * scale
        if len(known := times[np.isfinite(times)]) < 2:
            return times
        if _SERIAL_DATES[0] < known[0] < _SERIAL_DATES[1] and np.ptp(known) < 0.01 * len(known):
            raise ValueError(
                f"{self.label}: {self.names[column]!r} starts at {known[0]:.5f}, which may be a "
                "spreadsheet date or seconds. Set the time unit to 'd' or 's'."
            )
        # Unix time is about 1e9 s, so its size shows whether it is in ms, µs or ns.
        return times / 1000.0 ** np.searchsorted([1e12, 1e15, 1e18], known[0])

    def frame(self) -> DataFrame:
        """The named columns: as numbers where most cells are numbers, and otherwise as text."""
        import pandas as pd

        def typed(column: int) -> np.ndarray:
            sample = [text for cell in self._sample(column) if (text := str(cell).strip())]
            numeric = [is_value(text) and not _DATE.search(text) for text in sample]
            return (
                self.numbers([column])[:, 0] if np.mean(numeric or 1) > 0.5 else self.cells(column)
            )

        return pd.DataFrame({name: typed(i) for i, name in enumerate(self.names) if name})

    def _sample(self, column: int) -> np.ndarray:
        return self.cells(column)[:50]

    def _decimal_mark(self) -> str:
        """The mark for a column that does not show its own."""
        return ""

    def _numbers(self, column: int) -> np.ndarray:
        cells = self.cells(column)
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        texts = [str(cell) for cell in cells.tolist()]
        mark = decimal_marks(texts) or self._decimal_mark()
        values = np.empty(len(texts))
        point = mark if mark in (".", ",") else "."
        other = "," if point == "." else "."
        for row, text in enumerate(texts):
            try:
                if mark != ".," and other not in text:
                    values[row] = float(text.replace(point, "."))
                    continue
            except ValueError:
                pass
            try:
                values[row] = number(text, mark)
            except ValueError as error:
                raise self._bad_cell(row, column, str(error)) from None
        return values

    def _clock(self, column: int, date: int | None) -> np.ndarray:
        stamps = self._stamps(column)
        if date is not None and len(str(stamps[0]).split(":")[0]) <= 2:
            stamps = np.where(stamps == "", "", self._stamps(date) + " " + stamps)
        try:
            return clock.elapsed(stamps)
        except clock.BadStamp as error:
            fault = "is not a time such as 10:05:07.3 or 2026-03-04 10:05:07."
            raise self._bad_cell(error.args[0], column, fault) from None

    def _stamps(self, column: int) -> np.ndarray:
        cells = self.cells(column)
        size = max(map(len, map(str, cells.tolist())), default=1)
        stamps = np.strings.strip(cells.astype(f"U{min(size, clock.MAX_WIDTH)}"))
        stamps[np.isin(stamps, ("nan", "NaT", "None"))] = ""
        return stamps

    def _bad_cell(self, row: int, column: int, fault: str) -> ValueError:
        cell = str(self.cells(column)[row])[:60]
        return ValueError(f"{self.place(row)}, column {self.names[column]!r}: {cell!r} {fault}")


class Columns(Table):
    """A DataFrame, or a mapping from names to arrays."""

    def __init__(self, label: str, columns: Mapping[Any, Any]) -> None:
        pairs = list(columns.items())
        index = getattr(columns, "index", None)
        if index is not None and (index.name is not None or index.dtype.kind in "mM"):
            name = index.name or "time"
            pairs += [] if name in columns else [(name, index)]
        super().__init__(label, [name for name, _ in pairs])
        self._columns = [np.asarray(values) for _, values in pairs]
        shapes = {column.shape for column in self._columns}
        if len(shapes) > 1 or any(len(shape) != 1 for shape in shapes):
            raise ValueError(
                f"The columns of {label} must be flat and equally long; got shapes {shapes}."
            )

    def cells(self, column: int) -> np.ndarray:
        return self._columns[column]
