"""The NNSGO paper's controller case: its grid search, its two runs, and its Figure 2.

Uwadukunze, Bombois, Gilson and Albisser, "Neural networks smart grid based optimisation for
expensive functions", section IV-A. With --full: the paper's 300 evaluations, and nine seeds.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from scipy import signal

import ctrlopt as co
from ctrlopt.surrogates.base import Context
from ctrlopt.surrogates.kernels import RBF, Matern
from ctrlopt.surrogates.mlp import MLP
from ctrlopt.surrogates.process import GaussianProcess
from ctrlopt.surrogates.warp import Warp
from ctrlopt.threads import one_blas_thread

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--full", action="store_true")
full = parser.parse_args().full
budget = 300 if full else 60
seeds = 9 if full else 1

# The paper gives no box. On linear scales, this one's best of 50 random points is like the paper's.
problem = co.problems.paper_controller(log=False)

rng = np.random.default_rng(0)
points = rng.random((50, 3))
costs = problem.cost(problem.space.from_unit(points))
models = {f"MLP {width}": MLP((width,)) for width in ((8, 32, 128) if full else (8, 32))}
models |= {"GP RBF": GaussianProcess(RBF(False)), "GP Matérn": GaussianProcess(Matern(False))}


def cross_validated_r2(surrogate, values, folds=5 if full else 2):
    predicted = np.empty(len(values))
    for fold in range(folds):
        held = np.arange(len(values)) % folds == fold
        model = surrogate.fit(points[~held], values[~held], Context(rng))
        predicted[held] = model.mean(points[held])
    return 1 - np.mean((predicted - values) ** 2) / values.var()


print(f"Grid search on 50 random points (best V {costs.min():.2f}): cross-validated R²")
print(f"{'model':12}{'raw cost':>10}{'warped':>10}")
with one_blas_thread():
    for name, surrogate in models.items():
        raw = cross_validated_r2(surrogate, costs / costs.max())
        warped = cross_validated_r2(surrogate, Warp.of(costs)(costs))
        print(f"{name:12}{raw:10.2f}{warped:10.2f}")

methods = {
    "NNSGO, paper's settings": co.NNSGO.paper(),
    "BO, paper's settings": co.BO.paper(),
    "NNSGO, defaults": co.NNSGO(),
    "BO, defaults": co.BO(),
}
time = 0.025 * np.arange(200)
figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(*signal.step(([9], [1, 4.2, 9]), T=time), "k", linewidth=4, alpha=0.3, label="reference")
print(f"\n{budget} evaluations, median of {seeds} (the paper: NNSGO 0.02, BO 0.01, after 300)")
for (name, method), style in zip(methods.items(), ("r:", "b:", "r-", "b-"), strict=True):
    runs = [co.minimize(problem, budget=budget, method=method, seed=seed) for seed in range(seeds)]
    runs.sort(key=lambda run: run.fun)
    median = runs[seeds // 2]
    k, p1, p2 = median.x
    print(
        f"{name:24} V = {median.fun:<9.2g} ({runs[0].fun:.2g} to {runs[-1].fun:.2g})  "
        f"k, p1, p2 = {k:.2f}, {p1:.2f}, {p2:.2f}"
    )
    forward = 10 * k * np.poly([-p1, -p2])
    closed_loop = (forward, np.polyadd(np.poly([0, -4.2, -10, -1]), forward))
    ax.plot(*signal.step(closed_loop, T=time), style, linewidth=1.2, label=name)
ax.set(xlabel="time (s)", ylabel="output", title=f"Step responses after {budget} evaluations")
ax.legend()
figure.savefig("repro_controller.png", dpi=100)

# The paper's β = 1 is meant to give both terms the same size, so its costs cannot have been huge.
narrow = co.Problem([(0.1, 2), (0.1, 12), (0.1, 3)], problem.objective)
print("\nIn a narrower box, with k up to 2, p1 up to 12 and p2 up to 3:")
for name in list(methods)[:2]:
    found = [
        co.minimize(narrow, budget=budget, method=methods[name], seed=seed).fun
        for seed in range(seeds)
    ]
    print(f"{name:24} V = {np.median(found):<9.2g} ({min(found):.2g} to {max(found):.2g})")
