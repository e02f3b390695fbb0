"""The first lines of a file as cells, before pandas can be told how to read the rest."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

# Of two separators that fit equally well, the earlier wins: a comma may be a decimal mark.
SEPARATORS = ";\t,|"
# Quoted text, and the semicolon that Rockwell's trends write before milliseconds.
_WITHIN_A_CELL = re.compile(r'"[^"]*"|(?<=:\d\d);(?=\d{3},[^;]*,[^;]*$)')


class TextRow(NamedTuple):
    """The cells on `lines[start:end]`. That is one line, unless a quoted cell has a line break."""

    cells: list[str]
    separator: str
    start: int
    end: int


def row_at(lines: list[str], start: int, separator: str) -> TextRow:
    """The row that starts on this line."""
    try:
        return next(rows_from(lines, start, separator, strict=True))
    except csv.Error:  # A stray quote in a title must not swallow the lines below it.
        return TextRow(split_line(lines[start], separator), separator, start, start + 1)


def rows_from(
    lines: list[str], first: int, separator: str, *, strict: bool = False
) -> Iterator[TextRow]:
    with_ends = (line + "\n" for line in lines[first:])
    reader = csv.reader(with_ends, delimiter=separator, skipinitialspace=True, strict=strict)
    start = first
    for cells in reader:
        end = first + reader.line_num
        yield TextRow(cells, separator, start, end)
        start = end


def first_separator(line: str) -> str:
    """The likeliest separator of a line of values."""
    bare = _WITHIN_A_CELL.sub("", line)
    return next((separator for separator in SEPARATORS if separator in bare), " ")


def split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def count_filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())
