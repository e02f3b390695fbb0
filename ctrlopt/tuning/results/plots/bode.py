"""Bode plots of a design: the plant, the loop, and the four sensitivities with their limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ctrlopt.analysis.style import plain
from ctrlopt.core.formatting import format_number
from ctrlopt.identify.frf.curve import ResponseCurve
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.results.assessment import Assessment
from ctrlopt.tuning.simulation.interfaces import Timing

from .style import BASELINE, GUIDE, OTHER_PLANTS, Style

_DATA: Style = {"color": "0.6", "linestyle": "", "marker": ".", "markersize": 3, "zorder": 1}
_MODEL: Style = {"color": "C1", "linestyle": "--", "linewidth": 1.1, "zorder": 3}
_LIMIT: Style = {"color": "C3", "linewidth": 1.2}
_UNMEASURED: Style = {"color": "0.93", "zorder": 0}

_TITLES = {
    Sensitivity.S: "Sensitivity S",
    Sensitivity.T: "Complementary sensitivity T",
    Sensitivity.CS: "Noise sensitivity C S",
    Sensitivity.GS: "Load sensitivity G S",
}
# The plots reach this factor beyond the frequencies at which the loop acts, and this one beyond a
# measured band or a resonance.
_BEYOND_LOOP = 15
_BEYOND_PLANT = 1.6
# A dead time's phase is shown down to so many degrees below the highest phase.
_MOST_PHASE = 600
# A sensitivity is shown down to so many dB below its peak.
_MOST_DEPTH = 60
_MOST_DOTS = 4000
# An axis that spans less than this ratio has ticks at 2 and 5 too.
_NARROW_RANGE = 150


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
        self._draw_plant(*grid[:, 0])
        self._draw_loop(*grid[:, 1])
        for function, axes in zip(_TITLES, grid[:, 2:].T.flat, strict=True):
            self._draw_sensitivity(function, axes)
        low, high = self._range
        first, last = self._loop.plant.band
        for axes in grid.flat:
            axes.set(xscale="log", xlim=(low / self._unit, high / self._unit))
            axes.xaxis.set_minor_formatter(NullFormatter())
            if high / low < _NARROW_RANGE:
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.xaxis.set_major_formatter("{x:g}")
            axes.grid(alpha=0.25)
            if self._loop.plant.is_measured:
                axes.axvspan(low / self._unit, first / self._unit, **_UNMEASURED)
                axes.axvspan(last / self._unit, high / self._unit, **_UNMEASURED)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize="x-small")
        for axes in grid[1]:
            axes.set_xlabel(f"frequency, {'rad/s' if self._unit == 1 else 'Hz'}")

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
    def _unit(self) -> float:
        """That of the axis, in radians per unit of time."""
        return math.tau if any(loop.plant.in_hz for loop in self.found.loops) else 1.0

    @cached_property
    def _range(self) -> tuple[float, float]:
        loop = self._loop
        slow, fast = loop.frequency.speeds
        low = min(slow, fast) / _BEYOND_LOOP
        high = max(slow, fast) * _BEYOND_LOOP
        if loop.plant.is_measured:
            low = loop.plant.band[0] / _BEYOND_PLANT
            high = loop.plant.band[1] * _BEYOND_PLANT
        elif len(resonances := loop.plant.poles.imag[loop.plant.poles.imag > low]):
            high = max(high, _BEYOND_PLANT * resonances.max())
        high = min(high, loop.frequency.omega[-1])
        return min(low, high / _BEYOND_LOOP), high

    def _draw_plant(self, gain: Axes, phase: Axes) -> None:
        pair = _GainAndPhase(gain, phase, self._range, self._unit)
        for loop in self._others:
            samples = loop.frequency.samples
            pair.add(samples.omega, samples.G[:, 0, 0], {"color": "C0", **OTHER_PLANTS})
        plant = self._loop.plant
        if plant.measured is not None:
            self._draw_measured(pair, plant.measured)
        else:
            samples = self._loop.frequency.samples
            for k, (output, input) in enumerate(np.ndindex(plant.outputs, plant.inputs)):
                label = f"u{input} to y{output}" if samples.G[0].size > 1 else plain(plant.name)
                pair.add(
                    samples.omega, samples.G[:, output, input], {"color": f"C{k}", "label": label}
                )
        pair.finish("Plant G")

    def _draw_measured(self, pair: _GainAndPhase, curve: ResponseCurve) -> None:
        plant = self._loop.plant
        spectrum = plant.spectrum(Timing(plant.dt or 0.0), density=2)
        omega = spectrum.omega
        omega = omega[(curve.band[0] <= omega) & (omega <= curve.band[1])]
        smooth = curve.at(omega)
        phases = pair.add(omega, smooth, {"color": "C0", "linewidth": 1, "label": "smoothed"})
        centres, radii = curve.disks(omega)
        least = np.maximum(np.abs(centres) - radii, np.abs(smooth) / 10)
        edges = _decibels(least), _decibels(np.abs(centres) + radii)
        pair.gain.fill_between(omega / self._unit, *edges, color="C0", alpha=0.2, linewidth=0)
        dots = slice(None, None, math.ceil(len(curve.data.omega) / _MOST_DOTS))
        measured = curve.data.omega[dots]
        style = {**_DATA, "label": "measured"}
        pair.add(measured, curve.data.response[dots], style, np.interp(measured, omega, phases))
        if self.shows_model:
            model = spectrum.fitted.at(omega)[:, 0, 0]
            pair.add(omega, model, {**_MODEL, "label": "fitted model"}, phases)

    def _draw_loop(self, gain: Axes, phase: Axes) -> None:
        pair = _GainAndPhase(gain, phase, self._range, self._unit)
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
        gain.axhline(0, **GUIDE)
        bottom, top = phase.get_ylim()
        for level in range(360 * math.ceil((bottom - 180) / 360) + 180, math.floor(top), 360):
            phase.axhline(level, **GUIDE)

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
                omega = loop.frequency.omega
                shown = _within(omega, self._range)
                line = {"color": f"C{j}", **style}
                axes.plot(omega[shown] / self._unit, _decibels(size[shown]), **line)
        self._draw_limits(function, axes)
        bottom, top = axes.dataLim.intervaly
        bottom = max(bottom, top - _MOST_DEPTH)
        margin = max(0.06 * (top - bottom), 0.5)
        axes.set_ylim(bottom - margin, top + margin)
        if function is Sensitivity.S:
            self._mark_frequencies(axes)

    def _draw_limits(self, function: Sensitivity, axes: Axes) -> None:
        omega = np.geomspace(*self._range, 600)
        for spec in self.found.goal.specs:
            is_a_ceiling = (spec.sign < 0) == spec.metric.larger_is_better
            found = spec.metric.bound(spec.limit, omega) if is_a_ceiling else None
            if found is not None and found[0] is function:
                label = plain(f"{spec.metric.label} {spec.relation} {format_number(spec.limit)}")
                axes.plot(omega / self._unit, _decibels(found[1]), label=label, **_LIMIT)

    def _mark_frequencies(self, axes: Axes) -> None:
        """Those that the goal names, such as the bandwidth."""
        named = {each.label: each for each in self.found.goal.metrics if each.is_frequency}
        for label, metric in named.items():
            value = metric.value(self._loop) / self._unit
            axes.axvline(value, label=f"{label} = {format_number(value, 3)}", **GUIDE)


@dataclass(frozen=True)
class _GainAndPhase:
    """Two axes, one above the other, for the frequencies in a range."""

    gain: Axes
    phase: Axes
    shown: tuple[float, float]
    unit: float

    def add(
        self, omega: np.ndarray, response: np.ndarray, style: Style, near: np.ndarray | None = None
    ) -> np.ndarray:
        """Draw a response, and give its phase in degrees. That is unwrapped, or else near these."""
        degrees = np.angle(response, deg=True)
        if near is None:
            near = np.unwrap(degrees, period=360)
            # The first point lies on an asymptote, where a slope of -1 comes with -90°.
            slope = np.diff(_decibels(response[:2])) / np.diff(_decibels(omega[:2]))
            near -= 360 * np.round((near[0] - np.nan_to_num(90 * slope) + 45) / 360)
        degrees -= 360 * np.round((degrees - near) / 360)
        shown = _within(omega, self.shown)
        self.gain.plot(omega[shown] / self.unit, _decibels(response[shown]), **style)
        unlabelled: Style = {**style, "label": ""}
        self.phase.plot(omega[shown] / self.unit, degrees[shown], **unlabelled)
        return degrees

    def finish(self, title: str) -> None:
        self.gain.set_title(title, fontsize="medium")
        self.gain.set_ylabel("gain, dB")
        self.phase.set_ylabel("phase, degrees")
        bottom, top = self.phase.get_ylim()
        self.phase.set_ylim(
            max(bottom, self.phase.dataLim.y1 - _MOST_PHASE), min(top, self.phase.dataLim.y1 + 30)
        )
        self.phase.yaxis.set_major_locator(MaxNLocator(6, steps=[1.5, 3, 4.5, 9]))


def _within(omega: np.ndarray, ends: tuple[float, float]) -> slice:
    """With a point beyond each end, so that a line reaches the frame."""
    first, last = np.searchsorted(omega, ends)
    return slice(max(first - 1, 0), last + 1)


def _decibels(values: np.ndarray) -> np.ndarray:
    """NaN, which is not drawn, for 0 and for infinity."""
    sizes = np.abs(values)
    return 20 * np.log10(np.where((sizes > 0) & np.isfinite(sizes), sizes, np.nan))
