"""The belief of the model-based method, in the engineer's terms."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.identify.ensemble import interval
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.model_based.constants import REACH
from ctrlopt.methods.model_based.search import Guidance
from ctrlopt.rig.expectation import Expectation, Interval, ModelStatus
from ctrlopt.rig.improvement import Improvement
from ctrlopt.rig.limits import limit_label, measure_name
from ctrlopt.rig.runs import RigRun
from ctrlopt.rig.scoring.judge import Judge
from ctrlopt.rig.scoring.ringing import RINGING
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.metrics.frequency import GainMargin, Ms, PhaseMargin

from .doubt import LARGEST_SCATTER
from .goal import RELAXED
from .twin import LOGGED_COST, RigTwin

# A limit binds if a value is within this share of it.
_BINDING = 0.05
_MARGINS = (Ms(), GainMargin(), PhaseMargin())
# Enough for a smooth line, since an expected response has no noise.
_EXPECTED_SAMPLES = 200


class Adviser:
    """Reads a `Guidance` that rests on a rig's twin.

    Args:
        waived: The default limits of `tune` that the goal leaves out.
    """

    def __init__(self, guidance: Guidance, twin: RigTwin, judge: Judge, waived: list[Spec]) -> None:
        self._waived = waived
        self.guidance = guidance
        self._belief = guidance.belief
        self._history = guidance.belief.history
        self._twin = twin
        self._judge = judge

    @cached_property
    def constraints(self) -> dict[str, float]:
        """Each limit on the model at the best settings, by its name. It is claimed at <= 0."""
        return self._excesses(self._belief.claimed(self._belief.best))

    @property
    def missed(self) -> list[str]:
        """The limits that the best settings may well miss."""
        missed = self._passed(self._excesses(self._belief.accepted(self._belief.best)))
        if not self._belief.outlook(self._belief.best).is_stable:
            missed.append("stability")
        return missed

    @property
    def unproven(self) -> list[str]:
        """Those, and the ones that they are likely but not shown to meet."""
        return self._passed(self.constraints)

    def defaults_in_the_way(self) -> list[str]:
        """The names of the default limits that bind, if some limit is out of reach."""
        defaults = [each.name for each in self._twin.goal.limits if each.spec.origin]
        if not defaults or self.can_meet_limits() or not self.guidance.has_converged:
            return []
        excesses = self._excesses(self._belief.designed(self.guidance.target))
        return [name for name in defaults if excesses[name] > -_BINDING]

    def can_meet_limits(self) -> bool:
        """Whether the best settings do, or those that the search aims at."""
        return not self.missed or not self.guidance.aims_past_a_limit

    def _excesses(self, values: np.ndarray) -> dict[str, float]:
        pairs = zip(self._twin.goal.limits, (self._twin.signs * values)[1:LOGGED_COST], strict=True)
        return {limit.name: limit.spec.excess_of(value) for limit, value in pairs}

    def _passed(self, excesses: dict[str, float]) -> list[str]:
        return [
            limit_label(each) for each in self._twin.goal.limits if not excesses[each.name] <= 0
        ]

    @property
    def unseen(self) -> list[str]:
        """The names of the limited values that only the model shows."""
        metrics = [limit.spec.metric for limit in self._twin.goal.limits]
        unseen = [each for each in metrics if any(leaf.needs_model for leaf in each.leaves())]
        return list(dict.fromkeys(map(measure_name, unseen)))

    def estimate(self) -> Estimate:
        """The best settings, with the mean of their logged costs."""
        best = self._belief.best
        costs = self._history.costs[self._rows_at(best)]
        owners = map(self._judge.limits.owner, self._history.constraint_names)
        constraints = [self.constraints[limit.name] if limit else 0.0 for limit in owners]
        stderr = self._scatter(best)[LOGGED_COST] / math.sqrt(len(costs))
        return Estimate(best, float(costs.mean()), float(stderr), np.array(constraints))

    def improvement(
        self, measured: Improvement, present: dict[str, Any], *, is_fresh: bool
    ) -> Improvement:
        """The measured one, with an interval from the model unless repeats have given one."""
        point = self._point_of(present)
        if math.isfinite(measured.stderr) or not self._belief.outlook(point).is_stable:
            return measured
        scatters = [self._scatter(each)[LOGGED_COST] for each in (point, self._belief.best)]
        return measured.with_scatter(*scatters, is_fresh=is_fresh)

    def status(self, runs: list[RigRun], present: dict[str, Any]) -> ModelStatus:
        """The model, and what it says of the best settings. `runs` are those made with them."""
        best = self._belief.best
        loops = self._twin.loops(best)
        margins = {}
        for metric in _MARGINS:
            values = np.array([metric.value(loop) for loop in loops if loop.frequency.stable])
            if len(values):
                low, high = interval(values).tolist()
                middle = float(np.quantile(values, 0.5, method="nearest"))
                margins[measure_name(metric)] = Interval(middle, low, high)
        always_missed = [set(run.missed) for run in runs]
        limits = self._twin.goal.limits
        fit = self._twin.plants.test.fit
        return ModelStatus(
            formula=fit.formula,
            extras=fit.extras,
            margins=margins,
            defaults=[limit_label(each) for each in limits if each.spec.origin],
            relaxed=[limit_label(each) for each in limits if each.spec.origin == RELAXED],
            waived=self._waived_and_passed(),
            excused=sorted(set.intersection(*always_missed) - set(self.missed)) if runs else [],
            unstable=sum(not loop.frequency.stable for loop in loops) / len(loops),
            is_rough=fit.extras.get("gain_spread", 0.0) > LARGEST_SCATTER,
            gain=self._unlogged_gain(self._point_of(present)),
        )

    def _waived_and_passed(self) -> dict[str, tuple[float, float]]:
        loop = self._twin.loop(self._belief.best)
        values = [(spec, spec.metric.value(loop)) for spec in self._waived if loop.frequency.stable]
        return {
            measure_name(spec.metric): (value, spec.limit)
            for spec, value in values
            if not spec.holds(value)
        }

    def _unlogged_gain(self, present: np.ndarray) -> Interval | None:
        """In per cent, plant by plant. None if the logs show the cost, or there is no ratio."""
        twin = self._twin
        best = self._belief.best
        cost, logged = twin.goal.cost, self._judge.goal.cost
        assert cost is not None and logged is not None
        outlooks = [self._belief.outlook(point) for point in (best, present)]
        are_stable = all(outlook.is_stable for outlook in outlooks)
        if cost.key == logged.key or np.array_equal(best, present) or not are_stable:
            return None
        new, old = (np.array([cost.value(x) for x in twin.loops(p)]) for p in (best, present))
        gains = 100 * (old - new) / np.abs(old)
        return Interval(float(np.median(gains)), *interval(gains).tolist())

    def expectation(self, params: dict[str, Any] | None) -> Expectation | None:
        """What a log of these settings, by default the next ones, should show."""
        point = self.guidance.next_point if params is None else self._point_of(params)
        if point is None or not self._belief.outlook(point).is_stable:
            return None
        outlook = self._belief.outlook(point)
        bias, noise = self._disturbance(self._belief.best)
        middle = outlook.expected
        ends = [
            middle + bias + side * np.hypot(outlook.bound(side * REACH) - middle, REACH * noise)
            for side in (-1, 1)
        ]
        rows = (self._twin.signs * np.array([middle + bias, *ends])).T
        logged = self._judge.limits.measures
        values = {"cost": _as_interval(rows[LOGGED_COST])}
        for limit, row in zip(self._twin.goal.limits, rows[1:LOGGED_COST], strict=True):
            name = measure_name(limit.spec.metric)
            if name in logged and name != RINGING:
                values[name] = _as_interval(row)
        return Expectation(values, *self._expected_response(point))

    def _expected_response(self, point: np.ndarray) -> tuple[list[float], ...]:
        """The times, and the median and the extremes of the plausible measurements."""
        responses = [
            loop.responses(self._judge.goal.scenarios[0])[0] for loop in self._twin.loops(point)
        ]
        t = np.linspace(0, responses[0].t[-1], _EXPECTED_SAMPLES + 1)
        curves = np.array([np.interp(t, response.t, response.y) for response in responses])
        return t.tolist(), np.median(curves, axis=0).tolist(), *interval(curves).tolist()

    def _scatter(self, point: np.ndarray) -> np.ndarray:
        """Each quantity's standard deviation from run to run, at settings that were run."""
        plausible = self._twin.plausible(point)
        stable = plausible[np.isfinite(plausible).all(axis=1)]
        spread = stable.std(axis=0) if len(stable) else np.full(plausible.shape[1], np.nan)
        return np.hypot(spread, self._disturbance(point)[1])

    def _disturbance(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What noise and drift added to each quantity in the runs there, and their scatter."""
        numbers = self._history.numbers[self._rows_at(point)].tolist()
        seen = [each for number in numbers if (each := self._twin.observed(number, point))]
        if not seen:
            nothing = np.zeros(len(self._twin.quantities))
            return nothing, nothing
        return np.mean([each.bias for each in seen], 0), np.mean([each.noise for each in seen], 0)

    def _rows_at(self, point: np.ndarray) -> np.ndarray:
        return (self._history.points == point).all(axis=1)

    def _point_of(self, params: dict[str, Any]) -> np.ndarray:
        space = self._history.space
        return space.to_unit(space.codes(params)[None])[0]


def _as_interval(row: np.ndarray) -> Interval:
    """From the middle and the two ends. A value that is not negative has no negative end."""
    middle, *ends = row.tolist()
    least = 0.0 if middle >= 0 else -math.inf
    return Interval(middle, max(min(ends), least), max(ends))
