"""The correlation function of SPO's Kriging, as a kernel of the GP."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform

from .kernels import Kernel, Prior, Pullback

# Stands in for a distance of 0, whose logarithm is needed.
_TINY = 1e-100
# Correlations under exp(-200) would breed subnormal numbers, which are slow.
_FAR = 200.0


@dataclass(frozen=True)
class Kriging(Kernel):
    """exp(-Σ θ_i |Δx_i|^p_i). The parameters are log θ, then p unless it is fixed.

    Args:
        power: Fix every p_i at this, instead of fitting them between 1 and 2.
        priors: Weak priors, which steady a fit of 2 d parameters to few points. Without them
            the fit is by plain maximum likelihood.
    """

    power: float | None = None
    priors: bool = True

    def theta(self, params: np.ndarray) -> np.ndarray:
        """Shape (d,): each input's activity."""
        return np.exp(params if self.power else params[: len(params) // 2])

    def powers(self, params: np.ndarray) -> np.ndarray:
        """Shape (d,): each input's smoothness."""
        return np.full(len(params), self.power) if self.power else params[len(params) // 2 :]

    def prior(self, dimension: int) -> Prior:
        looseness = 1.0 if self.priors else math.inf
        theta = Prior.of(dimension, math.log(4 / dimension), 2 * looseness, math.log(1e-4), 9.0)
        power = Prior.of(dimension, 1.9, 0.5 * looseness, 1.0, 2.0)
        return theta if self.power else Prior.join(theta, power)

    def cross(self, params: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        total = np.zeros((len(a), len(b)))
        for axis, (theta, p) in enumerate(
            zip(self.theta(params), self.powers(params), strict=True)
        ):
            term = np.abs(np.subtract.outer(a[:, axis], b[:, axis]))
            term **= float(p)
            term *= theta
            total += term
        return np.exp(-np.minimum(total, _FAR))

    def gram(self, params: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Pullback]:
        theta, (first, second) = self.theta(params), np.triu_indices(len(points), 1)
        logs = np.ascontiguousarray(points.T)
        logs = np.log(np.abs(logs.take(first, axis=1) - logs.take(second, axis=1)) + _TINY)
        terms = np.exp(logs * self.powers(params)[:, None])
        pairs = np.exp(-np.minimum(theta @ terms, _FAR))
        matrix = squareform(pairs)
        np.fill_diagonal(matrix, 1.0)

        def pullback(weights: np.ndarray) -> np.ndarray:
            by_sum = -2 * pairs * weights[first, second]
            by_theta = theta * (terms @ by_sum)
            return by_theta if self.power else np.r_[by_theta, theta * ((terms * logs) @ by_sum)]

        return matrix, pullback

    def slope(
        self, params: np.ndarray, point: np.ndarray, b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        theta, powers, offsets = self.theta(params), self.powers(params), point - b
        lowered = np.abs(offsets) ** (powers - 1) * np.sign(offsets)
        values = np.exp(-np.minimum((lowered * offsets) @ theta, _FAR))
        return values, -values[:, None] * lowered * (theta * powers)
