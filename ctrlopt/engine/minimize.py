"""`minimize`: a study driven to its budget."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import attrgetter
from typing import Any

from ctrlopt.core.problem import Problem
from ctrlopt.core.space import SpaceLike
from ctrlopt.methods.base import Method

from .driver import Driver
from .result import Result
from .stop_rules import Callback


def minimize(
    objective: Callable[..., Any] | Problem,
    space: SpaceLike = None,
    *,
    budget: int,
    method: str | Method | None = None,
    x0: Any = None,
    data: Any = None,
    model: Callable[..., Any] | None = None,
    subject_to: Sequence[Callable[..., Any]] | None = None,
    noisy: bool | None = None,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    timeout: float | None = None,
    target: float | None = None,
    max_time: float | None = None,
    stop_on_convergence: bool = False,
    callback: Callback | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Result:
    """Minimise a costly objective.

    Ctrl-C returns the result so far, with `interrupted` set. Any other early stop first waits for
    the evaluations in flight. `result.status` says why the run ended.

    Args:
        objective: Returns a number or an `Outcome`. It takes an array if `space` is a list, and
            keyword arguments if it is a dict. A `Problem` brings its own space.
        space: A list or dict of `(low, high)`, `Real`, `Integer`, `Choice` or `Vector`.
        budget: Evaluations, never exceeded. Rows of `data` do not count; those in `store` do.
        method: "auto" (the default), "nnsgo", "bo", "spo", "careful", "random", or an object.
        x0: A point to evaluate first and start from, or a list of several.
        data: Earlier evaluations of the objective itself: `(X, y)`, a DataFrame or a CSV path.
        model: A cheap model of the objective, called like it, to guide the search. The budget
            does not count its calls, and none of them can be the result.
        subject_to: Limits that are known without an evaluation: functions that are called like
            the objective, and hold when <= 0. No trial breaks them.
        noisy: Repeats differ. The result is then the model's best, with its standard error.
        store: Path of the study's file. If it exists, the run resumes, and `method`, `x0`,
            `noisy` and `seed` default to the stored ones.
        workers: Trials to evaluate at once, in local processes or on `executor`; -1 for one a
            core. By default 1, which runs in this process, or the executor's own size.
        executor: Any `concurrent.futures.Executor`. It is left open.
        timeout: Kill an evaluation after this many seconds; its trial fails. Evaluations then
            run in a process of their own.
        target: Stop once a feasible point costs this much or less.
        max_time: Start no evaluation after this many seconds.
        stop_on_convergence: Stop once the search has settled, and seek no other basin.
        callback: Called as `callback(study, trial)` after each result. True stops the run.
        seed: Same seed, same serial run.
        progress: Show a bar. By default, in a terminal or notebook.
    """
    if stop_on_convergence and (noisy or getattr(objective, "stochastic", False)):
        raise ValueError(
            "A noisy study gains from every further trial, so it never converges. "
            "Drop stop_on_convergence, and end it with budget, target or max_time."
        )
    driver = Driver.create(
        objective,
        space,
        budget=budget,
        method=method,
        x0=x0,
        data=data,
        model=model,
        subject_to=subject_to,
        noisy=noisy,
        store=store,
        workers=workers,
        executor=executor,
        timeout=timeout,
        target=target,
        max_time=max_time,
        callback=callback,
        seed=seed,
        progress=progress,
    )
    until = attrgetter("converged") if stop_on_convergence else None
    return driver.run(partial(Driver.search, until=until))
