"""A study's events, signals and documents as checksummed rows of its file."""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.engine.event_log import Document, EventDetails, EventLog
from ctrlopt.engine.events import EVENTS_BY_ACTION, Event

from . import runs
from .codec import decode, encode
from .database import Access, StoreError, damaged, is_blank, pragma, transaction

# Only a file up to this size (64 MB) has every page checked, since that reads all of it.
_CHECKED_BYTES = 2**26


class _Row(NamedTuple):
    """A row of any of the three tables."""

    id: int | bytes
    json: bytes
    arrays: bytes
    checksum: int


class _EventSeen(NamedTuple):
    """An event that was read. If the file no longer holds it, it is another file."""

    revision: int
    checksum: int


class FileLog(EventLog):
    """The log of a study that has a store."""

    durable = True

    def __init__(self, path: str | os.PathLike[str], *, readonly: bool = False) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise TypeError(f"store must be the path of a file, such as 'study.db'; got {path!r}.")
        # Absolute, since an objective may change the working directory.
        self.path = Path(path).expanduser().resolve()
        self.readonly = readonly
        self._connection: sqlite3.Connection | None = None  # Set during a transaction.
        self._latest: _EventSeen | None = None

    @contextmanager
    def transaction(self, *, write: bool = False, create: bool = False) -> Iterator[None]:
        if write and self.readonly:
            raise StoreError(f"{self.path} was opened with readonly=True, so it cannot be changed.")
        if self._connection is not None:  # Ctrl-C struck before the last one could clean up.
            self._connection.close()
        access = Access.CREATE if create else Access.READ_WRITE
        if self.readonly:
            access = Access.READ_ONLY
        with transaction(self.path, access, write=write) as connection:
            try:
                self._connection = connection
                yield
            finally:
                # After Ctrl-C this may run late, when the next transaction has begun.
                if self._connection is connection:
                    self._connection = None

    def append(self, events: Sequence[Event]) -> None:
        for event in events:
            fields = {name: value for name, value in vars(event).items() if value is not None}
            # The large parts stand apart, so that a replay need not read them.
            signal = fields.pop("signal", None)
            attachment = fields.pop("attachment", None)
            memo = fields.pop("new_memo", None)
            revision = self._write("events", None, {"action": event.action, **fields})
            if signal is not None:
                self._write("signals", revision, signal)
            if attachment is not None:
                self._write("signals", _attachment_row(revision), attachment)
            if memo is not None and memo.state:
                self.save(Document.MEMO, vars(memo))

    def since(self, revision: int) -> Iterator[tuple[int, Event]]:
        if self._latest is not None:
            self._check_not_replaced(self._latest)
        elif revision:  # The ledger starts from a snapshot.
            self._latest = _EventSeen(revision, self._row("events", revision).checksum)
        rows = self._query("SELECT * FROM events WHERE id > ? ORDER BY id", revision)
        for expected, row in enumerate(map(_Row._make, rows), start=revision + 1):
            if row.id != expected:
                raise damaged(self.path, f"event {expected} is missing")
            self._latest = _EventSeen(expected, row.checksum)
            yield expected, self._event(row)

    def details(self, revision: int) -> EventDetails:
        return EventDetails.of(self._event(self._row("events", revision)))

    def signal(self, revision: int) -> np.ndarray:
        return self._decoded("signals", self._row("signals", revision))

    def attachment(self, revision: int) -> Any:
        return self._decoded("signals", self._row("signals", _attachment_row(revision)))

    def load(self, name: Document) -> Any:
        rows = self._query("SELECT * FROM documents WHERE id = ?", name.value)
        return self._decoded("documents", _Row(*rows[0])) if rows else None

    def save(self, name: Document, value: Any) -> None:
        self._write("documents", name.value, value)

    def start_run(self, until: ExitStack) -> str:
        runs.live_runs(self.path)  # This clears away the files of the runs that have died.
        return runs.start_run(self.path, until)

    def live_runs(self) -> set[str]:
        return runs.live_runs(self.path)

    def is_new(self) -> bool:
        """Whether this transaction creates the file, which is empty until the first commit."""
        return is_blank(self.path)

    def check(self, *, every_page: bool) -> None:
        """Look for damage beyond the rows that were read."""
        assert self._connection is not None
        size = self.path.stat().st_size
        if size % int(pragma(self._connection, "page_size")):
            raise damaged(self.path, "it is cut short")
        check_pages = every_page and size <= _CHECKED_BYTES
        if check_pages and pragma(self._connection, "quick_check(1)") != b"ok":
            raise damaged(self.path, "some of its pages are broken")

    def _check_not_replaced(self, seen: _EventSeen) -> None:
        checksums = self._query("SELECT checksum FROM events WHERE id = ?", seen.revision)
        if checksums != [(seen.checksum,)]:
            raise StoreError(f"{self.path} was replaced while in use. Open it again.")

    def _query(self, query: str, key: int | str) -> list[Any]:
        if self._connection is None:  # A signal may be read outside a transaction.
            with self.transaction():
                return self._query(query, key)
        return self._connection.execute(query, (key,)).fetchall()

    def _row(self, table: str, revision: int) -> _Row:
        rows = self._query(f"SELECT * FROM {table} WHERE id = ?", revision)
        if not rows:
            raise damaged(self.path, f"row {revision} of its {table} is missing")
        return _Row(*rows[0])

    def _write(self, table: str, key: int | str | None, value: Any) -> int:
        """Write a row and return its number. Without a key, it gets the next free one."""
        assert self._connection is not None
        text, arrays = encode(value)
        row = (key, text.decode(), arrays, _checksum(text, arrays))
        cursor = self._connection.execute(f"REPLACE INTO {table} VALUES (?, ?, ?, ?)", row)
        assert cursor.lastrowid is not None
        return cursor.lastrowid

    def _event(self, row: _Row) -> Event:
        fields = self._decoded("events", row)
        kind = EVENTS_BY_ACTION[fields.pop("action")]
        return kind(**fields)

    def _decoded(self, table: str, row: _Row) -> Any:
        # Damage can change a value's type as well as its content.
        well_typed = isinstance(row.json, bytes) and isinstance(row.arrays, bytes)
        if not well_typed or row.checksum != _checksum(row.json, row.arrays):
            raise damaged(self.path, f"a row of its {table} fails its checksum")
        return decode(row.json, row.arrays)


def _attachment_row(revision: int) -> int:
    """Attachments share the table of signals, so that a file of any format has room for them."""
    return -revision


def _checksum(text: bytes, arrays: bytes) -> int:
    return zlib.crc32(arrays, zlib.crc32(text))
