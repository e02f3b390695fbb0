"""A study whose trials report the objectives as their metrics."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.space import Space, SpaceLike
from ctrlopt.engine.driver import Driver
from ctrlopt.engine.objective import NotANumber, Objective
from ctrlopt.methods.pareto.method import Pareto

from .record import Front

_CONSTRAINTS = "constraints"
_OBJECTIVE_COUNTS = (2, 3)
# These options of `minimize` are about a single cost.
_SINGLE_COST_OPTIONS = ("method", "model", "target", "stop_on_convergence")


def pareto(
    objectives: Callable[..., Mapping[str, Any] | Sequence[float]],
    space: SpaceLike,
    *,
    budget: int,
    reference: Mapping[str, float] | None = None,
    **options: Any,
) -> Front:
    """Find the points at which no objective can fall unless another rises.

    Args:
        objectives: Called as by `minimize`. It returns a dict of two or three numbers to minimise,
            and under "constraints" perhaps values that are met when `<= 0`. The numbers of a tuple
            are named f1, f2 and f3.
        reference: The worst value of interest of some objectives, by name. The search spends no
            effort beyond it. By default it covers the whole front.
        options: Those of `minimize`, but for `method`, `model`, `target` and `stop_on_convergence`.
    """
    if refused := [name for name in _SINGLE_COST_OPTIONS if name in options]:
        raise TypeError(f"pareto has no option {refused[0]}, which is about a single cost.")
    space = Space.of(space)
    Objective.checked(objectives, space)
    if not isinstance(reference, Mapping | None):
        raise TypeError(f"reference must be a dict, such as {{'effort': 50}}; got {reference!r}.")
    worst = {name: real_number(f"reference[{name!r}]", x) for name, x in (reference or {}).items()}
    function = partial(_as_outcome, objectives, tuple(worst))
    driver = _FrontDriver.create(function, space, budget=budget, method=Pareto(worst), **options)
    earlier = driver.study.history()
    if len(earlier.costs) and len(earlier.metric_names) not in _OBJECTIVE_COUNTS:
        raise ValueError(
            "The earlier evaluations lack the objectives. Give the history of an earlier pareto, "
            "or a table with 'cost' and a column 'metric:<name>' for each objective."
        )
    return Front.of(driver.run(Driver.search), driver.study.history(), worst)


class _FrontDriver(Driver):
    def objection(self, outcome: Outcome) -> Exception | None:
        """One trial with other objectives would leave no trial that has them all."""
        earlier = list(self.study.history().metric_names)
        returned = list(outcome.metrics or {})
        if not earlier or set(returned) == set(earlier):
            return None
        return NotANumber(
            f"The function returned the objectives {returned}, but the study has {earlier}. "
            "Return the same ones, or start a study without the earlier store or data."
        )


def _as_outcome(
    objectives: Callable[..., Any], expected: tuple[str, ...], /, *args: Any, **kwargs: Any
) -> Outcome:
    """The cost is the first objective, unless any of them fails."""
    answer = objectives(*args, **kwargs)
    named = _by_name(answer)
    constraints = named.pop(_CONSTRAINTS, None)
    try:
        values = Outcome(0.0, metrics=named).metrics or {}
    except TypeError as error:
        raise NotANumber(str(error)) from None
    if len(values) not in _OBJECTIVE_COUNTS:
        raise NotANumber(
            "The function must return a dict of two or three objectives, such as "
            f"{{'error': 1.2, 'effort': 30}}; got {answer!r:.80}."
        )
    if unknown := [name for name in expected if name not in values]:
        raise NotANumber(f"reference names {unknown}, but the objectives are {list(values)}.")
    failures = [value for value in values.values() if not math.isfinite(value)]
    cost = next(iter(failures or values.values()))
    return Outcome(cost, constraints=constraints, metrics=values)


def _by_name(answer: Any) -> dict[str, Any]:
    if hasattr(answer, "keys"):
        return dict(answer)
    values = answer if np.iterable(answer) else []
    return {f"f{number}": value for number, value in enumerate(values, 1)}
