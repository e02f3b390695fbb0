"""The Gaussian process: a constant mean and a variance in closed form, on any kernel.

With K the kernel matrix of the n points plus the nugget, and k the kernel between x and them:

    level = 1ᵀK⁻¹y / 1ᵀK⁻¹1        weights = K⁻¹(y - level)        scale² = (y - level)ᵀ weights / n
    mean(x) = level + kᵀ weights        variance(x) = scale² (k(x, x) - kᵀK⁻¹k)

This is ordinary Kriging, but for the variance of `level`, which `level_std` gives apart.
"""

from __future__ import annotations

import copy

import numpy as np
from scipy.linalg import blas, lapack

from .kernels import Kernel

# Shares of the diagonal that are added in turn, until the matrix can be factorised.
_JITTERS = (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0)
# Rounding can take the variance at a known point below 0, and callers divide by its root.
_LEAST_VARIANCE = 1e-20
# Added where a positive number is needed, too small to change any other.
TINY = 1e-300


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor. If rounding has made the matrix indefinite, its diagonal is raised."""
    for jitter in _JITTERS:
        raised = matrix + jitter * np.diag(matrix.diagonal()) if jitter else matrix
        factor, failed = lapack.dpotrf(raised.T, lower=True)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("The covariance matrix has entries that are not finite.")


class GP:
    """The posterior for fixed hyperparameters.

    Args:
        params: The kernel's parameters.
        points: Shape (n, d).
        values: Shape (n,), or (n, k) for k outputs that share the kernel. Predictions then have
            a last axis of length k.
        nugget: The noise variance as a share of the kernel's: one number, or shape (n,).

    Attributes:
        level, scale: Each output's constant mean, and the standard deviation of its prior.
    """

    def __init__(
        self,
        kernel: Kernel,
        params: np.ndarray,
        points: np.ndarray,
        values: np.ndarray,
        nugget: float | np.ndarray,
    ) -> None:
        self.kernel = kernel
        self.params = params
        self.points = points
        matrix = kernel.cross(params, points, points)
        matrix.flat[:: len(points) + 1] += nugget
        self.factor = cholesky(matrix)
        self._condition(values)

    @property
    def noise_std(self) -> np.ndarray:
        """The standard deviation of each output's noise, at the first point."""
        prior = self.kernel.variance(self.params, self.points[:1])
        return self.scale * np.sqrt(np.maximum(self.factor[0, 0] ** 2 - prior, 0)).item()

    def with_values(self, values: np.ndarray) -> GP:
        """The GP for other values at the same points, in O(n²)."""
        other = copy.copy(self)
        other._condition(values)
        return other

    def extended(self, point: np.ndarray, values: np.ndarray, nugget: float) -> GP:
        """The GP with one more point (d,), in O(n²). `values` are those of all n + 1 points."""
        count = len(self.points)
        other = copy.copy(self)
        other.points = np.vstack([self.points, point])
        column = self.kernel.cross(self.params, point[None], other.points)[0]
        row = blas.dtrsv(self.factor, column[:count], lower=True)
        other.factor = np.zeros((count + 1, count + 1), order="F")
        other.factor[:count, :count] = self.factor
        other.factor[count, :count] = row
        other.factor[count, count] = np.sqrt(max(column[count] - row @ row, 0.0) + nugget)
        other._condition(values)
        return other

    def mean(self, points: np.ndarray) -> np.ndarray:
        """The prediction at points (q, d)."""
        return self.level + self.kernel.cross(self.params, points, self.points) @ self.weights

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction at points (q, d), and its standard deviation without the noise."""
        cross = self.kernel.cross(self.params, points, self.points)
        explained = blas.dtrsm(1.0, self.factor, cross.T, lower=True)
        prior = self.kernel.variance(self.params, points)
        variance = prior - np.einsum("nq,nq->q", explained, explained)
        std = np.sqrt(np.maximum(variance, _LEAST_VARIANCE))
        return self.level + cross @ self.weights, np.multiply.outer(std, self.scale)

    def mean_slope(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction at one point (d,), and its gradient: (d,) or (d, k)."""
        cross, gradient = self.kernel.slope(self.params, point, self.points)
        return self.level + cross @ self.weights, gradient.T @ self.weights

    def predict_slope(self, point: np.ndarray) -> tuple[np.ndarray, ...]:
        """At one point (d,): the mean, the standard deviation, and the gradient of each."""
        cross, gradient = self.kernel.slope(self.params, point, self.points)
        explained = blas.dtrsv(self.factor, cross, lower=True)
        prior = self.kernel.variance(self.params, point)
        std = np.sqrt(max(prior - explained @ explained, _LEAST_VARIANCE))
        solved = blas.dtrsv(self.factor, explained, lower=True, trans=1)
        prior_gradient = self.kernel.variance_slope(self.params, point)
        std_gradient = (0.5 * prior_gradient - solved @ gradient) / std
        return (
            self.level + cross @ self.weights,
            std * self.scale,
            gradient.T @ self.weights,
            np.multiply.outer(std_gradient, self.scale),
        )

    def level_std(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation at points (q, d) that comes from having estimated `level`."""
        of_ones, _ = lapack.dpotrs(self.factor, np.ones(len(self.points)), lower=True)
        weight_of_level = 1 - self.kernel.cross(self.params, points, self.points) @ of_ones
        return np.multiply.outer(np.abs(weight_of_level) / np.sqrt(of_ones.sum()), self.scale)

    def leave_one_out(self) -> np.ndarray:
        """Each value less its prediction from all the others: weights_i / (K⁻¹)_ii."""
        inverse, _ = lapack.dtrtri(self.factor, lower=True)
        return (self.weights.T / np.einsum("ij,ij->j", inverse, inverse)).T

    def roughness(self) -> np.ndarray:
        """Q (n, n), such that `weights` = Q y. So yᵀQ y is how unlikely the values y are."""
        inverse, _ = lapack.dpotrs(self.factor, np.eye(len(self.points)), lower=True)
        of_ones = inverse.sum(axis=1)
        return inverse - np.outer(of_ones, of_ones / of_ones.sum())

    def _condition(self, values: np.ndarray) -> None:
        count = len(values)
        of_ones, _ = lapack.dpotrs(self.factor, np.ones(count), lower=True)
        self.values = values
        self.level = of_ones @ values / of_ones.sum()
        centred = values - self.level
        self.weights, _ = lapack.dpotrs(self.factor, centred, lower=True)
        self.scale = np.sqrt(np.maximum((centred * self.weights).sum(axis=0) / count, TINY))
