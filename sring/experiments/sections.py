"""What a tuned policy adds to a result's summary and report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from ctrlopt.core.formatting import format_count, format_list, format_number
from ctrlopt.core.problem import Section
from sring.policies import Policy
from sring.traffic import MAX_STEPS_WITH_PASSENGERS

from .assessment import PolicyAssessment, assess
from .comparison import against_baselines
from .conditions import Conditions
from .instance import DEFAULT_DAYS_OF_WAITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Good policies differ in the third decimal of their cost. A tenth of a step is enough for a wait.
_COST_DECIMALS = 4
_WAIT_DECIMALS = 1
_COMPARISON_COLUMNS = ["cost", "stderr", "excess", "excess_stderr"]


def sections(
    conditions: Conditions, policy: Policy, days: int, tuned_on_own_day: bool
) -> list[Section]:
    """The policy's assessment on `days` other days, its waiting times and its diagram."""
    found = [_assessment_section(conditions, policy, days, tuned_on_own_day)]
    if len(conditions.patterns) > 1:
        found.append(_patterns_section(conditions, policy, days))
    if conditions.building.traffic is not None:
        found += _distribution_sections(conditions, policy)
    return found + _own_day_sections(conditions, policy)


def _assessment_section(
    conditions: Conditions, policy: Policy, days: int, tuned_on_own_day: bool
) -> Section:
    assessment = assess(conditions, policy, days)
    text = f"{conditions.describe_cost()} {assessment.note}".rstrip()
    rows = pd.DataFrame(assessment.rows(tuned_on_own_day))
    table = rows.set_index("measured_on").rename_axis(None).round(_COST_DECIMALS)
    return Section("How good the policy is", text, table=table, verdict=_verdict(assessment))


def _verdict(assessment: PolicyAssessment) -> str:
    """The best cost of the search is that of the tuning days, which flatters the policy."""
    if assessment.other_days is None:
        return ""
    baselines = [f"{format_number(cost)} for {name}" for name, cost in assessment.baselines.items()]
    return (
        f"On {format_count(assessment.days, 'day')} that it was not tuned on, the policy costs "
        f"{format_number(assessment.other_days)}, against {format_list(baselines)}."
    )


def _patterns_section(conditions: Conditions, policy: Policy, days: int) -> Section:
    table = against_baselines(conditions, policy).ranking(days, "balance")
    table = table[_COMPARISON_COLUMNS].round(_COST_DECIMALS)
    table.index = [f"{pattern}: {name}" for pattern, name in table.index]
    text = f"On {format_count(days, 'other day')}. The excess is over balance, paired by day."
    return Section("By traffic pattern", text, table=table)


def _distribution_sections(conditions: Conditions, policy: Policy) -> list[Section]:
    """The plot of the waits, unless the days are too long for it or nobody comes."""
    comparison = against_baselines(conditions, policy)
    days = min(DEFAULT_DAYS_OF_WAITS, comparison.most_days_of_waits())
    if not days or conditions.first.day.steps > MAX_STEPS_WITH_PASSENGERS:
        return []
    if not len(conditions.first.other_day(0).simulator.passengers.site):
        return []

    def draw(figure: Figure) -> None:
        from .plots import draw_waits

        draw_waits(comparison.waits(days), conditions.building.sites, figure)

    return [Section(f"The passengers' waits on {format_count(days, 'other day')}", draw=draw)]


def _own_day_sections(conditions: Conditions, policy: Policy) -> list[Section]:
    day = conditions.first.simulate(policy)
    pattern = f" of {next(iter(conditions.patterns))} traffic" if conditions.names_patterns else ""
    # The pointer runs against the cars, so it meets a moving car one step before a lap is over.
    steps_a_site = conditions.building.sites - 1
    waiting_section = Section(
        "Waiting times",
        f"Of calls, in steps, on the ring's own day{pattern}. "
        f"A car needs {steps_a_site} steps a site.",
        table=day.waiting_times().round(_WAIT_DECIMALS),
    )

    def draw(figure: Figure) -> None:
        day.plot(figure.subplots())

    return [waiting_section, Section("Cars and waiting customers", draw=draw)]
