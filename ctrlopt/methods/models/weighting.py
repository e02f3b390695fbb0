"""Signals on the scale of their costs, which may be a mean, an integral or an RMS value.

A model of the signal sums |r|^p, and leaves the rest of the cost to a plain GP. If the sum is far
larger than the cost, the two parts nearly cancel, and the GP's error decides the step.
"""

from __future__ import annotations

import math

import numpy as np

# A cost above its sum is taken for that sum plus further terms, up to this slope against it.
_STEEPEST_WITH_FURTHER_TERMS = 2.0


def weigh_signals(signals: np.ndarray, costs: np.ndarray, power: float) -> np.ndarray:
    """Scale signals (n, m) in place, so that their sums change as the costs (n,) do near the first.

    Returns:
        The costs to model. If they are a rising function of the sums, both have the same minimum,
        and so that function is replaced by a straight line.
    """
    with np.errstate(all="ignore"):
        if math.isclose(_sum(signals[0], power), costs[0]):  # The default cost.
            return costs
        sums = np.array([_sum(signal, power) for signal in signals])
        changes = sums - sums[0]
        slopes = (costs - costs[0]) / changes
        slopes = slopes[np.argsort(np.abs(changes))]
    slopes = slopes[np.isfinite(slopes)]
    if not len(slopes) or not np.isfinite(sums).all():
        return costs
    typical_slope = np.median(slopes)
    if (costs >= sums).all() and typical_slope < _STEEPEST_WITH_FURTHER_TERMS:
        return costs
    is_rising = (np.diff(costs[np.argsort(sums)]) >= 0).all()
    slope = slopes[0] if is_rising else typical_slope
    if slope <= 0:
        return costs
    signals *= slope ** (1 / power)
    return costs[0] + slope * changes if is_rising else costs


def _sum(signal: np.ndarray, power: float) -> float:
    return float(np.sum(np.abs(signal) ** power))
