"""What policies are judged on: a building under one or more traffic patterns, and a cost."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctrlopt.core.checks import whole_number
from sring.building import Building
from sring.exact.limits import why_not_exact
from sring.policies import NetworkPolicy, Policy

from .costs import WAITING_SITES, DayCost
from .instance import RingInstance

# The name of a ring's own traffic, where no patterns were asked for.
OWN_TRAFFIC = ""
# The name of the rows that average over several patterns.
ALL_PATTERNS = "all"

_MAX_DAYS = 10**6


def checked_days(days: int, *, least: int) -> int:
    """A user's number of other days."""
    return whole_number("days", days, least=least, most=_MAX_DAYS)


@dataclass(frozen=True)
class Conditions:
    """With several patterns, a policy's cost is the mean of its costs under each.

    Attributes:
        patterns: The same building and seed under each traffic pattern, by the pattern's name.
    """

    patterns: Mapping[str, RingInstance]
    cost: DayCost = WAITING_SITES

    @property
    def first(self) -> RingInstance:
        return next(iter(self.patterns.values()))

    @property
    def building(self) -> Building:
        """The sites, cars and importance that all patterns share, with the first one's traffic."""
        return self.first.building

    @property
    def names_patterns(self) -> bool:
        """Whether tables need a column for the traffic."""
        return list(self.patterns) != [OWN_TRAFFIC]

    @property
    def sites_differ(self) -> bool:
        return any(instance.building.sites_differ for instance in self.patterns.values())

    def describe_cost(self) -> str:
        return self.cost.describe(self.building)

    def why_not_exact(self, policy: Policy) -> str:
        """Why a summary leaves out the policy's long-run cost. Empty if it does not."""
        if self.cost != WAITING_SITES:
            return "Only the mean has an exact long-run cost."
        if len(self.patterns) > 1:
            return "Exact costs are for one traffic pattern at a time."
        return why_not_exact(self.building, policy)

    def own_day_cost(self, policy: Policy) -> float:
        simulators = [instance.simulator for instance in self.patterns.values()]
        return float(np.mean([self.cost.of_policy(each, policy) for each in simulators]))

    def daily_costs(self, policies: Sequence[Policy], days: int) -> np.ndarray:
        """The costs (patterns, days, policies) on other days, which all policies share."""
        policies = self.prepared(policies, days)
        costs = [
            [self.cost.of_policy(day.simulator, policy) for policy in policies]
            for _, _, day in self.other_days(days)
        ]
        return np.reshape(costs, (len(self.patterns), days, len(policies)))

    def other_days(self, days: int) -> Iterator[tuple[str, int, RingInstance]]:
        """The pattern's name, the day's number and the day, for each day of each pattern."""
        for name, instance in self.patterns.items():
            for number in range(days):
                yield name, number, instance.other_day(number)

    def prepared(self, policies: Sequence[Policy], days: int) -> list[Policy]:
        """A policy written in Python is asked about each situation once, not once a day."""
        simulator = self.first.simulator
        prepared = []
        for policy in policies:
            if not isinstance(policy, NetworkPolicy) and simulator.worth_tabulating(policy, days):
                policy = policy.tabulate(self.building.sites, self.building.cars)
            prepared.append(policy)
        return prepared
