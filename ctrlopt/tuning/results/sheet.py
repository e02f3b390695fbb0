"""A design as people read it. Text, notebook, report and JSON all come from one sheet."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np

from ctrlopt.core.formatting import format_number, format_values
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.metrics.check import Check
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS

from .assessment import Assessment
from .verdict import is_from_a_model

if TYPE_CHECKING:
    from pandas import DataFrame

_LINE_WIDTH = 88
_RESULTS = {True: "pass", False: "FAIL", None: ""}


@dataclass(frozen=True)
class Sheet:
    """A heading, a table of checks, and remarks.

    Attributes:
        before: The baseline's assessment, which gets a column under `baseline_name`.
        remarks: The lines below the table: the verdict first.
    """

    found: Assessment
    before: Assessment | None
    baseline_name: str
    remarks: list[str]

    def heading(self) -> list[str]:
        """The lines above the table: the gains, the baseline's, the cost and the steps."""
        lines = _described(self.found.tuned, "", familiar=True)
        if self.before is not None:
            lines += _described(self.before.tuned, f"{self.baseline_name}: ", familiar=False)
        if self.found.goal.cost is not None:
            lines.append(f"cost = {self.found.goal.cost.label}")
        return lines + self._unusual_steps() + self._scenarios() + self._basis()

    def _scenarios(self) -> list[str]:
        """A line for each of the user's scenarios, and what had to be assumed of its file."""
        setup = self.found.bench.setup
        rests = np.array([plant.y0[list(setup.controlled)] for plant in setup.family.plants])
        lines = []
        for scenario in self.found.scenarios:
            lines += [scenario.described(rests), *(f"  {note}" for note in scenario.notes)]
        return lines

    def _basis(self) -> list[str]:
        """For a fitted plant, lines on what was checked."""
        found = self.found
        if found.survey is None:
            return []
        fits = found.bench.setup.family.uncertainties
        period = format_number(max(fit.period for fit in fits))
        timing = (
            f"Sampled every {format_number(found.tuned.dt)} s" if found.tuned.dt else "Continuous"
        )
        count = len(found.survey.loops)
        return [
            f"{timing}; the log has a sample every {period} s.",
            f"Each limit applies to the worst of {count} plants that the log leaves plausible.",
        ]

    def _unusual_steps(self) -> list[str]:
        """A line with the sizes of the steps, unless all are 1."""
        sizes = {}
        for scenario in STANDARD_SCENARIOS:
            texts = (
                format_number(size, 3)
                for plant_sizes in self.found.bench.setup.sizes
                for size in scenario.step_sizes(plant_sizes)
            )
            sizes[scenario.title] = ", ".join(dict.fromkeys(texts))
        if set(sizes.values()) == {"1"}:
            return []
        return ["; ".join(f"{title} step {text}" for title, text in sizes.items())]

    def records(self) -> list[dict[str, Any]]:
        """A row for each check, with numbers as numbers."""
        records = []
        rows = zip(self._row_names(), self.found.rows, self.found.nominal.rows, strict=True)
        for name, check, nominal in rows:
            record = {
                "metric": name,
                **({"nominal": nominal.value} if self.found.survey else {}),
                "value": check.value,
                "relation": None if check.spec is None else check.spec.relation,
                "limit": None if check.spec is None else check.spec.limit,
                "passed": check.passed,
            }
            family = self.found.bench.setup.family
            if family.is_measured or family.is_identified:
                otherwise = "data" if family.is_measured else "simulator"
                record["source"] = (
                    "model" if is_from_a_model(self.found, check.metric) else otherwise
                )
            if len(self.found.loops) > 1:
                record["plant"] = check.case
            records.append(record)
        return records

    def frame(self) -> DataFrame:
        """The records, with the baseline's values."""
        import pandas as pd

        frame = pd.DataFrame(self.records()).set_index("metric")
        if self.before is not None:
            frame["start"] = [check.value for check in self.before.nominal.rows]
        return frame

    def text_frame(self) -> DataFrame:
        """The table as it is printed."""
        import pandas as pd

        header, *rows = zip(*self._columns(), strict=True)
        return pd.DataFrame(rows, columns=list(header)).set_index("").rename_axis(None)

    def text(self) -> str:
        columns = self._columns()
        widths = [max(map(len, column)) for column in columns]
        rows = zip(*columns, strict=True)
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        remarks = [fill(remark, _LINE_WIDTH) for remark in self.remarks]
        return "\n".join([*self.heading(), "", *table, "", *remarks])

    def html(self) -> str:
        above = "<br>".join(map(escape, self.heading()))
        below = "<br>".join(map(escape, self.remarks))
        return f"<p>{above}</p>{self.text_frame().to_html()}<p>{below}</p>"

    def _columns(self) -> list[list[str]]:
        """Each has its title, its cell for stability, and a cell for each check."""
        found = self.found
        columns = [
            ["", "locally stable" if found.local else "stable", *self._row_labels()],
            *([["nominal", *_values(found.nominal)]] if found.survey else []),
            ["worst" if found.survey else "value", *_values(found)],
            ["limit", "", *(_limit(check.spec) for check in found.rows)],
            [
                "result",
                _RESULTS[found.stable and not found.gaps],
                *(_RESULTS[check.passed] for check in found.rows),
            ],
        ]
        if self.before is not None:
            title = f"{self.baseline_name}, nominal" if found.survey else self.baseline_name
            columns.append([title, *_values(self.before.nominal, is_judged=False)])
        if len(found.loops) > 1:
            unstable_plant = "" if found.stable else str(found.limiting_plant)
            columns.append(["worst case", unstable_plant, *(check.case for check in found.rows)])
        return columns

    def _row_labels(self) -> list[str]:
        return [
            f"{name} (model)" if is_from_a_model(self.found, check.metric) else name
            for name, check in zip(self._row_names(), self.found.rows, strict=True)
        ]

    def _row_names(self) -> list[str]:
        names = [check.metric.label for check in self.found.rows]
        if self.found.goal.cost is not None:
            names[0] = "cost"
        return names


def _values(found: Assessment, *, is_judged: bool = True) -> list[str]:
    """Only a value with a verdict gets the further digits that tell it from its limit."""
    rows = found.rows if is_judged else [replace(check, spec=None) for check in found.rows]
    stable = "yes" if found.stable else "no"
    if found.gaps and (found.stable or found.undecided):
        stable = "unknown"
    in_hz = any(plant.in_hz for plant in found.bench.setup.family.plants)
    return [stable, *(_with_hz(check) if in_hz else check.text for check in rows)]


def _with_hz(check: Check) -> str:
    if not (check.metric.is_frequency and math.isfinite(check.value)):
        return check.text
    return f"{check.text} ({format_number(check.value / math.tau, 3)} Hz)"


def _limit(spec: Spec | None) -> str:
    if spec is None:
        return ""
    text = f"{spec.relation} {format_number(spec.limit, 6)}"
    return f"{text} ({spec.origin})" if spec.origin else text


def _described(controller: Controller, title: str, *, familiar: bool) -> list[str]:
    """A line for each block, as in "inner PI with kp = 2, ki = 1 (ti = 2)"."""
    lines = []
    for prefix, block in controller.blocks.items():
        if not block.params:
            lines.append("Given controller")
            continue
        words = [word for word in prefix.split(".") if word not in ("", block.title.lower())]
        words = [] if block.names_itself else words
        name = title + " ".join([*words, block.title])
        line = f"{name} with {format_values(block.stated_values)}"
        if familiar and block.familiar_values:
            line += f" ({format_values(block.familiar_values)})"
        lines.append(line)
    return lines
