"""The second-order model by ordinary least squares, with its tests gathered per parameter.

It has the terms of the `Quadratic` surrogate, but neither its ridge penalty nor its stepwise
selection, after which p-values would mean nothing.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from ctrlopt.core.parameters import Choice
from ctrlopt.core.space import Space
from ctrlopt.methods.geometry import farthest_first
from ctrlopt.surrogates.base import Context, Surrogate
from ctrlopt.surrogates.quadratic import QuadraticModel, standardised_design

# --- Constants of the fit ---
# A standardised column is dependent if the earlier ones explain all but this much of it (rms).
_DEPENDENT_RMS = 1e-6
# Points beyond the number of terms, without which the residuals say nothing of the error.
_SPARE_POINTS = 2
# A residual below this share of the values' standard deviation is rounding, and no evidence.
_ROUNDING = 1e-10
# Points closer than this would let any smooth cost pass for a quadratic.
_MIN_SEPARATION = 0.01


class ParameterEffects(NamedTuple):
    """For all the terms that hold a parameter. Each has shape (parameters,), NaN without terms.

    Attributes:
        coefficient, std: The root sum of squares of their standardised coefficients, and its
            standard error.
        p_value: Of the F-test that they are all 0.
    """

    coefficient: np.ndarray
    std: np.ndarray
    p_value: np.ndarray


@dataclass(frozen=True)
class SecondOrderModel:
    """A least-squares polynomial of t terms, with the covariance of its coefficients.

    Attributes:
        covariance: Shape (t, t).
        standardisation: Shape (t,): takes each coefficient to that for a term and values of unit
            variance.
        exact: Whether it meets, to rounding, more well-separated points than it has terms.
    """

    polynomial: QuadraticModel
    covariance: np.ndarray
    standardisation: np.ndarray
    exact: bool

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self.polynomial.mean(points)

    def effects(self, space: Space) -> ParameterEffects:
        """For a parameter's q terms, with coefficients β, covariance Σ and standardisation z:

        coefficient = |z β|
        std² = gᵀ Σ g, with the gradient g = z² β / |z β| (the delta method)
        F = βᵀ Σ⁻¹ β / q, with q and n - t degrees of freedom (the partial F-test)
        """
        polynomial = self.polynomial
        effects = ParameterEffects(*np.full((3, len(space.names)), np.nan))
        for parameter, axes in enumerate(space.axes.values()):
            own = ((polynomial.terms >= axes.start) & (polynomial.terms < axes.stop)).any(axis=1)
            if not own.any():
                continue
            beta = polynomial.coefficients[own]
            covariance = self.covariance[np.ix_(own, own)]
            size = np.linalg.norm(beta * self.standardisation[own])
            gradient = beta * self.standardisation[own] ** 2 / (size or 1.0)
            f_statistic = beta @ np.linalg.lstsq(covariance, beta)[0] / len(beta)
            effects.coefficient[parameter] = size
            effects.std[parameter] = np.sqrt(max(gradient @ covariance @ gradient, 0.0))
            effects.p_value[parameter] = fdtrc(len(beta), polynomial.freedom, f_statistic)
        return effects

    def terms(self, space: Space) -> pd.DataFrame:
        """A row for each term but the constant, the largest first."""
        polynomial = self.polynomial
        columns = {
            "coefficient": polynomial.coefficients * self.standardisation,
            "coefficient_std": polynomial.stderr * self.standardisation,
            "p_value": polynomial.p_values,
        }
        table = pd.DataFrame(columns).iloc[1:]
        axis_names = _axis_names(space)
        table.index = [_term_name(axis_names, *term) for term in polynomial.terms[1:].tolist()]
        return table.sort_values("coefficient", key=abs, ascending=False).rename_axis("term")


@dataclass(frozen=True)
class SecondOrder(Surrogate):
    """All inputs, their squares and their products, as far as the points determine them."""

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> SecondOrderModel:
        """For the design matrix X (n, t): β = X⁺ y, and Cov β = s² X⁺ X⁺ᵀ.

        s² = |y - X β|² / (n - t) is the residual variance.
        """
        centre, scale, terms, matrix = standardised_design(points)
        kept = _estimable_columns(matrix, dimension=points.shape[1])
        matrix = matrix[:, kept]

        pseudoinverse = np.linalg.pinv(matrix)
        coefficients = pseudoinverse @ values
        freedom = len(points) - len(kept)
        residual_variance = np.sum((values - matrix @ coefficients) ** 2) / max(freedom, 1)
        values_std = values.std() or 1.0
        rounding_variance = (_ROUNDING * values_std) ** 2
        covariance = max(residual_variance, rounding_variance) * pseudoinverse @ pseudoinverse.T
        stderr = np.sqrt(covariance.diagonal())

        interpolates = bool(residual_variance < rounding_variance)
        return SecondOrderModel(
            polynomial=QuadraticModel(centre, scale, terms[kept], coefficients, stderr, freedom),
            covariance=covariance,
            standardisation=matrix.std(axis=0) / values_std,
            exact=interpolates and _separated_count(points) >= len(kept) + _SPARE_POINTS,
        )


def _estimable_columns(matrix: np.ndarray, dimension: int) -> np.ndarray:
    """With too few points for all terms, the products are left out, then squares, then inputs."""
    point_count, all_terms = matrix.shape
    up_to_squares = 1 + 2 * dimension
    up_to_inputs = 1 + dimension
    constant_only = 1
    kept = _independent_columns(matrix)
    for term_count in (all_terms, up_to_squares, up_to_inputs, constant_only):
        kept = kept[kept < term_count]
        if len(kept) + _SPARE_POINTS <= point_count:
            break
    return kept


def _independent_columns(matrix: np.ndarray) -> np.ndarray:
    """The columns that earlier ones do not span, by Gram-Schmidt with reorthogonalisation.

    A two-valued input, for one, spans its own square.
    """
    point_count, term_count = matrix.shape
    basis = np.empty((min(point_count, term_count), point_count))
    kept: list[int] = []
    for index, column in enumerate(matrix.T):
        if len(kept) == len(basis):
            # The points are used up, which says nothing of the remaining columns.
            return np.r_[kept, index:term_count]
        spanned = basis[: len(kept)]
        remainder = column
        for _ in range(2):  # One pass leaves too much rounding behind.
            remainder = remainder - (spanned @ remainder) @ spanned
        length = np.linalg.norm(remainder)
        if length > _DEPENDENT_RMS * np.sqrt(point_count):
            basis[len(kept)] = remainder / length
            kept.append(index)
    return np.array(kept)


def _separated_count(points: np.ndarray) -> int:
    _, gaps = farthest_first(points)
    return int(np.count_nonzero(gaps > _MIN_SEPARATION))


def _axis_names(space: Space) -> list[str]:
    """A name for each axis of the unit cube. A choice's axes stand for its last options."""
    names = []
    for name, kind in space.parameters.items():
        if isinstance(kind, Choice):
            with_axes = kind.options[len(kind.options) - kind.width :]
            names += [f"{name}={option}" for option in with_axes]
        elif kind.width:
            names.append(name)
    return names


def _term_name(axis_names: list[str], first: int, second: int) -> str:
    """Of a term as `terms_of` gives it, where a factor of -1 stands for the number 1."""
    if second < 0:
        return axis_names[first]
    if first == second:
        return f"{axis_names[first]}²"
    return f"{axis_names[first]} × {axis_names[second]}"
