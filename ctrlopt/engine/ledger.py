"""The present state of a study, worked out from its events.

The state changes in one way only: by replaying the log's new events when a transaction begins. So
it cannot get ahead of the file, and a resumed study is built just as the unbroken one was.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.space import Space

from .columns import TrialColumns
from .event_log import Document, EventDetails, EventLog
from .events import (
    AbandonEvent,
    AddEvent,
    AskEvent,
    ClaimEvent,
    DataEvent,
    Event,
    MethodMemo,
    ResultEvent,
    TellEvent,
    UndoEvent,
)
from .signals import SignalCache
from .trials import State, Trials

# A snapshot spares an opening study the replay. One is due after this many events.
_SNAPSHOT_EVENTS = 32
# A snapshot's cost grows with the study, so a large one waits one event for so many trials.
_SNAPSHOT_TRIALS_PER_EVENT = 1_024


class Ledger:
    """Trials by number, with the method's memo. Read and write it inside `transaction`.

    Attributes:
        count: The number of trials, which is also the number of the next one.
        fingerprint: Identifies the method, so that it never gets the memo of another.
    """

    def __init__(self, space: Space, log: EventLog) -> None:
        self.space = space
        self.log = log
        self.count = 0
        self.fingerprint: int | None = None
        self._storage = TrialColumns.blank(space, 0)  # It has spare rows beyond `count`.
        self._reasons: dict[int, str] = {}  # Why each failed trial failed.
        self._owners: dict[int, str] = {}  # The run that evaluates each pending trial, if any.
        self._asked_codes: dict[int, list[float]] = {}  # For trials told at another point.
        self._power = 2.0  # Of the latest residuals in their cost.
        self._signals = SignalCache(log.signal)
        self._method_cache: dict[str, Any] = {}
        self._memo: MethodMemo | None = None  # None until it is read from the log.
        self._revision = 0  # The latest event that was replayed.
        self._memo_revision = 0  # The event that brought the memo, or 0 if there is none.
        self._snapshot_revision = 0
        self._lock = threading.RLock()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """Catch up with the log, and keep others from changing it. Transactions do not nest."""
        with self._lock, self.log.transaction(write=write):
            self.catch_up()
            yield

    def catch_up(self) -> None:
        """Replay the events that are new, whichever process wrote them."""
        if not self._revision and (snapshot := self.log.load(Document.SNAPSHOT)):
            self._restore(snapshot)
        for revision, event in self.log.since(self._revision):
            self._replay(revision, event)
            self._revision = revision

    def write(self, *events: Event) -> None:
        """Log events, once in a transaction. The state shows them from the next transaction on."""
        interval = max(_SNAPSHOT_EVENTS, self.count // _SNAPSHOT_TRIALS_PER_EVENT)
        if self.log.durable and self._revision - self._snapshot_revision >= interval:
            self.log.save(Document.SNAPSHOT, self._snapshot())
            self._snapshot_revision = self._revision
        self.log.append(events)

    # Reading

    @property
    def columns(self) -> TrialColumns:
        """Views of the trials, which later events may change."""
        return self._storage.head(self.count)

    def codes(self, number: int) -> np.ndarray:
        return self._storage.codes[number]

    def state(self, number: int) -> State:
        return State(self._storage.state[number])

    def trials(self) -> Trials:
        columns = self.columns
        return Trials(
            codes=columns.codes.copy(),
            state=columns.state.copy(),
            given=columns.given.copy(),
            inside=columns.inside.copy(),
            cost=columns.cost.copy(),
            constraints=columns.constraints.copy(),
            constraint_names=columns.constraint_names,
            metrics=columns.metrics.copy(),
            metric_names=columns.metric_names,
            stderr=columns.stderr.copy(),
            reasons=dict(self._reasons),
        )

    def history(self, *, budget: int | None, noisy: bool, seed: int, starts: np.ndarray) -> History:
        """The trials as a method sees them."""
        columns = self.columns
        state = columns.state  # It is compared with plain numbers, which NumPy does faster.
        # Earlier data with another value of a constant has no place in the cube.
        placed = columns.inside | self.space.shares_constants(columns.codes)
        done = np.flatnonzero(placed & (state == State.DONE.value))
        rows = slice(None) if len(done) == self.count else done  # A slice copies nothing.
        counted = ~columns.given & (state != State.ABANDONED.value)
        return History(
            space=self.space,
            points=columns.points[rows],
            costs=columns.cost[rows],
            constraints=columns.constraints[rows],
            metrics=columns.metrics[rows],
            stderr=columns.stderr[rows],
            inside=columns.inside[rows],
            numbers=done,
            failed=columns.points[placed & (state == State.FAILED.value)],
            starts=starts,
            pending=columns.points[state == State.PENDING.value],
            constraint_names=columns.constraint_names,
            metric_names=columns.metric_names,
            signal=self.signal,
            power=self._power,
            number=self.count,
            spent=int(np.count_nonzero(counted)),
            budget=budget,
            noisy=noisy or bool((columns.stderr > 0).any()),
            seed=seed,
            cache=self._method_cache,
        )

    @property
    def memo(self) -> dict[str, Any]:
        """What this method last chose to remember."""
        if not self._memo_revision:
            return {}
        if self._memo is None and (stored := self.log.load(Document.MEMO)):
            self._memo = MethodMemo(**stored)
        if self._memo is None or self._memo.method != self.fingerprint:
            return {}
        return self._memo.state

    def signal(self, number: int) -> np.ndarray | None:
        """A trial's residuals, read-only. This needs no transaction."""
        with self._lock:
            if not 0 <= number < self.count or not self._storage.has_signal[number]:
                return None
            return self._signals.get(int(self._storage.told[number]))

    def attachment(self, number: int) -> Any:
        if not self.result_details(number).attached:
            return None
        return self.log.attachment(int(self._storage.told[number]))

    def ask_details(self, number: int) -> EventDetails:
        return self._details(self._storage.asked[number])

    def result_details(self, number: int) -> EventDetails:
        return self._details(self._storage.told[number])

    def note(self, number: int) -> dict[str, Any]:
        """The note of a trial's ask, updated with that of its result."""
        asked = self.ask_details(number).note or {}
        told = self.result_details(number).note or {}
        return asked | told

    def may_have_notes(self) -> list[int]:
        """The trials that have an event of their own, unlike the rows of a block of data."""
        columns = self.columns
        revisions, trials_told = np.unique(columns.told, return_counts=True)
        told_alone = np.isin(columns.told, revisions[trials_told == 1])
        return np.flatnonzero((columns.asked > 0) | told_alone).tolist()

    def latest_results(self) -> list[int]:
        """The trials that got the latest result: one, or those of a block of data or a batch."""
        told = self.columns.told
        if not told.any():
            return []
        last = int(told.argmax())
        first = self.result_details(last).batch
        if first is None:
            return np.flatnonzero(told == told[last]).tolist()
        return [number for number in range(first, last + 1) if told[number]]

    def orphans(self, own_run: str | None) -> list[int]:
        """The pending trials whose run has ended."""
        others = {number: run for number, run in self._owners.items() if run != own_run}
        if not others:
            return []
        alive = self.log.live_runs()
        return sorted(number for number, run in others.items() if run not in alive)

    def _details(self, revision: int) -> EventDetails:
        return self.log.details(int(revision)) if revision else EventDetails()

    # Replaying. If Ctrl-C cuts a replay short it runs again, so doing one twice must be harmless.

    def _replay(self, revision: int, event: Event) -> None:
        number = event.trial
        self._owners.pop(number, None)
        match event:
            case AskEvent():
                self._replay_ask(revision, event)
            case TellEvent():
                if event.codes is not None:
                    self._asked_codes.setdefault(number, self._storage.codes[number].tolist())
                    self._move(number, event.codes)
                self._replay_result(revision, event)
            case AddEvent():
                self._create(number, np.array([event.codes]), given=event.given)
                self._replay_result(revision, event)
            case DataEvent():
                self._replay_data(revision, event)
            case UndoEvent():
                self._replay_undo(event)
            case AbandonEvent():
                self._withdraw(slice(number, number + 1), State.ABANDONED)
        if isinstance(event, AskEvent | ClaimEvent) and event.owner is not None:
            self._owners[number] = event.owner

    def _replay_ask(self, revision: int, event: AskEvent) -> None:
        self._create(event.trial, np.array([event.codes]), given=False)
        self._storage.asked[event.trial] = revision
        if event.memo is not None:
            self._memo = event.new_memo
            self._memo_revision = revision if event.memo else 0

    def _replay_result(self, revision: int, event: ResultEvent) -> None:
        number = event.trial
        self._storage.told[number] = revision
        self._storage = self._storage.with_figures(
            number, event.constraints or {}, event.metrics or {}
        )
        if event.reason is not None:
            self._reasons[number] = event.reason
            self._storage.state[number] = State.FAILED
            return
        if event.stderr is not None:
            self._storage.stderr[number] = event.stderr
        if event.power is not None:
            self._power = event.power
            self._storage.has_signal[number] = True
        self._storage.cost[number] = event.cost
        self._storage.state[number] = State.DONE

    def _replay_data(self, revision: int, event: DataEvent) -> None:
        rows = self._create(event.trial, event.codes, given=True)
        succeeded = np.isfinite(event.costs)
        self._storage.told[rows] = revision
        self._storage.state[rows] = np.where(succeeded, State.DONE, State.FAILED)
        self._storage.cost[rows] = np.where(succeeded, event.costs, np.nan)
        if event.stderr is not None:
            self._storage.stderr[rows] = event.stderr
        constraints = {
            name: np.where(np.isfinite(values), values, np.nan)
            for name, values in event.constraints.items()
        }
        self._storage = self._storage.with_figures(rows, constraints, event.metrics or {})

    def _replay_undo(self, event: UndoEvent) -> None:
        first = event.trial
        if 0 < self._storage.told[first] < self._memo_revision:
            self._memo_revision = 0  # The memo has seen a result that is now void.
        if first in self._asked_codes:
            self._move(first, self._asked_codes[first])
        state = State.PENDING if self._storage.asked[first] else State.ABANDONED
        self._withdraw(slice(first, first + event.count), state)

    def _create(self, first: int, codes: np.ndarray, *, given: bool) -> slice:
        """Add pending trials from the number `first` on, and return their rows."""
        rows = slice(first, first + len(codes))
        if rows.stop > len(self._storage):
            names = self._storage.constraint_names, self._storage.metric_names
            larger = TrialColumns.blank(self.space, rows.stop, *names)
            larger.fill(self.columns.arrays())
            self._storage = larger
        self._storage.place(rows, codes, self.space)
        self._storage.clear(rows, State.PENDING)
        self._storage.given[rows] = given
        self._storage.asked[rows] = 0
        self.count = rows.stop
        return rows

    def _move(self, number: int, codes: list[float]) -> None:
        self._storage.place(slice(number, number + 1), np.array([codes]), self.space)

    def _withdraw(self, rows: slice, state: State) -> None:
        """Forget the results of these trials, and all that was drawn from them."""
        failed = rows.start + np.flatnonzero(self._storage.state[rows] == State.FAILED)
        for number in failed.tolist():
            self._reasons.pop(number, None)
        self._storage.clear(rows, state)
        self._method_cache.clear()
        # A constraint that only these trials reported would make all others infeasible.
        self._storage = self._storage.without_unreported(self.count)

    # Snapshots. Their keys are part of the file format.

    def _snapshot(self) -> dict[str, Any]:
        arrays = self.columns.arrays()
        del arrays["points"], arrays["inside"]  # They follow from the codes.
        # Many trials fail for the same reason, so each text is stored once.
        texts = list(dict.fromkeys(self._reasons.values()))
        index_of = {text: index for index, text in enumerate(texts)}
        reason_of = [index_of[text] for text in self._reasons.values()]
        return {
            "revision": self._revision,
            "memo_revision": self._memo_revision,
            "columns": arrays,
            "constraint_names": list(self._storage.constraint_names),
            "metric_names": list(self._storage.metric_names),
            "failed": np.array(list(self._reasons), dtype=np.int32),
            "reason_of": np.array(reason_of, dtype=np.int32),
            "reasons": texts,
            "owners": self._owners,
            "asked_codes": self._asked_codes,
            "power": self._power,
        }

    def _restore(self, snapshot: dict[str, Any]) -> None:
        codes = snapshot["columns"]["codes"]
        self.count = len(codes)
        constraint_names = tuple(snapshot["constraint_names"])
        metric_names = tuple(snapshot.get("metric_names", ()))  # Format 1 has no metrics.
        self._storage = TrialColumns.blank(self.space, self.count, constraint_names, metric_names)
        self._storage.fill(snapshot["columns"])
        self._storage.place(slice(0, self.count), codes, self.space)
        texts = [snapshot["reasons"][index] for index in snapshot["reason_of"].tolist()]
        self._reasons = dict(zip(snapshot["failed"].tolist(), texts, strict=True))
        self._owners = snapshot["owners"]
        self._asked_codes = snapshot["asked_codes"]
        self._power = snapshot["power"]
        self._memo_revision = snapshot["memo_revision"]
        self._snapshot_revision = snapshot["revision"]
        self._revision = snapshot["revision"]  # Last, so that Ctrl-C makes it start again.
