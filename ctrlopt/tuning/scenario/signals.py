"""Checks of the arrays that a user gives for a scenario."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from ctrlopt.core.formatting import format_number

# Eleven days at a row a second.
MAX_TIMES = 1_000_000
STEP_NAMES = ("setpoint", "load")
_LONGEST_NAME = 50
_NAME = re.compile(r"[^\"'\\\x00-\x1f]{1,60}")


def checked_times(given: Any) -> np.ndarray:
    """The times, counted from the first."""
    if np.asarray(given).dtype.kind in "Mm":
        raise TypeError(
            "t must be numbers in the plant's unit of time. For dates, give the table to "
            "Scenario.read, or subtract the first and take total_seconds()."
        )
    t = _numbers("t", given)
    if t.ndim != 1 or not 2 <= len(t) <= MAX_TIMES:
        raise ValueError(
            f"t must be from 2 to {MAX_TIMES:,} times, as in [0, 100, 600]; got shape {t.shape}."
        )
    falls = np.flatnonzero(np.diff(t) < 0)
    if len(falls):
        earlier, later = map(format_number, t[falls[0] :][:2])
        raise ValueError(f"t must not fall, but goes from {earlier} to {later}.")
    if t[-1] == t[0]:
        raise ValueError("t must span some time. Its last value is the end of the scenario.")
    return t - t[0]


def checked_signal(name: str, given: Any, times: int) -> np.ndarray | None:
    """Shape (times, channels), or (1, channels) for values that hold throughout."""
    if given is None:
        return None
    values = _numbers(name, given)
    if values.ndim == 0:
        return values.reshape(1, 1)
    if values.ndim == 1 and len(values) == times:
        return values[:, None]
    if values.ndim == 2 and len(values) in (1, times) and values.size:
        return values
    is_transposed = values.ndim == 2 and values.shape[1] == times
    raise ValueError(
        f"{name} must be a number, or have a value or a row for each of the {times} times; got "
        f"shape {values.shape}.{' Transpose it.' if is_transposed else ''}"
    )


def checked_name(name: Any) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"A scenario's name is up to 60 characters without quotes; got {name!r}.")
    if name.lower() in STEP_NAMES:
        raise ValueError(f"{name!r} is the name of a standard step. Give the scenario another.")
    return name


def name_of_file(path: str | os.PathLike[str]) -> str:
    """A name that a metric's text can hold without quotes."""
    name = re.sub(r"\W+", "_", Path(path).stem)[:_LONGEST_NAME]
    return name if name.isidentifier() and name.lower() not in STEP_NAMES else f"file_{name}"


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        hint = " Call it on the times first." if callable(given) else ""
        raise TypeError(f"{name} must be numbers; got {type(given).__name__}.{hint}") from None
    if not np.isfinite(values).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0, 0]
        raise ValueError(f"{name} must be finite, and is not at index {where}.")
    return values
