"""One trial, and all the trials of a study, as its clients see them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.outcome import Outcome

# What an evaluation gave: a cost, an `Outcome`, or the exception with which it failed.
Answer = float | Outcome | Exception
# Plain data that a client keeps with a trial.
Note = Mapping[str, Any] | None


class State(IntEnum):
    """Where a trial stands. The values are part of the file format."""

    PENDING = 0
    DONE = 1
    FAILED = 2
    ABANDONED = 3


@dataclass(frozen=True, eq=False)
class Trial:
    """A point to evaluate, as an array `x` and by name in `params`."""

    number: int
    x: np.ndarray
    params: dict[str, Any]


class EarlierTrial(NamedTuple):
    """An evaluation made outside the study, as `Study.add_batch` takes it."""

    params: Any
    result: Answer
    note: Note = None
    attachment: Any = None


@dataclass(frozen=True)
class Trials:
    """A copy of a study's trials, with a row for each trial number.

    Attributes:
        codes: Shape (n, parameters). `Space.params` turns a row into the user's values.
        state: Shape (n,): values of `State`.
        given: Shape (n,): whether the trial is earlier data, which the budget does not count.
        inside: Shape (n,): whether the point lies in the space.
        cost: Shape (n,). NaN unless the trial is done.
        constraints: Shape (n, m), met when <= 0. NaN where a trial did not report one.
        metrics: Shape (n, k): the further figures, NaN likewise.
        stderr: Shape (n,): the standard error of each cost, or NaN where it is not known.
        reasons: Why a trial failed, by its number.
    """

    codes: np.ndarray
    state: np.ndarray
    given: np.ndarray
    inside: np.ndarray
    cost: np.ndarray
    constraints: np.ndarray
    constraint_names: tuple[str, ...]
    metrics: np.ndarray
    metric_names: tuple[str, ...]
    stderr: np.ndarray
    reasons: dict[int, str]

    def __len__(self) -> int:
        return len(self.state)

    @property
    def evaluations(self) -> int:
        """How many trials are done or have failed, not counting earlier data."""
        finished = (self.state == State.DONE) | (self.state == State.FAILED)
        return int(np.count_nonzero(finished & ~self.given))
