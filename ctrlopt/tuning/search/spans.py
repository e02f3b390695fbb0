"""The limits of a trade-off for a user who names none."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ctrlopt.core.formatting import format_number, significant
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.frequency import GainMargin, Ms, Mt, PhaseMargin
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.margins import DiskMargin
from ctrlopt.tuning.results.design import Design

# From cautious to aggressive. These metrics have no unit, and without a limit no useful optimum.
_USUAL: dict[type[Metric], tuple[float, ...]] = {
    Ms: (1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2.0, 2.2),
    Mt: (1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 1.7, 2.0),
    GainMargin: (6, 5, 4, 3.5, 3, 2.5, 2),
    PhaseMargin: (70, 65, 60, 55, 50, 45, 40, 35, 30),
    DiskMargin: (1.2, 1.1, 1.0, 0.9, 0.8, 0.7, 0.6, 0.5),
}
_POINTS = 8
# Any other runs from its value at the least cost towards its own best, but stops this share of the
# way short of that, where the cost soars, and spans this factor at most.
_SHORT_OF_THE_BEST = 0.05
_MOST_SPAN = 20
# A span of less than this share leaves nothing to trade.
_LEAST_SPAN = 0.01
_DIGITS = 3


def default_span(against: Metric, goal: Goal, tuned_for: Callable[[Goal], Design]) -> list[float]:
    """The limits on a metric that show what it costs, the tightest first."""
    if type(against) in _USUAL:
        return list(_USUAL[type(against)])
    cheapest = tuned_for(goal)
    free = cheapest.value(against)
    if not (cheapest.success and math.isfinite(free) and free):
        raise ValueError(
            f"Without a limit, {against} is {format_number(free)}, so give limits to try. "
            f"{cheapest.message}"
        )
    larger = against.larger_is_better
    far = free * _MOST_SPAN if larger == (free > 0) else free / _MOST_SPAN
    best = tuned_for(Goal(-against if larger else against, cheapest.goal.specs)).value(against)
    if not (best - free if larger else free - best) > _LEAST_SPAN * abs(free):
        raise ValueError(
            f"The least cost already has the best {against}, {format_number(free)}, so there is "
            "nothing to trade. Choose another metric, or give limits."
        )
    best = min(best, far) if larger else max(best, far)
    tightest = best * (free / best) ** _SHORT_OF_THE_BEST
    limits = np.geomspace(tightest, free, _POINTS).tolist()
    return list(dict.fromkeys(significant(limit, _DIGITS) for limit in limits))
