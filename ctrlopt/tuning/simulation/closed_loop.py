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
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Stimulus
from ctrlopt.tuning.scenario.timeline import Timeline

from .adaptive import AdaptiveLoop, Nonlinearity
from .drive import Drive
from .equations import Wiring
from .held_plant import HeldPlant
from .held_timeline import HeldTimeline, parts_of_a_sample
from .interfaces import Accuracy, ControlLaw, SideInput, Timing
from .limiters import Limiters
from .pace import point_spacing
from .sampled import SampledLoop
from .trajectory import Trajectory, as_response

# A control is an impulse if it falls by the first factor within so many instants.
_IMPULSE_FALL = 10
_IMPULSE_LAGS = 30
# A timeline is stepped by samples if it has so few, or so few for each corner, up to a limit.
_FEW_SAMPLES = 100_000
_SAMPLES_PER_CORNER = 12
_MOST_SAMPLES = 2_000_000


@dataclass(frozen=True, eq=False)
class ModelSimulator:
    """The `Simulator` of a plant that has a linear model."""

    system: DelayedSystem
    u0: np.ndarray
    y0: np.ndarray
    timing: Timing
    nonlinearity: Nonlinearity | None = None
    _wirings: dict[tuple, Wiring] = field(default_factory=dict)
    _drives: dict[tuple, Drive] = field(default_factory=dict)
    _held_timelines: dict[tuple, HeldTimeline] = field(default_factory=dict)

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

    def wiring(self, controller: ControlLaw, limiters: Limiters, drive: Drive | None) -> Wiring:
        law = limiters.at_limits
        sizes = (
            tuple(controller.controlled),
            law.order,
            len(law.C),
            limiters.is_limited,
            controller.side_input,
            drive.driven if drive else None,
        )
        if sizes not in self._wirings:
            model = self.nonlinearity.extended if self.nonlinearity else self.system.rational
            self._wirings[sizes] = Wiring(self.system, model, self.timing, len(self.y0), *sizes)
        return self._wirings[sizes]

    def drive(self, timeline: Timeline, side_input: SideInput | None) -> Drive:
        key = timeline, side_input
        if key not in self._drives:
            self._drives[key] = Drive(timeline, self.timing, side_input)
        return self._drives[key]

    def held_timeline(
        self, timeline: Timeline, controller: ControlLaw, accuracy: Accuracy
    ) -> HeldTimeline | None:
        """None if the widening steps suit it better."""
        plant = self.held
        if plant is None or plant.jumps:
            return None
        samples = timeline.end / plant.dt
        if samples > min(max(_FEW_SAMPLES, _SAMPLES_PER_CORNER * timeline.corners), _MOST_SAMPLES):
            return None
        parts = parts_of_a_sample(plant.dt, point_spacing(timeline, accuracy, 0.0, plant.dt))
        key = timeline, tuple(controller.controlled), controller.side_input, parts
        if key not in self._held_timelines:
            self._held_timelines[key] = HeldTimeline(plant, self.system, *key)
        return self._held_timelines[key]


class ModelLoop:
    """The `Simulation` of one controller around such a plant."""

    def __init__(self, plant: ModelSimulator, controller: ControlLaw, accuracy: Accuracy) -> None:
        self.plant = plant
        self.controller = controller
        self.accuracy = accuracy
        # A cascade's second output is the set-point of the plant's first output.
        limiters = self._limiters = Limiters(controller, accuracy, np.append(plant.u0, plant.y0))
        self._wiring = plant.wiring(controller, limiters, None)
        self._sampled = plant.held and SampledLoop(plant.held, self._wiring, limiters, accuracy)
        self._low, self._high = controller.bounds()[:, : len(plant.u0)]
        self._is_ideal = controller.ideal
        self._driven: dict[Timeline, AdaptiveLoop] = {}

    @cached_property
    def _adaptive(self) -> AdaptiveLoop:
        return AdaptiveLoop(self._wiring, self._limiters, self.accuracy, self.plant.nonlinearity)

    def run(self, stimulus: Stimulus, end: float = math.inf) -> Response:
        if stimulus.timeline is not None:
            return self._response(stimulus, self._followed(stimulus, stimulus.timeline))
        exact = self._sampled and self._sampled.run(stimulus, end)
        return self._response(stimulus, exact or self._adaptive.run(stimulus, end))

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Response:
        exact = self._sampled and self._sampled.run_evenly(stimulus, end, spacing)
        return self._response(stimulus, exact or self._adaptive.run_evenly(stimulus, end, spacing))

    def _followed(self, stimulus: Stimulus, timeline: Timeline) -> Trajectory:
        plant = self.plant
        held = plant.held_timeline(timeline, self.controller, self.accuracy)
        if self._sampled and held:
            return self._sampled.follow(held)
        if timeline not in self._driven:
            drive = plant.drive(timeline, self.controller.side_input)
            wiring = plant.wiring(self.controller, self._limiters, drive)
            self._driven[timeline] = AdaptiveLoop(
                wiring, self._limiters, self.accuracy, plant.nonlinearity, drive
            )
        return self._driven[timeline].follow(stimulus)

    def _response(self, stimulus: Stimulus, trajectory: Trajectory) -> Response:
        return as_response(stimulus, trajectory, self._controls(trajectory), self.plant.u0)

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
