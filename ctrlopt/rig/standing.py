"""One state of a rig's study: what to run next, the status and the result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctrlopt.core.problem import Problem
from ctrlopt.engine.result import Result
from ctrlopt.engine.study import Study

from .plan import Planner
from .runs import RigRun, RunState, read_notes
from .scoring.judge import Judge
from .status import RigStatus, improvement_of
from .stored import holds_rig

if TYPE_CHECKING:
    from .model.guide import Guide


@dataclass(frozen=True)
class Standing:
    """Reads a study that has these runs. It changes nothing.

    Attributes:
        present: The present settings; empty if the study has none.
        guide: None unless the study looks for a model.
    """

    study: Study
    judge: Judge
    present: dict[str, Any]
    runs: list[RigRun]
    guide: Guide | None

    @cached_property
    def planner(self) -> Planner:
        model = self.guide.adviser.guidance if self.guide and self.guide.adviser else None
        return Planner(self.study, self.judge.settings, self.present, self.runs, model)

    @cached_property
    def status(self) -> RigStatus:
        own_runs = [run for run in self.runs if run.in_budget]
        budget = max(self.study.budget or 0, len(own_runs))
        result = self._plain_result
        best = result.params
        at_best = [run for run in self.runs if run.done and run.params == best]
        checked = {name for run in at_best for name in run.constraints}
        # NaN, for a constraint that was not reported, is not met either.
        unmet = [name for name, value in result.constraints.items() if not value <= 0]
        finished = self.planner.has_finished()
        status = RigStatus(
            name=self.judge.settings.name,
            budget=budget,
            left=0 if finished else budget - len(own_runs),
            present=self.present,
            best=best,
            success=result.success,
            missed=self.judge.limits.labels(unmet),
            unchecked=self.judge.unchecked(checked),
            gain=improvement_of(self.runs, self.present, best),
            violations=sum(1 for run in own_runs if run.broken),
            failures=sum(1 for run in own_runs if run.state is RunState.FAILED),
            runs=self.runs,
            finished=finished,
        )
        return status if self.guide is None else self.guide.described(status)

    @property
    def result(self) -> Result:
        """The study's own, with the rig's sections and what only a model shows."""
        from .report import sections

        result = self._plain_result
        if not holds_rig(self.study):
            return result
        status = self.status
        if self.guide is not None:
            result = self.guide.completed(result, status)
        notes = read_notes(self.study)
        problem = Problem(
            self.study.space,
            _no_objective,
            name=self.judge.settings.name,
            describe=lambda x: sections(status, notes, self.judge),
        )
        return replace(result, problem=problem, cautious=True)

    @cached_property
    def _plain_result(self) -> Result:
        return self.study.result()


def _no_objective(x: np.ndarray) -> float:
    raise TypeError("A rig has no objective to call. Use ask() and tell().")
