"""The changes that a study can undergo. A study is the sum of its events.

The actions and the names of the fields are part of the file format, which
docs/reference/long-studies.md describes.
"""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import time as now
from typing import Any, ClassVar, Self

import numpy as np

from ctrlopt.core.outcome import Outcome

from .trials import Answer

# An exception's text may hold a whole log, so a failure's reason is cut to this many characters.
_REASON_LENGTH = 2_000
# Up to half of that is for the end of an external program's output, where the cause stands.
_OUTPUT_LENGTH = _REASON_LENGTH // 2


@dataclass(frozen=True)
class MethodMemo:
    """What a method chose to remember, with the fingerprint of the method that it belongs to."""

    method: int | None
    state: dict[str, Any]


@dataclass(kw_only=True)
class Event:
    """One change to the trial with the number `trial`, at `time` in Unix seconds."""

    action: ClassVar[str]
    trial: int
    time: float = field(default_factory=now)


@dataclass(kw_only=True)
class AskEvent(Event):
    """A new trial is pending.

    Attributes:
        owner: The run that evaluates it. A trial asked for by hand has none.
        memo: Whether the method has a memo from now on. None if the method was not asked.
        new_memo: That memo. A store keeps only the latest, so an event read from it has none.
    """

    action = "ask"
    codes: list[float]
    owner: str | None = None
    note: dict[str, Any] | None = None
    memo: bool | None = None
    new_memo: MethodMemo | None = None


@dataclass(kw_only=True)
class ClaimEvent(Event):
    """A pending trial whose run has ended passes to another owner."""

    action = "claim"
    owner: str | None = None


@dataclass(kw_only=True)
class ResultEvent(Event):
    """A trial gets a cost, or the reason why it failed.

    Attributes:
        codes: The point that was evaluated. None if it is the one that was asked for.
        power: The power of the residuals in the cost. None if there are no residuals.
        signal: The residuals. A store keeps them apart, so an event read from it has none.
        attached: Whether the result has an attachment. None stands for false.
        attachment: A client's bulky data, which a store keeps apart too.
    """

    codes: list[float] | None = None
    note: dict[str, Any] | None = None
    seconds: float | None = None
    reason: str | None = None
    cost: float | None = None
    constraints: dict[str, float] | None = None
    metrics: dict[str, float] | None = None
    stderr: float | None = None
    power: float | None = None
    signal: np.ndarray | None = None
    attached: bool | None = None
    attachment: Any = None

    def __post_init__(self) -> None:
        if self.attachment is not None:
            self.attached = True

    @classmethod
    def of(cls, answer: Answer, **fields: Any) -> Self:
        """The event that records this answer, with the other fields as given."""
        if isinstance(answer, Exception):
            return cls(reason=_reason(answer), **fields)
        outcome = Outcome.of(answer)
        fields["metrics"] = dict(outcome.metrics or {}) or None
        if fault := outcome.fault:
            return cls(reason=fault, **fields)
        return cls(
            cost=outcome.total,
            constraints=dict(outcome.named_constraints) or None,
            stderr=outcome.stderr,
            power=None if outcome.signal is None else float(outcome.power),
            signal=outcome.signal,
            **fields,
        )


@dataclass(kw_only=True)
class TellEvent(ResultEvent):
    """A pending trial gets its result."""

    action = "tell"


@dataclass(kw_only=True)
class AddEvent(ResultEvent):
    """A new trial, which was not asked for, comes with its result.

    Attributes:
        given: Whether it is earlier data.
        batch: The number of the first trial of its batch, if it came in one.
    """

    action = "add"
    given: bool = False
    batch: int | None = None


@dataclass(kw_only=True)
class DataEvent(Event):
    """`count` rows of earlier data become trials. Each array has a row for each."""

    action = "data"
    count: int
    codes: np.ndarray
    costs: np.ndarray
    constraints: dict[str, np.ndarray]
    metrics: dict[str, np.ndarray] | None = None
    stderr: np.ndarray | None = None


@dataclass(kw_only=True)
class UndoEvent(Event):
    """`count` trials, from `trial` on, lose their results."""

    action = "undo"
    count: int


@dataclass(kw_only=True)
class AbandonEvent(Event):
    """A pending or failed trial is withdrawn."""

    action = "abandon"


EVENTS_BY_ACTION: dict[str, type[Event]] = {
    kind.action: kind
    for kind in (AskEvent, ClaimEvent, TellEvent, AddEvent, DataEvent, UndoEvent, AbandonEvent)
}


def _reason(error: Exception) -> str:
    ending = ""
    if isinstance(error, subprocess.CalledProcessError | subprocess.TimeoutExpired):
        output = error.stderr or error.stdout or ""  # Many simulators complain on stdout.
        text = output.decode(errors="replace") if isinstance(output, bytes) else output
        ending = f"\n{text.strip()[-_OUTPUT_LENGTH:]}".rstrip()
    return f"{type(error).__name__}: {error}"[: _REASON_LENGTH - len(ending)] + ending


def copied(value: Any) -> Any:
    """Nested data as a store would give it back: nothing in it is shared."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    return value


def checked_note(note: Any) -> dict[str, Any] | None:
    """A copy of a client's note, or None if it is empty."""
    if note is not None and not isinstance(note, Mapping):
        raise TypeError(f"note must be a dict, such as {{'log': 'run7.csv'}}; got {note!r}.")
    return copied(dict(note)) if note else None
