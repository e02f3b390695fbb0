"""Which gains matter near a design. A model is cheap, so they are simply moved and simulated."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ctrlopt.core.problem import Problem
from ctrlopt.engine.minimize import minimize
from ctrlopt.tuning.controllers.box import Box
from ctrlopt.tuning.loops.bench import BoxObjective
from ctrlopt.tuning.loops.loop import Loop, all_stable
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.check import Check

from .assessment import Assessment

if TYPE_CHECKING:
    from pandas import DataFrame

    from ctrlopt.analysis.importance.record import Importance

# The random trials from which importance is judged: so many, and so many more for each gain.
_BASE_TRIALS = 30
_TRIALS_PER_GAIN = 15


def importance_near(
    found: Assessment, tuned_values: Mapping[str, Any], factor: float, seed: int
) -> Importance:
    """See `Design.importance`."""
    if not 1 < factor < math.inf:
        raise ValueError(f"factor must be above 1, such as 2; got {factor}.")
    if found.goal.cost is None:
        raise ValueError("Give the design a cost, to say what matters.")
    gains = _movable(found, tuned_values)
    freed = found.tuned.fixed_at(dict.fromkeys(gains))
    box = Box(freed, gains, factor)
    # The weaker gains of the box need more time than the design does.
    bench = found.bench.made_for(found.tuned, found.goal.scenarios).scaled(horizon=2)
    problem = Problem(box.space, BoxObjective(box, found.goal, bench), x0=box.point(gains))
    budget = _BASE_TRIALS + _TRIALS_PER_GAIN * len(gains)
    result = minimize(problem, budget=budget, method="random", seed=seed, progress=False)
    # Random trials alone leave a range open wherever a spec binds, as some do at most designs.
    return result.importance(seed=seed, evaluations=budget)


def sensitivity_table(
    found: Assessment, tuned_values: Mapping[str, Any], change: float
) -> DataFrame:
    """See `Design.sensitivity`."""
    import pandas as pd

    if not 0 < change < 1:
        raise ValueError(f"change is a share of each value, such as 0.1; got {change}.")
    metrics = [spec.metric for spec in found.goal.specs]
    names = [repr(metric) for metric in metrics]
    if found.goal.cost is not None:
        metrics.insert(0, found.goal.cost)
        names.insert(0, "cost")
    if not metrics:
        raise ValueError("Give the design a cost or a spec, to say what matters.")

    nominal = [found.value(metric) for metric in metrics]
    rows = {}
    for name, value in _movable(found, tuned_values).items():
        worst = [-math.inf] * len(metrics)
        for factor in (1 - change, 1 + change):
            moved = found.tuned.fixed_at({name: value * factor})
            loops = [Loop(loop.grids, moved) for loop in found.loops]
            for i, metric in enumerate(metrics):
                worst[i] = max(worst[i], _worsening(metric, nominal[i], loops))
        rows[name] = worst
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names)
    return table.iloc[(-table.max(axis=1)).argsort()]


def _worsening(metric: Metric, nominal: float, loops: list[Loop]) -> float:
    """In per cent of the nominal value or, if that is 0, in the metric's own unit."""
    if not all_stable(loops):
        return math.inf
    gap = Check.of(metric, loops).value - nominal
    if metric.larger_is_better:
        gap = -gap
    return 100 * gap / abs(nominal) if nominal else gap


def _movable(found: Assessment, tuned_values: Mapping[str, Any]) -> dict[str, float]:
    """The parameters that were tuned, or else all, if a share of their value can move them."""
    if not found.stable:
        raise ValueError("The loop is unstable, so it has no cost or specs to compare.")
    return {
        name: value
        for name, value in (tuned_values or found.tuned.settings).items()
        if isinstance(value, float) and 0 < abs(value) < math.inf
    }
