"""One policy's day in detail."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.core.checks import whole_number
from sring.building import Building
from sring.policies import Policy
from sring.traffic import Day

from .simulator import RingSimulator
from .trace import StateTrace, trace_states
from .waiting import Waits, count_waits, waiting_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

# Steps times sites. The cars and the customers of a trace then take 100 MB each.
_MAX_TRACE_CELLS = 10**8
# A diagram of this length shows a few rounds of each car, and single stops can still be seen.
_DIAGRAM_LAPS = 40


class SimulatedDay:
    """Made by `Ring.simulate`. Each answer is computed when asked for."""

    def __init__(self, building: Building, day: Day, policy: Policy) -> None:
        policy.sees_site(building.sites)  # Refuses the wrong number of weights now, not later.
        self.policy = policy
        self._building = building
        self._day = day
        self._simulator = RingSimulator(building, day)

    @cached_property
    def cost(self) -> float:
        """The day's cost, as from `Ring.cost`."""
        # A site's waiting times add up to the steps in which someone waits, which saves a pass.
        waiting_steps = np.array([waits.total_steps for waits in self._waits])
        return float(self._simulator.weighted_cost(waiting_steps))

    def waiting_times(self) -> DataFrame:
        """The number of calls at each site and at "all", and their waiting times in steps.

        A call lasts from the first arrival at an empty site until a car takes it. One that is
        `unserved` at the day's end counts with its wait so far, so that a site that is never
        served shows a long wait, not none.
        """
        return waiting_table(self._building, self._waits)

    def waits(self) -> DataFrame:
        """A row for each passenger, in the order of arrival.

        Columns: the `site` and its `place`; the step in which they `arrived`; their `wait` in
        steps; whether they were `served` before the day's end, at which a wait is cut off; and
        `opens_call`, which is false if someone was waiting there already.
        """
        return self._simulator.passengers.table(self._simulator.waits(self.policy))

    def trace(self, steps: int | None = None, *, start: int = 0) -> StateTrace:
        """The states over `steps` steps from `start`, or until the day's end if that is sooner."""
        start = whole_number("start", start, least=0, most=self._day.steps - 1)
        rest_of_day = self._day.steps - start
        steps = rest_of_day if steps is None else min(steps, rest_of_day)
        most_steps = _MAX_TRACE_CELLS // self._building.sites
        steps = whole_number("steps of a trace", steps, least=1, most=most_steps)
        events = self._simulator.events(self.policy)
        return trace_states(self._building, self._day, events, start, start + steps)

    def plot(self, ax: Axes | None = None, *, start: int = 0, steps: int | None = None) -> Axes:
        """The space-time diagram of cars and waiting customers, by default over 40 laps."""
        from .diagram import draw

        if steps is None:
            steps = _DIAGRAM_LAPS * self._building.sites
        return draw(self.trace(steps, start=start), self._building, ax)

    @cached_property
    def _waits(self) -> list[Waits]:
        return count_waits(self._building, self._day, self._simulator.events(self.policy))

    def __repr__(self) -> str:
        return f"<SimulatedDay of {self.policy!r} on an {self._building.describe(self._day.steps)}>"
