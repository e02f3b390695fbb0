"""The start for the next point of a trade-off, by a secant predictor as in numerical continuation.

It follows the line through the last two designs, on logarithmic scales, to where the metric meets
its new limit. The cost is level along that limit, so such a start often needs no step at all.
"""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.block import within
from ctrlopt.tuning.controllers.start import Reach, Values
from ctrlopt.tuning.loops.loop import all_stable
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.metrics.limit import Limit, LimitKind

from .job import Job

# It goes at most so many times as far as the last step went.
_FURTHEST = 4.0
_MOST_SECANT_STEPS = 4
# It is content within this share of the limit, inside the search's own margin.
_SLACK = 2e-4


def predicted(job: Job, spec: Spec, older: Values, newer: Values) -> Values:
    """Stable values beyond the newer ones, on the job's bench."""
    controller = job.controller
    limit = Limit("", spec, LimitKind.SPEC)

    def miss(values: Values) -> float:
        loops = job.bench.loops(controller.fixed_at(values))
        if not all_stable(loops):
            return math.nan
        return max(limit.constraints(loops, job.back_off).values()) + _SLACK / 2

    steps = [0.0]
    misses = [miss(newer)]
    if not misses[0] > 0:  # The limit does not bind yet.
        return newer
    step = 1.0
    for _ in range(_MOST_SECANT_STEPS):
        steps.append(step)
        misses.append(miss(_beyond(controller, older, newer, step)))
        slope = (misses[-1] - misses[-2]) / (steps[-1] - steps[-2])
        step = min(step - misses[-1] / slope, _FURTHEST) if slope < 0 else 0.0
        if not (abs(misses[-1]) > _SLACK / 2 and 0 < step != steps[-1]):
            break
    return _beyond(controller, older, newer, steps[np.nanargmin(np.abs(misses))])


def _beyond(controller: Controller, older: Values, newer: Values, steps: float) -> Values:
    """So many steps on, within the ranges."""
    values = dict(newer)
    reaches = controller.reaches
    for name, given_range in controller.free.items():
        if isinstance(newer[name], float) and newer[name] * older[name] > 0:
            size = abs(newer[name]) * (newer[name] / older[name]) ** steps
            if given_range is None:
                reach = reaches.get(name, Reach())
                size = min(max(size, reach.low), reach.high)
            values[name] = within(given_range, math.copysign(size, newer[name]))
    return values
