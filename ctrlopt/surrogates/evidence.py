"""Fit a GP's hyperparameters, and the cost warp with them, by marginal likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b

from .gp import GP, cholesky
from .kernels import Kernel, Prior
from .warp import Warp

# Priors of the log nugget: for an objective that repeats itself, and for one that does not.
EXACT = Prior.of(1, math.log(1e-6), 4.0, math.log(1e-10), 0.0)
NOISY = Prior.of(1, math.log(0.05), 2.5, math.log(1e-6), math.log(30))
# Prior of the log of the warp's knee, relative to the median excess cost.
KNEE = Prior.of(1, 0.0, 2.0, -9.0, 6.0)


@dataclass(frozen=True)
class Fit:
    """A GP on warped values, with the hyperparameters from which a later fit can start."""

    gp: GP
    hyper: np.ndarray
    nugget: float
    warp: Warp | None


class Evidence:
    """Minus the log posterior of the hyperparameters, with the mean and variance at their best.

    The vector holds the kernel's parameters, the log nugget and, if warped, the log knee.

    Args:
        points: Shape (n, d).
        values: Shape (n,), or without a warp (n, k) for outputs that share the kernel. They must
            be of moderate size unless they are warped.
        nugget: The prior of the log nugget.
        knee: The prior of the warp's knee, or None to model the values as they are.
        roughness: Each point's nugget as a multiple of the fitted one.
    """

    def __init__(
        self,
        kernel: Kernel,
        points: np.ndarray,
        values: np.ndarray,
        *,
        nugget: Prior = EXACT,
        knee: Prior | None = None,
        roughness: np.ndarray | float = 1.0,
    ) -> None:
        self.kernel, self.points, self.values, self.roughness = kernel, points, values, roughness
        shape = kernel.prior(points.shape[1])
        self.size = len(shape.mean)
        self.prior = Prior.join(shape, nugget, *([] if knee is None else [knee]))
        self.median_warp = None if knee is None else Warp.of(values)
        self._excess = None if self.median_warp is None else self.median_warp.excess(values)

    def __call__(self, hyper: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and its gradient."""
        count, size = len(self.points), self.size
        matrix, pullback = self.kernel.gram(hyper[:size], self.points)
        nugget = math.exp(hyper[size]) * self.roughness
        matrix.flat[:: count + 1] += nugget
        factor = cholesky(matrix)
        root, _ = lapack.dtrtri(factor, lower=True)
        inverse = root.T @ root
        values = self.values
        if self._excess is not None:
            excess = self._excess * math.exp(-hyper[-1])
            values = np.log1p(excess)
        values = values.reshape(count, -1)
        of_ones = inverse.sum(axis=1)
        whitened = root @ (values - of_ones @ values / of_ones.sum())
        variance = np.einsum("nk,nk->k", whitened, whitened) / count + 1e-300
        weights = root.T @ whitened / np.sqrt(variance)
        # Outputs that share a kernel are seldom independent, so together they count as one.
        outputs = len(variance)
        value = 0.5 * count * np.log(variance).sum() / outputs + np.log(factor.diagonal()).sum()
        by_matrix = 0.5 * (inverse - weights @ weights.T / outputs)
        gradient = np.empty(len(hyper))
        gradient[:size] = pullback(by_matrix)
        gradient[size] = (by_matrix.diagonal() * nugget).sum()
        if self._excess is not None:
            # The warp's Jacobian. That of the floor is left out: it would reward a knee of zero.
            above, bend = np.count_nonzero(excess), excess / (1 + excess)
            value += values.sum() + above * hyper[-1]
            gradient[-1] = above - bend.sum() - weights[:, 0] @ bend / math.sqrt(variance[0])
        offset = (hyper - self.prior.mean) / self.prior.spread
        return value + 0.5 * offset @ offset, gradient + offset / self.prior.spread

    def fit(self, start: np.ndarray | None = None, *, evaluations: int = 40) -> Fit:
        """Climb from `start`, or from the prior's mean. With 0 evaluations, stay there."""
        prior = self.prior
        hyper = prior.mean if start is None else np.clip(start, prior.low, prior.high)
        if evaluations and (self.values != self.values[0]).any():
            hyper = self._climb(hyper, evaluations)
        warp, values = self.median_warp, self.values
        if warp is not None:
            warp = Warp(warp.floor, warp.knee * math.exp(hyper[-1]))
            values = warp(values)
        nugget = math.exp(hyper[self.size])
        gp = GP(self.kernel, hyper[: self.size], self.points, values, nugget * self.roughness)
        return Fit(gp, hyper, nugget, warp)

    def _climb(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        # L-BFGS-B's first step is the whole gradient. In these units that is near Newton's step.
        prior = self.prior
        unit = 1 / np.sqrt(prior.spread**-2 + len(self.points) / 4)

        def scaled(moves: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self(start + moves * unit)
            return value, gradient * unit

        bounds = np.array([prior.low - start, prior.high - start]).T / unit[:, None]
        options = {"maxfun": evaluations, "factr": 1e10, "pgtol": 0.02, "maxls": 8}
        moves = fmin_l_bfgs_b(scaled, np.zeros(len(start)), bounds=bounds.tolist(), **options)[0]
        return np.clip(start + moves * unit, prior.low, prior.high)  # Rounding can overstep.
