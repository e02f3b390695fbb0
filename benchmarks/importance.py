"""Importance for 1,000 trials of 10 parameters: time and error, beside Optuna's fANOVA.

Each method's figures, and the truth, are scaled to sum to 1. The error is the sum of the absolute
differences. fANOVA estimates first-order indices, so it is scored against those and against the
total ones. Run `python -m benchmarks.importance`; `--all` adds two functions and larger tables.
"""

import argparse
import time
import warnings

import numpy as np
import optuna

import ctrlopt as co
from ctrlopt.cli.console import print_table

TRIALS, SIZE = 1_000, 10


def ishigami(points):
    """Three inputs that matter and seven dummies. Gives values, first-order and total variances."""
    x, y, z = (2 * np.pi * (points[:, :3] - 0.5)).T
    alone = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 7**2 / 8, 0])
    total = alone + 0.1**2 * np.pi**8 * 8 / 225 * np.array([1, 0, 1])
    values = np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)
    return values, np.pad(alone, (0, SIZE - 3)), np.pad(total, (0, SIZE - 3))


def sobol_g(points):
    """A product with a kink in every input."""
    a = np.array([0, 1, 2, 4.5, 9, 20, 99, 99, 99, 99])
    alone = 1 / (3 * (1 + a) ** 2)
    values = np.prod((np.abs(4 * points - 2) + a) / (1 + a), axis=1)
    return values, alone, alone * np.prod(1 + alone) / (1 + alone)


def noisy_waves(points):
    """A sum without interactions, where both kinds of index agree, under noise."""
    sizes = np.linspace(1, 0.1, SIZE)
    noise = np.random.default_rng(1).normal(0, 0.3, len(points))
    return np.cos(2 * np.pi * points) @ sizes + noise, sizes**2, sizes**2


def ours(points, values):
    return co.importance((points, values), [(0, 1)] * SIZE).table["sobol"].to_numpy()


def fanova(points, values):
    box = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(SIZE)}
    study = optuna.create_study()
    study.add_trials(
        optuna.trial.create_trial(params=dict(zip(box, x, strict=True)), distributions=box, value=y)
        for x, y in zip(points, values, strict=True)
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        found = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return np.array([found[name] for name in box])


def timed(method, points, values):
    start = time.process_time()
    shares = method(points, values)
    return shares / shares.sum(), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    everything = parser.parse_args().all
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng, rows = np.random.default_rng(0), []
    points = rng.random((TRIALS, SIZE))
    for method in (ours, fanova):  # Imports are not what is timed.
        method(points[:20], points[:20, 0])
    for function in (ishigami, sobol_g, noisy_waves) if everything else (ishigami,):
        values, alone, total = function(points)
        mine, seconds = timed(ours, points, values)
        theirs, their_seconds = timed(fanova, points, values)
        pairs = ((mine, total), (theirs, total), (theirs, alone))
        errors = [np.abs(found - truth / truth.sum()).sum() for found, truth in pairs]
        rows.append([function.__name__, seconds, their_seconds, their_seconds / seconds, *errors])
    header = ["function", "CPU s", "fANOVA s", "ratio", "error", "fANOVA, total", "fANOVA, first"]
    print_table(header, rows)
    if everything:
        tables = (rng.random((count, SIZE)) for count in (100, 5_000, 50_000, 500_000))
        print_table(
            ["rows", "CPU s"], [[len(x), timed(ours, x, ishigami(x)[0])[1]] for x in tables]
        )


if __name__ == "__main__":
    main()
