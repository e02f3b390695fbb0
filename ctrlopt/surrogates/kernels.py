"""Covariance functions of the GP. A kernel holds settings; its fitted parameters are a vector."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

# Takes the derivative of a function by a Gram matrix (symmetric) to that by the parameters.
Pullback = Callable[[np.ndarray], np.ndarray]


class Prior(NamedTuple):
    """Independent normal priors with hard bounds. An infinite spread leaves plain likelihood."""

    mean: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, count: int, mean: float, spread: float, low: float, high: float) -> Prior:
        return cls(*(np.full(count, float(value)) for value in (mean, spread, low, high)))

    @classmethod
    def join(cls, *priors: Prior) -> Prior:
        return cls(*(np.concatenate(parts) for parts in zip(*priors, strict=True)))


class Kernel(ABC):
    """k(a, b), up to a factor that the GP estimates."""

    @abstractmethod
    def prior(self, dimension: int) -> Prior:
        """The prior of the parameter vector."""

    @abstractmethod
    def cross(self, params: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Shape (len(a), len(b))."""

    @abstractmethod
    def gram(self, params: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """k(points, points), which the caller may overwrite, and its pullback."""

    @abstractmethod
    def slope(
        self, params: np.ndarray, point: np.ndarray, b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """k(point, b), shape (n,), and its gradient by `point`, shape (n, d)."""

    def variance(self, params: np.ndarray, points: np.ndarray) -> np.ndarray | float:
        """k(x, x) at each point."""
        return 1.0

    def variance_slope(self, params: np.ndarray, point: np.ndarray) -> np.ndarray | float:
        """The gradient of k(x, x) at one point."""
        return 0.0


@dataclass(frozen=True)
class Radial(Kernel):
    """A function of the squared distance in length scales. The parameters are their logarithms.

    Args:
        per_input: One length scale for each input, or a single one.
    """

    per_input: bool = True

    @abstractmethod
    def profile(self, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and its derivative by the squared distance."""

    def prior(self, dimension: int) -> Prior:
        # Distances in the cube grow as the root of the dimension, so the scales must too.
        typical = math.log(0.4 * math.sqrt(dimension))
        count = dimension if self.per_input else 1
        return Prior.of(count, typical, 1.0, typical - 6, typical + 5)

    def cross(self, params: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        scale = np.exp(-params)
        return self.profile(cdist(a * scale, b * scale, "sqeuclidean"))[0]

    def gram(self, params: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Pullback]:
        scaled = (points - points[0]) * np.exp(-params)
        matrix, derivative = self.profile(cdist(scaled, scaled, "sqeuclidean"))

        def pullback(weights: np.ndarray) -> np.ndarray:
            weights = weights * derivative
            by_input = 4 * (scaled * (weights @ scaled - weights.sum(1)[:, None] * scaled)).sum(0)
            return by_input if self.per_input else by_input.sum(keepdims=True)

        return matrix, pullback

    def slope(
        self, params: np.ndarray, point: np.ndarray, b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        offsets = point - b
        stretched = offsets * np.exp(-2 * params)
        values, derivative = self.profile(np.einsum("nd,nd->n", offsets, stretched))
        return values, 2 * derivative[:, None] * stretched


class RBF(Radial):
    """exp(-r² / 2)."""

    def profile(self, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.exp(-0.5 * np.minimum(squared, 400.0))  # Subnormal numbers are slow.
        return values, -0.5 * values


class Matern(Radial):
    """Matérn 5/2: (1 + s + s² / 3) exp(-s), with s = √5 r."""

    def profile(self, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s = np.sqrt(5 * np.minimum(squared, 1e4))
        decay = np.exp(-s)
        linear = (1 + s) * decay
        return linear + s * s * decay / 3, -5 / 6 * linear
