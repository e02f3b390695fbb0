"""The one loop: ask for a trial, tell its result."""

from __future__ import annotations

import logging
import math
import numbers
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ctrlopt.core.checks import optional_number
from ctrlopt.core.history import History
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space, SpaceLike
from ctrlopt.methods.base import Method
from ctrlopt.threads import one_blas_thread

from .contradiction import contradiction
from .event_log import Document, MemoryLog
from .events import (
    AbandonEvent,
    AddEvent,
    AskEvent,
    ClaimEvent,
    DataEvent,
    Event,
    MethodMemo,
    TellEvent,
    UndoEvent,
    checked_note,
    copied,
)
from .free_functions import Function
from .knowledge import Knowledge
from .ledger import Ledger
from .options import GivenOptions, StudyOptions, checked_budget, start_codes, start_rows
from .prior_data import Data, read_data
from .proposal import RandomStream, next_codes
from .result import Result
from .status import RunStopped, Status, Stop
from .store.resume import create_or_resume, open_existing, save_budget
from .trials import Answer, EarlierTrial, Note, State, Trial, Trials


class NotPending(ValueError):
    """The trial has been told or abandoned already."""


class Study:
    """An optimisation that you drive yourself.

    The options are those of `minimize`, but without `budget` there is no limit. `document` is any
    plain data of yours to keep with the study.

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
        method: str | Method | None = None,
        x0: Any = None,
        data: Any = None,
        model: Function | None = None,
        subject_to: Sequence[Function] | None = None,
        noisy: bool | None = None,
        store: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        document: Any = None,
    ) -> None:
        problem = space if isinstance(space, Problem) else None
        if problem is not None:
            space = problem.space
            noisy = problem.stochastic or noisy
            x0 = problem.x0 if x0 is None else x0
        space = Space.of(space)
        given = GivenOptions.checked(
            x0=start_codes(x0, space), budget=budget, method=method, noisy=noisy, seed=seed
        )
        # These are checked before a file is made.
        earlier = None if data is None else read_data(data, space)
        self._knowledge = Knowledge(model, subject_to, space, given, as_array=problem is not None)
        if store is None:
            ledger = Ledger(space, MemoryLog())
            ledger.log.save(Document.USER, copied(document))
            options = given.with_defaults()
        else:
            name = "" if problem is None else problem.name
            ledger, options = create_or_resume(
                store, space, given, document, name, self._knowledge.limit_count
            )
            options = replace(options, budget=given.budget)  # None means no limit here too.
        self._set_up(ledger, options, problem)
        if earlier is not None:
            self.add_data(earlier)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        readonly: bool = False,
        budget: int | None = None,
        method: str | Method | None = None,
        model: Function | None = None,
        subject_to: Sequence[Function] | None = None,
    ) -> Study:
        """The study in a file, with the space and options that it was last given.

        Args:
            readonly: Never create or change a file.
            budget, method: Use these in place of the stored ones, which stay as they are.
            model, subject_to: As for `minimize`. A file holds no functions.
        """
        given = GivenOptions.checked(budget=budget, method=method)
        ledger, options = open_existing(path, given, readonly=readonly)
        study = cls.__new__(cls)  # `__init__` would need the space, and would write to the file.
        study._knowledge = Knowledge(model, subject_to, ledger.space, given, as_array=False)
        study._set_up(ledger, options, problem=None)
        return study

    def _set_up(self, ledger: Ledger, options: StudyOptions, problem: Problem | None) -> None:
        self._knowledge.check_stored(options, ledger)
        self.problem = problem
        self.space = ledger.space
        self.budget = options.budget
        self.method = options.method
        self.noisy = options.noisy
        self.seed = options.seed
        self._starts = start_rows(options.x0, self.space)
        self._start_points = self.space.to_unit(self._starts)
        self._ledger = ledger
        self._run: str | None = None  # The name under which `running` owns the trials.

    # Changing the study

    def ask(self, params: Any = None, *, note: Note = None, beyond_budget: bool = False) -> Trial:
        """The next point to evaluate. It stays pending until it is told or abandoned.

        Args:
            params: Ask for this point, such as a repeat of the best, not for the method's choice.
            note: Plain data to keep with the trial.
            beyond_budget: Ask as if there were no budget. The trial still counts against it.

        Raises:
            StudyFinished: If the budget is spent, or every point has been tried. Its attribute
                `status` says which.
        """
        ledger = self._ledger
        codes = None if params is None else self.space.codes(params, "params")
        self._knowledge.prepare_ask(ledger, self._run, codes)
        budget = None if beyond_budget else self.budget
        with ledger.transaction(write=True), one_blas_thread():
            history = self._history(budget)
            left = math.inf if budget is None else budget - history.spent
            orphans = ledger.orphans(self._run) if codes is None else []
            if orphans and left + len(orphans) > 0:  # They are counted as spent already.
                ledger.write(ClaimEvent(trial=orphans[0], owner=self._run))
                return self._stored_trial(orphans[0])
            if left <= 0:
                raise RunStopped(Stop.of(Status.BUDGET_SPENT, budget=budget))
            memo = None
            if codes is None:
                # The method works on a copy, so that an ask that fails leaves no trace.
                memo = MethodMemo(ledger.fingerprint, copied(ledger.memo))
                method = self._knowledge.guided(self.method, has_start=len(self._starts) > 0)
                codes = next_codes(method, history, memo.state, self._starts)
            event = AskEvent(
                trial=history.number,
                codes=codes.tolist(),
                owner=self._run,
                note=checked_note(note),
                memo=None if memo is None else bool(memo.state),
                new_memo=memo,
            )
            ledger.write(event)
            return self._trial_at(event.trial, codes)

    def tell(
        self,
        trial: Trial | int,
        result: Answer,
        *,
        params: Any = None,
        note: Note = None,
        seconds: float | None = None,
        attachment: Any = None,
    ) -> None:
        """Record a trial's result. NaN, infinity or an exception records a failure.

        Args:
            trial: The trial, or its number.
            params: The values really applied, if they differ from those asked for.
            note: Plain data to keep with the result.
            seconds: How long the evaluation took.
            attachment: Bulky plain data to keep with it. Only `attachment` reads that again.
        """
        note = checked_note(note)
        seconds = optional_number("seconds", seconds, least=0)
        codes = None if params is None else self.space.codes(params, "params").tolist()
        with self._ledger.transaction(write=True):
            number = self._number(trial)
            event = TellEvent.of(
                result, trial=number, codes=codes, note=note, seconds=seconds, attachment=attachment
            )
            state = self._ledger.state(number)
            if state != State.PENDING:
                raise NotPending(
                    f"Trial {number} is {state.name.lower()}, not pending. "
                    "Record another measurement of its point with add(params, result)."
                )
            self._ledger.write(event)

    def add(
        self,
        params: Any,
        result: Answer,
        *,
        note: Note = None,
        seconds: float | None = None,
        attachment: Any = None,
        as_data: bool = False,
    ) -> Trial:
        """Record an evaluation that was not asked for, such as a repeat.

        The budget counts it, unless `as_data` marks it as earlier data.
        """
        codes = self.space.codes(params, "params")
        with self._ledger.transaction(write=True):
            event = AddEvent.of(
                result,
                trial=self._ledger.count,
                codes=codes.tolist(),
                note=checked_note(note),
                seconds=optional_number("seconds", seconds, least=0),
                attachment=attachment,
                given=bool(as_data),
            )
            self._ledger.write(event)
            return self._trial_at(event.trial, codes)

    def add_data(self, data: Any) -> int:
        """Import earlier evaluations, given as for `data`, and return how many were new.

        A row with the point and cost of a result that the study holds is skipped, so importing a
        file again adds only what was appended to it. The budget does not count these rows.
        """
        return self.add_batch([], data=read_data(data, self.space))

    def add_batch(self, trials: Iterable[EarlierTrial | tuple], *, data: Any = None) -> int:
        """Import earlier evaluations all at once or not at all, and return how many were new.

        One `undo` takes them all back. The budget does not count them.

        Args:
            trials: Each is `(params, result)`, perhaps with a note and an attachment, as for `add`.
            data: Rows as for `add_data`. They are numbered before `trials`.
        """
        earlier_trials = [EarlierTrial(*trial) for trial in trials]
        earlier_data = None if data is None else read_data(data, self.space)
        with self._ledger.transaction(write=True):
            first = self._ledger.count
            number = first
            events: list[Event] = []
            if earlier_data is not None and (new_rows := self._new_rows(earlier_data)):
                events.append(new_rows)
                number += new_rows.count
            for params, result, note, attachment in earlier_trials:
                event = AddEvent.of(
                    result,
                    trial=number,
                    codes=self.space.codes(params, "params").tolist(),
                    note=checked_note(note),
                    attachment=attachment,
                    given=True,
                    batch=first,
                )
                events.append(event)
                number += 1
            if events:
                self._ledger.write(*events)
        return number - first

    def undo(self) -> list[Trial]:
        """Take back the latest result or import, and return its trials.

        A trial that was asked for is pending again, at the point asked for. Others are abandoned.
        The store keeps what was taken back, though the study no longer uses it.
        """
        with self._ledger.transaction(write=True):
            latest = self._ledger.latest_results()
            if not latest:
                raise ValueError("There is no result to undo.")
            self._ledger.write(UndoEvent(trial=latest[0], count=latest[-1] - latest[0] + 1))
        with self._ledger.transaction():
            return [self._stored_trial(number) for number in latest]

    def abandon(self, trial: Trial | int) -> None:
        """Withdraw a pending or failed trial. Neither the budget nor the method counts it."""
        with self._ledger.transaction(write=True):
            number = self._number(trial)
            if self._ledger.state(number) == State.DONE:
                raise ValueError(f"Trial {number} has a result, so it cannot be abandoned.")
            self._ledger.write(AbandonEvent(trial=number))

    def set_budget(self, budget: int | None) -> None:
        """Change the budget, in the store too. None lifts the limit."""
        budget = checked_budget(budget)
        if self.is_stored:
            with self._ledger.transaction(write=True):
                save_budget(self._ledger.log, budget)
        self.budget = budget

    @property
    def problem_name(self) -> str:
        """The name of the problem that the study's file was made for, or ""."""
        with self._ledger.transaction():
            return (self._ledger.log.load(Document.SETTINGS) or {}).get("problem", "")

    @property
    def document(self) -> Any:
        """A copy of your own data in the study. Assign to change it."""
        with self._ledger.transaction():
            return copied(self._ledger.log.load(Document.USER))

    @document.setter
    def document(self, value: Any) -> None:
        with self._ledger.transaction(write=True):
            self._ledger.log.save(Document.USER, copied(value))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Trials asked for in this block are offered again if it, or its process, ends first."""
        with ExitStack() as run_alive:
            run_alive.callback(setattr, self, "_run", self._run)
            with self._ledger.transaction(write=True):
                self._run = self._ledger.log.start_run(run_alive)
            yield

    # Reading the study

    @property
    def is_stored(self) -> bool:
        """Whether the study lives in a file."""
        return self._ledger.log.durable

    def trial(self, number: int) -> Trial:
        """The trial with this number."""
        with self._ledger.transaction():
            return self._stored_trial(self._number(number))

    def trials(self) -> Trials:
        """A copy of every trial's point, state and result, as arrays. It fits no model."""
        with self._ledger.transaction():
            return self._knowledge.trials(self._ledger)

    def note(self, trial: Trial | int) -> dict[str, Any]:
        """The note of a trial's ask, updated with that of its result."""
        with self._ledger.transaction():
            return copied(self._ledger.note(self._number(trial)))

    def notes(self) -> dict[int, dict[str, Any]]:
        """The note of each trial that has one, by the trial's number."""
        with self._ledger.transaction():
            notes = {number: self._ledger.note(number) for number in self._ledger.may_have_notes()}
        return {number: copied(note) for number, note in notes.items() if note}

    def timing(self, trial: Trial | int) -> tuple[datetime | None, float | None]:
        """When a trial was told (if pending, asked for), and how many seconds it took."""
        with self._ledger.transaction():
            number = self._number(trial)
            told = self._ledger.result_details(number)
            stamp = told.time or self._ledger.ask_details(number).time
        moment = None if stamp is None else datetime.fromtimestamp(stamp, UTC)
        return moment, told.seconds

    def signal(self, trial: Trial | int) -> np.ndarray | None:
        """A trial's residuals, if its result had any."""
        with self._ledger.transaction():
            return self._ledger.signal(self._number(trial))

    def attachment(self, trial: Trial | int) -> Any:
        """What was attached to a trial's result, or None."""
        with self._ledger.transaction():
            return self._ledger.attachment(self._number(trial))

    @property
    def pending(self) -> list[Trial]:
        """The trials that wait for a result."""
        with self._ledger.transaction():
            waiting = np.flatnonzero(self._ledger.columns.state == State.PENDING)
            return [self._stored_trial(number) for number in waiting.tolist()]

    def has_orphans(self) -> bool:
        """Whether a run has ended with trials pending, which `ask` will offer again."""
        with self._ledger.transaction(write=True):  # The store's runs are judged under this lock.
            return bool(self._ledger.orphans(self._run))

    @property
    def successes(self) -> int:
        """How many trials have a cost, not counting earlier data."""
        with self._ledger.transaction():
            columns = self._ledger.columns
            return int(np.count_nonzero((columns.state == State.DONE) & ~columns.given))

    @property
    def converged(self) -> bool:
        """Whether the search has settled at its best point."""
        with self._ledger.transaction():
            return self._has_converged(self._history(self.budget))

    def rng(self, trial: Trial) -> np.random.Generator:
        """Random numbers for a stochastic objective, the same whenever this trial is run."""
        return RandomStream.OBJECTIVE.generator(self.seed, trial.number)

    def result(self, message: str = "", *, status: Status | None = None) -> Result:
        """The best point so far, with the whole history. `message` says why a run stopped.

        `status` is by default `BUDGET_SPENT` once the whole budget has results, or else `RUNNING`.
        """
        with self._ledger.transaction(), one_blas_thread():
            history = self._history(self.budget)
            estimate = None
            if history.noisy and history.best is not None:
                rng = RandomStream.RECOMMENDATION.generator(self.seed, history.number)
                try:
                    estimate = self.method.recommend(history, rng)
                except Exception:  # A fault in the model must not put the results out of reach.
                    fault = f"{self.method.name} gave no estimate, so this is the luckiest sample."
                    logging.getLogger("ctrlopt").exception(fault)
                    message = f"{message} {fault}"
            trials = self._knowledge.trials(self._ledger)
            converged = status is Status.CONVERGED or self._has_converged(history)
        if status is None:
            spent = self.budget is not None and trials.evaluations >= self.budget
            status = Status.BUDGET_SPENT if spent else Status.RUNNING
        stop = Stop(status, f"{message} {contradiction(trials, history)}".strip())
        return Result.of(trials, history, estimate, stop, self, converged=converged)

    def history(self) -> History:
        """The study as methods see it. Users want `result().history`."""
        with self._ledger.transaction():
            return self._history(self.budget)

    # These are called inside a transaction.

    def _history(self, budget: int | None) -> History:
        history = self._ledger.history(
            budget=budget, noisy=self.noisy, seed=self.seed, starts=self._start_points
        )
        return self._knowledge.history(self._ledger, history)

    def _has_converged(self, history: History) -> bool:
        if history.best is None or history.noisy:
            return False
        return self.method.has_converged(history, self._ledger.memo)

    def _new_rows(self, data: Data) -> DataEvent | None:
        """The event that adds those rows of `data` that the study lacks, if there are any."""
        columns = self._ledger.columns
        told = columns.told > 0
        new = data.only(data.rows_beyond(columns.codes[told], columns.cost[told]))
        if not len(new.costs):
            return None
        return DataEvent(
            trial=self._ledger.count,
            count=len(new.costs),
            codes=new.codes,
            costs=new.costs,
            constraints=new.constraints,
            metrics=new.metrics or None,
            stderr=new.stderr,
        )

    def _trial_at(self, number: int, codes: np.ndarray) -> Trial:
        return Trial(number, self.space.x(codes), self.space.params(codes))

    def _stored_trial(self, number: int) -> Trial:
        return self._trial_at(number, self._ledger.codes(number))

    def _number(self, trial: Trial | int) -> int:
        number: Any = trial.number if isinstance(trial, Trial) else trial
        if not isinstance(number, numbers.Integral):
            raise TypeError(
                f"Expected a trial from ask(), or its number; got {trial!r}. "
                "Record a point of your own with add(params, result)."
            )
        if not 0 <= int(number) < self._ledger.count:
            raise ValueError(f"This study has no trial {number}; it has {self._ledger.count}.")
        return int(number)
