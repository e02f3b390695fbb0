"""Tuning a network's weights, as a problem for the optimiser."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctrlopt.core.checks import whole_number
from ctrlopt.core.formatting import format_count, format_list
from ctrlopt.core.problem import Problem, Section
from sring.checks import finite_numbers
from sring.policies import Perceptron, Policy, WeightLayout, Window, network

from .conditions import Conditions
from .costs import WAITING_SITES, DayCost
from .instance import DEFAULT_OTHER_DAYS, RingInstance
from .start import starting_weights

# Any network can be scaled into these bounds without a change to its decisions.
_WEIGHT_BOUNDS = (-1.0, 1.0)
# Room for the largest MLP on the default ring. The optimiser is of no use long before that.
_MAX_WEIGHTS = 20_000
# The tuning days are kept in memory, at a byte a step, and up to 25 for the costs of waits.
_MAX_TUNING_STEPS = 5 * 10**7
_MAX_TUNING_DAYS = 10_000
# With at most this many steps of one perceptron, an evaluation takes some tens of milliseconds, and
# an importance analysis about as long as a default tuning.
_MAX_CHEAP_STEPS = 4_000_000


class PolicyProblem(Problem):
    """The mean cost of some days, as a function of the weights that are not fixed.

    Args:
        layout: The kind of network to tune.
        days: The number of tuning days for each traffic pattern. By default, its own day.
        fresh: Draw new days for each evaluation.
        fixed: Weights, by name, that keep the given value.
        window: Hold the weights of sites beyond this reach at 0, and give a `Window` policy.
        start: A policy to evaluate first.
    """

    def __init__(
        self,
        conditions: Conditions,
        layout: WeightLayout,
        *,
        days: int | None = None,
        fresh: bool = False,
        fixed: Mapping[str, float] | None = None,
        window: int | None = None,
        start: Policy | None = None,
    ) -> None:
        check_size(layout)
        if fresh:
            conditions.building.known_traffic("Fresh days")  # Refuses before any evaluation.
        self.conditions = conditions
        self.layout = layout
        self.weight_names = layout.names
        self.hidden = layout.hidden
        self._window = window
        self._days_a_pattern = days
        self._days = _tuning_days(conditions, days)
        self._fixed_weights, self._is_tuned = self._split_weights(fixed or {})
        conditions.cost.check(self._days[0].day)
        tuned_names = np.array(self.weight_names)[self._is_tuned].tolist()
        steps = len(self._days) * conditions.first.day.steps
        super().__init__(
            dict.fromkeys(tuned_names, _WEIGHT_BOUNDS),
            self._cost_on_fresh_days if fresh else self._cost,
            name=self._name(),
            batch=None if fresh else self._costs,
            x0=None if start is None else self.point_of(start),
            stochastic=fresh,
            describe=self._sections,
            cheap=steps * max(layout.hidden, 1) <= _MAX_CHEAP_STEPS,
        )

    def weights(self, x: Any) -> np.ndarray:
        """All weights, with the fixed ones filled in, for x by name or of shape (d,) or (n, d)."""
        if hasattr(x, "keys"):
            x = self.points(x)
        tuned = finite_numbers("weights", x)
        size = np.count_nonzero(self._is_tuned)
        if tuned.ndim not in (1, 2) or tuned.shape[-1] != size:
            raise ValueError(f"This problem has {size} weights; got shape {tuned.shape}.")
        weights = np.empty((*tuned.shape[:-1], len(self._fixed_weights)))
        weights[...] = self._fixed_weights
        weights[..., self._is_tuned] = tuned
        return weights

    def policy(self, x: Any) -> Perceptron:
        """The policy at one point, by name or of shape (d,)."""
        policy = network(self.weights(x), self.hidden)
        if self._window is None:
            return policy
        return Window.of(policy, sites=self.layout.sites, reach=self._window)

    def point_of(self, policy: Policy) -> np.ndarray:
        """The point at which the tuned network decides as this policy does, or most nearly so."""
        if self._fixed_weights.any():
            raise ValueError("start cannot be combined with weights that are fixed, except at 0.")
        weights = starting_weights(self.conditions.first, self.layout, policy, self._is_tuned)
        return weights[self._is_tuned]

    def costs_on(self, days: Sequence[RingInstance], points: np.ndarray, cost: DayCost) -> Any:
        """The mean costs (n,) of points (n, d) over these days."""
        weights = self._simulated_weights(points)
        costs = [cost.of_networks(day.simulator, weights, self.hidden) for day in days]
        return np.mean(costs, axis=0)

    def _simulated_weights(self, points: np.ndarray) -> np.ndarray:
        return self.weights(points)

    def _split_weights(self, fixed: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        """All weights, with 0 in the place of those that are tuned, and a mask of those."""
        names = self.weight_names
        if unknown := sorted(fixed.keys() - set(names), key=str):
            raise ValueError(f"fixed names no weight {unknown[0]!r}; they are {', '.join(names)}.")
        is_tuned = np.array([name not in fixed for name in names])
        if self._window is not None:
            is_tuned &= self.layout.within(self._window)
        return finite_numbers("fixed", [fixed.get(name, 0) for name in names]), is_tuned

    def _name(self) -> str:
        """A store goes by the name, and must not take one day's costs for another's."""
        conditions = self.conditions
        first, *others = self._days
        arrays = [array for other in others for array in other.day.origin()]
        traffic = f"{format_list(list(conditions.patterns))} traffic"
        named_traffic = traffic if conditions.names_patterns else None
        parts = [first.building.describe(first.day.steps, named_traffic)]
        if self._days_a_pattern is not None:
            parts.append(format_count(self._days_a_pattern, "day"))
        if conditions.cost != WAITING_SITES:
            parts.append(conditions.cost.meaning)
        return f"{', '.join(parts)} (case {first.checksum(self._fixed_weights, *arrays):08x})"

    def _cost(self, x: np.ndarray) -> float:
        return float(self._costs(x[None])[0])

    def _costs(self, points: np.ndarray) -> np.ndarray:
        return self.costs_on(self._days, points, self.conditions.cost)

    def _cost_on_fresh_days(self, x: np.ndarray, rng: np.random.Generator) -> float:
        days = [day.fresh_day(rng) for day in self._days]
        return float(self.costs_on(days, x[None], self.conditions.cost)[0])

    @property
    def uses_own_day(self) -> bool:
        """Whether the ring's own day is tuned on, and so flatters the result."""
        return self._days_a_pattern is None and not self.stochastic

    def _sections(self, x: np.ndarray) -> list[Section]:
        from .sections import sections  # It loads pandas and SciPy.

        return sections(self.conditions, self.policy(x), DEFAULT_OTHER_DAYS, self.uses_own_day)


def check_size(layout: WeightLayout) -> None:
    if layout.size > _MAX_WEIGHTS:
        raise ValueError(
            f"This network has {layout.size:,} weights; tuning stops at {_MAX_WEIGHTS:,}. "
            "Use fewer hidden units."
        )


def _tuning_days(conditions: Conditions, days: int | None) -> list[RingInstance]:
    instances = list(conditions.patterns.values())
    if days is None:
        return instances
    days = whole_number("The number of tuning days", days, least=1, most=_MAX_TUNING_DAYS)
    steps = days * len(instances) * conditions.first.day.steps
    if steps > _MAX_TUNING_STEPS:
        raise ValueError(
            f"The tuning days have {steps:,} steps in all; the limit is {_MAX_TUNING_STEPS:,}. "
            "Use fewer or shorter days."
        )
    return [instance.tuning_day(number) for instance in instances for number in range(days)]
