"""A cost and its limits: what the optimiser is told about a closed loop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ctrlopt.core.outcome import Outcome
from ctrlopt.tuning.case import Case
from ctrlopt.tuning.scenario import Scenario

from .base import Aspect, Metric, Spec
from .check import Check
from .limit import limits_of
from .parse import parse_cost, parse_spec

SpecsLike = Spec | str | Iterable[Spec | str] | None


class Goal:
    """What to minimise and which specs to meet, for the worst of several cases.

    Both may be text, such as `'IAE("load")'` and `"Ms() <= 1.6"`.

    Args:
        abort: Specs that no run on a rig should break.

    Attributes:
        limits: Each distinct spec with its name and kind, the abort limits last.
    """

    def __init__(
        self,
        minimize: Metric | str | None = None,
        subject_to: SpecsLike = (),
        *,
        abort: SpecsLike = (),
    ) -> None:
        self.cost = parse_cost(minimize) if isinstance(minimize, str) else minimize
        if not isinstance(self.cost, Metric | None):
            raise TypeError(
                f'minimize must be a metric, such as IAE("load"); got {minimize!r}. Limits go in '
                "subject_to, and a function of the response in Custom(function)."
            )
        self.limits = limits_of(_as_specs(subject_to), _as_specs(abort))

    @property
    def specs(self) -> list[Spec]:
        """Everything that the result must meet."""
        return [limit.spec for limit in self.limits]

    @property
    def metrics(self) -> list[Metric]:
        """Every plain metric in the cost and the specs."""
        wholes = [self.cost, *(spec.metric for spec in self.specs)]
        return [leaf for whole in wholes if whole is not None for leaf in whole.leaves()]

    @property
    def scenarios(self) -> list[Scenario]:
        """The scenarios that the metrics read, those that move the set-point first."""
        read = (Scenario.of(each.scenario) for each in self.metrics if each.scenario is not None)
        return sorted(dict.fromkeys(read), key=lambda scenario: not scenario.moves_setpoint)

    def covers(self, aspect: Aspect) -> bool:
        """Whether the cost or a spec has a metric of this aspect."""
        return any(metric.aspect is aspect for metric in self.metrics)

    def refuse_model_metrics(self) -> None:
        """Raise if a metric cannot be computed from a logged response."""
        named = dict.fromkeys(repr(metric) for metric in self.metrics if metric.needs_model)
        if named:
            raise ValueError(
                f"{', '.join(named)} cannot be computed from a logged response, only from a model "
                "of the plant. Limit Overshoot() instead, or fit a model and tune on that."
            )

    def constraints(self, cases: Sequence[Case], back_off: float = 0.0) -> dict[str, float]:
        """One constraint for each limit, case and part, met at <= 0."""
        constraints: dict[str, float] = {}
        for limit in self.limits:
            constraints |= limit.constraints(cases, back_off)
        return constraints

    def outcome(
        self, cases: Sequence[Case], back_off: float = 0.0, *, limited: Sequence[Case] = ()
    ) -> Outcome:
        """The worst cost, the error signal if the cost has one, and the constraints.

        Args:
            back_off: Tighten each limit by this many times the usual error of a grid, so that it
                still holds on a finer one. This marks a search on a model, in which a metric that
                jumps gives way to its continuous stand-in.
            limited: Further cases, which must meet the limits but do not count in the cost.
        """
        if self.cost is None:
            raise ValueError("There is no cost to minimise.")
        cost_of = self.cost.stand_in if back_off else self.cost.finite_value
        combined = np.mean if self.cost.is_averaged else np.max
        cost = float(combined([cost_of(case) for case in cases]))
        constraints = self.constraints([*cases, *limited], back_off) or None
        terms = [(weight, term) for weight, term in self.cost.terms() if weight > 0 and term.power]
        if not terms:
            return Outcome(cost, constraints=constraints)

        # A signal has one power, so it takes the first term's. Since w Σ |r|^p = Σ |w^(1/p) r|^p,
        # it adds up to the mean of those terms over the cases.
        power = terms[0][1].power or 1
        signal = [
            (weight / len(cases)) ** (1 / power) * term.signal(case)
            for weight, term in terms
            if term.power == power
            for case in cases
        ]
        return Outcome(cost, np.concatenate(signal), power, constraints)

    def checks(self, cases: Sequence[Case]) -> list[Check]:
        """A row for each spec."""
        return [Check.of(spec, cases) for spec in self.specs]


def _as_specs(given: SpecsLike) -> list[Spec]:
    if given is None:
        return []
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    specs = [parse_spec(spec) if isinstance(spec, str) else spec for spec in given]
    for spec in specs:
        if not isinstance(spec, Spec):
            raise TypeError(
                f"Each spec compares a metric with a limit, as in Ms() <= 1.6; got {spec!r}."
            )
    return specs
