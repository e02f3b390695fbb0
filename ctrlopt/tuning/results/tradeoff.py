"""The designs of a trade-off, as a table and a plot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

from ctrlopt.core.formatting import format_list, format_number, format_values
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.frequency import Ms, NoiseGain

from .design import Design

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_LINE_WIDTH = 88
# The baselines that are a user's own gains, and not our start.
_TODAYS = ("current", "x0")


@dataclass(frozen=True, eq=False, repr=False)
class Tradeoff:
    """What `tradeoff` returns. Print it for the table.

    Attributes:
        specs: The limit of each row, in the order in which they were given.
        designs: The best for each.
    """

    specs: list[Spec]
    designs: list[Design]

    @property
    def against(self) -> Metric:
        return self.specs[0].metric

    @property
    def limits(self) -> list[float]:
        return [spec.limit for spec in self.specs]

    def at(self, limit: float) -> Design:
        """The design for one of the limits."""
        for own, design in zip(self.limits, self.designs, strict=True):
            if math.isclose(own, limit):
                return design
        known = ", ".join(map(format_number, self.limits))
        raise ValueError(f"The limits are {known}; got {limit}. For another, call tune().")

    @property
    def today(self) -> Design | None:
        """The checks of the gains that run today, if they were given or found in a log."""
        first = self.designs[0]
        return first.before if first.baseline_name in _TODAYS else None

    @property
    def table(self) -> DataFrame:
        """A row for each limit. Its cost is NaN if no controller was found that passes."""
        import pandas as pd

        return pd.DataFrame(self._records())

    def plot(self, figure: Figure | None = None) -> Figure:
        """The cost against the metric, with today's gains, and what each design does."""
        from .plots.tradeoff import draw_tradeoff

        return draw_tradeoff(self.specs, self.designs, self.today, figure)

    def to_dict(self) -> dict[str, Any]:
        """Each limit with its whole design."""
        rows = zip(self.limits, self.designs, strict=True)
        return {
            "against": self.against.text,
            "relation": self.specs[0].relation,
            "points": [{"limit": limit, **design.to_dict()} for limit, design in rows],
            "today": self.today and self.today.to_dict(),
        }

    def _records(self) -> list[dict[str, Any]]:
        return [
            {"limit": limit, "cost": design.cost if design.success else math.nan}
            | self._figures(design)
            | {"success": design.success}
            | design.params
            for limit, design in zip(self.limits, self.designs, strict=True)
        ]

    def _figures(self, design: Design) -> dict[str, float]:
        return {metric.label: design.value(metric) for metric in (self.against, Ms(), NoiseGain())}

    def _text_frame(self) -> DataFrame:
        frame = self.table.drop(columns="success").map(format_number)
        frame["limit"] = [f"{spec.relation} {format_number(spec.limit, 6)}" for spec in self.specs]
        frame.insert(1, "result", ["pass" if each.success else "FAIL" for each in self.designs])
        return frame

    def _heading(self) -> str:
        cost = self.designs[0].goal.cost
        return f"The least {cost.label if cost else 'cost'} for each limit on {self.against.label}"

    def _remarks(self) -> list[str]:
        """Today's figures, each remark once with its limits, and what is assumed of any data."""
        remarks = []
        if self.today is not None:
            figures = format_values({"cost": self.today.cost} | self._figures(self.today))
            remarks.append(f"Today: {figures}." if self.today.stable else "Today: UNSTABLE.")
        about: dict[str, list[str]] = {}
        for limit, design in zip(self.limits, self.designs, strict=True):
            for remark in [*design.notes, *self._failure(design)]:
                about.setdefault(remark, []).append(format_number(limit, 6))
        for remark, limits in about.items():
            is_general = len(limits) == len(self.limits)
            remarks.append(remark if is_general else f"At {format_list(limits)}: {remark}")
        plants = self.designs[0].bench.setup.family.plants
        return remarks + list(dict.fromkeys(line for plant in plants for line in plant.basis()))

    def _failure(self, design: Design) -> list[str]:
        if design.success:
            return []
        if design.closest_miss and design.stable and not design.checks[0].passed:
            return ["No controller was found that meets the specs. The row shows the closest."]
        return [design.message]

    def __repr__(self) -> str:
        remarks = (fill(remark, _LINE_WIDTH) for remark in self._remarks())
        table = self._text_frame().to_string(index=False)
        return "\n".join([self._heading(), "", table, "", *remarks]).rstrip()

    def _repr_html_(self) -> str:
        table = self._text_frame().to_html(index=False)
        below = "<br>".join(map(escape, self._remarks()))
        return f"<p>{escape(self._heading())}</p>{table}<p>{below}</p>"
