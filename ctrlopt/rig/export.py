"""A rig's runs as a table that an import or `data=` takes back."""

from __future__ import annotations

import math
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.engine.prior_data import CONSTRAINT_PREFIX
from ctrlopt.files import write_csv
from ctrlopt.files.text import read_text

from .recording import Recording
from .runs import RigRun
from .scoring.judge import Judge

# The column that says what the costs are, so that they never mix with costs of another kind.
SCORED_AS = "scored_as"
# The column that names the file with a run's raw signals. That has the usual names and seconds.
SIGNALS = "signals_file"
# An export is recognised by its header, and is never larger than this.
_EXPORT_HEADER = re.compile(r"run,.*,state_?,verdict_?,purpose")
_LARGEST_EXPORT_BYTES = 100_000_000


def export_runs(
    path: Path,
    runs: list[RigRun],
    recordings: dict[int, Recording],
    space: Space,
    judge: Judge,
    *,
    overwrite: bool,
) -> None:
    """Write a row for each run, and its raw signals into a folder beside the table.

    Without `overwrite`, only an earlier export is replaced.
    """
    if path.exists() and not overwrite and not _is_export(path):
        raise FileExistsError(f"{path} exists, and is no earlier export. Name another file.")

    def unlike_parameters(name: str) -> str:
        return f"{name}_" if name in space.names else name

    measures = judge.limits.measures
    constraints = list(dict.fromkeys(name for run in runs for name in run.constraints))
    results = ["cost", SCORED_AS, *measures]
    details = ["state", "verdict", "purpose", "time", "log", "checksum", "comment", SIGNALS]
    excesses = [CONSTRAINT_PREFIX + name for name in constraints]
    others = map(unlike_parameters, [*results, *details, *excesses])
    header = [unlike_parameters("run"), *space.names, *others]
    scored_as = judge.scored_as
    files = {number: _write_signals(path, number, each) for number, each in recordings.items()}
    rows = [_row(run, scored_as, files.get(run.number), measures, constraints) for run in runs]
    write_csv(path, header, rows)


def _write_signals(table: Path, number: int, recording: Recording) -> str:
    """Write one run's signals, and return the file's path from the table's folder.

    The name has a checksum of the samples, so the file never replaces one with other samples.
    """
    samples = np.column_stack(list(recording.columns.values()))
    name = f"{table.stem}_signals/run{number}_{zlib.crc32(samples.tobytes()):08x}.csv"
    path = table.parent / name
    path.parent.mkdir(exist_ok=True)
    write_csv(path, list(recording.columns), samples.tolist())
    return name


def _row(
    run: RigRun, scored_as: str, signals: str | None, measures: list[str], constraints: list[str]
) -> list[Any]:
    time = None if run.time is None else run.time.isoformat(timespec="seconds")
    measured = [run.measured.get(name, math.nan) for name in measures]
    results = [run.cost, scored_as, *measured]
    details = [run.state, run.verdict, run.purpose, time, run.log, run.checksum, run.comment]
    excesses = [run.constraints.get(name, math.nan) for name in constraints]
    return [run.number, *run.params.values(), *results, *details, signals, *excesses]


def _is_export(path: Path) -> bool:
    try:
        return _EXPORT_HEADER.match(read_text(path, _LARGEST_EXPORT_BYTES)) is not None
    except ValueError:  # It is too large, or no text.
        return False
