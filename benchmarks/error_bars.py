"""How often the true cost of a noisy result lies within two of its standard errors.

python -m benchmarks.error_bars [--seeds 0:10] [--methods auto bo spo nnsgo random]
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import ctrlopt as co
from ctrlopt.cli.console import print_table

_BUDGET = 60
# The result is also read after this many trials, before any repeats.
_UNCONFIRMED_AT = 50
_NOISE_STD = 0.1
_CRASH_COST = 3.0

# Takes the offset from the optimum.
_Function = Callable[[np.ndarray], float]


class NoisyCost(NamedTuple):
    """A cost on the unit cube, with normal noise and perhaps a chance of a crash."""

    dimension: int
    smooth_part: _Function
    noise_factor: _Function = lambda z: 1.0
    crash_chance: _Function = lambda z: 0.0

    def mean(self, z: np.ndarray) -> float:
        return self.smooth_part(z) + _CRASH_COST * self.crash_chance(z)

    def sample(self, z: np.ndarray, rng: np.random.Generator) -> float:
        noise = _NOISE_STD * self.noise_factor(z) * rng.normal()
        return self.smooth_part(z) + noise + _CRASH_COST * (rng.random() < self.crash_chance(z))


COSTS = {
    "bowl": NoisyCost(3, lambda z: 5 * z @ z),
    "kink": NoisyCost(3, lambda z: 3 * np.abs(z).sum()),
    "largest error": NoisyCost(5, lambda z: 5 * np.abs(np.cumsum(z)).max()),
    "cliff": NoisyCost(2, lambda z: 2 * abs(z[0]) + 4 * z[1] ** 2 + 3 * (z[0] > 0.2 * z[1])),
    "stairs": NoisyCost(3, lambda z: 0.4 * np.ceil(12 * np.linalg.norm(z))),
    "uneven noise": NoisyCost(2, lambda z: 2 * np.abs(z).sum(), lambda z: np.exp(4 * z[0])),
    "crashes": NoisyCost(
        4, lambda z: 4 * z[1:] @ z[1:] - 2 * z[0], crash_chance=lambda z: expit(40 * z[0])
    ),
}


def run(name: str, method: str, seed: int) -> co.Study:
    cost = COSTS[name]
    rng = np.random.default_rng([seed, cost.dimension])
    study = co.Study(
        [(0, 1)] * cost.dimension, budget=_BUDGET, method=method, noisy=True, seed=seed
    )
    study.document = {"optimum": rng.uniform(0.2, 0.8, cost.dimension)}
    for _ in range(_BUDGET):
        trial = study.ask()
        study.tell(trial, cost.sample(trial.x - study.document["optimum"], rng))
    return study


def _judged(name: str, method: str, seed: int) -> list[dict[str, object]]:
    study = run(name, method, seed)
    confirmed = study.result()
    first_trials = confirmed.history[:_UNCONFIRMED_AT]
    unconfirmed = co.Study(study.space, data=first_trials, noisy=True, seed=seed).result()
    rows: list[dict[str, object]] = []
    for stage, result in (("confirmed", confirmed), ("unconfirmed", unconfirmed)):
        assert result.stderr is not None
        error = result.fun - COSTS[name].mean(result.x - study.document["optimum"])
        figures = {"holds": abs(error) <= 2 * result.stderr, "width": result.stderr / _NOISE_STD}
        rows.append({"cost": name, "method": method, "stage": stage, **figures})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:10")
    parser.add_argument("--methods", nargs="+", default=["auto", "bo", "spo", "nnsgo", "random"])
    arguments = parser.parse_args()
    seeds = range(*map(int, arguments.seeds.split(":")))
    with threadpool_limits(1):
        cases = itertools.product(COSTS, arguments.methods, seeds)
        table = pd.DataFrame([row for case in cases for row in _judged(*case)])
    for key in ("method", "cost"):
        shares = table.pivot_table("holds", key, "stage", aggfunc="mean")
        widths = table.pivot_table("width", key, "stage", aggfunc="median")
        headers = [key, *shares, *(f"{stage}: stderr / noise" for stage in widths)]
        print_table(headers, pd.concat([shares, widths], axis=1).round(2).itertuples())


if __name__ == "__main__":
    main()
