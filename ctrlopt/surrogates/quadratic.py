"""A second-order model, pruned by backward stepwise AIC."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from .base import Context, Surrogate
from .warp import Warp

# Beyond this many terms, products of two inputs are left out: stepwise pruning would take minutes.
MAX_TERMS = 500
# Shrinks towards the smallest coefficients when the data cannot tell terms apart.
_RIDGE = 1e-9
# Multiples of the median excess cost.
_KNEES = (0.1, 1.0, 10.0, 1e4)


def terms_of(dimension: int) -> np.ndarray:
    """Shape (t, 2): the two inputs that each term multiplies, where -1 stands for the number 1.

    The constant comes first, then the inputs, their squares, and their products.
    """
    axes = range(dimension)
    terms = [(-1, -1), *((i, -1) for i in axes), *((i, i) for i in axes)]
    products = [(i, j) for i in axes for j in range(i + 1, dimension)]
    return np.array(terms + products if len(terms) + len(products) <= MAX_TERMS else terms)


def expand(points: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The design matrix (n, t) of points (n, d)."""
    padded = np.column_stack([points, np.ones(len(points))])
    return padded[:, terms[:, 0]] * padded[:, terms[:, 1]]


@dataclass(frozen=True)
class QuadraticModel:
    """A polynomial in the standardised inputs (x - centre) / scale.

    Attributes:
        terms: Shape (t, 2), as in `terms_of`: those that were kept.
        coefficients, stderr: Shape (t,). The errors are NaN if no degree of freedom is left.
        freedom: Points less terms.
    """

    centre: np.ndarray
    scale: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    stderr: np.ndarray
    freedom: int

    @property
    def p_values(self) -> np.ndarray:
        """Shape (t,): of the two-sided t-test that a coefficient is 0."""
        return 2 * stdtr(self.freedom, -np.abs(self.coefficients) / self.stderr)

    def mean(self, points: np.ndarray) -> np.ndarray:
        return expand((points - self.centre) / self.scale, self.terms) @ self.coefficients

    def mean_slope(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        padded, form = np.append((point - self.centre) / self.scale, 1.0), self._form()
        return padded @ form @ padded, ((form + form.T) @ padded)[:-1] / self.scale

    def _form(self) -> np.ndarray:
        form = np.zeros((len(self.centre) + 1,) * 2)
        form[self.terms[:, 0], self.terms[:, 1]] = self.coefficients
        return form


@dataclass(frozen=True)
class Quadratic(Surrogate):
    """All inputs, their squares and their products.

    Args:
        stepwise: Drop terms one at a time while that lowers the AIC. This is skipped while
            there are no more points than terms.
    """

    stepwise: bool = True

    def fit_warped(
        self, points: np.ndarray, costs: np.ndarray, context: Context
    ) -> tuple[QuadraticModel, Warp]:
        """With the knee that makes the costs most likely, so that a true bowl stays a bowl."""
        warp, matrix = Warp.of(costs), expand(points - points[0], terms_of(points.shape[1]))
        if len(points) > matrix.shape[1] + 1:
            basis = np.linalg.qr(matrix)[0]

            def surprise(warp: Warp) -> float:
                values = warp(costs)
                errors = values - basis @ (basis.T @ values)
                size = math.log(errors @ errors + 1e-24 * (values @ values) + 1e-300) / 2
                return size + math.log(warp.knee) + values.mean()  # The last two: its Jacobian.

            warp = min((Warp(warp.floor, warp.knee * k) for k in _KNEES), key=surprise)
        return self.fit(points, warp(costs), context), warp

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> QuadraticModel:
        count, centre, scale = len(points), points.mean(axis=0), points.std(axis=0)
        scale = np.where(scale > 1e-12, scale, 1.0)
        terms = terms_of(points.shape[1])
        matrix = expand((points - centre) / scale, terms)
        _, singular, axes = np.linalg.svd(matrix, full_matrices=count < len(terms))
        squares = np.pad(singular**2, (0, len(terms) - len(singular))) + _RIDGE * count
        inverse = axes.T / squares @ axes
        coefficients = axes.T @ (axes @ (matrix.T @ values) / squares)
        residual = float(np.sum((values - matrix @ coefficients) ** 2))
        kept = np.ones(len(terms), dtype=bool)
        if self.stepwise and count > len(terms):
            kept, residual = _prune(terms, coefficients, inverse, residual, count)
        freedom = count - int(kept.sum())
        variance = max(residual, 1e-300) / freedom if freedom > 0 else math.nan
        stderr = np.sqrt(variance * inverse.diagonal()[kept])
        return QuadraticModel(centre, scale, terms[kept], coefficients[kept], stderr, freedom)


def _prune(
    terms: np.ndarray, coefficients: np.ndarray, inverse: np.ndarray, residual: float, count: int
) -> tuple[np.ndarray, float]:
    """The kept terms and their residual sum of squares. Updates the two arrays in place.

    Dropping term j adds b_j² / (XᵀX)⁻¹_jj to the sum, so no model is ever refitted. An input
    stays while a product or square holds it, so that the result does not depend on the origin.
    """
    kept, second_order = np.ones(len(terms), dtype=bool), terms[:, 1] >= 0
    while True:
        needed = ~second_order & np.isin(terms[:, 0], [-1, *terms[kept & second_order].ravel()])
        free = np.flatnonzero(kept & ~needed)
        rises = coefficients[free] ** 2 / inverse.diagonal()[free]
        # AIC = n log(RSS / n) + 2 t.
        if not len(free) or rises.min() >= residual * math.expm1(2 / count):
            return kept, residual
        dropped = free[rises.argmin()]
        column = inverse[:, dropped] / inverse[dropped, dropped]
        coefficients -= column * coefficients[dropped]
        inverse -= np.outer(column, inverse[dropped])
        kept[dropped], residual = False, residual + float(rises.min())
