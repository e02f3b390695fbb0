"""A result's way back to its study and objective, for an analysis that evaluates further points."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from ctrlopt.core.known_limits import KnownLimits
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space
from ctrlopt.methods.base import Method
from ctrlopt.parallel import Done, Pool

from .objective import Objective
from .trials import Answer, Note, Trial, Trials

# Marks these evaluations in the study, for whoever reads its notes.
_NOTE = {"analysis": "importance"}


class StudyLike(Protocol):
    """What is needed of a `Study`, which cannot be imported since it makes the results."""

    space: Space
    method: Method
    problem: Problem | None

    def add(
        self, params: Any, result: Answer, *, note: Note, seconds: float | None, as_data: bool
    ) -> Trial: ...

    def trials(self) -> Trials: ...


@dataclass(frozen=True, eq=False)
class Origin:
    """The study that gave a result. It is pickled as None, since it holds the user's functions.

    Attributes:
        limits: Those of `subject_to`.
        open_pool: Makes a pool like that of the run, with keywords of `Pool` to differ from it.
            None if the user drove the study.
    """

    study: StudyLike
    limits: KnownLimits | None
    open_pool: Callable[..., Pool] | None = None

    @property
    def has_objective(self) -> bool:
        return self.open_pool is not None or self.study.problem is not None

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Shape (n,): whether the known limits hold at points (n, d) of the unit cube."""
        if self.limits is None:
            return np.ones(len(points), dtype=bool)
        return np.array([self.limits.hold_at(point) for point in points], dtype=bool)

    def evaluate(
        self, codes: np.ndarray, rng: np.random.Generator, *, keep: bool
    ) -> list[Outcome | None]:
        """The outcome at each row of codes (n, parameters), or None where the evaluation failed.

        Args:
            keep: Record each in the study as it ends. It goes in as earlier data, so that the
                budget of a resumed run is whole.
        """
        space = self.study.space
        problem = self.study.problem
        is_stochastic = problem is not None and problem.stochastic
        outcomes: dict[int, Outcome | None] = {}
        started = 0
        with closing(self._pool(like_the_run=keep)) as pool:
            while len(outcomes) < len(codes):
                if started < len(codes) and not pool.is_full:
                    row = codes[started]
                    own_rng = rng.spawn(1)[0] if is_stochastic else None
                    pool.submit(started, (space.x(row), space.params(row), own_rng))
                    started += 1
                for index, done in pool.finished(block=pool.is_full or started == len(codes)):
                    outcomes[index] = outcome_of(done)
                    if keep:
                        params = space.params(codes[index])
                        answer = done.value if done.error is None else done.error
                        self.study.add(
                            params, answer, note=_NOTE, seconds=done.seconds, as_data=True
                        )
        return [outcomes[index] for index in range(len(codes))]

    def _pool(self, *, like_the_run: bool) -> Pool:
        """Evaluations that nobody asked for start no workers, and use nobody's executor."""
        if self.open_pool is None:
            assert self.study.problem is not None
            return Pool(Objective.checked(self.study.problem, self.study.space))
        if like_the_run:
            return self.open_pool()
        return self.open_pool(workers=None, executor=None)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(None), ()


def outcome_of(done: Done) -> Outcome | None:
    """What a call of an `Objective` gave, or None if that makes a failed trial."""
    failed = done.error is not None or done.value.fault
    return None if failed else done.value
