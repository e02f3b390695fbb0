"""What every experiment runs on: a building, its own day, and the seed of its other days."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sring.building import Building
from sring.policies import Policy
from sring.traffic import Day, RandomDay

if TYPE_CHECKING:
    from sring.exact.optimal import OptimalPolicy
    from sring.simulation.simulated_day import SimulatedDay
    from sring.simulation.simulator import RingSimulator

# Keeps a ring's other days apart from the streams that others spawn from the same seed.
_OTHER_DAYS_KEY = 0x5219
# The days that policies are tuned on are a series of their own, and so never judge them.
_TUNING_DAYS_KEY = 0x521A
# The mean of this many days has a tenth of the standard deviation of one.
DEFAULT_OTHER_DAYS = 100
# These days have some tens of thousands of passengers, which shows the tail to about 0.1 %.
DEFAULT_DAYS_OF_WAITS = 20


class RingInstance:
    """One instance of the model, with the simulator and the optimal policy that belong to it.

    Simulation and the exact methods are imported on first use, because Numba and SciPy take a
    second to load.
    """

    def __init__(self, building: Building, day: Day, seed: np.random.SeedSequence) -> None:
        self.building = building
        self.day = day
        self.seed = seed

    @cached_property
    def simulator(self) -> RingSimulator:
        from sring.simulation.simulator import RingSimulator

        return RingSimulator(self.building, self.day)

    @cached_property
    def optimal_policy(self) -> OptimalPolicy:
        from sring.exact.optimal import OptimalPolicy

        return OptimalPolicy(self.building)

    def exact_cost(self, policy: Policy) -> float:
        from sring.exact.chain import long_run_cost

        return long_run_cost(self.building, policy)

    def simulate(self, policy: Policy) -> SimulatedDay:
        from sring.simulation.simulated_day import SimulatedDay

        return SimulatedDay(self.building, self.day, policy)

    def other_day(self, number: int) -> RingInstance:
        """The instance on one of a fixed series of other days, numbered from 0."""
        return self._on_numbered_day(_OTHER_DAYS_KEY, number)

    def tuning_day(self, number: int) -> RingInstance:
        """The instance on one of a fixed series of days to tune on, numbered from 0."""
        return self._on_numbered_day(_TUNING_DAYS_KEY, number)

    def with_traffic(self, traffic: np.ndarray) -> RingInstance:
        """The same sites, cars and seed with other probabilities, of shape (periods, sites)."""
        day = RandomDay(traffic, self.day.steps, self.seed)
        return RingInstance(replace(self.building, traffic=traffic), day, self.seed)

    def with_steps(self, steps: int) -> RingInstance:
        """The same building and seed with days of another length."""
        day = RandomDay(self.building.known_traffic("Other days"), steps, self.seed)
        return RingInstance(self.building, day, self.seed)

    def fresh_day(self, rng: np.random.Generator) -> RingInstance:
        """The instance on a day that is drawn from the generator."""
        entropy = rng.integers(2**63, size=2)
        return self._on_day_from(np.random.SeedSequence(entropy))

    def settings(self, patterns: Collection[str] | None = None) -> dict[str, Any]:
        """As plain data, for JSON. With the names of traffic patterns, `p` is the first one's."""
        building = self.building
        settings = {
            "sites": building.sites,
            "floors": building.floors,
            "cars": building.cars,
            "p": np.asarray(building.p).tolist(),
            "importance": building.importance.tolist(),
            "steps": self.day.steps,
            "seed": self.seed.entropy,
        }
        return settings if patterns is None else settings | {"traffic": list(patterns)}

    def checksum(self, *more: np.ndarray) -> int:
        """A checksum of the importance, the day and any further arrays."""
        arrays = (self.building.importance, *self.day.origin(), *more)
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    def _on_numbered_day(self, series: int, number: int) -> RingInstance:
        seed = np.random.SeedSequence(self.seed.entropy, spawn_key=(series, number))
        return self._on_day_from(seed)

    def _on_day_from(self, seed: np.random.SeedSequence) -> RingInstance:
        traffic = self.building.known_traffic("Other days")
        other = copy.copy(self)  # It keeps the optimal policy, which is the same on every day.
        other.day = RandomDay(traffic, self.day.steps, seed)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """What a copy or a pickle gets: all but the simulator, which serves only this day."""
        return {name: value for name, value in vars(self).items() if name != "simulator"}

    def __repr__(self) -> str:
        return self.building.describe(self.day.steps)
