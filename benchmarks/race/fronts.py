"""`pareto` against Optuna: the evaluations needed for the final hypervolume of its best sampler.

python -m benchmarks.race.fronts [--record] [--seeds 3]

All start at the same point, and none is told the reference point. pymoo measures the hypervolume.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pymoo.indicators.hv import HV
from pymoo.problems import get_problem
from scipy.stats import gmean

import ctrlopt as co

from .more_problems import delayed_loop
from .problems import branin, log_box, start, wood_berry

BUDGET = 60
SAMPLERS = ("GPSampler", "TPESampler", "NSGAIISampler")
PEER_RUNS = Path(__file__).with_suffix(".csv")


class FrontProblem(NamedTuple):
    bounds: list[tuple[float, float]]
    objectives: Callable[[np.ndarray], np.ndarray]
    reference: list[float]

    def hypervolumes(self, values: np.ndarray) -> np.ndarray:
        """After each evaluation."""
        measure = HV(ref_point=np.array(self.reference, float))
        return np.array([measure(values[: count + 1]) for count in range(len(values))])


def _loop(log_gains, lags, delay):
    """The IAE after a set-point step and after a load, and the actuator's travel."""
    gains = np.append(np.exp(log_gains), 1.0)[:4]
    signal = np.abs(delayed_loop(gains, np.array(lags, float), delay, 9.0, 1.0))
    return np.array([signal[:200].sum(), signal[200:400].sum(), signal[400:].sum()])


def _error_and_travel(log_gains):
    setpoint, load, travel = _loop(log_gains, [4, 1], 10)
    return np.array([setpoint + load, travel])


def _branin_currin(x):
    a, b = x
    ratio = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.array([branin([15 * a - 5, 15 * b]), (1 - np.exp(-0.5 / max(b, 1e-9))) * ratio])


def _of_pymoo(name, reference, **sizes):
    problem = get_problem(name, **sizes)
    return FrontProblem(list(zip(*problem.bounds(), strict=True)), problem.evaluate, reference)


PROBLEMS = {
    "error_and_travel": FrontProblem(
        log_box((0.2, 20), (0.02, 5), (0.05, 20)), _error_and_travel, [12, 12]
    ),
    "three_aims": FrontProblem(
        log_box((0.2, 8), (0.05, 4), (0.05, 6), (0.1, 1)),
        lambda z: _loop(z, [2, 1, 0.5], 6),
        [6, 3, 12],
    ),
    "two_loops": FrontProblem(
        log_box((0.02, 2), (0.005, 0.5), (0.002, 0.5), (0.001, 0.1)),
        lambda z: np.minimum(np.abs(wood_berry(z)).reshape(-1, 2).sum(axis=0), 1e100),
        [25, 50],
    ),
    "branin_currin": FrontProblem([(0, 1)] * 2, _branin_currin, [18, 6]),
    "zdt1": _of_pymoo("zdt1", [1.1, 1.1], n_var=5),
    "zdt3": _of_pymoo("zdt3", [1.1, 1.1], n_var=4),
    "dtlz2": _of_pymoo("dtlz2", [1.1, 1.1, 1.1], n_var=5, n_obj=3),
}


def run_ours(problem: FrontProblem, seed: int) -> np.ndarray:
    values = []

    def objectives(x: np.ndarray) -> dict[str, float]:
        values.append(problem.objectives(x))
        return dict(zip("abc", values[-1], strict=False))

    co.pareto(objectives, problem.bounds, x0=start(problem.bounds, seed), budget=BUDGET, seed=seed)
    return np.array(values)


def run_optuna(sampler: str, problem: FrontProblem, seed: int) -> np.ndarray:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    names = {f"x{axis}": bounds for axis, bounds in enumerate(problem.bounds)}

    def objectives(trial: optuna.Trial) -> list[float]:
        x = [trial.suggest_float(name, *bounds) for name, bounds in names.items()]
        return problem.objectives(np.array(x)).tolist()

    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(
            directions=["minimize"] * len(problem.reference),
            sampler=getattr(optuna.samplers, sampler)(seed=seed),
        )
        study.enqueue_trial(dict(zip(names, start(problem.bounds, seed), strict=True)))
        study.optimize(objectives, n_trials=BUDGET)
    return np.array([trial.values for trial in study.trials])


def record(seeds: range) -> None:
    rows = [
        (name, sampler, seed, problem.hypervolumes(run_optuna(sampler, problem, seed))[-1])
        for name, problem in PROBLEMS.items()
        for sampler in SAMPLERS
        for seed in seeds
    ]
    runs = pd.DataFrame(rows, columns=["problem", "sampler", "seed", "hypervolume"])
    runs.to_csv(PEER_RUNS, index=False, float_format="%.6g")


def race(seeds: range) -> pd.DataFrame:
    """Medians over the seeds. A miss counts as twice the budget."""
    theirs = pd.read_csv(PEER_RUNS).pivot_table("hypervolume", "problem", "sampler", "median")
    table = theirs.loc[list(PROBLEMS)]
    for name, problem in PROBLEMS.items():
        ours = np.median([problem.hypervolumes(run_ours(problem, seed)) for seed in seeds], axis=0)
        is_level = ours >= theirs.loc[name].max()
        table.loc[name, "ctrlopt at half"] = ours[BUDGET // 2 - 1]
        table.loc[name, "ctrlopt"] = ours[-1]
        table.loc[name, "needed"] = is_level.argmax() + 1 if is_level.any() else 2 * BUDGET
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", action="store_true", help="run Optuna again")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    seeds = range(options.seeds)
    if options.record:
        record(seeds)
    table = race(seeds)
    print(table.round(3).to_string())
    print(f"{gmean(table.needed):.0f} evaluations for what Optuna's best sampler has at {BUDGET}")


if __name__ == "__main__":
    main()
