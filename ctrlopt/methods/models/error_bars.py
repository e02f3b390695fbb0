"""The cost at a point of a noisy study, with a standard error that covers the model's bias.

Each error is scaled so that two of them make a 95 % interval.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import stdtrit

from ctrlopt.surrogates.gp import GP, TINY

from . import constants
from .cost import WarpedCost

_UPPER_QUANTILE = 0.975
_ERRORS_TO_THAT_QUANTILE = 2
# Chance explains a gap of this many standard errors between repeats and a model that has seen them.
_GAP_BY_CHANCE = 0.5


def modelled_cost(model: WarpedCost, point: np.ndarray, metric: np.ndarray) -> tuple[float, float]:
    """At a point (d,) without repeats.

    A smooth model rounds off kinks and cliffs, and the search then selects the point where it errs
    most. Its errors on the nearest results, each left out in turn, show how far that can go.
    A kink between them would not show, and could be as deep again as the model's rise to them.
    """
    gp = model.gp
    (mean,), (std,) = gp.predict(point[None])
    (level_std,) = gp.level_std(point[None])
    distances = np.linalg.norm((gp.points - point) @ metric, axis=1)
    nearest = np.argsort(distances, kind="stable")[: constants.NEAREST_ERRORS + len(point)]
    misfit = np.sqrt(np.mean(gp.leave_one_out()[nearest] ** 2))
    rise = np.mean(gp.mean(gp.points[nearest])) - mean
    bias = math.hypot(constants.BIAS_SHARE * misfit, rise)
    variance = (std**2 + level_std**2) * _variance_inflation(gp) + bias**2
    return float(model.warp.inverse(mean)), float(model.warp.inverse_std(mean, np.sqrt(variance)))


def confirmed_cost(
    model: WarpedCost,
    point: np.ndarray,
    metric: np.ndarray,
    repeats: np.ndarray,
    known_errors: np.ndarray,
) -> tuple[float, float]:
    """The model's cost at a point (d,), moved towards the mean of repeats (k,) there.

    Their weight is bias² / (bias² + their variance), which gives the least squared error. The
    standard error is that of the repeats. The model narrows it only as far as they agree.
    """
    (warped,) = model.gp.mean(point[None])
    noise_std = float(model.warp.inverse_std(warped, np.array(model.noise_std)))
    measured, stderr = mean_with_error(repeats, known_errors, noise_std)
    modelled, model_error = modelled_cost(model, point, metric)
    half_gap = modelled / 2 - measured / 2  # Halves cannot overflow.
    trust = min(_GAP_BY_CHANCE * stderr / 2 / (abs(half_gap) + TINY), 1.0) ** 2
    shift = 2 * trust * half_gap
    model_error = max(model_error, 2 * abs(half_gap), TINY)
    narrowed = stderr / math.hypot(1, stderr / model_error)
    return measured + shift, math.hypot(narrowed, shift)


def mean_with_error(
    repeats: np.ndarray, known_errors: np.ndarray, expected_std: float | None = None
) -> tuple[float, float]:
    """Of repeats (k,) at one point.

    Args:
        known_errors: Shape (k,), or NaN. They count unless the repeats scatter more.
        expected_std: Of one repeat. It counts as a few more samples of their scatter.
    """
    count = len(repeats)
    unit = max(float(np.abs(repeats).max()), expected_std or 0.0) or 1.0  # So squares are finite.
    samples = repeats / unit
    mean = float(samples.mean()) * unit
    if not np.isnan(known_errors).any():
        scatter = float(samples.std(ddof=1)) * unit / math.sqrt(count) if count > 1 else 0.0
        return mean, max(math.hypot(*known_errors) / count, scatter)
    sum_of_squares = count * samples.var()
    freedom = count - 1
    if expected_std is not None:
        sum_of_squares += constants.PRIOR_REPEATS * (expected_std / unit) ** 2
        freedom += constants.PRIOR_REPEATS
    if not freedom:
        return mean, math.inf
    student = float(stdtrit(freedom, _UPPER_QUANTILE)) / _ERRORS_TO_THAT_QUANTILE
    return mean, student * math.sqrt(sum_of_squares / freedom / count) * unit


def _variance_inflation(gp: GP) -> float:
    """By what factor the nearer half of the results vary more than the GP says.

    That is the mean square of their standardised leave-one-out errors. The farther half is left
    out, since the warp hides its noise.
    """
    count, dimension = gp.points.shape
    squared_errors = (gp.leave_one_out() * gp.weights)[: count // 2 + 1] / gp.scale**2
    # The variance is itself an estimate, which widens it by about n / (ν - 2), as for Student's t.
    freedom = count - (dimension + 1)
    return max(squared_errors.mean(), 1.0) * count / max(freedom - 2, 1)
