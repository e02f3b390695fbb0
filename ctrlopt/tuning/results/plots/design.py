"""A design's responses and Nyquist curve, above its Bode plots."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure, FigureBase

from ctrlopt.core.formatting import format_number
from ctrlopt.identify.frf.plots import Style
from ctrlopt.identify.plots import draw_fit
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.frequency import Ms
from ctrlopt.tuning.plants.fitted import PlantFit
from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.results.assessment import Assessment
from ctrlopt.tuning.results.coverage import follows_the_data
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario, Stimulus

from .bode import BodePlot
from .scenarios import ScenarioPlot
from .steps import (
    LINEAR_DECADES,
    StepColumn,
    end_of_linear_axis,
    end_of_motion,
    end_of_plain_growth,
    leave_out_impulses,
)
from .style import BASELINE, GUIDE, OTHER_PLANTS

_CLOUD: Style = {"color": "#c6dbef", "linewidth": 0.6, "zorder": 0.9, "rasterized": True}

_MOST_CHANNELS = 3
_MOST_SCENARIOS = 4
# In inches.
_COLUMN_WIDTH = 3.4
_MOST_WIDTH_OF_COLUMNS = 12
_LOG_WIDTH = 4.8
_NYQUIST_WIDTH = 4.2
_HEIGHT = 5
_BODE_WIDTH = 13
# This share of a plot shows the rest before the step.
_BEFORE_STEP = 0.03
# The Nyquist curve is left out where it is this large, or where the dead time turns it by this
# many radians between points.
_FAR_OUTSIDE = 50
_JAGGED = 0.6


@dataclass(frozen=True)
class DesignPlot:
    """A column of y over u for each step, and the Nyquist curve. The limiting plant stands out."""

    found: Assessment
    before: Assessment | None
    baseline_name: str

    @property
    def _loops(self) -> list[Loop]:
        return self.found.nominal.loops

    @property
    def _plausible(self) -> list[Loop]:
        """Those of fitted plants, which are drawn as a band."""
        return self.found.survey.loops if self.found.survey else []

    def draw(self, figure: Figure | None) -> Figure:
        """In rows: any scenarios; any log, the steps and the Nyquist curve; the Bode plots."""
        widths = [min(_COLUMN_WIDTH * len(self._steps), _MOST_WIDTH_OF_COLUMNS) + _NYQUIST_WIDTH]
        plant, *other_plants = self.found.bench.setup.family.plants
        fit = plant.identified if isinstance(plant, PlantFit) and not other_plants else None
        if fit is not None:
            widths.insert(0, _LOG_WIDTH)
        scenarios = self.found.scenarios[:_MOST_SCENARIOS] if self._steps else []
        rows = 3 if scenarios else 2
        figure = self._sized(figure, max(sum(widths), _BODE_WIDTH), rows * _HEIGHT)
        grid = figure.add_gridspec(rows)
        *top, upper, lower = (figure.add_subfigure(grid[row]) for row in range(rows))
        if scenarios:
            self._scenario_plot(scenarios).draw(top[0])
        if fit is not None:
            left, upper = upper.subfigures(1, 2, squeeze=False, width_ratios=widths)[0]
            draw_fit(left, fit)
        self._draw_responses(upper)
        self._bode(shows_model=True).draw(lower)
        return figure

    def draw_bode(self, figure: Figure | None) -> Figure:
        """The Bode plots alone. They ask for no model of a measured plant."""
        figure = self._sized(figure, _BODE_WIDTH, _HEIGHT)
        self._bode(shows_model=self.found.shows_time).draw(figure)
        return figure

    def _scenario_plot(self, scenarios: list[Scenario]) -> ScenarioPlot:
        main = self._loops[self._main]
        baseline = None
        if self.before is not None and self.before.nominal.stable:
            baseline = self.before.nominal.loops[self._main]
        others = [loop for loop in self._loops if loop is not main]
        return ScenarioPlot(scenarios, main, self._name, others, baseline, self.baseline_name)

    @property
    def _name(self) -> str:
        """That of the main curve."""
        is_tuned = self.before is not None or getattr(self.found, "last_round", None) is not None
        return self.found.nominal.limiting_plant or ("tuned" if is_tuned else "given")

    def _bode(self, *, shows_model: bool) -> BodePlot:
        return BodePlot(self.found, self.before, self.baseline_name, self._main, shows_model)

    def _sized(self, figure: Figure | None, width: float, height: float) -> Figure:
        if figure is None:
            from matplotlib import pyplot

            figure = pyplot.figure()
        figure.set_layout_engine("constrained")
        figure.set_size_inches(width, height)
        if not self.found.success:
            is_unstable = not (self.found.stable or self.found.undecided)
            figure.suptitle("Unstable" if is_unstable else "Fails its checks", color="C3")
        return figure

    @cached_property
    def _steps(self) -> list[tuple[int, Stimulus]]:
        """Each with its index in its scenario. A model that strays from its data shows none."""
        if self.found.undecided or not all(map(follows_the_data, self._loops)):
            return []
        grids = self._loops[self._main].grids
        return [
            (index, stimulus)
            for scenario in STANDARD_SCENARIOS
            for index, stimulus in enumerate(grids.stimuli(scenario)[:_MOST_CHANNELS])
        ]

    def _draw_responses(self, figure: FigureBase) -> None:
        steps = self._steps
        grid = figure.add_gridspec(2, len(steps) + 1, width_ratios=[1] * len(steps) + [1.3])
        all_axes = []
        for column, (index, stimulus) in enumerate(steps):
            upper = figure.add_subplot(grid[0, column])
            lower = figure.add_subplot(grid[1, column], sharex=upper)
            self._draw_step(stimulus, index, upper, lower)
            all_axes += [upper, lower]
            if column == 0:
                upper.set_ylabel("output y")
                lower.set_ylabel("control signal u")
                upper.legend(fontsize="small")
        all_axes.append(figure.add_subplot(grid[:, -1]))
        self._draw_nyquist(all_axes[-1])
        for axes in all_axes:
            axes.grid(alpha=0.25)
            is_linear = axes.get_xscale() == "linear"
            # Longer labels run into each other.
            axes.ticklabel_format(axis="both" if is_linear else "y", scilimits=(-3, 5))

    @cached_property
    def _main(self) -> int:
        """The index of the plant that stands out."""
        names = [loop.name for loop in self._loops]
        limiting = self.found.nominal.limiting_plant
        return names.index(limiting) if limiting else 0

    def _draw_step(self, stimulus: Stimulus, index: int, upper: Axes, lower: Axes) -> None:
        """One step on every plant. It has this index among the responses of its scenario."""
        found = self.found.nominal
        scenario = stimulus.scenario
        responses = [loop.responses(scenario)[index] for loop in found.loops]
        main = responses[self._main]
        end = max(map(end_of_motion, responses)) or main.t[-1]
        if main.ending is not Ending.AT_REST:
            end = end_of_plain_growth(main) or end
        # Operating points differ in level, so they are compared by the change from rest.
        from_rest = len({(*loop.plant.y0, *loop.plant.u0) for loop in found.loops}) > 1
        # Transitions between them are best seen at their own levels.
        has_transitions = scenario.moves_setpoint and len({each.step for each in responses}) > 1
        from_rest = from_rest and not has_transitions
        linear_end = end_of_linear_axis(main, end)
        start = -_BEFORE_STEP * linear_end
        column = StepColumn(upper, lower, stimulus, start, end, from_rest, bool(found.tuned.dt))

        stable = [loop for loop in self._plausible if loop.stable]
        column.add_band([loop.responses(scenario)[index] for loop in stable])
        others = [response for response in responses if response is not main]
        for count, response in enumerate(others):
            column.add(response, "" if count else "the others", OTHER_PLANTS)
        if self.before is not None and self.before.nominal.stable:
            baseline = self.before.nominal.loops[self._main].responses(scenario)[index]
            column.add(baseline, self.baseline_name, BASELINE)
        column.add(main, self._name, {})

        targets = stimulus.setpoint[stimulus.setpoint != 0] if from_rest else main.r
        if has_transitions:
            targets = np.array([loop.plant.y0 for loop in found.loops])
        for level in np.unique(targets) if np.size(targets) else [0.0]:
            upper.axhline(level, **GUIDE)
        if found.tuned.ideal and not from_rest:
            leave_out_impulses(lower, main, end)
        several = len(found.loops[self._main].responses(scenario)) > 1
        title = f"{scenario.title.capitalize()} {stimulus.channel if several else 'step'}"
        if found.bench.setup.family.is_measured:
            title += ", on the fitted model"
        upper.set_title(f"{title}, change from rest" if from_rest else title, fontsize="medium")
        upper.tick_params(labelbottom=False)
        time = "time, s" if self._plausible else "time"  # A fitted model is always in seconds.
        lower.set_xlabel(time)
        if linear_end < end:
            lower.set_xscale("symlog", linthresh=linear_end, linscale=LINEAR_DECADES)
            lower.set_xlabel(f"{time}, logarithmic from {format_number(linear_end)}")
        lower.set_xlim(start, end)

    def _draw_nyquist(self, axes: Axes) -> None:
        found = self.found
        main = self._loops[self._main]
        plausible = [L for loop in self._plausible for L in _nyquist_curves(loop)]
        axes.add_collection(LineCollection([np.c_[L.real, L.imag] for L in plausible], **_CLOUD))
        for loop in self._loops:
            if loop is not main:
                for j, L in enumerate(_nyquist_curves(loop)):
                    axes.plot(L.real, L.imag, color=f"C{j}", **OTHER_PLANTS)
        if self.before is not None:
            for L in _nyquist_curves(self.before.nominal.loops[self._main]):
                axes.plot(L.real, L.imag, **BASELINE)
        for j, L in enumerate(_nyquist_curves(main)):
            axes.plot(L.real, L.imag, color=f"C{j}", label=found.tuned.loop_labels[j])

        circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
        axes.plot(circle.real, circle.imag, **GUIDE)
        if found.stable:
            ms = found.value(Ms())
            label = f"{'worst ' * bool(plausible)}Ms = {format_number(ms, 3)}"
            axes.fill(-1 + circle.real / ms, circle.imag / ms, "C3", alpha=0.15, label=label)
        axes.plot(-1, 0, "+", color="C3", markersize=9)
        axes.set(xlim=(-2.2, 1.1), ylim=(-2.2, 1.1), aspect="equal", xlabel="Re L", ylabel="Im L")
        is_identified = found.bench.setup.family.is_identified
        axes.set_title(
            "Nyquist curve" + ", on the identified model" * is_identified, fontsize="medium"
        )
        handles, _ = axes.get_legend_handles_labels()
        if handles:
            axes.legend(fontsize="small", loc="lower right")


def _nyquist_curves(loop: Loop) -> list[np.ndarray]:
    view = loop.frequency
    smooth = np.append(0, np.diff(view.samples.omega)) * view.spectrum.delay < _JAGGED
    curves = [opened.L[:, 0, 0] for opened in view.open_loops(one_at_a_time=True)]
    return [np.where((np.abs(L) < _FAR_OUTSIDE) & smooth, L, np.nan) for L in curves]
