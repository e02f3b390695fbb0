"""Measure a run against the rig's goal."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ctrlopt.core.checks import real_number
from ctrlopt.core.formatting import format_number
from ctrlopt.core.outcome import Outcome
from ctrlopt.files.names import matches
from ctrlopt.identify.log import Log, LogFormat, read_log
from ctrlopt.rig.limits import RigLimits, measure_name
from ctrlopt.rig.notes import Curves, RunNote
from ctrlopt.rig.recording import Recording
from ctrlopt.rig.runs import Tripped
from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.case import Logged
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.limit import Limit
from ctrlopt.tuning.scenario import LOAD_STEP, SETPOINT_STEP, Scenario

from .ringing import RINGING
from .steps import LoggedStep, cut_response

# The signals that are read beside the measurement, if a log has them.
_SIGNALS = (SETPOINT_STEP.name, "control", LOAD_STEP.name)


class ScoredRun(NamedTuple):
    """A run's result, and the note and the raw signals that the study keeps with it."""

    answer: Outcome | Tripped
    note: RunNote
    recording: Recording | None = None

    @property
    def attachment(self) -> dict[str, Any] | None:
        return None if self.recording is None else self.recording.to_stored()

    def noting(self, **fields: Any) -> ScoredRun:
        """The same result, with these fields of its note replaced."""
        return self._replace(note=replace(self.note, **fields))


class Judge:
    """Scores logs, typed costs and failures by the cost and the limits of a rig."""

    def __init__(self, settings: RigSettings, goal: Goal, limits: RigLimits) -> None:
        self.settings = settings
        self.goal = goal
        self.limits = limits

    @property
    def cost_name(self) -> str:
        return "cost" if self.goal.cost is None else measure_name(self.goal.cost)

    @property
    def scored_as(self) -> str:
        """What must be the same for two costs to be compared; "" for typed costs.

        Exports hold this text, so its spelling must never change.
        """
        if self.goal.cost is None:
            return ""
        text = f"{measure_name(self.goal.cost)} over {self.settings.horizon:g} s"
        if self.settings.step:
            text += f" after a step of {self.settings.step:g}"
        return text

    def unchecked(
        self, constraints: Collection[str], among: list[Limit] | None = None
    ) -> list[str]:
        """The names of the values whose limits, by default all, have none of these constraints."""
        limits = self.limits.all if among is None else among
        checked = [self.limits.owner(constraint) for constraint in constraints]
        lacking = [limit for limit in limits if limit not in checked]
        names = dict.fromkeys(measure_name(limit.spec.metric) for limit in lacking)
        if self.settings.scores_logs:
            names.pop(RINGING, None)  # Nobody can read it off a display.
        return list(names)

    # Typed numbers

    def of_cost(self, cost: float, measured: Mapping[str, float]) -> ScoredRun:
        """A typed cost, with typed values of what has a limit."""
        values = self._by_measure(measured)
        excesses = {
            limit.name: limit.spec.excess_of(value)
            for limit, value in _with_values(self.limits.all, values)
        }
        constraints = self.limits.as_stored(excesses)
        remarks = []
        if unchecked := self.unchecked(constraints):
            remarks.append(f"No value was given for {', '.join(unchecked)}, so no check was made.")
        outcome = Outcome(cost, constraints=constraints)
        return self._scored(outcome, values).noting(remarks=remarks)

    def of_failure(self, reason: str, measured: Mapping[str, float]) -> ScoredRun:
        """A failed run, with the abort limits that it is known to have broken."""
        values = self._by_measure(measured)
        return ScoredRun(Tripped(reason), RunNote(measured=values, broken=self._broken(values)))

    def _scored(self, outcome: Outcome, values: dict[str, float]) -> ScoredRun:
        # A study keeps no constraints of an outcome that is not finite, so the note must tell.
        broken = self._broken(values) if outcome.fault else []
        return ScoredRun(outcome, RunNote(measured=values, broken=broken))

    def _broken(self, values: Mapping[str, float]) -> list[str]:
        """The study's constraints for the abort limits that these values break."""
        return [
            name
            for limit, value in _with_values(self.limits.aborts, values)
            if not limit.spec.holds(value)
            for name in self.limits.stored_names(limit.name)
        ]

    def _by_measure(self, measured: Mapping[str, float]) -> dict[str, float]:
        """The checked values under the names of their measures, however they were spelt."""
        measures = self.limits.measures
        values = {}
        for name, value in measured.items():
            found = matches(measures, name)
            if len(found) != 1:
                raise ValueError(f"No limit is set on {name!r}. Those with one: {measures}.")
            never = value == math.inf  # As the settling time of a loop that does not settle.
            values[measures[found[0]]] = value if never else real_number(name, value)
        return values

    # Logs

    def read(self, source: Any, layout: LogFormat | None = None) -> Log:
        """The log in a file or a table, by default laid out as the settings say."""
        if not self.settings.scores_logs:
            raise ValueError("This study takes typed costs. Only one with a horizon scores logs.")
        return read_log(source, layout or LogFormat(**self.settings.log.model_dump()), _SIGNALS)

    def of_log(self, log: Log, earlier: Iterable[RunNote], failed: str = "") -> ScoredRun:
        """A log's cost and limits, or its failure if it is cut short.

        Args:
            earlier: The notes of the earlier runs, whose first log has set the size of the step.
            failed: Why the run counts as bad, whatever the log shows.
        """
        steps = self._cut_steps(log, earlier)
        reason = failed or self._why_incomplete(steps.values())
        scored = self._of_part(steps, reason) if reason else self._of_whole(steps)
        assert self.settings.horizon is not None
        step_times = {scenario.name: float(step.start) for scenario, step in steps.items()}
        recording = Recording.of(log, step_times, self.settings.horizon)
        return scored._replace(recording=recording).noting(
            remarks=_remarks(log, steps),
            checksum=log.checksum,
            curves={scenario: Curves.of(step.response) for scenario, step in steps.items()},
        )

    def _cut_steps(self, log: Log, earlier: Iterable[RunNote]) -> dict[Scenario, LoggedStep]:
        """The response to each step that the goal reads."""
        settings = self.settings
        assert settings.horizon is not None
        scenarios = self.goal.scenarios
        sizes = dict(next((note.steps for note in earlier if note.steps), {}))
        if settings.step:
            sizes[scenarios[0]] = settings.step
        return {
            scenario: cut_response(
                log,
                scenario,
                settings.horizon,
                step=sizes.get(scenario),
                step_time=settings.step_time if len(scenarios) == 1 else None,
                any_step=settings.any_step,
            )
            for scenario in scenarios
        }

    def _why_incomplete(self, steps: Iterable[LoggedStep]) -> str:
        """The reason to count the run as failed, or "" if every response reaches the horizon."""
        for step in steps:
            if not step.complete:
                end = format_number(step.response.t[-1])
                return f"the step response ends after {end} s of {self.settings.horizon:g} s"
        return ""

    def _of_whole(self, steps: dict[Scenario, LoggedStep]) -> ScoredRun:
        case = _case_of(steps)
        outcome = self.goal.outcome([case])
        outcome = replace(outcome, constraints=self.limits.as_stored(outcome.named_constraints))
        sizes = {scenario: step.response.step for scenario, step in steps.items()}
        return self._scored(outcome, _measure(self.limits.all, case)).noting(steps=sizes)

    def _of_part(self, steps: dict[Scenario, LoggedStep], reason: str) -> ScoredRun:
        """A run that did not finish has no cost, but its peaks may be past their limits already."""
        return self.of_failure(reason, _measure(self.limits.peak_aborts, _case_of(steps)))


def _with_values(limits: list[Limit], values: Mapping[str, float]) -> list[tuple[Limit, float]]:
    """Each of the limits whose measure has a value, with that value."""
    names = [measure_name(limit.spec.metric) for limit in limits]
    pairs = zip(limits, names, strict=True)
    return [(limit, values[name]) for limit, name in pairs if name in values]


def _case_of(steps: dict[Scenario, LoggedStep]) -> Logged:
    return Logged(*(step.response for step in steps.values()))


def _measure(limits: list[Limit], case: Logged) -> dict[str, float]:
    """The value that each of these limits is set on, by its name."""
    return {measure_name(limit.spec.metric): limit.spec.metric.value(case) for limit in limits}


def _remarks(log: Log, steps: dict[Scenario, LoggedStep]) -> list[str]:
    """What was taken from the log, so that the engineer can see a wrong column or step."""
    found = [
        f"a {scenario.name} step of {format_number(step.size)} at {format_number(step.start)} s"
        for scenario, step in steps.items()
    ]
    columns = [f"{role} from {name!r}" for role, name in log.columns.items()]
    remarks = [f"Found {' and '.join(found)}, with {', '.join(columns)}."]
    remarks += log.notes
    for step in steps.values():
        remarks += step.remarks
    return remarks
