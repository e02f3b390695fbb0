"""Plots of a result. Each draws on `ax`, or on a new figure, and returns the axes.

Those that need a model take a `Result` or the `Importance` that it gave.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ctrlopt.core.history import best_index, violation
from ctrlopt.engine.result import Result
from ctrlopt.engine.trials import State

from .axes import axes_or_new, drawable, legend_above, scale_cost_axis, thinned
from .compare.plots import draw_boxes
from .compare.record import Comparison
from .importance.plots import (
    MAX_BARS,
    draw_bars,
    draw_contours,
    draw_held_out,
    draw_placeholder,
    draw_profile,
)
from .importance.record import Importance
from .style import BLUE, GREY, ORANGE, RED

__all__ = ["comparison", "contour", "convergence", "importance", "predicted", "slice"]

# More dots of one kind would only make the figure's file larger.
_MAX_DOTS = 3_000


def convergence(result: Result, ax: Axes | None = None) -> Axes:
    """Every trial's cost, and the cost of the best trial so far."""
    ax = axes_or_new(ax)
    trials = _FinishedTrials.of(result)
    _draw_trials(ax, trials)
    _draw_best_so_far(ax, trials, label="lowest sample" if result.noisy else "best so far")
    if result.stderr is not None:
        ax.axhline(result.fun, color=ORANGE, label="estimate ± standard error")
        ax.axhspan(result.fun - result.stderr, result.fun + result.stderr, fc=ORANGE, alpha=0.2)
    scale_cost_axis(ax.yaxis, trials.costs[trials.succeeded])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="evaluation", ylabel="cost")
    legend_above(ax, columns=5)
    return ax


def importance(source: Result | Importance, ax: Axes | None = None, *, top: int = MAX_BARS) -> Axes:
    """The total Sobol index and the permutation importance, with their standard errors."""
    analysis = _analysis_of(source)
    return draw_bars(
        analysis.table.loc[analysis.ranking], analysis.reliable, analysis.scope, ax, top
    )


def slice(source: Result | Importance, name: str | None = None, ax: Axes | None = None) -> Axes:
    """The surrogate along one parameter, by default the first in rank, through the best point.

    The blue band is the standard error. The green one is the acceptable range. Grey ground is
    unexplored, or fails.
    """
    analysis = _analysis_of(source)
    if analysis.surface is None:
        return draw_placeholder(ax)
    [name] = _names_or_leading(analysis, [name])
    return draw_profile(analysis.surface, name, analysis.ranges.loc[name], ax, titled=True)


def contour(
    source: Result | Importance, x: str | None = None, y: str | None = None, ax: Axes | None = None
) -> Axes:
    """The surrogate over two parameters, the others at their best, with the trials projected.

    No surface is drawn where trials fail, or where none was near.
    """
    analysis = _analysis_of(source)
    if analysis.surface is None:
        return draw_placeholder(ax)
    x, y = _names_or_leading(analysis, [x, y])
    return draw_contours(analysis.surface, x, y, ax)


def predicted(source: Result | Importance, ax: Axes | None = None) -> Axes:
    """Each trial's prediction by a model that did not see it, against what was observed."""
    analysis = _analysis_of(source)
    if analysis.surface is None:
        return draw_placeholder(ax)
    return draw_held_out(analysis.surface, ax)


def comparison(compared: Comparison, ax: Axes | None = None) -> Axes:
    """A box for each method and budget, with random search's medians as lines."""
    return draw_boxes(compared.runs, compared.baselines, ax)


def _analysis_of(source: Result | Importance) -> Importance:
    return source if isinstance(source, Importance) else source.importance()


def _names_or_leading(analysis: Importance, given: list[str | None]) -> list[str]:
    """The names given, with the highest in rank standing in for None."""
    varied = analysis.varied
    named = [name for name in given if name is not None]
    all_distinct_and_varied = len(set(named) & set(varied)) == len(named)
    if len(varied) < len(given) or not all_distinct_and_varied:
        raise ValueError(
            f"This plot needs {len(given)} of the parameters that vary, {varied}; got {named}."
        )
    others = (name for name in varied if name not in named)
    return [next(others) if name is None else name for name in given]


@dataclass(frozen=True)
class _FinishedTrials:
    """The trials that succeeded or failed, in order. Each array has a row for each.

    Attributes:
        counted: Whether it counts as an evaluation. Earlier data does only if it is all there is.
        evaluations: The count up to and including it.
    """

    counted: np.ndarray
    evaluations: np.ndarray
    succeeded: np.ndarray
    inside: np.ndarray
    feasible: np.ndarray
    costs: np.ndarray
    constraints: np.ndarray

    @classmethod
    def of(cls, result: Result) -> _FinishedTrials:
        trials = result.trials
        rows = np.flatnonzero((trials.state == State.DONE) | (trials.state == State.FAILED))
        counted = ~trials.given[rows] if result.nfev else np.ones(len(rows), dtype=bool)
        return cls(
            counted=counted,
            evaluations=np.cumsum(counted),
            succeeded=trials.state[rows] == State.DONE,
            inside=trials.inside[rows],
            feasible=violation(trials.constraints[rows]) == 0,
            costs=drawable(trials.cost[rows]),
            constraints=trials.constraints[rows],
        )

    def incumbents(self) -> list[int]:
        """The rows that were the best when they came, in order."""
        eligible = self.succeeded & self.inside
        rows: list[int] = []
        end = len(self.costs)
        # The incumbent before a given one is the best of all the rows before it.
        while True:
            row = best_index(self.costs[:end], self.constraints[:end], eligible[:end])
            if row is None:
                return rows[::-1]
            rows.append(row)
            end = row


def _draw_trials(ax: Axes, trials: _FinishedTrials) -> None:
    def draw_dots(chosen: np.ndarray, **style: Any) -> None:
        rows = thinned(np.flatnonzero(trials.counted & trials.succeeded & chosen), _MAX_DOTS)
        if len(rows):
            ax.scatter(trials.evaluations[rows], trials.costs[rows], s=14, alpha=0.7, **style)

    draw_dots(trials.feasible, fc=GREY, ec=GREY, label="trial")
    draw_dots(~trials.feasible, fc="none", ec=ORANGE, label="misses a constraint")
    failed = thinned(trials.evaluations[trials.counted & ~trials.succeeded], _MAX_DOTS)
    if len(failed):
        # A failure has no cost, so it is marked just under the top of the axes.
        heights = np.full(len(failed), 0.98)
        ax.plot(failed, heights, "x", color=RED, transform=ax.get_xaxis_transform(), label="failed")


def _draw_best_so_far(ax: Axes, trials: _FinishedTrials, label: str) -> None:
    """A staircase to the last evaluation: dotted until a trial meets the constraints."""
    incumbents = trials.incumbents()
    if not incumbents:
        return
    corners = [*incumbents, incumbents[-1]]
    evaluations = np.r_[trials.evaluations[incumbents], trials.evaluations[-1]]
    costs = trials.costs[corners]
    feasible = trials.feasible[corners]
    if not feasible[0]:
        # The dotted part goes one corner further, to join the first feasible trial.
        dotted = np.r_[True, ~feasible[:-1]]
        ax.step(evaluations[dotted], costs[dotted], ":", where="post", c=BLUE, label="closest miss")
    if feasible[-1]:
        ax.step(evaluations[feasible], costs[feasible], where="post", c=BLUE, lw=2, label=label)
