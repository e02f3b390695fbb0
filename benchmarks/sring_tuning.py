"""How good the default `sring tune` is: `python -m benchmarks.sring_tuning`.

Buildings are judged against `balance` on 100 days that the tuning never saw. Small rings are judged
by their exact long-run cost. The defaults were chosen on the `practice` cases, so report on the
`held-out` ones.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
import pandas as pd

import sring
from sring.experiments.evolution import Stage, evolve
from sring.traffic import named_traffic

# The share above the best known perceptron that a tuned one may cost.
TARGET_GAP = 0.005
# The search for the best known perceptron, which simulates over 3 times as many steps as a tuning.
LONG_SEARCH = Stage(runs=4, population=64, generations=200, sigma=0.4, steps=100_000)


class Case(NamedTuple):
    """A building. `p` is the steady probability, or that from which the peaks rise."""

    floors: int
    cars: int
    traffic: str
    p: float
    cost: str = "mean"


BUILDINGS = {
    "practice": [
        Case(8, 2, "steady", 0.3),
        Case(16, 4, "steady", 0.1),
        Case(16, 4, "down-peak", 0.1),
        Case(16, 4, "up-peak", 0.1),
        Case(30, 6, "steady", 0.3),
        Case(30, 8, "up-peak", 0.03),
    ],
    "held-out": [
        Case(8, 3, "lunch", 0.1),
        Case(8, 4, "steady", 0.15),
        Case(8, 2, "down-peak", 0.05, "p95"),
        Case(12, 3, "up-peak", 0.05, "over:400"),
        Case(16, 2, "steady", 0.3),
        Case(16, 6, "up-peak,lunch,down-peak", 0.1),
        Case(16, 5, "lunch", 0.02, "squared"),
        Case(30, 2, "steady", 0.3),
        Case(30, 4, "down-peak", 0.1),
        Case(30, 12, "lunch", 0.05),
        Case(50, 10, "steady", 0.02),
    ],
}
# The arguments of `Ring`.
SMALL_RINGS = {
    "practice": [
        {"sites": 6, "cars": 2, "p": 0.3},
        {"sites": 6, "cars": 2, "p": 0.05},
        {"sites": 6, "cars": 3, "p": 0.3},
        {"sites": 8, "cars": 3, "p": 0.1},
        {"sites": 8, "cars": 4, "p": 0.3},
        {"sites": 8, "cars": 5, "p": 0.15},
        {"sites": 10, "cars": 2, "p": 0.3},
    ],
    "held-out": [
        {"sites": 4, "cars": 2, "p": 0.3},
        {"sites": 5, "cars": 2, "p": 0.6},
        {"sites": 6, "cars": 4, "p": 0.2},
        {"sites": 7, "cars": 3, "p": 0.4},
        {"sites": 8, "cars": 2, "p": 0.03},
        {"sites": 9, "cars": 3, "p": 0.2},
        {"sites": 10, "cars": 2, "p": 0.1},
        {"sites": 6, "cars": 2, "p": [0.5, 0.1, 0.1, 0.3, 0.3, 0.1]},
        {"sites": 6, "cars": 2, "p": 0.2, "importance": [4, 1, 1, 0.5, 1, 1]},
    ],
}


def timed_tuning(ring, **options):
    """The result, and its CPU seconds with the comparison on other days."""
    began = time.process_time()
    tuned = ring.tune(progress=False, **options)
    comparison = tuned.comparison
    return tuned, comparison, time.process_time() - began


def building_row(case, seeds, method):
    sites = sring.Ring.from_floors(case.floors).sites
    traffic = {name: named_traffic(name, sites, case.p) for name in case.traffic.split(",")}
    gains = []
    t_values = []
    seconds = []
    for seed in seeds:
        ring = sring.Ring.from_floors(case.floors, case.cars, seed=seed)
        _, table, spent = timed_tuning(ring, traffic=traffic, cost=case.cost, method=method)
        table = table.loc[table.index[-1][0]]  # The mean over the patterns, or the only one.
        gain = -table.excess["tuned"]
        gains.append(100 * gain / table.cost["balance"])
        t_values.append(gain / table.excess_stderr["tuned"] if gain else 0)
        seconds.append(spent)
    return case._asdict() | {
        "wins": f"{np.count_nonzero(np.array(gains) > 0)}/{len(seeds)}",
        "least gain %": min(gains),
        "most gain %": max(gains),
        "least gain/stderr": min(t_values),
        "most CPU s": max(seconds),
    }


def reference_cost(ring, found):
    """The optimal table's cost, which no perceptron beats. If that bound is too loose to settle
    the target, the lowest cost of any perceptron that was tuned or that a long search finds."""
    optimum = ring.optimal_policy()
    if max(found) <= (1 + TARGET_GAP) * optimum.cost or optimum.perceptron is not None:
        return optimum.cost
    problem = ring.problem(start="greedy")
    centres = list(evolve(problem, problem.x0, LONG_SEARCH, np.random.default_rng(0)))
    second_half = np.concatenate(centres[len(centres) // 2 :])
    return min(*found, *ring.exact_cost(second_half))


def small_ring_row(settings, seeds, method):
    ring = sring.Ring(**settings)
    costs = []
    seconds = []
    for seed in seeds:
        tuned, _, spent = timed_tuning(sring.Ring(**settings, seed=seed), method=method)
        costs.append(ring.exact_cost(tuned.policy))
        seconds.append(spent)
    gaps = np.array(costs) / reference_cost(ring, costs) - 1
    return {
        "ring": ", ".join(map(str, settings.values())),
        "within 0.5 %": f"{np.count_nonzero(gaps <= TARGET_GAP)}/{len(seeds)}",
        "worst gap %": 100 * gaps.max(),
        "worst above the optimal table %": 100 * (max(costs) / ring.optimal_policy().cost - 1),
        "most CPU s": max(seconds),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", choices=list(BUILDINGS), default="held-out")
    parser.add_argument("--only", choices=["buildings", "rings"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", help="One method of ctrlopt alone, such as auto.")
    arguments = parser.parse_args()
    for ring in (sring.Ring(), sring.Ring(30), sring.Ring(p=sring.lunch(4)), sring.hotel()):
        for cost in ("mean", "wait"):  # Compiles outside the timings.
            ring.tune(budget=1, tuning_days=1, cost=cost, progress=False)
    parts = {"buildings": (building_row, BUILDINGS), "rings": (small_ring_row, SMALL_RINGS)}
    for name, (make_row, cases) in parts.items():
        if arguments.only not in (None, name):
            continue
        rows = []
        for case in cases[arguments.cases]:
            rows.append(make_row(case, range(arguments.seeds), arguments.method))
            print(*rows[-1].values(), flush=True)
        print(f"\n{pd.DataFrame(rows).round(2).to_string(index=False)}\n")


if __name__ == "__main__":
    main()
