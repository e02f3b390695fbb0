"""The error for a log whose names do not settle its columns: the likely ones, and what to type."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from ctrlopt.core.formatting import shell_word
from ctrlopt.files import Table
from ctrlopt.files.time_columns import rising_columns
from ctrlopt.files.time_units import name_words

from .log_columns import QUANTITIES, ColumnFinder

_SHOWN_CANDIDATES = 4
_SECONDS = "SECONDS"
# An input that is set by hand or by a program changes in fewer rows than this share.
_FEW_CHANGES = 0.05
# Differences that vary by less than this share of their size are those of a counter.
_COUNTER_TOLERANCE = 1e-9
# More columns than this are not worth their memory as candidates, or as causes of a misfit.
_MAX_SPARE_COLUMNS = 50


def moving_columns(table: Table, columns: Sequence[int]) -> dict[int, np.ndarray]:
    """The values of those columns that hold numbers which move, and do not just count the rows."""
    moving: dict[int, np.ndarray] = {}
    for column in columns[:_MAX_SPARE_COLUMNS]:
        values = _values(table, column)
        steps = np.diff(values[np.isfinite(values)])
        is_counter = len(steps) > 1 and np.ptp(steps) <= _COUNTER_TOLERANCE * abs(steps[0])
        if steps.any() and not is_counter:
            moving[column] = values
    return moving


def unsettled(table: Table, finder: ColumnFinder, roles: Sequence[str]) -> ValueError:
    """The error for these roles, which have no column."""
    candidates = _candidates(table, finder, roles)
    likely = [
        f"the {role} is {' or '.join(_spelt(table, each) for each in columns[:_SHOWN_CANDIDATES])}"
        for role, columns in candidates.items()
        if columns
    ]
    options = _first_choices(table, candidates)
    keywords = [f"{role}={_as_python(value)}" for role, value in options.items()]
    flags = [f"--{role} {shell_word(value)}" for role, value in options.items()]
    fix = f"By the data, {'; '.join(likely)}. " if likely else ""
    if "time" in roles:
        fix += "A log without times needs its sample period as dt. "
    fix += f"Add {', '.join(keywords)}, or on the command line: {' '.join(flags)}"
    if not table.has_header:
        return ValueError(f"{table.label} has no header for its {len(table.names)} columns. {fix}")
    return table.lacks(f"for the {' or the '.join(roles)}", fix)


def _candidates(table: Table, finder: ColumnFinder, roles: Sequence[str]) -> dict[str, list[int]]:
    """Each role's likely columns, the likeliest first."""
    left = finder.left()
    rising = rising_columns(table, besides=set(range(len(table.names))) - set(left))
    times = rising[:1] if "time" in roles else []
    moving = moving_columns(table, [column for column in left if column not in times])
    changes = {column: _share_of_changes(values) for column, values in moving.items()}

    def named_for(role: str) -> list[int]:
        words = set(QUANTITIES.get(role, "").split())
        return [column for column in moving if words & set(name_words(table.names[column]))]

    stepped = [column for column in moving if changes[column] < _FEW_CHANGES]
    controls = named_for("control") or stepped or sorted(moving, key=changes.__getitem__)
    others = [column for column in moving if column not in controls[:1] or "control" not in roles]
    by_data = {
        "time": times,
        "control": controls,
        "measurement": named_for("measurement") or sorted(others, key=stepped.__contains__),
    }
    if "setpoint" in finder.found:
        by_data["measurement"].sort(key=finder.distance_from_setpoint)
    return {role: finder.rivals(role) or by_data.get(role, []) for role in roles}


def _first_choices(table: Table, candidates: Mapping[str, list[int]]) -> dict[str, str | int]:
    """The options that give each role its likeliest column, and no column two roles."""
    options: dict[str, str | int] = {}
    for role, columns in candidates.items():
        free = [_option(table, each) for each in columns]
        free = [value for value in free if value not in options.values()]
        if role == "time" and not free:
            options["dt"] = _SECONDS
        else:
            options[role] = free[0] if free else "NAME"
    return options


def _option(table: Table, column: int) -> str | int:
    name = table.names[column]
    return name if table.has_header and table.names.count(name) == 1 else column + 1


def _as_python(value: str | int) -> str:
    return _SECONDS if value == _SECONDS else json.dumps(value, ensure_ascii=False)


def _spelt(table: Table, column: int) -> str:
    option = _option(table, column)
    return repr(option) if isinstance(option, str) else f"column {option}"


def _values(table: Table, column: int) -> np.ndarray:
    """Empty if the column holds text."""
    try:
        return table.signal(column)
    except ValueError:
        return np.empty(0)


def _share_of_changes(values: np.ndarray) -> float:
    return np.count_nonzero(np.diff(values[np.isfinite(values)])) / len(values)
