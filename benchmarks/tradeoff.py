"""A trade-off of ten points against ten separate tunings, in CPU time on one core.

python -m benchmarks.tradeoff [WORD]
"""

from __future__ import annotations

import sys
import time
from typing import Any, NamedTuple

import control
import numpy as np

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Bandwidth,
    LowPass,
    Metric,
    Ms,
    NoiseGain,
    Notch,
    Overshoot,
    Plant,
    tradeoff,
    tune,
)

from .motion.plants import drawn_axis

_MS = np.linspace(1.2, 2.1, 10)
_REPEATS = 4


class Case(NamedTuple):
    plant: Any
    controller: Any
    cost: Metric
    against: Metric = Ms()
    limits: np.ndarray = _MS
    specs: tuple = ()


def cases() -> dict[str, Case]:
    s = control.tf("s")
    lag = Plant(1 / (8 * s + 1), delay=1)
    lags = Plant(1 / (s + 1) ** 4)
    integrator = Plant(1 / (s * (s + 1)), delay=0.3)
    load = IAE("load")
    both = IAE("setpoint") + load
    series = PID(n=10) * Notch() * LowPass()
    return {
        "PI, lag and dead time": Case(lag, PI(), load),
        "PI, four lags, overshoot": Case(lags, PI(), both, specs=(Overshoot() <= 10,)),
        "PI, integrator": Case(integrator, PI(), load),
        "PID, lag and dead time": Case(lag, PID(), load),
        "PID, four lags": Case(lags, PID(), both),
        "PID, against noise gain": Case(lags, PID(), load, NoiseGain(), np.geomspace(1.5, 50, 10)),
        **{
            f"series, measured axis {seed}": Case(
                control.frd(*drawn_axis(seed).measured()), series, -Bandwidth(), limits=_MS + 0.2
            )
            for seed in range(200, 208)
        },
    }


def along_the_curve(case: Case) -> np.ndarray:
    plant, controller, cost, against, limits, specs = case
    curve = tradeoff(plant, controller, cost, specs, against=against, limits=limits, progress=False)
    return curve.table["cost"].to_numpy()


def one_by_one(case: Case) -> np.ndarray:
    designs = (
        tune(*case[:3], [case.against <= limit, *case.specs], progress=False)
        for limit in case.limits
    )
    return np.array([design.cost if design.success else np.nan for design in designs])


def timed(function: Any, case: Case) -> tuple[np.ndarray, float]:
    """The costs, and the least time of some runs. The first may load compiled code."""
    seconds = []
    for _ in range(_REPEATS):
        started = time.process_time()
        costs = function(case)
        seconds.append(time.process_time() - started)
    return costs, min(seconds)


def main(word: str = "") -> None:
    print(f"{'':28} {'curve':>7} {'separate':>9} {'ratio':>6}  cost above the separate one's")
    for name, case in cases().items():
        if word in name:
            curve, curve_seconds = timed(along_the_curve, case)
            separate, separate_seconds = timed(one_by_one, case)
            gaps = 100 * (curve - separate) / np.abs(separate)
            times = f"{curve_seconds:6.2f}s {separate_seconds:8.2f}s"
            ratio = curve_seconds / separate_seconds
            spread = f"{gaps.min():+.2f} % to {gaps.max():+.2f} %"
            print(f"{name:28} {times} {ratio:6.2f}  {spread}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
