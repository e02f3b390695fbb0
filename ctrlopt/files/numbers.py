"""Numbers as spreadsheets and loggers spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence

# What loggers, historians and spreadsheets write where they have no value.
_MISSING = re.compile(
    r"|-+|\?+|n/?a|n\.a\.|nan|null|none|<na>|bad( input| quality)?|no data|i/o timeout|comm fail"
    r"|fail(ed)?|error|#[a-z/0]+[!?]?",
    re.IGNORECASE,
)
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{group} '’]\d{{3}})+(\{mark}\d*)?")
    for mark, group in ((".", ","), (",", "."))
}
# Only a decimal mark can stand where these find one, as in 0,5 or 12,25 or 1.234,567.
_DECIMAL = {
    mark: re.compile(
        rf"^\s*[+-]?(\d*\{mark}(\d{{1,2}}|\d{{4,}}|\d+e[+-]?\d+)"
        rf"|(0?|\d{{4,}}|\d{{1,3}}([{group} ]\d{{3}})+)\{mark}\d{{3}})\s*$",
        re.IGNORECASE | re.MULTILINE,
    )
    for mark, group in ((".", ","), (",", "."))
}
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_marks(cells: Sequence[str]) -> str:
    """The marks that these cells prove to be decimal: "", ".", "," or both."""
    text = "\n".join(cells)
    return "".join(mark for mark, proof in _DECIMAL.items() if mark in text and proof.search(text))


def number(cell: str, mark: str) -> float:
    """One cell's value, NaN if it is missing.

    `mark` is the column's decimal mark, "" if no cell shows it, or ".," if both occur.

    Raises:
        ValueError: With words that continue "The cell ...".
    """
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if is_missing(cell):
        return math.nan
    if _EITHER.fullmatch(cell) and (mark == ".," or (not mark and "," in cell)):
        raise ValueError(
            "may have a decimal mark or a thousands separator. Save the file with decimal points "
            "and no thousands separators."
        )
    if mark not in _GROUPED:
        mark = "," if cell.rfind(",") > cell.rfind(".") and cell.count(",") == 1 else "."
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d+\-{mark}]", "", cell)
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number. Write a plain number, or leave it empty.") from None


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number, date or time rather than a name or a unit."""
    return bool(re.fullmatch(r"[-+−(]?[.,]?\d[\d\s.,:/'+−)eETZ-]*|.*\d:\d\d.*", cell.strip()))
