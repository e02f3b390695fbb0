"""One controller around one plant: the `Case` that metrics read from a model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario, ScenarioLike
from ctrlopt.tuning.simulation.frequency import FrequencyView

from .aftermath import upsets
from .grids import Grids
from .recorder import Recorder

# As a share of the largest error: what may be left at rest.
_AT_REST = 0.05


class Loop:
    """Its frequency response and each scenario are computed when they are first asked for.

    Args:
        finer: Another loop, if this is to be its `rough` one.
    """

    def __init__(self, grids: Grids, controller: Controller, finer: Loop | None = None) -> None:
        self.grids = grids
        self.controller = controller
        self._finer = finer
        self._responses: dict[Scenario, list[Response]] = {}

    @cached_property
    def rough(self) -> Loop:
        """The same loop in fewer steps. How far its metrics differ bounds the error of ours."""
        rough = Loop(self.grids, self.controller, self)
        rough.frequency = self.frequency
        return rough

    @property
    def plant(self) -> PlantModel:
        return self.grids.plant

    @property
    def name(self) -> str:
        return self.plant.name

    @property
    def horizon(self) -> float:
        return self.grids.resolution.horizon

    @cached_property
    def frequency(self) -> FrequencyView:
        frozen = self.controller.frozen_at(self.plant.linearised_at)
        return FrequencyView(self.grids.spectrum, frozen, self.grids.band_edges)

    @property
    def stable(self) -> bool:
        """For small signals, if the plant is nonlinear or the controller has limits."""
        return self.frequency.stable

    def responses(self, scenario: ScenarioLike) -> list[Response]:
        scenario = Scenario.of(scenario)
        if scenario not in self._responses:
            stimuli = self.grids.stimuli(scenario)
            end = math.inf if self.stable else self.horizon
            recorder = self._recorder if scenario.is_step else self._recorder_for(scenario)
            self._responses[scenario] = [recorder.run(each, end) for each in stimuli]
        return self._responses[scenario]

    def has_offset(self, scenarios: Sequence[Scenario]) -> bool:
        """Whether one of these responses comes to rest away from its set-point."""
        responses = (each for step in scenarios if step.is_step for each in self.responses(step))
        return any(each.ending is Ending.AT_REST and each.errors[-1].any() for each in responses)

    @cached_property
    def _recorder(self) -> Recorder:
        """The one that the standard steps share."""
        return self._recorder_for(*STANDARD_SCENARIOS)

    def _recorder_for(self, *scenarios: Scenario) -> Recorder:
        tolerance = None
        if self._finer is not None:
            finer = (each for scenario in scenarios for each in self._finer.responses(scenario))
            tolerance = max(response.tolerance for response in finer)
        return Recorder(self.grids, self.controller, scenarios[0], tolerance)

    @cached_property
    def runs_away(self) -> bool:
        """Whether limits or a nonlinear plant keep a response from coming to rest."""
        after_steps = (_is_restless(response, self.horizon) for response in self._large_signals())
        return any(after_steps) or bool(self.upsetting_scenarios)

    @cached_property
    def upsetting_scenarios(self) -> list[Scenario]:
        """The goal's scenarios after which it does not calm down. A costly plant is spared this."""
        if not self.is_large_signal or self.plant.is_costly:
            return []
        scenarios = self.grids.setup.scenarios
        return [each for each in scenarios if upsets(each, self.grids, self.controller)]

    @cached_property
    def sticks(self) -> bool:
        """Whether a response ends with the actuator on a limit, away from the set-point."""
        bounds = self.controller.bounds()[:, : self.plant.inputs]
        for response in self._large_signals():
            size = np.abs(response.errors)
            on_a_limit = np.isclose(response.controls[-1], bounds, rtol=1e-9, atol=0).any()
            if on_a_limit and size[-1].max() > _AT_REST * size.max():
                return True
        return False

    @cached_property
    def cut_short(self) -> bool:
        """Whether a response could not be followed until it was at rest."""
        return any(each.ending.is_early for each in self._standard_responses())

    @property
    def is_large_signal(self) -> bool:
        """Whether the linear loop's stability fails to vouch for its responses."""
        return self.controller.is_limited or not self.plant.is_linear

    def _large_signals(self) -> list[Response]:
        return self._standard_responses() if self.is_large_signal else []

    def _standard_responses(self) -> list[Response]:
        return [each for scenario in STANDARD_SCENARIOS for each in self.responses(scenario)]


def all_stable(loops: list[Loop]) -> bool:
    return all(loop.stable for loop in loops)


def _is_restless(response: Response, horizon: float) -> bool:
    """Whether it diverged, or still moves as widely as ever long after it should have settled."""
    if response.ending is not Ending.CUT_SHORT:
        return response.ending is Ending.DIVERGED
    errors = response.errors
    second_half = errors[response.t >= response.t[-1] / 2]
    moves = np.ptp(second_half, axis=0).max() > _AT_REST * np.abs(errors).max()
    return bool(moves and response.t[-1] >= horizon)
