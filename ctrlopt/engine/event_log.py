"""Where a study's events go: the interface, and the log of a study without a store.

An event's *revision* is its place in the log, counted from 1. Revision 0 stands for no event.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from .events import AddEvent, AskEvent, Event, ResultEvent, copied
from .signals import SignalArchive


class Document(StrEnum):
    """What a log keeps beside its events. Only the latest version of each is kept."""

    SETTINGS = "settings"
    USER = "user"
    MEMO = "memo"
    SNAPSHOT = "snapshot"


class EventDetails(NamedTuple):
    """What an event says beyond the ledger's columns. It is read from the log on demand."""

    time: float | None = None
    note: dict[str, Any] | None = None
    seconds: float | None = None
    batch: int | None = None
    attached: bool | None = None

    @classmethod
    def of(cls, event: Event) -> EventDetails:
        match event:
            case AskEvent():
                return cls(event.time, event.note)
            case AddEvent():
                return cls(event.time, event.note, event.seconds, event.batch, event.attached)
            case ResultEvent():
                return cls(event.time, event.note, event.seconds, attached=event.attached)
        return cls(event.time)


class EventLog(ABC):
    """Events, which are only ever added, and documents.

    Attributes:
        durable: Whether the log outlives the process.
    """

    durable = False

    @abstractmethod
    def transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        """Inside, no other process changes the log."""

    @abstractmethod
    def append(self, events: Sequence[Event]) -> None:
        """Add all of these events, or none."""

    @abstractmethod
    def since(self, revision: int) -> Iterator[tuple[int, Event]]:
        """The events after this one, with their revisions."""

    @abstractmethod
    def details(self, revision: int) -> EventDetails:
        """The details of an event that `since` has given."""

    @abstractmethod
    def signal(self, revision: int) -> np.ndarray:
        """The residuals that came with an event."""

    @abstractmethod
    def attachment(self, revision: int) -> Any:
        """The attachment of an event that has one."""

    @abstractmethod
    def load(self, name: Document) -> Any:
        """A document, or None if it was never saved."""

    @abstractmethod
    def save(self, name: Document, value: Any) -> None:
        """Replace a document."""

    def start_run(self, until: ExitStack) -> str | None:
        """The name under which a run owns its trials, if they can outlive it."""
        return None

    def live_runs(self) -> set[str]:
        """The names of the runs that have not ended, in any process."""
        return set()


class MemoryLog(EventLog):
    """The log of a study without a store. Once an event is read, only its details remain."""

    def __init__(self) -> None:
        self._unread: deque[tuple[int, Event]] = deque()
        self._details: dict[int, EventDetails] = {}
        self._documents: dict[Document, Any] = {}
        self._signals = SignalArchive()
        self._attachments: dict[int, Any] = {}

    def transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        return nullcontext()

    def append(self, events: Sequence[Event]) -> None:
        # The ledger reads every event before it writes, so the details count all events so far.
        numbered = list(enumerate(events, start=len(self._details) + 1))
        for revision, event in numbered:
            if isinstance(event, ResultEvent) and event.signal is not None:
                self._signals.save(revision, event.signal)
            if isinstance(event, ResultEvent) and event.attached:
                self._attachments[revision] = copied(event.attachment)
        self._unread.extend(numbered)  # One call, which Ctrl-C cannot split.

    def since(self, revision: int) -> Iterator[tuple[int, Event]]:
        while self._unread:
            next_revision, event = self._unread[0]
            self._details[next_revision] = EventDetails.of(event)
            yield next_revision, event
            self._unread.popleft()  # Only now, so that it comes again after Ctrl-C.

    def details(self, revision: int) -> EventDetails:
        return self._details[revision]

    def signal(self, revision: int) -> np.ndarray:
        return self._signals.load(revision)

    def attachment(self, revision: int) -> Any:
        return copied(self._attachments[revision])

    def load(self, name: Document) -> Any:
        return self._documents.get(name)

    def save(self, name: Document, value: Any) -> None:
        self._documents[name] = value
