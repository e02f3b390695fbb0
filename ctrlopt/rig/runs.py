"""A rig's runs as the engineer sees them, read from the trials and notes of its study."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from ctrlopt.core.formatting import format_number, format_values
from ctrlopt.engine.study import Study
from ctrlopt.engine.trials import State, Trials

from .expectation import Expectation
from .limits import RigLimits
from .notes import Purpose, RunNote
from .recording import Recording

# Settings are typed into a controller, so they keep every digit but those of rounding errors.
SETTING_DIGITS = 10


class Tripped(Exception):
    """A run did not finish. An experiment of `Rig.run` raises this to say so.

    Args:
        log: What was logged until then, which may show a broken abort limit.
    """

    # A study stores this class's name before the reason.
    def __init__(self, reason: str = "", log: Any = None) -> None:
        super().__init__(reason)
        self.log = log


class RunState(StrEnum):
    """Where a run stands: its trial's `State`, as text."""

    PENDING = auto()
    DONE = auto()
    FAILED = auto()
    ABANDONED = auto()


_RUN_STATES = {state.value: RunState[state.name] for state in State}


def settings_text(params: Mapping[str, Any]) -> str:
    """As in "kc = 3.5, ti = 200"."""
    return format_values(params, SETTING_DIGITS)


def measured_text(value: float) -> str:
    """A cost or a measured value. An infinite one is the time of something that never happened."""
    if value == math.inf:
        return "never"
    # Below 1 the leading zero stands in for a digit, so that a column has one width.
    return format_number(value, digits=4 if abs(value) >= 1 else 3)


@dataclass(frozen=True)
class RigRun:
    """One experiment.

    Attributes:
        purpose: Equal to "baseline" (the present gains), "search", "confirm" (a repeat of the
            best), "manual" (not asked for) or "imported".
        state: Equal to "pending", "done", "failed" or "abandoned".
        measured: The values that have a limit, by name.
        constraints: Each limit as the optimiser sees it, met at <= 0.
        missed, broken: The specs that it missed, and the abort limits that it broke.
        reason: Why it failed.
        log, checksum: The file that it was scored from, and a fingerprint of its samples.
        expected: What the model expected of it, if there was one.
        closes: Whether it was asked for to confirm the advice and so to end the study.
    """

    number: int
    params: dict[str, Any]
    purpose: Purpose
    state: RunState
    cost: float = math.nan
    measured: dict[str, float] = field(default_factory=dict)
    constraints: dict[str, float] = field(default_factory=dict)
    missed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    reason: str = ""
    remarks: list[str] = field(default_factory=list)
    comment: str = ""
    log: str = ""
    checksum: int | None = None
    time: datetime | None = None
    expected: Expectation | None = None
    closes: bool = False

    @property
    def done(self) -> bool:
        """Whether it has a cost."""
        return self.state is RunState.DONE

    @property
    def in_budget(self) -> bool:
        """Whether it is one of the study's own runs, which the budget counts."""
        return self.purpose is not Purpose.IMPORTED and self.state is not RunState.ABANDONED

    @property
    def verdict(self) -> str:
        """How it went, in a few words."""
        findings = []
        if not self.done:
            findings.append(f"{self.state}: {self.reason}" if self.reason else str(self.state))
        if self.broken:
            findings.append(f"BROKE {', '.join(self.broken)}")
        elif self.done and self.missed:
            findings.append(f"misses {', '.join(self.missed)}")
        return "; ".join(findings) or "ok"

    def __repr__(self) -> str:
        values = {"cost": self.cost, **self.measured} if self.done else {}
        results = [f"{name} {measured_text(value)}" for name, value in values.items()]
        outcome = ", ".join([*results, self.verdict])
        headline = f"Run {self.number} ({settings_text(self.params)}): {outcome}"
        lines = [headline, *self.remarks]
        if self.expected is not None and self.done:
            lines.append(self.expected.compared_with(values))
        elif self.expected is not None and self.state is RunState.PENDING:
            lines.append(str(self.expected))
        return "\n".join(lines)


def read_notes(study: Study) -> dict[int, RunNote]:
    """By number, the notes of the runs that are not abandoned. Imported rows have none."""
    states = study.trials().state
    # Another process may add a run after the states are read and before the notes are.
    return {
        number: RunNote.from_stored(stored)
        for number, stored in study.notes().items()
        if number < len(states) and states[number] != State.ABANDONED
    }


def read_recordings(study: Study) -> dict[int, Recording]:
    """By number, the raw signals of the runs that have any."""
    logged = [number for number, note in read_notes(study).items() if note.curves]
    stored = {number: study.attachment(number) for number in logged}
    return {number: Recording.from_stored(each) for number, each in stored.items() if each}


def read_runs(study: Study, limits: RigLimits) -> list[RigRun]:
    """Every run, in order."""
    trials = study.trials()
    notes = read_notes(study)
    return [_run(study, limits, trials, number, notes.get(number)) for number in range(len(trials))]


def read_run(study: Study, limits: RigLimits, number: int) -> RigRun:
    """The run with this number."""
    stored = study.note(number)
    note = RunNote.from_stored(stored) if stored else None
    return _run(study, limits, study.trials(), number, note)


def _run(
    study: Study, limits: RigLimits, trials: Trials, number: int, note: RunNote | None
) -> RigRun:
    time = None
    if note is None:
        note = RunNote()
    else:
        time, _ = study.timing(number)
    values = zip(trials.constraint_names, trials.constraints[number].tolist(), strict=True)
    constraints = {name: value for name, value in values if not math.isnan(value)}
    unmet = [name for name, value in constraints.items() if value > 0]
    broken = [name for name in unmet if limits.is_abort(name)]
    missed = [name for name in unmet if name not in broken]
    is_as_asked = note.purpose is not Purpose.MANUAL
    return RigRun(
        number=number,
        params=study.space.params(trials.codes[number]),
        purpose=Purpose.IMPORTED if trials.given[number] else note.purpose,
        state=_RUN_STATES[trials.state[number]],
        cost=float(trials.cost[number]),
        measured=note.measured,
        constraints=constraints,
        missed=limits.labels(missed),
        broken=limits.labels(note.broken or broken),
        reason=trials.reasons.get(number, "").removeprefix(f"{Tripped.__name__}: "),
        remarks=note.remarks,
        comment=note.comment,
        log=note.log,
        checksum=note.checksum,
        time=time,
        expected=note.expected if is_as_asked else None,
        closes=bool(note.closes) and is_as_asked,
    )
