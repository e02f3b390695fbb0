"""SQLite transactions on a study's file, and what to say when they fail."""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import StrEnum
from pathlib import Path

APPLICATION_ID = int.from_bytes(b"ctop")
FORMAT_VERSION = 2

# Another process holds the write lock for as long as its method needs to choose a trial.
_LOCK_WAIT_SECONDS = 600.0
# Ctrl-C cannot end a wait inside SQLite, so that wait is made in steps of this length.
_LOCK_STEP_SECONDS = 0.1
# A commit waits this long for the readers, which hold their locks only briefly.
_COMMIT_WAIT_MILLISECONDS = 60_000
# The low byte of SQLite's extended error code is the primary code.
_PRIMARY_CODE_MASK = 0xFF

_CONTENT = "json TEXT NOT NULL, arrays BLOB NOT NULL, checksum INTEGER NOT NULL"
_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    f"CREATE TABLE documents (id TEXT PRIMARY KEY, {_CONTENT})",
    f"CREATE TABLE events (id INTEGER PRIMARY KEY, {_CONTENT})",
    f"CREATE TABLE signals (id INTEGER PRIMARY KEY, {_CONTENT})",
)


class StoreError(OSError, ValueError):
    """A study's file cannot be used or written. The message names the file and the cause."""


class Access(StrEnum):
    """What a connection may do to its file, as the `mode` of SQLite's URI."""

    READ_ONLY = "ro"
    READ_WRITE = "rw"
    CREATE = "rwc"


def damaged(path: Path, detail: object) -> StoreError:
    return StoreError(f"{path} is damaged ({detail}). It is left as it is; restore a copy of it.")


@contextmanager
def transaction(path: Path, access: Access, *, write: bool) -> Iterator[sqlite3.Connection]:
    """All or nothing, and on disk at the end.

    Each transaction has a connection of its own, so that between them the file is closed: safe
    to copy, to share between threads and to carry across a fork.

    A file of an earlier format is stamped with the present one in the transaction that first
    changes it. An earlier release then refuses the file, where it might have misread it.
    """
    try:
        with ExitStack() as stack:
            try:
                connection = _begin(path, access, stack, write=write)
            except sqlite3.Error as error:
                if write or error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:
                    raise
                # A writer was killed. A reader may not repair the file, so it repairs a copy.
                copy = _temporary_copy(path, stack)
                connection = _begin(copy, Access.READ_WRITE, stack, write=False)
            if access is Access.CREATE and is_blank(path):
                for statement in _SCHEMA:
                    connection.execute(statement)
            version = _format_version(connection, path)
            yield connection
            if version < FORMAT_VERSION and connection.total_changes:
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            connection.commit()
    except sqlite3.Error as error:
        raise _explained(error, path) from error


def is_blank(path: Path) -> bool:
    """Whether the file holds nothing yet. On a FAT drive, SQLite for macOS writes an S into it."""
    size = path.stat().st_size
    return size == 0 or (size == 1 and path.read_bytes() == b"S")


def connect(path: Path, access: Access, timeout: float) -> sqlite3.Connection:
    """A connection that begins no transaction by itself. `timeout` is its wait for a lock."""
    location = path.as_uri().removeprefix("file://")
    if path.drive.startswith("\\\\"):  # SQLite wants the server of a Windows share in the path.
        location = f"//{location}"
    return sqlite3.connect(
        f"file://{location}?mode={access}",
        timeout=timeout,
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )


def pragma(connection: sqlite3.Connection, name: str) -> int | bytes:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def is_busy(error: sqlite3.Error) -> bool:
    """Whether the error says that another connection holds the lock."""
    return _primary_code(error) == sqlite3.SQLITE_BUSY


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK


def _begin(path: Path, access: Access, stack: ExitStack, *, write: bool) -> sqlite3.Connection:
    """A connection that holds the file's lock.

    `stack` owns the connection before it takes the lock, so that Ctrl-C cannot strand one.
    """
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    connection = stack.enter_context(closing(connect(path, access, _LOCK_STEP_SECONDS)))
    connection.text_factory = bytes  # Checksums are of bytes, and damaged text may not decode.
    while True:
        try:
            _lock(connection, write=write)
            break
        except sqlite3.Error as error:
            if not is_busy(error) or time.monotonic() >= deadline:
                raise
            connection.rollback()
    connection.execute(f"PRAGMA busy_timeout = {_COMMIT_WAIT_MILLISECONDS}")
    return connection


def _lock(connection: sqlite3.Connection, *, write: bool) -> None:
    if write:  # These make a commit survive a power cut, on macOS too.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA fullfsync = ON")
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    # A plain BEGIN takes its lock only at the first read.
    connection.execute("SELECT 1 FROM sqlite_master").fetchall()


def _temporary_copy(path: Path, stack: ExitStack) -> Path:
    """A copy of the file and its journal, which lasts until the stack is closed."""
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "study")
    shutil.copyfile(f"{path}-journal", f"{copy}-journal")
    shutil.copyfile(path, copy)
    return copy


def _format_version(connection: sqlite3.Connection, path: Path) -> int:
    """The file's format, which must be one that this release reads."""
    if pragma(connection, "application_id") != APPLICATION_ID:
        raise _foreign(path)
    version = int(pragma(connection, "user_version"))
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} is from a newer version of ctrlopt: it has format {version}, and this "
            f"version reads up to {FORMAT_VERSION}. Upgrade ctrlopt."
        )
    return version


def _foreign(path: Path) -> StoreError:
    return StoreError(f"{path} is not a ctrlopt study, or is damaged. It is left as it is.")


def _explained(error: sqlite3.Error, path: Path) -> StoreError:
    kept = "The latest change was not saved; all earlier results are."
    match _primary_code(error):
        case sqlite3.SQLITE_NOTADB:
            return _foreign(path)
        case sqlite3.SQLITE_FULL:
            return StoreError(f"The disk that holds {path} is full. {kept} Free space and repeat.")
        case sqlite3.SQLITE_IOERR:
            return StoreError(
                f"{path} met a disk error: the disk may be full, over quota or disconnected. {kept}"
            )
        case sqlite3.SQLITE_BUSY:
            return StoreError(f"{path} stays locked by another program. Close that and repeat.")
        case sqlite3.SQLITE_READONLY:
            return StoreError(f"{path} cannot be written: it or its folder is read-only.")
        case sqlite3.SQLITE_CANTOPEN:
            return StoreError(f"{path} cannot be opened: {_why_not_opened(path)}.")
    return damaged(path, error)


def _why_not_opened(path: Path) -> str:
    if not path.parent.is_dir():
        return "its folder does not exist"
    if os.path.isdir(path):  # Unlike `Path.is_dir`, this never raises when access is denied.
        return "it is a folder"
    return "it is gone, or access is denied, or the disk is full"
