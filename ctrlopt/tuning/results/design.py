"""A controller with its verdict and its exports."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ctrlopt.core.checks import one_of
from ctrlopt.core.formatting import significant
from ctrlopt.core.problem import Section
from ctrlopt.engine.result import Result
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.export.code import LANGUAGES, PRECISIONS, written
from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.forms import check_form
from ctrlopt.tuning.export.listing import Listing
from ctrlopt.tuning.export.units import LoopUnits, UnitsLike
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.check import Check
from ctrlopt.tuning.metrics.goal import Goal

from .assessment import Assessment
from .fitted_notes import on_noise, on_todays_gains
from .sensitivity import importance_near, sensitivity_table
from .sheet import Sheet
from .verdict import cautions, poor_fits, verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from ctrlopt.analysis.importance.record import Importance

# Exported gains have this many digits, which hides the rounding of a conversion between forms.
_EXPORTED_DIGITS = 13
# A hold lags by half a sample. This long, at the loop's highest frequency, that is under 6°.
_SAMPLE_IN_RADIANS = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Design(Assessment):
    """What `tune` and `evaluate` return. Print it for the table.

    Every figure here comes from grids that are finer and longer than those of the search.

    Attributes:
        tuned: The controller with its gains fixed and all its options.
        baseline: The controller that the search started from, or that runs today.
        notes: What the user should know beyond the table.
        values: The parameters that were tuned.
        evaluations: The controllers tried in all rounds.
        closest_miss: Whether a search found nothing that passes, and this came closest.
        last_round: The optimiser's own result, which `result` adds the design to.
    """

    baseline: Controller | None = None
    baseline_name: str = "start"
    notes: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    evaluations: int = 0
    closest_miss: bool = False
    last_round: Result | None = None

    @property
    def params(self) -> dict[str, Any]:
        """The parameters by name. Those of a PID are in parallel form."""
        return self.tuned.params

    @property
    def success(self) -> bool:
        """Whether the loop is stable, comes to rest and meets every spec, and no fit is poor."""
        return super().success and not poor_fits(self)

    @property
    def message(self) -> str:
        """The verdict in a sentence or two."""
        return verdict(self, closest_miss=self.closest_miss)

    @cached_property
    def before(self) -> Design | None:
        """The same checks for the baseline."""
        if self.baseline is None:
            return None
        return Design(self.goal, self.baseline, self.bench)

    @cached_property
    def result(self) -> Result | None:
        """The optimiser's `Result` for the last round; None if nothing was searched."""
        if self.last_round is None or self.last_round.problem is None:
            return self.last_round
        problem = copy.copy(self.last_round.problem)
        problem.describe = self._describe
        return replace(self.last_round, problem=problem)

    def _describe(self, x: np.ndarray) -> list[Section]:
        return self.sections()

    # Its views.

    @property
    def _sheet(self) -> Sheet:
        remarks = [self.message, *self._remarks()]
        return Sheet(self, self.before, self.baseline_name, remarks)

    def _remarks(self) -> list[str]:
        remarks = [*self.notes, *cautions(self), *on_noise(self)]
        if self.before is not None and self.baseline_name in ("current", "x0"):
            remarks += on_todays_gains(self.before, self.baseline_name)
        return remarks

    @property
    def table(self) -> DataFrame:
        """A row for the cost, each spec and the usual metrics, with numbers as numbers."""
        return self._sheet.frame()

    def __repr__(self) -> str:
        return self._sheet.text()

    def _repr_html_(self) -> str:
        return self._sheet.html()

    def plot(self, figure: Figure | None = None) -> Figure:
        """Set-point and load responses with the control signal, Nyquist, and the Bode plots."""
        from .plots import DesignPlot

        return DesignPlot(self, self.before, self.baseline_name).draw(figure)

    def bode(self, figure: Figure | None = None) -> Figure:
        """The Bode plots alone: the plant, the loop, and the sensitivities with their limits."""
        from .plots import DesignPlot

        return DesignPlot(self, self.before, self.baseline_name).draw_bode(figure)

    def sections(self) -> list[Section]:
        """The design's part of `result.report()`."""
        sheet = self._sheet
        text = "\n".join([*sheet.heading(), *sheet.remarks])
        sections = [
            Section("Design", text, sheet.text_frame()),
            Section("Responses", draw=self.plot),
            *(each for plant in self.bench.setup.family.plants for each in plant.sections()),
        ]
        if self.stable and self.goal.metrics:
            lead = "By how many per cent the cost and each spec worsen if one gain is 10 % off."
            if self._cheap is not self:
                lead += " These figures come from the plant's linear model."
            table = self.sensitivity().map("{:.1f}".format)
            sections.append(Section("Which gains matter near the design", lead, table))
        return sections

    def sensitivity(self, change: float = 0.1) -> DataFrame:
        """By how many per cent the cost and each spec worsen if one gain is off by this share.

        The worse direction counts. A metric that is 0 gives its absolute change. A simulator's
        model stands in for it, here and in `importance`.
        """
        return sensitivity_table(self._cheap.nominal, self.values, change)

    @cached_property
    def _cheap(self) -> Assessment:
        """The design itself or, if its plant is costly to simulate, the same on its model."""
        setup = self.bench.setup
        if not setup.family.is_costly:
            return self
        bench = replace(self.bench, setup=replace(setup, family=setup.family.guides))
        return Assessment(self.goal, self.tuned, bench)

    def importance(self, factor: float = 2.0, *, seed: int = 0) -> Importance:
        """Rank the gains over a range of this factor each way, from trials spread over it.

        `result.importance()` ranks them over the search's own box, or a region of it.
        """
        return importance_near(self._cheap, self.values, factor, seed)

    # Its exports.

    @property
    def controller(self) -> Any:
        """K in u = -K y as a python-control system, with whole samples of computing delay.

        It leaves out limits and set-point weights. A cascade gives a dict of its two controllers.
        """
        return self.tuned.to_control()

    @property
    def law(self) -> Any:
        """u from [r, y] as a python-control system, with the set-point weights."""
        return self.tuned.to_control_law()

    def gains(
        self, form: str | None = None, *, span: float = 1.0, units: UnitsLike = None
    ) -> dict[str, float]:
        """The PID gains in "standard", "parallel", "series" or "band" form. See `Gains`.

        Args:
            form: By default that of the units' preset, parallel for gains per sample, or standard.
            units: Those of the real controller: `Units`, a preset's name, or a dict by loop.
        """
        in_units = self._in_units(units, span)
        for prefix, each in in_units.by_prefix.items():
            if each.known:
                block = self.tuned.blocks[prefix] if prefix else self.tuned
                each.known.check(str(each.preset), block.to_dict() | block.params)
        exact = in_units.from_model(self.tuned.gains_in(in_units.form(form) or "standard", span))
        return {name: significant(value, _EXPORTED_DIGITS) for name, value in exact.items()}

    def _in_units(self, units: UnitsLike, span: float) -> LoopUnits:
        in_units = LoopUnits(units, self.tuned.blocks, self.tuned.dt)
        in_units.check_span(span)
        return in_units

    def difference_equation(self) -> DifferenceEquation:
        """The equations of a sampled PID. For several loops, ask each of `tuned.loops`."""
        return self.tuned.difference_equation()

    def code(self, language: str = "c", *, name: str = "", precision: str = "double") -> str:
        """The sampled controller as "c" (one C99 file), "st" (IEC 61131-3) or "python".

        It has the limits and anti-windup that were simulated, and a bumpless start.

        Args:
            name: What its functions or its block are named after. By default, the plant.
            precision: "double" or "float", which are LREAL and REAL in structured text.
        """
        one_of("The language", language, LANGUAGES)
        is_single = one_of("precision", precision, PRECISIONS)
        tuned = self.tuned
        if not tuned.dt:
            raise ValueError(self._needs_a_sample_time())
        plants = self.bench.setup.family.plants
        name = name or (plants[0].name if len(plants) == 1 and not self.local else "")
        specs = [f"Specs: {', '.join(map(str, self.goal.specs))}."] if self.goal.specs else []
        remarks = [repr(tuned), *specs, self.message]
        listing = Listing(
            tuned.routine(), tuned.dt, tuned.computing_delay, name, remarks, is_single
        )
        return written(listing, language)

    def _needs_a_sample_time(self) -> str:
        fastest = max(loop.frequency.speeds.fast for loop in self.loops)
        dt = significant(_SAMPLE_IN_RADIANS / fastest, 1)
        return (
            "Code needs a sampled controller, and this one is continuous. Give it the period of "
            f"the task that will run it, as in PID(dt={dt:g}), or dt = {dt:g} under [controller], "
            "and tune again, so that the specs are checked for the sampled loop. Up to about that "
            "sample time, this loop loses little."
        )

    def rounded(
        self,
        digits: int = 3,
        form: str | None = None,
        *,
        span: float = 1.0,
        units: UnitsLike = None,
    ) -> Design:
        """The design with the values of a form rounded to significant digits, and checked again.

        By default the form is the one that the controller was asked in, or else parallel. With
        `units` it is that of `gains`, and the values are round in those units.
        If the nearest values miss a spec, others that are rounded up or down are tried.
        """
        check_form(form or "parallel")
        controllers = self.tuned.rounded(
            digits, self._in_units(units, span).form(form), span, units
        )
        candidates = map(self._with_controller, self._worth_a_run(controllers))
        nearest = next(candidates)
        if nearest.success or not self.success:
            return nearest
        for candidate in candidates:
            if candidate.success:
                return candidate
        note = "Rounding breaks a spec. Keep more digits, or tighten its limit."
        return replace(nearest, notes=[*self.notes, note])

    def _worth_a_run(self, controllers: Iterable[Controller]) -> Iterable[Controller]:
        """On a costly plant, those that keep the specs in frequency, or else the first."""
        if self._cheap is self:
            return controllers
        goal = Goal(None, [spec for spec in self.goal.specs if not spec.metric.reads_response])
        found = [Assessment(goal, each, self._cheap.bench) for each in controllers]
        passing = [each for each in found if all(check.passed for check in each.checks)]
        return [each.tuned for each in passing or found[:1]]

    def _with_controller(self, controller: Controller) -> Design:
        tuned = controller.suited_to(self.loops[0].plant)
        return replace(self, tuned=tuned, values={}, notes=[*self.notes])

    def to_dict(self) -> dict[str, Any]:
        """The controller and the verdict. A number that is not finite is None."""
        records = Sheet(self, None, "", []).records()
        return {
            "controller": self.tuned.to_dict(),
            "params": self.params,
            "success": self.success,
            "stable": self.stable,
            "message": self.message,
            "notes": self._remarks(),
            "cost": _finite_or_none(self.cost),
            "limiting_plant": self.limiting_plant,
            "metrics": [_with_finite_numbers(record) for record in records],
        } | ({"plausible_plants": len(self.survey.loops)} if self.survey else {})

    def to_json(self) -> str:
        """`to_dict` as text, which `evaluate` reads back as a controller."""
        return json.dumps(self.to_dict(), indent=2)


class UnfinishedDesign(Design):
    """A design for whose responses there was no time. It is judged in frequency only, and fails."""

    @cached_property
    def loops(self) -> list[Loop]:
        return self.bench.loops(self.tuned)

    @cached_property
    def nominal(self) -> Assessment:
        if not self.bench.setup.family.uncertainties:
            return self
        return replace(self, bench=replace(self.bench, setup=self.bench.setup.nominal))

    def _check(self, item: Metric | Spec, *, surveys: bool = True) -> Check:
        metric = item.metric if isinstance(item, Spec) else item
        if metric.reads_response:
            return Check.unknown(item)
        return super()._check(item, surveys=surveys)

    @property
    def unjudged(self) -> bool:
        return True

    def _remarks(self) -> list[str]:
        return self.notes


def design_of(found: Assessment, **history: Any) -> Design:
    """An assessment, with the other attributes of a design, which say how it came about."""
    design = Design(found.goal, found.tuned, found.bench, **history)
    # What it has cached need not be simulated again.
    vars(design).update(vars(found) | history)
    return design


def _with_finite_numbers(record: dict[str, Any]) -> dict[str, Any]:
    return record | {key: _finite_or_none(record[key]) for key in {"value", "nominal"} & {*record}}


def _finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None
