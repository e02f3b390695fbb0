"""The one loop: ask for a trial, tell its result."""

from __future__ import annotations

import numbers
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from .data import read_data
from .history import History
from .ledger import Ledger, State
from .methods import Method, method_named
from .methods.design import unvisited_point
from .outcome import Outcome
from .problem import Problem
from .result import Result
from .space import Space, SpaceLike
from .threads import one_blas_thread

# The independent random streams of one trial.
_PROPOSAL, _OBJECTIVE, _RECOMMENDATION = range(3)


class StudyFinished(RuntimeError):
    """There is nothing left to ask for: the budget is spent, or every point has been tried."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A point to evaluate, as an array `x` and by name in `params`."""

    number: int
    x: np.ndarray
    params: dict[str, Any]


class Study:
    """An optimisation that you drive yourself. The options are those of `minimize`.

    >>> study = Study({"kp": (0, 10)}, seed=0)
    >>> for _ in range(20):
    ...     trial = study.ask()
    ...     study.tell(trial, (trial.params["kp"] - 3) ** 2)
    >>> round(study.result().params["kp"], 1)
    3.0
    """

    def __init__(
        self,
        space: SpaceLike | Problem,
        *,
        budget: int | None = None,
        method: str | Method = "auto",
        x0: Any = None,
        data: Any = None,
        noisy: bool = False,
        store: str | os.PathLike[str] | None = None,
        seed: int | None = None,
    ) -> None:
        self.problem = space if isinstance(space, Problem) else None
        if self.problem is not None:
            space, noisy = self.problem.space, noisy or self.problem.stochastic
            x0 = self.problem.x0 if x0 is None else x0
        self.space = Space.of(space)
        self.budget = None if budget is None else whole_number("budget", budget, least=1)
        self.method = method_named(method)
        self.noisy = bool(noisy)
        fresh = int(np.random.default_rng().integers(2**63))
        self.seed = fresh if seed is None else whole_number("seed", seed, least=0)
        self._start = None if x0 is None else self._start_codes(x0)
        earlier = None if data is None else read_data(data, self.space)
        if store is not None:
            raise NotImplementedError("store")
        self._ledger = Ledger(self.space)
        self._cache: dict[str, Any] = {}
        if earlier is not None:
            self._ledger.append_data(earlier.codes, earlier.costs, earlier.constraints)

    def ask(self) -> Trial:
        """The next point to evaluate. It stays pending until it is told or abandoned.

        Raises:
            StudyFinished: If the budget is spent, or every point has been tried.
        """
        with self._ledger.transaction(), one_blas_thread():
            history = self.history()
            if self.budget is not None and history.spent >= self.budget:
                raise StudyFinished(f"The budget of {self.budget} evaluations is spent.")
            return self.trial(self._ledger.append(self._next_codes(history)[None]))

    def tell(
        self, trial: Trial | int, result: float | Outcome | Exception, *, params: Any = None
    ) -> None:
        """Record a trial's result. NaN, infinity or an exception records a failure.

        Args:
            trial: The trial, or its number.
            params: The values really applied, if they differ from those asked for.
        """
        answer = result if isinstance(result, Exception) else Outcome.of(result)
        codes = None if params is None else self.space.codes(params, "params")
        with self._ledger.transaction():
            number = self._number(trial)
            if (state := State(self._ledger["state"][number])) != State.PENDING:
                raise ValueError(
                    f"Trial {number} is {state.name.lower()}, not pending. "
                    "Record another measurement of its point with add(params, result)."
                )
            self._record(number, answer, codes)

    def add(self, params: Any, result: float | Outcome | Exception) -> Trial:
        """Record an evaluation that was not asked for, such as a repeat. The budget counts it."""
        answer = result if isinstance(result, Exception) else Outcome.of(result)
        codes = self.space.codes(params, "params")
        with self._ledger.transaction():
            number = self._ledger.append(codes[None])
            self._record(number, answer, None)
            return self.trial(number)

    def abandon(self, trial: Trial | int) -> None:
        """Withdraw a pending or failed trial. Neither the budget nor the method counts it."""
        with self._ledger.transaction():
            number = self._number(trial)
            if self._ledger["state"][number] == State.DONE:
                raise ValueError(f"Trial {number} has a result, so it cannot be abandoned.")
            self._ledger.reset(number, State.ABANDONED)

    def trial(self, number: int) -> Trial:
        """The trial with this number."""
        codes = self._ledger["codes"][self._number(number)]
        return Trial(int(number), self.space.x(codes), self.space.params(codes))

    @property
    def pending(self) -> list[Trial]:
        """The trials that wait for a result."""
        with self._ledger.transaction():
            waiting = np.flatnonzero(self._ledger["state"] == State.PENDING)
            return [self.trial(number) for number in waiting.tolist()]

    @property
    def converged(self) -> bool:
        """Whether the method's local search has converged at least once."""
        return bool(self._ledger.memo.get("converged", False))

    def rng(self, trial: Trial) -> np.random.Generator:
        """Random numbers for a stochastic objective, the same whenever this trial is run."""
        return self._stream(trial.number, _OBJECTIVE)

    def result(self, message: str = "") -> Result:
        """The best point so far, with the whole history. `message` says why a run stopped."""
        with self._ledger.transaction(), one_blas_thread():
            history, estimate = self.history(), None
            if self.noisy and history.best is not None:
                rng = self._stream(history.number, _RECOMMENDATION)
                estimate = self.method.recommend(history, rng)
            return Result.of(self._ledger, history, estimate, self.method, self.problem, message)

    def history(self) -> History:
        """The study as methods see it. Users want `result().history`."""
        ledger = self._ledger
        state, points = ledger["state"], ledger["points"]
        done = np.flatnonzero(state == State.DONE)
        rows = slice(None) if len(done) == len(state) else done  # A slice copies nothing.
        return History(
            space=self.space,
            points=points[rows],
            costs=ledger["cost"][rows],
            constraints=ledger["constraints"][rows],
            inside=ledger["inside"][rows],
            numbers=done,
            failed=points[state == State.FAILED],
            pending=points[state == State.PENDING],
            constraint_names=tuple(ledger.constraint_names),
            signal=ledger.signal,
            power=ledger.power,
            number=ledger.count,
            spent=int(np.count_nonzero(~ledger["given"] & (state != State.ABANDONED))),
            budget=self.budget,
            noisy=self.noisy,
            seed=self.seed,
            cache=self._cache,
        )

    def _next_codes(self, history: History) -> np.ndarray:
        space = self.space
        if self._start is not None and not history.spent:
            if self.noisy or history.is_new(space.to_unit(self._start[None])[0]):
                return self._start
        rng = self._stream(history.number, _PROPOSAL)
        point: np.ndarray | None = np.empty(0)
        if space.dimension:
            point = self.method.propose(history, self._ledger.memo, rng)
        assert point is not None
        codes = space.from_unit(point[None])
        if self.noisy or history.is_new(space.to_unit(codes)[0]):
            return codes[0]
        if (point := unvisited_point(history, rng)) is None:
            raise StudyFinished("Every point of the space has been tried.")
        return space.from_unit(point[None])[0]

    def _record(self, number: int, answer: Outcome | Exception, codes: np.ndarray | None) -> None:
        if isinstance(answer, Exception):
            self._ledger.record_failure(number, f"{type(answer).__name__}: {answer}", codes)
        else:
            self._ledger.record(number, answer, codes)

    def _number(self, trial: Trial | int) -> int:
        number = trial.number if isinstance(trial, Trial) else trial
        if not isinstance(number, numbers.Integral):
            raise TypeError(
                f"Expected a trial from ask(), or its number; got {trial!r}. "
                "Record a point of your own with add(params, result)."
            )
        if not 0 <= number < self._ledger.count:
            raise ValueError(f"This study has no trial {number}; it has {self._ledger.count}.")
        return int(number)

    def _start_codes(self, x0: Any) -> np.ndarray:
        codes = self.space.codes(x0, "x0")
        for code, (name, kind) in zip(codes, self.space.parameters.items(), strict=True):
            if not kind.holds(np.array([code]))[0]:
                raise ValueError(f"x0 has {name!r} = {code:g}, which is not in {kind}.")
        return codes

    def _stream(self, number: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, number, purpose])


def whole_number(name: str, value: Any, *, least: int) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)  # type: ignore[call-overload]
