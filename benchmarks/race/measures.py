"""What the race's score leaves out: noise, constraints, earlier data and CPU time."""

import contextlib
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import NonlinearConstraint, minimize
from scipy.stats import gmean

import ctrlopt as co

from . import peers
from .bbob import bbob
from .constrained import CONSTRAINED, Constrained
from .problems import PROBLEMS, Problem, rosenbrock, start
from .scoring import BUDGET, MISS, PEER_RUNS, TARGETS, Spent, run_ours, run_peer

NOISY_PROBLEMS = ("controller", "oven", "wood_berry", "hartmann6")
NOISY_BUDGET = 60
NOISE_AS_SHARE_OF_GAP = 0.1
# A constrained problem is solved by a feasible point within this factor of the best cost.
NEAR_ENOUGH = 1.01
# COBYQA closes in from outside, so it is allowed a tiny violation.
COBYQA_VIOLATION = 1e-6
# CPU time varies little with the seed.
CPU_SEEDS = 3


def controller(seeds: range) -> None:
    problem = co.problems.paper_controller()
    runs = [co.minimize(problem, budget=BUDGET, seed=seed, target=0.01) for seed in seeds]
    needed = np.median([run.nfev for run in runs])
    print(f"\nThe paper's controller reaches V <= 0.01 after a median of {needed}")


def ring(seeds: range) -> None:
    best = TARGETS.best["sring"]
    ours = np.median([min(run_ours(PROBLEMS["sring"], seed)) for seed in seeds])
    runs = pd.read_csv(PEER_RUNS).query("problem == 'sring'")
    theirs = runs.groupby("peer").best.median().sort_values()
    gaps = pd.concat([pd.Series({"ctrlopt": ours}), theirs]) - best
    print(f"\nS-Ring: median gap to the best known cost\n{gaps.round(4).to_string()}")


def noise(seeds: range) -> None:
    rows = {}
    for name in NOISY_PROBLEMS:
        runs = pd.DataFrame([_noisy_runs(name, seed) for seed in seeds])
        rows[name] = runs.median()
        rows[name]["covered"] = runs.covered.mean()
    print("\nWith noise: median regret as a share of the gap, and how often two of our standard")
    print("errors covered the true cost")
    print(pd.DataFrame(rows).T.round(3).to_string())


def _noisy_runs(name: str, seed: int) -> dict[str, float]:
    """Each optimiser has the same start and the same draws of noise."""
    problem = PROBLEMS[name]
    best, typical = TARGETS.loc[name]
    gap = typical - best
    x0 = start(problem.bounds, seed)

    def noisy_cost() -> Callable[[np.ndarray], float]:
        rng = np.random.default_rng(seed)
        return lambda x: problem.cost(x) + rng.normal(0, NOISE_AS_SHARE_OF_GAP * gap)

    ours = co.minimize(
        noisy_cost(), problem.bounds, x0=x0, budget=NOISY_BUDGET, noisy=True, seed=seed
    )
    box = np.array(problem.bounds, float)
    with warnings.catch_warnings(action="ignore"):
        advice = {
            "ctrlopt": ours.x,
            "cobyqa": peers.noisy_cobyqa(noisy_cost(), box, seed, NOISY_BUDGET),
            "pybads": peers.noisy_pybads(noisy_cost(), box, seed, NOISY_BUDGET),
        }
    regrets = {optimiser: (problem.cost(x) - best) / gap for optimiser, x in advice.items()}
    covered = abs(ours.fun - problem.cost(ours.x)) <= 2 * ours.stderr
    return {**regrets, "covered": float(covered)}


class _UntilSolved:
    """A constrained problem that counts distinct points, and stops whoever has solved it."""

    def __init__(self, problem: Constrained, violation: float = 0.0) -> None:
        self.problem = problem
        self.violation = violation
        self.seen: dict[bytes, tuple[float, list[float]]] = {}

    def __call__(self, x: np.ndarray) -> tuple[float, list[float]]:
        key = x.tobytes()
        if key not in self.seen:
            self.seen[key] = self.problem.evaluate(x)
        cost, limits = self.seen[key]
        solved = cost <= NEAR_ENOUGH * self.problem.best and max(limits) <= self.violation
        if solved or len(self.seen) == MISS:
            raise Spent
        return cost, limits


def _ours_until_solved(problem: Constrained, seed: int) -> int:
    evaluate = _UntilSolved(problem)
    study = co.Study(problem.bounds, x0=start(problem.bounds, seed), seed=seed)
    with contextlib.suppress(Spent):
        while True:
            trial = study.ask()
            cost, limits = evaluate(trial.x)
            study.tell(trial, co.Outcome(cost, constraints=limits))
    return len(evaluate.seen)


def _cobyqa_until_solved(problem: Constrained, seed: int) -> int:
    """The box is scaled here, because COBYQA's own option does not scale it for constraints."""
    evaluate = _UntilSolved(problem, COBYQA_VIOLATION)
    box = np.array(problem.bounds)
    middle = box.mean(axis=1)
    half_widths = np.ptp(box, axis=1) / 2

    def in_scaled_box(z: np.ndarray) -> tuple[float, list[float]]:
        return evaluate(middle + half_widths * z)

    with contextlib.suppress(Spent):
        for x0 in peers.starts(box, seed):
            minimize(
                lambda z: in_scaled_box(z)[0],
                (x0 - middle) / half_widths,
                method="COBYQA",
                bounds=[(-1, 1)] * len(box),
                constraints=NonlinearConstraint(lambda z: in_scaled_box(z)[1], -np.inf, 0),
                options=peers.COBYQA_OPTIONS | {"scale": False},
            )
    return len(evaluate.seen)


def constraints(seeds: range) -> None:
    table = pd.DataFrame()
    for name, problem in CONSTRAINED.items():
        for column, run in {"ctrlopt": _ours_until_solved, "cobyqa": _cobyqa_until_solved}.items():
            table.loc[name, column] = np.median([run(problem, seed) for seed in seeds])
    table.loc["all"] = table.apply(gmean)
    print(f"\nConstrained: median evaluations to within 1 %\n{table.round(1).to_string()}")


def earlier_data(seeds: range) -> None:
    print("\nRosenbrock-12 from 5,000 points in [-2.048, 0.5], 100 more: median cost")
    for box in ((-2.048, 2.048), (-2.048, 4.0)):
        found = []
        for seed in seeds:
            points = np.random.default_rng(seed).uniform(-2.048, 0.5, (5_000, 12))
            data = points, [rosenbrock(x) for x in points]
            result = co.minimize(rosenbrock, [box] * 12, budget=100, data=data, seed=seed)
            found.append(result.fun)
        print(f"box {box}: {np.median(found):.1f}")


def cpu(seeds: range) -> None:
    table = pd.DataFrame()
    for name, problem in PROBLEMS.items():
        for column, run in {"ctrlopt": run_ours, "pybads": partial(run_peer, peers.pybads)}.items():
            seconds = [_own_seconds(run, problem, seed) for seed in seeds[:CPU_SEEDS]]
            table.loc[name, column] = np.median(seconds)
    table.loc["all"] = table.mean()
    table["ratio"] = table.ctrlopt / table.pybads
    print(f"\nCPU seconds for 100 evaluations\n{table.round(2).to_string()}")


def _own_seconds(run: Callable, problem: Problem, seed: int) -> float:
    """An optimiser's CPU time for one run, less that of the objective."""
    in_objective = 0.0

    def timed_cost(x: np.ndarray) -> float:
        nonlocal in_objective
        called = time.process_time()
        cost = problem.cost(x)
        in_objective += time.process_time() - called
        return cost

    began = time.process_time()
    run(Problem(problem.bounds, timed_cost), seed)
    return time.process_time() - began - in_objective


MEASURES = {
    measure.__name__: measure
    for measure in (controller, ring, noise, constraints, earlier_data, cpu, bbob)
}
