"""One step's output and control signal, and how much of their time to show."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from ctrlopt.analysis.style import plain
from ctrlopt.identify.frf.plots import Style
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Stimulus

_BAND: Style = {"color": "C0", "alpha": 0.2, "linewidth": 0}

# A change of less than this share of the largest cannot be seen.
_VISIBLE = 0.01
# If this share of the output's travel lies within that share of the plot, later time is drawn
# logarithmically, and the time before takes the room of so many decades.
_EARLY_TRAVEL = 0.4
_SQUEEZED = 0.01
LINEAR_DECADES = 2
# The usual range of a signal is read at this many even times.
_PROBES = 1000
# An unstable response is shown until it has grown by this factor.
_PLAIN_GROWTH = 20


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
        # The transitions of a schedule have steps of their own sizes.
        y0 = response.r - self.stimulus.setpoint * (response.step / self.stimulus.size)
        self._draw(self.upper, "y", response.t, response.y, y0, label, style)
        if self.held:
            style = style | {"drawstyle": "steps-post"}
        self._draw(self.lower, "u", response.t, response.controls, response.u0, label, style)

    def add_band(self, responses: list[Response]) -> None:
        """Shade the range of y and of u over these responses."""
        if not responses:
            return
        t = np.linspace(0, self.end, _PROBES)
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


def end_of_motion(response: Response) -> float:
    """A little past the time at which nothing visible happens any more."""
    if response.ending is not Ending.AT_REST:
        return min(response.span, response.t[-1])
    left = np.abs(response.errors - response.errors[-1]).max(axis=1)
    moving = np.flatnonzero(left > _VISIBLE * left.max())
    return min(1.3 * response.t[moving[-1] + 1], response.t[-1]) if len(moving) else response.t[-1]


def end_of_linear_axis(response: Response, end: float) -> float:
    """The end of the plot, or a power of ten if the output's early travel would be squeezed."""
    if response.ending is not Ending.AT_REST:
        return end
    travel = np.cumsum(np.abs(np.diff(response.errors, axis=0)).sum(axis=1))
    early = response.t[1 + np.searchsorted(travel, _EARLY_TRAVEL * travel[-1])]
    if not 0 < early < _SQUEEZED * end:
        return end
    return 10.0 ** math.ceil(math.log10(2 * early))


def end_of_plain_growth(response: Response) -> float | None:
    """When a response that never rests has far outgrown the first twentieth of its span."""
    size = np.abs(response.errors).max(axis=1)
    early = np.nanmax(size[: max(int(np.searchsorted(response.t, response.span / 20)), 2)])
    grown = np.flatnonzero(~(size < _PLAIN_GROWTH * early))
    return response.t[grown[0]] if early and len(grown) else None


def leave_out_impulses(axes: Axes, response: Response, end: float) -> None:
    """Scale u without the impulses of an ideal derivative, which would flatten the rest."""
    rows = np.searchsorted(response.t, np.linspace(0, min(end, response.t[-1]), _PROBES)[1:])
    after_first = response.controls[rows]
    low, high = np.nanpercentile(np.vstack([after_first, response.controls[-1]]), [1, 99])
    low = min(low, np.min(response.u0))
    high = max(high, np.max(response.u0))
    if high > low:
        margin = 0.3 * (high - low)
        axes.set_ylim(low - margin, high + margin)
