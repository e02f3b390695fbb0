"""Numbers as spreadsheets and loggers spell them.

A `mark` says what is known of the decimal mark: "." or ",", "" if no cell shows it, or
`BOTH_MARKS` if some cells have the one and some the other.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np

BOTH_MARKS = ".,"
_THOUSANDS_SEPARATOR = {".": ",", ",": "."}

# What loggers, historians and spreadsheets write where they have no value.
_MISSING = re.compile(
    r"""
    | -+ | \?+                                                  # Nothing, or a placeholder.
    | n/?a | n\.a\. | nan | null | none | <na>
    | bad(\ input|\ quality)? | no\ data | i/o\ timeout | comm\ fail | fail(ed)? | error
    | unavailable | ovf | [+-]?over(flow|load)?
    | shutdown | pt\ created | intf\ shut | scan\ off | calc\ failed   # The PI historian's.
    | not\ connect | configure | (under|over)\ range | arc\ off-line
    | \#[a-z/0]+[!?]?                                           # As in #DIV/0! and #N/A.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ON = "on true yes open opened running run high active ein an auf offen wahr ja"
_OFF = "off false no closed close stopped stop low inactive aus zu geschlossen falsch nein"
SWITCH_WORDS = dict.fromkeys(_ON.split(), "1") | dict.fromkeys(_OFF.split(), "0")
_VALUE = re.compile(
    r"""
      [-+−(]? [.,]? \d [\d\s.,:/'+−)eETZ-]*    # A digit, then what numbers and dates are made of.
    | .* \d:\d\d .*                            # Anything with a clock time in it.
    """,
    re.VERBOSE,
)
_WITH_UNIT = re.compile(r"[-+−]?[\d.,]++(?:e[-+]?\d++)?+\s*([%°\w][^\s,;:]*)", re.IGNORECASE)
_DATE_OR_TIME = re.compile(r":|\d[-/]\d|\.\d\d?\.")
# 1,234 and 1.234 are about one, or else over a thousand.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _grouped_number(mark: str) -> re.Pattern[str]:
    """Matches a number with thousands separators, as in 1,023.25 or 1 023,25."""
    separator = rf"[{_THOUSANDS_SEPARATOR[mark]} '’]"
    return re.compile(rf"[+-]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?")


def _proof_of_mark(mark: str) -> re.Pattern[str]:
    """Matches a line that is a number in which this mark cannot be a thousands separator."""
    separator = rf"[{_THOUSANDS_SEPARATOR[mark]} ]"
    return re.compile(
        rf"""
        ^\s* [+-]? (
            # No group of three digits follows the mark, as in 12,25 or 1,234e5.
              \d* [{mark}] (\d{{1,2}} | \d{{4,}} | \d+e[+-]?\d+)
            # No leading group stands before it, as in 0,125 or 1234,567 or 1.234,567.
            | (0? | \d{{4,}} | \d{{1,3}}({separator}\d{{3}})+) [{mark}] \d{{3}}
        ) \s*$
        """,
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )


_GROUPED_NUMBER = {mark: _grouped_number(mark) for mark in BOTH_MARKS}
_PROOF_OF_MARK = {mark: _proof_of_mark(mark) for mark in BOTH_MARKS}


class UnreadableCell(ValueError):
    """A cell of a column cannot be read. `fault` continues the sentence "The cell ..."."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(row, fault)
        self.row = row
        self.fault = fault


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or says that there is no value."""
    return bool(_MISSING.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number, date or time rather than a name or a unit."""
    return bool(_VALUE.fullmatch(unicodedata.normalize("NFKC", cell).strip()))


def looks_numeric(cell: str) -> bool:
    """Whether the cell looks like a number rather than a date, a time or a word."""
    return is_value(cell) and not _DATE_OR_TIME.search(cell)


def unit_of_cells(cells: Sequence[str]) -> str:
    """The "°C" of cells such as "20.5 °C", if most that are filled end in it. Otherwise ""."""
    found = [_WITH_UNIT.fullmatch(cell.strip()) for cell in cells if not is_missing(cell)]
    units = Counter(each[1] for each in found if each)
    return next((unit for unit, count in units.items() if count > len(found) / 2), "")


def decimal_marks(cells: Sequence[str]) -> str:
    """The marks that these cells prove to be decimal: "", ".", "," or `BOTH_MARKS`."""
    text = "\n".join(cells)
    present = [mark for mark in BOTH_MARKS if mark in text]
    return "".join(mark for mark in present if _PROOF_OF_MARK[mark].search(text))


def parse_column(cells: Sequence[str], default_mark: str = "") -> np.ndarray:
    """The cells' values, NaN where they are missing.

    Args:
        default_mark: The mark to assume if none of the cells shows it.

    Raises:
        UnreadableCell: For the first cell that is no number, or is ambiguous.
    """
    mark = decimal_marks(cells) or default_mark
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            values[row] = number(cell, mark)
        except ValueError as error:
            raise UnreadableCell(row, str(error)) from None
    return values


def number(cell: str, mark: str) -> float:
    """One cell's value, NaN if it is missing.

    Raises:
        ValueError: With words that continue "The cell ...".
    """
    # Most cells are plain numbers, which `float` reads several times faster than the patterns.
    point = mark or "."
    if mark != BOTH_MARKS and _THOUSANDS_SEPARATOR[point] not in cell:
        try:
            return float(cell.replace(point, "."))
        except ValueError:
            pass
    return _formatted_number(cell, mark)


def _formatted_number(cell: str, mark: str) -> float:
    cell = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if is_missing(cell):
        return math.nan
    # Without any sign of decimal commas, 1.234 is taken to have a decimal point.
    mark_in_doubt = mark == BOTH_MARKS or (not mark and "," in cell)
    if mark_in_doubt and _AMBIGUOUS.fullmatch(cell):
        raise ValueError(
            "may have a decimal mark or a thousands separator. Save the file with decimal points "
            "and no thousands separators."
        )
    if mark in ("", BOTH_MARKS):
        ends_in_single_comma = cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".")
        mark = "," if ends_in_single_comma else "."
    if _GROUPED_NUMBER[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d+\-{mark}]", "", cell)
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number. Write a plain number, or leave it empty.") from None
