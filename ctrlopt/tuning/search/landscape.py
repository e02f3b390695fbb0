"""A round's cost and constraints as a function of a point. Each new point is a trial."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ctrlopt.core.parameters import Parameter, Real
from ctrlopt.engine.driver import Driver
from ctrlopt.engine.trials import State

# A range that is not on a log scale is this many units wide.
_LINEAR_WIDTH = 5.0
# Points of the unit cube that agree to this many decimals are the same trial.
_DECIMALS = 9
# Costs count by their logarithm down to this share of the first one, and linearly below it.
_LEAST_RELATIVE_COST = 1e-4

# A trial's cost and constraints.
_Known = tuple[float, Mapping[str, float]]


class Landscape:
    """Coordinates are the logarithms of the gains, so a search is the same in any units.

    A study that is resumed already holds the points that a search asks for again. So the search
    retraces its path at no cost, and goes on where it was stopped.

    Attributes:
        widths: Each coordinate runs from 0 to its width.
    """

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._space = driver.study.space
        self.widths = np.array([_width(each) for each in self._space.parameters.values()])
        self._known: dict[bytes, _Known | None] = {}
        self._cost_unit = 0.0
        self._is_left_out: Callable[[str], bool] = lambda name: False
        self._recall()

    def without(self, is_left_out: Callable[[str], bool]) -> Landscape:
        """The same trials, without the constraints whose names pass this test."""
        relaxed = copy.copy(self)
        relaxed._is_left_out = is_left_out
        return relaxed

    def point(self, params: Mapping[str, Any]) -> np.ndarray:
        unit = self._space.to_unit(self._space.codes(params)[None])[0]
        return self.widths * unit

    def values(self, points: Iterable[np.ndarray]) -> list[np.ndarray | None]:
        """[log cost, constraints] at each point, or None where the trial fails."""
        units = [np.clip(point / self.widths, 0, 1) for point in points]
        new = {key: unit for unit in units if (key := _key(unit)) not in self._known}
        if new:
            outcomes = self._driver.evaluate(self._space.from_unit(np.array(list(new.values()))))
            for key, outcome in zip(new, outcomes, strict=True):
                self._known[key] = None
                if outcome is not None:
                    self._known[key] = (outcome.total, outcome.named_constraints)
        return [self._row(self._known[_key(unit)]) for unit in units]

    def _recall(self) -> None:
        trials = self._driver.study.trials()
        units = self._space.to_unit(trials.codes)
        for i in np.flatnonzero(~trials.given):
            if trials.state[i] == State.FAILED:
                self._known[_key(units[i])] = None
            elif trials.state[i] == State.DONE:
                named = zip(trials.constraint_names, trials.constraints[i], strict=True)
                # A constraint that only earlier data have is NaN in the search's own trials.
                reported = {name: value for name, value in named if not math.isnan(value)}
                self._known[_key(units[i])] = (trials.cost[i], reported)

    def _row(self, known: _Known | None) -> np.ndarray | None:
        if known is None:
            return None
        cost, constraints = known
        self._cost_unit = self._cost_unit or _LEAST_RELATIVE_COST * (abs(cost) or 1.0)
        log_cost = math.asinh(cost / self._cost_unit)  # A cost may be 0 or negative.
        kept = [constraints[name] for name in sorted(constraints) if not self._is_left_out(name)]
        return np.array([log_cost, *kept])


def _width(parameter: Parameter) -> float:
    assert isinstance(parameter, Real), "Only continuous parameters have gradients."
    return math.log(parameter.high / parameter.low) if parameter.log else _LINEAR_WIDTH


def _key(unit: np.ndarray) -> bytes:
    return (unit.round(_DECIMALS) + 0.0).tobytes()  # Adding 0 turns -0.0 into 0.0.
