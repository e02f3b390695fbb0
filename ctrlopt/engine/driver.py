"""A run: a study's trials asked for, evaluated in a pool and told, until something ends it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from contextlib import closing, suppress
from typing import Any

from ctrlopt.core.checks import whole_number
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space, SpaceLike
from ctrlopt.parallel import Done, Pool, PoolBroken

from .objective import Errors, Objective
from .origin import outcome_of
from .progress import ProgressBar
from .result import Result
from .status import RunStopped, Status, Stop
from .stop_rules import Callback, StopRules
from .store.database import StoreError
from .study import NotPending, Study
from .trials import Trial

logger = logging.getLogger("ctrlopt")

# A result's message names at most this many of the trials that are still pending.
_PENDING_LISTED = 10

# Asks the study for the next trial, or says why there is none.
_Source = Callable[[], Trial | Stop]
# How a source says that it has given all its trials, which does not end the run.
_ALL_STARTED = Stop.of(Status.RUNNING)


class _PlanStopped(RunStopped):
    """Ends a plan. Any other `RunStopped` comes from the user's code, and is an error there."""


class Driver:
    """One run of a study. It owns the pool, the stop rules, the progress bar and Ctrl-C.

    `run` takes a plan: a function that calls `search` and `evaluate` as it likes. All their trials
    share the budget, the time limit, the callback and the handling of failures.

    >>> def plan(driver):
    ...     if driver.search(until=lambda study: study.converged) is Status.CONVERGED:
    ...         driver.evaluate([[3.0]])
    >>> result = Driver.create(lambda x: (x[0] - 3) ** 2, [(0, 10)], budget=50, seed=0).run(plan)
    >>> result.fun, result.message
    (0.0, 'The search converged.')

    Args:
        pool: Its function is an `Objective`. `run` closes it.
        progress: Show a bar. By default, in a terminal or notebook. Runs may share a bar.
    """

    def __init__(
        self,
        study: Study,
        pool: Pool,
        rules: StopRules,
        *,
        progress: bool | ProgressBar | None = None,
    ) -> None:
        self.study = study
        self._pool = pool
        self._rules = rules
        if not isinstance(progress, ProgressBar):
            progress = ProgressBar(progress, study.budget)
        self._bar = progress
        self._update_bar: Callable[[], None] = lambda: None
        self._errors = Errors(proven=study.successes > 0)
        self._final_stop: Stop | None = None  # Once it is set, this run starts no other trial.
        self._latest_stop = Stop.of(Status.RUNNING)
        self._in_plan = False
        self._has_started_a_trial = False
        self._has_logged_a_failure = False

    @classmethod
    def create(
        cls,
        objective: Callable[..., Any] | Problem,
        space: SpaceLike = None,
        *,
        budget: int,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        target: float | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
        progress: bool | ProgressBar | None = None,
        **study_options: Any,
    ) -> Driver:
        """A driver from the arguments of `minimize`. All are checked before a file is written."""
        problem = objective if isinstance(objective, Problem) else None
        if (problem is None) == (space is None):
            raise TypeError("Give a function and its space, or a Problem, which has its own space.")
        space = Space.of(space) if problem is None else problem.space
        rules = StopRules(target, max_time, callback)
        pool = Pool(Objective.checked(objective, space), workers, executor, timeout)
        budget = whole_number("budget", budget, least=1)
        study = Study(space if problem is None else problem, budget=budget, **study_options)
        return cls(study, pool, rules, progress=progress)

    def run(self, plan: Callable[[Driver], object]) -> Result:
        """Call `plan(self)`, and return the result, with the status of the latest stop.

        Ctrl-C and the `RunStopped` of `evaluate` end the plan, and give the result too.
        Any other exception is raised, with the result so far as its attribute `result`.
        """
        with closing(self._pool), self.study.running():
            try:
                with self._bar.following(self.study) as self._update_bar:
                    self._follow(plan)
                    return self._result()
            except Exception as error:
                self._attach_result(error)
                raise
            except KeyboardInterrupt:
                pass  # Leaving the handler frees the interrupted frames, and any lock they hold.
            self._keep_returned()
        return self._interrupted_result()

    def search(self, until: Callable[[Study], bool] | None = None) -> Status:
        """Evaluate the method's proposals until something stops that, and say what did.

        Args:
            until: The test of convergence. It is called before each proposal, the first included.
                Once it holds, the trials in flight finish and the status is `CONVERGED`.
        """
        converged = False

        def next_trial() -> Trial | Stop:
            nonlocal converged
            if until is not None and not converged:
                # A resumed run first finishes the trials that the earlier one left.
                converged = until(self.study) and not self.study.has_orphans()
            return Stop.of(Status.CONVERGED) if converged else self._ask_method()

        stop = self._drive(next_trial)
        self._raise_if_hopeless(last=True)
        return stop.status

    def evaluate(self, points: Iterable[Any]) -> list[Outcome | None]:
        """Evaluate these points as trials of the study, side by side if there are workers.

        Args:
            points: Each by name, or as a sequence in the space's order and units.

        Returns:
            The outcome of each point, in their order. It is None where the trial failed.

        Raises:
            RunStopped: If the run ends before every point is evaluated. The study keeps the others.
        """
        points = list(points)
        for point in points:  # A bad point is refused before any is evaluated.
            self.study.space.codes(point)
        started: list[Trial] = []
        finished: dict[Trial, Done] = {}

        def next_trial() -> Trial | Stop:
            if len(started) == len(points):
                return _ALL_STARTED
            try:
                started.append(self.study.ask(points[len(started)]))
            except RunStopped as stopped:
                return stopped.stop
            return started[-1]

        stop = self._drive(next_trial, finished)
        self._raise_if_hopeless(last=False)
        if len(started) < len(points) or not finished.keys() >= set(started):
            raise _PlanStopped(stop)
        return [outcome_of(finished[trial]) for trial in started]

    def _follow(self, plan: Callable[[Driver], object]) -> None:
        self._in_plan = True
        try:
            plan(self)
        except _PlanStopped as stopped:
            self._latest_stop = stopped.stop
        except StoreError:
            raise  # The store would refuse the results that have returned, too.
        except Exception:
            self._keep_returned()
            raise
        finally:
            self._in_plan = False
        self._raise_if_hopeless(last=True)

    def _drive(self, source: _Source, finished: dict[Trial, Done] | None = None) -> Stop:
        """Keep the pool busy with the source's trials, and say why none is left to start.

        Args:
            finished: Is filled with what each trial gave.
        """
        if not self._in_plan:
            raise RuntimeError("Call search and evaluate from the plan that Driver.run is given.")
        try:
            stop = self._final_stop or self._loop(source, finished)
        except PoolBroken as broken:
            self._keep_returned()
            if not self.study.successes:
                raise
            logger.warning("%s", broken)
            stop = Stop.of(Status.POOL_BROKEN, error=broken)
            self._final_stop = stop
        if stop is not _ALL_STARTED:
            self._latest_stop = stop
        return stop

    def _loop(self, source: _Source, finished: dict[Trial, Done] | None) -> Stop:
        """Serial or parallel: fill one free worker, then tell what has finished."""
        while True:
            must_wait = True
            if not self._pool.is_full:
                stop = self._start_trial(source)
                if stop is not None and self._pool.is_idle:
                    return stop
                must_wait = stop is not None
            for trial, done in self._pool.finished(block=must_wait):
                self._tell(trial, done)
                if finished is not None:
                    finished[trial] = done
                self._update_bar()
                callback_stop = self._rules.after_result(self.study, trial)
                self._final_stop = self._final_stop or callback_stop

    def _start_trial(self, source: _Source) -> Stop | None:
        """Start a trial, or say why not."""
        if self._errors.hopeless():  # Not final: a trial in flight may yet succeed.
            return Stop.of(Status.ERROR, error="the objective's errors")
        self._final_stop = self._final_stop or self._rules.before_trial(self.study)
        trial = self._final_stop or source()
        if isinstance(trial, Stop):
            return trial
        self._has_started_a_trial = True
        problem = self.study.problem
        rng = self.study.rng(trial) if problem is not None and problem.stochastic else None
        self._pool.submit(trial, (trial.x, trial.params, rng))
        return None

    def _ask_method(self) -> Trial | Stop:
        try:
            return self.study.ask()
        except RunStopped as stopped:
            return stopped.stop
        except Exception as error:
            # Before the first trial, raising loses nothing.
            if isinstance(error, StoreError) or not self._has_started_a_trial:
                raise
            stop = Stop.of(Status.METHOD_ERROR, method=self.study.method.name, error=error)
            logger.exception("%s The run ends, and keeps its results.", stop.message)
            self._final_stop = stop
            return stop

    def objection(self, outcome: Outcome) -> Exception | None:
        """Why this answer does not suit the study. Its trial then fails as if it had raised."""
        return None

    def _tell(self, trial: Trial, done: Done) -> None:
        error = self.objection(done.value) if done.error is None else done.error
        answer = done.value if error is None else error
        try:
            self.study.tell(trial, answer, seconds=done.seconds)
        except NotPending:  # It was told just before Ctrl-C, or settled by hand meanwhile.
            return
        except StoreError as unsaved:
            unsaved.add_note(f"Trial {trial.number} will be evaluated again when the run resumes.")
            raise
        self._errors.add(trial.number, error)
        if error is not None and not self._has_logged_a_failure:
            self._has_logged_a_failure = True
            logger.warning(
                "Trial %d failed at %s. Any further failures are in result.history.",
                trial.number,
                trial.params,
                exc_info=error,
            )

    def _keep_returned(self) -> None:
        """Tell the results that are in, when the run has to end at once."""
        for trial, done in self._pool.returned():
            self._tell(trial, done)

    def _raise_if_hopeless(self, *, last: bool) -> None:
        """If every evaluation has raised, the user needs the traceback, not a result."""
        if not self._errors.hopeless(last=last):
            return
        raised = self._errors.raised
        for number in raised:  # They say nothing about the objective once it is mended.
            self.study.abandon(number)
        error = raised[next(reversed(raised))]
        if len(raised) > 1:
            error.add_note(f"All {len(raised)} evaluations of the objective raised an error.")
        raise error

    def _result(self) -> Result:
        message = self._latest_stop.message
        pending = [str(trial.number) for trial in self.study.pending]
        if pending:
            message += f" Trials still pending: {', '.join(pending[:_PENDING_LISTED])}."
        return self.study.result(message, status=self._latest_stop.status).run_in(self._pool)

    def _interrupted_result(self) -> Result:
        stop = Stop.of(Status.INTERRUPTED)
        advice = " The same call continues the run." if self.study.is_stored else ""
        logger.warning("Interrupted. All finished evaluations are kept.%s", advice)
        return self.study.result(stop.message + advice, status=stop.status).run_in(self._pool)

    def _attach_result(self, error: Any) -> None:
        """An error in a callback or on the disk must not take costly results with it."""
        stop = Stop.of(Status.ERROR, error=type(error).__name__)
        with suppress(Exception):  # The first error is the one to report.
            if self.study.successes and not hasattr(error, "result"):
                error.result = self.study.result(stop.message, status=stop.status)
                error.add_note("The trials so far are in this exception's `result` attribute.")
