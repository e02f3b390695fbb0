"""Numbers and lists as people read them, in the terminal, the notebook and the report alike."""

import math
import numbers
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

MISSING = "-"
# Below this, a number is easier to read written out than with an exponent.
_WRITTEN_OUT_BELOW = 1e7
# An error is never known to more digits than this.
_ERROR_DIGITS = 2
# A longer list names this many items and counts the rest.
LISTED = 5
# The same for the options of a choice, which have a table's cell to themselves.
_LISTED_OPTIONS = 12
# A terminal obeys these. Line breaks and tabs are harmless.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def significant(value: float, digits: int) -> float:
    """The value rounded to this many significant digits."""
    return float(f"{value:.{digits}g}")


def format_number(value: Any, digits: int = 4) -> str:
    """A float to this many significant digits, and NaN as a dash. Anything else is its `str`.

    >>> [format_number(value) for value in (0.123456, 12345.6, 1e-7, math.nan, 12, "a")]
    ['0.1235', '12346', '1e-07', '-', '12', 'a']
    """
    if not isinstance(value, numbers.Real) or isinstance(value, numbers.Integral):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return MISSING
    if 10**digits <= abs(significant(number, digits)) < _WRITTEN_OUT_BELOW:
        return f"{number:.0f}"
    return f"{number:z.{digits}g}"


def format_exact(value: Any) -> str:
    """A float in text that reads back as the same float. Anything else is its `str`."""
    if not isinstance(value, float):
        return str(value)
    short = f"{value:g}"
    return short if float(short) == value else repr(float(value)).removesuffix(".0")


def format_with_error(value: float, error: float, digits: int = 4) -> str:
    """As in "3.142 ± 0.021". The value has at most `digits`, and ends where its error does."""
    if math.isnan(value):
        return MISSING
    error = significant(error, _ERROR_DIGITS)
    if 0 < error < abs(value) < math.inf:
        above_error = math.floor(math.log10(abs(value))) - math.floor(math.log10(error))
        digits = min(digits, above_error + _ERROR_DIGITS)
    return f"{format_number(value, digits)} ± {format_number(error, _ERROR_DIGITS)}"


def format_values(values: Mapping[str, Any], digits: int | None = 4) -> str:
    """As in "kp = 2.5, ki = 0.1". With `digits=None` the values are exact."""
    texts = (
        format_exact(value) if digits is None else format_number(value, digits)
        for value in values.values()
    )
    return ", ".join(f"{name} = {text}" for name, text in zip(values, texts, strict=True))


def shell_word(value: object) -> str:
    """A path or name as one argument in the user's shell.

    On Windows, cmd and PowerShell both take double quotes, and a backslash escapes nothing.
    """
    text = str(value)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:/\\-]+", text) else '"' + text.replace('"', '""') + '"'


def format_count(count: int, noun: str) -> str:
    """As in "1 row" and "2,000 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_list(names: Sequence[str]) -> str:
    """As in "a, b and c", cut short if it is long."""
    if len(names) > LISTED + 1:
        names = [*names[:LISTED], f"{len(names) - LISTED} more"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def format_options(options: Sequence[Any]) -> str:
    """As in "a, b, c", cut short if there are many."""
    text = ", ".join(map(str, options[:_LISTED_OPTIONS]))
    rest = len(options) - _LISTED_OPTIONS
    return f"{text} and {rest} more" if rest > 0 else text


def printable(text: str) -> str:
    """The text with U+FFFD for each control character, as a name from a file may have."""
    return _CONTROL_CHARACTERS.sub("\N{REPLACEMENT CHARACTER}", text)
