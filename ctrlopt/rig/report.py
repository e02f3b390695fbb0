"""A rig's own parts of the summary and the report."""

from __future__ import annotations

from functools import partial
from typing import Any

import pandas as pd

from ..problem import Section
from .judge import Judge, short_name
from .runs import Status


def sections(status: Status, notes: dict[int, dict[str, Any]], judge: Judge) -> list[Section]:
    def draw(name: str, figure: Any, **arguments: Any) -> None:
        from . import plots  # A summary in text needs no Matplotlib.

        getattr(plots, name)(figure, status, **arguments)

    repeats = partial(draw, "draw_repeats", cost_name=judge.cost_name) if status.gain else None
    found = [Section("Gain over the present settings", repr(status), draw=repeats)]
    if curves := {number: note["curves"] for number, note in notes.items() if "curves" in note}:
        found.append(Section("Responses", draw=partial(draw, "draw_responses", curves=curves)))
    header, rows = status.table(judge.cost_name, judge.measures)
    table = pd.DataFrame([row[1:] for row in rows], [row[0] for row in rows], header[1:])
    text = ""
    if judge.aborts:
        text = (
            f"Abort limits: {', '.join(map(short_name, judge.aborts))}. The search "
            "is careful, never guaranteed safe."
        )
    return [*found, Section("Runs", text, table.rename_axis(header[0]))]
