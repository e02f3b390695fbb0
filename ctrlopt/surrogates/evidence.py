"""Fit a GP's hyperparameters, and the cost warp with them, by marginal likelihood.

With the GP's mean and variance σ² at their best, minus the log likelihood of n values y is, up to
a constant, the concentrated likelihood of Kriging:

    L = (n / 2) log σ² + (1 / 2) log det K,        σ² = (y - mean)ᵀ K⁻¹ (y - mean) / n
    ∂L/∂K = (K⁻¹ - a aᵀ) / 2,        ∂L/∂y = a / σ,        where a = K⁻¹ (y - mean) / σ

A warp adds minus the log of its Jacobian, as in a warped GP, and the prior adds its own term.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from .gp import GP, TINY, cholesky
from .kernels import Kernel, Prior
from .warp import Warp

# Priors of the log nugget: for an objective that repeats itself, and for one that does not.
EXACT = Prior.of(1, mean=math.log(1e-6), spread=4.0, low=math.log(1e-10), high=0.0)
NOISY = Prior.of(1, mean=math.log(0.05), spread=2.5, low=math.log(1e-6), high=math.log(30))
# No prior, and the start and bounds of the R package SPOT. It takes a cost's steps for noise.
FREE = Prior.of(1, mean=math.log(1e-3), spread=math.inf, low=math.log(1e-6), high=0.0)
# Prior of the log of the warp's knee, relative to the median excess cost.
KNEE = Prior.of(1, mean=0.0, spread=2.0, low=-9.0, high=6.0)

# A rough guess at the curvature that each point adds to L along a hyperparameter.
_CURVATURE_PER_POINT = 0.25
# L-BFGS-B stops early, since the data fix a hyperparameter only roughly.
_LOOSE_TOLERANCES = {"factr": 1e10, "pgtol": 0.02, "maxls": 8}


@dataclass(frozen=True)
class Fit:
    """A GP on warped values, with the hyperparameters from which a later fit can start."""

    gp: GP
    hyper: np.ndarray
    nugget: float
    warp: Warp | None


class _Likelihood(NamedTuple):
    """L, ∂L/∂K (n, n), and for k outputs a (n, k) and σ² (k,), as at the top of this file."""

    value: float
    by_matrix: np.ndarray
    weights: np.ndarray
    variance: np.ndarray


class Evidence:
    """Minus the log posterior of the hyperparameters, with the mean and variance at their best.

    The vector holds the kernel's parameters, the log nugget and, if warped, the log knee.

    Args:
        points: Shape (n, d).
        values: Shape (n,), or without a warp (n, k) for outputs that share the kernel. They must
            be of moderate size unless they are warped.
        nugget: The prior of the log nugget.
        knee: The prior of the warp's knee, or None to model the values as they are.
        nugget_factors: Each point's nugget as a multiple of the fitted one.

    Attributes:
        size: The number of the kernel's parameters.
    """

    def __init__(
        self,
        kernel: Kernel,
        points: np.ndarray,
        values: np.ndarray,
        *,
        nugget: Prior = EXACT,
        knee: Prior | None = None,
        nugget_factors: np.ndarray | float = 1.0,
    ) -> None:
        self.kernel = kernel
        self.points = points
        self.values = values
        self.nugget_factors = nugget_factors
        priors = [kernel.prior(points.shape[1]), nugget]
        self.size = len(priors[0].mean)
        self._median_warp: Warp | None = None
        if knee is not None:
            priors.append(knee)
            self._median_warp = Warp.of(values)
            self._median_excess = self._median_warp.excess(values)
        self.prior = Prior.join(*priors)

    def __call__(self, hyper: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and its gradient."""
        matrix, pullback = self.kernel.gram(hyper[: self.size], self.points)
        nugget = math.exp(hyper[self.size]) * self.nugget_factors
        matrix.flat[:: len(matrix) + 1] += nugget
        gradient = np.empty(len(hyper))
        if self._median_warp is None:
            likelihood = _likelihood(matrix, self.values)
            value = likelihood.value
        else:
            likelihood, value, gradient[-1] = self._warped_likelihood(matrix, log_knee=hyper[-1])
        gradient[: self.size] = pullback(likelihood.by_matrix)
        gradient[self.size] = (likelihood.by_matrix.diagonal() * nugget).sum()
        z_scores = (hyper - self.prior.mean) / self.prior.spread
        return value + 0.5 * z_scores @ z_scores, gradient + z_scores / self.prior.spread

    def fit(self, start: np.ndarray | None = None, *, evaluations: int = 40) -> Fit:
        """Minimise from `start`, or from the prior's mean. With 0 evaluations, stay there."""
        prior = self.prior
        hyper = prior.mean if start is None else np.clip(start, prior.low, prior.high)
        if evaluations and (self.values != self.values[0]).any():
            hyper = self._minimise(hyper, evaluations)
        warp = None
        values = self.values
        if self._median_warp is not None:
            warp = self._median_warp.with_knee_times(math.exp(hyper[-1]))
            values = warp(values)
        nugget = math.exp(hyper[self.size])
        gp = GP(self.kernel, hyper[: self.size], self.points, values, nugget * self.nugget_factors)
        return Fit(gp, hyper, nugget, warp)

    def _warped_likelihood(
        self, matrix: np.ndarray, log_knee: float
    ) -> tuple[_Likelihood, float, float]:
        """The likelihood of the warped costs, L for the raw ones, and ∂L/∂log knee.

        With w = log(1 + excess), each cost adds -log(dw/dy) = w + log knee. The lowest cost is
        left out of that sum, since it would reward a knee of zero.
        """
        excess = self._median_excess * math.exp(-log_knee)
        warped = np.log1p(excess)
        likelihood = _likelihood(matrix, warped)
        above_floor = np.count_nonzero(excess)
        jacobian_term = warped.sum() + above_floor * log_knee
        decline = excess / (1 + excess)  # -∂w/∂log knee
        through_values = likelihood.weights[:, 0] @ decline / math.sqrt(likelihood.variance[0])
        by_log_knee = above_floor - decline.sum() - through_values
        return likelihood, likelihood.value + jacobian_term, by_log_knee

    def _minimise(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        prior = self.prior
        # L-BFGS-B's first step is the whole gradient. In these units that is near Newton's step.
        unit = 1 / np.sqrt(prior.spread**-2 + len(self.points) * _CURVATURE_PER_POINT)

        def scaled(moves: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self(start + moves * unit)
            return value, gradient * unit

        bounds = np.array([prior.low - start, prior.high - start]).T / unit[:, None]
        moves, *_ = fmin_l_bfgs_b(
            scaled,
            np.zeros(len(start)),
            bounds=bounds.tolist(),
            maxfun=evaluations,
            **_LOOSE_TOLERANCES,
        )
        return np.clip(start + moves * unit, prior.low, prior.high)  # Rounding can overstep.


def _likelihood(matrix: np.ndarray, values: np.ndarray) -> _Likelihood:
    """Of values (n,) or (n, k) under the covariance matrix (n, n), which includes the nugget."""
    count = len(matrix)
    values = values.reshape(count, -1)
    factor = cholesky(matrix)
    inverse_factor, _ = lapack.dtrtri(factor, lower=True)
    inverse = inverse_factor.T @ inverse_factor
    of_ones = inverse.sum(axis=1)
    mean = of_ones @ values / of_ones.sum()
    whitened = inverse_factor @ (values - mean)
    variance = np.einsum("nk,nk->k", whitened, whitened) / count + TINY
    weights = inverse_factor.T @ whitened / np.sqrt(variance)
    # Outputs that share a kernel are seldom independent, so together they count as one.
    outputs = len(variance)
    value = 0.5 * count * np.log(variance).sum() / outputs + np.log(factor.diagonal()).sum()
    by_matrix = 0.5 * (inverse - weights @ weights.T / outputs)
    return _Likelihood(value, by_matrix, weights, variance)
