"""Where the table stands in a text file, and how it is separated.

PLCs, loggers and spreadsheets put titles above the header, units below it and totals at the end.
Only the first and the last lines are looked at here. `delimited` reads the rows between them.
"""

import csv
import re
from dataclasses import dataclass
from itertools import islice

from . import instruments
from .header import SAMPLE_LINES, header_or_stand_in
from .numbers import decimal_marks, is_missing, is_value
from .rows import TextRow, count_filled, rows_from, split_line
from .writer import unescaped

NOTE_MARK = "# "
_MAX_SAMPLE_CHARACTERS = 4_000_000
_MAX_UNIT_ROWS = 3
# A table that was pasted from Markdown ends in three backticks.
_FOOTER = re.compile(r"(grand )?totals?:?|summe|gesamt|end( of .*)?|`{3}", re.IGNORECASE)
# WinCC ends a log with the number of its rows.
_ROW_COUNT = "$RT_COUNT$"


@dataclass(frozen=True)
class CsvLayout:
    """All that must be known of a file before its rows can be parsed.

    Attributes:
        decimal_mark: The marks that the sample shows to be decimal: "", ".", "," or ".,".
        preamble: The lines above the header.
        names: Without a header, they are "column 1", "column 2" and so on.
        units: The cells of the row of units, if there is one.
        sample: The cells of the first rows of data.
        body: The part of the text that holds the rows of data.
        lines_above_body: How many lines the preamble, the header and the units take.
    """

    separator: str
    decimal_mark: str
    preamble: str
    has_header: bool
    names: list[str]
    units: list[str]
    sample: list[list[str]]
    body: slice
    lines_above_body: int


def find_layout(text: str, known_names: set[str], label: str) -> CsvLayout:
    """The layout of a text whose header may spell some of these names."""
    lines = text[:_MAX_SAMPLE_CHARACTERS].split("\n", 2 * SAMPLE_LINES)[: 2 * SAMPLE_LINES]
    header, has_header = header_or_stand_in(lines, known_names)
    rows = _rows_below(header, lines, label)
    has_scope_units = bool(rows) and instruments.is_scope_units(lines[rows[0].start])
    unit_rows = rows[:1] if has_scope_units else _unit_rows(rows)
    sample = [row.cells for row in rows[len(unit_rows) :]]
    lines_above_body = unit_rows[-1].end if unit_rows else header.end
    start = sum(len(line) + 1 for line in lines[:lines_above_body])
    body = slice(start, _end_of_body(text, start, header.separator, sample))
    return CsvLayout(
        separator=header.separator,
        decimal_mark=_decimal_mark(text, body, header.separator, sample),
        preamble="\n".join(lines[: header.start]),
        has_header=has_header,
        names=[unescaped(name.strip()) for name in header.cells],
        # Of a row of units and a row of descriptions, the units are the shorter.
        units=min((row.cells for row in unit_rows), key=_text_length, default=[]),
        sample=sample,
        body=body,
        lines_above_body=lines_above_body,
    )


def _rows_below(header: TextRow, lines: list[str], label: str) -> list[TextRow]:
    """The first rows that are neither empty nor notes."""
    try:
        rows = list(rows_from(lines, header.end, header.separator))
    except csv.Error as error:  # A cell has grown past the size that the csv module allows.
        raise ValueError(f"{label} has a quote that is never closed: {error}.") from None
    filled = [row for row in rows if count_filled(row.cells)]
    unmarked = [row for row in filled if not "".join(row.cells).lstrip().startswith(NOTE_MARK)]
    # If only marked rows have values, then "# 1" and the like are labels in the first column.
    has_values = any(is_value(cell) for row in unmarked for cell in row.cells)
    labelled = any(is_value(cell) for row in filled for cell in row.cells[1:])
    return list(islice(filled if labelled and not has_values else unmarked, SAMPLE_LINES))


def _unit_rows(rows: list[TextRow]) -> list[TextRow]:
    """The leading rows that hold units or descriptions."""
    count = 0
    while count < min(_MAX_UNIT_ROWS, len(rows) - 1):
        typical = rows[(count + len(rows)) // 2]
        if not _describes_columns(rows[count].cells, typical.cells):
            break
        count += 1
    return rows[:count]


def _describes_columns(cells: list[str], typical: list[str]) -> bool:
    """Whether a row has no values, and has words where a typical row has numbers."""
    if any(map(is_value, cells)):
        return False
    return any(
        is_value(below) and not is_missing(cell) and "inf" not in cell.lower()
        for cell, below in zip(cells, typical, strict=False)
    )


def _end_of_body(text: str, start: int, separator: str, sample: list[list[str]]) -> int:
    """The position in the text at which the last row of data ends."""
    first_row = sample[0] if sample else []
    end = len(text)
    while end > start:
        line_break = text.rfind("\n", 0, end)
        # A logger that loses power leaves NULs after its last line.
        line = text[line_break + 1 : end].strip("\0")
        closes_quoted_cell = line.count('"') % 2 == 1
        if closes_quoted_cell or not _is_footer(split_line(line, separator), first_row):
            break
        end = line_break
    return end


def _is_footer(cells: list[str], first_row: list[str]) -> bool:
    """Whether a last row is empty, or starts with a word such as "Total" where numbers were."""
    for cell, above in zip(cells, first_row, strict=False):
        if cell.strip():
            return cell == _ROW_COUNT or (is_value(above) and bool(_FOOTER.fullmatch(cell.strip())))
    return not count_filled(cells)


def _decimal_mark(text: str, body: slice, separator: str, sample: list[list[str]]) -> str:
    marks = decimal_marks([cell for row in sample for cell in row])
    if not marks and separator == ";" and text.find(",", body.start, body.stop) >= 0:
        return ","  # Spreadsheets separate with semicolons where the comma is the decimal mark.
    return marks


def _text_length(cells: list[str]) -> int:
    return sum(map(len, cells))
