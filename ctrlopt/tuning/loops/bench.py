"""The plants, steps and grids on which every candidate controller is tried."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctrlopt.core.formatting import significant
from ctrlopt.core.outcome import Outcome
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.box import Box
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario
from ctrlopt.tuning.simulation.frequency import Speeds

from .grids import Grids, Resolution
from .loop import Loop, all_stable
from .setup import Setup

# The final check's frequencies are this many times as dense, and its records as long.
_FINAL_DENSITY = 4
_FINAL_HORIZON_FACTOR = 2

# Without a response that comes to rest, the horizon is so many of the loop's time constants, dead
# times and samples.
_GUESSED_TIME_CONSTANTS = 15
_GUESSED_DEAD_TIMES = 4
_GUESSED_SAMPLES = 20
# Otherwise it is this many times the end of the error, which leaves room for slower candidates,
_ROOM = 1.5
# and at least this share of the guess.
_LEAST_SHARE_OF_GUESS = 0.1
# An error has ended once this share of its area is left, and it stays below this share of its peak.
_AREA_LEFT = 1e-3
_PEAK_LEFT = 5e-3
# A horizon outlasts a window by this factor, so that rounding the window stays inside it.
_BEYOND_WINDOW = 1.05
# The usual error of a gain on a search's grid, as a share of its limit.
_GRID_ERROR = 1e-3


@dataclass(frozen=True)
class Bench:
    """A setup with its grids. Until it is `made_for` a controller, it judges in frequency only."""

    setup: Setup
    resolution: Resolution = Resolution()  # noqa: RUF009  It is a tuple, and never changes.

    @cached_property
    def _grids(self) -> list[Grids]:
        plants = len(self.setup.family.plants)
        return [Grids(self.setup, index, self.resolution) for index in range(plants)]

    def loops(self, controller: Controller) -> list[Loop]:
        """The controller closed around each plant."""
        return [Loop(grids, controller) for grids in self._grids]

    def loop(self, index: int, controller: Controller) -> Loop:
        return Loop(self._grids[index], controller)

    def critical_loops(self, controller: Controller) -> list[Loop]:
        """The controller closed around each of the setup's critical plausible plants."""
        return [self._plausible.loop(index, controller) for index in self.setup.critical]

    @cached_property
    def _plausible(self) -> Bench:
        return Bench(self.setup.plausible, self.resolution)

    def with_critical(self, indices: Sequence[int]) -> Bench:
        """A bench that checks the limits on these plausible plants too."""
        critical = (*self.setup.critical, *indices)
        return replace(self, setup=replace(self.setup, critical=critical))

    def is_stable(self, controller: Controller) -> bool:
        return all_stable(self.loops(controller))

    def made_for(self, controller: Controller, scenarios: Sequence[Scenario]) -> Bench:
        """A bench whose grids resolve this controller's loops and outlast these responses."""
        loops = self.loops(controller)
        slow = min(loop.frequency.speeds.slow for loop in loops)
        fast = max(loop.frequency.speeds.fast for loop in loops)
        speeds = Speeds(slow, max(fast, 2 * slow))
        delay = max(loop.grids.spectrum.delay for loop in loops)
        guess = (
            _GUESSED_TIME_CONSTANTS / slow
            + _GUESSED_DEAD_TIMES * delay
            + _GUESSED_SAMPLES * self.setup.family.timing.dt
        )
        fitted = replace(self, resolution=Resolution(speeds, guess, self.resolution.density))
        steps = [scenario for scenario in scenarios if scenario.is_step]
        responses = fitted._responses(controller, steps) if all_stable(loops) else []
        ends = [_end_of_error(each) for each in responses if each.ending is Ending.AT_REST]
        horizon = max(
            _ROOM * max(ends) if len(ends) == len(responses) > 0 else guess,
            _LEAST_SHARE_OF_GUESS * guess,
            self.setup.least_horizon,
            self.setup.window or 0.0,
        )
        return replace(self, resolution=fitted.resolution._replace(horizon=horizon))

    def scaled(self, *, horizon: float = 1, density: int = 1) -> Bench:
        """A bench that is so many times as long, and as fine."""
        old = self.resolution
        new = old._replace(horizon=horizon * old.horizon, density=density * old.density)
        return replace(self, resolution=new)

    def for_final_check(self, controller: Controller) -> Bench:
        """A bench for the verdict on this controller, which does not depend on any search."""
        # A measured plant gets a model only once a response is asked for.
        scenarios = () if self.setup.family.is_measured else STANDARD_SCENARIOS
        fitted = Bench(self.setup.timed_for(controller)).made_for(controller, scenarios)
        speeds, horizon, *_ = fitted.resolution
        final = Resolution(speeds, _FINAL_HORIZON_FACTOR * horizon, _FINAL_DENSITY, is_final=True)
        return replace(fitted, resolution=final)

    def windowed_if_offset(self, controller: Controller, scenarios: Sequence[Scenario]) -> Bench:
        """An error that never dies away has no integral, so fix a window for all candidates."""
        if self.setup.window is not None:
            return self
        if not any(loop.has_offset(scenarios) for loop in self.loops(controller)):
            return self
        window = significant(self.resolution.horizon, 2)
        return replace(self, setup=replace(self.setup, window=window)).scaled(
            horizon=_BEYOND_WINDOW
        )

    def _responses(self, controller: Controller, scenarios: Sequence[Scenario]) -> list[Response]:
        return [
            response
            for loop in self.loops(controller)
            for scenario in scenarios
            for response in loop.responses(scenario)
        ]


def _end_of_error(response: Response) -> float:
    """How long the error takes to reach its final value."""
    size = np.abs(response.errors - response.errors[-1]).sum(axis=1)
    areas = size * np.diff(response.t, append=response.t[-1])
    area_left = np.cumsum(areas[::-1])[::-1]
    alive = (area_left > _AREA_LEFT * area_left[0]) | (size > _PEAK_LEFT * size.max())
    return float(response.t[np.flatnonzero(alive)[-1] + 1]) if alive.any() else 0.0


@dataclass(frozen=True)
class BoxObjective:
    """What the optimiser is told about a point of a box. `Goal.outcome` explains `back_off`."""

    box: Box
    goal: Goal
    bench: Bench
    back_off: float = 0.0

    def __call__(self, x: np.ndarray) -> Outcome | float:
        controller = self.box.fixed_at(x)
        loops = self.bench.loops(controller)
        critical = self.bench.critical_loops(controller)
        if not all_stable(loops + critical):
            return math.nan  # A failed trial, which is never simulated.
        outcome = self.goal.outcome(loops, self.back_off, limited=critical)
        if not self.bench.setup.family.is_measured:
            return outcome
        return replace(
            outcome, constraints={**outcome.named_constraints, **self._within_data(loops)}
        )

    def _within_data(self, loops: list[Loop]) -> dict[str, float]:
        """Constraints that keep each loop from acting where its plant was not measured."""
        return {
            f"{name} of {loop.name}" if len(loops) > 1 else name: excess
            + self.back_off * _GRID_ERROR
            for loop in loops
            if loop.frequency.disks is not None
            for name, excess in loop.frequency.disks.gains_beyond.excesses.items()
        }
