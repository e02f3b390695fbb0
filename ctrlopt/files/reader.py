"""Delimited text as PLCs, loggers and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from .names import spellings
from .numbers import decimal_marks, is_missing, is_value
from .table import Columns, Table
from .writer import unescaped

MAX_BYTES = 1_000_000_000
_HEAD = 200  # The header stands within this many lines.
_LONG_LINE = 20_000
_LARGE = 1_000_000
_NO_VALUE = ["", "-", "Bad", "BAD", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "NULL", "null"]
_MAX_UNIT_ROWS = 3
_FOOTER = re.compile(r"(grand )?totals?:?|summe|gesamt|end( of .*)?|`{3}", re.IGNORECASE)


def read_table(source: Any, expected: Iterable[str], label: str = "The table") -> Table:
    """The table in a file, a DataFrame or a mapping of columns.

    Args:
        expected: Names that the header may have. They tell it from titles and notes above it.
        label: What errors call a table that is not a file.
    """
    if hasattr(source, "items"):
        return Columns(label, source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"{label} must be a DataFrame or the path of a CSV file; got {source!r}.")
    path = Path(source)
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:4096]:
        raise ValueError(f"{path} is a workbook, UTF-16 or binary. Save it as CSV in UTF-8.")
    if not text or text.isspace():
        raise ValueError(f"{path} is empty.")
    try:
        return _Text(str(path), text, {form for name in expected for form in spellings(name)})
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV table: {error}.") from None


class _Text(Table):
    """A small file is read cell by cell, in less time than pandas takes to load."""

    def __init__(self, label: str, text: str, expected: set[str]) -> None:
        lines = text[: _HEAD * _LONG_LINE].split("\n", 2 * _HEAD)[: 2 * _HEAD]
        self._separator, header, names = _find_header(lines[:_HEAD], expected)
        if sum(map(is_value, names)) > len(names) / 2 and not _recognised(names, expected):
            raise ValueError(f"{label} has no header. Add a first row that names the columns.")
        self._skipped = header + 1
        head = list(islice(self._records(lines[header + 1 :]), _HEAD))
        units: list[str] = []
        for _ in range(_MAX_UNIT_ROWS):
            if len(head) > 1 and _describes_columns(head[0][1], head[len(head) // 2][1]):
                self._skipped, row = head.pop(0)
                units = min(units or row, row, key=lambda cells: len("".join(cells)))
        self.preamble = "\n".join(lines[:header])
        self._head = [row for _, row in head]
        super().__init__(label, [unescaped(name.strip()) for name in names], units)
        start, end = sum(len(line) + 1 for line in lines[: self._skipped]), len(text)
        while end > start:
            last = text.rfind("\n", 0, end)
            if not _is_footer(_split(text[last + 1 : end], self._separator), self._head):
                break
            end = last
        self._body = text[start:end]

    def cells(self, column: int) -> np.ndarray:
        if self._bulk is None:
            texts = [row[column] if column < len(row) else "" for row in self._rows]
        elif (values := self._bulk[column]).dtype.kind in "iuf":
            return values.to_numpy()
        else:
            texts = values.fillna("").astype(str).tolist()
        return np.array([unescaped(text.strip()) for text in texts], dtype=object)

    def place(self, row: int) -> str:
        line, _ = next(islice(self._records(self._body.split("\n")), row, None))
        return f"{self.label}, line {line}"

    def _sample(self, column: int) -> np.ndarray:
        return np.array([row[column] for row in self._head if column < len(row)], dtype=object)

    def _decimal_mark(self) -> str:
        marks = decimal_marks([cell for row in self._head for cell in row])
        # Semicolons separate the cells where commas are decimal.
        return marks or ("," if self._separator == ";" and "," in self._body else "")

    @cached_property
    def _bulk(self) -> Any:
        """A large file as a DataFrame, in which a column with an odd cell stays text."""
        if len(self._body) < _LARGE or ("#" in self._body and "\n# " in self._body):
            return None
        import pandas as pd

        width = len(self.names)
        numeric = [any(map(is_value, self._sample(i)[:20])) for i in range(width)]
        try:
            frame = pd.read_csv(
                io.BytesIO(self._body.encode()),
                sep=self._separator,
                decimal="," if self._decimal_mark() == "," else ".",
                names=range(width + 1),
                skipinitialspace=True,
                keep_default_na=False,
                na_values={i: _NO_VALUE if x else [""] for i, x in enumerate([*numeric, False])},
                low_memory=False,
            )
        except ValueError:
            return None
        if frame[width].notna().any() or not isinstance(frame.index, pd.RangeIndex):
            return None  # A row is too long, and the slow reader will say which.
        return frame.dropna(how="all") if frame[0].hasnans else frame

    @cached_property
    def _rows(self) -> list[tuple[str, ...]]:
        width, rows = len(self.names), []
        for line, row in self._records(self._body.split("\n")):
            if len(row) > width and "".join(row[width:]).strip():
                raise ValueError(
                    f"{self.label}, line {line} has {len(row)} cells, and the header {width}. "
                    "If its numbers have decimal commas, separate the cells with semicolons."
                )
            if row[-1].endswith("\n") and line > self._skipped + self._body.count("\n"):
                raise ValueError(f"{self.label} has a quote that is never closed.")
            rows.append(tuple(row))  # The garbage collector soon stops visiting tuples.
        return rows

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold something, each with the number of its last line."""
        # A quoted cell may span lines, and keeps their ends.
        ended = (line + "\n" for line in lines)
        reader = csv.reader(ended, delimiter=self._separator, skipinitialspace=True)
        try:
            for row in reader:
                if (filled := "".join(row).strip()) and not filled.startswith("# "):
                    yield self._skipped + reader.line_num, row
        except csv.Error as error:
            raise ValueError(f"{self.label} has a quote that is never closed: {error}.") from None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _recognised(row: list[str], expected: set[str]) -> int:
    return sum(not expected.isdisjoint(spellings(cell)) for cell in row if not is_value(cell))


def _find_header(lines: list[str], expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the row that looks most like the header."""

    def merit(candidate: tuple[str, int, list[str]]) -> tuple[bool, int, int]:
        row = candidate[2]
        filled = sum(bool(cell.strip()) for cell in row)
        return filled > 1, _recognised(row, expected) - any(map(is_value, row)), filled

    # Spaces separate cells only if the last row, too, has them.
    spaced = " " in "\n".join(lines).rstrip().rpartition("\n")[2].strip()
    for separators in (";\t,|", " " * spaced):
        rows = [
            (separator, number, _split(line, separator))
            for number, line in enumerate(lines)
            for separator in separators
            if separator in line
        ]
        if rows and merit(best := max(rows, key=merit))[0]:
            return best
    single = [(",", number, _split(line, ",")) for number, line in enumerate(lines) if line.strip()]
    return max(single, key=lambda candidate: merit(candidate)[1], default=(",", 0, []))


def _describes_columns(row: list[str], later: list[str]) -> bool:
    """Whether this row holds units or descriptions: words above what is later a number."""
    pairs = zip(row, later, strict=False)
    above_numbers = [cell.strip().lower() for cell, below in pairs if is_value(below)]
    words = [cell for cell in above_numbers if not is_missing(cell) and "inf" not in cell]
    return bool(words) and not any(map(is_value, row))


def _is_footer(row: list[str], head: list[list[str]]) -> bool:
    """Whether this last row is empty, or has a word such as "Total" where numbers were."""
    for cell, first in zip(row, head[0] if head else [], strict=False):
        if cell.strip():
            return is_value(first) and bool(_FOOTER.fullmatch(cell.strip()))
    return not "".join(row).strip()
