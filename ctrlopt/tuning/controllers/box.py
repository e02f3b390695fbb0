"""A controller's free parameters as the optimiser's space."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctrlopt.core.parameters import Integer, Parameter, Real

from .base import Controller
from .start import Reach, Values

# A value within this share of a bound is on it.
_ON_BOUND = 0.03


class Box:
    """The user's ranges, and for the others log ranges that reach a factor beyond some centres.

    A log scale needs positive numbers, so the optimiser sees a negative gain kp as "-kp". A point
    has the optimiser's labels and signs; values have the controller's.

    Args:
        others: Further centres, with the signs of the first.
    """

    def __init__(
        self,
        controller: Controller,
        centre: Mapping[str, Any],
        factor: float,
        others: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        self.controller = controller
        self.space: dict[str, Parameter] = {}
        self._names: dict[str, str] = {}
        self._our_ranges: dict[str, Real] = {}
        self._reaches = controller.reaches
        for name, given_range in controller.free.items():
            if given_range is None:
                label = f"-{name}" if centre[name] < 0 else name
                sizes = [abs(each[name]) for each in (centre, *others)]
                self._our_ranges[label] = _around(sizes, factor, self._reaches.get(name, Reach()))
                self.space[label] = self._our_ranges[label]
            else:
                label = name
                self.space[label] = given_range
            self._names[label] = name

    @property
    def is_continuous(self) -> bool:
        """Whether every parameter can move by any amount, as finite differences need."""
        return all(parameter.levels == math.inf for parameter in self.space.values())

    def values(self, point: Mapping[str, Any]) -> Values:
        return {
            name: point[label] if name == label else -point[label]
            for label, name in self._names.items()
        }

    def point(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            label: values[name] if name == label else -values[name]
            for label, name in self._names.items()
        }

    def edges(self, point: Mapping[str, Any]) -> dict[str, int]:
        """The parameters on a bound that could move: 1 for the upper one, -1 for the lower."""
        sides = {}
        for label, our_range in self._our_ranges.items():
            name = self._names[label]
            reach = self._reaches.get(name, Reach())
            if point[label] > (1 - _ON_BOUND) * our_range.high and our_range.high < reach.high:
                sides[name] = 1
            elif point[label] < (1 + _ON_BOUND) * our_range.low and our_range.low > reach.low:
                sides[name] = -1
        return sides

    def fixed_at(self, x: np.ndarray) -> Controller:
        """The controller at a point that is given as an array."""
        point = dict(zip(self.space, x.tolist(), strict=True))
        for label, parameter in self.space.items():
            if isinstance(parameter, Integer):
                point[label] = int(point[label])
        return self.controller.fixed_at(self.values(point))


def _around(sizes: Sequence[float], factor: float, reach: Reach) -> Real:
    """A log range that holds these sizes, and goes a factor beyond them as far as it may."""
    low = max(min(sizes) / factor, min(reach.low, *sizes))
    high = min(max(sizes) * factor, max(reach.high, *sizes))
    return Real(low, high, log=True)
