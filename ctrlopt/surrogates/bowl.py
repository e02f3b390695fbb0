"""A kernel for the neighbourhood of a minimum: a quadratic that can bend, in a learned metric."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from .kernels import Kernel, Prior, Pullback

# The weights w₁, w₂ and w₃, and the power in g. Fitting them as well gains nothing.
LINEAR, QUADRATIC, ROUND, GROWTH = 3.0, 0.4, 0.5, 0.8


class _Shape(NamedTuple):
    metric: np.ndarray
    log_stretches: np.ndarray
    axes: np.ndarray
    sharpness: float
    bend: float


class Bowl(Kernel):
    """k = b g(z) g(z') M(|z - z'| / ℓ) + w₁ z·z' + w₂ (z·z')² + w₃ |z|² |z'|², with z = x exp(S).

    Points x are offsets from a centre, scaled so that a typical one has length 1. M is Matérn
    7/2, and g = (1 + |z|²)^0.8 lets the model stray from a quadratic more, the farther it is from
    the centre. The last term is a round bowl in z, so the likelihood favours a metric exp(S) in
    which the cost's valley is round. The parameters are the symmetric S, log ℓ and log b.

    Args:
        length: The prior's mean of log ℓ.
        freedom: Scales the prior's spread of S.
    """

    def __init__(self, *, length: float = 1.2, freedom: float = 1.0) -> None:
        self.length, self.freedom = length, freedom
        self._params = self._points = np.empty(0)

    def prior(self, dimension: int) -> Prior:
        return _prior(dimension, 0.3 * self.freedom, self.length)

    def metric(self, params: np.ndarray) -> np.ndarray:
        """exp(S), shape (d, d), with determinant 1."""
        return self._shape(params).metric

    def cross(self, params: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        shape = self._shape(params)
        (za, norms_a, grown_a), (zb, norms_b, grown_b) = _mapped(a, shape), _mapped(b, shape)
        bent, _ = _matern(cdist(za, zb, "sqeuclidean") * shape.sharpness)
        bent *= shape.bend * grown_a[:, None] * grown_b
        return bent + _polynomial(za @ zb.T, norms_a[:, None], norms_b)

    def gram(self, params: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Pullback]:
        shape = self._shape(params)
        z, norms, grown = _mapped(points, shape)
        products, squared = z @ z.T, cdist(z, z, "sqeuclidean") * shape.sharpness
        bent, derivative = _matern(squared)
        envelope = shape.bend * grown[:, None] * grown
        bent *= envelope
        derivative *= envelope

        def pullback(weights: np.ndarray) -> np.ndarray:
            radial, by_bend = weights * derivative, (weights * bent).sum(axis=1)
            own = shape.sharpness * radial.sum(axis=1) + ROUND * (weights @ norms)
            own += GROWTH * by_bend / (1 + norms)
            others = weights * (LINEAR / 2 + QUADRATIC * products) - shape.sharpness * radial
            by_metric = 4 * points.T @ (own[:, None] * z + others @ z)
            scalars = [-2 * np.vdot(radial, squared), by_bend.sum()]
            return np.concatenate([_through_exponential(by_metric, shape), scalars])

        return bent + _polynomial(products, norms[:, None], norms), pullback

    def slope(
        self, params: np.ndarray, point: np.ndarray, b: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = self._shape(params)
        if b is not self._points:  # A search asks many times about the same points.
            self._points, self._mapped = b, _mapped(b, shape)
        zb, norms, grown = self._mapped
        z = point @ shape.metric
        norm, products, offsets = float(z @ z), zb @ z, z - zb
        bent, derivative = _matern(np.einsum("nd,nd->n", offsets, offsets) * shape.sharpness)
        envelope = shape.bend * (1 + norm) ** GROWTH * grown
        bent *= envelope
        radial = 2 * shape.sharpness * derivative * envelope
        own = radial + 2 * ROUND * norms + 2 * GROWTH / (1 + norm) * bent
        others = LINEAR + 2 * QUADRATIC * products - radial
        gradient = (own[:, None] * z + others[:, None] * zb) @ shape.metric
        return bent + _polynomial(products, norm, norms), gradient

    def variance(self, params: np.ndarray, points: np.ndarray) -> np.ndarray | float:
        shape = self._shape(params)
        norms = ((points @ shape.metric) ** 2).sum(axis=-1)
        return shape.bend * (1 + norms) ** (2 * GROWTH) + _polynomial(norms, norms, norms)

    def variance_slope(self, params: np.ndarray, point: np.ndarray) -> np.ndarray | float:
        shape = self._shape(params)
        z = point @ shape.metric
        norm = float(z @ z)
        bent = 2 * GROWTH * shape.bend * (1 + norm) ** (2 * GROWTH - 1)
        return 2 * (bent + LINEAR + 2 * (QUADRATIC + ROUND) * norm) * (shape.metric @ z)

    def _shape(self, params: np.ndarray) -> _Shape:
        if params is not self._params:
            dimension = (math.isqrt(8 * (len(params) - 2) + 1) - 1) // 2
            exponent = np.zeros((dimension, dimension))
            exponent[_upper(dimension)] = params[:-2]
            logs, axes, _ = lapack.dsyev(exponent)
            logs -= logs.sum() / dimension
            metric = (axes * np.exp(logs)) @ axes.T
            self._params, self._points = params, np.empty(0)
            self._known = _Shape(
                metric, logs, axes, math.exp(-2 * params[-2]), math.exp(params[-1])
            )
        return self._known


@cache
def _upper(dimension: int) -> tuple[np.ndarray, ...]:
    """Where S's parameters lie: the diagonal, then the rest of the upper triangle."""
    return tuple(np.r_[np.arange(dimension), index] for index in np.triu_indices(dimension, 1))


@cache
def _prior(dimension: int, spread: float, length: float) -> Prior:
    # Narrow priors: with so few points, a free metric fits chance.
    turns = dimension * (dimension - 1) // 2
    return Prior.join(
        Prior.of(dimension, 0.0, spread, -4.0, 4.0),
        Prior.of(turns, 0.0, spread * math.sqrt(2 / dimension), -3.0, 3.0),
        Prior.of(1, length, 0.4, -3.0, 4.0),
        Prior.of(1, 0.0, 0.7, -15.0, 6.0),
    )


def _mapped(points: np.ndarray, shape: _Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """z, |z|² and g(z)."""
    z = points @ shape.metric
    norms = np.einsum("nd,nd->n", z, z)
    return z, norms, (1 + norms) ** GROWTH


def _polynomial(products: np.ndarray, a: np.ndarray | float, b: np.ndarray) -> np.ndarray:
    return products * (LINEAR + QUADRATIC * products) + ROUND * a * b


def _matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matérn 7/2 and its derivative by the squared distance."""
    s = np.sqrt(7 * np.minimum(squared, 1e4))
    decay = np.exp(-s)
    return (1 + s * (1 + s * (0.4 + s / 15))) * decay, (-0.7 - s * (0.7 + 7 / 30 * s)) * decay


def _through_exponential(by_metric: np.ndarray, shape: _Shape) -> np.ndarray:
    """From a derivative by exp(S) to that by S's parameters (the Daleckii-Krein formula)."""
    logs, axes, dimension = shape.log_stretches, shape.axes, len(by_metric)
    gaps = logs[:, None] - logs + 1e-13
    by_exponent = (
        axes @ ((axes.T @ by_metric @ axes) * np.exp(logs) * np.expm1(gaps) / gaps) @ axes.T
    )
    gradient = (by_exponent + by_exponent.T)[_upper(dimension)]
    gradient[:dimension] = (gradient[:dimension] - gradient[:dimension].sum() / dimension) / 2
    return gradient
