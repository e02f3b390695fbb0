"""The space that a table of evaluations spans: each column's kind, range and scale."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ctrlopt.core.parameters import Choice, Integer, Parameter, Real
from ctrlopt.core.space import Space
from ctrlopt.engine.prior_data import CONSTRAINT_PREFIX, STATES

# The columns of a saved history that are no parameters, with the names that pandas gives an index.
_HISTORY_COLUMNS = ("trial", "feasible", "state", "source", "reason", "index", "unnamed: 0")
# A column with one of these names and no repeats numbers the rows.
_COUNTER_NAMES = (*_HISTORY_COLUMNS, "run", "id", "no", "")
# Text with more distinct values than this is a label. As a choice, each would take an axis.
_MAX_OPTIONS = 50
# Values that span less than this factor never get a log scale.
_MIN_LOG_RATIO = 50
# Beyond this size every float is a whole number.
_MAX_INTEGER = 2**53


def infer_space(columns: pd.DataFrame, cost: str, ignore: Sequence[str]) -> tuple[Space, str]:
    """The space, and a sentence on how it came about.

    Args:
        columns: The table without its results, whose column was named `cost`.
        ignore: Columns that are no parameters.
    """
    unknown = [name for name in ignore if name not in columns]
    if unknown:
        raise ValueError(f"Cannot ignore {unknown}: the columns are {list(columns)}.")
    columns = columns.drop(columns=list(ignore))
    is_history = "state" in columns and "source" in columns
    parameters = {}
    left_out = []
    for name, column in columns.items():
        if name.lower().startswith(CONSTRAINT_PREFIX) or (is_history and name in _HISTORY_COLUMNS):
            continue
        if name.rstrip("_") == "state" and column.astype(str).str.lower().isin(STATES).all():
            continue
        kind = _parameter_of(column)
        if kind is None:
            left_out.append(name)
        else:
            parameters[name] = kind
    if not parameters:
        raise ValueError(
            f"The table has no rows, or no parameter among its columns {[*columns, cost]}."
        )
    message = f"The cost is the column {cost!r}. The box is the range of the others."
    if left_out:
        message += f" Left out as labels, row numbers or empty: {', '.join(left_out)}."
    return Space(parameters), message


def _parameter_of(column: pd.Series) -> Parameter | None:
    """None for a column that only labels the rows."""
    holds_times = column.dtype.kind in "mM"
    if holds_times or column.isna().all():
        return None
    holds_numbers = column.dtype.kind in "iuf"
    return _number_of(column) if holds_numbers else _choice_of(column)


def _choice_of(column: pd.Series) -> Choice | None:
    """Spellings that differ only in case or spaces are one option, named as it first occurs."""
    options = {}
    for value in column.unique()[::-1]:
        option = value.strip() if isinstance(value, str) else value
        options[str(option).casefold()] = option
    # An option occurs twice on average, where a label occurs once.
    most = min(_MAX_OPTIONS, max(len(column) // 2, 2))
    if len(options) > most:
        return None
    return Choice(list(options.values())[::-1])


def _number_of(column: pd.Series) -> Real | None:
    values = column.to_numpy(float)
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    named_as_counter = str(column.name).lower().strip("#. ") in _COUNTER_NAMES
    if named_as_counter and len(distinct) == len(column):
        return None
    low = float(values.min())
    high = float(values.max())
    log = _is_spread_on_log_scale(distinct)
    if (values % 1 == 0).all() and max(-low, high) < _MAX_INTEGER:
        return Integer(int(low), int(high), log=log)
    return Real(low, high, log=log)


def _is_spread_on_log_scale(distinct: np.ndarray) -> bool:
    """Whether sorted values span decades, with their median nearer the ends' geometric mean."""
    low = float(distinct[0])
    high = float(distinct[-1])
    if low <= 0 or high < _MIN_LOG_RATIO * low:
        return False
    geometric_mean = np.sqrt(low * high)
    arithmetic_mean = (low + high) / 2
    return bool(np.median(distinct) < np.sqrt(geometric_mean * arithmetic_mean))
