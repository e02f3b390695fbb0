"""Tables that have a row for each run, with its cost, the name of its log, or both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.engine.prior_data import Data, parameter_columns, table_data
from ctrlopt.files import Table
from ctrlopt.rig.export import SCORED_AS, SIGNALS
from ctrlopt.rig.limits import RigLimits, measure_name
from ctrlopt.rig.runs import RunState


class ListedRun(NamedTuple):
    """What one row says about its run beside the parameters and the results.

    Attributes:
        checksum: That of the log when the run was scored. NaN if the table does not say.
        scored_as: What kind of cost the row has. "" if the table does not say.
        signals: The raw signals that an export wrote beside the table.
    """

    row: int
    log: Path
    failed: bool
    checksum: float
    scored_as: str
    signals: Path


def listed_runs(table: Table, space: Space, log_column: int, folder: Path) -> list[ListedRun]:
    """The finished runs of a table whose rows name their logs, relative to `folder`."""
    taken = parameter_columns(table, space)
    logs = [folder / str(name) for name in table.cells(log_column)]
    count = len(logs)

    def texts(name: str) -> list[str]:
        column = table.find(name, besides=taken)
        return [""] * count if column is None else [str(cell) for cell in table.cells(column)]

    states = [text.lower() for text in texts("state")]
    kinds = ["" if text == "nan" else text for text in texts(SCORED_AS)]  # A DataFrame's blank.
    signals = [folder / name for name in texts(SIGNALS)]
    checksums = [math.nan] * count
    checksum_column = table.find("checksum", besides=taken)
    if checksum_column is not None:
        checksums = table.numbers([checksum_column])[:, 0].tolist()
    return [
        ListedRun(
            row, logs[row], states[row] == RunState.FAILED, checksums[row], kinds[row], signals[row]
        )
        for row in range(count)
        if states[row] not in (RunState.PENDING, RunState.ABANDONED)
    ]


def listed_costs(
    table: Table, space: Space, limits: RigLimits, only: Sequence[int] | None = None
) -> tuple[Data, list[str]]:
    """The table's finished runs, or `only` those rows, with the constraints of the rig's limits.

    A limit's constraint comes from its own column, as in an export, or else from a column that is
    named after the value that it limits.

    Returns:
        The runs, and the fault of each row that is left out because it lacks a parameter.
    """
    data, rows, left_out = table_data(table, space)
    # Those of another study's limits would be missing in every new run.
    constraints = {} if limits.all else data.constraints
    taken = parameter_columns(table, space)
    for limit in limits.all:
        names = limits.stored_names(limit.name)
        exported = [data.constraints[name] for name in names if name in data.constraints]
        if exported:
            excesses = np.fmax.reduce(exported)  # A run may have reported only some of them.
        else:
            column = table.find(measure_name(limit.spec.metric), besides=taken)
            if column is None:
                continue
            values = table.numbers([column])[rows, 0]
            excesses = np.array([limit.spec.excess_of(value) for value in values.tolist()])
        for name in names:
            constraints[name] = excesses

    kept = slice(None) if only is None else np.isin(rows, only)
    constraints = {name: excesses[kept] for name, excesses in constraints.items()}
    faults = [f"{fault}." for row, fault in left_out.items() if only is None or row in only]
    return Data(data.codes[kept], data.costs[kept], constraints), faults


def joined(parts: Sequence[Data]) -> Data:
    """The runs of several tables as one block, with NaN for a constraint that a table lacks."""
    constraints = {}
    for name in dict.fromkeys(name for part in parts for name in part.constraints):
        columns = [part.constraints.get(name, np.full(len(part.costs), np.nan)) for part in parts]
        constraints[name] = np.concatenate(columns)
    codes = np.vstack([part.codes for part in parts])
    costs = np.concatenate([part.costs for part in parts])
    return Data(codes, costs, constraints)
