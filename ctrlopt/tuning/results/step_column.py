"""The output over the control signal, for one step of a design's plot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ctrlopt.analysis.style import plain
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Stimulus

Style = dict[str, Any]
_BAND: Style = {"color": "C0", "alpha": 0.2, "linewidth": 0}
_BAND_POINTS = 1000


@dataclass(frozen=True)
class StepColumn:
    """The axes of y and of u for one step, shown from `start`, at rest, up to `end`."""

    upper: Axes
    lower: Axes
    stimulus: Stimulus
    start: float
    end: float
    from_rest: bool
    held: bool

    def add(self, response: Response, label: str, style: Style) -> None:
        y0 = response.r - self.stimulus.setpoint
        self._draw(self.upper, "y", response.t, response.y, y0, label, style)
        if self.held:
            style = style | {"drawstyle": "steps-post"}
        self._draw(self.lower, "u", response.t, response.controls, response.u0, label, style)

    def add_band(self, responses: list[Response]) -> None:
        """Shade the range of y and of u over these responses."""
        if not responses:
            return
        t = np.linspace(0, self.end, _BAND_POINTS)
        outputs = [(each.y, each.r - self.stimulus.setpoint) for each in responses]
        controls = [(each.controls, each.u0) for each in responses]
        for axes, signals in ((self.upper, outputs), (self.lower, controls)):
            curves = [
                np.interp(t, each.t, np.ravel(signal - at_rest if self.from_rest else signal))
                for each, (signal, at_rest) in zip(responses, signals, strict=True)
            ]
            low, high = np.min(curves, axis=0), np.max(curves, axis=0)
            axes.fill_between(t, low, high, label="plausible plants", **_BAND)

    def _draw(
        self,
        axes: Axes,
        symbol: str,
        t: np.ndarray,
        signal: np.ndarray,
        at_rest: np.ndarray,
        label: str,
        style: Style,
    ) -> None:
        shown = slice(0, np.searchsorted(t, self.end) + 1)
        channels = signal.reshape(len(t), -1)[shown]
        count = channels.shape[1]
        times = np.append([self.start, 0], t[shown])
        channels = np.vstack([np.broadcast_to(at_rest, (2, count)), channels])
        if self.from_rest:
            channels = channels - at_rest
        labels = [plain(label)] + [""] * (count - 1)
        if count > 1 and label and "color" not in style:  # Each channel has a colour to explain.
            labels = [f"{symbol}{k}" for k in range(count)]
        for k, values in enumerate(channels.T):
            finite = np.where(np.isfinite(values), values, np.nan)
            coloured: Style = {"color": f"C{k}", **style}
            axes.plot(times, finite, label=labels[k], **coloured)
