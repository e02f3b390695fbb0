"""A time limit that reaches into a simulation, since a single one can outlast `max_time`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_END: ContextVar[float] = ContextVar("end", default=math.inf)


class OutOfTime(Exception):
    """The deadline has passed."""


@contextmanager
def deadline(end: float) -> Iterator[None]:
    """In this block, `check_deadline` raises from this reading of `time.monotonic` on."""
    token = _END.set(end)
    try:
        yield
    finally:
        _END.reset(token)


def check_deadline() -> None:
    """Call it in each pass of a loop that may run for seconds."""
    if time.monotonic() >= _END.get():
        raise OutOfTime
