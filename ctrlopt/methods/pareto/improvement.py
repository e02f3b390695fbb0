"""The expected hypervolume improvement, for independent models of the objectives.

It is a sum over the open boxes [l, u] of a front (Yang, Emmerich, Deutz and Bäck, "Efficient
computation of expected hypervolume improvement using box decomposition algorithms"):

    EHVI(x) = Σ_boxes Π_j (EI_j(u_j) - EI_j(l_j)),        EI_j(t) = E[max(t - Y_j(x), 0)]

The models see warped objectives. Each side of a box is stretched back to its length in the
objective's own unit, so the volume is the user's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ctrlopt.surrogates.gp import GP, TINY
from ctrlopt.surrogates.warp import Warp

from .dominance import open_boxes

# No model expects a value this far below the best, in warped units, so it stands for -∞.
_FAR_BELOW = -1e3
# Values are the same if they differ by less than this share of their range.
_SAME_VALUE = 1e-9


class ObjectiveModel(NamedTuple):
    gp: GP
    warp: Warp


def _lowest_possible(warped: np.ndarray) -> float:
    """A best value that recurs is a floor, such as an overshoot of 0, which no GP would expect."""
    is_best = warped - warped.min() <= _SAME_VALUE * np.ptp(warped)
    return warped.min() if 1 < is_best.sum() < len(warped) else _FAR_BELOW


class _Sides:
    """The boxes' sides along one objective. They share few distinct ends, which saves time."""

    def __init__(self, model: ObjectiveModel, lower: np.ndarray, upper: np.ndarray) -> None:
        self.gp = model.gp
        ends = np.maximum(model.warp(np.array([lower, upper])), _lowest_possible(model.gp.values))
        self.levels, indices = np.unique(ends, return_inverse=True)
        self._lower, self._upper = indices.reshape(ends.shape)
        # The warp's slope is exp(-w) above its floor. A side without a lower end takes the top's.
        middle = np.where(np.isfinite(lower), ends.mean(axis=0), ends[1])
        self._stretch = np.exp(np.maximum(middle, 0) - max(ends.max(), 0))

    def across(self, at_levels: np.ndarray) -> np.ndarray:
        """The change of a function (..., levels) along each side, shape (..., boxes)."""
        return (at_levels[..., self._upper] - at_levels[..., self._lower]) * self._stretch

    def improvement(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, ...]:
        """EI at each level (..., levels), and its derivatives by the mean and the deviation."""
        std = np.asarray(std)[..., None] + TINY
        gap = self.levels - np.asarray(mean)[..., None]
        with np.errstate(over="ignore"):
            z = gap / std
            density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        below = ndtr(z)
        return gap * below + std * density, -below, density


class HypervolumeImprovement:
    """The logarithm of EHVI over a front (n, m), up to a constant."""

    def __init__(
        self, models: Sequence[ObjectiveModel], front: np.ndarray, reference: np.ndarray
    ) -> None:
        lower, upper = open_boxes(front, reference)
        self._sides = list(map(_Sides, models, lower.T, upper.T))

    def values(self, points: np.ndarray) -> np.ndarray:
        """Shape (q,), at points (q, d)."""
        lengths = [
            sides.across(sides.improvement(*sides.gp.predict(points))[0]) for sides in self._sides
        ]
        return np.log(np.maximum(np.prod(lengths, axis=0).sum(axis=1), TINY))

    def with_gradient(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """At one point (d,)."""
        lengths = []
        slopes = []
        for sides in self._sides:
            mean, std, mean_gradient, std_gradient = sides.gp.predict_slope(point)
            length, by_mean, by_std = map(sides.across, sides.improvement(mean, std))
            lengths.append(length)
            slopes.append(np.outer(by_mean, mean_gradient) + np.outer(by_std, std_gradient))
        volume = max(np.prod(lengths, axis=0).sum(), TINY)
        others = (np.delete(lengths, axis, axis=0).prod(axis=0) for axis in range(len(lengths)))
        gradient = np.sum(
            [rest @ slope for rest, slope in zip(others, slopes, strict=True)], axis=0
        )
        return math.log(volume), gradient / volume
