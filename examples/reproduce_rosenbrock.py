"""Table II of the NNSGO paper: Rosenbrock-12 from 5,000 points in a corner of the box.

Uwadukunze, Bombois, Gilson and Albisser, "Neural networks smart grid based optimisation for
expensive functions", section IV-C. With --full: the paper's 100 evaluations and 256 neurons, and
five seeds, each with data of its own.
"""

import argparse
import time

import numpy as np

import ctrlopt as co

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--full", action="store_true")
full = parser.parse_args().full
budget = 100 if full else 5
seeds = 5 if full else 1
network = {"hidden": 256} if full else {"max_points": 200}
gp_points = 500 if full else 200  # A GP of them all would take an hour or more, as in the paper.

problem = co.problems.rosenbrock(12)
# The paper does not say which corner it sampled.
corners = [(1.024, 2.048), (-2.048, 0.5)]
methods = {
    "NNSGO, paper's settings": co.NNSGO.paper(**network),
    "BO, paper's settings": co.BO.paper(kernel="matern", beta=2, max_points=gp_points),
    "NNSGO, defaults": co.NNSGO(),
    "BO, defaults": co.BO(),
}


def data_in(corner, seed):
    points = np.random.default_rng(seed).uniform(*corner, (5000, 12))
    return points, problem.cost(points)


def print_row(name, costs, seconds=""):
    spread = f"({min(costs):.1f} to {max(costs):.1f})"
    print(f"  {name:26}{np.median(costs):8.1f} {spread:18}{seconds}", flush=True)


def run(name, method, corner, seeds):
    start = time.process_time()
    costs = [
        co.minimize(
            problem, budget=budget, method=method, data=data_in(corner, seed), seed=seed
        ).fun
        for seed in range(seeds)
    ]
    print_row(name, costs, f"{(time.process_time() - start) / seeds:6.1f} CPU s a run")


# Imports stay out of the timings.
co.minimize(problem, budget=1, method="nnsgo", data=data_in(corners[0], 0))
for corner in corners:
    print(f"Data in {list(corner)}. After {budget} evaluations, the median of {seeds} (and range):")
    print_row("Best of the data", [data_in(corner, seed)[1].min() for seed in range(seeds)])
    for name, method in methods.items():
        run(name, method, corner, seeds)
print(f"The warm start, in one run from {list(corners[0])}:")
for name, warm_start in {"With it": True, "Without it": False}.items():
    run(name, co.NNSGO.paper(**network, warm_start=warm_start), corners[0], seeds=1)
print("The paper: data 226. After 100 evaluations, NNSGO 40 in 40 s, and BO 38 in an hour.")
