"""Grouped k-fold cross-validation of a surrogate, and the standard errors that follow from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.surrogates.base import Context, Model, Surrogate

from .sample import EvenSample
from .second_order import SecondOrderModel


class RatioEstimate(NamedTuple):
    """A ratio of two means, and its standard error."""

    value: float
    std: float


@dataclass(frozen=True)
class CrossValidation:
    """A surrogate fitted to the whole sample, and once without each fold.

    Attributes:
        points, values: Shapes (n, d) and (n,): the sample's trials and their transformed costs.
        model: Fitted to all of them.
        fold_models: The k-th was fitted without fold k.
        held_out: Shape (n,): each prediction by the model that did not see it. NaN if outside.
        r2, r2_std: R² = 1 - Σ w (y - held_out)² / Σ w (y - ȳ)², with the sample's weights w, and
            its standard error.
    """

    points: np.ndarray
    values: np.ndarray
    sample: EvenSample
    model: Model
    fold_models: list[Model]
    held_out: np.ndarray
    r2: float
    r2_std: float

    @classmethod
    def of(
        cls,
        surrogate: Surrogate,
        points: np.ndarray,
        values: np.ndarray,
        sample: EvenSample,
        rng: np.random.Generator,
    ) -> CrossValidation:
        """Each fit gets a new context, since a warm start would leak what it must predict."""
        folds = sample.folds
        fold_models = []
        for fold in range(folds.max() + 1):
            training = folds != fold
            fold_models.append(surrogate.fit(points[training], values[training], Context(rng)))
        model = surrogate.fit(points, values, Context(rng))
        return cls._scored(points, values, sample, model, fold_models)

    def without_refits(self) -> CrossValidation:
        """With the whole sample's model in every fold. This is fair only to an exact model."""
        fold_models = [self.model for _ in self.fold_models]
        return self._scored(self.points, self.values, self.sample, self.model, fold_models)

    @classmethod
    def _scored(
        cls,
        points: np.ndarray,
        values: np.ndarray,
        sample: EvenSample,
        model: Model,
        fold_models: list[Model],
    ) -> CrossValidation:
        folds = sample.folds
        held_out = np.full(len(values), np.nan)
        for fold, fold_model in enumerate(fold_models):
            held_out[folds == fold] = fold_model.mean(points[folds == fold])
        squared_errors = (values - held_out) ** 2
        squared_deviations = (values - sample.weights @ values) ** 2
        unexplained = ratio_of_means(sample, squared_errors, squared_deviations)
        r2 = 1 - unexplained.value
        return cls(points, values, sample, model, fold_models, held_out, r2, unexplained.std)


def second_order_of(fits: Mapping[str, CrossValidation]) -> SecondOrderModel:
    """The model named "quadratic", which every analysis fits."""
    model = fits["quadratic"].model
    assert isinstance(model, SecondOrderModel)
    return model


def jackknife_std(estimates: np.ndarray) -> np.ndarray:
    """The grouped jackknife's standard error, from estimates (k, ...) that each lack one fold.

    std² = (k - 1) / k · Σ_j (t_j - t̄)²
    """
    return estimates.std(axis=0) * np.sqrt(len(estimates) - 1)


def ratio_of_means(
    sample: EvenSample, numerators: np.ndarray, denominators: np.ndarray
) -> RatioEstimate:
    """The ratio estimator, with each of the m clusters as one observation.

    With a_c and b_c the means of the numerators (n,) and denominators (n,) in cluster c,

        R = Σ a_c / Σ b_c,    std = √m · s(a_c - R b_c) / Σ b_c,

    where s is the sample standard deviation (the delta method). Rows whose numerator is NaN are
    left out.
    """
    rows = np.isfinite(numerators) & sample.inside
    _, clusters, sizes = np.unique(sample.clusters[rows], return_inverse=True, return_counts=True)
    a = np.bincount(clusters, numerators[rows]) / sizes
    b = np.bincount(clusters, denominators[rows]) / sizes
    total = b.sum() or np.inf
    ratio = a.sum() / total
    std = (a - ratio * b).std(ddof=1) * np.sqrt(len(sizes)) / total
    return RatioEstimate(float(ratio), float(std))
