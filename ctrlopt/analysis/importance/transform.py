"""The scale on which costs are compared. One unstable loop would outweigh all else in raw costs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.surrogates.warp import Warp

TRANSFORMS = ("auto", "none", "log", "rank")

# --- Constants of the choice of transform ---
# The *tail ratio* is (worst - best) / (lower quartile - best), for the costs in a region. Beyond
# the first limit raw costs show nothing but their tail, and beyond the second their logarithms do.
_MAX_RAW_TAIL_RATIO = 100.0
_MAX_LOG_TAIL_RATIO = 1e5
# This share of the costs' distribution is spread over the trials alike, so that distinct costs get
# distinct ranks.
_EVEN_SHARE = 0.1
# A plateau at the best cost must not pass for the lower quartile, which is at least this share of
# the way to the next cost that was observed.
_MIN_QUARTILE = 0.5
# No trial can rule out that the cost blows up in a corner, which would then hold all the variance.
# So the scale ends at this multiple of the highest value that was seen, or that is expected on all
# but a share of the region.
_CEILING_FACTOR = 2.0
_SHARE_ABOVE_EXPECTED = 0.05
# Transformed costs are cut to this size, so that the squares of a wild prediction are finite.
_LARGEST_VALUE = 1e50


@dataclass(frozen=True)
class CostTransform:
    """A map that never decreases, from costs to values of moderate size, and back.

    A result is pickled with its analyses, so the two maps cannot be closures.
    """

    name: str
    description: str
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]


IDENTITY = CostTransform("none", "none", np.asarray, np.asarray)


def transform_for(name: str, observed: np.ndarray, expected: np.ndarray) -> CostTransform:
    """The transform of this name for a region.

    Args:
        observed: Shape (n,): the costs of its trials, which are not all equal.
        expected: Shape (q,): a model's costs at uniform points. A cluster of trials has no more
            weight among these than the ground that it covers.
    """
    distinct_costs = np.unique(observed)
    best, second = distinct_costs[:2]
    quartile = np.quantile(expected.clip(best, distinct_costs[-1]), 0.25)
    warp = Warp(float(best), float(max(quartile - best, _MIN_QUARTILE * (second - best))))
    if name == "auto":
        name = _mildest_transform(float(warp.excess(distinct_costs[-1])))
    if name == "rank":
        return _rank_transform(distinct_costs, expected)
    scale = _log_transform(warp) if name == "log" else _linear_transform(observed)
    highest = max(distinct_costs[-1], np.quantile(expected, 1 - _SHARE_ABOVE_EXPECTED))
    return _with_ceiling(scale, _CEILING_FACTOR * scale.forward(highest))


def _with_ceiling(scale: CostTransform, ceiling: np.ndarray) -> CostTransform:
    """Both scales that get one are 0 at the best cost."""
    with np.errstate(over="ignore"):
        cost = format_number(float(scale.inverse(ceiling)))
    description = f"{scale.description}, cut off at {cost}"
    return replace(scale, description=description, forward=partial(_cut, scale.forward, ceiling))


def _mildest_transform(tail_ratio: float) -> str:
    """The name of the mildest transform at which the worst costs do not drown the rest."""
    if tail_ratio <= _MAX_RAW_TAIL_RATIO:
        return "none"
    return "log" if tail_ratio <= _MAX_LOG_TAIL_RATIO else "rank"


def _log_transform(warp: Warp) -> CostTransform:
    sign = "−" if warp.floor >= 0 else "+"
    excess = f"cost {sign} {format_number(abs(warp.floor))}"
    description = f"log(1 + ({excess}) / {format_number(warp.knee)})"
    return CostTransform("log", description, warp, warp.inverse)


def _rank_transform(distinct_costs: np.ndarray, expected: np.ndarray) -> CostTransform:
    """The share of the region that costs less."""
    of_region = np.searchsorted(np.sort(expected), distinct_costs) / len(expected)
    of_trials = np.linspace(0, 1, len(distinct_costs))
    ranks = (1 - _EVEN_SHARE) * of_region + _EVEN_SHARE * of_trials
    return CostTransform(
        name="rank",
        description="rank, from 0 for the best to 1 for the worst",
        forward=partial(_interpolate, distinct_costs, ranks),
        inverse=partial(_interpolate, ranks, distinct_costs),
    )


def _linear_transform(costs: np.ndarray) -> CostTransform:
    """Onto [0, 1], which changes no measure and keeps the squares of extreme costs finite."""
    low = float(costs.min())
    width = float(np.ptp(costs))
    forward = partial(_to_unit_interval, low, width)
    inverse = partial(_from_unit_interval, low, width)
    return CostTransform("none", "none", forward, inverse)


def _cut(forward: Callable, ceiling: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return np.minimum(forward(costs), ceiling)


def _interpolate(xs: np.ndarray, ys: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(values, xs, ys)


def _to_unit_interval(low: float, width: float, costs: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.clip((costs - low) / width, -_LARGEST_VALUE, _LARGEST_VALUE)


def _from_unit_interval(low: float, width: float, values: np.ndarray) -> np.ndarray:
    return low + width * values
