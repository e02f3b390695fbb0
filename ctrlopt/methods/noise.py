"""The best point of a noisy study: a model's, since the lowest sample is mostly luck."""

from __future__ import annotations

import numpy as np

from ..history import History, best_index
from ..surrogates.evidence import KNEE, NOISY, Evidence
from ..surrogates.kernels import Matern
from .base import Estimate


def estimate_best(history: History, rng: np.random.Generator) -> Estimate:
    rows = np.arange(len(history.costs))[-300:]
    points = history.points[rows]
    fit = Evidence(Matern(), points, history.costs[rows], nugget=NOISY, knee=KNEE).fit()
    mean, spread = fit.gp.predict(points)
    best = best_index(mean + spread, history.constraints[rows], history.inside[rows])
    assert fit.warp is not None and best is not None
    cost, stderr = fit.warp.inverse(mean[best]), fit.warp.steepness(mean[best]) * spread[best]
    return Estimate(points[best], float(cost), float(stderr), history.constraints[rows][best])
