"""What a cheap model says of one quantity, corrected by what was observed of it.

After Kennedy and O'Hagan, "Bayesian calibration of computer models":

    observed(x) = model(x) + modes(x) · w + τ δ(x) + noise

The modes are the ways in which the model is known to be uncertain, such as a shift of its
parameters or the spread of an ensemble. Their weights w are standard normal. The discrepancy δ
is a GP of variance 1 that stands for all else. Its size τ, its length scale and the noise cannot
be fitted to so few results, so predictions are averaged over a grid of hypotheses about them,
each weighted by its posterior probability.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from ctrlopt.surrogates.kernels import Matern

# The hypotheses: the logs of τ, of the length scale and of the noise, relative to those expected.
_LOG_SIZES = np.linspace(-9.0, 9.0, 25)
_LOG_LENGTHS = np.array([-0.8, 0.0, 0.8])
_NOISE_Z_SCORES = np.linspace(-2.0, 2.0, 5)
_LOG_LENGTH_STD = 0.7
# This share of the discrepancy's variance is one offset, the same everywhere.
_OFFSET_SHARE = 0.5
# The noise is at least this share of the expected size, so that repeats can be factorised.
_LEAST_NOISE = 1e-6
# A hypothesis that is this much less probable than the best is dropped, to save time.
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Prediction:
    """What a model says at n points.

    Attributes:
        values: Shape (n,), or (n, k) for a signal of k samples.
        modes: That shape and then p: the change that one standard deviation of each of p
            independent uncertainties makes. Each must mean the same at every point.
    """

    values: np.ndarray
    modes: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Prediction:
        """From a single model."""
        return cls(values, np.empty((*values.shape, 0)))

    @classmethod
    def of_ensemble(cls, members: np.ndarray) -> Prediction:
        """From m equally plausible models, shape (m, n) or (m, n, k), always in the same order."""
        mean = members.mean(axis=0)
        deviations = (members - mean) / math.sqrt(max(len(members) - 1, 1))
        return cls(mean, np.moveaxis(deviations, 0, -1))


@dataclass(frozen=True, kw_only=True)
class ErrorPrior:
    """How wrong a model is expected to be, beyond its modes, before anything is observed.

    Attributes:
        size: The discrepancy's standard deviation, in the quantity's units.
        length: The distance over which the discrepancy changes, in the points' units.
        noise: The standard deviation of an observation: one number, or shape (n,).
        size_spread, noise_spread: The standard deviations of the logs of those guesses.
        independent_samples: How many independent numbers a signal is worth. By default, all.
    """

    size: float
    length: float
    noise: float | np.ndarray = 0.0
    size_spread: float = 1.0
    noise_spread: float = 0.0
    independent_samples: float = math.inf


class Discrepancy:
    """The posterior of a model's error in one quantity, from one observation on.

    >>> points = np.array([[0.5]])
    >>> says = Prediction.of(np.array([2.0]))
    >>> error = Discrepancy(points, np.array([2.3]), says, ErrorPrior(size=0.2, length=0.5))
    >>> mean, std = error.predict(np.array([[0.5], [0.9]]), Prediction.of(np.array([2.0, 1.0])))
    >>> mean.round(1).tolist(), bool(std[0] < 0.01 < std[1])
    ([2.3, 1.2], True)

    Args:
        points: Shape (n, d).
        observed: Shape (n,), or (n, k) for a signal. All finite.
        prediction: The model's, at these points. All finite.

    Attributes:
        log_evidence: The log density of the observations, for comparing models.
        size: The posterior's geometric mean of τ.
        weights, covariance: The posterior of w: shapes (p,) and (p, p).
    """

    def __init__(
        self, points: np.ndarray, observed: np.ndarray, prediction: Prediction, prior: ErrorPrior
    ) -> None:
        self._unit = prior.size
        errors = (observed - prediction.values).reshape(len(points), -1) / prior.size
        modes = self._modes_of(prediction)
        self._parts = [
            _AtOneLength(points, errors, modes, prior, log_length) for log_length in _LOG_LENGTHS
        ]
        log_joint = np.array([part.log_joint for part in self._parts])
        log_total = logsumexp(log_joint)
        samples = min(prior.independent_samples, errors.shape[1])
        self.log_evidence = float(log_total) - len(points) * samples * math.log(prior.size)
        posterior = np.exp(log_joint - log_total)
        posterior[posterior < _NEGLIGIBLE * posterior.max()] = 0.0
        for part, probabilities in zip(self._parts, posterior / posterior.sum(), strict=True):
            part.weigh(probabilities)

        chances = np.concatenate([part.chances for part in self._parts])
        sizes = np.concatenate([part.sizes for part in self._parts])
        weights = np.concatenate([part.weights for part in self._parts])
        covariances = np.concatenate([part.covariances for part in self._parts])
        self.size = prior.size * math.exp(chances @ np.log(sizes))
        self.weights = chances @ weights
        apart = weights - self.weights
        self.covariance = np.tensordot(chances, covariances, 1) + (chances * apart.T) @ apart

    def mean(self, points: np.ndarray, prediction: Prediction) -> np.ndarray:
        """The corrected values at points (q, d), given the model's prediction there."""
        discrepancy = sum(part.mean(points) for part in self._parts) * self._unit
        calibrated = prediction.values + prediction.modes @ self.weights
        return calibrated + np.reshape(discrepancy, calibrated.shape)

    def predict(self, points: np.ndarray, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
        """The corrected values, and their standard deviations without the noise."""
        mean = self.mean(points, prediction)
        correction = (mean - prediction.values).reshape(len(points), -1) / self._unit
        modes = self._modes_of(prediction)
        variance = sum(part.squared_error(points, modes, correction) for part in self._parts)
        return mean, self._unit * np.sqrt(variance).reshape(mean.shape)

    def _modes_of(self, prediction: Prediction) -> np.ndarray:
        """Shape (n, k, p), in units of the expected size."""
        modes = prediction.modes
        return (modes if modes.ndim == 3 else modes[:, None]) / self._unit


class _AtOneLength:
    """The h hypotheses that share a length scale. Errors are in units of the expected size.

    In the eigenvectors of the kernel matrix, whitened by the noise, the observations are
    independent given w, with variances v = τ² λ + (noise factor)². Each hypothesis is then a
    Bayesian linear regression of the errors e on the modes M:

        precision = I + Mᵀ M / v        w = precision⁻¹ Mᵀ e / v
        -2 log evidence = Σ log 2π v + eᵀ e / v - wᵀ precision w + log det precision
    """

    weights: np.ndarray
    covariances: np.ndarray

    def __init__(
        self,
        points: np.ndarray,
        errors: np.ndarray,
        modes: np.ndarray,
        prior: ErrorPrior,
        log_length: float,
    ) -> None:
        self._points = points
        self._log_length = np.array([math.log(prior.length) + log_length])
        noise = np.maximum(np.full(len(points), prior.noise) / prior.size, _LEAST_NOISE)
        eigenvalues, vectors = np.linalg.eigh(self._kernel(points) / np.outer(noise, noise))
        self._rotation = vectors / noise[:, None]
        self._errors = self._rotation.T @ errors
        self._modes = np.tensordot(self._rotation.T, modes, 1)
        self.sizes, noise_factors, log_prior = _hypotheses(prior)
        variances = np.outer(self.sizes**2, eigenvalues.clip(0)) + noise_factors[:, None] ** 2
        self._gains = self.sizes[:, None] ** 2 / variances

        samples = min(prior.independent_samples, errors.shape[1])
        misfit = self._regress(samples / errors.shape[1] / variances)
        volume = np.log(2 * np.pi * variances * noise**2).sum(axis=1)
        self.log_joint = log_prior + _log_length_prior(log_length) - (samples * volume + misfit) / 2

    def weigh(self, probabilities: np.ndarray) -> None:
        """Take the hypotheses' posterior probabilities (h,), and drop those that have none."""
        kept = probabilities > 0
        self.chances = probabilities[kept]
        self.sizes = self.sizes[kept]
        self.weights = self.weights[kept]
        self.covariances = self.covariances[kept]
        self._gains = self._gains[kept]
        gains = self.chances[:, None] * self._gains
        explained = np.einsum("np,nkp->nk", gains.T @ self.weights, self._modes)
        self._coefficients = self._rotation @ (
            gains.sum(axis=0)[:, None] * self._errors - explained
        )

    def mean(self, points: np.ndarray) -> np.ndarray:
        """Shape (q, k): these hypotheses' part of the expected τ δ."""
        return self._kernel(points) @ self._coefficients

    def squared_error(
        self, points: np.ndarray, modes: np.ndarray, correction: np.ndarray
    ) -> np.ndarray:
        """Shape (q, k): their part of the mean square of the true error less this correction."""
        cross = self._kernel(points) @ self._rotation
        total = np.zeros_like(correction)
        for i, chance in enumerate(self.chances):
            smoother = cross * self._gains[i]
            new_modes = modes - np.tensordot(smoother, self._modes, 1)
            mean = smoother @ self._errors + new_modes @ self.weights[i]
            of_discrepancy = self.sizes[i] ** 2 * (1 - (smoother * cross).sum(axis=1)).clip(0)
            of_weights = (new_modes @ self.covariances[i] * new_modes).sum(axis=-1)
            total += chance * (of_discrepancy[:, None] + of_weights + (mean - correction) ** 2)
        return total

    def _regress(self, precisions: np.ndarray) -> np.ndarray:
        """Find w for the observations' precisions (h, n). Gives the evidence's last three terms."""
        # With [M e] = Q R, R has the same inner products, and only p + 1 rows for a long signal.
        reduced = np.asarray(np.linalg.qr(np.dstack([self._modes, self._errors]), mode="r"))
        modes = reduced[..., :-1]
        errors = reduced[..., -1]
        information = np.tensordot(precisions, modes.transpose(0, 2, 1) @ modes, 1)
        pull = precisions @ np.einsum("nkp,nk->np", modes, errors)
        # Eigenvalues are clipped, since rounding can make a huge matrix indefinite.
        eigenvalues, vectors = np.linalg.eigh(information)
        eigenvalues = 1 + eigenvalues.clip(0)
        self.covariances = vectors / eigenvalues[:, None] @ vectors.transpose(0, 2, 1)
        self.weights = np.einsum("hpr,hr->hp", self.covariances, pull)
        left = errors[..., None] - modes @ self.weights.T
        squares = np.einsum("hn,nkh,nkh->h", precisions, left, left)
        return squares + (self.weights**2).sum(axis=1) + np.log(eigenvalues).sum(axis=1)

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        varying = Matern().cross(self._log_length, points, self._points)
        return _OFFSET_SHARE + (1 - _OFFSET_SHARE) * varying


def _hypotheses(prior: ErrorPrior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shapes (h,): τ and the noise as multiples of those expected, and the log prior."""
    noise_scores = _NOISE_Z_SCORES if prior.noise_spread else np.zeros(1)
    log_sizes = np.repeat(_LOG_SIZES, len(noise_scores))
    noise_scores = np.tile(noise_scores, len(_LOG_SIZES))
    log_prior = -((log_sizes / prior.size_spread) ** 2 + noise_scores**2) / 2
    noise_factors = np.exp(prior.noise_spread * noise_scores)
    return np.exp(log_sizes), noise_factors, log_prior - logsumexp(log_prior)


def _log_length_prior(log_length: float) -> float:
    total = np.exp(-((_LOG_LENGTHS / _LOG_LENGTH_STD) ** 2) / 2).sum()
    return -((log_length / _LOG_LENGTH_STD) ** 2) / 2 - math.log(total)
