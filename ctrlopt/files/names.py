"""Column names as people write them."""

import re
import unicodedata
from collections.abc import Sequence

from .numbers import is_value

_UNIT = re.compile(
    r"""
    \s* (?:
          \[ ([^\]]*) \]                                    # Time [ms]
        | \( ([^)]*) \)                                     # Time (ms)
        | (?: _ | \ in\  | \s*/\s* ) (ms|us|s|sec|min|h)    # Time_ms, Time in ms, Time / ms
    ) \s*$
    """,
    re.VERBOSE,
)
_LETTER = re.compile(r"[^\W\d]")
_IGNORED_IN_NAMES = re.compile(r"[\s_#%-]+")
_TAG_SEPARATOR = re.compile(r"[\s._/:\\]")


def split_unit(name: str) -> tuple[str, str]:
    """The name and its unit: ("Time", "ms") from "Time [ms]", "Time (ms)" or "Time_ms"."""
    found = _UNIT.search(name)
    if found is None:
        return name, ""
    unit = "".join(found.groups(default=""))
    return name[: found.start()], unit.strip()


def matches(columns: Sequence[str], name: str, *, tags: bool = False) -> list[int]:
    """The columns that have this name, by the strictest spelling that finds any.

    With `tags`, the last word of a longer name is enough.
    """
    exact = [i for i, column in enumerate(columns) if column.strip() == name]
    if exact:
        return exact
    looser_spellings = [_folded, _without_unit]
    if tags:
        looser_spellings.append(_tag_suffix)
    wanted = _folded(name)
    for spelling in looser_spellings:
        found = [i for i, column in enumerate(columns) if spelling(column) == wanted]
        if found:
            return found
    return []


def spellings(column: str) -> set[str]:
    """Every form in which this column may be asked for."""
    return {_folded(column), _without_unit(column), _tag_suffix(column)} - {""}


def count_known(cells: Sequence[str], known_names: set[str]) -> int:
    """How many of the cells spell one of these names. A name that is repeated counts once."""
    names = (cell for cell in set(cells) if _LETTER.search(cell) and not is_value(cell))
    return sum(1 for name in names if spellings(name) & known_names)


def _folded(name: str) -> str:
    """The "setpoint" of "Set-Point"."""
    return _IGNORED_IN_NAMES.sub("", unicodedata.normalize("NFKC", name).casefold())


def _without_unit(name: str) -> str:
    """The "time" of "Time [ms]"."""
    bare, _ = split_unit(name)
    return _folded(bare)


def _tag_suffix(name: str) -> str:
    """The "pv" of "TIC101.PV"."""
    bare, _ = split_unit(name)
    return _folded(_TAG_SEPARATOR.split(bare.strip())[-1])
