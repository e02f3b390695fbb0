"""The S-Ring study of Stork et al., "Surrogate-Assisted Learning of Neural Networks".

Prints the benchmark (Table 2, Figure 2), the importances (Table 3) and the computing times
(Table 4). Writes sring_benchmark.png and sring_runs.csv. Needs ctrlopt[compare].

    python examples/reproduce_sring.py            # seconds: small budgets, few repeats
    python examples/reproduce_sring.py --medium   # about 10 CPU minutes
    python examples/reproduce_sring.py --full     # the paper's 20 repeats: a day or more of CPU
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import ctrlopt as co
import sring
from ctrlopt.analysis.compare import Comparison

METAHEURISTICS = ["gsa", "de", "ga", "ga-bfgs"]
SURROGATES = ["quadratic", "forest", "kriging"]
BUDGETS = [100, 200, 500, 1_000]
# Methods, budgets and repeats.
PLANS = {
    "quick": [
        (["random"], [100, 1_000], 5),
        (METAHEURISTICS, [100, 1_000], 2),
        (SURROGATES, [40], 1),
    ],
    "medium": [
        (["random"], [100, 1_000], 20),
        (["random"], [100_000], 10),
        (METAHEURISTICS, BUDGETS, 20),
        (METAHEURISTICS, [100_000], 1),
        (["quadratic", "kriging", "kriging-ei"], [100], 20),
        (["forest"], [100], 5),
        (["kriging"], [200], 10),
        (["kriging"], [500, 1_000], 5),
        (["quadratic", "forest", "kriging-ei"], [1_000], 3),
    ],
    "full": [
        (["random"], [100, 1_000, 100_000], 20),
        (METAHEURISTICS, [*BUDGETS, 100_000], 20),
        ([*SURROGATES, "kriging-ei"], BUDGETS, 20),
    ],
}
# Only --full keeps the paper's set-up beyond this budget, since that takes hours.
LARGEST_EXACT_BUDGET = 200
TABLE_3 = {
    "paper forest": [117.3, 9.8, 59.8, 17.9, 11.1, 14.1, 64.3, 64.9, 34.6, 47.5],
    "paper θ": [3.827, 0.0001, 1.154, 0.464, 0.271, 0.0012, 2.221, 1.165, 1.898, 3.453],
}


def method_for(name, exact):
    if name == "kriging-ei":  # Not in the paper: expected improvement of the warped cost.
        return co.SPO()
    if name not in SURROGATES:
        return name
    method = co.SPO.paper(name)
    if exact:
        return method
    if name == "kriging":
        return replace(method, surrogate=replace(method.surrogate, lazy_refit=True))
    # A model of at most 300 results, and 30 trees instead of 500.
    return replace(method, surrogate=name, max_points=300)


def benchmark(problem, setting, workers):
    parts = []
    for names, budgets, repeats in PLANS[setting]:
        exact = setting == "full" or (setting == "medium" and max(budgets) <= LARGEST_EXACT_BUDGET)
        methods = {name: method_for(name, exact) for name in names}
        parts.append(co.compare(problem, methods, budgets, repeats, baselines=[], workers=workers))
    runs = pd.concat([part.runs for part in parts], ignore_index=True)
    order = ["random", *METAHEURISTICS, *SURROGATES, "kriging-ei"]
    runs = runs.sort_values("budget").sort_values(
        "method", key=lambda names: names.map(order.index), kind="stable"
    )
    return Comparison(runs, runs[runs.method == "random"].groupby("budget").cost.median())


def true_sobol(problem, count):
    """Total indices from the simulator itself, by Jansen's estimator."""
    size = len(problem.space.names)
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, count, size))
    base = problem.cost(a)
    moved = [problem.cost(np.where(np.arange(size) == i, b, a)) for i in range(size)]
    return np.mean((moved - base) ** 2, axis=1) / (2 * base.var())


def importances(problem, runs, count):
    """Table 3, as medians over the Kriging runs of the largest budget."""
    kriging = runs[runs.method == "kriging"]
    budget = kriging.budget.max()
    truth = pd.Series(true_sobol(problem, count), problem.space.names)
    analyses = [run.importance(evaluations=0) for run in kriging.result[kriging.budget == budget]]
    tables = [
        found.paper()[["forest", "theta"]].assign(sobol=found.table["sobol"]) for found in analyses
    ]
    medians = pd.concat(tables).groupby(level=0, sort=False).median().assign(**TABLE_3)
    medians.loc["rank correlation"] = medians.corrwith(truth, method="spearman")
    print(f"\nImportance after {budget:,} evaluations by Kriging: medians of {len(tables)}")
    print(medians.assign(truth=truth).round(4).to_string())
    print("\nEach run's rank correlations with the truth, and its cross-validated R²")
    for found, table in zip(analyses, tables, strict=True):
        correlations = table.corrwith(truth, method="spearman").round(2).to_dict()
        print(correlations, found.scores["r2"].round(2).to_dict(), found.scope)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for setting in ("medium", "full"):
        parser.add_argument(f"--{setting}", dest="setting", action="store_const", const=setting)
    parser.add_argument("--workers", type=int, help="runs to make at once")
    arguments = parser.parse_args()
    setting = arguments.setting or "quick"
    problem = sring.paper_problem()
    problem.cost(np.zeros(10))  # Compiles the simulator, which is no method's time.

    compared = benchmark(problem, setting, arguments.workers)
    print(compared)
    compared.runs.drop(columns=["x", "result"]).to_csv("sring_runs.csv", index=False)
    compared.plot().figure.savefig("sring_benchmark.png", dpi=110)
    medians = compared.table["median"]
    for few, many in ((100, 1_000), (1_000, 100_000)):
        if ("kriging", few) in medians:
            ours = medians["kriging", few]
            random = medians["random", many]
            print(f"Kriging at {few:,}: {ours:.4f}. Random search at {many:,}: {random:.4f}.")
    importances(problem, compared.runs, 500 if setting == "quick" else 10_000)


if __name__ == "__main__":
    main()
