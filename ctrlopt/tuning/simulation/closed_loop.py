"""Responses of a closed loop, with exact dead time, limits and sampling.

A sampled linear loop of ordinary length is stepped sample by sample, in `sampled`. Any other takes
the steps of `adaptive`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Stimulus

from .adaptive import AdaptiveLoop, Nonlinearity
from .equations import Wiring
from .held_plant import HeldPlant
from .interfaces import Accuracy, ControlLaw, Timing
from .limiters import Limiters
from .sampled import SampledLoop
from .trajectory import Trajectory

# A control is an impulse if it falls by the first factor within so many instants.
_IMPULSE_FALL = 10
_IMPULSE_LAGS = 30


@dataclass(frozen=True, eq=False)
class ModelSimulator:
    """The `Simulator` of a plant that has a linear model."""

    system: DelayedSystem
    u0: np.ndarray
    y0: np.ndarray
    timing: Timing
    nonlinearity: Nonlinearity | None = None
    _wirings: dict[tuple, Wiring] = field(default_factory=dict)

    def closed_by(self, controller: ControlLaw, accuracy: Accuracy) -> ModelLoop:
        return ModelLoop(self, controller, accuracy)

    @cached_property
    def held(self) -> HeldPlant | None:
        """The plant from sample to sample, if it can be stepped that way."""
        if self.nonlinearity is None and HeldPlant.suits(self.system, self.timing):
            return HeldPlant(self.system, self.timing)
        return None

    @cached_property
    def has_bias(self) -> bool:
        return bool(self.u0.any())

    def wiring(self, law: System, controlled: list[int], *, is_limited: bool) -> Wiring:
        sizes = tuple(controlled), law.order, len(law.C), is_limited
        if sizes not in self._wirings:
            model = self.nonlinearity.extended if self.nonlinearity else self.system.rational
            self._wirings[sizes] = Wiring(self.system, model, self.timing, len(self.y0), *sizes)
        return self._wirings[sizes]


class ModelLoop:
    """The `Simulation` of one controller around such a plant."""

    def __init__(self, plant: ModelSimulator, controller: ControlLaw, accuracy: Accuracy) -> None:
        self.plant = plant
        self.controller = controller
        self.accuracy = accuracy
        # A cascade's second output is the set-point of the plant's first output.
        limiters = self._limiters = Limiters(controller, accuracy, np.append(plant.u0, plant.y0))
        self._wiring = plant.wiring(
            limiters.at_limits, controller.controlled, is_limited=limiters.is_limited
        )
        self._sampled = plant.held and SampledLoop(plant.held, self._wiring, limiters, accuracy)
        self._low, self._high = controller.bounds()[:, : len(plant.u0)]
        self._setpoints_at_rest = plant.y0[controller.controlled]
        self._is_ideal = controller.ideal

    @cached_property
    def _adaptive(self) -> AdaptiveLoop:
        return AdaptiveLoop(self._wiring, self._limiters, self.accuracy, self.plant.nonlinearity)

    def run(self, stimulus: Stimulus, end: float = math.inf) -> Response:
        exact = self._sampled and self._sampled.run(stimulus, end)
        return self._response(stimulus, exact or self._adaptive.run(stimulus, end))

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Response:
        exact = self._sampled and self._sampled.run_evenly(stimulus, end, spacing)
        return self._response(stimulus, exact or self._adaptive.run_evenly(stimulus, end, spacing))

    def _response(self, stimulus: Stimulus, trajectory: Trajectory) -> Response:
        plant = self.plant
        r = self._setpoints_at_rest + stimulus.setpoint
        response = Response(
            trajectory.t,
            _squeezed(r),
            _squeezed(r - trajectory.errors),
            _squeezed(self._controls(trajectory)),
            scenario=stimulus.scenario,
            step=stimulus.size,
            u0=_squeezed(plant.u0),
            channel=stimulus.channel,
            ending=trajectory.ending,
        )
        # In r - y, a large y0 would round a small error away.
        response.e = _squeezed(trajectory.errors)
        response.tolerance = trajectory.tolerance
        return response

    def _controls(self, trajectory: Trajectory) -> np.ndarray:
        """As absolute values, which neither an impulse nor rounding takes past a limit."""
        u = trajectory.controls
        if self._is_ideal:
            soon = np.searchsorted(trajectory.t[:-1], _IMPULSE_LAGS * self._limiters.instant)
            falls = np.abs(u[0]) > _IMPULSE_FALL * np.abs(u[soon])
            rates = self.controller.rate_limits()[:, : len(falls)]
            u[0, falls & np.isinf(np.where(u[0] < 0, *rates))] *= np.inf
        elif not self.plant.has_bias:
            return u
        return np.minimum(np.maximum(u + self.plant.u0, self._low), self._high)


def _squeezed(signal: np.ndarray) -> np.ndarray:
    """Without its last axis, if that holds a single channel."""
    return signal[..., 0] if signal.shape[-1] == 1 else signal
