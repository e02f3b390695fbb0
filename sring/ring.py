"""`Ring`: the model with its experiments. It checks what users pass and hands it down."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from numpy.typing import ArrayLike

from .experiments.conditions import ALL_PATTERNS, OWN_TRAFFIC, Conditions
from .experiments.costs import CostLike, day_cost
from .experiments.instance import DEFAULT_DAYS_OF_WAITS, DEFAULT_OTHER_DAYS
from .experiments.problem import PolicyProblem
from .model import RingModel
from .policies import PolicyLike, WeightLayout, checked_hidden, checked_reach

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from ctrlopt.methods.base import Method

    from .experiments.assessment import PolicyAssessment
    from .experiments.comparison import PolicyComparison
    from .experiments.tuned import TunedPolicy

Policies: TypeAlias = Mapping[str, PolicyLike] | Sequence[PolicyLike]
Patterns: TypeAlias = str | Sequence[str] | Mapping[str, str | ArrayLike] | None

DEFAULT_BUDGET = 200


class RingProblem(PolicyProblem):
    """Made by `Ring.problem`. `policy(result.x)` is the tuned policy, and `ring` judges it."""

    ring: Ring


class Ring(RingModel):
    """The S-Ring model of an elevator group, on one fixed day of traffic.

    The cost of a policy is the mean, over the day's steps, of Σ importance[i]·waiting[i].

        ring = Ring(sites=6, cars=2, p=0.3)
        tuned = ring.tune()
        ring.exact_cost(tuned.policy) - ring.optimal_policy().cost

    Wherever a method takes a policy, it takes a `Policy`, a perceptron's weights, a network's
    weights by name, a function as for `Rule`, a saved policy's file, or "greedy", "balance" or
    "optimal".

    An experiment's `cost` is as for the method `cost`. Its `traffic` replaces the ring's own by one
    or more patterns: a list of names as for `with_traffic`, or a dict from your own names to `p`.

    Args:
        sites: Places on the ring. A building of f floors has 2f - 2; see `from_floors`.
        cars: At least 1, and fewer than `sites`.
        p: The probability that a customer has arrived when a site is visited: one number, shape
            (sites,), or shape (periods, sites) for a day of equally long periods.
        steps: The length of the day. Each step visits one site. None lets it grow with the ring.
        seed: Chooses the day.
        importance: The cost of a waiting customer at each site, shape (sites,). By default 1.
    """

    def tune(
        self,
        *,
        cost: CostLike = "mean",
        traffic: Patterns = None,
        hidden: int = 0,
        window: int | None = None,
        own_site: bool | None = None,
        start: PolicyLike | None = None,
        tuning_days: int | None = None,
        days: int = DEFAULT_OTHER_DAYS,
        budget: int = DEFAULT_BUDGET,
        method: str | Method | None = None,
        fresh: bool = False,
        progress: bool | None = None,
    ) -> TunedPolicy:
        """Find a policy that holds on other days, starting from the best simple rule.

        The ring's seed chooses the days and the search. `hidden`, `window`, `own_site`, `start`
        and `fresh` are as for `problem`.

        Args:
            tuning_days: The days of each trial, for each pattern. By default, 3 million steps.
            days: The other days on which the result is judged.
            budget: The trials of the study.
            method: Use this method of `ctrlopt.minimize` alone. By default, an evolution strategy
                screens thousands of policies in batches, and "auto" goes on from the best.
            progress: Show a bar. By default, in a terminal or notebook.
        """
        from .experiments.tuning import TuningOptions, tune

        options = TuningOptions(
            hidden=checked_hidden(hidden),
            window=_checked_window(window, own_site),
            own_site=own_site,
            start=None if start is None else self.policy(start),
            tuning_days=tuning_days,
            days=days,
            budget=budget,
            method=method,
            fresh=fresh,
            seed=self.seed,
            progress=progress,
        )
        return tune(self._conditions(cost, traffic), options)

    def problem(
        self,
        *,
        hidden: int = 0,
        own_site: bool | None = None,
        fresh: bool = False,
        fixed: Mapping[str, float] | None = None,
        start: PolicyLike | None = None,
        window: int | None = None,
        tuning_days: int | None = None,
        cost: CostLike = "mean",
        traffic: Patterns = None,
    ) -> RingProblem:
        """Tuning a perceptron's weights, each in [-1, 1], as a problem for `ctrlopt.minimize`.

        Args:
            hidden: Tune an MLP with this many hidden units instead.
            own_site: Add an input for each site, which is 1 where the car stands. By default,
                only if the sites differ and there is no window.
            fresh: Draw new days for each evaluation, which makes the problem noisy.
            fixed: Weights, by name, that keep the given value.
            start: A policy to evaluate first and improve on. One that the network cannot hold
                exactly, such as a function, is imitated.
            window: Tune a `Window` that sees this many sites each way, and fits any building.
            tuning_days: Average over this many days of each pattern. By default the cost is that
                of the ring's own day.
        """
        conditions = self._conditions(cost, traffic)
        window = _checked_window(window, own_site)
        if own_site is None:
            own_site = window is None and conditions.sites_differ
        problem = RingProblem(
            conditions,
            WeightLayout(self.sites, checked_hidden(hidden), own_site),
            days=tuning_days,
            fresh=fresh,
            fixed=fixed,
            window=window,
            start=None if start is None else self.policy(start),
        )
        problem.ring = self
        return problem

    def assess(
        self,
        policy: PolicyLike,
        *,
        days: int = DEFAULT_OTHER_DAYS,
        cost: CostLike = "mean",
        traffic: Patterns = None,
    ) -> PolicyAssessment:
        """A policy's cost on this day, on other days, and against the optimum."""
        from .experiments.assessment import assess

        return assess(self._conditions(cost, traffic), self.policy(policy), days)

    def compare(
        self,
        policies: Policies,
        *,
        days: int = DEFAULT_OTHER_DAYS,
        cost: CostLike = "mean",
        traffic: Patterns = None,
        against: str | None = None,
    ) -> DataFrame:
        """Run policies on the same other days. One row a policy, best first.

        Columns: the mean `cost` with its 95 % confidence interval `low` to `high`; the `excess`
        over the best, or over the policy named by `against`, paired by day, with `excess_low` and
        `excess_high`; where the ring has one that is quick to find, the long-run cost, `exact`;
        and the standard errors `stderr` and `excess_stderr`.

        With `traffic`, the rows are by pattern and policy, and the pattern "all" is their mean.
        """
        return self._comparison(policies, cost, traffic).ranking(days, against)

    def daily_costs(
        self,
        policies: Policies,
        *,
        days: int = DEFAULT_OTHER_DAYS,
        cost: CostLike = "mean",
        traffic: Patterns = None,
    ) -> DataFrame:
        """The costs behind `compare`, for tests of your own: a row a day, a column a policy."""
        return self._comparison(policies, cost, traffic).daily_costs(days)

    def waits(
        self, policies: Policies, *, days: int = DEFAULT_DAYS_OF_WAITS, traffic: Patterns = None
    ) -> DataFrame:
        """The wait of each passenger of the other days, under each policy.

        The columns are `traffic`, if that is given, `policy`, `day`, and those of
        `simulate(policy).waits()`.
        """
        return self._comparison(policies, "mean", traffic).waits(days)

    def plot_waits(
        self,
        policies: Policies,
        *,
        days: int = DEFAULT_DAYS_OF_WAITS,
        traffic: Patterns = None,
        figure: Figure | None = None,
    ) -> Figure:
        """The histogram and the tail of `waits`, with a line a policy and a column a pattern."""
        from .experiments.plots import draw_waits

        return draw_waits(self.waits(policies, days=days, traffic=traffic), self.sites, figure)

    def _comparison(
        self, policies: Policies, cost: CostLike, traffic: Patterns
    ) -> PolicyComparison:
        from .experiments.comparison import PolicyComparison

        if isinstance(policies, str) or not len(policies):
            raise ValueError('policies must be a list or a dict, such as ["greedy", "balance"].')
        if isinstance(policies, Mapping):
            names = list(policies)
            policies = list(policies.values())
        else:
            names = _row_names(policies)
        conditions = self._conditions(cost, traffic)
        return PolicyComparison(conditions, names, [self.policy(each) for each in policies])

    def _conditions(self, cost: CostLike, traffic: Patterns) -> Conditions:
        if traffic is None:
            return Conditions({OWN_TRAFFIC: self._instance}, day_cost(cost))
        patterns = {name: self.with_traffic(p)._instance for name, p in _by_name(traffic).items()}
        return Conditions(patterns, day_cost(cost))


def _by_name(
    traffic: str | Sequence[str] | Mapping[str, str | ArrayLike],
) -> Mapping[str, str | ArrayLike]:
    """A user's traffic patterns as a mapping from their names."""
    if isinstance(traffic, str):
        traffic = [traffic]
    names = list(traffic) if isinstance(traffic, Sequence | Mapping) else []
    if not names or not all(isinstance(name, str) for name in names):
        raise ValueError(
            'traffic must be a list of names, such as ["up-peak", "lunch"], or a dict from your '
            'own names to p, such as {"quiet": 0.05, "morning": sring.up_peak(8)}.'
        )
    if ALL_PATTERNS in names:
        raise ValueError(f"{ALL_PATTERNS!r} names the mean over the patterns. List them instead.")
    return traffic if isinstance(traffic, Mapping) else {name: name for name in names}


def _checked_window(window: int | None, own_site: bool | None) -> int | None:
    if window is None:
        return None
    if own_site:
        raise ValueError("A window fits any building, so it cannot see its own site.")
    return checked_reach(window, "window")


def _row_names(policies: Sequence[PolicyLike]) -> list[str]:
    """Names and files as they were given, functions by their own names, and the rest by number."""
    own_names = [getattr(policy, "__name__", "") for policy in policies]
    names = []
    for number, (policy, own_name) in enumerate(zip(policies, own_names, strict=True), 1):
        if isinstance(policy, str | Path):
            names.append(str(policy))
        elif own_name.isidentifier() and own_names.count(own_name) == 1:
            names.append(own_name)
        else:
            names.append(f"policy {number}")
    return names
