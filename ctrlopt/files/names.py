"""Column names as people write them."""

import re
import unicodedata
from collections.abc import Sequence

_UNIT = re.compile(r"\s*(?:\[([^\]]*)\]|\(([^)]*)\)|(?:_| in |\s*/\s*)(ms|us|s|sec|min|h))\s*$")


def split_unit(name: str) -> tuple[str, str]:
    """ "Time [ms]", "Time (ms)" and "Time_ms" all give ("Time", "ms")."""
    if (found := _UNIT.search(name)) is None:
        return name, ""
    return name[: found.start()], found[found.lastindex or 0].strip()


def _folded(name: str) -> str:
    return re.sub(r"[\s_#-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _bare(name: str) -> str:
    return _folded(split_unit(name)[0])


def _tag_suffix(name: str) -> str:
    """The "pv" of "TIC101.PV"."""
    return _folded(re.split(r"[\s._/:\\]", split_unit(name)[0].strip())[-1])


def matches(columns: Sequence[str], name: str, *, tags: bool = False) -> list[int]:
    """The columns that have this name, by the strictest spelling that finds any.

    With `tags`, the last word of a longer name is enough.
    """
    if exact := [i for i, column in enumerate(columns) if column.strip() == name]:
        return exact
    wanted = _folded(name)
    for spelling in (_folded, _bare, *([_tag_suffix] if tags else [])):
        if found := [i for i, column in enumerate(columns) if spelling(column) == wanted]:
            return found
    return []


def spellings(column: str) -> set[str]:
    """Every form in which this column may be asked for."""
    return {_folded(column), _bare(column), _tag_suffix(column)} - {""}
