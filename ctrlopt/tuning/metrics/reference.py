"""A reference model, and its step response as a table that widens with time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctrlopt.tuning.linear.realisation import is_timeless, realise
from ctrlopt.tuning.linear.system import System

_NAME = "The reference model"
_UNUSABLE = f"{_NAME} must be stable, with one input and one output."

# The table's first stretch is this share of the fastest time constant, and it ends after so many
# of the slowest.
_FIRST_STRETCH = 1 / 64
_TIME_CONSTANTS = 30
# Each doubling of time has so many points, divided by the least damping ratio, up to a limit.
_POINTS = 1024
_MOST_POINTS = 2**14
# An integral takes every so manyth of them.
_THINNING = 32


class ReferenceModel:
    """A user's model, which may leave its time base to the loop."""

    def __init__(self, model: Any) -> None:
        self._continuous = realise(model, _NAME)
        self._sampled = self._continuous
        if is_timeless(model):
            self._sampled = replace(realise(model, _NAME, period=1.0), dt=None)
        if not (_is_usable(self._continuous) or _is_usable(self._sampled)):
            raise ValueError(_UNUSABLE)

    def in_loop(self, period: float) -> System:
        """The model in a loop with this sample time, or 0."""
        model = (self._sampled if period else self._continuous).with_period(period)
        if not _is_usable(model):
            kind = "discrete" if period else "continuous"
            raise ValueError(f"{_UNUSABLE} With dt=None it is {kind}, as the loop is.")
        return model


def _is_usable(model: System) -> bool:
    return model.D.shape == (1, 1) and not len(model.unstable_poles)


@dataclass(frozen=True, eq=False)
class Reference:
    """A stable model's unit step response, which is 0 before the first time."""

    times: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, model: System, delay: float) -> Reference:
        poles = model.in_s_plane(model.poles)
        period = model.dt or 0.0
        first = _FIRST_STRETCH / np.abs(poles).max() if len(poles) else period or 1.0
        end = _TIME_CONSTANTS / np.abs(poles.real).min(initial=math.inf) + period * model.order
        damping = np.min(np.abs(poles.real / poles), initial=1.0)
        points = min(round(_POINTS / damping), _MOST_POINTS)

        doublings = math.ceil(math.log2(max(end / first, 1.0)))
        edges = np.append(0.0, first * 2.0 ** np.arange(doublings + 1))
        stretches = np.linspace(edges[:-1], edges[1:], points, endpoint=False, axis=1)
        times = np.append(stretches, edges[-1])
        if period:
            times = np.unique(np.ceil(times / period)) * period
            return cls(times + delay, model.step_response(times))
        values = [model.step_response(stretch) for stretch in stretches]
        return cls(times[:-1] + delay, np.concatenate(values))

    def at(self, t: np.ndarray) -> np.ndarray:
        return np.interp(t, self.times, self.values, left=0.0)

    @property
    def outline(self) -> np.ndarray:
        """Times that are enough to integrate it, with the last."""
        return np.append(self.times[:-1:_THINNING], self.times[-1])
