"""The answer of a noisy study: a model's best point, not the luckiest sample."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.confirmation import LEAST_REPEATS
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.geometry import distance_scale

from . import constants
from .constraints import reporting_rows
from .cost import WarpedCost
from .error_bars import confirmed_cost, mean_with_error, modelled_cost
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
    repeats = _final_repeats(history)
    incumbent = Incumbent(int(history.numbers[-1]) if len(repeats) else None)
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
    if not len(repeats):
        return best
    repeated = _estimate_at(model, model.frame.to_local(history.points[-1]), repeats)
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


def _final_repeats(history: History) -> np.ndarray:
    """The rows of the latest results, if enough of them lie at one point inside the space."""
    is_elsewhere = (history.points != history.points[-1]).any(axis=1)
    rows = np.arange(np.flatnonzero(is_elsewhere)[-1] + 1, len(history.costs))
    return rows if len(rows) >= LEAST_REPEATS and history.inside[-1] else rows[:0]


def _mean_of_repeats(history: History) -> Estimate:
    """The estimate when all results lie at one point."""
    mean, stderr = mean_with_error(history.costs, history.stderr)
    return Estimate(history.points[0], mean, stderr, history.constraints.mean(axis=0))


def _estimate_at(
    model: LocalModel, offset: np.ndarray, repeats: np.ndarray | None = None
) -> Estimate:
    """`repeats` are the rows of results there that took no part in its choice."""
    history = model.history
    assert isinstance(model.cost, WarpedCost)
    if repeats is None:
        cost, stderr = modelled_cost(model.cost, offset, model.metric)
    else:
        cost, stderr = confirmed_cost(
            model.cost, offset, model.metric, history.costs[repeats], history.stderr[repeats]
        )
    constraints = model.constraints.expected(offset[None], history.constraints.shape[1])[0]
    return Estimate(model.frame.to_cube(offset), cost, stderr, constraints)
