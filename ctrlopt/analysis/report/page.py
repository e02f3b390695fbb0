"""One self-contained web page about a result: the answer first, then the evidence."""

from __future__ import annotations

import base64
import io
import logging
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ctrlopt.analysis import plots
from ctrlopt.analysis.importance.plots import MAX_BARS, draw_profile
from ctrlopt.analysis.importance.record import Importance
from ctrlopt.analysis.importance.text import (
    MAIN_MEASURES,
    format_share,
    measures_table,
    range_texts,
    region_texts,
)
from ctrlopt.core.formatting import format_number
from ctrlopt.core.history import violation
from ctrlopt.core.problem import Section
from ctrlopt.engine.result import Result
from ctrlopt.engine.tables import STATUS_COLUMNS, constraint_table, metric_table, parameter_table
from ctrlopt.engine.trials import State

logger = logging.getLogger("ctrlopt")

# --- How much the page shows, so that it stays short however large the study ---
_MAX_PROFILES = 9
_MAX_BEST_TRIALS = 15
_MAX_TERMS = 15
_MAX_FAILURE_REASONS = 5
_MAX_SECTION_ROWS = 500
# Significant digits: of a table's cell, and of a figure that is known only roughly.
_CELL_DIGITS = 5
_ROUGH_DIGITS = 2

# --- Pictures. Sizes are in inches ---
_WIDTH = 8.5
_PLOT_HEIGHT = 3.4
_CONTOUR_HEIGHT = 4.4
_SECTION_HEIGHT = 4.6
_STYLE: Any = {
    "svg.fonttype": "none",  # The browser sets the text, so every script shows.
    "svg.hashsalt": "ctrlopt",  # The same result gives the same file.
    "text.usetex": False,
    "font.size": 10,
    "axes.formatter.useoffset": False,  # A tick shows the value itself.
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Characters that XML forbids. One of them in a label would keep the whole picture from showing.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _RenderedSection:
    """A `Section` with its picture drawn. Every picture here is a data URL, or "" for none."""

    title: str
    text: str
    table: pd.DataFrame | None = None
    picture: str = ""
    verdict: str = ""
    failed: bool = False


@dataclass(frozen=True)
class _RenderedImportance:
    """The pictures and tables of an importance analysis."""

    bars: str
    profiles: str
    contour: str
    predicted: str
    measures: pd.DataFrame
    other_measures: pd.DataFrame
    scores: pd.DataFrame
    agreement: pd.DataFrame
    terms: pd.DataFrame


def write_report(
    result: Result,
    path: Path,
    title: str | None,
    sections: Sequence[Section],
    options: dict[str, Any],
) -> Path:
    """See `Result.report`."""
    _check_target(path)
    if not all(isinstance(section, Section) for section in sections):
        raise TypeError("sections must be a list of ctrlopt.Section.")
    importance = result.importance(**options)
    problem_name = "" if result.problem is None else result.problem.name
    return _write(
        path,
        "report.html.jinja",
        result,
        title=title or problem_name or "Optimisation report",
        importance=importance,
        best=_best_point(result, importance),
        constraints=constraint_table(result.constraints),
        metrics=metric_table(result.metrics),
        design=_sections_of_problem(result),
        sections=list(map(_render_section, sections)),
        rendered=None if importance.fitted is None else _render_importance(importance),
        convergence=_plot_picture(partial(plots.convergence, result), _PLOT_HEIGHT),
        best_trials=_best_trials(result),
    )


def write_sections(
    result: Result, path: Path, title: str, headline: str, sections: Sequence[Section]
) -> Path:
    """A page for a study whose answer is not one best point."""
    _check_target(path)
    rendered = list(map(_render_section, sections))
    return _write(
        path, "sections.html.jinja", result, title=title, headline=headline, sections=rendered
    )


def _write(path: Path, template: str, result: Result, **fields: Any) -> Path:
    failure_counts = pd.Series(result.trials.reasons, dtype=object).value_counts()
    page = _template(template).render(
        result=result,
        failures=failure_counts.head(_MAX_FAILURE_REASONS),
        version=version("ctrlopt"),
        **fields,
    )
    path.write_text(page, encoding="utf-8", errors="replace")
    return path


def _check_target(path: Path) -> None:
    """A slip of the hand must not turn a study or a table of results into a web page."""
    if path.is_file() and path.suffix.lower() not in (".html", ".htm") and path.stat().st_size:
        raise ValueError(f"{path} exists and is not a web page. Give a name that ends in .html.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to write {path.name} in.")


def _template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["number"] = partial(format_number, digits=_CELL_DIGITS)
    return environment.get_template(name)


def _best_point(result: Result, importance: Importance) -> pd.DataFrame:
    """Each parameter's best value, its acceptable range if there is a model, and its bounds."""
    table = parameter_table(result.params, result.space)
    if importance.fitted is not None and len(table):
        ranges = range_texts(importance.space, importance.table, importance.ranges)
        table.insert(1, "acceptable range", [ranges[name] for name in table.index])
    return table


def _best_trials(result: Result) -> pd.DataFrame:
    """The parameters and figures of the best trials, in the order of `best_index`."""
    trials = result.trials
    rows = np.flatnonzero((trials.state == State.DONE) & trials.inside)
    order = np.lexsort([trials.cost[rows], violation(trials.constraints[rows])])
    return result.history.iloc[rows[order[:_MAX_BEST_TRIALS]], :-STATUS_COLUMNS]


def _sections_of_problem(result: Result) -> list[_RenderedSection]:
    """A domain may run its simulator again here. If that fails, the rest is still worth having."""
    rendered = []
    try:
        for section in result.sections():
            rendered.append(_render_section(section))
    except Exception as error:
        logger.warning("The problem could not describe its best point", exc_info=True)
        rendered.append(_RenderedSection("Missing section", f"{type(error).__name__}: {error}"))
    return rendered


def _render_section(section: Section) -> _RenderedSection:
    text = section.text
    table = section.table
    if table is not None and len(table) > _MAX_SECTION_ROWS:
        text += f"\nThe table shows the first {_MAX_SECTION_ROWS} of {len(table):,} rows."
        table = table.head(_MAX_SECTION_ROWS)
    picture = _picture(section.draw, _SECTION_HEIGHT) if section.draw else ""
    return _RenderedSection(section.title, text, table, picture, section.verdict, section.failed)


def _render_importance(importance: Importance) -> _RenderedImportance:
    contour = ""
    if len(importance.varied) > 1:
        contour = _plot_picture(partial(plots.contour, importance), _CONTOUR_HEIGHT)
    scores = [format_share(r2, std) for r2, std in importance.scores.to_numpy()]
    measures = measures_table(importance.table.loc[importance.ranking])
    main_measures = measures[MAIN_MEASURES]
    if importance.extent.width < 1:
        main_measures = main_measures.assign(**{"ranked over": region_texts(importance.extent)})
    return _RenderedImportance(
        bars=_bars_picture(importance),
        profiles=_profiles_picture(importance),
        contour=contour,
        predicted=_plot_picture(partial(plots.predicted, importance), _PLOT_HEIGHT),
        measures=main_measures,
        other_measures=measures.drop(columns=MAIN_MEASURES),
        scores=pd.DataFrame({"cross-validated R²": scores}, importance.scores.index),
        agreement=importance.agreement.round(_ROUGH_DIGITS),
        terms=importance.terms.head(_MAX_TERMS).map(format_number, digits=_ROUGH_DIGITS),
    )


def _bars_picture(importance: Importance) -> str:
    margin_height = 1.3
    row_height = 0.34
    rows = min(len(importance.table), MAX_BARS)
    return _plot_picture(partial(plots.importance, importance), margin_height + row_height * rows)


def _profiles_picture(importance: Importance) -> str:
    """A grid of the leading parameters' profiles, which share the axis of the cost."""
    names = importance.varied[:_MAX_PROFILES]
    # Three to a row, but four look better as a square.
    columns = 2 if len(names) == 4 else min(len(names), 3)
    rows = math.ceil(len(names) / columns)

    surface = importance.surface
    assert surface is not None

    def draw(figure: Figure) -> None:
        figure.suptitle(importance.scope, size="medium")
        for index, name in enumerate(names):
            first = figure.axes[0] if index else None
            ax = figure.add_subplot(rows, columns, index + 1, sharey=first)
            draw_profile(surface, name, importance.ranges.loc[name], ax, titled=False)
            if index % columns:
                ax.set_ylabel("")

    margin_height = 0.7
    row_height = 2.2
    return _picture(draw, margin_height + row_height * rows)


def _plot_picture(plot: Callable[..., Axes], height: float) -> str:
    """The picture of a function that draws on `ax`."""
    return _picture(lambda figure: plot(ax=figure.subplots()), height)


def _picture(draw: Callable[[Figure], object], height: float) -> str:
    """An SVG as a data URL. In an <img>, nothing in it can run or load."""
    svg = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # Matplotlib's font only measures the text, so a glyph that it lacks still shows.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(_WIDTH, height), layout="constrained", facecolor="white")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(_NOT_XML.sub(" ", svg.getvalue()).encode()).decode()
    return f"data:image/svg+xml;base64,{encoded}"
