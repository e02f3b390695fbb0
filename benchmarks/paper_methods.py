"""BO, NNSGO and SPO on the papers' problems: what they find, and their CPU time against peers.

python -m benchmarks.paper_methods            three seeds, and Optuna if torch is installed
python -m benchmarks.paper_methods --full     ten seeds, the plain recipe, 1,000 S-Ring runs
python -m benchmarks.paper_methods --only spotoptim      takes minutes; needs Python 3.13
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import scipy.stats  # noqa: F401  Imports are kept out of the timings.
from scipy.optimize import minimize
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import ctrlopt as co
import sring
from ctrlopt.cli.console import print_table


def timed(run: Callable[[int], float], seeds: int) -> tuple[float, float, float]:
    """The median and the worst cost found, and the CPU seconds of one run."""
    start = time.process_time()
    costs = [run(seed) for seed in range(seeds)]
    return float(np.median(costs)), float(max(costs)), (time.process_time() - start) / seeds


def ours(problem: co.Problem, method: str, budget: int, data: object = None) -> Callable:
    return lambda seed: co.minimize(problem, budget=budget, method=method, data=data, seed=seed).fun


def box_of(problem: co.Problem) -> np.ndarray:
    return np.array([(kind.low, kind.high) for kind in problem.space.parameters.values()], float)


def controller(full: bool) -> None:
    problem = co.problems.paper_controller()
    problem.cost([1, 1, 1])
    seeds = 10 if full else 3
    rows = [(name, *timed(ours(problem, name, 300), seeds)) for name in ("nnsgo", "bo", "spo")]
    title = f"The paper's controller, 300 evaluations, {seeds} seeds"
    print_table(["method", "median V", "worst V", "CPU s"], rows, title)


def plain_recipe(problem: co.Problem, points: np.ndarray, costs: np.ndarray) -> float:
    """The paper's NNSGO as one would first write it: Adam, and finite differences."""
    network = MLPRegressor(hidden_layer_sizes=(256,), warm_start=True, random_state=0)
    box = box_of(problem)
    for _ in range(100):
        network.fit(points, costs)

        def acquisition(x: np.ndarray, known: np.ndarray = points) -> float:
            return network.predict(x[None])[0] - np.linalg.norm(known - x, axis=1).min()

        chosen = minimize(acquisition, points[costs.argmin()], bounds=box).x
        points, costs = np.vstack([points, chosen]), np.append(costs, problem.cost(chosen))
    return float(costs.min())


def rosenbrock(full: bool) -> None:
    points, rows = np.random.default_rng(0).uniform(-2.048, 0.5, (5000, 12)), []
    for bounds in ((-2.048, 2.048), (-2.048, 4.0)):
        problem = co.problems.rosenbrock(12, bounds=bounds)
        data = (points, problem.cost(points))
        for name in ("nnsgo", "bo"):
            rows.append((name, bounds, *timed(ours(problem, name, 100, data), 10 if full else 2)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    if full:
        problem = co.problems.rosenbrock(12)
        rows.append(("plain", rows[0][1], *timed(lambda _: plain_recipe(problem, *data), 1)))
    title = f"Rosenbrock-12 from 5,000 points, 100 more (peak memory {peak:.0f} MB)"
    print_table(["method", "box", "median", "worst", "CPU s"], rows, title)


def against(peer: str, run: Callable[[co.Problem, int], float], method: str, seeds: int) -> None:
    problem = sring.paper_problem()
    problem.cost(np.zeros(10))
    mine, theirs = timed(ours(problem, method, 100), 3), timed(lambda s: run(problem, s), seeds)
    rows = [(method, *mine, 1.0), (peer, *theirs, theirs[-1] / mine[-1])]
    print_table(["method", "median", "worst", "CPU s", "ratio"], rows, "S-Ring, 100 evaluations")


def optuna(full: bool) -> None:
    if not (find_spec("optuna") and find_spec("torch")):
        print("Optuna's GPSampler is skipped: it needs optuna and torch.")
        return
    import optuna
    import torch

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def run(problem: co.Problem, seed: int) -> float:
        names, study = problem.space.names, optuna.create_study()
        study.sampler = optuna.samplers.GPSampler(seed=seed)
        study.optimize(lambda t: problem.cost([t.suggest_float(n, -1, 1) for n in names]), 100)
        return study.best_value

    against("Optuna GPSampler", run, "bo", 3 if full else 1)


def spotoptim(full: bool) -> None:
    from spotoptim import SpotOptim
    from spotoptim.surrogate import Kriging

    def run(problem: co.Problem, seed: int) -> float:
        bounds = [tuple(pair) for pair in box_of(problem).tolist()]
        settings = {"max_iter": 100, "n_initial": 10, "surrogate": Kriging(), "seed": seed}
        return SpotOptim(problem.cost, bounds, **settings).optimize().fun

    against("spotoptim Kriging", run, "spo", 1)


def long_runs(full: bool) -> None:
    if full:
        row = timed(ours(sring.paper_problem(), "spo", 1000), 1)[1:]
        print_table(["cost", "CPU s"], [row], "Kriging-SPO, 1,000 evaluations of the S-Ring")


def ask_times(full: bool) -> None:
    rng, rows = np.random.default_rng(0), []
    for method in ("nnsgo", "bo", "spo"):
        row = []
        for count in (50, 500, 5_000, 50_000):
            points = rng.random((count, 6))
            data = (points, np.sin(4 * points).sum(axis=1))
            study = co.Study([(0, 1)] * 6, method=method, data=data, seed=0)
            start = time.process_time()
            for _ in range(25):
                trial = study.ask()
                study.tell(trial, np.sin(4 * trial.x).sum())
            row.append(1000 * (time.process_time() - start) / 25)
        rows.append((method, *row))
    title = "CPU ms of an ask and tell in 6 dimensions, by the number of earlier results"
    print_table(["method", "50", "500", "5,000", "50,000"], rows, title)


def main() -> None:
    usual = (controller, rosenbrock, optuna, long_runs, ask_times)
    parts = {part.__name__: part for part in (*usual, spotoptim)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", choices=list(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers' own.
    with threadpool_limits(1):
        for part in [parts[options.only]] if options.only else usual:
            part(options.full)


if __name__ == "__main__":
    main()
