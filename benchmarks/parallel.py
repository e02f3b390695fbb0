"""Eight workers against one, on an objective that sleeps for about a second.

python -m benchmarks.parallel [--seeds 1] [--method auto]

Wall times are those of the whole call, the start of local workers included. The Dask cluster is
up beforehand. A serial run would only wait, so it runs without the sleeps, which are then added.
"""

from __future__ import annotations

import argparse
import statistics
import time
from functools import partial
from typing import Any

import numpy as np

import ctrlopt as co
from ctrlopt.cli.console import print_table

WORKERS = 8
BUDGET = 96
SPACE = [(-5.0, 5.0)] * 5
# 0.01 % of the mean cost over the space.
TARGET = 0.0143


def duration(x: np.ndarray) -> float:
    """From 0.75 to 1.25 s, unrelated to the cost."""
    return 0.75 + 0.5 * float(1e3 * np.abs(x).sum() % 1)


def valley(x: np.ndarray, *, sleep: bool) -> float:
    if sleep:
        time.sleep(duration(x))
    along = np.cumsum(x - np.linspace(-1, 1, len(x)))
    return float(np.sum(along**2 + 2 * (1 - np.cos(along))))


def timed(parallel: dict[str, Any], **options: Any) -> tuple[float, co.Result]:
    start = time.perf_counter()
    objective = partial(valley, sleep=bool(parallel))
    result = co.minimize(objective, SPACE, progress=False, **parallel, **options)
    seconds = time.perf_counter() - start
    return seconds + (0 if parallel else sum(map(duration, result.trials.codes))), result


def main() -> None:
    from distributed import Client

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="for the time to the target")
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    co.minimize(partial(valley, sleep=False), SPACE, budget=20, method=options.method)  # Warm-up.
    rates, arrivals = {}, {}

    def measure(name: str, **parallel: Any) -> None:
        rates[name] = BUDGET / timed(parallel, budget=BUDGET, method=options.method, seed=0)[0]
        runs = [
            timed(parallel, budget=400, method=options.method, target=TARGET, seed=seed)
            for seed in range(options.seeds)
        ]
        arrivals[name] = (
            statistics.median(seconds for seconds, _ in runs),
            statistics.median(result.nfev for _, result in runs),
            f"{sum(result.fun <= TARGET for _, result in runs)} of {len(runs)}",
        )

    measure("serial")
    measure("local", workers=WORKERS)
    cluster = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=WORKERS, **cluster) as client:
        measure("Dask", executor=client.get_executor())
    rows = [[name, rate, rate / rates["serial"]] for name, rate in rates.items()]
    print_table(["", "trials a second", "times serial"], rows, f"{BUDGET} trials")
    rows = [[name, *row, row[0] / arrivals["serial"][0]] for name, row in arrivals.items()]
    print_table(["", "seconds", "trials", "reached", "of serial"], rows, "To the target, median")


if __name__ == "__main__":
    main()
