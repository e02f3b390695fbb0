"""The scale on which costs are compared. One unstable loop would outweigh all else in raw costs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..surrogates.warp import Warp

TRANSFORMS = ("auto", "none", "log", "rank")
# The worst cost, in units of the lower quartile, both measured from the best: the most at which
# raw costs still show anything but their tail, and the most at which their logarithms do.
_RAW_RANGE = 100.0
_LOG_RANGE = 1e5


@dataclass(frozen=True)
class Transform:
    """A rising map from costs to values of moderate size, and back."""

    name: str
    description: str
    forward: Callable[[np.ndarray], np.ndarray]
    inverse: Callable[[np.ndarray], np.ndarray]


def transform_for(name: str, costs: np.ndarray) -> Transform:
    """The transform of this name, for costs (n,) that are spread evenly over the box."""
    warp = Warp.of(costs, share=0.25)
    reach = float(warp.excess(costs).max())
    if name == "auto":
        name = "none" if reach <= _RAW_RANGE else "log" if reach <= _LOG_RANGE else "rank"
    if name == "log":
        shifted = f"cost {'−' if warp.floor >= 0 else '+'} {abs(warp.floor):.4g}"
        return Transform(name, f"log(1 + ({shifted}) / {warp.knee:.4g})", warp, warp.inverse)
    if name == "rank":
        levels, counts = np.unique(costs, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / len(costs)
        there, back = (
            partial(np.interp, xp=levels, fp=ranks),
            partial(np.interp, xp=ranks, fp=levels),
        )
        return Transform(name, "rank, from 0 for the best to 1 for the worst", there, back)
    low, width = warp.floor, float(np.ptp(costs)) or 1.0
    there, back = partial(_to_share, low, width), partial(_from_share, low, width)
    return Transform(name, "none", there, back)


def _to_share(low: float, width: float, costs: np.ndarray) -> np.ndarray:
    return (costs - low) / width


def _from_share(low: float, width: float, values: np.ndarray) -> np.ndarray:
    return low + width * values
