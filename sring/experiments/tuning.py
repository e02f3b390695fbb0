"""`Ring.tune`: the choices that make a tuned policy hold on other days, and the plan of its study.

The study's trials all run on the same tuning days. They are the simple rules, then what the
batches of `evolution` have found on days of their own, then the proposals of a method.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.core.problem import Section
from ctrlopt.engine.driver import Driver
from sring.building import default_steps
from sring.policies import BASELINES, NetworkPolicy, Policy, WeightLayout, can_gridlock, network
from sring.states import MAX_STATES, count_states

from .conditions import Conditions, checked_days
from .evolution import GENERATIONS_A_TRIAL, STAGES, evolve
from .problem import PolicyProblem, check_size
from .sections import sections
from .start import within_bounds
from .tuned import TunedPolicy

if TYPE_CHECKING:
    from ctrlopt.methods.base import Method

# Weights of farther sites add more noise than they gain, so they stay at 0.
_DEFAULT_REACH = 8
# On this many steps, the difference of two good policies has a standard error of about 0.1 %.
_TUNING_STEPS = 3_000_000
# Very short days cost more to set up than to simulate.
_MAX_DEFAULT_DAYS = 300
# As a multiple of the default day. A longer one teaches no more than several of this length.
_LONGEST_TUNING_DAY = 4
# Keeps the draws of the evolution apart from those of the study, which has the same seed.
_EVOLUTION_KEY = 0xE70


@dataclass(frozen=True)
class TuningOptions:
    """The arguments of `Ring.tune`, which describes them."""

    hidden: int
    window: int | None
    own_site: bool | None
    start: Policy | None
    tuning_days: int | None
    days: int
    budget: int
    method: str | Method | None
    fresh: bool
    seed: int
    progress: bool | None

    @property
    def evolves(self) -> bool:
        return self.method is None and not self.fresh


class _TuningProblem(PolicyProblem):
    """The problem with the defaults filled in.

    Attributes:
        screened: The number of policies that were simulated in batches so far.
    """

    def __init__(self, conditions: Conditions, options: TuningOptions) -> None:
        own_site = _own_site(conditions, options)
        layout = WeightLayout(conditions.building.sites, options.hidden, own_site)
        check_size(layout)
        days = options.tuning_days
        shortened = conditions
        if conditions.building.traffic is not None:
            shortened = _with_days_of_tuning_length(conditions)
            if days is None and not options.fresh:
                days = _default_days(shortened)
        super().__init__(
            shortened,
            layout,
            days=days,
            fresh=options.fresh,
            fixed=_far_weights(layout, options),
            window=options.window,
        )
        self.screened = 0
        # A report judges the policy on the user's own days, however long they are.
        self._judged_on = conditions
        self._other_days = options.days

    def point_within_bounds(self, point: np.ndarray) -> np.ndarray:
        return within_bounds(self.weights(point), self.layout)[self._is_tuned]

    def _simulated_weights(self, points: np.ndarray) -> np.ndarray:
        """A policy that can gridlock counts as one that never serves, as in the long run."""
        weights = self.weights(points)
        for instance in self.conditions.patterns.values():
            building = instance.building
            has_long_run = building.traffic is not None and not building.traffic_changes
            if has_long_run and count_states(building.sites, building.cars) <= MAX_STATES:
                is_stuck = [can_gridlock(network(row, self.hidden), building) for row in weights]
                weights[is_stuck] = 0  # A tie passes.
        return weights

    def _sections(self, x: np.ndarray) -> list[Section]:
        return sections(self._judged_on, self.policy(x), self._other_days, self.uses_own_day)


def tune(conditions: Conditions, options: TuningOptions) -> TunedPolicy:
    checked_days(options.days, least=2)
    conditions.cost.check(conditions.first.day)
    problem = _TuningProblem(conditions, options)
    driver = Driver.create(
        problem,
        budget=options.budget,
        method=options.method,
        seed=options.seed,
        progress=options.progress,
    )
    result = driver.run(partial(_plan, conditions, problem, options))
    if not result.success:
        raise ValueError(result.message)
    policy = problem.policy(result.x)
    return TunedPolicy(
        policy, result, conditions, options.days, problem.uses_own_day, problem.screened
    )


def _plan(
    conditions: Conditions, problem: _TuningProblem, options: TuningOptions, driver: Driver
) -> None:
    starts = [] if options.start is None else [options.start]
    starts += BASELINES.values()
    driver.evaluate([problem.point_of(policy) for policy in starts])
    if options.evolves:
        if options.hidden and options.start is None:
            # A perceptron is far quicker to search, and the MLP can only gain on it.
            perceptron = tune(conditions, replace(options, hidden=0, progress=False))
            if perceptron.result.interrupted:
                raise KeyboardInterrupt
            problem.screened += perceptron.screened
            driver.evaluate([problem.point_of(perceptron.policy)])
        rng = np.random.default_rng([options.seed, _EVOLUTION_KEY])
        for stage in STAGES:
            best = problem.point_within_bounds(driver.study.result().x)
            for centres in evolve(problem, best, stage, rng):
                problem.screened += len(centres) * stage.population * GENERATIONS_A_TRIAL
                driver.evaluate([problem.point_within_bounds(centre) for centre in centres])
    driver.search()


def _own_site(conditions: Conditions, options: TuningOptions) -> bool:
    """On a large ring, a weight for each site repays its noise only if sites differ in cost."""
    if options.own_site is not None or options.window is not None:
        return bool(options.own_site)
    building = conditions.building
    if isinstance(options.start, NetworkPolicy) and options.start.sees_site(building.sites):
        return True
    is_small = building.sites <= 2 * _DEFAULT_REACH + 1
    return conditions.sites_differ and (is_small or building.is_weighted)


def _far_weights(layout: WeightLayout, options: TuningOptions) -> dict[str, float]:
    """The weights to hold at 0: those beyond the default reach, unless the start uses some."""
    if options.window is not None:
        return {}
    start = options.start
    if isinstance(start, NetworkPolicy):
        is_near = start.layout(layout.sites).within(_DEFAULT_REACH)
        if start.weights_for(layout.sites)[~is_near].any():
            return {}
    return dict.fromkeys(np.array(layout.names)[~layout.within(_DEFAULT_REACH)].tolist(), 0.0)


def _with_days_of_tuning_length(conditions: Conditions) -> Conditions:
    longest = _LONGEST_TUNING_DAY * default_steps(conditions.building.sites)
    if conditions.first.day.steps <= longest:
        return conditions
    patterns = {name: each.with_steps(longest) for name, each in conditions.patterns.items()}
    return replace(conditions, patterns=patterns)


def _default_days(conditions: Conditions) -> int:
    """The tuning days for each pattern."""
    days = min(_TUNING_STEPS / conditions.first.day.steps, _MAX_DEFAULT_DAYS)
    return math.ceil(days / len(conditions.patterns))
