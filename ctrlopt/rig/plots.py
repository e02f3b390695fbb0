"""Pictures of a rig's runs. Each fills an empty figure."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ctrlopt.analysis.style import BLUE, GREY, ORANGE, RED, plain
from ctrlopt.tuning.scenario import Scenario

from .notes import Curves
from .runs import RigRun, RunState
from .status import RigStatus

_LEGEND: dict[str, Any] = {"loc": "outside upper left", "ncols": 4, "frameon": False, "fontsize": 9}


class _RunStyle(NamedTuple):
    """How a group of runs is drawn. Those in front also show their control signal."""

    label: str
    colour: str
    width: float
    opacity: float | None = None
    in_front: bool = False

    def plot(self, ax: Axes, t: np.ndarray, signal: np.ndarray) -> Line2D:
        layer = 2 if self.in_front else 1
        (line,) = ax.plot(
            t, signal, color=self.colour, linewidth=self.width, alpha=self.opacity, zorder=layer
        )
        return line


_BEST = _RunStyle("best", BLUE, 1.5, in_front=True)
_PRESENT = _RunStyle("present", ORANGE, 1.5, in_front=True)
_BAD = _RunStyle("failed, or broke a limit", RED, 0.8)
_OTHER = _RunStyle("other runs", GREY, 0.6, opacity=0.5)


def draw_responses(
    figure: Figure, status: RigStatus, curves: dict[int, dict[Scenario, Curves]]
) -> None:
    """The runs at the best and the present settings, over all others in grey.

    Each scenario has a column, with the measurement above the control signal.

    Args:
        curves: By the number of the run. It must not be empty.
    """
    scenarios = list(next(iter(curves.values())))
    has_control = any(each.control is not None for run in curves.values() for each in run.values())
    heights = [2, 1] if has_control else [1]
    grid = figure.subplots(
        len(heights), len(scenarios), sharex="col", squeeze=False, height_ratios=heights
    )
    runs = [run for run in status.runs if run.number in curves]
    legend: dict[str, Any] = {}
    for column, scenario in zip(grid.T, scenarios, strict=True):
        responses = [curves[run.number][scenario] for run in runs]
        for run, response in zip(runs, responses, strict=True):
            style = _style_of(run, status)
            legend[style.label] = style.plot(column[0], response.t, response.measurement)
            if style.in_front and response.control is not None:
                style.plot(column[1], response.t, response.control)
        for run in runs:
            if run.expected and run.params == status.best and scenario is scenarios[0]:
                expected = run.expected
                legend["expected of the best, 95 %"] = column[0].fill_between(
                    expected.t, expected.low, expected.high, color=BLUE, alpha=0.15, linewidth=0
                )
        target = np.median([response.setpoint[0] for response in responses])
        column[0].axhline(target, color="black", linestyle=":", linewidth=1)
        column[-1].set_xlabel(f"time after the {scenario.title} step, s")
    grid[0, 0].set_ylabel("change of the measurement")
    if has_control:
        grid[1, 0].set_ylabel("control")
    figure.legend(legend.values(), legend.keys(), **_LEGEND)


def draw_repeats(figure: Figure, status: RigStatus, cost_name: str) -> None:
    """Every run's cost, with the means at the best and the present settings."""
    gain = status.gain
    assert gain is not None
    ax = figure.subplots()
    done = [run for run in status.runs if run.done]
    if others := [run for run in done if run.params not in (status.present, status.best)]:
        _plot_costs(ax, others, ".", _OTHER)
    _plot_costs(ax, [run for run in done if run.params == status.present], "o", _PRESENT)
    ax.axhline(gain.baseline, color=_PRESENT.colour, linewidth=1)
    _plot_costs(ax, [run for run in done if run.params == status.best], "o", _BEST)
    ax.axhline(gain.best, color=_BEST.colour, linewidth=1)
    if np.isfinite(gain.stderr):
        lowest = gain.baseline - gain.high
        highest = gain.baseline - gain.low
        label = "95 % interval of the gain"
        ax.axhspan(lowest, highest, color=_BEST.colour, alpha=0.15, linewidth=0, label=label)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="run", ylabel=plain(cost_name))
    figure.legend(**_LEGEND)


def _style_of(run: RigRun, status: RigStatus) -> _RunStyle:
    if run.broken or run.state is RunState.FAILED:
        return _BAD
    if run.params == status.best:
        return _BEST
    if run.params == status.present:
        return _PRESENT
    return _OTHER


def _plot_costs(ax: Axes, runs: list[RigRun], marker: str, style: _RunStyle) -> None:
    numbers = [run.number for run in runs]
    costs = [run.cost for run in runs]
    ax.plot(numbers, costs, marker, color=style.colour, label=style.label)
