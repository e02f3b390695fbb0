"""The one way in for tables: logs, earlier evaluations and recorded arrivals."""

import csv
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from .delimited import CsvTable
from .instruments import as_plain_table
from .layout import find_layout
from .names import count_known, spellings
from .table import Columns, Table
from .text import read_text
from .workbook import is_workbook, sheet_texts

MAX_BYTES = 1_000_000_000
# A binary file has a NUL within this many characters, and plain text has none.
_BINARY_PROBE = 4096


def read_table(
    source: Any,
    expected: Iterable[str],
    label: str = "The table",
    *,
    options: Collection[str] = (),
    sheet: str | int | None = None,
) -> Table:
    """The table in a text file, a workbook, a DataFrame or a mapping of columns.

    Args:
        expected: Names that the header may have. They tell it from titles and notes above it.
        label: What errors call a table that is not a file.
        options: Texts that cells may hold. A row that starts with one is never taken for a note.
        sheet: That of a workbook, by name or by number from 1. By default, the likeliest.
    """
    if hasattr(source, "items"):
        return Columns(label, source)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"{label} must be a DataFrame or the path of a file; got {source!r}.")
    path = Path(source)
    known_names = {spelling for name in expected for spelling in spellings(name)}
    if not is_workbook(path):
        return _text_table(read_text(path, MAX_BYTES), str(path), known_names, options)

    tables = [
        _text_table(text, f"{path}, sheet {name!r}", known_names, options)
        for name, text in sheet_texts(path, sheet).items()
    ]
    if not tables:
        raise ValueError(f"{path} is empty.")
    # Of sheets that are equally likely, the first wins.
    table = max(tables, key=lambda table: _likelihood(table, known_names))
    if len(tables) > 1:
        table.notes.append(f"Read {table.label}, one of {len(tables)} sheets.")
    return table


def _text_table(text: str, label: str, known_names: set[str], options: Collection[str]) -> CsvTable:
    if "\0" in text[:_BINARY_PROBE]:
        raise ValueError(
            f"{label} is binary, or UTF-16 without a byte-order mark. Save it as CSV in UTF-8."
        )
    if not text or text.isspace():
        raise ValueError(f"{label} is empty.")
    text, names = as_plain_table(text)
    try:
        layout = find_layout(text, known_names, label)
    except csv.Error as error:
        raise ValueError(f"{label} is not a CSV table: {error}.") from None
    if not layout.has_header and len(names) == len(layout.names):
        layout = replace(layout, names=names, has_header=True)
    return CsvTable(label, text, layout, options)


def _likelihood(table: CsvTable, known_names: set[str]) -> tuple[bool, int]:
    """A sheet of data has more than the few rows of a cover sheet, and the expected names."""
    return table.is_long, count_known(table.names, known_names)
