"""Screening many networks in batches, to find the few that are worth a trial of the study.

The sampler is CMA-ES from Hansen's `cma` package. Each generation runs on newly drawn days, which
all its members share. So the ranking within a generation is paired, and no day can be overfitted.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .instance import RingInstance
from .problem import PolicyProblem


class Stage(NamedTuple):
    """Independent runs of CMA-ES from one point, whose generations are simulated as one batch.

    Attributes:
        sigma: The first standard deviation of the weights, of which the largest is 0.5 to 1.
        steps: Each member is simulated for about this many steps, and at least a day a pattern.
    """

    runs: int
    population: int
    generations: int
    sigma: float
    steps: int


# Several rough runs choose among the local minima. One with less noise then refines the best.
STAGES = (
    Stage(runs=4, population=32, generations=60, sigma=0.3, steps=40_000),
    Stage(runs=1, population=64, generations=160, sigma=0.15, steps=120_000),
)
# The centres of the runs are handed out once in this many generations.
GENERATIONS_A_TRIAL = 10
# Very short days cost more to set up than to simulate.
_MAX_DAYS_A_GENERATION = 12
# With more weights, a full covariance matrix is too slow to learn and to decompose.
_MAX_FULL_COVARIANCE = 100
# The first never matters, and the second only repeats the bias that car_here is.
_REDUNDANT_WEIGHTS = ("car_1_ahead", "call_here")


def evolve(
    problem: PolicyProblem, start: np.ndarray, stage: Stage, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Every few generations, the centre of each run: shape (runs, d), and not within bounds."""
    is_varied = np.array([not name.endswith(_REDUNDANT_WEIGHTS) for name in problem.space.names])
    cost = problem.conditions.cost.for_search()
    runs = [_strategy(start[is_varied], stage, rng) for _ in range(stage.runs)]

    def points(varied: np.ndarray) -> np.ndarray:
        filled = np.tile(start, (len(varied), 1))
        filled[:, is_varied] = varied
        return filled

    for generation in range(1, stage.generations + 1):
        members = [run.ask() for run in runs]
        days = _draw_days(problem, stage, rng)
        costs = problem.costs_on(days, points(np.concatenate(members)), cost)
        for run, own_members, own_costs in zip(
            runs, members, np.split(costs, len(runs)), strict=True
        ):
            run.tell(own_members, own_costs.tolist())
        if generation % GENERATIONS_A_TRIAL == 0:
            yield points(np.array([run.mean for run in runs]))


def _strategy(start: np.ndarray, stage: Stage, rng: np.random.Generator) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # On import it warns of optional packages.
        from cma import CMAEvolutionStrategy

    options = {
        "popsize": stage.population,
        "CMA_diagonal": len(start) > _MAX_FULL_COVARIANCE,
        # With these two it leaves NumPy's global generator alone.
        "randn": lambda *shape: rng.standard_normal(shape),
        "seed": np.nan,
        "verbose": -9,  # No output, and no files.
    }
    return CMAEvolutionStrategy(start, stage.sigma, options)


def _draw_days(
    problem: PolicyProblem, stage: Stage, rng: np.random.Generator
) -> list[RingInstance]:
    instances = list(problem.conditions.patterns.values())
    if problem.conditions.building.traffic is None:
        return instances  # A record is all there is.
    days = min(stage.steps / instances[0].day.steps, _MAX_DAYS_A_GENERATION)
    days_a_pattern = math.ceil(days / len(instances))
    return [instance.fresh_day(rng) for instance in instances for _ in range(days_a_pattern)]
