"""The picture of a front."""

from __future__ import annotations

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ctrlopt.analysis.style import BLUE, GREY, RED, plain

_PANEL_INCHES = 4.2
# The axes reach this share of the front's width beyond it. An unstable loop would flatten it.
_MARGINS = np.array([-0.08, 0.5])


def draw_front(
    front: pd.DataFrame, objectives: pd.DataFrame, feasible: np.ndarray, figure: Figure | None
) -> Figure:
    pairs = list(combinations(objectives, 2))
    if figure is None:
        from matplotlib import pyplot

        size = _PANEL_INCHES * (len(pairs) + 0.5), _PANEL_INCHES
        figure = pyplot.figure(figsize=size, layout="constrained")
    others = {"other trials": (feasible, ".", GREY), "miss a constraint": (~feasible, "x", RED)}
    for index, (x, y) in enumerate(pairs):
        ax = figure.add_subplot(1, len(pairs), index + 1)
        for label, (rows, marker, colour) in others.items():
            if rows.any():
                ax.plot(objectives[x][rows], objectives[y][rows], marker, color=colour, label=label)
        errors = {"xerr": front.get(f"stderr:{x}"), "yerr": front.get(f"stderr:{y}")}
        ax.errorbar(front[x], front[y], **errors, fmt="o", ms=5, color=BLUE, lw=1, label="front")
        if len(pairs) == 1:
            ax.step(front[x], front[y], where="post", color=BLUE, lw=0.8)
        ax.set(xlabel=plain(x), ylabel=plain(y), xlim=_view(front[x]), ylim=_view(front[y]))
    if pairs:
        figure.legend(
            *figure.axes[0].get_legend_handles_labels(),
            ncols=3,
            frameon=False,
            loc="outside upper center",
        )
    return figure


def _view(values: pd.Series) -> tuple[float, ...] | None:
    """None leaves the choice to Matplotlib."""
    if values.nunique() < 2:
        return None
    ends = np.array([values.min(), values.max()])
    return tuple(ends + _MARGINS * np.ptp(ends))
