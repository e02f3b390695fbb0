"""Runs policies through a day, each on the fastest simulator that can."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sring.building import Building
from sring.policies import DecisionTable, NetworkPolicy, Policy
from sring.states import MAX_STATES, count_states, ring_states
from sring.traffic import PIECE_STEPS, Day

from . import direct, lookup, masks, reference
from .blocks import run_in_blocks
from .passengers import Passengers

# ---- What the simulators cost, which decides among them and sizes their blocks of work ----
# The fixed work for each policy in `lookup` or `masks`, in steps.
_SETUP_STEPS = 1024
# About one state in this many needs a decision, and so a call of a policy written in Python.
_STATES_A_DECISION = 8
# A block takes a few milliseconds: long against a hand-over between threads, short for Ctrl-C.
_FAST_STEPS_A_BLOCK = 2**22
_DIRECT_STEPS_A_BLOCK = 2**19


class _FastPath(NamedTuple):
    """`lookup` or `masks`, which serve perceptrons where every site has importance 1.

    Attributes:
        advance: The kernel, called as `advance(weights, states, totals, arrivals, *options)`.
        initial_state: The `states` of one policy at the start of the day.
    """

    advance: Callable[..., None]
    initial_state: np.ndarray
    options: tuple[object, ...]


def _choose_fast_path(building: Building, day: Day, own_site: bool) -> _FastPath | None:
    if building.is_weighted:
        return None
    # A look-up table is filled for each policy, which pays only if the day is about as long.
    most_states = min(lookup.MAX_STATES, day.steps + _SETUP_STEPS)
    if not own_site and count_states(building.sites, building.cars) <= most_states:
        tables = lookup.ring_tables(building.sites, building.cars)
        return _FastPath(lookup.advance, lookup.initial_state(day.customers), tables)
    if building.sites <= masks.MAX_SITES:
        state = masks.initial_state(building.initial_cars, day.customers)
        return _FastPath(masks.advance, state, (own_site or None, None))
    return None


class RingSimulator:
    """One building on one day. Weights must have been checked."""

    def __init__(self, building: Building, day: Day) -> None:
        self.building = building
        self.day = day
        self._fast_path = _choose_fast_path(building, day, own_site=False)
        self._direct_start = np.concatenate([building.initial_cars, day.customers])

    def cost(self, policy: Policy) -> float:
        """The day's cost under any policy."""
        if not isinstance(policy, NetworkPolicy):
            return self._cost_from_events(policy)
        weights = policy.weights_for(self.building.sites)
        if self._is_plain_perceptron(len(weights), policy.hidden):
            return self.perceptron_cost(weights)
        return float(self.network_costs(weights[None], policy.hidden)[0])

    def perceptron_cost(self, weights: np.ndarray) -> float:
        """The cost of weights (2·sites,), without the microseconds that a batch needs."""
        if self._fast_path is None or self.day.steps > PIECE_STEPS:
            return float(self.network_costs(weights[None])[0])
        advance, initial_state, options = self._fast_path
        total = np.zeros(1, np.int64)
        advance(weights[None], initial_state.copy(), total, self.day.arrivals, *options)
        return total.item() / self.day.steps

    def network_costs(
        self, weights: np.ndarray, hidden: int = 0, threads: int | None = None
    ) -> np.ndarray:
        """The costs (policies,) of weights (policies, weights). By default, a thread a core."""
        is_plain = self._is_plain_perceptron(weights.shape[1], hidden)
        path = self._fast_path if is_plain else self._own_site_path
        if hidden or path is None:
            return self._direct_costs(weights, hidden, threads)
        if is_plain and len(weights) == 1 and self.day.steps <= PIECE_STEPS:
            return np.array([self.perceptron_cost(weights[0])])
        return self._fast_costs(path, weights, threads)

    def events(self, policy: Policy) -> Iterator[np.ndarray]:
        """For each piece of the day, the event of each step, in the flags of `direct`."""
        arrays = self._policy_arrays(policy)
        if arrays is None:
            return reference.events(policy, self.building, self.day)
        return self._direct_events(arrays)

    @cached_property
    def passengers(self) -> Passengers:
        return Passengers(self.building, self.day)

    def waits(self, policy: Policy) -> np.ndarray:
        """The wait of each of the `passengers`."""
        passengers = self.passengers  # It refuses a day that is too long.
        if not isinstance(policy, NetworkPolicy):
            return passengers.waits(_took(self.events(policy)))
        weights = policy.weights_for(self.building.sites)
        return passengers.waits(self._network_took(weights, policy.hidden))

    def wait_statistics(
        self,
        statistic: Callable[[np.ndarray, np.ndarray], float],
        weights: np.ndarray,
        hidden: int,
        threads: int | None,
    ) -> np.ndarray:
        """`statistic(waits, importance)` for each row of weights (policies, weights)."""
        passengers = self.passengers
        values = np.empty(len(weights))

        def measure(_: np.ndarray, block: slice) -> None:
            for policy in range(len(weights))[block]:
                waits = passengers.waits(self._network_took(weights[policy], hidden))
                values[policy] = statistic(waits, passengers.importance)

        whole_day = [self.day.arrivals]
        run_in_blocks(measure, whole_day, len(weights), self._direct_block_size(hidden), threads)
        return values

    def worth_tabulating(self, policy: Policy, days: int = 1) -> bool:
        """Whether asking the policy about every situation beats asking as each one comes."""
        if isinstance(policy, DecisionTable):
            return True
        sites = self.building.sites
        states = count_states(sites, self.building.cars, with_pointer=policy.sees_site(sites))
        most_decisions = days * self.day.steps
        return states <= min(MAX_STATES, _STATES_A_DECISION * most_decisions)

    def weighted_cost(self, waiting_steps: np.ndarray) -> np.ndarray:
        """The costs (...), given the steps (..., sites) in which someone waited at each site."""
        return (waiting_steps * self.building.importance).sum(axis=-1) / self.day.steps

    @cached_property
    def _own_site_path(self) -> _FastPath | None:
        return _choose_fast_path(self.building, self.day, own_site=True)

    @cached_property
    def _masks_start(self) -> np.ndarray:
        return masks.initial_state(self.building.initial_cars, self.day.customers)

    def _network_took(self, weights: np.ndarray, hidden: int) -> np.ndarray:
        """For each step of the whole day, a byte that is not 0 if a car takes."""
        if hidden or self.building.sites > masks.MAX_SITES:
            return _took(self._direct_events(direct.PolicyArrays(weights[None], hidden)))
        own_site = None if self._is_plain_perceptron(len(weights), hidden) else True
        unused_total = np.zeros(1, np.int64)
        took = np.zeros(self.day.steps, np.uint8)
        state = self._masks_start.copy()
        masks.advance(weights[None], state, unused_total, self.day.arrivals, own_site, took)
        return took

    def _is_plain_perceptron(self, weight_count: int, hidden: int) -> bool:
        return not hidden and weight_count == 2 * self.building.sites

    def _policy_arrays(self, policy: Policy) -> direct.PolicyArrays | None:
        """The policy in a form that `direct` can run, or None if it has to stay in Python."""
        sites = self.building.sites
        cars = self.building.cars
        if isinstance(policy, NetworkPolicy):
            return direct.PolicyArrays(policy.weights_for(sites)[None], policy.hidden)
        if not self.worth_tabulating(policy):
            return None
        table = policy.tabulate(sites, cars).take
        return direct.PolicyArrays(table=table, free_rank=ring_states(sites, cars).free_rank)

    def _direct_events(self, arrays: direct.PolicyArrays) -> Iterator[np.ndarray]:
        state = self._direct_start[None].copy()
        customers_left = np.zeros((1, self.building.sites), np.int64)
        for arrivals in self.day.pieces():
            events = np.empty_like(arrivals)
            direct.advance(*arrays, state, customers_left, arrivals, events)
            yield events

    def _direct_block_size(self, hidden: int) -> int:
        steps_a_policy = min(self.day.steps, PIECE_STEPS) * max(hidden, 1)
        return max(_DIRECT_STEPS_A_BLOCK // steps_a_policy, 1)

    def _fast_costs(self, path: _FastPath, weights: np.ndarray, threads: int | None) -> np.ndarray:
        policies = len(weights)
        states = path.initial_state.repeat(policies, axis=0)
        totals = np.zeros(policies, np.int64)

        def advance(arrivals: np.ndarray, block: slice) -> None:
            path.advance(weights[block], states[block], totals[block], arrivals, *path.options)

        steps_a_policy = min(self.day.steps + _SETUP_STEPS, PIECE_STEPS)
        block_size = _FAST_STEPS_A_BLOCK // steps_a_policy
        block_size -= block_size % lookup.LANES  # Leaves no lane empty.
        run_in_blocks(advance, self.day.pieces(), policies, block_size, threads)
        return totals / self.day.steps

    def _direct_costs(self, weights: np.ndarray, hidden: int, threads: int | None) -> np.ndarray:
        policies = len(weights)
        sites = self.building.sites
        states = np.tile(self._direct_start, (policies, 1))
        customers_left = np.zeros((policies, sites), np.int64)

        def advance(arrivals: np.ndarray, block: slice) -> None:
            arrays = direct.PolicyArrays(weights[block], hidden)
            unused_events = np.empty_like(arrivals)
            direct.advance(*arrays, states[block], customers_left[block], arrivals, unused_events)

        block_size = self._direct_block_size(hidden)
        run_in_blocks(advance, self.day.pieces(), policies, block_size, threads)
        return self._mean_waiting(customers_left, last_customers=states[:, sites:])

    def _cost_from_events(self, policy: Policy) -> float:
        sites = self.building.sites
        customers_left = np.zeros(sites, np.int64)
        last_customers = self.day.customers.copy()
        for events in self.events(policy):
            for site, first_visit in enumerate(self.building.first_visits):
                waits = events[first_visit::sites] & direct.WAITS
                customers_left[site] += np.count_nonzero(waits)
                if len(waits):
                    last_customers[site] = waits[-1]
        return float(self._mean_waiting(customers_left[None], last_customers[None])[0])

    def _mean_waiting(self, customers_left: np.ndarray, last_customers: np.ndarray) -> np.ndarray:
        """The costs (policies,), from two arrays of shape (policies, sites).

        Whoever is left by a visit waits for a lap. To that comes the wait of the first customers
        until their first visit, and from it goes the part of a lap that lies after the day's end.

        Args:
            customers_left: The number of visits that left a customer waiting.
            last_customers: Who waits at the end of the day.
        """
        sites = self.building.sites
        first_visits = self.building.first_visits
        before_first_visit = self.day.customers * first_visits
        after_the_end = last_customers * ((first_visits - self.day.steps) % sites)
        waiting_steps = sites * customers_left + before_first_visit - after_the_end
        return self.weighted_cost(waiting_steps)


def _took(events: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate(list(events)) & direct.TOOK
