"""Bode plots of a design: the plant, the loop, and the four sensitivities with their limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ctrlopt.analysis.style import plain
from ctrlopt.core.formatting import format_number
from ctrlopt.identify.frf.plots import BEYOND_BAND, FrequencyAxis, GainAndPhase, Style, decibels
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.results.assessment import Assessment
from ctrlopt.tuning.simulation.interfaces import Timing

from .style import BASELINE, GUIDE, OTHER_PLANTS

_LIMIT: Style = {"color": "C3", "linewidth": 1.2}
_TITLES = {
    Sensitivity.S: "Sensitivity S",
    Sensitivity.T: "Complementary sensitivity T",
    Sensitivity.CS: "Noise sensitivity C S",
    Sensitivity.GS: "Load sensitivity G S",
}
# The plots reach this factor beyond the frequencies at which the loop acts.
_BEYOND_LOOP = 15
# A sensitivity is shown down to so many dB below its peak.
_MOST_DEPTH = 60
_LIMIT_POINTS = 600


@dataclass(frozen=True)
class BodePlot:
    """The plant with the index `main` stands out.

    Attributes:
        shows_model: Whether to draw the model that is fitted to a measured plant.
    """

    found: Assessment
    before: Assessment | None
    baseline_name: str
    main: int
    shows_model: bool

    def draw(self, figure: FigureBase) -> None:
        grid = figure.subplots(2, 4, sharex=True)
        self._draw_plant(GainAndPhase(grid[0, 0], grid[1, 0], self._axis))
        self._draw_loop(GainAndPhase(grid[0, 1], grid[1, 1], self._axis))
        for function, axes in zip(_TITLES, grid[:, 2:].T.flat, strict=True):
            self._draw_sensitivity(function, axes)
        self._axis.finish(grid, self._loop.plant.band)

    @property
    def _loop(self) -> Loop:
        return self.found.nominal.loops[self.main]

    @property
    def _others(self) -> list[Loop]:
        return [loop for loop in self.found.nominal.loops if loop is not self._loop]

    @property
    def _baseline(self) -> Loop | None:
        return None if self.before is None else self.before.nominal.loops[self.main]

    @cached_property
    def _axis(self) -> FrequencyAxis:
        plant = self._loop.plant
        speeds = self._loop.frequency.speeds
        low = min(speeds) / _BEYOND_LOOP
        high = max(speeds) * _BEYOND_LOOP
        if plant.is_measured:
            low = plant.band[0] / BEYOND_BAND
            high = plant.band[1] * BEYOND_BAND
        high = max(high, BEYOND_BAND * plant.poles.imag.max(initial=0))
        high = min(high, self._loop.frequency.omega[-1])
        in_hz = any(loop.plant.in_hz for loop in self.found.loops)
        return FrequencyAxis(min(low, high / _BEYOND_LOOP), high, in_hz)

    def _draw_plant(self, pair: GainAndPhase) -> None:
        for loop in self._others:
            samples = loop.frequency.samples
            pair.add(samples.omega, samples.G[:, 0, 0], {"color": "C0", **OTHER_PLANTS})
        plant = self._loop.plant
        if plant.measured is not None:
            pair.add_measured(plant.measured, self._model_at if self.shows_model else None)
        elif (spectrum := self.found.loops[self.main].grids.spectrum).plausible is not None:
            others = spectrum.plausible.response
            pair.add_range(spectrum.omega, spectrum.response[:, 0, 0], others, {"color": "C0"})
        else:
            samples = self._loop.frequency.samples
            for k, (output, input) in enumerate(np.ndindex(plant.outputs, plant.inputs)):
                label = f"u{input} to y{output}" if samples.G[0].size > 1 else plain(plant.name)
                style = {"color": f"C{k}", "label": label}
                pair.add(samples.omega, samples.G[:, output, input], style)
        pair.finish("Plant G")

    def _model_at(self, omega: np.ndarray) -> np.ndarray:
        plant = self._loop.plant
        return plant.spectrum(Timing(plant.dt or 0.0)).fitted.at(omega)[:, 0, 0]

    def _draw_loop(self, pair: GainAndPhase) -> None:
        labels = self.found.tuned.loop_labels

        def add(loop: Loop, style: Style, name: str = "") -> None:
            for j, opened in enumerate(loop.frequency.open_loops(one_at_a_time=True)):
                label = (name if j == 0 else "") if style else labels[j]
                line = {"color": f"C{j}", "label": label, **style}
                pair.add(loop.frequency.omega, opened.L[:, 0, 0], line)

        for loop in self._others:
            add(loop, OTHER_PLANTS)
        if self._baseline is not None:
            add(self._baseline, BASELINE, plain(self.baseline_name))
        add(self._loop, {})
        pair.finish("Loop L")
        pair.gain.axhline(0, **GUIDE)
        bottom, top = pair.phase.get_ylim()
        for level in range(360 * math.ceil((bottom - 180) / 360) + 180, math.floor(top), 360):
            pair.phase.axhline(level, **GUIDE)

    def _draw_sensitivity(self, function: Sensitivity, axes: Axes) -> None:
        axes.set_title(_TITLES[function], fontsize="medium")
        axes.set_ylabel("dB")
        if not self._loop.stable:  # Its sensitivities may look fine, and would only mislead.
            axes.text(0.5, 0.5, "not shown to be stable", ha="center", transform=axes.transAxes)
            return
        lines = [(loop, OTHER_PLANTS) for loop in self._others]
        if self._baseline is not None:
            lines.append((self._baseline, BASELINE))
        for loop, style in [*lines, (self._loop, {})]:
            for j, size in enumerate(loop.frequency.sizes(function) if loop.stable else []):
                line = {"color": f"C{j}", **style}
                self._axis.plot(axes, loop.frequency.omega, decibels(size), line)
        self._draw_worst_plausible(function, axes)
        bottom = max(axes.dataLim.y0, axes.dataLim.y1 - _MOST_DEPTH)
        self._draw_limits(function, axes)
        top = axes.dataLim.y1
        margin = max(0.06 * (top - bottom), 0.5)
        axes.set_ylim(bottom - margin, top + margin)
        if function is Sensitivity.S:
            self._mark_frequencies(axes)

    def _draw_worst_plausible(self, function: Sensitivity, axes: Axes) -> None:
        """Of the plants that a log leaves plausible, to which the limits apply."""
        loop = self.found.loops[self.main]
        spectrum = loop.grids.spectrum
        if spectrum.plausible is None or not loop.stable:
            return
        G = spectrum.plausible.response
        C = loop.controller.feedback(spectrum.points)[:, 0, 0]
        numerators = {"S": 1, "T": C * G, "CS": C, "GS": G}
        worst = np.abs(numerators[function] / (1 + C * G)).max(axis=0)
        style = {"color": "C0", "label": "worst plausible plant", **OTHER_PLANTS, "alpha": 0.6}
        self._axis.plot(axes, spectrum.omega, decibels(worst), style)

    def _draw_limits(self, function: Sensitivity, axes: Axes) -> None:
        omega = np.geomspace(self._axis.low, self._axis.high, _LIMIT_POINTS)
        for spec in self.found.goal.specs:
            is_a_ceiling = (spec.sign < 0) == spec.metric.larger_is_better
            found = spec.metric.bound(spec.limit, omega) if is_a_ceiling else None
            if found is not None and found[0] is function:
                label = f"{plain(spec.metric.label)} {spec.relation} {format_number(spec.limit)}"
                self._axis.plot(axes, omega, decibels(found[1]), _LIMIT | {"label": label})

    def _mark_frequencies(self, axes: Axes) -> None:
        """Those that the goal names, such as the bandwidth."""
        named = {each.label: each for each in self.found.goal.metrics if each.is_frequency}
        for label, metric in named.items():
            value = self._axis.position(metric.value(self._loop))
            axes.axvline(value, label=f"{label} = {format_number(value, 3)}", **GUIDE)
