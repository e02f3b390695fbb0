"""The Gaussian process: a constant mean and a variance in closed form, on any kernel."""

from __future__ import annotations

import copy

import numpy as np
from scipy.linalg import blas, lapack

from .kernels import Kernel


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower factor. If rounding has made the matrix indefinite, its diagonal is raised."""
    for jitter in (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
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
        self.kernel, self.params, self.points = kernel, params, points
        matrix = kernel.cross(params, points, points)
        matrix.flat[:: len(points) + 1] += nugget
        self.factor = cholesky(matrix)
        self._condition(values)

    def with_values(self, values: np.ndarray) -> GP:
        """The GP for other values at the same points, in O(n²)."""
        other = copy.copy(self)
        other._condition(values)
        return other

    def extended(self, point: np.ndarray, values: np.ndarray, nugget: float) -> GP:
        """The GP with one more point (d,), in O(n²). `values` are those of all n + 1 points."""
        other, count = copy.copy(self), len(self.points)
        other.points = np.vstack([self.points, point])
        column = self.kernel.cross(self.params, point[None], other.points)[0]
        row = blas.dtrsv(self.factor, column[:count], lower=True)
        other.factor = np.zeros((count + 1, count + 1), order="F")
        other.factor[:count, :count], other.factor[count, :count] = self.factor, row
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
        left = self.kernel.variance(self.params, points) - np.einsum("nq,nq->q", *[explained] * 2)
        spread = np.sqrt(np.maximum(left, 1e-20))
        return self.level + cross @ self.weights, np.multiply.outer(spread, self.scale)

    def mean_slope(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction at one point (d,), and its gradient: (d,) or (d, k)."""
        cross, gradient = self.kernel.slope(self.params, point, self.points)
        return self.level + cross @ self.weights, gradient.T @ self.weights

    def predict_slope(self, point: np.ndarray) -> tuple[np.ndarray, ...]:
        """At one point (d,): the mean, the standard deviation, and the gradient of each."""
        cross, gradient = self.kernel.slope(self.params, point, self.points)
        explained = blas.dtrsv(self.factor, cross, lower=True)
        prior = self.kernel.variance(self.params, point)
        spread = np.sqrt(max(prior - explained @ explained, 1e-20))
        solved = blas.dtrsv(self.factor, explained, lower=True, trans=1)
        rise = (0.5 * self.kernel.variance_slope(self.params, point) - solved @ gradient) / spread
        return (
            self.level + cross @ self.weights,
            spread * self.scale,
            gradient.T @ self.weights,
            np.multiply.outer(rise, self.scale),
        )

    def level_spread(self, points: np.ndarray) -> np.ndarray:
        """The standard deviation at points (q, d) that comes from having estimated `level`."""
        of_ones, _ = lapack.dpotrs(self.factor, np.ones(len(self.points)), lower=True)
        left = 1 - self.kernel.cross(self.params, points, self.points) @ of_ones
        return np.multiply.outer(np.abs(left) / np.sqrt(of_ones.sum()), self.scale)

    def leave_one_out(self) -> np.ndarray:
        """Each value less its prediction from all the others."""
        inverse, _ = lapack.dtrtri(self.factor, lower=True)
        return (self.weights.T / np.einsum("ij,ij->j", inverse, inverse)).T

    def _condition(self, values: np.ndarray) -> None:
        count = len(values)
        of_ones, _ = lapack.dpotrs(self.factor, np.ones(count), lower=True)
        self.values = values
        self.level = of_ones @ values / of_ones.sum()
        centred = values - self.level
        self.weights, _ = lapack.dpotrs(self.factor, centred, lower=True)
        self.scale = np.sqrt(np.maximum((centred * self.weights).sum(axis=0) / count, 1e-300))
