"""Importance for 1,000 trials of 10 parameters: time and error, beside Optuna's fANOVA.

Each method's figures, and the truth, are scaled to sum to 1. The error is the sum of the absolute
differences. fANOVA estimates first-order indices, so it is scored against those and against the
total ones. Run `python -m benchmarks.importance.uniform`;
`--all` adds two functions and larger tables.
"""

import argparse
import time
import warnings
from typing import NamedTuple

import numpy as np
import optuna

import ctrlopt as co
from ctrlopt.cli.console import print_table

TRIALS = 1_000
DIMENSION = 10
TABLE_SIZES = (100, 5_000, 50_000, 500_000)


class KnownAnswer(NamedTuple):
    """A function's values at some points, and each input's variances up to a common factor."""

    values: np.ndarray
    first_order: np.ndarray
    total: np.ndarray


def ishigami(points):
    """sin x + a sin² y + b z⁴ sin x on [-π, π]³, and seven dummy inputs."""
    a = 7
    b = 0.1
    x, y, z = (2 * np.pi * (points[:, :3] - 0.5)).T
    values = np.sin(x) + a * np.sin(y) ** 2 + b * z**4 * np.sin(x)
    first_order = np.zeros(DIMENSION)
    first_order[0] = (1 + b * np.pi**4 / 5) ** 2 / 2
    first_order[1] = a**2 / 8
    interaction_of_x_and_z = b**2 * np.pi**8 * 8 / 225
    total = first_order.copy()
    total[[0, 2]] += interaction_of_x_and_z
    return KnownAnswer(values, first_order, total)


def sobol_g(points):
    """Π (|4 x_i - 2| + a_i) / (1 + a_i): a product with a kink in every input."""
    a = np.array([0, 1, 2, 4.5, 9, 20, 99, 99, 99, 99])
    values = np.prod((np.abs(4 * points - 2) + a) / (1 + a), axis=1)
    first_order = 1 / (3 * (1 + a) ** 2)
    total = first_order * np.prod(1 + first_order) / (1 + first_order)
    return KnownAnswer(values, first_order, total)


def noisy_waves(points):
    """A sum of cosines under noise. It has no interactions, so both kinds of index agree."""
    amplitudes = np.linspace(1, 0.1, DIMENSION)
    noise = np.random.default_rng(1).normal(0, 0.3, len(points))
    values = np.cos(2 * np.pi * points) @ amplitudes + noise
    return KnownAnswer(values, amplitudes**2, amplitudes**2)


def ours(points, values):
    return co.importance((points, values), [(0, 1)] * DIMENSION).table["sobol"].to_numpy()


def fanova(points, values):
    box = {f"x{i}": optuna.distributions.FloatDistribution(0, 1) for i in range(DIMENSION)}
    study = optuna.create_study()
    for point, value in zip(points, values, strict=True):
        params = dict(zip(box, point, strict=True))
        study.add_trial(optuna.trial.create_trial(params=params, distributions=box, value=value))
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0)
        importances = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return np.array([importances[name] for name in box])


def timed(method, points, values):
    """The method's importances, and its CPU seconds."""
    start = time.process_time()
    importances = method(points, values)
    return importances, time.process_time() - start


def error(importances, truth):
    return np.abs(importances / importances.sum() - truth / truth.sum()).sum()


def print_accuracy(functions, points):
    header = ["function", "CPU s", "fANOVA s", "ratio", "error", "fANOVA, total", "fANOVA, first"]
    rows = []
    for function in functions:
        known = function(points)
        our_indices, our_seconds = timed(ours, points, known.values)
        their_indices, their_seconds = timed(fanova, points, known.values)
        times = [our_seconds, their_seconds, their_seconds / our_seconds]
        errors = [
            error(our_indices, known.total),
            error(their_indices, known.total),
            error(their_indices, known.first_order),
        ]
        rows.append([function.__name__, *times, *errors])
    print_table(header, rows)


def print_scaling(rng):
    rows = []
    for size in TABLE_SIZES:
        points = rng.random((size, DIMENSION))
        _, seconds = timed(ours, points, ishigami(points).values)
        rows.append([size, seconds])
    print_table(["rows", "CPU s"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rng = np.random.default_rng(0)
    points = rng.random((TRIALS, DIMENSION))
    for method in (ours, fanova):  # A small run first, so that imports are not timed.
        method(points[:20], points[:20, 0])
    if arguments.all:
        print_accuracy([ishigami, sobol_g, noisy_waves], points)
        print_scaling(rng)
    else:
        print_accuracy([ishigami], points)


if __name__ == "__main__":
    main()
