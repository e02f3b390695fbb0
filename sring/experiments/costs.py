"""What a day can be judged by: the S-Ring's own cost, or a statistic of the passengers' waits.

The statistics count passengers, not calls. Counted by call, a floor that is never served would be
a single long wait, and a policy could lower a percentile by abandoning floors.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ctrlopt.core.formatting import format_number
from sring.building import Building
from sring.policies import Policy
from sring.traffic import Day

if TYPE_CHECKING:
    from sring.simulation.simulator import RingSimulator

COST_FORMS = "mean, wait, squared, a percentile such as p95, or a share such as over:300"

_NUMBER = r"(\d+(?:\.\d+)?)"
_PERCENTILE = re.compile(f"p{_NUMBER}")
_LONG_WAITS = re.compile(f"over:{_NUMBER}")
# Enough to tell any two settings apart that a user would type.
_NAME_DIGITS = 12


class DayCost(ABC):
    """A number that says how bad a policy's day was."""

    @property
    @abstractmethod
    def meaning(self) -> str:
        """What the number is, to follow "The cost is the"."""

    @abstractmethod
    def of_policy(self, simulator: RingSimulator, policy: Policy) -> float:
        """The cost of the simulator's day."""

    @abstractmethod
    def of_networks(
        self, simulator: RingSimulator, weights: np.ndarray, hidden: int, threads: int | None = None
    ) -> np.ndarray:
        """The costs (policies,) of weights (policies, weights). By default, a thread a core."""

    @abstractmethod
    def check(self, day: Day) -> None:
        """Refuse a day that this cost cannot judge."""

    def describe(self, building: Building) -> str:
        weighted = ", weighted by the sites' importance" if building.is_weighted else ""
        return f"The cost is the {self.meaning}{weighted}."

    def for_search(self) -> DayCost:
        """A cost that ranks policies alike, and breaks the ties that would stall a search."""
        return self


@dataclass(frozen=True)
class WaitingSites(DayCost):
    """The S-Ring's own cost."""

    meaning = "mean number of sites where someone waits"

    def check(self, day: Day) -> None:
        """It takes a day of any length."""

    def of_policy(self, simulator: RingSimulator, policy: Policy) -> float:
        return simulator.cost(policy)

    def of_networks(
        self, simulator: RingSimulator, weights: np.ndarray, hidden: int, threads: int | None = None
    ) -> np.ndarray:
        return simulator.network_costs(weights, hidden, threads)


class WaitCost(DayCost):
    """A statistic of a day's waits. Subclass it, with a `statistic`, for a cost of your own."""

    @property
    def meaning(self) -> str:
        return f"statistic {type(self).__name__} of the passengers' waits"

    @abstractmethod
    def statistic(self, waits: np.ndarray, importance: np.ndarray) -> float:
        """The cost, given each passenger's wait in steps and the importance of their site."""

    def check(self, day: Day) -> None:
        day.require_passengers_fit()

    def of_policy(self, simulator: RingSimulator, policy: Policy) -> float:
        if not simulator.passengers.importance.any():
            return 0.0
        return float(self.statistic(simulator.waits(policy), simulator.passengers.importance))

    def of_networks(
        self, simulator: RingSimulator, weights: np.ndarray, hidden: int, threads: int | None = None
    ) -> np.ndarray:
        if not simulator.passengers.importance.any():
            return np.zeros(len(weights))
        return simulator.wait_statistics(self.statistic, weights, hidden, threads)


@dataclass(frozen=True)
class MeanWait(WaitCost):
    meaning = "mean wait of a passenger, in steps"

    def statistic(self, waits: np.ndarray, importance: np.ndarray) -> float:
        return _weighted_mean(waits, importance)


@dataclass(frozen=True)
class SquaredWait(WaitCost):
    meaning = "mean squared wait of a passenger, in steps²"

    def statistic(self, waits: np.ndarray, importance: np.ndarray) -> float:
        return _weighted_mean(waits * waits, importance)


@dataclass(frozen=True)
class LongWaits(WaitCost):
    steps: float

    @property
    def meaning(self) -> str:
        return f"share of passengers who wait over {format_number(self.steps, _NAME_DIGITS)} steps"

    def statistic(self, waits: np.ndarray, importance: np.ndarray) -> float:
        return _weighted_mean(waits > self.steps, importance)


@dataclass(frozen=True)
class WaitPercentile(WaitCost):
    """The shortest wait that at least `percent` of the passengers do not exceed.

    Attributes:
        breaks_ties: Add the share of passengers who wait at least that long. Waits are whole laps,
            so most small changes to a policy leave the percentile itself as it is.
    """

    percent: float
    breaks_ties: bool = False

    @property
    def meaning(self) -> str:
        percent = format_number(self.percent, _NAME_DIGITS)
        return f"wait that {percent} % of a day's passengers do not exceed, in steps"

    def statistic(self, waits: np.ndarray, importance: np.ndarray) -> float:
        # Counting is several times as fast as the sort in np.quantile.
        cumulative = np.bincount(waits, importance).cumsum()
        shares = cumulative / cumulative[-1]
        wait = int(np.searchsorted(shares, self.percent / 100))
        if not self.breaks_ties:
            return wait
        share_below = shares[wait - 1] if wait else 0
        return wait + 1 - share_below

    def for_search(self) -> DayCost:
        return WaitPercentile(self.percent, breaks_ties=True)


def _weighted_mean(values: np.ndarray, importance: np.ndarray) -> float:
    return (values * importance).sum() / importance.sum()


CostLike: TypeAlias = str | DayCost

WAITING_SITES = WaitingSites()
_PLAIN_COSTS = {"mean": WAITING_SITES, "wait": MeanWait(), "squared": SquaredWait()}


def day_cost(cost: CostLike) -> DayCost:
    """The cost that one of the `COST_FORMS` stands for."""
    if isinstance(cost, DayCost):
        return cost
    name = str(cost).strip().lower()
    if name in _PLAIN_COSTS:
        return _PLAIN_COSTS[name]
    if match := _PERCENTILE.fullmatch(name):
        percent = float(match[1])
        if not 1 <= percent <= 100:
            raise ValueError(f"A percentile must lie between p1 and p100; got {cost!r}.")
        return WaitPercentile(percent)
    if match := _LONG_WAITS.fullmatch(name):
        return LongWaits(float(match[1]))
    raise ValueError(f"Unknown cost {cost!r}; use {COST_FORMS}.")
