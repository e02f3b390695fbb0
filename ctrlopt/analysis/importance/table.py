"""Importance from a bare table of evaluations, whose space may have to be inferred."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ctrlopt.core.space import Space, SpaceLike
from ctrlopt.engine.optuna_tables import rename_optuna_columns
from ctrlopt.engine.prior_data import COST_NAMES
from ctrlopt.engine.result import Result
from ctrlopt.engine.study import Study
from ctrlopt.files import read_table
from ctrlopt.files.table import Columns, Table

from .inferred_space import infer_space
from .record import Importance

_NAME_THE_COST = "Name the column of results with the option 'cost'."


def importance(
    data: Any,
    space: SpaceLike = None,
    *,
    cost: str | None = None,
    ignore: Sequence[str] = (),
    noisy: bool = False,
    **options: Any,
) -> Importance:
    """Which parameters matter, from evaluations made by any means.

    Args:
        data: A DataFrame, the path of a CSV file, or `(X, y)`. A missing cost is a failed trial.
        space: The parameters and their box. Without it, every other column is a parameter, and
            its range is that of the data.
        cost: The column of results. By default "cost", "y", "fun", "objective", "loss" or "value".
        ignore: Columns that are no parameters, such as other results. Not needed with `space`.
        noisy: Repeats differ, so the best point is a model's, not the lowest row.
        options: Those of `Result.importance`.
    """
    if isinstance(data, Result):
        return data.importance(**options)
    result = result_of_table(data, space, cost=cost, ignore=ignore, noisy=noisy)
    analysis = result.importance(**options)
    if space is not None:
        return analysis
    # The result's message says how the space was inferred.
    return replace(analysis, notes=(*analysis.notes, result.message))


def result_of_table(
    data: Any,
    space: SpaceLike = None,
    *,
    cost: str | None = None,
    ignore: Sequence[str] = (),
    noisy: bool = False,
) -> Result:
    """A result whose history is the table. The arguments are those of `importance`."""
    message = ""
    if space is None:
        others, costs = _read(data, cost, parameter_names=())
        ignored = [ignore] if isinstance(ignore, str) else ignore
        space, message = infer_space(others, str(costs.name), ignored)
        data = _as_earlier_data(others, costs, space)
    elif cost is not None:
        space = Space.of(space)
        others, costs = _read(data, cost, space.names)
        data = _as_earlier_data(others, costs, space)
    result = Study(space, method="random", data=data, noisy=noisy, seed=0).result(message)
    # No method made these trials.
    return replace(result, method="")


def _read(
    data: Any, cost: str | None, parameter_names: Sequence[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """The table without its column of results, and that column."""
    if isinstance(data, tuple | list) and len(data) == 2:
        data, cost = _frame_of_arrays(*data)
    elif not isinstance(data, str | os.PathLike) and not hasattr(data, "items"):
        raise TypeError("data must be (X, y), a DataFrame or the path of a CSV file.")
    cost_names = COST_NAMES if cost is None else (cost,)
    table = read_table(data, [*parameter_names, *cost_names], "data")
    results = rename_optuna_columns(table)
    if results and cost is None:
        cost = results[0] if results[0].rstrip("_") == "value" else "cost"
        cost_names = (cost,)
    column = table.find(*cost_names)
    if column is None:
        raise table.lacks(repr(cost_names[0]), _NAME_THE_COST)
    if cost is None and _may_be_a_parameter(table, column):
        raise table.lacks("'cost'", _NAME_THE_COST)
    repeated = sorted({name for name in table.names if name and table.names.count(name) > 1})
    if repeated:
        raise ValueError(f"{table.label} has several columns named {repeated}. Rename them.")

    frame = table.frame()
    if isinstance(table, Columns):  # Flags and categories stay options, though they are numbers.
        for name, (_, values) in zip(table.names, data.items(), strict=False):
            if name and str(getattr(values, "dtype", "")) in ("bool", "category"):
                frame[name] = np.asarray(values, dtype=object)
    costs = pd.Series(table.numbers([column])[:, 0], name=table.names[column])
    return frame.drop(columns=[costs.name, *results]), costs


def _frame_of_arrays(points: Any, costs: Any) -> tuple[pd.DataFrame, str]:
    """(X, y) as one table, and the name of its column of results."""
    frame = pd.DataFrame(points).reset_index(drop=True).infer_objects()
    costs = np.ravel(costs)
    if len(frame) != len(costs):
        raise ValueError(f"X has {len(frame)} rows and y {len(costs)} values. They must match.")
    if isinstance(frame.columns, pd.RangeIndex):
        frame = frame.add_prefix("x")
    name = _cost_name_beside(frame.columns)
    return frame.assign(**{name: costs}), name


def _may_be_a_parameter(table: Table, column: int) -> bool:
    """Whether the column that was taken for the results by its name, such as "y", is doubtful.

    It is so beside another name for results, and beside "x" unless it is the last column.
    """
    if table.find("cost") is not None:
        return False
    if any(table.find(name) not in (None, column) for name in COST_NAMES):
        return True
    is_last = column == len(table.names) - 1
    return table.find("x") is not None and not is_last


def _as_earlier_data(others: pd.DataFrame, costs: pd.Series, space: Space) -> pd.DataFrame:
    """The table with names under which a study's `data=` takes `costs`, and no other, as cost."""
    rivals = [n for n in others if n not in space.names and n.lower().strip("_") == "cost"]
    return others.drop(columns=rivals).assign(**{_cost_name_beside(space.names): costs})


def _cost_name_beside(parameter_names: Sequence[str]) -> str:
    """As in `Result.history`, where a parameter named "cost" keeps its name."""
    return "cost_" if "cost" in parameter_names else "cost"
