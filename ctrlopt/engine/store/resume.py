"""Join a study to its file: create the file, or check it and take over its settings."""

from __future__ import annotations

import errno
import os
from dataclasses import fields
from typing import Any

from ctrlopt.core.space import Space
from ctrlopt.engine.event_log import Document, EventLog
from ctrlopt.engine.ledger import Ledger
from ctrlopt.engine.options import GivenOptions, StudyOptions

from .codec import encode
from .database import StoreError, damaged
from .file import FileLog
from .methods import describe_method, fingerprint, restore_method
from .migrations import with_registered_names
from .spaces import describe_space, restore_space, space_difference

# Checking every page takes time in proportion to the file. A study with more trials than this
# relies on the checksums of the rows that it reads.
_CHECKED_TRIALS = 1_000

# The document of a study's space and options. docs/reference/long-studies.md lists its keys.
_Settings = dict[str, Any]


def create_or_resume(
    path: str | os.PathLike[str],
    space: Space,
    given: GivenOptions,
    document: Any,
    problem: str,
    limits: int | None,
) -> tuple[Ledger, StudyOptions]:
    """Create or resume the file. An option that is given replaces the stored one.

    Args:
        document: The user's own data, or None to keep what is stored.
        problem: The problem's name, or "" if it has none.
        limits: The number of known limits, or None to keep the stored number.
    """
    encode(document)  # Whatever cannot be stored is refused before a file exists.
    log = FileLog(path)
    ledger = Ledger(space, log)
    with log.transaction(write=True, create=True):
        if log.is_new():
            stored = None
            options = given.with_defaults()
        else:
            stored = _load_settings(log)
            _check_same_study(log, stored, space, problem)
            _load_trials(ledger, log)
            options = given.over(_restore_options(stored))
            problem = stored.get("problem", problem)
            limits = stored.get("limits") if limits is None else limits
        # Only what differs is saved, so that a call that merely reads leaves the file as it is.
        settings = _describe(space, options, problem, limits)
        if encode(settings) != encode(stored):
            log.save(Document.SETTINGS, settings)
        if document is not None and encode(document) != encode(log.load(Document.USER)):
            log.save(Document.USER, document)
    ledger.fingerprint = fingerprint(options.method)
    return ledger, options


def open_existing(
    path: str | os.PathLike[str], given: GivenOptions, *, readonly: bool
) -> tuple[Ledger, StudyOptions]:
    """Open a file that exists, and change nothing in it."""
    log = FileLog(path, readonly=readonly)
    if not log.path.exists():
        raise FileNotFoundError(errno.ENOENT, "There is no such study", os.fspath(path))
    with log.transaction():
        stored = _load_settings(log)
        ledger = Ledger(restore_space(stored["space"]), log)
        _load_trials(ledger, log)
    options = given.over(_restore_options(stored))
    ledger.fingerprint = fingerprint(options.method)
    return ledger, options


def save_budget(log: EventLog, budget: int | None) -> None:
    """Change the stored budget, and no other setting. Call it inside a transaction."""
    settings = log.load(Document.SETTINGS)
    if settings["budget"] != budget:
        log.save(Document.SETTINGS, settings | {"budget": budget})


def check_has_no_limits(log: EventLog) -> None:
    """A study must not go on without its known limits. Call it inside a transaction."""
    if log.load(Document.SETTINGS).get("limits"):
        raise ValueError(
            "This study was run with subject_to, and a file cannot hold functions. "
            "Give subject_to again, or subject_to=[] to go on without limits."
        )


def _describe(space: Space, options: StudyOptions, problem: str, limits: int | None) -> _Settings:
    settings = {"space": describe_space(space), **vars(options)}
    settings["method"] = describe_method(options.method)
    if problem:
        settings["problem"] = problem
    if limits:
        settings["limits"] = limits
    return settings


def _load_settings(log: FileLog) -> _Settings:
    stored = log.load(Document.SETTINGS)
    if stored is None:
        raise damaged(log.path, "its settings are missing")
    return stored | {"method": with_registered_names(stored["method"])}


def _restore_options(stored: _Settings) -> StudyOptions:
    values = {field.name: stored[field.name] for field in fields(StudyOptions)}
    values["method"] = restore_method(stored["method"])
    return StudyOptions(**values)


def _check_same_study(log: FileLog, stored: _Settings, space: Space, problem: str) -> None:
    if difference := space_difference(stored["space"], describe_space(space)):
        raise StoreError(
            f"{log.path} holds a study of another space: {difference}. Use the same "
            "space, or a new file with data=Study.open(old).result().history."
        )
    if problem and stored.get("problem", problem) != problem:
        raise StoreError(
            f"{log.path} holds a study of {stored['problem']!r}, not of {problem!r}. "
            "Their costs must not mix, so use a new file."
        )


def _load_trials(ledger: Ledger, log: FileLog) -> None:
    """Replay the events, and find damage now, before any costly evaluation."""
    ledger.catch_up()
    log.check(every_page=ledger.count < _CHECKED_TRIALS)
    log.load(Document.MEMO)  # Reading it tests its checksum.
