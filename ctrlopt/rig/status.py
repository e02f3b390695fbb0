"""Where a rig's study stands, as figures, as a table and in words."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ctrlopt.core.formatting import format_number

from .expectation import ModelStatus
from .improvement import Improvement
from .notes import Purpose
from .runs import SETTING_DIGITS, RigRun, RunState, measured_text, settings_text


class RunTable(NamedTuple):
    """A row for each run: its number, and then text."""

    header: list[str]
    rows: list[list[Any]]


@dataclass(frozen=True)
class RigStatus:
    """Where a study stands.

    Attributes:
        left: Runs of the budget that have not been asked for; 0 once the study has finished.
        best: The recommended settings; empty if no run has succeeded.
        success: Whether they meet every limit.
        missed: The limits that they do not meet.
        unproven: Those that a model finds likely, but whose interval reaches past the limit.
        unchecked: What has a limit, but was never measured at them.
        gain: Their improvement on the present settings; None unless both were run, and differ.
        violations, failures: How many of the study's own runs broke an abort limit, and failed.
        finished: Whether the study has confirmed its advice and stopped by itself.
        model: The plant's model, with the margins of the best settings; None if there is none.
        why_no_model: Why a study that looks for a model takes careful steps instead.
        controller: How the logs show the controller to differ from its table, if they do.
    """

    name: str
    budget: int
    left: int
    present: dict[str, Any]
    best: dict[str, Any]
    success: bool
    missed: list[str]
    unchecked: list[str]
    gain: Improvement | None
    violations: int
    failures: int
    runs: list[RigRun]
    finished: bool = False
    model: ModelStatus | None = None
    why_no_model: str = ""
    controller: str = ""
    unproven: list[str] = field(default_factory=list)

    def table(self, cost_name: str, measures: list[str]) -> RunTable:
        """The runs that are not abandoned, with a column for the cost and for each measure."""
        parameters = list(self.runs[0].params) if self.runs else []
        header = ["run", *parameters, cost_name, *measures, "verdict"]
        shown = [run for run in self.runs if run.state is not RunState.ABANDONED]
        return RunTable(header, [self._row(run, measures) for run in shown])

    def _row(self, run: RigRun, measures: list[str]) -> list[Any]:
        settings = [format_number(value, SETTING_DIGITS) for value in run.params.values()]
        values = [run.cost, *(run.measured.get(name, math.nan) for name in measures)]
        results = ["" if math.isnan(value) else measured_text(value) for value in values]
        return [run.number, *settings, *results, self._short_verdict(run)]

    def _short_verdict(self, run: RigRun) -> str:
        """As in "confirm, best". Unlike `run.verdict` it names no limit, so it fits a column."""
        words = []
        if not run.done:
            words.append(str(run.state))
        elif self.success and run.params == self.best:
            words.append("best")
        if run.broken:
            words.append("BROKE A LIMIT")
        elif run.done and run.missed:
            words.append("off spec")
        verdict = ", ".join(words) or "ok"
        return verdict if run.purpose is Purpose.SEARCH else f"{run.purpose}, {verdict}"

    def __repr__(self) -> str:
        pending = [run for run in self.runs if run.state is RunState.PENDING]
        done = sum(run.in_budget for run in self.runs) - len(pending)
        progress = f"{done} of {self.budget} runs are done"
        if self.finished:
            progress = f"Finished after {done} runs, since more would gain little"
        lines = [
            f"{progress}; {self.violations} broke an abort limit and {self.failures} failed.",
            self.verdict,
        ]
        if self.gain is not None:
            lines.append(f"Cost, best against present: {self.gain}")
        if self.model is not None:
            lines.append(str(self.model))
        if self.why_no_model and self.best:
            lines.append(without_a_model(self.why_no_model))
        if self.controller:
            lines.append(self.controller)
        for run in pending:
            lines.append(f"Run {run.number} is pending: {settings_text(run.params)}")
        return "\n".join(lines)

    @property
    def verdict(self) -> str:
        """The best settings, and the limits that they miss or that were not checked."""
        lines = [self._recommendation()]
        if self.unproven:
            lines.append(f"Likely met there, but not shown: {', '.join(self.unproven)}.")
        if self.best and self.unchecked:
            lines.append(f"Not checked there, for lack of a value: {', '.join(self.unchecked)}.")
        return "\n".join(lines)

    def _recommendation(self) -> str:
        if not self.best:
            return "No run has a result yet."
        best = settings_text(self.best)
        if self.missed:
            missed = ", ".join(self.missed)
            return f"No settings meet every limit yet. The closest, {best}, miss {missed}."
        if self.best == self.present:
            return f"Nothing has beaten the present settings, {best}."
        return f"Best: {best}"


def without_a_model(reason: str) -> str:
    return f"The study takes careful steps, without a model, since {reason}."


def improvement_of(
    runs: list[RigRun], present: dict[str, Any], best: dict[str, Any]
) -> Improvement | None:
    """What the runs show of the best settings against the present ones, if they show anything."""
    done = [run for run in runs if run.done]
    # An imported run may date from a time when the plant behaved otherwise.
    baseline = [run.cost for run in done if run.in_budget and run.params == present]
    at_best = [run for run in done if run.params == best]
    if best == present or not baseline or not at_best:
        return None
    found = [run.cost for run in at_best if run.purpose is not Purpose.CONFIRM]
    fresh = [run.cost for run in at_best if run.purpose is Purpose.CONFIRM]
    return Improvement.of(baseline, found, fresh)
