"""What the logs have taught: the controller's law and the plant, or why there is no model.

`tell` and `import` work it out and keep it with a run's raw signals. So no other command fits
anything, the next fit starts from it, and `undo` takes it back with the run.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from ctrlopt.engine.study import Study
from ctrlopt.rig.notes import RunNote
from ctrlopt.rig.recording import Recording
from ctrlopt.rig.runs import read_notes, settings_text
from ctrlopt.rig.scoring.judge import ScoredRun
from ctrlopt.rig.settings import RigSettings
from ctrlopt.rig.status import without_a_model

from .check import Trace, borne_out, ran_instead
from .fit import RigFit, as_log, fit_recordings, has_moving_output
from .law import Law, NoModel, stated_law

# Its key in a run's attachment.
KNOWLEDGE = "model"
# Gains that were never applied are looked for among those of this many latest runs.
_RECALLED_RUNS = 6


class LoggedRun(NamedTuple):
    """A run that has raw signals."""

    params: dict[str, Any]
    note: RunNote
    recording: Recording


@dataclass(frozen=True)
class RigKnowledge:
    """The fields' names are part of the file format.

    Attributes:
        logs: The checksums of the logs that it rests on.
        why_no_model: Empty if there is a law and a fit.
    """

    logs: list[int | None]
    law: Law | None = None
    fit: RigFit | None = None
    why_no_model: str = ""

    @property
    def finding(self) -> str:
        """What the logs have shown of the controller beyond its table, if anything."""
        if self.law is None or not self.law.findings:
            return ""
        findings = "; ".join(self.law.findings)
        return f"The controller's logged output shows that {findings}. The study allows for that."

    def to_stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> RigKnowledge:
        law = stored["law"] and Law(**stored["law"])
        fit = stored["fit"] and RigFit(**stored["fit"])
        return cls(stored["logs"], law, fit, stored["why_no_model"])


def read_logged(study: Study) -> tuple[list[LoggedRun], RigKnowledge]:
    """The runs that have raw signals, and the knowledge that was last kept with one."""
    runs = []
    kept = None
    for number, note in read_notes(study).items():
        if note.curves and (attachment := study.attachment(number)):
            recording = Recording.from_stored(attachment)
            runs.append(LoggedRun(study.trial(number).params, note, recording))
            kept = attachment.get(KNOWLEDGE, kept)
    if kept is None:
        return runs, RigKnowledge([], why_no_model="no log has been told")
    return runs, RigKnowledge.from_stored(kept)


def with_knowledge(
    study: Study, settings: RigSettings, params: dict[str, Any], scored: ScoredRun
) -> tuple[ScoredRun, dict[str, Any]]:
    """A run that is about to be told, and its attachment with what all logs then teach.

    Raises:
        ValueError: If its log shows that the settings of an earlier run were still in force.
    """
    assert scored.recording is not None
    runs, earlier = read_logged(study)
    run = LoggedRun(params, scored.note, scored.recording)
    if earlier.law is not None and scored.note.steps and _can_show_law(run):
        _refuse_unapplied(earlier.law, run, runs)
    knowledge = learned(settings, [*runs, run], earlier)
    remarks = list(scored.note.remarks)
    if knowledge.finding != earlier.finding and knowledge.finding:
        remarks.append(knowledge.finding)
    if knowledge.why_no_model not in ("", earlier.why_no_model) and (
        settings.controller or earlier.fit
    ):
        remarks.append(without_a_model(knowledge.why_no_model))
    attachment = scored.recording.to_stored() | {KNOWLEDGE: knowledge.to_stored()}
    return scored.noting(remarks=remarks), attachment


def after_import(
    study: Study, settings: RigSettings, new: Iterable[tuple[dict[str, Any], ScoredRun]]
) -> dict[str, Any]:
    """What the last of these runs keeps beside its raw signals."""
    runs, earlier = read_logged(study)
    runs += [LoggedRun(params, run.note, run.recording) for params, run in new if run.recording]
    return {KNOWLEDGE: learned(settings, runs, earlier).to_stored()}


def learned(settings: RigSettings, runs: list[LoggedRun], earlier: RigKnowledge) -> RigKnowledge:
    """The knowledge from these runs. It is `earlier` itself if that rests on the same logs."""
    logs = [run.note.checksum for run in runs]
    if logs == earlier.logs:
        return earlier
    law = None
    try:
        if not any(has_moving_output(run.recording) for run in runs):
            raise NoModel("no log has the controller's output")
        law = _checked_law(settings, runs, earlier.law)
        fit = fit_recordings([run.recording for run in runs], earlier.fit)
    except NoModel as reason:
        return RigKnowledge(logs, law, why_no_model=str(reason))
    return RigKnowledge(logs, law, fit)


def _checked_law(settings: RigSettings, runs: list[LoggedRun], so_far: Law | None) -> Law:
    stated = stated_law(settings)
    # A run that tripped may have been switched to manual, which no law explains.
    telling = [run for run in runs if run.note.steps and _can_show_law(run)]
    if telling:
        others = [run for run in telling if run.params != telling[-1].params]
        return borne_out(stated, so_far, [_trace(run) for run in [*others[-1:], telling[-1]]])
    if not stated.table:
        raise NoModel("no log has the set-point, so the controller's law is not known")
    return stated


def _refuse_unapplied(law: Law, run: LoggedRun, earlier: list[LoggedRun]) -> None:
    others = [each.params for each in earlier[-_RECALLED_RUNS:] if each.params != run.params]
    if (found := ran_instead(law, _trace(run), others)) is not None:
        raise ValueError(
            f"The gains {settings_text(run.params)} were never applied: the logged output is "
            f"that of {settings_text(found)}. Set them and repeat the run, or tell this log "
            "with the settings that ran as applied."
        )


def _can_show_law(run: LoggedRun) -> bool:
    return has_moving_output(run.recording) and "setpoint" in run.recording.signals


def _trace(run: LoggedRun) -> Trace:
    return Trace(run.params, as_log(run.recording))
