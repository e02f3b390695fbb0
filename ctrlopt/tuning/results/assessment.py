"""The final check of one controller: its values, and whether it passes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.loop import Loop, all_stable
from ctrlopt.tuning.loops.setup import check_further
from ctrlopt.tuning.loops.survey import Survey
from ctrlopt.tuning.metrics.base import Metric, Spec, relative_excess
from ctrlopt.tuning.metrics.check import Check
from ctrlopt.tuning.metrics.frequency import GainMargin, Ms, NoiseGain, PhaseMargin
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.integrals import IAE
from ctrlopt.tuning.metrics.noise import ControlNoise
from ctrlopt.tuning.metrics.transient import Overshoot, PeakControl, PeakError, SettlingTime
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario, ScenarioLike

from .coverage import gap, reads_model
from .verification import verified

_ALWAYS_SHOWN = (
    *(IAE(scenario) for scenario in STANDARD_SCENARIOS),
    Overshoot(),
    SettlingTime(),
    PeakControl(),
    Ms(),
    NoiseGain(),
    GainMargin(),
    PhaseMargin(),
)


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A fixed controller against a goal, more accurately than in a search, and with its errors.

    Attributes:
        tuned: The controller with its gains fixed and all its options.
        bench: The search's bench, whose plants and steps it is tried on.
    """

    goal: Goal
    tuned: Controller
    bench: Bench

    @cached_property
    def loops(self) -> list[Loop]:
        """The closed loop around each plant."""
        return self.bench.for_final_check(self.tuned).loops(self.tuned)

    @cached_property
    def survey(self) -> Survey | None:
        """The closed loops around the plausible plants, if a plant was fitted to logs."""
        if not self.bench.setup.family.uncertainties:
            return None
        cost = [] if self.goal.cost is None else [self.goal.cost]
        limited = [spec.metric for spec in self.goal.specs]
        return Survey(self.loops, [*cost, *limited, *self._other_metrics])

    @cached_property
    def nominal(self) -> Assessment:
        """The same checks with each fitted model taken for the truth."""
        if not self.bench.setup.family.uncertainties:
            return self
        return Assessment(
            self.goal, self.tuned, replace(self.bench, setup=self.bench.setup.nominal)
        )

    @property
    def stable(self) -> bool:
        """Whether the loop is stable with every plant, the plausible ones included.

        With a nonlinear plant, that holds near each operating point.
        """
        return all_stable(self.loops) and not (self.survey and self.survey.unstable)

    @cached_property
    def gaps(self) -> dict[str, str]:
        """For each plant whose data do not support a verdict, by name, the reason."""
        reasons = {loop.name: gap(loop) or loop.plant.doubt(loop.frequency) for loop in self.loops}
        return {name: reason for name, reason in reasons.items() if reason}

    @property
    def undecided(self) -> bool:
        """Whether the loop fails to be `stable` only because measured data cannot tell."""
        failing = [loop.name for loop in self.loops if not loop.stable]
        return bool(failing) and set(failing) <= set(self.gaps)

    @property
    def shows_time(self) -> bool:
        """Whether the table has responses. A measured plant has them only if they are needed."""
        is_needed = any(map(reads_model, self.goal.metrics))
        return is_needed or self.tuned.is_limited or not self.bench.setup.family.is_measured

    @property
    def scenarios(self) -> list[Scenario]:
        """The user's own, which the goal reads."""
        return [scenario for scenario in self.goal.scenarios if not scenario.is_step]

    @property
    def failing_plants(self) -> list[int]:
        """The indices of a few plausible plants: unstable, or the worst for a failed spec."""
        if self.survey is None or not self.stable:
            return self.survey.unstable[:1] if self.survey else []
        checked = zip(self.goal.specs, self.checks, strict=True)
        failed = [spec for spec, check in checked if not check.passed]
        return sorted({index for spec in failed for index in self.survey.worst(spec)})

    @property
    def local(self) -> bool:
        """Whether stability is known only near the operating points of a nonlinear plant."""
        return not all(loop.plant.is_linear for loop in self.loops)

    @property
    def success(self) -> bool:
        """Whether the loop is stable, comes to rest after each step, and meets every spec."""
        if not self.stable or self.gaps or self.unjudged:
            return False
        if not all(check.passed for check in self.checks):
            return False
        return not any(loop.runs_away or loop.sticks for loop in self.loops)

    @property
    def unjudged(self) -> bool:
        """Whether the loop is stable, but the cost or a spec cannot be established."""
        if not self.stable or any(loop.runs_away for loop in self.loops):
            return False
        if any(loop.is_large_signal and loop.cut_short for loop in self.loops):
            return True
        return any(check.reason for check in [*self._cost_checks, *self.checks])

    @property
    def doubts(self) -> list[str]:
        """A sentence for each reason why a value is unknown, or too close to its limit to tell."""
        unknown: dict[str, list[str]] = {}
        for check in self.rows:
            if check.reason:
                unknown.setdefault(check.reason, []).append(check.metric.label)
        doubts = [f"Unknown, since {why}: {', '.join(names)}." for why, names in unknown.items()]
        for check in self.checks:
            if check.is_too_close:
                error = format_number(check.error, 2)
                doubts.append(f"{check.spec} holds by less than the value's error, {error}.")
        return doubts

    @cached_property
    def _cost_checks(self) -> list[Check]:
        return [] if self.goal.cost is None else [self._check(self.goal.cost, surveys=False)]

    @cached_property
    def checks(self) -> list[Check]:
        """Each spec with its worst value."""
        return [self._check(spec) for spec in self.goal.specs]

    @cached_property
    def cost(self) -> float:
        """The nominal plants' worst. NaN if there is none, it is unknown, or a loop is unstable."""
        return self._cost_checks[0].value if self._cost_checks else math.nan

    def value(self, metric: Metric) -> float:
        """Any metric's worst value, as in `design.value(RiseTime())`. NaN if it is unknown."""
        read = [leaf.scenario for leaf in metric.leaves() if leaf.scenario is not None]
        check_further(self.bench.setup, self.tuned, map(Scenario.of, read))
        return self._check(metric).value

    @cached_property
    def rows(self) -> list[Check]:
        """The checks of the table: the cost, each spec, then the usual metrics."""
        cost = [] if self.goal.cost is None else [self._check(self.goal.cost)]
        return [*cost, *self.checks, *map(self._check, self._other_metrics)]

    @cached_property
    def _other_metrics(self) -> list[Metric]:
        """Those that the table shows below the specs."""
        shown: list[Metric] = [] if self.goal.cost is None else list(self.goal.cost.leaves())
        limited = {spec.metric.label for spec in self.goal.specs}
        for scenario in self.scenarios:
            shown += [IAE(scenario), PeakError(scenario)]
            shown += [] if scenario.noise is None else [ControlNoise(scenario)]
        shown += [each for each in _ALWAYS_SHOWN if self.shows_time or not each.reads_response]
        shown += self.tuned.shown_metrics
        plant = self.loops[0].plant
        if plant.inputs * plant.outputs > 1:
            shown += [Ms("input"), Ms("output")]
        others = {metric.label: metric for metric in shown}
        return [metric for label, metric in others.items() if label not in limited]

    @cached_property
    def limiting_plant(self) -> str | None:
        """Of a family, the plant that is unstable, or else nearest to or furthest past a limit."""
        if len(self.loops) == 1:
            return None
        if not self.stable:
            plausible = self.survey.loops if self.survey else []
            return next(loop.name for loop in self.loops + plausible if not loop.stable)
        if not self.checks:
            return self._check(self.goal.cost or Ms()).case
        pairs = list(zip(self.goal.specs, self.checks, strict=True))
        if self.success:  # A search ends on its default limits, which say little.
            pairs = [(spec, check) for spec, check in pairs if not spec.origin] or pairs
        excesses = [relative_excess(check.value, spec.limit, spec.sign) for spec, check in pairs]
        _, tightest = pairs[excesses.index(max(excesses))]
        return tightest.case

    def response(
        self, scenario: ScenarioLike = "setpoint", *, plant: int | str = 0, channel: int = 0
    ) -> Response:
        """The simulated t, r, y and u, for a plant's index or name and the stepped channel.

        The scenario is a `Scenario`, or the name of a step or of one in the goal.
        The times are evenly spaced, unless the loop's time scales lie too far apart for that.
        """
        named = {each.name: each for each in self.scenarios}
        scenario = named.get(scenario, scenario) if isinstance(scenario, str) else scenario
        check_further(self.bench.setup, self.tuned, [Scenario.of(scenario)])
        loops = self.nominal.loops
        names = [loop.name for loop in loops]
        if isinstance(plant, str) and plant not in names:
            raise ValueError(f"There is no plant named {plant!r}. The plants are {names}.")
        loop = loops[names.index(plant) if isinstance(plant, str) else plant]
        stepped = {response.channel: response for response in loop.responses(scenario)}
        if channel not in stepped:
            raise ValueError(f"The stepped channels are {list(stepped)}; got {channel}.")
        return stepped[channel].even

    def _check(self, item: Metric | Spec, *, surveys: bool = True) -> Check:
        # An unstable loop can have a fine Ms and margins, which would only mislead.
        if not self.stable:
            return Check.unknown(item)
        check = verified(item, self.loops)
        if self.survey is None or not surveys or check.reason:
            return check
        return verified(item, [*self.survey.worst(item).values(), *self.loops])
