"""Tune drawn axes from noisy responses, and judge each design on the true plant.

    python -m benchmarks.motion [FIRST_SEED [COUNT]]

Seeds below 200 are for development, and the reported ones start at 200.
"""

from __future__ import annotations

import sys
import time

import control
import numpy as np

from ctrlopt.tuning import PID, Bandwidth, Design, LowPass, Ms, Notch, tune

from . import yardstick
from .plants import FREQUENCIES, Axis, drawn_axis

_FINE_GRID = 20_000


def tuned(axis: Axis) -> Design:
    series = PID(n=10) * Notch() * LowPass()
    return tune(control.frd(*axis.measured()), series, -Bandwidth(), [Ms() <= yardstick.MS])


def compared(axis: Axis) -> dict[str, float]:
    started = time.process_time()
    design = tuned(axis)
    passed = design.success
    seconds = time.process_time() - started
    omega = yardstick.grid(axis, _FINE_GRID)
    loop = design.controller(1j * omega) * axis.at(omega)
    stable, ms, bandwidth = (each.item() for each in yardstick.figures(loop[None], omega))
    return {
        "passed": passed,
        "stable": stable,
        "Ms": ms,
        "share": bandwidth / yardstick.best_bandwidth(axis),
        "seconds": seconds,
        "speed-up": yardstick.seconds_to_reach(axis, bandwidth, FREQUENCIES) / seconds,
    }


def main(first: int = 200, count: int = 24) -> None:
    tuned(drawn_axis(0))  # This loads the compiled code.
    rows = []
    for seed in range(first, first + count):
        axis = drawn_axis(seed)
        rows.append(compared(axis))
        kind = "collocated" if axis.is_collocated else "non-collocated"
        figures = "  ".join(f"{name} {value:.4g}" for name, value in rows[-1].items())
        print(f"{seed:4} {kind:15} {figures}", flush=True)
    for name in rows[0]:
        least, median, most = np.quantile([float(row[name]) for row in rows], [0, 0.5, 1])
        print(f"{name:9} least {least:.4g}, median {median:.4g}, most {most:.4g}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
