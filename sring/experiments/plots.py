"""The distribution of the waits under each policy."""

from __future__ import annotations

import math
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctrlopt.analysis.style import BLUE, CHARCOAL, GREEN, GREY, ORANGE, RED, plain

if TYPE_CHECKING:
    from pandas import DataFrame

# Colours and dashes change together, so that a print in grey can still be read.
_COLOURS = (BLUE, ORANGE, GREEN, RED, CHARCOAL, GREY)
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_INCHES_A_PATTERN = 3.6
_LEAST_WIDTH_INCHES = 6.5
_HEIGHT_INCHES = 5.6
_MAX_BINS = 40
# The histogram ends here, so that a few very long waits do not squeeze it. The tail has them all.
_HISTOGRAM_QUANTILE = 0.995
_MARKED_TAIL_SHARE = 0.05


def draw_waits(waits: DataFrame, lap: int, figure: Figure | None = None) -> Figure:
    """For a table from `Ring.waits`: a column a traffic pattern, with the histogram and the tail.

    Args:
        lap: The number of sites. Nearly all waits are multiples of it, and so are the bins.
    """
    if waits.empty:
        raise ValueError("Nobody arrives on these days, so there are no waits to plot.")
    if figure is None:
        import matplotlib.pyplot as plt

        figure = plt.figure()
    patterns = list(waits.groupby("traffic", sort=False)) if "traffic" in waits else [("", waits)]
    width = max(_INCHES_A_PATTERN * len(patterns), _LEAST_WIDTH_INCHES)
    figure.set_size_inches(width, _HEIGHT_INCHES)
    figure.set_layout_engine("constrained")
    axes = figure.subplots(2, len(patterns), squeeze=False, sharex="row", sharey="row")
    edges = _bin_edges(waits, lap)
    for (name, table), (histogram, tail) in zip(patterns, axes.T, strict=True):
        _draw_pattern(table, edges, histogram, tail)
        histogram.set_title(plain(name))
    axes[0, 0].set_ylabel("share of passengers")
    axes[1, 0].set_ylabel("share who wait longer")
    labels = [plain(name) for name in waits["policy"].unique()]
    axes[0, -1].legend(axes[0, -1].patches, labels, frameon=False)
    return figure


def _bin_edges(waits: DataFrame, lap: int) -> np.ndarray:
    laps_shown = waits["wait"].quantile(_HISTOGRAM_QUANTILE) // lap + 1
    laps_a_bin = math.ceil(laps_shown / _MAX_BINS)
    bins = math.ceil(laps_shown / laps_a_bin)
    return lap * laps_a_bin * np.arange(bins + 1)


def _draw_pattern(table: DataFrame, edges: np.ndarray, histogram: Axes, tail: Axes) -> None:
    bin_width = edges[1]
    bins = len(edges) - 1
    by_policy = table.groupby("policy", sort=False)["wait"]
    for (_, column), colour, dashes in zip(by_policy, cycle(_COLOURS), cycle(_DASHES)):
        waits = column.to_numpy()
        style: dict[str, Any] = {"color": colour, "linestyle": dashes, "linewidth": 1.5}
        counts = np.bincount(waits // bin_width, minlength=bins)[:bins]
        histogram.stairs(counts / len(waits), edges, **style)
        values, repeats = np.unique(waits, return_counts=True)
        share_longer = (len(waits) - repeats.cumsum()) / len(waits)
        tail.step(np.r_[0, values], np.r_[1, share_longer], where="post", **style)

    histogram.set(xlabel=f"wait in steps, in bins of {bin_width}", xlim=(0, edges[-1]))
    histogram.yaxis.set_major_formatter(_percent)
    tail.set(xlabel="wait in steps", yscale="log")
    tail.set_xmargin(0)
    tail.yaxis.set_major_formatter(_percent)
    tail.axhline(_MARKED_TAIL_SHARE, color=GREY, linewidth=0.6, zorder=0)
    tail.text(
        1,
        _MARKED_TAIL_SHARE,
        "p95 ",
        color=GREY,
        ha="right",
        va="bottom",
        transform=tail.get_yaxis_transform(),
    )
    for ax in (histogram, tail):
        ax.spines[["top", "right"]].set_visible(False)


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g} %"
