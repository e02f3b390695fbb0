"""How long each passenger waits, from the steps in which cars take.

Every arrival is a *passenger*, also at a site where someone waits already, and so is each customer
who waits when the day begins. All of them leave with the next car that takes at their site. A day
has the same passengers under every policy, so that their waits can be compared one by one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.compiled import kernel
from sring.building import Building
from sring.traffic import Day

if TYPE_CHECKING:
    from pandas import DataFrame

u64 = np.uint64


class Passengers:
    """The passengers of a day, in the order of their arrival.

    Attributes:
        site, arrived: Where and in which step each one arrives, shape (passengers,).
        importance: That of each one's site.
    """

    def __init__(self, building: Building, day: Day) -> None:
        day.require_passengers_fit()
        self._building = building
        self._day = day
        self._first_sites = np.flatnonzero(day.customers)
        arrival_steps = np.flatnonzero(day.arrivals)
        self.site = np.concatenate([self._first_sites, -arrival_steps % building.sites])
        self.arrived = np.concatenate([np.zeros_like(self._first_sites), arrival_steps])
        self.importance = building.importance[self.site]

    def waits(self, took: np.ndarray) -> np.ndarray:
        """Each one's wait in steps, given a byte a step that is not 0 if a car takes.

        Whoever still waits at the day's end counts with the wait so far.
        """
        waits = np.empty(len(self.site) + 1, np.int64)
        next_take = np.full(self._building.sites, self._day.steps)
        _fill_backwards(took, self._day.arrivals, next_take, waits)
        waits = waits[1:]
        waits[: len(self._first_sites)] = next_take[self._first_sites]
        return waits

    def table(self, waits: np.ndarray) -> DataFrame:
        """The table that `SimulatedDay.waits` describes."""
        import pandas as pd

        left = self.arrived + waits
        # Those who leave a site in the same step have shared a call.
        departure = pd.Series(left * self._building.sites + self.site)
        columns = {
            "site": self.site,
            "place": pd.Categorical.from_codes(self.site, self._building.site_labels),
            "arrived": self.arrived,
            "wait": waits,
            "served": left < self._day.steps,
            "opens_call": ~departure.duplicated(),
        }
        return pd.DataFrame(columns)


@kernel
def _fill_backwards(
    took: np.ndarray, arrivals: np.ndarray, next_take: np.ndarray, waits: np.ndarray
) -> None:
    """Walk from the day's end to its start, and fill `waits` from its end, an entry an arrival.

    Each step writes an entry and only an arrival keeps it, which needs no branch. So `waits` must
    have a spare entry in front.

    Args:
        next_take: Shape (sites,). The step in which a car next takes at each site. Updated.
    """
    sites = len(next_take)
    last_step = len(took) - 1
    site = -last_step % sites
    passenger = len(waits) - 1
    for step in range(last_step, -1, -1):
        here = u64(site)
        departure = step if took[u64(step)] else next_take[here]
        next_take[here] = departure
        waits[u64(passenger)] = departure - step
        passenger -= arrivals[u64(step)]
        site = site + 1 if site + 1 < sites else 0
