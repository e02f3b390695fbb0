"""The best bandwidth on the true plant, by differential evolution. Nothing here uses ctrlopt.

The controller is that of `PID(n=10) * Notch() * LowPass()`, and the only limit is that on Ms.
"""

from __future__ import annotations

import json
import math
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution

from .plants import Axis

MS = 2.0
# Each run has 15 candidates for each of the seven parameters, in each generation.
_RUNS = (("best1bin", 250),) * 3 + (("randtobest1bin", 350), ("rand1bin", 500))
# A wide notch far below the resonance can serve as a lag, so further runs may put it there.
_WIDE_RUNS = (("best1bin", 300), ("best1bin", 300), ("rand1bin", 400))
# The lowest frequency of the notch in each kind of run, as a share of the first resonance.
_LOWEST_NOTCH = {_RUNS: 0.3, _WIDE_RUNS: 0.01}
_GRID = 500
# Arrays of so many values stay in the cache, which makes a generation twice as fast.
_BATCH = 7000
_CACHE = Path(tempfile.gettempdir()) / "ctrlopt-motion"


def controller(x: np.ndarray, omega: np.ndarray) -> np.ndarray:
    """Shape (candidates, frequencies), for columns of logarithms as `_bounds` lists them."""
    kp, integral, derivative, notch, depth, width, lowpass = np.exp(x)[:, :, None]
    s = 1j * omega
    pid = kp * (1 + integral / s + s / (derivative + s / 10))
    gap = notch**2 - omega**2
    damped = 2j * width * notch * omega
    return pid * (gap + depth * damped) / ((gap + damped) * (1 + (s / lowpass + 1.4) * s / lowpass))


def grid(axis: Axis, count: int) -> np.ndarray:
    first = axis.resonance
    parts = [first * np.geomspace(1e-6, 0.01, 20), first * np.geomspace(0.01, 30, count)]
    parts.append(first * np.geomspace(30, 1e3, 10))
    offsets = np.sinh(np.linspace(-3.5, 3.5, count // 5)) / 1.5
    parts += [w * np.exp(zeta * offsets) for w, zeta, _ in axis.modes]
    return np.unique(np.concatenate(parts))


def figures(L: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: whether it is stable, Ms, and where |S| first reaches -3 dB."""
    difference = 1 + L
    # With three integrators the phase starts at -270°, and a stable loop brings it back to 0.
    start = np.angle(difference[:, 0] * -1j) - 1.5 * math.pi
    end = start + np.angle(difference[:, 1:] * difference[:, :-1].conj()).sum(axis=1)
    distance = np.abs(difference)
    k = np.argmax(distance <= math.sqrt(2), axis=1).clip(1)
    rows = np.arange(len(L))
    before = np.log(distance[rows, k - 1] / math.sqrt(2))
    share = before / np.log(distance[rows, k - 1] / distance[rows, k])
    bandwidth = omega[k - 1] * (omega[k] / omega[k - 1]) ** share.clip(0, 1)
    return np.abs(end) < 1, 1 / distance.min(axis=1), bandwidth


def _bounds(axis: Axis, lowest_notch: float) -> np.ndarray:
    """kp, 1 / ti, 1 / td, the notch's frequency, depth and width, and the low-pass's frequency."""
    first = axis.resonance
    ranges = [
        np.array([1e-3, 10]) * axis.mass * first**2,
        np.array([1e-4, 1]) * first,
        np.array([0.01, 10]) * first,
        np.array([lowest_notch, 10]) * first,
        [0.01, 1],
        [0.02, 2],
        np.array([0.3, 100]) * first,
    ]
    return np.log(ranges)


def _costs(x: np.ndarray, omega: np.ndarray, G: np.ndarray) -> np.ndarray:
    """-log bandwidth, with penalties that lead towards the limit."""
    batches = np.array_split(x, math.ceil(x.shape[1] * len(omega) / _BATCH), axis=1)
    found = [figures(controller(batch, omega) * G, omega) for batch in batches]
    stable, ms, bandwidth = np.concatenate(found, axis=1)
    penalised = 10 * np.log(np.maximum(ms / MS, 1)) - np.log(bandwidth)
    return np.where(stable, penalised, 100 + np.log(bandwidth))


def _run(
    axis: Axis, strategy: str, generations: int, lowest_notch: float, seed: int
) -> dict[str, Any]:
    """The result on a fine grid, and after how many candidates each better bandwidth came."""
    omega = grid(axis, _GRID)
    G = axis.at(omega)
    progress = [(0, 0.0)]

    def costs(x: np.ndarray) -> np.ndarray:
        found = _costs(x, omega, G)
        tried, best = progress[-1]
        progress.append((tried + len(found), max(best, math.exp(-found.min()))))
        return found

    best = differential_evolution(
        costs,
        _bounds(axis, lowest_notch),
        strategy=strategy,
        maxiter=generations,
        recombination=0.9,
        tol=0,
        atol=2e-4,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=seed,
    ).x
    fine = grid(axis, 30 * _GRID)
    stable, ms, bandwidth = figures(controller(best[:, None], fine) * axis.at(fine), fine)
    found = {"bandwidth": bandwidth.item() * stable.item(), "ms": ms.item()}
    return found | {"x": np.exp(best).tolist(), "progress": progress}


def runs(axis: Axis) -> list[dict[str, Any]]:
    return _cached(axis, _RUNS) + _cached(axis, _WIDE_RUNS)


def _cached(axis: Axis, plan: tuple[tuple[str, int], ...]) -> list[dict[str, Any]]:
    """The results of these runs, which are kept in the temporary folder."""
    path = _CACHE / f"{axis.seed}-{zlib.crc32(repr((axis, plan, MS)).encode()):08x}.json"
    if not path.exists():
        found = [_run(axis, *each, _LOWEST_NOTCH[plan], seed) for seed, each in enumerate(plan)]
        _CACHE.mkdir(exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def best_bandwidth(axis: Axis) -> float:
    return max(run["bandwidth"] for run in runs(axis))


def seconds_to_reach(axis: Axis, bandwidth: float, frequencies: int) -> float:
    """The CPU time of the runs in their order until one gets there, on so many frequencies.

    If none does, it is that of them all.
    """
    candidates = 0
    for run in runs(axis):
        reached = [tried for tried, best in run["progress"] if best >= bandwidth]
        candidates += reached[0] if reached else run["progress"][-1][0]
        if reached:
            break
    omega = np.geomspace(axis.resonance / 100, 20 * axis.resonance, frequencies)
    G = axis.at(omega)
    generation = np.random.default_rng(0).uniform(*_bounds(axis, 1).T, (105, 7)).T
    started = time.process_time()
    for _ in range(5):
        _costs(generation, omega, G)
    return candidates * (time.process_time() - started) / (5 * generation.shape[1])
