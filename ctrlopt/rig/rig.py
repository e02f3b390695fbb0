"""A study of a live rig: a thin layer on `Study` that scores logs and plans the repeats."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctrlopt.engine.result import Result
from ctrlopt.engine.study import Study
from ctrlopt.files.settings import read_toml, validated
from ctrlopt.methods.careful import Careful

from . import format_1
from .applied import by_parameter, settings_used
from .experiment import run_to_end
from .export import export_runs
from .forecast import ForecastingCareful
from .importing.earlier import EarlierRuns, ImportSummary
from .importing.stated import refuse_other_gains
from .limits import RigLimits
from .notes import Purpose, RunNote
from .recording import Recording
from .runs import RigRun, read_notes, read_recordings, read_run, read_runs
from .scoring.goal import goal_of, unlogged_limits
from .scoring.judge import Judge, ScoredRun
from .scoring.told import score_failure, score_new_log
from .settings import RigSettings
from .standing import Standing
from .status import RigStatus
from .stored import PathLike, holds_rig, new_study, refuse_other_settings, settings_of

if TYPE_CHECKING:
    from ctrlopt.tuning.plants.linear import Plant

    from .model.guide import Guide


def is_rig(path: PathLike) -> bool:
    """Whether the study in this file was made by `Rig.create`."""
    return holds_rig(Study.open(path, readonly=True))


class Rig:
    """Tuning by experiment, over days. Everything is in one file, and on disk at once.

    rig = Rig.create("oven.toml")      # on later days, Rig.open("oven.db")
    run = rig.ask()                    # set run.params on the controller, and log a step
    rig.tell("run.csv")
    print(rig.status())
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.settings = settings_of(study)
        self._from_format_1 = format_1.made_it(study)
        goal = goal_of(self.settings)
        if self._from_format_1:
            self.limits = format_1.adopt(study, self.settings, goal.limits)
        else:
            self.limits = RigLimits(goal.limits)
        self.unlogged = RigLimits(unlogged_limits(self.settings))
        self.judge = Judge(self.settings, goal, self.limits)
        self._last_guide: tuple[list[Any], Guide] | None = None
        start = self.settings.start
        self.present = study.space.params(study.space.codes(start)) if start else {}

    @classmethod
    def create(
        cls, file: PathLike | None = None, /, store: PathLike | None = None, **settings: Any
    ) -> Rig:
        """A new study from a TOML file, from the same keys as keywords, or from both.

        Args:
            store: The study's file; by default the TOML file's name with .db. If it exists with
                the same settings, it is opened, and a larger budget extends it.
        """
        if store is None:
            if file is None:
                raise TypeError('Give the file that keeps the study, as in store="oven.db".')
            store = Path(file).with_suffix(".db")
        given = settings if file is None else read_toml(file) | settings
        checked = validated(RigSettings, given, os.fspath(file or ""))
        if not Path(store).exists():
            return cls(new_study(checked, store))

        rig = cls.open(store)
        given = {"method": rig.settings.method} | given  # An earlier release had another default.
        checked = validated(RigSettings, format_1.as_stored(given) if rig._from_format_1 else given)
        refuse_other_settings(rig.settings, checked, store)
        if rig.study.budget is not None and checked.budget > rig.study.budget:
            rig._set_budget(checked.budget)
        return rig

    @classmethod
    def open(cls, path: PathLike, *, readonly: bool = False) -> Rig:
        """The study in this file."""
        return cls(Study.open(path, readonly=readonly))

    # Changing the study

    def run(self, experiment: Callable[..., Any]) -> RigStatus:
        """Make the remaining runs, but stop after one that fails or breaks an abort limit.

        If the experiment raises or is interrupted, its run stays pending for the next call.

        Args:
            experiment: Takes the settings as keywords. Returns the log, the cost, or the cost and
                a dict of the values that have a limit. Raises `Tripped` if the run did not finish.
        """
        run_to_end(self, experiment)
        return self.status()

    def ask(self, *, confirm: bool = False, budget: int | None = None) -> RigRun:
        """The settings to run next. Until they are told, asking again gives the same ones.

        Args:
            confirm: Repeat the best or the present settings now, even if the budget is spent.
            budget: Change the number of runs in all, for good.

        Raises:
            StudyFinished: If the budget is spent, or the study has stopped by itself.
        """
        if budget is not None:
            self._set_budget(budget)
        pending = self._pending_run()
        if pending is not None:
            if not self._was_asked_in_error(pending):
                return pending
            self.study.abandon(pending.number)
        standing = self._standing()
        guide = standing.guide
        planned = standing.planner.next_run(confirm=confirm, go_on=budget is not None)
        note = RunNote(planned.purpose)
        method = self.study.method
        if guide is not None and guide.adviser is not None:
            expected = guide.adviser.expectation(planned.params)
            note = replace(note, expected=expected, closes=planned.closes)
        elif guide is None and self.settings.scores_logs and isinstance(method, Careful):
            self.study.method = ForecastingCareful.of(method, self.limits, read_notes(self.study))
        # The planner enforces the budget. The method sees none, since repeats take a part of it.
        trial = self.study.ask(planned.params, note=note.to_stored(), beyond_budget=True)
        return self._run(trial.number)

    def tell(
        self,
        result: Any = None,
        *,
        failed: str | bool | None = None,
        applied: Mapping[str, Any] | None = None,
        measured: Mapping[str, float] | None = None,
        comment: str = "",
    ) -> RigRun:
        """Record the pending run; or, if none is pending, a run at the `applied` settings.

        Args:
            result: The log, as a CSV path or DataFrame, or the cost as a number.
            failed: Why the run tripped or was stopped. It then counts as bad, whatever its log.
            applied: The settings really used, where they differ from those asked for.
            measured: With a typed cost or a failure, the values that have a limit.
        """
        pending = self._pending_run()
        applied = by_parameter(self.study.space, applied or {})
        params = settings_used(self.study.space, pending, applied)
        if failed is None or failed is False:
            scored = self._score(result, measured or {}, params, applied)
        else:
            scored = score_failure(self.judge, self.study, failed, result, measured or {})

        attachment = scored.attachment
        if self.settings.uses_model and scored.recording is not None:
            from .model.knowledge import with_knowledge

            scored, attachment = with_knowledge(self.study, self.settings, params, scored)

        purpose = Purpose.MANUAL
        if pending is not None and params == pending.params:
            purpose = pending.purpose
        note = replace(scored.note, purpose=purpose, comment=comment).to_stored()
        kept: dict[str, Any] = {"note": note, "attachment": attachment}
        if pending is None:
            return self._run(self.study.add(params, scored.answer, **kept).number)
        self.study.tell(pending.number, scored.answer, params=params, **kept)
        return self._run(pending.number)

    def skip(self) -> RigRun:
        """Withdraw the pending run, which then counts for nothing, as after a power cut."""
        pending = self._pending_run()
        if pending is None:
            raise ValueError("No run is pending. To drop one that was told, undo it first.")
        self.study.abandon(pending.number)
        return self._run(pending.number)

    def undo(self) -> list[RigRun]:
        """Take back the latest result or import. A run that was asked for is pending again."""
        asked_since = self.study.pending
        undone = [trial.number for trial in self.study.undo()]
        if self._from_format_1:
            undone += format_1.undo_rest_of_import(self.study, min(undone))
        if len(self.study.pending) > len(asked_since):
            for trial in asked_since:  # They were chosen from a result that is now gone.
                self.study.abandon(trial)
        runs = self.runs()
        return [runs[number] for number in sorted(undone)]

    def import_runs(self, *sources: Any) -> ImportSummary:
        """Add earlier runs, which the budget does not count.

        Args:
            sources: Tables with a row for each run, logs, or folders of logs. A table has the
                parameters, and either `cost` or the name of a file in `log`. A log states its
                gains in columns, above its header or in its name, as in "kc3.5_ti200.csv".
        """
        earlier = EarlierRuns(self.study.space, self.judge, read_notes(self.study).values())
        for source in sources:
            earlier.read(source)
        added = self.study.add_batch(earlier.logged_runs(self.study), data=earlier.typed_runs())
        return earlier.summary(added)

    # Reading the study

    def export(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the runs and their signals as CSV, which `import_runs` and `data=` take back."""
        space = self.study.space
        export_runs(
            Path(path), self.runs(), self.recordings(), space, self.judge, overwrite=overwrite
        )

    def plant(self) -> Plant:
        """The model of all logs so far, with its uncertainty, as `tune` takes it."""
        from .model.saving import plant_of

        return plant_of(self.study, self.settings)

    def save_model(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write that model, with the controller and the goal, as a file for `ctrlopt tune`."""
        from .model.saving import save_spec

        save_spec(Path(path), self.study, self.settings, self.status().best, overwrite=overwrite)

    def recordings(self) -> dict[int, Recording]:
        """The raw signals of each run that was scored from a log, by the run's number."""
        return read_recordings(self.study)

    def runs(self) -> list[RigRun]:
        """Every run, in order."""
        return read_runs(self.study, self.limits)

    def status(self) -> RigStatus:
        """The best settings, the gain over the present ones, and the count of violations."""
        return self._standing().status

    def result(self) -> Result:
        """The study's result. Its summary and report include the rig's responses and gain."""
        return self._standing().result

    def _standing(self) -> Standing:
        runs = self.runs()
        return Standing(self.study, self.judge, self.present, runs, self._guide(runs))

    def _guide(self, runs: list[RigRun]) -> Guide | None:
        """That of the study as it stands, if it looks for a model. The method then follows it."""
        if not self.settings.uses_model:
            return None
        from .model.guide import Guide

        state = [(run.params, run.state, run.checksum, str(run.cost)) for run in runs]
        if self._last_guide is None or self._last_guide[0] != state:
            self._last_guide = state, Guide(self.study, self.judge)
        guide = self._last_guide[1]
        self.study.method = guide.method
        return guide

    def _run(self, number: int) -> RigRun:
        return read_run(self.study, self.limits, number)

    def _pending_run(self) -> RigRun | None:
        pending = self.study.pending
        return self._run(pending[0].number) if pending else None

    def _was_asked_in_error(self, pending: RigRun) -> bool:
        if not self._from_format_1 or not self.settings.careful:
            return False
        return format_1.repeats_a_violation(pending, self.runs())

    def _set_budget(self, budget: int) -> None:
        self.study.set_budget(budget)
        if self._from_format_1:
            format_1.drop_budget(self.study)

    def _score(
        self,
        result: Any,
        measured: Mapping[str, float],
        params: dict[str, Any],
        applied: dict[str, Any],
    ) -> ScoredRun:
        """A typed cost or a log, from a run at `params` that is not told as a failure."""
        if result is None:
            raise ValueError("Give the run's log, its cost, or the reason why it failed.")
        if isinstance(result, numbers.Real):
            return self.judge.of_cost(float(result), measured)
        if measured:
            raise ValueError("Measured values go with a typed cost. A log gives its own.")
        log = self.judge.read(result)
        refuse_other_gains(result, log.table, self.study.space, params, besides=applied)
        return score_new_log(self.judge, self.study, result, log, params)
