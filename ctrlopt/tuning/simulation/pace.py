"""How closely the points of a long response lie, when its signals never let the steps widen."""

from __future__ import annotations

import math

from ctrlopt.tuning.scenario.timeline import Timeline

from .interfaces import Accuracy

# Over x radians, the trapezoid rule misses by x² / 12. So x is this times √tolerance.
_RADIANS_PER_ROOT = math.sqrt(12)
# A long response has about so many points for each unit of effort, up to a limit,
_POINTS = 10_000
_MOST_POINTS = 160_000
# but they lie at most so many radians apart at the loop's speed.
_WIDEST = 0.25
# Those of a verdict also cut the gaps between samples or given times, so that a rough run differs.
_LEAST_PARTS = 2


def point_spacing(timeline: Timeline, accuracy: Accuracy, rate: float, gap: float) -> float:
    """The time from one point to the next.

    Args:
        rate: That of the fastest mode that a signal may show, if it is beyond the loop's speed.
        gap: The time in which the simulation has a point anyway.
    """
    fastest = max(accuracy.speed, timeline.fastest_rate, rate)
    wanted = _RADIANS_PER_ROOT * math.sqrt(accuracy.tolerance) / fastest
    points = min(_POINTS * accuracy.effort, _MOST_POINTS)
    affordable = min(timeline.end / points, _WIDEST / accuracy.speed)
    spacing = max(wanted, accuracy.roughness * affordable)
    if accuracy.is_final:
        return min(spacing, accuracy.roughness * gap / _LEAST_PARTS)
    return spacing
