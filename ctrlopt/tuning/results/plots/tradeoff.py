"""The curve of a trade-off, beside what each of its designs does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ctrlopt.analysis.style import GREY, RED, plain
from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.results.assessment import Assessment
from ctrlopt.tuning.scenario import Scenario

# In inches.
_SIZE = (11, 4.2)
# The palest end of the colour map cannot be seen on white.
_PALEST = 0.85
# An axis whose values span this factor is logarithmic.
_WIDE_SPAN = 8
# Beyond this factor, only the decades get a label.
_MANY_DECADES = 300
# A change of less than this share of the largest cannot be seen.
_VISIBLE = 0.03
# |S| is drawn from this factor below the slowest loop to this factor above the fastest.
_AROUND_THE_LOOPS = 20
_TODAY: dict[str, Any] = {"color": RED, "label": "today", "zorder": 3}


def draw_tradeoff(
    specs: Sequence[Spec],
    designs: Sequence[Assessment],
    today: Assessment | None,
    figure: Figure | None,
) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    figure.set_size_inches(*_SIZE)
    curve, beside = figure.subplots(1, 2)
    by_limit = sorted(zip(specs, designs, strict=True), key=lambda pair: pair[0].limit)
    passing = {spec: design for spec, design in by_limit if design.success}
    if today is not None and not today.stable:
        curve.set_title("Today's gains are unstable", color=RED, fontsize="medium")
        today = None
    missed = [spec.limit for spec, design in by_limit if not design.success]
    if passing:
        colours = colormaps["viridis"](np.linspace(0, _PALEST, len(passing)))
        _draw_curve(curve, passing, colours, today)
        _draw_loops(beside, passing, colours, today)
    for count, limit in enumerate(missed):
        curve.axvline(limit, color=GREY, linestyle=":", label="" if count else "not met")
    curve.set_xlabel(f"limit on {_axis_label(specs[0].metric)}")
    for axes in (curve, beside):
        axes.grid(alpha=0.25)
    if missed:
        curve.legend(fontsize="small")
    if passing:
        beside.legend(title="limit", fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _draw_curve(
    axes: Axes, passing: dict[Spec, Assessment], colours: np.ndarray, today: Assessment | None
) -> None:
    spec, design = next(iter(passing.items()))
    assert design.goal.cost is not None
    (weight, term), *others = design.goal.cost.terms()
    is_maximised = weight == -1 and not others
    factor = -1.0 if is_maximised else 1.0
    label = _axis_label(term if is_maximised else design.goal.cost)
    if is_maximised and term.is_frequency and design.loops[0].plant.in_hz:
        factor /= math.tau
        label = f"{plain(term.label)}, Hz"
    x = [each.limit for each in passing]
    y = [factor * each.cost for each in passing.values()]
    axes.plot(x, y, color=GREY, linewidth=1.2)
    axes.scatter(x, y, color=colours, zorder=3)
    if today is not None:
        x.append(today.value(spec.metric))
        y.append(factor * today.cost)
        axes.plot(x[-1], y[-1], "*", markersize=14, color=RED)
        axes.annotate("today", (x[-1], y[-1]), (9, -3), textcoords="offset points", color=RED)
    axes.set_ylabel(label)
    for values, axis, set_scale in (
        (x, axes.xaxis, axes.set_xscale),
        (y, axes.yaxis, axes.set_yscale),
    ):
        if 0 < _WIDE_SPAN * min(values) < max(values):
            set_scale("log")
            _plain_ticks(axis)


def _plain_ticks(logarithmic: Axis) -> None:
    low, high = logarithmic.get_view_interval()
    logarithmic.set_major_locator(
        LogLocator(subs=(1, 2, 5) if high < _MANY_DECADES * low else (1,))
    )
    logarithmic.set_major_formatter(FuncFormatter(lambda value, _: format_number(value)))
    logarithmic.set_minor_formatter(NullFormatter())


def _draw_loops(
    axes: Axes, passing: dict[Spec, Assessment], colours: np.ndarray, today: Assessment | None
) -> None:
    """The response that the goal reads or, if it reads none, |S|. All are of the first plant."""
    styled = [
        (design, {"color": colour, "label": format_number(spec.limit), "linewidth": 1.2})
        for (spec, design), colour in zip(passing.items(), colours, strict=True)
    ]
    if today is not None:
        styled.append((today, _TODAY | {"linestyle": "--"}))
    if scenarios := styled[0][0].goal.scenarios:
        _draw_responses(axes, styled, scenarios[-1])
    else:
        _draw_sensitivities(axes, styled)


def _draw_responses(axes: Axes, styled: list[tuple[Assessment, Any]], scenario: Scenario) -> None:
    ends = []
    for design, style in styled:
        response = design.nominal.loops[0].responses(scenario)[0]
        outputs = response.y.reshape(len(response.t), -1)
        axes.plot(response.t, outputs[:, design.tuned.controlled[0] % outputs.shape[1]], **style)
        left = np.abs(response.errors - response.errors[-1]).max(axis=1)
        ends.append(response.t[left >= _VISIBLE * left.max()][-1])
    axes.set(xlim=(0, 1.3 * np.quantile(ends, 0.75) or None), xlabel="time", ylabel="output y")
    axes.set_title(f"{plain(scenario.title.capitalize())} response", fontsize="medium")


def _draw_sensitivities(axes: Axes, styled: list[tuple[Assessment, Any]]) -> None:
    loops = [design.nominal.loops[0] for design, _ in styled]
    unit, name = (math.tau, "Hz") if loops[0].plant.in_hz else (1.0, "rad/s")
    speeds = [loop.frequency.speeds.slow for loop in loops]
    band = loops[0].plant.band
    low = max(min(speeds) / _AROUND_THE_LOOPS, band[0])
    high = min(max(speeds) * _AROUND_THE_LOOPS, band[1])
    for loop, (_, style) in zip(loops, styled, strict=True):
        omega = loop.frequency.omega
        shown = (low <= omega) & (omega <= high)
        size = np.max(loop.frequency.sizes(Sensitivity.S), axis=0)
        axes.semilogx(omega[shown] / unit, 20 * np.log10(size[shown]), **style)
    _plain_ticks(axes.xaxis)
    axes.set(xlabel=f"frequency, {name}", ylabel="|S|, dB")
    axes.set_title("Sensitivity", fontsize="medium")


def _axis_label(metric: Metric) -> str:
    is_plain = len(list(metric.leaves())) == 1
    label = plain(metric.label) if is_plain or len(metric.label) < 30 else "cost"
    return f"{label}, {metric.unit.strip()}" if metric.unit else label
