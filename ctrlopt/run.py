"""`minimize`: a study driven to its budget."""

from __future__ import annotations

import inspect
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from .history import violation
from .methods import Method
from .problem import Problem
from .progress import progress_bar
from .result import Result
from .space import Space, SpaceLike
from .study import Study, StudyFinished, Trial

logger = logging.getLogger("ctrlopt")

# These point to a slip in the objective's code, not to a bad region of the space.
_SLIPS = (AttributeError, ImportError, LookupError, NameError, SyntaxError, TypeError)
_PATIENCE_WITH_SLIPS = 3
_PATIENCE = 20


def minimize(
    objective: Callable[..., Any] | Problem,
    space: SpaceLike = None,
    *,
    budget: int,
    method: str | Method = "auto",
    x0: Any = None,
    data: Any = None,
    noisy: bool = False,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    target: float | None = None,
    max_time: float | None = None,
    callback: Callable[[Study, Trial], bool | None] | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Minimise a costly objective.

    Args:
        objective: Returns a number or an `Outcome`. It takes an array if `space` is a list, and
            keyword arguments if it is a dict. A `Problem` brings its own space.
        space: A list or dict of `(low, high)`, `Real`, `Integer` or `Choice`.
        budget: Evaluations, never exceeded. Rows of `data` do not count; those in `store` do.
        method: "auto", "nnsgo", "bo", "spo", "random", or a method object.
        x0: A point to evaluate first and start from.
        data: Earlier evaluations: `(X, y)`, a DataFrame or a CSV path.
        noisy: Repeats differ. The result is then the model's best, with its standard error.
        store: Path of the study's file. If it exists, the run resumes.
        workers: The number of trials to evaluate at once, in local processes or on `executor`.
        executor: Any `concurrent.futures.Executor`.
        target: Stop once a feasible point costs this much or less.
        max_time: Start no evaluation after this many seconds.
        callback: Called as `callback(study, trial)` after each result. True stops the run.
        seed: Same seed, same run.
        progress: Show a bar. By default, in a terminal or notebook.
    """
    if isinstance(objective, Problem) == (space is not None):
        raise TypeError("Give a function and its space, or a Problem, which has its own space.")
    if not isinstance(objective, Problem):
        _check_signature(objective, Space.of(space))
    study = Study(
        objective if isinstance(objective, Problem) else space,
        budget=budget,
        method=method,
        x0=x0,
        data=data,
        noisy=noisy,
        store=store,
        seed=seed,
    )
    deadline = time.monotonic() + (float("inf") if max_time is None else max_time)
    raised: list[tuple[Trial, Exception]] = []
    with progress_bar(study, progress) as show_progress:
        while True:
            if target is not None and _reached(study, target):
                return study.result(f"The target of {target:g} is reached.")
            if time.monotonic() > deadline:
                return study.result(f"The time limit of {max_time:g} s has passed.")
            try:
                trial = study.ask()
            except StudyFinished as finished:
                _raise_if_hopeless(study, raised, last=True)
                return study.result(str(finished))
            try:
                answer = _evaluate(objective, study, trial)
            except Exception as error:
                if not raised:
                    logger.warning(
                        "Trial %d failed at %s", trial.number, trial.params, exc_info=True
                    )
                answer = error
                raised = [*raised[-_PATIENCE:], (trial, error)]
            study.tell(trial, answer)
            _raise_if_hopeless(study, raised, last=False)
            show_progress()
            if callback is not None and callback(study, trial):
                return study.result("The callback stopped the run.")


def _evaluate(objective: Callable[..., Any] | Problem, study: Study, trial: Trial) -> Any:
    if isinstance(objective, Problem):
        return objective(trial.x.copy(), study.rng(trial) if objective.stochastic else None)
    return objective(**trial.params) if study.space.keywords else objective(trial.x.copy())


def _check_signature(objective: Callable[..., Any], space: Space) -> None:
    if not callable(objective):
        raise TypeError(f"The objective must be a function or a Problem; got {objective!r}.")
    try:
        signature = inspect.signature(objective, follow_wrapped=False)
    except ValueError:  # Some compiled functions have none.
        return
    try:
        signature.bind(**dict.fromkeys(space.names)) if space.keywords else signature.bind(None)
    except TypeError as error:
        call = ", ".join(f"{name}=..." for name in space.names) if space.keywords else "x"
        raise TypeError(
            f"The objective cannot be called as f({call}): {error}. With a dict as the space it "
            "gets keyword arguments, and with a list it gets one array."
        ) from None


def _reached(study: Study, target: float) -> bool:
    history = study.history()
    met = history.inside & (violation(history.constraints) == 0) & (history.costs <= target)
    if study.noisy and met.any():  # A lucky sample is not enough.
        result = study.result()
        return result.success and result.fun + (result.stderr or 0.0) <= target
    return bool(met.any())


def _raise_if_hopeless(study: Study, raised: list[tuple[Trial, Exception]], *, last: bool) -> None:
    """If every evaluation has raised, the user needs the traceback, not a result."""
    if not raised or len(raised) < study.history().spent:
        return
    slips = all(isinstance(error, _SLIPS) for _, error in raised)
    if last or len(raised) >= (_PATIENCE_WITH_SLIPS if slips else _PATIENCE):
        for trial, _ in raised:  # They say nothing about the space once the objective is mended.
            study.abandon(trial)
        error = raised[-1][1]
        error.add_note(f"All {len(raised)} evaluations of the objective raised an error.")
        raise error
