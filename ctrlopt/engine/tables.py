"""A result's tables: its history, and its best point and constraints as text.

Each function imports pandas itself, since a run that shows no table is quicker without it.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.core.history import violation
from ctrlopt.core.parameters import Choice, Parameter
from ctrlopt.core.space import Space
from ctrlopt.core.vectors import flattened

from .prior_data import CONSTRAINT_PREFIX, METRIC_PREFIX
from .trials import State, Trials

if TYPE_CHECKING:
    from pandas import DataFrame

# A history ends with so many columns that hold no figure: feasible, state, source and reason.
STATUS_COLUMNS = 4
# The best values are copied into a controller, so they get more digits than other figures.
VALUE_DIGITS = 6


def history_table(trials: Trials, space: Space) -> DataFrame:
    """The table that `Result.history` describes."""
    import pandas as pd

    table = {
        name: _values(parameter, codes)
        for (name, parameter), codes in zip(space.parameters.items(), trials.codes.T, strict=True)
    }
    for name, column in _result_columns(trials).items():
        while name in table:  # A parameter keeps its name.
            name += "_"
        table[name] = column
    return pd.DataFrame(table).rename_axis(None if "trial" in table else "trial")


def _values(parameter: Parameter, codes: np.ndarray) -> Any:
    if not isinstance(parameter, Choice) and parameter.step is None:
        return codes  # They are the values already.
    return [parameter.value(code) for code in codes.tolist()]


def _result_columns(trials: Trials) -> dict[str, Any]:
    columns: dict[str, Any] = {"cost": trials.cost}
    if not np.isnan(trials.stderr).all():
        columns["stderr"] = trials.stderr
    for name, values in zip(trials.constraint_names, trials.constraints.T, strict=True):
        columns[CONSTRAINT_PREFIX + name] = values
    for name, values in zip(trials.metric_names, trials.metrics.T, strict=True):
        columns[METRIC_PREFIX + name] = values
    state_names = np.array([state.name.lower() for state in State])
    columns["feasible"] = (trials.state == State.DONE) & (violation(trials.constraints) == 0)
    columns["state"] = state_names[trials.state]
    columns["source"] = np.where(trials.given, "data", "trial")
    columns["reason"] = [trials.reasons.get(number, "") for number in range(len(trials))]
    return columns


def searched_range(parameter: Parameter) -> str:
    """What the search could choose from."""
    if isinstance(parameter, Choice):
        return ", ".join(map(str, parameter.options))
    low = format_number(parameter.low, VALUE_DIGITS)
    if not parameter.width:
        return f"fixed at {low}"
    span = f"{low} to {format_number(parameter.high, VALUE_DIGITS)}"
    return f"{span} (log)" if parameter.log else span


def parameter_table(params: Mapping[str, Any], space: Space) -> DataFrame:
    """Each best value beside the range that was searched."""
    import pandas as pd

    rows = {}
    for name, value in flattened(params, space.vectors).items():
        parameter = space.parameters[name]
        text = format_number(value, VALUE_DIGITS)
        if _is_at_a_bound(value, parameter):
            text += " (at a bound)"
        rows[name] = [text, searched_range(parameter)]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["best value", "searched"])


def constraint_table(constraints: Mapping[str, float]) -> DataFrame:
    """Whether each constraint is met, and by how much."""
    import pandas as pd

    rows = {
        name: ["yes" if value <= 0 else "no", format_number(-value)]
        for name, value in constraints.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["met", "margin"])


def metric_table(metrics: Mapping[str, float]) -> DataFrame:
    import pandas as pd

    return pd.DataFrame({"value": {name: format_number(value) for name, value in metrics.items()}})


def _is_at_a_bound(value: Any, parameter: Parameter) -> bool:
    if isinstance(parameter, Choice) or not parameter.width:
        return False
    return value in (parameter.low, parameter.high)
