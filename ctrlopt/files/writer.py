"""CSV that a spreadsheet opens without running anything."""

from __future__ import annotations

import csv
import math
import numbers
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# A spreadsheet set to another separator starts a new cell after a semicolon, tab or line end.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=['\s\"]*[=+\-@])")
_ESCAPED = re.compile(r"(^|[;\t\r\n])'(?=['\s\"]*[=+\-@])")


def write_csv(
    path: str | os.PathLike[str], header: Sequence[object], rows: Iterable[Sequence[object]]
) -> None:
    """Write a table. Text that could start a formula gets an apostrophe; NaN leaves no text."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    # Excel takes a file for UTF-8 only if it has the byte-order mark.
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(cells)


def unescaped(cell: str) -> str:
    """The text that `write_csv` was given."""
    return _ESCAPED.sub(r"\1", cell) if "'" in cell else cell


def _cell(value: object) -> str:
    if isinstance(value, numbers.Real):
        return "" if math.isnan(value) else str(value)
    return "" if value is None else _FORMULA.sub(r"\1'", str(value))
