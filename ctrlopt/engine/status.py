"""Why a run ended, and how that is said."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from ctrlopt.methods.base import StudyFinished


class Status(StrEnum):
    """Why a run ended, as in `result.status`. `result.success` says whether it found a point.

    Attributes:
        RUNNING: Nothing has ended the study, as while you drive it by hand.
        BUDGET_SPENT: No evaluation is left.
        SPACE_EXHAUSTED: The method has tried every point that it can propose.
        CONVERGED: The search met its test of convergence.
        TARGET_REACHED: A feasible point costs no more than `target`.
        TIME_LIMIT: `max_time` has passed.
        CALLBACK: The callback returned true.
        INTERRUPTED: Ctrl-C was pressed.
        METHOD_ERROR: The method raised an error when it was asked for a trial.
        POOL_BROKEN: The executor takes no more work.
        ERROR: An exception ended the run, and has this result as its attribute `result`.
    """

    RUNNING = auto()
    BUDGET_SPENT = auto()
    SPACE_EXHAUSTED = auto()
    CONVERGED = auto()
    TARGET_REACHED = auto()
    TIME_LIMIT = auto()
    CALLBACK = auto()
    INTERRUPTED = auto()
    METHOD_ERROR = auto()
    POOL_BROKEN = auto()
    ERROR = auto()


_MESSAGES = {
    Status.RUNNING: "",
    Status.BUDGET_SPENT: "The budget of {budget} evaluations is spent.",
    Status.SPACE_EXHAUSTED: "Every point of the space has been tried.",
    Status.CONVERGED: "The search converged.",
    Status.TARGET_REACHED: "The target of {target} is reached.",
    Status.TIME_LIMIT: "The time limit of {seconds} s has passed.",
    Status.CALLBACK: "The callback stopped the run.",
    Status.INTERRUPTED: "Interrupted by Ctrl-C.",
    Status.METHOD_ERROR: "{method} could not choose a trial: {error!r}.",
    Status.POOL_BROKEN: "{error}",
    Status.ERROR: "Ended by {error}.",
}


@dataclass(frozen=True)
class Stop:
    """A reason to start no more trials: the status for programs, and the message for people."""

    status: Status
    message: str

    @classmethod
    def of(cls, status: Status, **details: object) -> Stop:
        """The stop with this status's own message, in which the details fill the blanks."""
        return cls(status, _MESSAGES[status].format(**details))


class RunStopped(StudyFinished):
    """No further trial can be started. `status` says why."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.message)
        self.stop = stop

    @property
    def status(self) -> Status:
        return self.stop.status

    def __reduce__(self) -> tuple[Any, ...]:
        # By default an exception is rebuilt from its `args`, which hold only the message.
        return type(self), (self.stop,), vars(self)
