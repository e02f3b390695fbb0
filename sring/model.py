"""The part of `Ring` that describes a building and runs one day. It checks what users pass."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import whole_number

from .building import (
    DEFAULT_CARS,
    DEFAULT_P,
    DEFAULT_SITES,
    DEFAULT_STEPS,
    MAX_SITES,
    Building,
    default_steps,
    sites_of,
)
from .checks import bits, finite_numbers
from .experiments.costs import WAITING_SITES, CostLike, day_cost
from .experiments.instance import RingInstance
from .policies import (
    BASELINES,
    Perceptron,
    Policy,
    PolicyLike,
    Rule,
    WeightLayout,
    checked_hidden,
    named_network,
    perceptron_weights,
)
from .policies.saved import read_policy
from .states import Situations, ring_states
from .traffic import STEADY, RandomDay, RecordedDay, named_traffic, probabilities

if TYPE_CHECKING:
    from .exact.optimal import OptimalPolicy
    from .simulation.simulated_day import SimulatedDay

POLICY_NAMES = (*BASELINES, "optimal")

# The waiting of a whole day on the largest ring still fits in a 64-bit integer.
_MAX_STEPS = 10**13
_MAX_THREADS = 1024
# Up to here, a float holds every whole number.
_MAX_DAY_NUMBER = 2**53


class RingModel:
    """A building on one fixed day. `Ring` describes the arguments."""

    def __init__(
        self,
        sites: int = DEFAULT_SITES,
        cars: int = DEFAULT_CARS,
        p: ArrayLike = DEFAULT_P,
        steps: int | None = DEFAULT_STEPS,
        seed: int | None = 0,
        *,
        importance: ArrayLike | None = None,
    ) -> None:
        sites = whole_number("sites", sites, least=2, most=MAX_SITES)
        cars = whole_number(f"cars, on a ring of {sites} sites,", cars, least=1, most=sites - 1)
        traffic = probabilities(p, sites)
        building = Building(sites, cars, traffic, _checked_importance(importance, sites))
        if seed is not None:
            seed = whole_number("seed", seed, least=0)
        seed_sequence = np.random.SeedSequence(seed)
        if steps is None:
            steps = default_steps(sites)
        steps = whole_number("steps", steps, least=1, most=_MAX_STEPS)
        day = RandomDay(traffic, steps, seed_sequence)
        self._instance = RingInstance(building, day, seed_sequence)

    @classmethod
    def from_floors(
        cls,
        floors: int,
        cars: int = DEFAULT_CARS,
        p: ArrayLike = DEFAULT_P,
        *,
        steps: int | None = None,
        **options: Any,
    ) -> Self:
        """A building: site 0 is the lobby, and the sites lead up to the top and down again.

        By default the day grows with it: 1,000 steps a site, and at least 10,000.
        """
        return cls(sites_of(floors), cars, p, steps, **options)

    @classmethod
    def from_arrivals(
        cls,
        cars: int = DEFAULT_CARS,
        *,
        customers: ArrayLike,
        arrivals: ArrayLike,
        p: ArrayLike | None = None,
        seed: int | None = 0,
        importance: ArrayLike | None = None,
    ) -> Self:
        """A recorded day. Bits are sequences or strings of 0 and 1.

        Args:
            customers: Who waits at the start, a bit a site.
            arrivals: A bit a step. Step t visits site -t modulo the number of sites.
            p: The traffic behind the record. Only exact answers and other days need it.
            seed: Chooses those other days.
        """
        day = RecordedDay(bits("customers", customers), bits("arrivals", arrivals))
        sites = len(day.customers)
        # The constructor checks the other arguments. Its random day is never drawn.
        ring = cls(sites, cars, 0 if p is None else p, seed=seed, importance=importance)
        building = ring.building
        if p is None:
            building = replace(building, traffic=None)
        ring._instance = RingInstance(building, day, ring._instance.seed)
        return ring

    # The settings are read-only, because the day and the simulator's tables are built from them.

    @property
    def building(self) -> Building:
        return self._instance.building

    @property
    def sites(self) -> int:
        return self.building.sites

    @property
    def cars(self) -> int:
        return self.building.cars

    @property
    def steps(self) -> int:
        return self._instance.day.steps

    @property
    def seed(self) -> Any:
        """The seed that the ring was made with; if that was None, the one drawn."""
        return self._instance.seed.entropy

    @property
    def floors(self) -> int | None:
        """The floors of the building that the ring stands for. None if `sites` is odd."""
        return self.building.floors

    @property
    def site_labels(self) -> list[str]:
        return self.building.site_labels

    @property
    def p(self) -> Any:
        """The arrival probability in its simplest form: a float, an array, or None if unknown."""
        return self.building.p

    @property
    def importance(self) -> np.ndarray:
        return self.building.importance

    @property
    def customers(self) -> np.ndarray:
        """Who waits at the start of the day, shape (sites,)."""
        return self._instance.day.customers.copy()

    @property
    def arrivals(self) -> np.ndarray:
        """The day's arrivals, shape (steps,), for a day of up to 10^8 steps."""
        return self._instance.day.arrivals.copy()

    @property
    def sites_differ(self) -> bool:
        """Whether traffic or importance may differ between sites, so that place matters."""
        return self.building.sites_differ

    def weight_names(self, *, hidden: int = 0, own_site: bool = False) -> list[str]:
        return WeightLayout(self.sites, checked_hidden(hidden), own_site).names

    def situations(self) -> Situations:
        """Every situation that needs a decision: car bits and customer bits, each (k, sites)."""
        cars, customers = ring_states(self.sites, self.cars).situations
        return Situations(cars.astype(int), customers.astype(int))

    def policy(self, policy: PolicyLike) -> Policy:
        """Any form of policy as a `Policy`."""
        if isinstance(policy, Policy):
            return policy
        if _holds_policy(policy):
            return policy.policy  # type: ignore[union-attr]
        if isinstance(policy, Path) or (isinstance(policy, str) and policy.endswith(".json")):
            return read_policy(Path(policy), self.sites).policy
        if isinstance(policy, str):
            return self._named_policy(policy)
        if callable(policy):
            return Rule(policy)
        if isinstance(policy, Mapping):
            return named_network(policy, self.sites)
        return Perceptron(perceptron_weights(policy, self.building))

    def cost(
        self, policy: PolicyLike, *, cost: CostLike = "mean", threads: int | None = None
    ) -> Any:
        """The day's cost: a float for one policy, an array for weights of shape (n, 2 * sites).

        Args:
            cost: "mean" is the mean number of sites where someone waits. The others are of the
                passengers' waits: their mean, "wait"; their mean square, "squared"; a percentile
                such as "p95"; or the share above some steps, such as "over:300".
            threads: For a large batch. By default one a core.
        """
        instance = self._instance
        plain_shape = (2 * instance.building.sites,)
        if cost == "mean" and isinstance(policy, np.ndarray) and policy.shape == plain_shape:
            # This usual call takes microseconds, so it gets the cheapest test for NaN.
            weights = policy.astype(float)
            if math.isfinite(sum(weights.tolist())):
                return instance.simulator.perceptron_cost(weights)

        measure = day_cost(cost)
        if not _is_array_of_weights(policy):
            return measure.of_policy(instance.simulator, self.policy(policy))
        weights = perceptron_weights(policy, instance.building)
        if weights.shape == plain_shape and measure is WAITING_SITES:
            return instance.simulator.perceptron_cost(weights)
        if threads is not None:
            threads = whole_number("threads", threads, least=1, most=_MAX_THREADS)
        costs = measure.of_networks(instance.simulator, np.atleast_2d(weights), 0, threads)
        return costs if weights.ndim == 2 else float(costs[0])

    def exact_cost(self, policy: PolicyLike) -> Any:
        """The expected long-run cost, from the Markov chain. Shapes as for `cost`."""
        if not _is_array_of_weights(policy):
            return self._instance.exact_cost(self.policy(policy))
        weights = perceptron_weights(policy, self.building)
        costs = [self._instance.exact_cost(Perceptron(row)) for row in np.atleast_2d(weights)]
        return np.array(costs) if weights.ndim == 2 else costs[0]

    def optimal_policy(self) -> OptimalPolicy:
        """The decision table with the lowest long-run cost; see its `cost` and `perceptron`."""
        return self._instance.optimal_policy

    def simulate(self, policy: PolicyLike) -> SimulatedDay:
        """The day in detail: waiting times, states and the space-time diagram."""
        return self._instance.simulate(self.policy(policy))

    def other_day(self, day: int | np.random.Generator) -> Self:
        """The same building on other day number 0, 1, ..., or on one drawn from a generator."""
        ring = copy.copy(self)
        if isinstance(day, np.random.Generator):
            ring._instance = self._instance.fresh_day(day)
        else:
            number = whole_number("day", day, least=0, most=_MAX_DAY_NUMBER)
            ring._instance = self._instance.other_day(number)
        return ring

    def with_traffic(self, traffic: str | ArrayLike) -> Self:
        """The same building, seed and length of day with another `p`, or a pattern by name.

        The names are "up-peak", "lunch" and "down-peak", with their functions' defaults, and
        "steady", which is this ring's own `p` if that is known and steady, and otherwise 0.3.
        """
        if isinstance(traffic, str):
            is_steady = self.p is not None and not self.building.traffic_changes
            keeps_own = is_steady and traffic.lower() == STEADY
            traffic = self.p if keeps_own else named_traffic(traffic, self.sites)
        ring = copy.copy(self)
        ring._instance = self._instance.with_traffic(probabilities(traffic, self.sites))
        return ring

    def known_traffic(self, purpose: str) -> np.ndarray:
        """The arrival probabilities, shape (periods, sites), or an error that names `purpose`."""
        return self.building.known_traffic(purpose)

    def settings(self, patterns: Collection[str] | None = None) -> dict[str, Any]:
        """As plain data, the way that JSON output and a saved policy give them."""
        return self._instance.settings(patterns)

    def checksum(self, *more: np.ndarray) -> int:
        """Tells apart days, traffic and importance that `repr` describes in the same words."""
        return self._instance.checksum(*more)

    def _named_policy(self, name: str) -> Policy:
        if name.lower() in BASELINES:
            return BASELINES[name.lower()]
        if name.lower() == "optimal":
            return self.optimal_policy()
        raise ValueError(f"Unknown policy {name!r}; use greedy, balance, optimal or a .json file.")

    def __repr__(self) -> str:
        return repr(self._instance)


def _checked_importance(importance: ArrayLike | None, sites: int) -> np.ndarray:
    values = np.ones(sites) if importance is None else finite_numbers("importance", importance)
    if values.shape != (sites,) or (values < 0).any():
        raise ValueError(
            f"importance must be {sites} numbers, one a site and none negative; "
            f"got {values.tolist()}."
        )
    values.flags.writeable = False
    return values


def _is_array_of_weights(policy: PolicyLike) -> bool:
    """Whether the policy is in the one form that can also stand for a batch of policies."""
    is_other_form = isinstance(policy, (str, Path, Policy, Mapping)) or callable(policy)
    return not is_other_form and not _holds_policy(policy)


def _holds_policy(given: object) -> bool:
    """Whether it is a result of `tune`. That class is slow to import."""
    return isinstance(getattr(given, "policy", None), Policy)
