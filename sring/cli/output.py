"""What the commands print and draw."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ctrlopt.cli.console import print_table
from ctrlopt.core.formatting import (
    MISSING,
    format_count,
    format_list,
    format_number,
    format_with_error,
)
from sring.experiments.costs import day_cost
from sring.ring import Ring

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from sring.experiments.tuned import TunedPolicy

_MEAN_COST_DIGITS = 5
_FIGURE_DPI = 150


def describe_ring(ring: Ring, patterns: Collection[str] | None) -> str:
    traffic = None if patterns is None else f"{format_list(list(patterns))} traffic"
    return ring.building.describe(ring.steps, traffic)


def print_heading(ring: Ring, patterns: Collection[str] | None, cost: str | None = None) -> None:
    print(describe_ring(ring, patterns))
    if cost is not None:
        print(day_cost(cost).describe(ring.building))


def print_tuned(tuned: TunedPolicy) -> None:
    result = tuned.result
    screened = f"Screened {tuned.screened:,} policies in batches. " if tuned.screened else ""
    print(f"{screened}Tuned by {result.method}. {result.message}")
    weights = [(name, weight) for name, weight in tuned.weights.items() if weight]
    title = "" if len(weights) == len(tuned.weights) else "The weights that are not 0"
    print_table(["weight", "value"], weights, title)
    print_table(["measured on", "cost", ""], tuned.assessment.rows(tuned.tuned_on_own_day))
    if tuned.assessment.note:
        print(tuned.assessment.note)
    if tuned.conditions.names_patterns:
        print_ranking(tuned.comparison, tuned.days, "balance")


def print_ranking(table: DataFrame, days: int, against: str | None) -> None:
    """Print the table of `Ring.compare`, with each interval as ± its half width."""
    print(f"Means over the same {format_count(days, 'day')}, with 95 % confidence intervals.")
    has_exact = "exact" in table
    header = [*table.index.names, "cost", f"above {against or 'the best'}"]
    if has_exact:
        header.append("exact")
    rows = []
    for row in table.reset_index().itertuples(index=False):
        cost = format_with_error(row.cost, row.high - row.cost, _MEAN_COST_DIGITS)
        excess = format_with_error(row.excess, row.excess_high - row.excess)
        is_reference = row.excess_low == row.excess_high == 0
        cells = [*row[: table.index.nlevels], cost, MISSING if is_reference else excess]
        if has_exact:
            cells.append(format_number(row.exact, _MEAN_COST_DIGITS))
        rows.append(cells)
    print_table(header, rows)


def save_figure(path: Path, draw: Callable[[Figure], object]) -> None:
    from matplotlib.figure import Figure

    from sring.simulation.diagram import FIGURE_INCHES

    figure = Figure(figsize=FIGURE_INCHES, layout="constrained")
    draw(figure)
    figure.savefig(path, dpi=_FIGURE_DPI)
