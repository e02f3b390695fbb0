"""A cubic spline through log G over log ω, with as few knots as the data's own scatter allows.

It starts with a few knots. Wherever a run of residuals is too large to be noise, the intervals
there are halved. So the noise is averaged away where the response is plain, and the spline goes
through every point where it is not, such as at a resonance or a single spike.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline, make_lsq_spline
from scipy.ndimage import median_filter, uniform_filter1d

_DEGREE = 3
# The scatter at a point is the median over this many, of which a resonance disturbs only a few.
_SCATTER_WINDOW = 61
# Exact data are followed to about this share.
_LEAST_SCATTER = 2e-5
# Beyond this scatter the points show noise alone, and their phase is not followed.
NOISE_FLOOR = 0.25
_FIRST_KNOTS_PER_DECADE = 3
# Runs of these lengths are tested. Noise passes so many standard errors once in 8,000 times.
_RUNS = (1, 3, 9, 27, 81)
_SIGNIFICANT = 3.0


class Smoothed(NamedTuple):
    """The arrays have a value for each point. Errors are those of log G, and so shares of G.

    Attributes:
        scatter: The standard deviation of the data.
        points_per_knot: How many points share an interval of the spline. At 1 it interpolates.
    """

    spline: BSpline
    scatter: np.ndarray
    points_per_knot: np.ndarray

    @property
    def error(self) -> np.ndarray:
        """The spline's standard error."""
        return self.scatter / np.sqrt(self.points_per_knot)


def smoothed(x: np.ndarray, values: np.ndarray) -> Smoothed:
    """The spline through complex values at the rising places x = log ω."""
    scatter = _scatter(x, values)
    # With every point but the first and the last two as a knot, a cubic spline interpolates.
    allowed = np.arange(2, len(x) - 2)
    places = np.arange(x[0], x[-1], math.log(10) / _FIRST_KNOTS_PER_DECADE)
    knots = np.intersect1d(np.searchsorted(x, places), allowed)
    while True:
        spline = _least_squares(x, values, 1 / scatter, knots)
        residuals = np.where(scatter < NOISE_FLOOR, (values - spline(x)) / scatter, 0)
        edges = np.concatenate([[0], knots, [len(x) - 1]])
        added = np.setdiff1d(np.intersect1d(_new_knots(edges, residuals), allowed), knots)
        if not len(added):
            widths = np.diff(edges)
            return Smoothed(spline, scatter, np.append(np.repeat(widths, widths), widths[-1]))
        knots = np.union1d(knots, added)


def misfits_to_a_cubic(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """At each point, the fourth divided difference, scaled so that it keeps the size of noise."""
    windows = np.lib.stride_tricks.sliding_window_view(x, _DEGREE + 2)
    gaps = windows[:, :, None] - windows[:, None, :] + np.eye(_DEGREE + 2)
    weights = 1 / gaps.prod(axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    differences = weights * np.lib.stride_tricks.sliding_window_view(values, _DEGREE + 2)
    return np.pad(np.abs(differences.sum(axis=1)), 2, mode="edge")


def _scatter(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    misfits = misfits_to_a_cubic(x, values)
    # The size of complex Gaussian noise has the median √(log 2) times its standard deviation.
    medians = median_filter(misfits, min(_SCATTER_WINDOW, len(x)), mode="mirror")
    return np.maximum(medians / math.sqrt(math.log(2)), _LEAST_SCATTER)


def _least_squares(
    x: np.ndarray, values: np.ndarray, weights: np.ndarray, knots: np.ndarray
) -> BSpline:
    ends = np.ones(_DEGREE + 1)
    places = np.concatenate([x[0] * ends, x[knots], x[-1] * ends])
    return make_lsq_spline(x, values, places, _DEGREE, weights, method="norm-eq")


def _new_knots(edges: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The middles of the intervals with a significant run. A narrow one splits its neighbours."""
    misfit = np.zeros(len(residuals))
    for run in _RUNS:
        means = uniform_filter1d(residuals, run, mode="constant")
        misfit = np.maximum(misfit, np.abs(means) * math.sqrt(run))
    fails = np.maximum.reduceat(misfit, edges[:-1]) > _SIGNIFICANT
    is_stuck = fails & (np.diff(edges) <= 2)
    splits = fails | (np.convolve(is_stuck, [1, 1, 1])[1:-1] > 0)
    return (edges[:-1] + edges[1:])[splits] // 2
