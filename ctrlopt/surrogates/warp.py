"""The cost warp. An unstable loop costs 1e10, and would flatten everything else in a raw model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

# Keeps ratios finite when costs span the whole range of floats.
_HUGE = 1e150


@dataclass(frozen=True)
class Warp:
    """w = log(1 + (y - floor) / knee): linear up to the knee, logarithmic above it.

    Below the floor, which is the lowest cost seen, it goes on as a straight line.
    """

    floor: float
    knee: float

    @classmethod
    def of(cls, costs: np.ndarray, share: float = 0.5) -> Warp:
        """With the knee at the cost that this share of the distinct worse costs stay under."""
        distinct = np.unique(costs)
        floor = float(distinct[0])
        if len(distinct) == 1:
            return cls(floor, abs(floor) or 1.0)
        return cls(floor, float(distinct[1 + int(share * (len(distinct) - 2))]) - floor)

    def excess(self, costs: np.ndarray) -> np.ndarray:
        """(y - floor) / knee."""
        with np.errstate(over="ignore"):
            return np.minimum((costs - self.floor) / self.knee, _HUGE)

    def __call__(self, costs: np.ndarray) -> np.ndarray:
        excess = self.excess(costs)
        return np.log1p(np.maximum(excess, 0)) + np.minimum(excess, 0)

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        excess = np.expm1(np.clip(warped, 0, np.log(_HUGE))) + np.minimum(warped, 0)
        return self.floor + self.knee * excess

    def steepness(self, warped: np.ndarray) -> np.ndarray:
        """The derivative of `inverse`."""
        return self.knee * np.exp(np.clip(warped, 0, np.log(_HUGE)))
