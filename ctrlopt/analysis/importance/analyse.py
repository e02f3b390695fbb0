"""The steps of an importance analysis, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.engine.result import Result
from ctrlopt.threads import one_blas_thread

from .caveats import notes_on_limits, notes_on_trials, partly_covered, unexplored
from .cross_validation import CrossValidation
from .evaluations import Evaluations
from .kriging import posterior_variance_share
from .measures import blank_measures, measure_all
from .models import SurrogateChoice
from .ranges import acceptable_ranges, blank_ranges, within_trials
from .record import Importance
from .sample import EvenSample, even_sample
from .second_order import SecondOrderModel
from .transform import IDENTITY, TRANSFORMS, transform_for
from .verdict import (
    reason_to_distrust,
    reliable_verdict,
    too_little_information,
    unreliable_verdict,
)

# The columns of `Importance.ranges` that `Importance.table` repeats.
_RANGE_COLUMNS = ["lower", "lower_std", "upper", "upper_std"]
# With fewer clusters of trials, neither a fit nor its cross-validation means anything.
_MIN_CLUSTERS = 6


class _TooLittleInformation(Exception):
    """No model can be fitted. The message is the reason, for `too_little_information`."""


def analyse(
    result: Result,
    surrogate: Any,
    transform: str,
    worse: float,
    limit: float | None,
    of: str,
    seed: int,
) -> Importance:
    """See `Result.importance`."""
    transform = one_of("transform", transform, {name: name for name in TRANSFORMS})
    margin = _margin(result.fun, worse, limit)
    choice = SurrogateChoice.of(surrogate)
    rng = np.random.default_rng(seed)
    space = result.space
    data = Evaluations.of(result)
    # The ranking is of this response. The ranges are always those of the cost and all constraints.
    response = data if of == "cost" else data.of_constraint(of)
    label = of if of == "cost" else f"constraint {of}"

    with one_blas_thread():
        try:
            sample = _usable_sample(response, label, rng)
        except _TooLittleInformation as reason:
            return _without_ranking(data, label, str(reason))
        points = response.points[sample.rows]
        costs = response.costs[sample.rows]
        cost_transform = transform_for(transform, space, points, costs, rng)
        fits = choice.cross_validate(points, cost_transform.forward(costs), sample, rng, seed)
        chosen = choice.chosen(fits)
        measures = measure_all(space, fits, chosen, rng)
        uncertain_share = posterior_variance_share(space, fits["kriging"].model, rng)
        ranges = blank_ranges(space)
        if data.best is not None:
            ranges = acceptable_ranges(data, result.fun, margin, measures["sobol"].to_numpy())

    table = _joined(measures, ranges)
    table.loc[unexplored(response, sample)] = np.nan
    second_order = fits["quadratic"].model
    assert isinstance(second_order, SecondOrderModel)
    importance = Importance(
        table=table,
        ranges=ranges,
        verdict="",
        data=data,
        transform=cost_transform,
        of=label,
        limit=result.fun + margin,
        surrogate=chosen,
        fitted=fits[chosen],
        terms=second_order.terms(space),
        scores=_scores(fits),
        notes=(*notes_on_trials(response, sample), *notes_on_limits(data, of, result.fun, margin)),
    )
    uncovered = partly_covered(response, sample)
    return _with_verdict(importance, uncertain_share, uncovered, cautious=result.cautious)


def _margin(best_cost: float, worse: float, limit: float | None) -> float:
    """By how much an acceptable cost may exceed the best one."""
    worse = real_number("worse (a share, such as 0.05 for 5 %)", worse, above=0)
    if limit is None:
        return worse * abs(best_cost)
    limit = real_number("limit", limit)
    if limit <= best_cost:
        raise ValueError(f"limit must be a cost above the best one, {best_cost:g}; got {limit:g}.")
    return limit - best_cost


def _usable_sample(response: Evaluations, label: str, rng: np.random.Generator) -> EvenSample:
    """An even sample to which models can be fitted, or else `_TooLittleInformation`."""
    if not response.space.dimension:
        raise _TooLittleInformation("every parameter is a constant")
    if not response.inside.any():
        raise _TooLittleInformation("no trial in the box has a result")
    sample = even_sample(response.space, response.points, response.inside, response.noisy, rng)
    if sample.cluster_count < _MIN_CLUSTERS:
        raise _TooLittleInformation(
            f"it takes {_MIN_CLUSTERS} or more well-separated trials, not {sample.cluster_count}"
        )
    if not np.ptp(response.costs[sample.rows[sample.inside]]):
        raise _TooLittleInformation(f"the {label} is the same all over the box")
    return sample


def _without_ranking(data: Evaluations, label: str, reason: str) -> Importance:
    ranges = blank_ranges(data.space)
    return Importance(
        table=_joined(blank_measures(data.space), ranges),
        ranges=ranges,
        verdict=too_little_information(reason),
        data=data,
        transform=IDENTITY,
        of=label,
    )


def _with_verdict(
    importance: Importance, uncertain_share: float, partly_covered: list[str], *, cautious: bool
) -> Importance:
    reason = reason_to_distrust(importance, uncertain_share)
    # Where the models fail, seeing no increase in the cost is no sign that there is none.
    if reason is not None or cautious:
        ranges = within_trials(
            importance.ranges, importance.data, importance.limit, every_end=cautious
        )
        # An unexplored parameter's row stays NaN.
        table = _joined(importance.table, ranges).where(importance.table.notna())
        importance = replace(importance, table=table, ranges=ranges)
    if reason is None:
        verdict = reliable_verdict(importance, partly_covered)
        return replace(importance, reliable=True, verdict=verdict)
    verdict = unreliable_verdict(reason, partly_covered, cautious=cautious)
    return replace(importance, verdict=verdict)


def _joined(measures: pd.DataFrame, ranges: pd.DataFrame) -> pd.DataFrame:
    table = measures.copy()
    table[_RANGE_COLUMNS] = ranges[_RANGE_COLUMNS].astype(float)
    return table


def _scores(fits: Mapping[str, CrossValidation]) -> pd.DataFrame:
    rows = [(fit.r2, fit.r2_std) for fit in fits.values()]
    return pd.DataFrame(rows, index=list(fits), columns=["r2", "r2_std"])
