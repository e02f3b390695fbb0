"""BBOB's 24 functions in 2, 5 and 10 dimensions, scored as in the race, from near the middle."""

import itertools

import numpy as np
import pandas as pd
from scipy.stats import gmean

from . import peers
from .problems import Problem
from .scoring import evaluations_needed, run_ours, run_peer, targets_between, typical_best_of_ten

FUNCTIONS = range(1, 25)
DIMENSIONS = (2, 5, 10)


def bbob(seeds: range) -> None:
    """Each seed has an instance of its own. Those from 101 on are for work on the method."""
    from cocoex import BareProblem

    rows = []
    for function, dimension, seed in itertools.product(FUNCTIONS, DIMENSIONS, seeds):
        instance = BareProblem("bbob", function, dimension, seed + 1)
        problem = Problem([(-5, 5)] * dimension, instance)
        goals = targets_between(instance.best_value(), typical_best_of_ten(problem))
        even_seed = 2 * seed
        runs = {
            "ctrlopt": run_ours(problem, even_seed, target=goals[-1]),
            "cobyqa": run_peer(peers.cobyqa, problem, even_seed),
        }
        scores = {name: gmean(evaluations_needed(costs, goals)) for name, costs in runs.items()}
        rows.append({"function": function, "dimension": dimension, **scores})
    logs = np.log(pd.DataFrame(rows).set_index(["function", "dimension"]))
    for key in logs.index.names:
        print(f"\n{np.exp(logs.groupby(key).mean()).round(1).to_string()}")
    ours, peer = np.exp(logs.mean())
    print(f"\nBBOB: {ours:.1f} against COBYQA's {peer:.1f}, {peer / ours:.2f} times fewer")
