"""Recorded arrivals and exported tables."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sring.checks import bits

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMN_NAMES = ("arrival", "arrivals")
_NOTHING_BUT_BITS = re.compile(r"\s*[01][01\s]*")
_BEGINS_WITH_BIT = re.compile(r'[\s"]*\+?[01]')
_BAD_ROW = "each row is a step, and its arrival must be 0 or 1. Correct or delete the row."


def read_arrivals(path: Path) -> np.ndarray:
    """A bit a step: a text of nothing but 0 and 1, or a table with a column "arrival"."""
    # Imported late, so that `sring --help` stays quick.
    from ctrlopt.files.reader import MAX_BYTES, read_table
    from ctrlopt.files.text import read_text
    from ctrlopt.files.workbook import is_workbook

    text = "" if is_workbook(path) else read_text(path, MAX_BYTES)
    if _NOTHING_BUT_BITS.fullmatch(text):
        return bits("arrivals", text)

    table = read_table(path, _COLUMN_NAMES)
    column = table.find(*_COLUMN_NAMES)
    if column is None:
        raise table.lacks("'arrival'", "Add it, or give a file of nothing but 0 and 1.")
    arrivals = table.numbers([column])[:, 0]
    if not len(arrivals):
        raise ValueError(f"{path} has no rows below its header.")
    bad_rows = np.flatnonzero(~np.isin(arrivals, (0, 1)))
    if len(bad_rows):
        raise ValueError(f"{table.place(int(bad_rows[0]))}: {_BAD_ROW}")
    named_columns = [name for name in table.names if name]
    if len(named_columns) == 1 and text:
        _refuse_skipped_rows(path, text, table.preamble, len(arrivals))
    return bits("arrivals", arrivals)


def _refuse_skipped_rows(path: Path, text: str, preamble: str, rows: int) -> None:
    """Check that the lines below the header of a single column are all arrivals.

    The reader skips empty rows and a row of units. In a single column those may be missing values,
    and to skip one would move every later arrival to another site.
    """
    lines = text.split("\n")
    header = len(preamble.splitlines())
    while not lines[header].strip():
        header += 1
    for index in range(header + 1, header + 1 + rows):
        if not _BEGINS_WITH_BIT.match(lines[index]):
            raise ValueError(f"{path}, line {index + 1}: {_BAD_ROW}")


def write_table(path: Path, table: DataFrame) -> None:
    """Save the columns of a table as CSV."""
    from ctrlopt.files.writer import write_csv

    write_csv(path, list(table), table.itertuples(index=False))
