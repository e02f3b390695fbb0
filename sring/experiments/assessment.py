"""One policy against the baselines on other days, and against the optimum in the long run."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ctrlopt.core.formatting import format_count, format_number, format_with_error
from sring.policies import BASELINES, Policy

from .comparison import mean_interval
from .conditions import Conditions, checked_days

# A gap below this share of the cost is the error of the linear solver, and is given as zero.
_NEGLIGIBLE_GAP = 1e-9


class AssessmentRow(NamedTuple):
    """A line of an assessment as people read it."""

    measured_on: str
    cost: float
    remark: str = ""


@dataclass(frozen=True)
class PolicyAssessment:
    """A policy's costs. What the ring cannot give is None.

    Attributes:
        this_day: On the ring's own day, which flatters a policy that was tuned on it.
        other_days: The mean over `days` other days, with the 95 % confidence `interval`.
        baselines: The means of the greedy and the balance policy over the same days.
        exact: In the long run.
        optimum: The lowest long-run cost of any policy.
        gap: exact - optimum.
        note: Why something is missing.
        stderr: The standard error of `other_days`.
        margin_stderr: That of each baseline's difference from it, paired by day.
    """

    this_day: float
    other_days: float | None = None
    interval: tuple[float, float] | None = None
    days: int = 0
    baselines: dict[str, float] = field(default_factory=dict)
    exact: float | None = None
    optimum: float | None = None
    gap: float | None = None
    note: str = ""
    stderr: float | None = None
    margin_stderr: dict[str, float] = field(default_factory=dict)

    def rows(self, tuned_on_this_day: bool = False) -> list[AssessmentRow]:
        """What was measured, its cost, and a remark."""
        own_day = "The day it was tuned on" if tuned_on_this_day else "The ring's own day"
        own_day_row = AssessmentRow(own_day, self.this_day)
        return [own_day_row, *self._other_day_rows(), *self._long_run_rows()]

    def _other_day_rows(self) -> list[AssessmentRow]:
        if self.other_days is None or self.interval is None:
            return []
        low, high = self.interval
        interval = f"95 % interval {format_number(low)} to {format_number(high)}"
        rows = [AssessmentRow(format_count(self.days, "other day"), self.other_days, interval)]
        for name, cost in self.baselines.items():
            margin = format_with_error(abs(cost - self.other_days), self.margin_stderr[name])
            verdict = "better than this policy" if cost < self.other_days else "worse"
            remark = "" if cost == self.other_days else f"{verdict} by {margin} (standard error)"
            rows.append(AssessmentRow(f"{name.capitalize()}, on those days", cost, remark))
        return rows

    def _long_run_rows(self) -> list[AssessmentRow]:
        if self.exact is None or self.optimum is None or self.gap is None:
            return []
        share = ""
        if self.optimum:
            share = f"{format_number(100 * self.gap / self.optimum, digits=3)} % of it"
        return [
            AssessmentRow("Long run", self.exact, "exact"),
            AssessmentRow("Optimal policy, long run", self.optimum, "exact"),
            AssessmentRow("Gap to the optimum", self.gap, share),
        ]

    def __str__(self) -> str:
        lines = []
        for row in self.rows():
            line = f"{row.measured_on:<25} {format_number(row.cost):<8} {row.remark}"
            lines.append(line.rstrip())
        if self.note:
            lines.append(self.note)
        return "\n".join(lines)


def assess(conditions: Conditions, policy: Policy, days: int) -> PolicyAssessment:
    """As much of an assessment as the ring can give."""
    instance = conditions.first
    this_day = conditions.own_day_cost(policy)
    if instance.building.traffic is None:
        return PolicyAssessment(
            this_day, note="Other days and exact costs need p with the arrivals."
        )

    policies = [policy, *BASELINES.values()]
    costs = conditions.daily_costs(policies, checked_days(days, least=2)).mean(axis=0)
    mean, low, high, stderr = mean_interval(costs)
    margins = mean_interval(costs[:, 1:] - costs[:, :1])
    sampled = PolicyAssessment(
        this_day,
        other_days=float(mean[0]),
        interval=(float(low[0]), float(high[0])),
        days=len(costs),
        baselines=dict(zip(BASELINES, mean[1:].tolist(), strict=True)),
        stderr=float(stderr[0]),
        margin_stderr=dict(zip(BASELINES, margins.stderr.tolist(), strict=True)),
    )
    reason = conditions.why_not_exact(policy)
    if reason:
        return replace(sampled, note=reason)

    exact = instance.exact_cost(policy)
    optimum = instance.optimal_policy.cost
    gap = exact - optimum
    if gap <= _NEGLIGIBLE_GAP * exact:
        gap = 0.0
    return replace(sampled, exact=exact, optimum=optimum, gap=gap)
