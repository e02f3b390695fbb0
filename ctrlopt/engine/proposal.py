"""From a method's proposal to a point that a study can ask for."""

from __future__ import annotations

from enum import IntEnum
from functools import partial

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.allowed import nearest_allowed, pulled_back
from ctrlopt.methods.base import Method, StudyFinished
from ctrlopt.methods.confirmation import confirming_point, is_time_to_confirm
from ctrlopt.methods.initial import unvisited_point
from ctrlopt.methods.memo import Memo

from .status import RunStopped, Status, Stop


class RandomStream(IntEnum):
    """The independent sources of random numbers that each trial has."""

    PROPOSAL = 0
    OBJECTIVE = 1
    RECOMMENDATION = 2

    def generator(self, seed: int, number: int) -> np.random.Generator:
        """The same for the same study and trial, so that a resumed run draws the same numbers."""
        return np.random.default_rng([seed, number, self.value])


def next_codes(method: Method, history: History, memo: Memo, starts: np.ndarray) -> np.ndarray:
    """The codes (parameters,) of the next trial: a starting point, or the method's choice.

    A choice that breaks a known limit is moved, and one that is a repeat is replaced.

    Raises:
        RunStopped: If no new point is left.
    """
    for start in starts[history.spent :]:
        if _may_ask(start, history) and history.allows(history.space.to_unit(start[None])[0]):
            return start
    rng = RandomStream.PROPOSAL.generator(history.seed, history.number)
    point = _proposed_point(method, history, memo, rng)
    # A cautious method's step may be shortened, but must not be turned.
    point = pulled_back(history, point) if method.cautious else nearest_allowed(history, point)
    codes = history.space.from_unit(point[None])[0]
    if history.allows(point) and _may_ask(codes, history):
        return codes
    if method.cautious and history.limits is not None:
        raise RunStopped(Stop(Status.SPACE_EXHAUSTED, "subject_to leaves no new point nearby."))
    substitute = unvisited_point(history, rng)
    if substitute is None:
        raise RunStopped(Stop.of(Status.SPACE_EXHAUSTED))
    return history.space.from_unit(substitute[None])[0]


def _may_ask(codes: np.ndarray, history: History) -> bool:
    """Only a noisy study learns anything from a repeat."""
    return history.noisy or history.is_new(history.space.to_unit(codes[None])[0])


def _proposed_point(
    method: Method, history: History, memo: Memo, rng: np.random.Generator
) -> np.ndarray:
    dimension = history.dimension
    if not dimension:  # Every parameter is a constant.
        return np.empty(0)
    # A cautious method plans its own repeats.
    if method.confirms and not method.cautious and is_time_to_confirm(history):
        return confirming_point(history, memo, partial(method.recommend, history, rng))
    try:
        point = method.propose(history, memo, rng)
    except RunStopped:
        raise
    except StudyFinished as finished:
        raise RunStopped(Stop(Status.SPACE_EXHAUSTED, str(finished))) from None
    if np.shape(point) != (dimension,) or not np.isfinite(point).all():
        raise ValueError(f"{method.name} must propose {dimension} finite numbers; got {point!r}.")
    return np.asarray(point)
