"""What a reader must know before trusting a ranking."""

from __future__ import annotations

import numpy as np
from scipy.stats import mannwhitneyu

from ctrlopt.core.formatting import format_count, format_list, format_number
from ctrlopt.core.parameters import Choice

from .evaluations import Evaluations
from .question import Question
from .survey import RegionSurvey

# --- Thresholds of the caveats ---
# The significance level of the tests for what goes with failure, over all axes (Bonferroni).
_FAILURE_SIGNIFICANCE = 0.01
# Those tests take this many failures and successes, which shows any effect that matters.
_MAX_TESTED_ROWS = 2_000
# A margin below this share of a typical excess cost (the upper quartile) allows no useful range.
_TINY_MARGIN = 1e-5
# A further evaluation is mentioned if it beats the best cost by this share of the margin.
_NOTABLE_GAIN = 0.2


def notes_on_trials(data: Evaluations, survey: RegionSurvey, spent: int) -> list[str]:
    """Which trials the models use, and what became of penalties and failures."""
    notes = [_sampling_note(data, survey)]
    if spent:
        notes.append(f"The analysis made {format_count(spent, 'further evaluation')}.")
    if data.penalised.any():
        cap = format_number(data.with_penalties_capped().costs.max())
        notes.append(
            f"Costs of {format_number(data.costs[data.penalised].min())} or more are taken for "
            f"penalties. The ranking counts them as {cap}, and the ranges as failures."
        )
    if len(data.failed):
        notes.append(
            f"The ranking leaves out failed trials, of which there are {len(data.failed):,}."
        )
    return notes


def failure_sentences(data: Evaluations) -> list[str]:
    """A parameter that leaves the cost alone may still be the one that makes trials fail."""
    causes = _causes_of_failure(data) if len(data.failed) else []
    return [f"Failure goes with {format_list(causes)}."] if causes else []


def untried_option_sentences(data: Evaluations) -> list[str]:
    """The ranking says nothing of the options that no trial has."""
    sentences = []
    for name, searched in data.searched.parameters.items():
        tried = data.space.parameters[name].levels
        if tried < searched.levels:
            sentences.append(
                f"Only {tried} of the {searched.levels} options of {name} were tried, "
                "and the ranking is of those."
            )
    return sentences


def notes_on_limits(data: Evaluations, question: Question) -> list[str]:
    """On constraints that the ranking ignores, a limit too tight to use, and a better point."""
    best_cost = question.best_cost
    margin = question.margin
    notes = []
    if data.constraint_names and question.of == "cost":
        notes.append(
            "The ranking concerns the cost alone. A parameter that is low in it may still "
            "decide whether a constraint is met."
        )
    typical_excess = (
        np.quantile(data.with_penalties_capped().costs, 0.75, method="lower") - best_cost
    )
    if margin < _TINY_MARGIN * typical_excess and margin <= abs(best_cost):
        notes.append(
            "The best cost is close to 0, so a small share of it allows next to no movement. "
            "Set limit to the highest cost that you can accept."
        )
        return notes  # By such a margin, rounding would pass for a better point.
    lowest = data.costs[data.inside & data.feasible].min(initial=np.inf)
    if not data.noisy and lowest < best_cost - _NOTABLE_GAIN * margin:
        notes.append(
            f"A further evaluation cost only {format_number(lowest)}, so the search had not "
            "finished. The ranges are still those around its best point."
        )
    return notes


def _sampling_note(data: Evaluations, survey: RegionSurvey) -> str:
    sample = survey.sample
    used = np.count_nonzero(sample.inside)
    available = int(np.count_nonzero(data.inside & (survey.region.distance(data.points) == 0)))
    note = (
        f"The models use {used:,} of the {format_count(available, 'trial')} in the region. "
        f"Close trials count as one, which leaves {sample.cluster_count:,}."
    )
    outside = np.count_nonzero(~sample.inside)
    if outside:
        note += f" The models also learn from {outside:,} just outside it."
    return note


def _causes_of_failure(data: Evaluations) -> list[str]:
    """As in "high kp", from a Mann-Whitney U test of failures against successes on each axis."""
    failures = data.failed[:_MAX_TESTED_ROWS]
    successes = data.points[data.inside][:_MAX_TESTED_ROWS]
    test = mannwhitneyu(failures, successes, method="asymptotic")
    is_significant = test.pvalue < _FAILURE_SIGNIFICANCE / data.space.dimension
    # U counts the pairs in which the failure lies above the success.
    failures_lie_higher = test.statistic > len(failures) * len(successes) / 2
    causes = []
    for name, kind in data.space.parameters.items():
        axes = data.space.axes[name]
        if not is_significant[axes].any():
            continue
        if isinstance(kind, Choice):
            causes.append(f"the choice of {name}")
        elif failures_lie_higher[axes.start]:
            causes.append(f"high {name}")
        else:
            causes.append(f"low {name}")
    return causes
