"""The S-Ring simulator against a plain C loop, and the exact solver's time.

python -m benchmarks.sring_speed [--full]      needs a C compiler, `cc`
"""

import argparse
import ctypes
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from joblib import cpu_count

from ctrlopt.cli.console import print_table
from sring import MLP, Ring, hotel
from sring.states import count_states, pack

POLICIES = 512


def compile_baseline(folder: str) -> Callable[..., float]:
    source, library = Path(__file__).with_name("baseline.c"), f"{folder}/baseline.so"
    flags = ["-O3", "-march=native", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    function, c = ctypes.CDLL(library).ring_cost, ctypes
    function.argtypes = [c.c_void_p, c.c_int, c.c_int, c.c_uint64, c.c_void_p, c.c_long]
    function.restype = c.c_double
    return function


def best_seconds(
    *jobs: Callable[[], object], rounds: int = 9, clock: Callable[[], float] = time.process_time
) -> np.ndarray:
    """The jobs take turns, so that a busy spell of the machine hits all of them."""
    times = np.empty((rounds, len(jobs)))
    for turn, job in np.ndindex(times.shape):
        start = clock()
        jobs[job]()
        times[turn, job] = clock() - start
    return times.min(axis=0)


def against_c(baseline: Callable[..., float], ring: Ring, kind: str) -> list[object]:
    weights = np.random.default_rng(1).uniform(-1, 1, (20 * POLICIES, 2 * ring.sites))
    if kind == "good":
        weights = weights[np.argsort(ring.cost(weights))]
    weights = np.round(2 * weights[:POLICIES]) if kind == "integer" else weights[:POLICIES]
    arrivals = ring.arrivals
    day = (ring.sites, ring.cars, int(pack(ring.customers)), arrivals.ctypes.data, ring.steps)
    addresses = [row.ctypes.data for row in weights]
    jobs = (
        lambda: [baseline(address, *day) for address in addresses],
        lambda: [ring.cost(row) for row in weights],
        lambda: ring.cost(weights, threads=1),
    )
    for job in jobs[1:]:
        np.testing.assert_array_equal(job(), jobs[0]())
    c, single, batch = best_seconds(*jobs) / POLICIES * 1e6
    figures = (c, single, c / single, batch, c / batch)
    return [f"{ring.sites}, {ring.cars}", kind, *(f"{figure:.1f}" for figure in figures)]


def other_paths() -> list[tuple[str, float]]:
    ring, large, building = Ring(), Ring(200, 20), hotel()
    draw = partial(np.random.default_rng(2).uniform, -1, 1)
    table, fresh = ring.optimal_policy(), ring.problem(fresh=True)
    jobs = {
        "MLP, 4 hidden units": partial(ring.cost, MLP(draw(53), hidden=4)),
        "decision table": partial(ring.cost, table),
        "Python function": partial(ring.cost, lambda cars, customers: not cars[-1]),
        "perceptron on a fresh day": partial(fresh, draw(12)),
        "hotel, 18 weights": partial(building.cost, draw(18)),
        "200 sites, 20 cars": partial(large.cost, draw(400)),
    }
    return list(zip(jobs, np.round(1e6 * best_seconds(*jobs.values())), strict=True))


def long_day(steps: int) -> tuple[str, float, float]:
    tracemalloc.start()
    seconds = best_seconds(lambda: Ring(steps=steps).cost("balance"), rounds=1)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{steps:,}", seconds, peak / 1e6


def exact(sites: int, cars: int) -> list[object]:
    ring = Ring(sites, cars)
    seconds = best_seconds(lambda: ring.exact_cost("balance"), ring.optimal_policy, rounds=1)
    return [f"{sites}, {cars}", f"{count_states(sites, cars):,}", *seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="add the largest exact rings")
    full = parser.parse_args().full

    cases = [(6, 2, "random"), (6, 2, "good"), (6, 2, "integer"), (8, 2, "random")]
    cases += [(10, 2, "random"), (30, 1, "random"), (30, 4, "random"), (30, 4, "good")]
    cases += [(30, 4, "integer"), (30, 15, "random"), (30, 28, "random"), (60, 8, "random")]
    with tempfile.TemporaryDirectory() as folder:
        baseline = compile_baseline(folder)
        rows = [against_c(baseline, Ring(sites, cars), kind) for sites, cars, kind in cases]
    header = ["sites, cars", "weights", "C", "single", "C / single", "batch", "C / batch"]
    print_table(header, rows, "CPU µs for a day of 10,000 steps, on one core")
    print_table(["policy", "µs"], other_paths(), "Other paths")

    weights = np.random.default_rng(3).uniform(-1, 1, (100_000, 12))
    threads = sorted({1, 2, cpu_count()})
    jobs = [partial(Ring().cost, weights, threads=count) for count in threads]
    seconds = best_seconds(*jobs, clock=time.perf_counter)
    rows = zip(threads, seconds, seconds[0] / seconds, strict=True)
    print_table(["threads", "seconds", "speed-up"], rows, "100,000 policies")

    print_table(["steps", "seconds", "peak MB"], map(long_day, (10**8, 10**9)), "Long days")

    exact(4, 2)  # Imports and compilation do not count.
    rings = [(6, 2), (8, 2), (10, 2), (12, 2), *[(12, 4), (14, 2)] * full]
    header = ["sites, cars", "states", "exact_cost", "optimal_policy"]
    print_table(header, [exact(*ring) for ring in rings], "Seconds for exact answers")


if __name__ == "__main__":
    main()
