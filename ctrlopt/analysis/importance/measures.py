"""The measures of importance, each with its standard error.

Throughout, f is a surrogate, and a⁽ⁱ⁾ is the point a with parameter i taken from another point b.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import qmc

from ctrlopt.core.space import Space
from ctrlopt.surrogates.base import Model

from .cross_validation import CrossValidation, jackknife_std, ratio_of_means, second_order_of
from .kriging import TransformedKriging
from .region import Region

MEASURES = ("sobol", "permutation", "forest", "theta", "coefficient")

# --- Constants of the Monte Carlo estimates ---
# Predictions for one measure, over all parameters, so that the time hardly grows with their number.
_PREDICTIONS = 24_000
# Whatever that leaves for one parameter, fewer points would be too rough and more would be wasted.
_MIN_POINTS = 2**8
_MAX_POINTS = 2**12
# The Monte Carlo error is the scatter between this many consecutive batches of the points.
_BATCHES = 4
# Replacement values for each held-out trial. With more, the error from the few trials dominates.
_MAX_REPLACEMENTS = 32


class Measure(NamedTuple):
    """One measure and its standard error. Both have shape (parameters,)."""

    value: np.ndarray
    std: np.ndarray


def blank_measures(space: Space) -> pd.DataFrame:
    """A row for each parameter and a column for each figure, all NaN."""
    columns = []
    for name in MEASURES:
        columns += [name, f"{name}_std"]
    return pd.DataFrame(np.nan, pd.Index(space.names, name="parameter"), [*columns, "p_value"])


def measure_all(
    region: Region,
    fits: Mapping[str, CrossValidation],
    chosen: str,
    kernel_std: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The table of `blank_measures`, filled.

    Args:
        chosen: Names the fit behind the first two measures.
        kernel_std: Shape (parameters,): the error of its Sobol indices that no refit shows, since
            it comes from the choice of a kernel.
    """
    space = region.box
    permuted = dict.fromkeys([chosen, "forest"])
    refit_stds = {name: _refit_std(region, fits[name], rng) for name in permuted}
    refit_stds[chosen] = np.hypot(refit_stds[chosen], kernel_std)
    permutations = {
        name: permutation_importance(region, fits[name], refit_stds[name], rng) for name in permuted
    }
    effects = second_order_of(fits).effects(space)
    measures = {
        "sobol": total_sobol_index(region, fits[chosen].model, refit_stds[chosen], rng),
        "permutation": permutations[chosen],
        "forest": permutations["forest"],
        "theta": _kriging_activity(fits["kriging"]),
        "coefficient": Measure(effects.coefficient, effects.std),
    }

    table = blank_measures(space)
    is_constant = [not kind.width for kind in space.parameters.values()]
    for name, measure in measures.items():
        table[name] = np.where(is_constant, 0.0, measure.value)
        table[f"{name}_std"] = np.where(is_constant, 0.0, measure.std)
    table["p_value"] = np.where(is_constant, 1.0, effects.p_value)
    return table


def total_sobol_index(
    region: Region, model: Model, refit_std: np.ndarray, rng: np.random.Generator
) -> Measure:
    """The share of the model's variance in the region in which each parameter takes part.

    This is Jansen's estimator, for independent uniform points a and b:

        S_i = E[(f(a⁽ⁱ⁾) - f(a))²] / (2 Var f)

    Its error joins the Monte Carlo error, by batch means, with `refit_std` (parameters,).
    """
    space = region.box
    a, b = _point_pairs(region, _point_count(space), rng)
    terms = _jansen_terms(space, model, a, b)
    batch_means = terms.reshape(len(terms), _BATCHES, -1).mean(axis=2)
    monte_carlo_std = batch_means.std(axis=1, ddof=1) / np.sqrt(_BATCHES)
    index = np.minimum(batch_means.mean(axis=1), 1)
    return Measure(index, np.hypot(monte_carlo_std, refit_std))


def rough_sobol_index(region: Region, model: Model, seed: int) -> np.ndarray:
    """Shape (parameters,): from few points that the seed fixes, so that models compare."""
    a, b = _point_pairs(region, _MIN_POINTS, np.random.default_rng(seed))
    return np.minimum(_jansen_terms(region.box, model, a, b).mean(axis=1), 1)


def permutation_importance(
    region: Region, fit: CrossValidation, refit_std: np.ndarray, rng: np.random.Generator
) -> Measure:
    """The increase in held-out squared error when a parameter's values are replaced.

    For trials (x, y), uniform points b, and f fitted without the trial's fold:

        P_i = E[(f(x⁽ⁱ⁾) - y)² - (f(x) - y)²] / E[(f(b) - y)² + (f(x) - y)²]

    For uniform trials the denominator is twice the variance of y, so with a perfect model P_i is
    the total Sobol index. The usual method shuffles the column instead of drawing b, but in a
    cluster that would replace most values with all but equal ones.
    """
    space = region.box
    sample = fit.sample
    point_count = _point_count(space)
    rows = rng.permutation(np.flatnonzero(sample.inside))[:point_count]
    per_trial = min(point_count // len(rows), _MAX_REPLACEMENTS)
    replacements = _latin_hypercubes(region, len(rows), per_trial, rng)
    increases = _error_increases(space, fit, rows, replacements)

    # E[(f(b) - y)²] = (y - E f(b))² + Var f(b)
    over_region = fit.model.mean(replacements.reshape(-1, space.dimension))
    held_out_error = np.nansum(sample.weights * (fit.held_out - fit.values) ** 2)
    denominators = (fit.values - over_region.mean()) ** 2 + over_region.var() + held_out_error

    ratios = [ratio_of_means(sample, increase, denominators) for increase in increases]
    importance, sampling_std = np.array(ratios).T
    # Other trials would also give another model. Only its explained part reaches the increase.
    model_std = max(fit.r2, 0) * refit_std
    return Measure(importance, np.hypot(sampling_std, model_std))


def _kriging_activity(fit: CrossValidation) -> Measure:
    thetas = []
    for model in (fit.model, *fit.fold_models):
        assert isinstance(model, TransformedKriging)
        thetas.append(model.kriging.theta())
    return Measure(thetas[0], jackknife_std(np.array(thetas[1:])))


def _refit_std(region: Region, fit: CrossValidation, rng: np.random.Generator) -> np.ndarray:
    """Shape (parameters,): the jackknife's standard error of the total Sobol index.

    Every fold's model sees the same points, so that only the models make the indices differ.
    """
    space = region.box
    a, b = _point_pairs(region, _point_count(space) // _BATCHES, rng)
    terms = np.array([_jansen_terms(space, model, a, b) for model in fit.fold_models])
    return jackknife_std(terms.mean(axis=2))


def _jansen_terms(space: Space, model: Model, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shape (parameters, n): (f(a⁽ⁱ⁾) - f(a))² / (2 Var f), or 0 for a flat model."""
    at_a = model.mean(a)
    differences = _predict_with_each_replaced(space, model, a, b) - at_a
    return differences**2 / (2 * at_a.var() or np.inf)


def _error_increases(
    space: Space, fit: CrossValidation, rows: np.ndarray, replacements: np.ndarray
) -> np.ndarray:
    """Shape (parameters, n): the mean of (f(x⁽ⁱ⁾) - y)² - (f(x) - y)². NaN beyond `rows`.

    Args:
        replacements: Shape (len(rows), r, d): the points b of each row.
    """
    per_trial = replacements.shape[1]
    folds = fit.sample.folds[rows]
    held_out_errors = (fit.held_out - fit.values) ** 2
    increases = np.full((len(space.names), len(fit.values)), np.nan)
    for fold, model in enumerate(fit.fold_models):
        tested = rows[folds == fold]
        x = np.repeat(fit.points[tested], per_trial, axis=0)
        b = replacements[folds == fold].reshape(-1, space.dimension)
        predictions = _predict_with_each_replaced(space, model, x, b)
        predictions = predictions.reshape(len(space.names), -1, per_trial)
        errors = (predictions - fit.values[tested, None]) ** 2
        increases[:, tested] = errors.mean(axis=2) - held_out_errors[tested]
    return increases


def _predict_with_each_replaced(
    space: Space, model: Model, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Shape (parameters, n): f(a⁽ⁱ⁾) for points a and b (n, d). A choice's axes move together."""
    predictions = np.empty((len(space.names), len(a)))
    for parameter, axes in enumerate(space.axes.values()):
        mixed = a.copy()
        mixed[:, axes] = b[:, axes]
        predictions[parameter] = model.mean(mixed)
    return predictions


def _point_count(space: Space) -> int:
    """Points for one parameter: a power of two, as a Sobol sequence needs."""
    count = np.clip(_PREDICTIONS / len(space.names), _MIN_POINTS, _MAX_POINTS)
    return 2 ** int(np.log2(count))


def _point_pairs(
    region: Region, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Independent points a and b (count, d): the halves of a Sobol sequence in 2 d dimensions."""
    a, b = np.hsplit(qmc.Sobol(2 * region.box.dimension, rng=rng).random(count), 2)
    return region.spread(a), region.spread(b)


def _latin_hypercubes(
    region: Region, count: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Shape (count, size, d): many small Latin hypercubes, each on a grid with a random shift."""
    space = region.box
    shifts = rng.random((count, 1, space.dimension))
    strata = (np.arange(size)[:, None] + shifts) / size
    points = rng.permuted(strata, axis=1).reshape(-1, space.dimension)
    return region.spread(points).reshape(count, size, space.dimension)
