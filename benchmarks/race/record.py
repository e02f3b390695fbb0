"""Add a peer's runs to peers.csv: `python -m benchmarks.race.record cobyqa held-out`.

A problem that targets.csv lacks first gets its best cost from a long differential evolution.
"""

import argparse
import time
from collections.abc import Iterator
from functools import partial

import pandas as pd
from scipy.optimize import differential_evolution

from . import peers
from .problems import Problem
from .scoring import (
    PEER_RUNS,
    SEE_THE_SIGNAL,
    SEEDS,
    SETS,
    TARGETS,
    TARGETS_FILE,
    evaluations_needed,
    finite_cost,
    run_peer,
    targets,
    typical_best_of_ten,
)


def add_targets(problems: dict[str, Problem]) -> None:
    for name, problem in problems.items():
        if name not in TARGETS.index:
            cost = partial(finite_cost, problem)
            best = differential_evolution(cost, problem.bounds, tol=1e-7, maxiter=200, rng=0).fun
            TARGETS.loc[name] = best, typical_best_of_ten(problem)
    TARGETS.to_csv(TARGETS_FILE, float_format="%.9g")


def new_rows(peer: str, problems: dict[str, Problem], seeds: range) -> Iterator[list]:
    signal = peer in SEE_THE_SIGNAL
    for name, problem in problems.items():
        if signal and not problem.signal:
            continue
        for seed in seeds:
            began = time.process_time()
            costs = run_peer(getattr(peers, peer), problem, seed, signal=signal)
            seconds = round(time.process_time() - began, 2)
            best = float(f"{min(costs):.8g}")
            yield [peer, name, seed, *evaluations_needed(costs, targets(name)), best, seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="a function of peers.py")
    parser.add_argument("problems", choices=SETS)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    options = parser.parse_args()

    problems = SETS[options.problems]
    add_targets(problems)
    rows = list(new_rows(options.peer, problems, range(options.seeds)))
    old = pd.read_csv(PEER_RUNS)
    replaced = (old.peer == options.peer) & old.problem.isin(list(problems))
    new = pd.DataFrame(rows, columns=old.columns)
    pd.concat([old[~replaced], new]).to_csv(PEER_RUNS, index=False)


if __name__ == "__main__":
    main()
