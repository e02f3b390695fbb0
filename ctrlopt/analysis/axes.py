"""What the plots do alike with their axes: new figures, legends and scales."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Positive costs get a log scale if the largest is more than this many times the smallest.
_LOG_RATIO = 30
# Other costs get a symmetric one if they span this many times the lower quartile of their size.
_SYMLOG_RATIO = 100
# Matplotlib adds margins and ticks beyond the data, which overflow if that is any larger.
_LARGEST_DRAWN = 1e250


def axes_or_new(ax: Axes | None, height: float = 4.0) -> Axes:
    """The axes given, or those of a new figure of this height in inches."""
    if ax is not None:
        return ax
    # pyplot picks a backend and keeps its figures, which a caller with its own axes does not need.
    import matplotlib.pyplot as plt

    _, ax = plt.subplots(figsize=(7, height), layout="constrained")
    return ax


def legend_above(ax: Axes, columns: int) -> None:
    """A legend above the axes, where it hides nothing, if anything has a label."""
    handles, _ = ax.get_legend_handles_labels()
    if not handles:
        return
    ax.legend(
        loc="lower right",  # The upper left corner holds the axis's power of ten.
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        fontsize=9,
        columnspacing=1,
    )


def label_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Name the rows at y = 0, 1, ... from the top down, with room for the first and last."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def drawable(costs: np.ndarray) -> np.ndarray:
    """The costs, cut to a size that an axis can hold. Some penalties are the largest float."""
    return np.clip(costs, -_LARGEST_DRAWN, _LARGEST_DRAWN)


def needs_log_scale(costs: np.ndarray) -> bool:
    """Whether the costs are positive, and a linear scale would flatten the good ones."""
    return bool(0 < _LOG_RATIO * costs.min() < costs.max())


def scale_cost_axis(axis: Axis, costs: np.ndarray) -> None:
    """Make the axis logarithmic if these costs (n,) need that."""
    sizes = np.abs(costs[costs != 0])
    if not len(sizes):
        return
    typical_size = np.quantile(sizes, 0.25)
    if needs_log_scale(costs):
        set_scale(axis, "log")
    elif np.ptp(costs) > _SYMLOG_RATIO * typical_size:
        set_scale(axis, "symlog", linthresh=10 ** np.floor(np.log10(typical_size)))


def set_scale(axis: Axis, scale: str, **options: Any) -> None:
    """`set_xscale` or `set_yscale`, whichever belongs to this axis."""
    ax = axis.axes
    if axis is ax.xaxis:
        ax.set_xscale(scale, **options)
    else:
        ax.set_yscale(scale, **options)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most this many of the rows, evenly spaced, so that a figure stays small and legible."""
    return rows[:: len(rows) // most + 1]
