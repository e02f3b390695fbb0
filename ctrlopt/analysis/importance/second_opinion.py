"""Two kernels on the same few trials: the better one answers, and the other checks it.

A GP's posterior takes its kernel for granted. From a search's few trials, an RBF kernel is often
sure that a parameter is idle, or of a slanted valley that it cannot follow, and a bowl is sure of
nearly everything. Where the two give the same Sobol indices, both are seldom wrong.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .kriging import RegionKriging, TransformedKriging
from .measures import rough_sobol_index
from .transform import CostTransform

# The other kernel counts in full until its rms error is this many times the better one's. Beyond
# that the trials begin to refute it, and it counts in proportion.
_RIVAL_ERROR_FACTOR = 4.0


class Opinion(NamedTuple):
    """The model that answers, and by how much the other's Sobol indices (parameters,) differ."""

    model: RegionKriging
    disagreement: np.ndarray


def better_of(
    first: RegionKriging,
    second: RegionKriging,
    costs: np.ndarray,
    weights: np.ndarray,
    scale: CostTransform,
    seed: int,
) -> Opinion:
    """The model with the lower leave-one-out error on trials with these costs and weights (n,)."""

    def rms_error(model: RegionKriging) -> float:
        predicted = scale.forward(model.left_out_costs())
        rows = slice(len(predicted))
        return math.sqrt(weights[rows] @ (predicted - scale.forward(costs[rows])) ** 2)

    def sobol(model: RegionKriging) -> np.ndarray:
        return rough_sobol_index(model.region, TransformedKriging(model, scale), seed)

    errors = np.array([rms_error(first), rms_error(second)])
    credibility = min(_RIVAL_ERROR_FACTOR * errors.min() / (errors.max() or 1.0), 1.0)
    disagreement = credibility * np.abs(sobol(first) - sobol(second))
    return Opinion((first, second)[errors.argmin()], disagreement)
