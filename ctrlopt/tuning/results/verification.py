"""A metric's value with its error, or the reason why it cannot be established."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.deadline import OutOfTime
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.check import Check
from ctrlopt.tuning.metrics.time import Custom, TimeMetric

from .coverage import follows_the_data, reads_model, rests_on_the_asymptote

# A value is unknown if a rough simulation moves it by more than this share.
_MOST_ERROR = 0.01

_UNMEASURED = "it rests on the plant's gain below the measured frequencies"
_POOR_MODEL = "no model was found that follows the measured response closely enough"
_NOT_AT_REST = "the response could not be followed until it was at rest"
_NOT_TO_THE_END = "the response diverged, or took too many steps, before the scenario's end"


@np.errstate(all="ignore")
def verified(item: Metric | Spec, loops: Sequence[Loop]) -> Check:
    """The check of stable loops. Its error is how far a rough simulation moves the value."""
    metric = item.metric if isinstance(item, Spec) else item
    if reads_model(metric) and not all(map(follows_the_data, loops)):
        return Check.unknown(item, _POOR_MODEL)
    if not metric.reads_response:
        return _in_frequency(item, loops)
    try:
        for leaf in metric.leaves():
            for loop in loops:
                if reason := _doubt(leaf, loop):
                    return Check.unknown(item, reason)
        check = Check.of(item, loops)
        rough = Check.of(item, [loop.rough for loop in loops])
    except OutOfTime:
        raise
    except Exception as error:
        if not any(isinstance(leaf, Custom) for leaf in metric.leaves()):
            raise
        return Check.unknown(item, f"its function raised {error!r}")
    return replace(check, error=_distance(check.value, rough.value))


def _in_frequency(item: Metric | Spec, loops: Sequence[Loop]) -> Check:
    check = Check.of(item, loops)
    if check.spec is None or not check.passed:
        return check
    is_unmeasured = any(rests_on_the_asymptote(check.spec, loop) for loop in loops)
    return Check.unknown(item, _UNMEASURED) if is_unmeasured else check


def _doubt(leaf: Metric, loop: Loop) -> str:
    """Why a plain metric is unknown on this loop, or "" if it is known."""
    if not isinstance(leaf, TimeMetric):
        return ""
    if not (leaf.is_established(loop) and leaf.is_established(loop.rough)):
        return _NOT_AT_REST if leaf.scenario.is_step else _NOT_TO_THE_END
    value = leaf.value(loop)
    rough = leaf.value(loop.rough)
    if math.isnan(value):
        return "it is not a number"
    error = _distance(value, rough)
    if error < math.inf and error <= max(_MOST_ERROR * abs(value), leaf.negligible(loop)):
        return ""
    reason = f"it is {format_number(value)} on one grid and {format_number(rough)} on another"
    if isinstance(leaf, Custom):
        reason += " (weight a sum or a mean by time, as in np.trapezoid(r.e**2, r.t))"
    return reason


def _distance(value: float, other: float) -> float:
    return 0.0 if value == other else abs(value - other)
