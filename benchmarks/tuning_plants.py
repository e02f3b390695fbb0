"""How near `tune` comes to known optima, and how its time grows with the job.

python -m benchmarks.tuning_plants [--seeds 10]
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Iterator
from typing import Any

import control as ct
import numpy as np
from threadpoolctl import threadpool_limits

from ctrlopt.cli.console import print_table
from ctrlopt.tuning import (
    IAE,
    IE,
    PI,
    PID,
    Decentralised,
    Ms,
    Mt,
    NonlinearPlant,
    Overshoot,
    Plant,
    Structure,
    tune,
)

s = ct.tf("s")
FOUR_LAGS = 1 / ((s + 1) * (1 + 0.2 * s) * (1 + 0.04 * s) * (1 + 0.008 * s))
UNSTABLE = 1 / ((s - 1) * (1 + 0.1 * s))
REFERENCES = {
    "three lags, PI": (1 / 0.3253, 1 / (s + 1) ** 3, PI(), IE("load"), [Ms() <= 1.4]),
    "integrating, PI": (1 / 0.04167, 1 / (s * (s + 1) ** 2), PI(), IE("load"), [Ms() <= 2]),
    "four lags, PI": (1 / 2.585, FOUR_LAGS, PI(), IE("load"), [Ms() <= 1.4]),
    "unstable, PI": (1 / 1.761, UNSTABLE, PI(), IE("load"), [Ms() <= 1.4, Mt() <= 1.4]),
    "three lags, ideal PID": (0.521, 1 / (s + 1) ** 3, PID(tf=0), IAE("load"), [Ms() <= 1.4]),
    "pure delay, PI": (1, Plant(s**0, 1), PI(), (IAE() + IAE("load")) / 3.22, [Ms() <= 1.59]),
    "lag and delay, PI": (
        1.23,
        Plant(1 / (8 * s + 1), 1),
        PI(),
        IAE() / 4.34 + IAE("load") / 2.26,
        [Ms() <= 1.59],
    ),
}


def references(seeds: int) -> None:
    rows = []
    for name, (optimum, *job) in REFERENCES.items():
        designs = [tune(*job, seed=seed, progress=False) for seed in range(seeds)]
        worst = max(design.cost for design in designs)
        met = f"{sum(design.success for design in designs)}/{seeds}"
        evaluations = np.median([design.evaluations for design in designs])
        rows.append((name, f"{100 * (worst / optimum - 1):+.2f}", met, evaluations))
    print_table(["", "worst gap, %", "specs met", "evaluations"], rows, "Reference optima")


def large_jobs() -> Iterator[tuple[str, tuple[Any, ...]]]:
    for order in (10, 100):
        rod = order**2 * (np.eye(order, k=1) + np.eye(order, k=-1) - 2 * np.eye(order))
        heated = ct.ss(rod, order**2 * np.eye(order, 1), np.eye(order)[[order // 2]], 0)
        yield f"Heated rod of order {order}, PID", (heated, PID())
    for size in (5, 50):
        corners = np.random.default_rng(0).uniform([1.5, 8, 1], [2.5, 12, 2], (size, 3))
        family = [Plant(ct.tf(gain, [lag, 1]), delay) for gain, lag, delay in corners]
        yield f"Family of {size} plants, PI", (family, PI())
    for size in (2, 4):
        pairs = [[(i, j) for j in range(size)] for i in range(size)]
        nums = [[[0.35 ** abs(i - j)] for i, j in row] for row in pairs]
        dens = [[[5 + i + 2 * j, 1] for i, j in row] for row in pairs]
        delays = [[1 + 0.7 * abs(i - j) for i, j in row] for row in pairs]
        loops = Decentralised(list(itertools.repeat(PI(), size)))
        yield f"{size}×{size} with dead times, PIs", (Plant(ct.tf(nums, dens), delays), loops)

    def tanks(x: np.ndarray, u: np.ndarray) -> list[np.ndarray]:
        return [(np.sqrt(x[1]) - np.sqrt(x[0])) / 4, (u[0] - np.sqrt(x[1])) / 6]

    plant = NonlinearPlant(tanks, [2, 5, 9], x0=[4, 4], delay=1)
    yield "Two tanks at three levels, PI", (plant, PI(limits=(0, 6)), None, [Overshoot() < 10])

    def notched(k: float, zero: float, depth: float) -> Any:
        return k * (s + zero) / s * (s**2 + depth * s + 25) / (s**2 + 7 * s + 25)

    structure = Structure(notched, {"k": (0.1, 10), "zero": (0.1, 10), "depth": (0.05, 5)})
    yield "Structure with a notch", (25 / ((s + 1) * (s**2 + 0.2 * s + 25)), structure)


def sizes() -> None:
    rows = []
    for name, job in large_jobs():
        start = time.process_time()
        design = tune(*job, progress=False)
        str(design)
        rows.append((name, time.process_time() - start, design.success, design.evaluations))
    print_table(["", "CPU seconds", "specs met", "evaluations"], rows, "Tuning and the table")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        references(arguments.seeds)
        sizes()


if __name__ == "__main__":
    main()
