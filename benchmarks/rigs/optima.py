"""Find each rig's best gains by differential evolution.

python -m benchmarks.rigs.optima [RIG ...]

It prints rows of optima.csv.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import differential_evolution

from .scoring import MS
from .sets import RIGS
from .simulator import SPAN, Gains, SimulatedRig

# Added to log IAE. Gains that miss a spec then rank behind all that meet them, by their miss.
_MISS_PENALTY = 100.0
# A larger Ms, or an unstable loop's, counts as this.
_LARGEST_MS = 1e3
# The search ends when the population's log IAE has this standard deviation.
_TOLERANCE = 1e-4


def recorded_optima() -> dict[str, float]:
    """The least IAE that meets the specs, by rig."""
    with Path(__file__).with_suffix(".csv").open() as file:
        return {row["rig"]: float(row["iae"]) for row in csv.DictReader(file)}


def best_gains(rig: SimulatedRig) -> Gains:
    def penalised_cost(log_factors: np.ndarray) -> float:
        truth = rig.truth(rig.scaled_gains(log_factors))
        miss = max(min(truth.ms, _LARGEST_MS) - MS, 0) + max(truth.overshoot - rig.overshoot, 0)
        return _MISS_PENALTY + np.log1p(miss) if miss else np.log(truth.iae)

    bounds = [(-np.log(SPAN), np.log(SPAN))] * len(rig.present)
    found = differential_evolution(
        penalised_cost, bounds, tol=0, atol=_TOLERANCE, polish=False, rng=0
    )
    if found.fun >= _MISS_PENALTY:
        raise ValueError("No gains within the bounds meet the specs.")
    return rig.scaled_gains(found.x)


def main() -> None:
    print("rig,iae,kc,ti,td")
    for name in sys.argv[1:] or RIGS:
        gains = best_gains(RIGS[name])
        cells = [f"{gains.get(gain, 0):.4g}" for gain in ("kc", "ti", "td")]
        print(name, f"{RIGS[name].truth(gains).iae:.5g}", *cells, sep=",", flush=True)


if __name__ == "__main__":
    main()
