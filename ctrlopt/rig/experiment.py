"""Drive a rig's study with a user's function that runs one experiment."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from ctrlopt.core.checks import check_call
from ctrlopt.engine.study import Study
from ctrlopt.methods.base import StudyFinished

from .runs import RigRun, Tripped
from .scoring.judge import Judge

logger = logging.getLogger("ctrlopt")


class DrivenRig(Protocol):
    """The part of `Rig` that is needed here."""

    study: Study
    judge: Judge

    def ask(self) -> RigRun: ...

    def tell(self, result: Any, *, failed: Any, measured: Any) -> RigRun: ...


def run_to_end(rig: DrivenRig, experiment: Callable[..., Any]) -> None:
    """See `Rig.run`."""
    names = rig.study.space.names
    keywords = ", ".join(f"{name}=..." for name in names)
    check_call(experiment, f"The experiment cannot be called as f({keywords})", [], names)
    while True:
        try:
            asked = rig.ask()
        except StudyFinished:
            return
        run = _run_once(rig, experiment, asked.params)
        # Nobody may be watching, and the rig may need a look before it is run again.
        if run.broken or not run.done:
            logger.warning("Stopped after run %d: %s.", run.number, run.verdict)
            return
        _refuse_unchecked_aborts(rig.judge, run)


def _run_once(rig: DrivenRig, experiment: Callable[..., Any], params: dict[str, Any]) -> RigRun:
    try:
        returned = experiment(**params)
    except Tripped as trip:
        return _tell(rig, trip.log, failed=str(trip) or True)
    match returned:
        case (cost, Mapping() as measured):
            return _tell(rig, cost, measured=measured)
    return _tell(rig, returned)


def _tell(rig: DrivenRig, result: Any, *, failed: Any = None, measured: Any = None) -> RigRun:
    """Tell a result that took an experiment to get, and may exist nowhere else."""
    try:
        return rig.tell(result, failed=failed, measured=measured)
    except KeyboardInterrupt:
        if rig.study.pending:
            rig.tell(result, failed=failed, measured=measured)
        raise
    except Exception as error:
        vars(error).update(result=result, measured=measured)
        error.add_note("The run is still pending. What it gave is this error's attribute `result`.")
        raise


def _refuse_unchecked_aborts(judge: Judge, run: RigRun) -> None:
    """The search could not keep away from a limit whose value it is never told."""
    if lacking := judge.unchecked(run.constraints, judge.limits.aborts):
        example = ", ".join(f'"{name}": ...' for name in lacking)
        raise ValueError(
            f"Run {run.number} is recorded, but its abort limits could not be checked. "
            f"Let the experiment return (cost, {{{example}}})."
        )
