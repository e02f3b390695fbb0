"""The drawing of an importance analysis. `ctrlopt.plots` offers these to users."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ctrlopt.analysis.axes import (
    axes_or_new,
    label_rows,
    legend_above,
    needs_log_scale,
    scale_cost_axis,
    set_scale,
    thinned,
)
from ctrlopt.analysis.style import BLUE, CHARCOAL, GREEN, GREY, ORANGE, RED, plain
from ctrlopt.core.parameters import Choice, Parameter, Real

from .surface import CostGrid, ResponseSurface
from .text import format_share

# --- Constants of the plots ---
MAX_BARS = 20
# The axis of the bars ends here at the latest, so that one huge error bar does not flatten them.
_MAX_SHARE = 1.5
# A parameter with at most this many values is drawn as points or cells, since a line would
# suggest values between them.
_MAX_DISCRETE_LEVELS = 20
_CONTOUR_LEVELS = 14
# Ground without a surface: unexplored, and failing.
_MASK = "#dcd8d0"
_FAILURE_MASK = "#f2c9c4"
# In points. Lines this wide, at neighbouring values of a profile, merge into a band.
_MASK_LINE_WIDTH = 5
# More trials of one kind would hide the contours.
_MAX_MARKERS = 300
# Options with more characters than this in all are slanted, so that they do not overlap.
_MAX_UNSLANTED_LENGTH = 24
# More would overlap even then, so only every second or third option is named.
_MAX_OPTION_LABELS = 12


def draw_placeholder(ax: Axes | None) -> Axes:
    """In place of a plot for which there is no model."""
    ax = axes_or_new(ax)
    ax.text(0.5, 0.5, "too little information", ha="center", color=GREY, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def draw_bars(
    ranked: pd.DataFrame, reliable: bool, scope: str, ax: Axes | None, top: int = MAX_BARS
) -> Axes:
    """Two bars for each of the first rows of `Importance.table`, in the order of rank."""
    if ranked["sobol"].isna().all():
        return draw_placeholder(ax)
    ax = axes_or_new(ax)
    shown = ranked.iloc[:top]
    positions = np.arange(len(shown))

    def draw_measure(column: str, offset: float, colour: str, label: str) -> None:
        ax.barh(
            positions + offset,
            shown[column],
            height=0.38,
            xerr=shown[f"{column}_std"],
            error_kw={"lw": 1, "ecolor": CHARCOAL},
            color=colour,
            alpha=1 if reliable else 0.35,
            label=label,
        )

    draw_measure("sobol", -0.2, BLUE, "total Sobol index")
    draw_measure("permutation", 0.2, ORANGE, "permutation, held out")
    ax.set_xlabel(f"share of the variance\n{scope}")
    ax.set_xlim(0, min(ax.get_xlim()[1], _MAX_SHARE))
    label_rows(ax, [plain(name) for name in shown.index])
    legend_above(ax, columns=2)
    return ax


def draw_profile(
    surface: ResponseSurface, name: str, acceptable: pd.Series, ax: Axes | None, *, titled: bool
) -> Axes:
    """The surrogate along one parameter. `acceptable` is its row of `Importance.ranges`."""
    ax = axes_or_new(ax)
    kind = surface.survey.region.space.parameters[name]
    profile = surface.profile(name)
    if _is_drawn_discrete(kind):
        errors = [profile.mean - profile.low, profile.high - profile.mean]
        ax.errorbar(profile.codes, profile.mean, errors, fmt="o", color=BLUE)
    else:
        ax.plot(profile.codes, profile.mean, color=BLUE, lw=2)
        ax.fill_between(profile.codes, profile.low, profile.high, color=BLUE, alpha=0.15, lw=0)
    if np.isfinite(acceptable["lower"]):
        ends = np.clip([acceptable["lower"], acceptable["upper"]], *profile.codes[[0, -1]])
        ax.axvspan(*ends, color=GREEN, alpha=0.15, lw=0)
    for code in profile.codes[np.isnan(profile.mean)]:
        ax.axvline(code, color=_MASK, lw=_MASK_LINE_WIDTH, zorder=0)
    ax.axvline(surface.best_code(name), color=ORANGE, lw=1.2)
    _set_parameter_axis(ax.xaxis, name, kind)
    if surface.transform.name != "none" and not (profile.low <= 0).any():
        scale_cost_axis(ax.yaxis, profile.mean[np.isfinite(profile.mean)])
    if titled:
        ax.set_title(surface.scope, size="medium")
    ax.set_ylabel(plain(surface.of))
    return ax


def draw_contours(surface: ResponseSurface, x: str, y: str, ax: Axes | None) -> Axes:
    """The surrogate over two parameters, with the region's trials and the best point."""
    ax = axes_or_new(ax)
    x_kind = surface.survey.region.space.parameters[x]
    y_kind = surface.survey.region.space.parameters[y]
    as_cells = _is_drawn_discrete(x_kind) or _is_drawn_discrete(y_kind)
    grid = surface.grid(x, y)
    _show_masks(ax, grid)
    if np.isfinite(grid.costs).any():
        _fill_with_costs(ax, surface, grid, as_cells)
    _mark_trials(ax, surface, x, y)
    best = surface.best_code(x), surface.best_code(y)
    ax.plot(*best, "*", ms=15, color=ORANGE, mec=CHARCOAL, mew=0.6, clip_on=False, label="best")
    legend_above(ax, columns=6)
    _set_parameter_axis(ax.xaxis, x, x_kind)
    _set_parameter_axis(ax.yaxis, y, y_kind)
    ax.set_xlabel(f"{plain(x)}\n{surface.scope}")
    if not as_cells:  # The mask's cells reach half a step past the contours, and would frame them.
        ax.set(xlim=grid.x_codes[0, [0, -1]], ylim=grid.y_codes[[0, -1], 0])
    return ax


def draw_held_out(surface: ResponseSurface, ax: Axes | None) -> Axes:
    """Held-out predictions against observations, on the scale at which R² is measured."""
    ax = axes_or_new(ax)
    fit = surface.fit
    observed = fit.values[fit.sample.inside]
    predicted = fit.held_out[fit.sample.inside]
    quantity = plain(surface.of)
    if surface.transform.name == "none":
        observed = surface.transform.inverse(observed)
        predicted = surface.transform.inverse(predicted)
    else:
        quantity += f" ({surface.transform.name})"
    ax.scatter(observed, predicted, s=14, color=BLUE, alpha=0.6, lw=0)
    diagonal = [observed.min(), observed.max()]
    ax.plot(diagonal, diagonal, color=GREY, lw=1)
    ax.set(xlabel=f"observed {quantity}", ylabel="predicted, held out")
    r2 = format_share(fit.r2, fit.r2_std)
    ax.set_title(f"{plain(surface.surrogate)}: R² = {r2}\n{surface.scope}", size="medium")
    return ax


def _is_drawn_discrete(kind: Parameter) -> bool:
    return isinstance(kind, Choice) or kind.levels <= _MAX_DISCRETE_LEVELS


def _show_masks(ax: Axes, grid: CostGrid) -> None:
    """Flat colours under the surface, which show wherever it is not drawn."""
    colours = ListedColormap([_MASK, _FAILURE_MASK])
    masks = (grid.x_codes, grid.y_codes, grid.fails)
    ax.pcolormesh(*masks, cmap=colours, vmin=0, vmax=1, shading="nearest", rasterized=True)
    if (np.isnan(grid.costs) & ~grid.fails).any():
        ax.fill([], [], color=_MASK, label="unexplored")
    if grid.fails.any():
        ax.fill([], [], color=_FAILURE_MASK, label="fails")


def _fill_with_costs(ax: Axes, surface: ResponseSurface, grid: CostGrid, as_cells: bool) -> None:
    colours: dict[str, Any] = {"cmap": "Blues_r"}
    levels: int | np.ndarray = _CONTOUR_LEVELS
    tick_format = None
    shown = grid.costs[np.isfinite(grid.costs)]
    surface_arrays = (grid.x_codes, grid.y_codes, np.ma.masked_invalid(grid.costs))
    if surface.transform.name != "none" and needs_log_scale(shown):
        colours["norm"] = LogNorm()
        levels = np.geomspace(shown.min(), shown.max(), _CONTOUR_LEVELS + 1)
        tick_format = "{x:.3g}"
    filled: Any
    if as_cells:
        filled = ax.pcolormesh(*surface_arrays, shading="nearest", rasterized=True, **colours)
    else:
        filled = ax.contourf(*surface_arrays, levels=levels, **colours)
    ax.figure.colorbar(filled, ax=ax, label=plain(surface.of), format=tick_format)


def _mark_trials(ax: Axes, surface: ResponseSurface, x: str, y: str) -> None:
    data = surface.data
    x_column = data.space.names.index(x)
    y_column = data.space.names.index(y)

    def mark(points: np.ndarray, **style: Any) -> None:
        points = points[surface.survey.region.distance(points) == 0]
        if len(points):
            codes = data.space.from_unit(thinned(points, _MAX_MARKERS))
            ax.scatter(codes[:, x_column], codes[:, y_column], lw=0.8, clip_on=False, **style)

    feasible = data.points[data.inside & data.feasible]
    infeasible = data.points[data.inside & ~data.feasible]
    mark(feasible, s=16, marker="o", fc="white", ec=CHARCOAL, label="trial")
    mark(infeasible, s=16, marker="o", fc="none", ec=ORANGE, label="misses a constraint")
    mark(data.failed, s=40, marker="X", fc=RED, ec="white", label="failed")


def _set_parameter_axis(axis: Axis, name: str, kind: Parameter) -> None:
    axis.set_label_text(plain(name))
    if isinstance(kind, Choice):
        _set_option_ticks(axis, kind)
    elif kind.log:
        _set_log_ticks(axis, kind)
    elif kind.step == 1:
        axis.set_major_locator(MaxNLocator("auto", integer=True))


def _set_option_ticks(axis: Axis, kind: Choice) -> None:
    every = math.ceil(len(kind.options) / _MAX_OPTION_LABELS)
    codes = kind.grid()[::every]
    labels = [plain(kind.value(code)) for code in codes]
    length = sum(map(len, labels))
    if isinstance(axis, XAxis) and length > _MAX_UNSLANTED_LENGTH:
        axis.set_ticks(codes, labels, rotation=30, ha="right")
    else:
        axis.set_ticks(codes, labels)


def _set_log_ticks(axis: Axis, kind: Real) -> None:
    """Under three decades, Matplotlib's labels 2×10⁰, 3×10⁰, ... run together. These are fewer."""
    set_scale(axis, "log")
    ratio = kind.high / kind.low
    if ratio >= 1_000:
        return
    if ratio >= 50:
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    elif ratio > 5:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(4))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
