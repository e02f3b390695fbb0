"""The responses to a user's scenarios: for each, the outputs, the control signals and the loads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ctrlopt.analysis.style import plain
from ctrlopt.identify.frf.plots import Style
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.scenario import Scenario

from .style import BASELINE, OTHER_PLANTS

_SETPOINT: Style = {"color": "black", "linewidth": 0.8, "linestyle": "--"}
_LOAD: Style = {"linewidth": 0.8}
_CENTRED: Style = {"horizontalalignment": "center", "verticalalignment": "center", "color": "grey"}
# A longer curve is drawn by its least and largest value in each of so many stretches of time.
_STRETCHES = 1500
# So many plants of a family are drawn beside the main one.
_MOST_OTHERS = 8


@dataclass(frozen=True)
class ScenarioPlot:
    """A column for each scenario.

    Attributes:
        main: The loop that stands out, with its `name` in the legend.
        baseline: The same plant under the controller that the design is compared with.
    """

    scenarios: list[Scenario]
    main: Loop
    name: str
    others: list[Loop]
    baseline: Loop | None
    baseline_name: str

    def draw(self, figure: FigureBase) -> None:
        has_loads = any(scenario.load is not None for scenario in self.scenarios)
        heights = [3, 2, 1.2] if has_loads else [3, 2]
        grid = figure.subplots(
            len(heights), len(self.scenarios), sharex="col", squeeze=False, height_ratios=heights
        )
        for scenario, column in zip(self.scenarios, grid.T, strict=True):
            self._draw_column(scenario, *column)
            column[0].set_title(plain(f"Scenario {scenario.name}"), fontsize="medium")
            column[-1].set(xlabel="time", xlim=(0, scenario.t[-1]))
        for axes, label in zip(grid[:, 0], ("output y", "control signal u", "load"), strict=False):
            axes.set_ylabel(label)
        for axes in grid.flat:
            axes.grid(alpha=0.25)
        grid[0, 0].legend(fontsize="small")

    def _draw_column(self, scenario: Scenario, upper: Axes, lower: Axes, *loads: Axes) -> None:
        others = enumerate(self.others[:_MOST_OTHERS])
        curves = [(loop, "" if count else "the others", OTHER_PLANTS) for count, loop in others]
        if self.baseline is not None:
            curves.append((self.baseline, self.baseline_name, BASELINE))
        for loop, label, style in [*curves, (self.main, self.name, {})]:
            (response,) = loop.responses(scenario)
            _draw(upper, response.t, response.y, label, style, "y")
            held: Style = {"drawstyle": "steps-post"} if loop.controller.dt else {}
            _draw(lower, response.t, response.controls, "", style | held, "u")
        _draw(upper, response.t, response.r, "set-point", _SETPOINT, "r")
        if scenario.load is not None:
            load = scenario.load_profile
            t = np.append(load.times, scenario.t[-1])
            _draw(loads[0], t, np.vstack([load.values, load.values[-1]]), "", _LOAD, "d")
        elif loads:
            loads[0].set_yticks([])
            loads[0].text(0.5, 0.5, "none", transform=loads[0].transAxes, **_CENTRED)


def _draw(
    axes: Axes, t: np.ndarray, signal: np.ndarray, label: str, style: Style, symbol: str
) -> None:
    channels = signal.reshape(len(t), -1).T
    for k, values in enumerate(channels):
        name = "" if k else plain(label)
        if len(channels) > 1 and label and "color" not in style:
            name = f"{symbol}{k}"
        finite = np.where(np.isfinite(values), values, np.nan)
        coloured: Style = {"color": f"C{k}", **style}
        axes.plot(*_thinned(t, finite), label=name, **coloured)


def _thinned(t: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """No more points than can be seen, and every extreme."""
    if len(t) <= 4 * _STRETCHES:
        return t, values
    starts = np.unique(np.searchsorted(t, np.linspace(0, t[-1], _STRETCHES, endpoint=False)))
    ends = np.append(starts[1:], len(t)) - 1
    extremes = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    falls = values[ends] < values[starts]
    extremes[falls] = extremes[falls, ::-1]
    return np.column_stack([t[starts], t[ends]]).ravel(), extremes.ravel()
