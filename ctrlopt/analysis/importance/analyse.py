"""The steps of an importance analysis, in order."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.engine.result import Result
from ctrlopt.threads import one_blas_thread

from .caveats import notes_on_limits, notes_on_trials
from .cross_validation import second_order_of
from .directions import principal_directions
from .evaluations import Evaluations
from .measures import blank_measures, measure_all
from .models import SurrogateChoice
from .probing import Prober
from .question import Question
from .ranges import acceptable_ranges, blank_ranges
from .record import Importance
from .survey import RegionSurvey, TooLittleInformation
from .transform import TRANSFORMS
from .verdict import (
    advice,
    is_convincing,
    reason_to_distrust,
    reliable_verdict,
    too_little_information,
)

# The columns of `Importance.ranges` that `Importance.table` repeats.
_RANGE_COLUMNS = ["lower", "lower_std", "upper", "upper_std"]
# Regions that are cross-validated, each at the cost of a whole analysis.
_MAX_REGIONS = 3


def analyse(
    result: Result,
    surrogate: Any,
    transform: str,
    worse: float,
    limit: float | None,
    of: str,
    seed: int,
    evaluations: int | None,
) -> Importance:
    """See `Result.importance`. Every option is checked before anything is evaluated."""
    transform = one_of("transform", transform, {name: name for name in TRANSFORMS})
    margin = _margin(result.fun, worse, limit)
    choice = SurrogateChoice.of(surrogate)
    before = Evaluations.of(result)
    question = Question(before.column_named(of), transform, result.fun, margin, seed)
    data = Prober.checked(result, question, evaluations).extend(before).with_tried_options()
    spent = data.count - before.count

    with one_blas_thread():
        try:
            found = _most_convincing(data, question, choice, spent)
        except TooLittleInformation as reason:
            verdict = f"{too_little_information(str(reason))} {advice(result)}".strip()
            return _labelled(_without_ranking(data, question, verdict, spent))
        reason_or_none = reason_to_distrust(found)
        if data.best is not None:
            only_tried = result.cautious or reason_or_none is not None
            ranges = acceptable_ranges(data, question, only_tried=only_tried)
            found = replace(found, ranges=ranges)
    if reason_or_none is None:
        return _labelled(replace(found, reliable=True, verdict=reliable_verdict(found)))
    verdict = f"{too_little_information(reason_or_none)} {advice(result)}".strip()
    return _labelled(replace(found, verdict=verdict, directions=pd.DataFrame()))


def _margin(best_cost: float, worse: float, limit: float | None) -> float:
    """By how much an acceptable cost may exceed the best one."""
    worse = real_number("worse (a share, such as 0.05 for 5 %)", worse, above=0)
    if limit is None:
        return worse * abs(best_cost)
    limit = real_number("limit", limit)
    if limit <= best_cost:
        raise ValueError(f"limit must be a cost above the best one, {best_cost:g}; got {limit:g}.")
    return limit - best_cost


def _without_ranking(data: Evaluations, question: Question, verdict: str, spent: int) -> Importance:
    return Importance(
        table=blank_measures(data.space),
        ranges=blank_ranges(data.space),
        verdict=verdict,
        data=data,
        question=question,
        evaluations=spent,
    )


def _most_convincing(
    data: Evaluations, question: Question, choice: SurrogateChoice, spent: int
) -> Importance:
    """Cross-validation may refute a region that its model is sure of. Then the next one answers."""
    tried = []
    for survey in islice(question.surveys(data), _MAX_REGIONS):
        found = _ranked(data, question, survey, choice, spent)
        if is_convincing(found):
            return found
        tried.append(found)
    return next((found for found in tried if reason_to_distrust(found) is None), tried[0])


def _ranked(
    data: Evaluations, question: Question, survey: RegionSurvey, choice: SurrogateChoice, spent: int
) -> Importance:
    """The figures for the survey's region, as yet without ranges or a verdict."""
    rng = np.random.default_rng(question.seed)
    fits = choice.cross_validate(survey, rng, question.seed)
    chosen = choice.chosen(survey, fits)
    table = measure_all(survey.region, fits, chosen, survey.disagreement / 2, rng)
    table.loc[survey.region.held] = np.nan
    scores = [(fit.r2, fit.r2_std) for fit in fits.values()]
    response = question.response(data)
    return replace(
        _without_ranking(data, question, "", spent),
        table=table,
        survey=survey,
        surrogate=chosen,
        fitted=fits[chosen],
        directions=principal_directions(survey.region, fits[survey.model_name].model, rng),
        terms=second_order_of(fits).terms(data.space),
        scores=pd.DataFrame(scores, index=list(fits), columns=["r2", "r2_std"]),
        notes=(*notes_on_trials(response, survey, spent), *notes_on_limits(data, question)),
    )


def _labelled(found: Importance) -> Importance:
    """With a table that holds the ranges, names its region and says if it cannot be trusted.

    The names of its axes survive a choice of rows or columns, and show wherever it is printed.
    """
    table = found.table.copy()
    table[_RANGE_COLUMNS] = found.ranges[_RANGE_COLUMNS].astype(float)
    table[["region_lower", "region_upper"]] = found.region[["lower", "upper"]]
    table.loc[found.data.unexplored] = np.nan
    table.columns.name = found.scope
    if not found.reliable:
        table.index.name = "parameter (too little information)"
    return replace(found, table=table)
