"""The answer of a noisy study: a model's best point, not the luckiest sample."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ctrlopt.core.history import SAME_POINT, History
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.geometry import distance_scale
from ctrlopt.surrogates.gp import GP, TINY
from ctrlopt.surrogates.warp import safe_unit

from . import constants
from .constraints import reporting_rows
from .cost import WarpedCost
from .local import LocalModel, WarmStarts, fit_local_model
from .trust_region import TrustRegion


@dataclass
class Incumbent:
    """The result that a local model holds to be the best, and around which the next is fitted.

    Attributes:
        number: Its trial number. At first it is None, and the luckiest sample stands in.
    """

    number: int | None = None
    warm_starts: WarmStarts = field(default_factory=WarmStarts)

    def refit(self, history: History, *, use_signal: bool) -> LocalModel:
        """The model around the incumbent, which then moves to that model's best result."""
        assert history.best is not None
        eligible = _eligible_rows(history)
        centre = history.best
        if self.number is not None:
            row = history.rows([self.number])[0]
            if row in eligible:
                centre = row
        model = fit_local_model(history, centre, self.warm_starts, use_signal=use_signal)
        merit = model.merit(model.offsets, constants.RECOMMENDATION_BETA, back_off=0.0)
        candidates = np.flatnonzero(np.isin(model.rows, eligible))
        best = candidates[merit[candidates].argmin()]
        self.number = int(history.numbers[model.rows[best]])
        return model


def recommend(history: History, rng: np.random.Generator) -> Estimate:
    """The best point of a local model. At least one result must lie inside the space."""
    assert history.best is not None
    if (history.points == history.points[history.best]).all():
        return _mean_of_repeats(history)
    confirming = _ends_with_repeats(history)
    incumbent = Incumbent(int(history.numbers[-1]) if confirming else None)
    for _ in range(constants.SETTLING_ROUNDS):
        model = incumbent.refit(history, use_signal=False)
    if len(history.costs) <= history.dimension + 1:  # A plane fits, so the noise is unknown.
        return replace(_estimate_at(model, np.zeros(history.dimension)), stderr=np.inf)
    region = TrustRegion(
        model,
        constants.NOISY_RADIUS * distance_scale(history.dimension),
        beta=constants.RECOMMENDATION_BETA,
        back_off=constants.RECOMMENDATION_BACK_OFF,
    )
    best = _estimate_at(model, region.minimum(rng))
    if not history.allows(best.point):  # Rounding has moved it beyond a known limit.
        best = _estimate_at(model, np.zeros(history.dimension))
    if not confirming:
        return best
    repeated = _estimate_at(model, model.frame.to_local(history.points[-1]))
    return confirmed_or_best([repeated], best, tolerance=constants.CONFIRMATION_TOLERANCE)


def confirmed_or_best(
    repeated: Iterable[Estimate], best: Estimate, *, tolerance: float
) -> Estimate:
    """The first repeated point that is feasible and not clearly worse than `best`, or else `best`.

    Repeats measure a point free of the luck that selected it. A rival has no such record.

    Args:
        tolerance: "Clearly", in standard errors of the difference.
    """
    for candidate in repeated:
        feasible = not (candidate.constraints > 0).any()
        allowance = tolerance * math.hypot(candidate.stderr, best.stderr)
        if feasible and candidate.cost - best.cost <= allowance:
            return candidate
    return best


def _eligible_rows(history: History) -> np.ndarray:
    """Those that may be the centre. Around data without constraint values, these have no model."""
    columns = np.flatnonzero(~np.isnan(history.constraints[history.best]))
    rows = reporting_rows(history.constraints, columns)
    return rows[history.inside[rows]]


def _ends_with_repeats(history: History) -> bool:
    latest = history.points[-constants.CONFIRMING_REPEATS :]
    has_others = len(history.points) > len(latest)
    return bool(has_others and history.inside[-1] and (latest == latest[0]).all())


def _mean_of_repeats(history: History) -> Estimate:
    """The estimate when all results lie at one point."""
    costs = history.costs
    unit = safe_unit(costs)
    mean = float((costs / unit).mean()) * unit
    stderr = math.inf
    if len(costs) > 1:
        largest = float(np.abs(costs).max()) or 1.0  # In this unit, squares cannot overflow.
        stderr = float(np.std(costs / largest, ddof=1)) * largest / len(costs) ** 0.5
    return Estimate(history.points[0], mean, stderr, history.constraints.mean(axis=0))


def _estimate_at(model: LocalModel, offset: np.ndarray) -> Estimate:
    cost = model.cost
    assert isinstance(cost, WarpedCost)
    (mean,), (std,) = cost.gp.predict(offset[None])
    (level_std,) = cost.gp.level_std(offset[None])
    variance = (std**2 + level_std**2) * _variance_inflation(cost.gp)
    repeats = cost.values[np.abs(model.offsets - offset).max(axis=1) < SAME_POINT]
    if len(repeats) > 1:
        mean, variance = _corrected_by_repeats(mean, variance, repeats, cost.noise_std)
    count = model.history.constraints.shape[1]
    return Estimate(
        point=model.frame.to_cube(offset),
        cost=float(cost.warp.inverse(mean)),
        stderr=float(cost.warp.inverse_std(mean, np.sqrt(variance))),
        constraints=model.constraints.expected(offset[None], count)[0],
    )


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


def _corrected_by_repeats(
    mean: float, variance: float, repeats: np.ndarray, noise_std: float
) -> tuple[np.ndarray, float]:
    """The model's mean and variance, moved towards those of the repeats as far as they disagree.

    A smooth model can be wrong by more than it knows. The weight of the repeats is
    bias² / (bias² + their variance), which gives the blend the least squared error.
    """
    count = len(repeats)
    sum_of_squares = count * repeats.var() + constants.PRIOR_REPEATS * noise_std**2
    variance_of_mean = sum_of_squares / (count - 1 + constants.PRIOR_REPEATS) / count
    disagreement = repeats.mean() - mean
    # Chance explains some of it: only half the repeats' variance, as the model has seen them too.
    squared_bias = max(disagreement**2 - variance_of_mean / 2, 0.0)
    weight = squared_bias / (squared_bias + variance_of_mean + TINY)
    return mean + weight * disagreement, variance + weight * max(variance_of_mean - variance, 0.0)
