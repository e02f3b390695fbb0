"""The marks with which a historian says that a value cannot be trusted."""

import re

import numpy as np

from .table import Table
from .time_units import name_words

_VALIDITY_NAMES = ("validity", "valid", "good", "isgood")
_QUALITY_NAMES = (
    *_VALIDITY_NAMES,
    *("quality", "qualität", "status", "qualitycode", "statuscode", "dataintegrity"),
)
_BAD_WORD = re.compile(r"\b(bad|uncertain|questionable|invalid|error|fail|schlecht)", re.IGNORECASE)
# The quality byte of OPC DA and PROFIBUS: 192 and 128 are good, and all below 128 is not.
_GOOD_CODES = (128, 192)


def quality_columns(table: Table) -> list[int]:
    """The columns that are named like "Quality", "Quality code" or "TIC1.PV status"."""
    return [column for column, name in enumerate(table.names) if _subject(name) is not None]


def bad_rows(table: Table, column: int) -> np.ndarray | None:
    """Whether each value of a column is marked as bad; None if the table has no such marks."""
    subjects = {each: _subject(table.names[each]) for each in quality_columns(table)}
    subjects.pop(column, None)
    own = [each for each, subject in subjects.items() if subject == _key(table.names[column])]
    general = [each for each, subject in subjects.items() if not subject]
    # Of several columns that are called just "Quality", each follows its value.
    found = own or [each for each in general if len(general) == 1 or each == column + 1]
    return _is_bad(table, found[0]) if found else None


def _key(name: str) -> str:
    return "".join(re.findall(r"[^\W_]", re.sub(r"\[.*\]|\(.*\)", "", name).casefold()))


def _subject(name: str) -> str | None:
    """The name whose quality a column gives, "" if it names none, and None for other columns."""
    words = name_words(name)
    for count in (2, 1):
        suffix = "".join(words[-count:])
        if suffix in _QUALITY_NAMES:
            return _key(name).rpartition(suffix)[0]
    return None


def _is_bad(table: Table, column: int) -> np.ndarray:
    try:
        codes = table.signal(column)
    except ValueError:
        codes = np.full(1, np.nan)
    if np.isnan(codes).all():  # The marks are words.
        texts = table.texts(column)
        is_bad = {text: bool(_BAD_WORD.search(text)) for text in set(texts)}
        return np.array([is_bad[text] for text in texts], dtype=bool)
    if _key(table.names[column]).endswith(_VALIDITY_NAMES):
        return codes == 0
    # Other numbers have no agreed meaning, and may even be a product's quality.
    is_quality_byte = np.isin(codes, _GOOD_CODES).mean() > 1 / 2
    return (codes < min(_GOOD_CODES)) & is_quality_byte
