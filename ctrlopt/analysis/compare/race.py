"""`compare`: check its options, plan the runs, and gather them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ctrlopt.core.checks import whole_number
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space, SpaceLike
from ctrlopt.engine.objective import Objective
from ctrlopt.engine.progress import shows_bar
from ctrlopt.methods import Method, method_named
from ctrlopt.parallel import spread

from .metaheuristics import METAHEURISTICS, RANDOM, check_installed
from .record import Comparison, cost_quantile
from .run import FinishedRun, PlannedRun, execute

Methods = str | Method | Sequence[str | Method] | Mapping[str, str | Method]

# The plan of all runs is made before the first, and each run keeps its result.
MOST_REPEATS = 100_000


def compare(
    problem: Problem | Callable[..., Any],
    methods: Methods = ("auto", "de", "gsa"),
    budgets: int | Iterable[int] = 100,
    repeats: int = 10,
    *,
    space: SpaceLike = None,
    baselines: Iterable[int] | None = None,
    noisy: bool = False,
    seed: int = 0,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Run each method at each budget, `repeats` times.

    Args:
        problem: A `Problem`, or a function together with `space`.
        methods: Any that `minimize` takes, and the metaheuristics "de" (differential evolution),
            "gsa" (generalised simulated annealing), "ga" (a genetic algorithm) and "ga-bfgs".
            A dict gives them labels.
        baselines: Budgets of the random-search lines. By default the smallest and the largest.
        noisy: Repeats differ. Each run's answer is then judged by 20 further evaluations.
        seed: Repeat number r of every method starts from the same seed.
        workers, executor: Make this many runs at once, as in `minimize`.
        progress: Show a bar. By default, in a terminal or notebook.
    """
    problem = _as_problem(problem, space)
    by_label = _methods_by_label(methods)
    budgets = _sorted_budgets("budgets", budgets)
    if not budgets or not by_label:
        raise ValueError("A comparison needs at least one method and one budget.")
    if baselines is None:
        baselines = (budgets[0], budgets[-1])
    baselines = _sorted_budgets("baselines", baselines)
    repeats = whole_number("repeats", repeats, least=1, most=MOST_REPEATS)
    seed = whole_number("seed", seed, least=0)
    if RANDOM in by_label and by_label[RANDOM] != RANDOM:
        raise ValueError(f"The label {RANDOM!r} belongs to random search. Choose another.")
    noisy = noisy or problem.stochastic

    def repeats_of(label: str, method: str | Method, budget: int) -> list[PlannedRun]:
        return [PlannedRun(problem, label, method, budget, r, seed, noisy) for r in range(repeats)]

    planned = []
    for label, method in by_label.items():
        for budget in budgets:
            planned += repeats_of(label, method, budget)
    for budget in baselines:
        already_planned = RANDOM in by_label and budget in budgets
        if not already_planned:
            planned += repeats_of(RANDOM, RANDOM, budget)

    runs = pd.DataFrame(_execute_all(planned, workers, executor, progress))
    baseline_runs = runs[(runs["method"] == RANDOM) & runs["budget"].isin(baselines)]
    medians = baseline_runs.groupby("budget")["cost"].agg(cost_quantile, 0.5)
    return Comparison(runs, medians)


def _execute_all(
    planned: list[PlannedRun], workers: int | None, executor: Executor | None, progress: bool | None
) -> list[FinishedRun]:
    runs = spread(execute, planned, workers=workers, executor=executor)
    if shows_bar(progress):
        from rich.console import Console
        from rich.progress import track

        return list(track(runs, "runs", total=len(planned), console=Console(stderr=True)))
    return list(runs)


def _as_problem(given: Problem | Callable[..., Any], space: SpaceLike) -> Problem:
    if isinstance(given, Problem) and space is None:
        problem = given
    elif callable(given) and not isinstance(given, Problem) and space is not None:
        problem = _problem_of_function(given, Space.of(space))
    else:
        raise TypeError("Give a Problem, or a function together with space=...")
    if not problem.space.dimension:
        raise ValueError("Every parameter is a constant, so there is nothing to search.")
    return problem


def _problem_of_function(function: Callable[..., Any], space: Space) -> Problem:
    Objective.checked(function, space)
    if space.keywords:
        return Problem(space, partial(_call_by_name, function, space))
    return Problem(space, function)


def _call_by_name(function: Callable[..., Any], space: Space, x: np.ndarray) -> Any:
    return function(**space.params(space.codes(x)))


def _methods_by_label(methods: Methods) -> dict[str, str | Method]:
    """A method's label is its name. Objects that share a name are told apart by their `repr`."""
    if isinstance(methods, Mapping):
        return {str(label): _checked_method(method) for label, method in methods.items()}
    given = [methods] if isinstance(methods, str | Method) else list(methods)
    checked = [_checked_method(method) for method in given]
    names = [method.name if isinstance(method, Method) else method.lower() for method in given]
    counts = Counter(names)
    by_label = {}
    for name, method in zip(names, checked, strict=True):
        is_ambiguous = counts[name] > 1 and isinstance(method, Method)
        label = repr(method) if is_ambiguous else name
        by_label[label] = method
    return by_label


def _checked_method(method: str | Method) -> str | Method:
    """The name of a metaheuristic or of random search, or else a `Method`."""
    if isinstance(method, str) and method.lower() in (*METAHEURISTICS, RANDOM):
        check_installed(method.lower())
        return method.lower()
    try:
        return method_named(method)
    except ValueError as error:
        raise ValueError(f"{error} A comparison also takes {list(METAHEURISTICS)}.") from None


def _sorted_budgets(option: str, given: Any) -> list[int]:
    budgets = given if isinstance(given, Iterable) else [given]
    return sorted({whole_number(f"Each of {option}", budget, least=1) for budget in budgets})
