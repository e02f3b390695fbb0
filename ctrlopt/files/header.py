"""Which line of a text file names the columns, if any does."""

import re

from . import instruments
from .names import count_known
from .numbers import is_missing, is_value
from .rows import SEPARATORS, TextRow, count_filled, first_separator, row_at, split_line

# The header stands within this many lines, and as many rows below it serve as a sample.
SAMPLE_LINES = 200
# This many rows of one kind in succession, but for a faulty one, are data and no titles.
_DATA_RUN = 5
_COMMENT_MARKS = ("#", "%", "//")
# Two spaces or more, or else any that no unit follows.
_GAPS_BETWEEN_NAMES = (re.compile(r" {2,}"), re.compile(r" +(?![ (\[])"))


def header_or_stand_in(lines: list[str], known_names: set[str]) -> tuple[TextRow, bool]:
    """The header and True, or else numbered names that take no line and False."""
    line = instruments.header_line(lines[:SAMPLE_LINES])
    if line is not None:
        return row_at(lines, line, first_separator(lines[line])), True
    header = _find_header(lines, known_names)
    first_row = _first_row_of_data(lines)
    if first_row is None or _heads(header, first_row, known_names):
        if header.separator != " ":
            return header, True
        names = _spaced_names(header.cells, lines[header.start], first_row)
        if names is not None:
            return header._replace(cells=names), True
    assert first_row is not None
    names = [f"column {number}" for number in range(1, len(first_row.cells) + 1)]
    return TextRow(names, first_row.separator, first_row.start, first_row.start), False


def _spaced_names(words: list[str], line: str, first_row: TextRow | None) -> list[str] | None:
    """The names in a header whose spaces may also stand within a name, as in "Time (s)  Heater 1".

    None if its words cannot be matched with the columns.
    """
    # NumPy and MATLAB write "# t u y".
    if words[0] in _COMMENT_MARKS:
        words = words[1:]
        line = line.lstrip().lstrip("".join(_COMMENT_MARKS))
    if first_row is None or count_filled(words) <= count_filled(first_row.cells):
        return words
    readings = (gap.split(line.strip()) for gap in _GAPS_BETWEEN_NAMES)
    return next((names for names in readings if len(names) == count_filled(first_row.cells)), None)


def _first_row_of_data(lines: list[str]) -> TextRow | None:
    """The row that starts the first run of rows with values where a late row has them."""
    starts = [number for number, line in enumerate(lines) if line.strip(f" {SEPARATORS}")]
    # The very last lines may be cut off, or be a footer.
    late_lines = [lines[start] for start in reversed(starts[-_DATA_RUN:])]
    late_line = max(late_lines, key=_count_values, default="")
    separator = first_separator(late_line)
    typical = split_line(late_line, separator)
    rows = [row_at(lines, start, separator) for start in starts]
    are_alike = [_is_like(row.cells, typical) for row in rows]
    for index, row in enumerate(rows):
        run = are_alike[index : index + _DATA_RUN]
        if run[0] and run.count(False) <= 1 and not _numbers_the_columns(row.cells):
            return row
    return None


def _count_values(line: str) -> int:
    return sum(map(is_value, split_line(line, first_separator(line))))


def _is_like(cells: list[str], typical: list[str]) -> bool:
    """Whether a row has values, or some gaps, wherever the typical row has values."""
    places = [place for place, cell in enumerate(typical) if is_value(cell)]
    if not places or places[-1] >= len(cells):
        return False
    filled = [cells[place] for place in places if not is_missing(cells[place])]
    return bool(filled) and all(map(is_value, filled))


def _numbers_the_columns(cells: list[str]) -> bool:
    """Whether this is the "0,1,2" that pandas writes above columns that have no names."""
    numbers = [cell for cell in cells if cell]
    return len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]


def _heads(header: TextRow, first_row: TextRow, known_names: set[str]) -> bool:
    """Whether the likeliest header is one, and not a title, a message or a row of data."""
    if _is_like(header.cells, first_row.cells) or _numbers_the_columns(header.cells):
        return False
    if count_known(header.cells, known_names):
        return True
    is_wide_enough = len(header.cells) >= count_filled(first_row.cells)
    fits = is_wide_enough and header.separator == first_row.separator
    return header.start < first_row.start and (fits or len(first_row.cells) == 1)


def _find_header(lines: list[str], known_names: set[str]) -> TextRow:
    """The row that looks most like the header, split by the separator that suits it best."""
    starts = [number for number, line in enumerate(lines[:SAMPLE_LINES]) if line.strip()]

    def likeness(row: TextRow) -> int:
        """The number of known names, less one if the row also holds a value."""
        penalty = 1 if any(map(is_value, row.cells)) else 0
        return count_known(row.cells, known_names) - penalty

    def best_with(separators: str) -> TextRow | None:
        rows = (row_at(lines, start, separator) for start in starts for separator in separators)
        return max(
            (row for row in rows if count_filled(row.cells) > 1),
            key=lambda row: (likeness(row), count_filled(row.cells)),
            default=None,
        )

    header = best_with(SEPARATORS)
    # A title has spaces too, so they separate cells only if a row far below has them as well.
    if header is None and starts and " " in lines[starts[-1]].strip():
        header = best_with(" ")
    if header is None:  # The table has a single column.
        rows = (row_at(lines, start, ",") for start in starts)
        header = max(rows, key=likeness, default=TextRow([], ",", 0, 1))
    return header
