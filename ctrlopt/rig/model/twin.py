"""The cost and the limited values of any settings, on the plants that the logs leave plausible."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

import numpy as np

from ctrlopt.core.parameters import Real
from ctrlopt.core.space import Space
from ctrlopt.methods.model_based.twin import Observation, TwinQuantity
from ctrlopt.rig.limits import measure_name
from ctrlopt.rig.notes import Curves, RunNote
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.limit import Limit, LimitKind
from ctrlopt.tuning.metrics.time import NEGLIGIBLE, Custom, TimeMetric
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario

from .goal import reserve_of
from .law import Law
from .plants import Representatives, RigLoop

T = TypeVar("T")

# The index of the last quantity, which has no limit: the cost as a log shows it.
LOGGED_COST = -1
# The structural error to expect of a model: in the cost's logarithm, as a share of a limit, and
# for a value that may be near 0, as a share of its signal's size.
_COST_ERROR = 0.03
_ERROR_IN_LIMITS = 0.05
_ERROR_IN_SIGNALS = 0.015
# Ringing, which is a rig's only `Custom` metric, also comes from noise, which no plant predicts.
_ERROR_IN_RINGING = 0.2
# A limit is missed by one unit if it is passed by its own size, or by this many such errors.
_ERRORS_IN_A_UNIT = 20


class RigTwin:
    """The `Twin` of a rig. A lower limit's quantity is its metric's negative.

    Args:
        goal, logged: That on the model, and that by which logs are scored.
        notes: Those of the runs, by number.
        present: The point of a run, at which the sizes of the signals are taken.
    """

    def __init__(
        self,
        space: Space,
        law: Law,
        goal: Goal,
        logged: Goal,
        plants: Representatives,
        notes: Mapping[int, RunNote],
        present: np.ndarray,
    ) -> None:
        assert goal.cost is not None and logged.cost is not None
        self.goal = goal
        self.plants = plants
        self._space = space
        self._law = law
        self._notes = notes
        self._logged = logged.scenarios
        self._metrics = [goal.cost, *(limit.spec.metric for limit in goal.limits), logged.cost]
        self.signs = np.array([1, *(limit.spec.sign for limit in goal.limits), 1])
        self.controller = _by_point(self._controller)
        self.loop = _by_point(lambda point: plants.typical_loop(self.controller(point)))
        self.loops = _by_point(lambda point: plants.loops(self.controller(point)))
        self.central = _by_point(lambda point: self._values(self.loop(point)))
        self.plausible = _by_point(self._plausible)

        loop = self.loop(present)
        cost_error = _COST_ERROR if self._is_shown(goal.cost) else 0.0
        self._cost_offset = 0.0
        if (cost := goal.cost.finite_value(loop)) <= 0:  # Such a cost has no logarithm.
            self._cost_offset = abs(cost) or 1.0
        self.quantities = [TwinQuantity(1.0, cost_error)]
        self.quantities += [self._quantity(limit, loop) for limit in goal.limits]
        size = abs(logged.cost.finite_value(loop)) or 1.0
        self.quantities.append(TwinQuantity(size, _COST_ERROR * size))

    def stressed(self, point: np.ndarray, factor: float) -> np.ndarray:
        return self._values(self.plants.stressed_loop(self.controller(point), factor))

    def observed(self, number: int, point: np.ndarray) -> Observation | None:
        """The run's values, and what its noise and drift have added.

        Late in a run only those are left. Laid over the predicted response, with either sign, they
        show how much they add to each value and how much they scatter it.
        """
        note = self._notes.get(number)
        if note is None or not note.steps:
            return None
        loop = self.loop(point)
        logs = {each: _as_response(note.curves[each], each, note) for each in note.steps}
        values = self._values(loop.showing(logs))
        for index, metric in enumerate(self._metrics[1:], 1):  # The curves are thinned.
            if math.isfinite(measured := note.measured.get(measure_name(metric), math.nan)):
                values[index] = self.signs[index] * measured

        def disturbed(sign: int) -> np.ndarray:
            responses = {
                each: _disturbed(loop.responses(each)[0], log, sign) for each, log in logs.items()
            }
            return self._values(loop.showing(responses))

        with np.errstate(invalid="ignore"):
            changes = np.array([disturbed(1), disturbed(-1)]) - disturbed(0)
        if not np.isfinite([values, *changes]).all():
            return None
        return Observation(values, changes.mean(axis=0), np.abs(changes).max(axis=0))

    def _controller(self, point: np.ndarray) -> Controller:
        return self._law.controller(_unrounded(self._space, point))

    def _plausible(self, point: np.ndarray) -> np.ndarray:
        return np.array([self._values(loop, self.central(point)) for loop in self.loops(point)])

    @np.errstate(all="ignore")
    def _values(self, loop: RigLoop, central: np.ndarray | None = None) -> np.ndarray:
        """A function of the response is slow, so its `central` value stands for each plant's."""
        if not loop.frequency.stable:
            return np.full(len(self._metrics), np.inf)
        values = np.empty(len(self._metrics))
        for index, metric in enumerate(self._metrics):
            if central is not None and isinstance(metric, Custom):
                values[index] = central[index]
            else:
                values[index] = self.signs[index] * metric.finite_value(loop)
        values[0] = values[0] / self._cost_offset if self._cost_offset else np.log(values[0])
        return np.where(np.isnan(values), np.inf, values)

    def _is_shown(self, metric: Metric) -> bool:
        return any(leaf.scenario in self._logged for leaf in metric.leaves())

    def _quantity(self, limit: Limit, loop: RigLoop) -> TwinQuantity:
        spec = limit.spec
        error = _ERROR_IN_LIMITS * abs(spec.limit)
        if isinstance(spec.metric, Custom):
            error = _ERROR_IN_RINGING * abs(spec.limit)
        elif isinstance(spec.metric, TimeMetric):
            error = max(error, _ERROR_IN_SIGNALS * spec.metric.negligible(loop) / NEGLIGIBLE)
        error = error or _ERROR_IN_LIMITS
        return TwinQuantity(
            scale=_ERRORS_IN_A_UNIT * error,
            error=error if self._is_shown(spec.metric) else 0.0,
            limit=spec.sign * spec.limit,
            is_abort=limit.kind is LimitKind.ABORT,
            reserve=reserve_of(spec),
        )


def _by_point(function: Callable[[np.ndarray], T]) -> Callable[[np.ndarray], T]:
    """The function, with a cache."""
    cached = cache(lambda *coordinates: function(np.array(coordinates)))
    return lambda point: cached(*point.tolist())


def _unrounded(space: Space, point: np.ndarray) -> dict[str, float]:
    """The parameters at a point, which may lie between their steps or beyond their bounds."""
    params = {}
    for name, parameter in space.parameters.items():
        assert isinstance(parameter, Real)
        low, high = parameter.low, parameter.high
        share = 0.0
        if parameter.width:
            first, last = parameter.to_unit(np.array([low, high]))[:, 0]
            share = float((point[space.axes[name].start] - first) / (last - first))
        params[name] = low * (high / low) ** share if parameter.log else low + share * (high - low)
    return params


def _as_response(curves: Curves, scenario: Scenario, note: RunNote) -> Response:
    t, setpoint, measurement, control = curves
    return Response(t, setpoint, measurement, control, scenario=scenario, step=note.steps[scenario])


def _disturbed(predicted: Response, log: Response, sign: int) -> Response:
    """The prediction at the log's times, plus its error in the log's second half, mirrored."""
    assert predicted.u is not None
    y = np.interp(log.t, predicted.t, predicted.y)
    errors = log.y - y
    half = len(errors) // 2
    errors[:half] = errors[::-1][:half]
    u = np.interp(log.t, predicted.t, predicted.u)
    return Response(
        log.t, predicted.r, y + sign * errors, u, scenario=log.scenario, step=predicted.step
    )
