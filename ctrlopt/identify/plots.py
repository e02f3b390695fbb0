"""A fitted model beside its logs."""

from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from ctrlopt.analysis.style import BLUE, GREY, ORANGE, RED, plain
from ctrlopt.core.formatting import format_number

from .experiment import Experiment
from .model import IdentifiedModel

Canvas = TypeVar("Canvas", bound=FigureBase)

FIGURE_SIZE = (8, 6)
# More samples than this would only cover each other.
_MAX_DRAWN = 5_000
# Two standard deviations either side of zero hold 95 % of normal noise.
_NOISE_BAND = 2


def draw_fit(figure: Canvas, model: IdentifiedModel) -> Canvas:
    """Draw three panels: the measurement with the model, the model's errors, and the input.

    The errors lie on the band that the sensor's noise alone would fill. Several logs follow each
    other along the time axis.
    """
    panels = figure.subplots(3, sharex=True, height_ratios=[3, 1, 1.7])
    output_axes, error_axes, input_axes = panels
    log = model.experiments[0].log
    start = log.start
    for experiment, predicted in zip(model.experiments, model.predictions, strict=True):
        if start != log.start:
            for axes in panels:
                axes.axvline(start, color=GREY, linewidth=0.8)
        _draw_log(panels, experiment, predicted, start)
        start += experiment.log.t[-1]

    quality = model.quality
    verdict = f"{quality.verdict} fit, R² = {format_number(quality.agreement.explained)}"
    output_axes.set_title(f"{model.formula}\n{verdict}", fontsize="medium")
    output_axes.set_ylabel(plain(log.columns["measurement"]))
    lines = {line.get_label(): line for line in output_axes.get_legend_handles_labels()[0]}
    output_axes.legend(handles=list(lines.values()), fontsize="small")
    band = _NOISE_BAND * model.knowledge.noise
    error_axes.axhspan(-band, band, color=BLUE, alpha=0.15, linewidth=0)
    error_axes.set_ylabel("error")
    input_axes.set(xlabel="time, s", ylabel=plain(log.columns["control"]))
    figure.align_ylabels(panels)
    return figure


def _draw_log(
    panels: list[Axes], experiment: Experiment, predicted: np.ndarray, start: float
) -> None:
    output_axes, error_axes, input_axes = panels
    log = experiment.log
    t = log.t + start
    every = 1 + len(t) // _MAX_DRAWN
    used = np.flatnonzero(experiment.usable)[::every]
    glitches = np.flatnonzero(log.usable & ~experiment.usable)[:_MAX_DRAWN]

    output_axes.plot(t[used], log.y[used], ".", markersize=3, color=GREY, label="measured")
    output_axes.plot(t[::every], predicted[::every], color=BLUE, linewidth=2, label="model")
    if experiment.closed_loop and "setpoint" in log.signals:
        setpoint = log.signals["setpoint"][::every]
        output_axes.step(t[::every], setpoint, "k:", where="post", linewidth=0.9, label="set-point")
    if len(glitches):
        # A dropout to zero would flatten the plot, so it is drawn at the edge.
        shown = np.clip(log.y[glitches], log.y[used].min(), log.y[used].max())
        output_axes.plot(t[glitches], shown, "x", markersize=4, color=RED, label="left out")
    error_axes.plot(t[used], (log.y - predicted)[used], ".", markersize=2, color=GREY)
    input_axes.step(t[::every], experiment.u[::every], where="post", color=ORANGE)
