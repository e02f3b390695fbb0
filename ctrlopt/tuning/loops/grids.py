"""What all candidates of a round share for one plant: its spectrum, simulator and steps."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.scenario import Scenario, Stimulus
from ctrlopt.tuning.simulation.frequency import Speeds
from ctrlopt.tuning.simulation.interfaces import Accuracy, Simulator, Spectrum

from .setup import Setup

# The tolerance of a simulation in a search and in the final check, and the effort of the latter.
_SEARCH_TOLERANCE = 2e-4
_FINAL_TOLERANCE = 2e-6
_FINAL_EFFORT = 48
# A response that lasts too long for those may have these.
_LOOSEST_IN_A_SEARCH = 2e-2
_LOOSEST_FINAL = 1e-3
# An even record's spacing covers this many radians at most, at a loop's slow and fast frequency.
_RADIANS_WHEN_SLOW = 0.08
_RADIANS_WHEN_FAST = 0.35
# At the usual density it has at least so many points, and with the usual effort at most so many.
_FEWEST_EVEN_POINTS = 300
_MOST_EVEN_POINTS = 4_000
# In the final check it is this many times finer if it can be, so that a plain mean is accurate.
_FINAL_FINENESS = 32
# Each peak of a sensitivity is a constraint of its own, in this many bands over all plants.
_BANDS = 8
# Frequencies need no more than this density, since peaks are located between them.
_MOST_FREQUENCY_DENSITY = 4


class Resolution(NamedTuple):
    """What the grids are made for.

    Attributes:
        speeds: Those of the loops to resolve. Without them nothing can be simulated.
        horizon: The time in which most happens. A simulation goes on until the loop is at rest.
        density: How many times finer than usual the grids are.
        is_final: Whether they are for a verdict, and not for a search.
    """

    speeds: Speeds | None = None
    horizon: float = 0.0
    density: int = 1
    is_final: bool = False


class EvenGrid(NamedTuple):
    """The times that a user's function of a response sees."""

    end: float
    spacing: float


@dataclass(frozen=True, eq=False)
class Grids:
    """The grids of the setup's plant with this index. Each is made when it is first needed."""

    setup: Setup
    index: int
    resolution: Resolution

    @property
    def plant(self) -> PlantModel:
        return self.setup.family.plants[self.index]

    def stimuli(self, scenario: Scenario) -> list[Stimulus]:
        if scenario not in self._stimuli:
            self._stimuli[scenario] = self.setup.stimuli(self.index, scenario)
        return self._stimuli[scenario]

    @cached_property
    def _stimuli(self) -> dict[Scenario, list[Stimulus]]:
        return {}

    @cached_property
    def spectrum(self) -> Spectrum:
        family = self.setup.family
        speeds = self.resolution.speeds
        density = self.resolution.density
        if speeds is None and density == 1:
            return family.spectra[self.index]
        return self.plant.spectrum(
            family.timing, speeds or (), min(density, _MOST_FREQUENCY_DENSITY)
        )

    @cached_property
    def band_edges(self) -> np.ndarray:
        speeds = self.resolution.speeds
        bands = _BANDS // len(self.setup.family.plants)
        if speeds is None or bands < 2:
            return np.empty(0)
        return np.geomspace(speeds.slow, speeds.fast, bands + 1)[1:-1]

    @cached_property
    def simulator(self) -> Simulator:
        return self.plant.simulator(self.setup.family.timing)

    def simulator_for(self, scenario: Scenario) -> Simulator:
        """That of the plant at the state of rest from which the scenario starts."""
        if scenario.is_step:
            return self.simulator
        if scenario not in self._simulators:
            plant = self.setup.plant_for(self.index, scenario)
            is_moved = plant is not self.plant
            timing = self.setup.family.timing
            self._simulators[scenario] = plant.simulator(timing) if is_moved else self.simulator
        return self._simulators[scenario]

    @cached_property
    def _simulators(self) -> dict[Scenario, Simulator]:
        return {}

    @cached_property
    def accuracy(self) -> Accuracy:
        speeds, _, density, is_final = self.resolution
        assert speeds is not None, "A simulation needs a bench that was made for a controller."
        if is_final:
            return Accuracy(_FINAL_TOLERANCE, _LOOSEST_FINAL, speeds.fast, _FINAL_EFFORT, is_final)
        return Accuracy(_SEARCH_TOLERANCE / density**2, _LOOSEST_IN_A_SEARCH, speeds.fast, density)

    @cached_property
    def even_grid(self) -> EvenGrid | None:
        """Up to the horizon or at least the window. None if the loop is too fast for either."""
        speeds, horizon, density, is_final = self.resolution
        assert speeds is not None
        read = min(horizon, self.setup.window or horizon)
        coarsest = self.plant.dt or min(
            _RADIANS_WHEN_SLOW / speeds.slow,
            _RADIANS_WHEN_FAST / speeds.fast,
            read / _FEWEST_EVEN_POINTS,
        )
        fineness = _FINAL_FINENESS if is_final else density
        most = _MOST_EVEN_POINTS * self.accuracy.effort
        for end in (horizon, read):
            if end / coarsest * density <= most:
                return EvenGrid(end, max(coarsest / fineness, end / most))
        return None
