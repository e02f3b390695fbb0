"""What to run next: the present settings, then the method's choices, then the closing repeats."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Protocol

from ctrlopt.engine.status import RunStopped, Status, Stop
from ctrlopt.engine.study import Study

from .notes import Purpose
from .runs import RigRun, RunState
from .scoring.ringing import RINGING
from .settings import RigSettings

# There is at most one closing repeat of the best for this many runs of the budget, so that with
# those of the present settings they leave three quarters of it to the search.
_RUNS_PER_REPEAT = 8
# One failure at the present settings may be bad luck. After this many, they are the cause.
_BASELINE_ATTEMPTS = 2


class NextRun(NamedTuple):
    """Why to run, and with which settings. None leaves them to the study's method."""

    purpose: Purpose
    params: dict[str, Any] | None = None
    closes: bool = False


class Advising(Protocol):
    """What a model tells the planner."""

    @property
    def has_converged(self) -> bool: ...


class Planner:
    """Decides on the next run from those so far. It changes nothing.

    Args:
        present: The present settings; empty if the study has none.
        model: The search on a model, while one explains the runs.
    """

    def __init__(
        self,
        study: Study,
        settings: RigSettings,
        present: dict[str, Any],
        runs: list[RigRun],
        model: Advising | None = None,
    ) -> None:
        self._model = model
        self._study = study
        self._settings = settings
        self._present = present
        self._runs = runs
        self._own_runs = [run for run in runs if run.in_budget]

    def has_finished(self) -> bool:
        """Whether the latest run was to confirm the advice, and no other is worth making."""
        made = [run for run in self._own_runs if run.state is not RunState.PENDING]
        if not made or not (made[-1].closes and made[-1].done) or self._model is None:
            return False
        if made[-1].params == self._repeated_present(made):
            return True
        best = self._study.result().params
        is_confirmed = any(run.closes and run.done and run.params == best for run in made)
        # The run's own log may have shown that there is more to gain, or that a limit is in doubt.
        return is_confirmed and self._model.has_converged

    def _repeated_present(self, made: list[RigRun]) -> dict[str, Any] | None:
        """The present settings, if the latest run has repeated them after the study's end."""
        return self._present if made[-1].purpose is Purpose.BASELINE else None

    def next_run(self, *, confirm: bool, go_on: bool = False) -> NextRun:
        """The run to ask for.

        Args:
            confirm: A repeat is wanted now, whatever is left of the budget.
            go_on: A run is wanted even if the study has finished early.

        Raises:
            StudyFinished: If the budget is spent, or the advice is confirmed.
            ValueError: If the present settings are no safe start.
        """
        budget = self._study.budget
        left = math.inf if budget is None else budget - len(self._own_runs)
        if left <= 0 and not confirm:
            message = f"All {budget} runs are done. A larger budget continues the study."
            raise RunStopped(Stop(Status.BUDGET_SPENT, message))
        has_finished = self.has_finished()
        if has_finished and not (confirm or go_on):
            message = "The advice is confirmed, and more runs would gain little."
            raise RunStopped(Stop(Status.CONVERGED, message))
        if self._needs_baseline():
            self._check_present_settings()
            return NextRun(Purpose.BASELINE, self._present)
        if self._model is not None and not confirm:
            if left <= 1 or self._model.has_converged:
                return self._closing_run(has_converged=self._model.has_converged)
            return NextRun(Purpose.SEARCH)
        if confirm or left <= self._closing_runs():
            result = self._study.result()
            has_improved = result.success and result.params != self._present
            if result.params and (confirm or has_improved):
                return self._repeat(result.params)._replace(closes=has_finished)
        return NextRun(Purpose.SEARCH)

    def _closing_run(self, *, has_converged: bool) -> NextRun:
        """A repeat of the best settings, unless even those have broken an abort limit."""
        best = self._study.result().params
        if any(run.broken for run in self._runs if run.params == best):
            raise ValueError(
                "Every run has broken an abort limit, and the model knows no better settings. "
                "Tell a run of gentler settings of your own as applied, or create a study with "
                "wider abort limits."
            )
        return NextRun(Purpose.CONFIRM, best, closes=has_converged)

    def _needs_baseline(self) -> bool:
        """A study starts with the present settings. A careful one needs a run that went well."""
        if not self._present:
            return False
        if self._settings.careful:
            return not any(map(self._gives_footing, self._own_runs))
        return not self._own_runs

    def _gives_footing(self, run: RigRun) -> bool:
        """A model shows the way out of ringing. A broken limit of the user's own needs a look."""
        only_rings = all(label.startswith(f"{RINGING} ") for label in run.broken)
        return run.done and (not run.broken or (only_rings and self._model is not None))

    def _check_present_settings(self) -> None:
        attempts = [run for run in self._own_runs if run.params == self._present]
        if len(attempts) >= _BASELINE_ATTEMPTS or any(run.broken for run in attempts):
            last = self._own_runs[-1]
            raise ValueError(
                f"The present settings give no footing to step from (run {last.number}: "
                f"{last.verdict}). Tell a run of gentler settings of your own as applied, or "
                "create a study with wider abort limits."
            )

    def _closing_runs(self) -> int:
        """How many runs at the end of the budget repeat the best and the present settings."""
        if not self._study.noisy or self._study.budget is None:
            return 0
        return 2 * min(self._settings.repeats, self._study.budget // _RUNS_PER_REPEAT)

    def _repeat(self, best: dict[str, Any]) -> NextRun:
        """The best and the present settings in turn, so that a drift affects both alike."""
        if best == self._present or self._is_turn_of_present(best):
            return NextRun(Purpose.BASELINE, self._present)
        return NextRun(Purpose.CONFIRM, best)

    def _is_turn_of_present(self, best: dict[str, Any]) -> bool:
        at_present = [run for run in self._runs if run.params == self._present]
        if not self._present or any(run.broken for run in at_present):
            return False
        at_best = [run for run in self._runs if run.params == best]
        repeats_of_best = sum(run.done and run.purpose is Purpose.CONFIRM for run in at_best)
        repeats_of_present = sum(run.done and run.in_budget for run in at_present) - 1
        return repeats_of_present < repeats_of_best
