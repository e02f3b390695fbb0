"""Gather earlier runs from tables, logs and folders."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.engine.optuna_tables import rename_optuna_columns
from ctrlopt.engine.prior_data import COST_NAMES, Data, option_texts, read_codes
from ctrlopt.engine.study import Study
from ctrlopt.engine.trials import EarlierTrial
from ctrlopt.files import Table, read_table
from ctrlopt.identify.log import Log, LogFormat
from ctrlopt.identify.log_columns import expected_names
from ctrlopt.rig.notes import Purpose, RunNote, log_path
from ctrlopt.rig.runs import Tripped
from ctrlopt.rig.scoring.judge import Judge, ScoredRun

from .listed import ListedRun, joined, listed_costs, listed_runs
from .stated import stated_gains

_LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat", ".lvm", ".xlsx", ".xls", ".ods")
_LOG_COLUMNS = ("log", "file", "log_file", "filename", "path")


@dataclass(frozen=True)
class ImportSummary:
    """What an import did.

    Attributes:
        added, known: How many runs were new, and how many logs the study held already.
        skipped: Why each of the others was left out.
        failed: Why each of the added logs that count as bad does so.
    """

    added: int
    known: int
    skipped: list[str]
    failed: list[str]


class _ImportedLog(NamedTuple):
    params: dict[str, Any]
    scored: ScoredRun


class EarlierRuns:
    """Gathers runs, so that nothing is written until all of them have been read.

    Args:
        notes: Those of the runs that the study holds.
    """

    def __init__(self, space: Space, judge: Judge, notes: Iterable[RunNote]) -> None:
        self._space = space
        self._judge = judge
        self._notes = list(notes)  # Those of the new logs join them.
        self._logged: dict[int, _ImportedLog] = {}  # The new logs, by checksum.
        self._typed: list[Data] = []
        self._skipped: list[str] = []
        self._known = 0

    def read(self, source: Any) -> None:
        """Take in a table of runs, a log, or a folder of these."""
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            self._read_folder(Path(source))
        else:
            self._read_table(source)

    def logged_runs(self, study: Study) -> list[EarlierTrial]:
        """The runs that were scored from their logs. On a model, the last one keeps the new fit."""
        trials = [
            EarlierTrial(params, scored.answer, scored.note.to_stored(), scored.attachment)
            for params, scored in self._logged.values()
        ]
        settings = self._judge.settings
        if trials and settings.uses_model:
            from ctrlopt.rig.model.knowledge import after_import

            knowledge = after_import(study, settings, self._logged.values())
            trials[-1] = trials[-1]._replace(attachment=trials[-1].attachment | knowledge)
        return trials

    def typed_runs(self) -> Data | None:
        """The runs that have a cost and no log, as one block."""
        return joined(self._typed) if self._typed else None

    def summary(self, added: int) -> ImportSummary:
        """What became of the runs, of which the study has found `added` to be new."""
        failed = [
            f"{scored.note.log}: {scored.answer}"
            for _, scored in self._logged.values()
            if isinstance(scored.answer, Tripped)
        ]
        return ImportSummary(added, self._known, self._skipped, failed)

    def _read_folder(self, folder: Path) -> None:
        """A file that cannot be used is left out, and does not stop the others."""
        files = sorted(path for path in folder.iterdir() if path.suffix.lower() in _LOG_SUFFIXES)
        if not files:
            raise ValueError(f"{folder} holds no files that end in {', '.join(_LOG_SUFFIXES)}.")
        faults = {}
        for path in files:
            try:
                self._read_table(path)
            except (ValueError, OSError) as error:
                faults[log_path(path)] = str(error)
        # A table in the folder may have supplied the gains that a log lacks.
        used = {note.log for note in self._notes}
        self._skipped += [fault for path, fault in faults.items() if path not in used]

    def _read_table(self, source: Any) -> None:
        """Its columns show whether it lists logs, lists costs, or is a log itself."""
        names = [*self._space.names, *COST_NAMES, *expected_names()]
        table = read_table(source, names, options=option_texts(self._space))
        rename_optuna_columns(table)
        found = [table.find(name) for name in self._space.names]
        taken = [column for column in found if column is not None]
        scores_logs = self._judge.settings.scores_logs
        has_costs = not scores_logs or table.find("cost", besides=taken) is not None
        log_column = table.find(*_LOG_COLUMNS, besides=taken) if scores_logs else None
        if log_column is not None:
            folder = Path(source).parent if isinstance(source, str | os.PathLike) else Path()
            runs = listed_runs(table, self._space, log_column, folder)
            self._read_listed(table, runs, has_costs=has_costs)
        elif has_costs:
            self._add_typed(table)
        else:
            params = self._stated_params(source, table)
            self._add_log(source, self._judge.read(source), params)

    def _stated_params(self, source: Any, table: Table) -> dict[str, Any]:
        names = self._space.names
        gains = stated_gains(source, table, self._space)
        lacking = [name for name in names if name not in gains]
        if lacking:
            example = "_".join(f"{name}=1.5" for name in names)
            raise ValueError(
                f"{table.label} has no column 'cost' or 'log', so it is taken for a log, but it "
                f"does not state {', '.join(lacking)}. Put all gains in its name, as in "
                f"{example}.csv."
            )
        return self._space.params(self._space.codes(gains, table.label))

    def _read_listed(self, table: Table, runs: list[ListedRun], *, has_costs: bool) -> None:
        """Score each run's log afresh. A run that has none falls back on its cost in the table."""
        without_log = []
        for run in runs:
            try:
                found = (
                    self._surviving_log(run) if has_costs else (run.log, self._judge.read(run.log))
                )
            except (ValueError, OSError) as error:
                self._skipped.append(f"{table.place(run.row)}: {error}")
                continue
            if found is None:
                without_log.append(run)
            else:
                self._add_listed_log(table, run, *found)
        self._add_costs(table, without_log)

    def _surviving_log(self, run: ListedRun) -> tuple[Path, Log] | None:
        """The run's own log if it is still on disk, or else the signals that were exported."""
        if not run.failed and run.log.is_file():
            log = self._judge.read(run.log)
            # A logger that always writes to one file has overwritten all runs but the last.
            if math.isnan(run.checksum) or log.checksum == run.checksum:
                return run.log, log
        if run.signals.is_file():
            return run.signals, self._judge.read(run.signals, LogFormat(time_unit="s"))
        return None

    def _add_listed_log(self, table: Table, run: ListedRun, source: Path, log: Log) -> None:
        # The exported signals of a long log are shortened, so their own checksum is another.
        if source == run.signals and any(note.checksum == run.checksum for note in self._notes):
            self._known += 1
            return
        try:
            codes = read_codes(table, self._space, np.array([run.row]))[0]
            self._add_log(source, log, self._space.params(codes), failed=run.failed)
        except (ValueError, OSError) as error:
            place = f"{table.place(run.row)}: "
            self._skipped.append(place + str(error).removeprefix(place))

    def _add_costs(self, table: Table, runs: list[ListedRun]) -> None:
        """Keep the failures, and the costs that can be compared with those of the study."""
        scored_as = self._judge.scored_as
        rows = []
        for run in runs:
            if run.failed or run.scored_as in ("", scored_as):
                rows.append(run.row)
            else:
                self._skipped.append(
                    f"{table.place(run.row)}: its log is gone, and its cost is {run.scored_as}, "
                    f"not {scored_as}."
                )
        if rows:
            self._add_typed(table, only=rows)

    def _add_typed(self, table: Table, only: list[int] | None = None) -> None:
        runs, faults = listed_costs(table, self._space, self._judge.limits, only)
        self._typed.append(runs)
        self._skipped += faults

    def _add_log(
        self, source: Any, log: Log, params: dict[str, Any], *, failed: bool = False
    ) -> None:
        """Score a log, and keep it unless its samples have been seen before."""
        scored = self._judge.of_log(log, self._notes, "failed" if failed else "")
        checksum = log.checksum
        if checksum in self._logged:  # A folder's log is met again if a table there names it.
            if self._logged[checksum].params != params:
                self._skipped.append(f"{log.label} has the samples of a run with other gains.")
        elif any(note.checksum == checksum for note in self._notes):
            self._known += 1
        else:
            scored = scored.noting(purpose=Purpose.IMPORTED, log=log_path(source))
            self._logged[checksum] = _ImportedLog(params, scored)
            self._notes.append(scored.note)
