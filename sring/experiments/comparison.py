"""Policies side by side on the same other days."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sring.policies import BASELINES, Policy

from .conditions import ALL_PATTERNS, Conditions, checked_days

if TYPE_CHECKING:
    from pandas import DataFrame

# The upper end of a two-sided 95 % confidence interval.
_UPPER_QUANTILE = 0.975
# A table of this many waits takes about 1 GB while it is put together.
_MAX_WAITS = 10**7


class MeanInterval(NamedTuple):
    """Means, the ends of their 95 % confidence intervals and their standard errors."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    stderr: np.ndarray


def mean_interval(samples: np.ndarray) -> MeanInterval:
    """Student's interval, mean ± t·s/√days, for samples of shape (days, policies)."""
    days = len(samples)
    mean = samples.mean(axis=0)
    stderr = samples.std(axis=0, ddof=1) / np.sqrt(days)
    half_width = stdtrit(days - 1, _UPPER_QUANTILE) * stderr
    return MeanInterval(mean, mean - half_width, mean + half_width, stderr)


class PolicyComparison:
    """The tables that `Ring.compare`, `Ring.daily_costs` and `Ring.waits` describe."""

    def __init__(
        self, conditions: Conditions, names: Sequence[str], policies: Sequence[Policy]
    ) -> None:
        self._conditions = conditions
        self._names = list(names)
        self._policies = policies

    def ranking(self, days: int, against: str | None = None) -> DataFrame:
        import pandas as pd

        if against is not None and against not in self._names:
            raise ValueError(f"against must be one of {self._names}; got {against!r}.")
        conditions = self._conditions
        costs = conditions.daily_costs(self._policies, checked_days(days, least=2))
        tables = {}
        for (name, instance), pattern_costs in zip(conditions.patterns.items(), costs, strict=True):
            exact = self._exact_costs(Conditions({name: instance}, conditions.cost))
            tables[name] = self._ranked(pattern_costs, against, exact)
        if len(tables) > 1:
            # Patterns share a day's random numbers, so only the means by day are independent.
            tables[ALL_PATTERNS] = self._ranked(costs.mean(axis=0), against, exact=None)
        table = pd.concat(tables, names=["traffic"])
        return table if conditions.names_patterns else table.droplevel("traffic")

    def daily_costs(self, days: int) -> DataFrame:
        import pandas as pd

        conditions = self._conditions
        days = checked_days(days, least=1)
        costs = conditions.daily_costs(self._policies, days)
        levels = [list(conditions.patterns), range(days)]
        index = pd.MultiIndex.from_product(levels, names=["traffic", "day"])
        columns = pd.Index(self._names, name="policy")
        table = pd.DataFrame(costs.reshape(len(index), -1), index, columns)
        return table if conditions.names_patterns else table.droplevel("traffic")

    def waits(self, days: int) -> DataFrame:
        import pandas as pd

        conditions = self._conditions
        days = checked_days(days, least=1)
        self._refuse_too_many_waits(days)
        policies = conditions.prepared(self._policies, days)
        keys = []
        tables = []
        for pattern, number, day in conditions.other_days(days):
            for name, policy in zip(self._names, policies, strict=True):
                keys.append((pattern, name, number))
                tables.append(day.simulator.passengers.table(day.simulator.waits(policy)))
        labels = ["traffic", "policy", "day"]
        table = pd.concat(tables, keys=keys, names=labels).reset_index(labels)
        table = table.reset_index(drop=True)
        return table if conditions.names_patterns else table.drop(columns="traffic")

    def most_days_of_waits(self) -> int:
        """The number of days whose passengers are expected to fill the largest table."""
        passengers = 0.0
        for instance in self._conditions.patterns.values():
            mean_p = instance.building.known_traffic("Other days").mean()
            passengers += mean_p * (instance.day.steps + instance.building.sites)
        return int(_MAX_WAITS / max(passengers * len(self._policies), 1))

    def _refuse_too_many_waits(self, days: int) -> None:
        most_days = self.most_days_of_waits()
        if days > most_days:
            raise ValueError(
                f"A table of waits holds up to about {_MAX_WAITS:,} rows, which is {most_days:,} "
                f"of these days; got {days:,}. Use fewer or shorter days, or fewer policies."
            )

    def _ranked(
        self, costs: np.ndarray, against: str | None, exact: np.ndarray | None
    ) -> DataFrame:
        """A row a policy, best first, for costs of shape (days, policies)."""
        import pandas as pd

        cost = mean_interval(costs)
        reference = int(cost.mean.argmin()) if against is None else self._names.index(against)
        # Differences on the same day cancel most of the variation between days.
        excess = mean_interval(costs - costs[:, [reference]])
        columns = {
            "cost": cost.mean,
            "low": cost.low,
            "high": cost.high,
            "excess": excess.mean,
            "excess_low": excess.low,
            "excess_high": excess.high,
        }
        if exact is not None:
            columns["exact"] = exact
        columns["stderr"] = cost.stderr
        columns["excess_stderr"] = excess.stderr
        table = pd.DataFrame(columns, index=pd.Index(self._names, name="policy"))
        return table.sort_values("cost", kind="stable")

    def _exact_costs(self, conditions: Conditions) -> np.ndarray | None:
        """The long-run costs that are quick to find, with NaN for the rest, if there are any."""
        costs = np.full(len(self._policies), np.nan)
        for index, policy in enumerate(self._policies):
            if not conditions.why_not_exact(policy):
                costs[index] = conditions.first.exact_cost(policy)
        return None if np.isnan(costs).all() else costs


def against_baselines(conditions: Conditions, policy: Policy) -> PolicyComparison:
    """A tuned policy beside the simple rules."""
    return PolicyComparison(conditions, ["tuned", *BASELINES], [policy, *BASELINES.values()])


def summarise_waits(waits: DataFrame) -> DataFrame:
    """For a table from `Ring.waits`: a row for each pattern and policy, with all days pooled."""
    groups = waits.groupby([name for name in ("traffic", "policy") if name in waits], sort=False)
    return groups.agg(
        passengers=("wait", "size"),
        unserved=("served", lambda served: int((~served).sum())),
        mean=("wait", "mean"),
        median=("wait", partial(np.percentile, q=50, method="inverted_cdf")),
        p95=("wait", partial(np.percentile, q=95, method="inverted_cdf")),
        max=("wait", "max"),
    )
