"""Gain and phase over frequency, for any response and for a measured curve."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MultipleLocator, NullFormatter

from .curve import ResponseCurve

Style = dict[str, Any]
Responder = Callable[[np.ndarray], np.ndarray]
_DATA: Style = {"color": "0.6", "linestyle": "", "marker": ".", "markersize": 3, "zorder": 1}
_SMOOTHED: Style = {"color": "C0", "linewidth": 1}
_DISKS: Style = {"color": "C0", "alpha": 0.2, "linewidth": 0}
_MODEL: Style = {"color": "C1", "linestyle": "--", "linewidth": 1.1, "zorder": 3}

# A plot reaches this factor beyond a measured band.
BEYOND_BAND = 1.6
# A dead time's phase is shown down to so many degrees below the highest phase.
_MOST_PHASE = 600
# A gain is shown down to so many dB below the highest. Sampling can put a zero at the end.
_MOST_DECIBELS = 160
_PHASE_STEPS = (5, 15, 45, 90, 180)
_PHASE_TICKS = 5
_MOST_DOTS = 4000
_CURVE_POINTS = 1500
# A disk that holds 0 is shaded down to this share of the gain.
_LEAST_SHADED = 0.1
# An axis that spans less than this ratio has ticks at 2 and 5 too.
_NARROW_RANGE = 150


@dataclass(frozen=True)
class FrequencyAxis:
    """From `low` to `high`, in radians per unit of time, whatever unit it shows."""

    low: float
    high: float
    in_hz: bool

    def position(self, omega: Any) -> Any:
        return omega / math.tau if self.in_hz else omega

    def plot(self, axes: Axes, omega: np.ndarray, values: np.ndarray, style: Style) -> None:
        """With one point beyond each end, so that the others do not count in the scale."""
        first, last = np.searchsorted(omega, [self.low, self.high])
        shown = slice(max(first - 1, 0), last + 1)
        axes.plot(self.position(omega[shown]), values[shown], **style)

    def finish(self, grid: np.ndarray, band: tuple[float, float]) -> None:
        """Scale and label two rows of axes, and shade what lies outside the band."""
        for axes in grid.flat:
            axes.set(xscale="log", xlim=self.position(np.array([self.low, self.high])))
            axes.xaxis.set_minor_formatter(NullFormatter())
            if self.high / self.low < _NARROW_RANGE:
                axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
                axes.xaxis.set_major_formatter("{x:g}")
            axes.grid(alpha=0.25)
            for start, end in ((self.low, band[0]), (band[1], self.high)):
                if start < end:
                    axes.axvspan(self.position(start), self.position(end), color="0.93", zorder=0)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(fontsize="x-small")
        for axes in grid[1]:
            axes.set_xlabel(f"frequency, {'Hz' if self.in_hz else 'rad/s'}")


@dataclass(frozen=True)
class GainAndPhase:
    """Two axes, one above the other."""

    gain: Axes
    phase: Axes
    axis: FrequencyAxis

    def add(
        self, omega: np.ndarray, response: np.ndarray, style: Style, near: np.ndarray | None = None
    ) -> np.ndarray:
        """Draw a response, and give its phase in degrees. That is unwrapped, or else near these."""
        degrees = np.angle(response, deg=True)
        if near is None:
            near = np.unwrap(degrees, period=360)
            # The first point lies on an asymptote, where a slope of -1 comes with -90°.
            slope = np.diff(decibels(response[:2])) / np.diff(decibels(omega[:2]))
            near -= 360 * np.round((near[0] - np.nan_to_num(90 * slope) + 45) / 360)
        degrees -= 360 * np.round((degrees - near) / 360)
        self.axis.plot(self.gain, omega, decibels(response), style)
        self.axis.plot(self.phase, omega, degrees, style | {"label": ""})
        return degrees

    def add_range(
        self, omega: np.ndarray, nominal: np.ndarray, others: np.ndarray, style: Style
    ) -> None:
        """Shade the range of the rows of `others`, around a response that is drawn too."""
        degrees = self.add(omega, nominal, style)
        phases = degrees + np.degrees(np.unwrap(np.angle(others / nominal)))
        shown = (self.axis.low <= omega) & (omega <= self.axis.high)
        for axes, values in ((self.gain, decibels(others)), (self.phase, phases)):
            edges = np.min(values[:, shown], axis=0), np.max(values[:, shown], axis=0)
            label = "plausible plants" if axes is self.gain else ""
            axes.fill_between(self.axis.position(omega[shown]), *edges, label=label, **_DISKS)

    def add_measured(self, curve: ResponseCurve, model: Responder | None) -> None:
        """The data, the smoothed curve with its disks, and a model of it."""
        omega = np.union1d(np.geomspace(*curve.band, _CURVE_POINTS), curve.knots)
        smooth = curve.at(omega)
        near = np.degrees(curve.log_at(omega).imag)
        near -= 360 * round((math.degrees(curve.low.phase) + 90 * curve.integrators + 45) / 360)
        self.add(omega, smooth, _SMOOTHED | {"label": "smoothed"}, near)
        centres, radii = curve.disks(omega)
        least = np.maximum(np.abs(centres) - radii, _LEAST_SHADED * np.abs(smooth))
        edges = decibels(least), decibels(np.abs(centres) + radii)
        self.gain.fill_between(self.axis.position(omega), *edges, label="uncertainty", **_DISKS)
        dots = slice(None, None, math.ceil(len(curve.data.omega) / _MOST_DOTS))
        measured = curve.data.omega[dots]
        style = _DATA | {"label": "measured"}
        self.add(measured, curve.data.response[dots], style, np.interp(measured, omega, near))
        if model is not None:
            self.add(omega, model(omega), _MODEL | {"label": "fitted model"}, near)

    def finish(self, title: str) -> None:
        self.gain.set_title(title, fontsize="medium")
        self.gain.set_ylabel("gain, dB")
        self.phase.set_ylabel("phase, degrees")
        least, most = self.gain.dataLim.intervaly
        if most - least > _MOST_DECIBELS:
            self.gain.set_ylim(most - _MOST_DECIBELS, most + 0.05 * _MOST_DECIBELS)
        bottom, top = self.phase.dataLim.intervaly
        bottom = max(bottom, top - _MOST_PHASE)
        margin = max(0.05 * (top - bottom), 5)
        self.phase.set_ylim(bottom - margin, top + margin)
        step = next(step for step in _PHASE_STEPS if top - bottom <= _PHASE_TICKS * step)
        self.phase.yaxis.set_major_locator(MultipleLocator(step))


def plot_curve(curve: ResponseCurve, model: Responder | None, figure: Figure | None) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    grid = figure.subplots(2, 1, sharex=True, squeeze=False)
    low, high = curve.band
    axis = FrequencyAxis(low / BEYOND_BAND, high * BEYOND_BAND, curve.data.in_hz)
    pair = GainAndPhase(grid[0, 0], grid[1, 0], axis)
    pair.add_measured(curve, model)
    pair.finish("Measured response")
    axis.finish(grid, curve.band)
    return figure


def decibels(values: np.ndarray) -> np.ndarray:
    """NaN, which is not drawn, for 0 and for infinity."""
    sizes = np.abs(values)
    return 20 * np.log10(np.where((sizes > 0) & np.isfinite(sizes), sizes, np.nan))
