"""The two measures of Stork and others, "Surrogate-Assisted Learning of Neural Networks".

As in the paper, both models get the raw costs of all the trials, however those cluster.
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from ctrlopt.analysis.axes import thinned
from ctrlopt.core.space import Space
from ctrlopt.surrogates.base import Context
from ctrlopt.surrogates.evidence import FREE, Evidence
from ctrlopt.surrogates.forest import Forest
from ctrlopt.surrogates.kriging import Kriging
from ctrlopt.surrogates.warp import safe_unit
from ctrlopt.threads import one_blas_thread

from .evaluations import Evaluations
from .kriging import theta_by_parameter

# The size of the paper's largest studies. Of more trials, evenly spaced ones are taken.
_MAX_TRIALS = 1_000
# Kriging's likelihood holds a number for each axis and pair of trials. This many take about 0.5 GB.
_MAX_PAIRS_TIMES_AXES = 12_000_000
# With fewer trials than this, some trees have none out of bag.
_MIN_TRIALS = 10
# Of the likelihood. There are two hyperparameters for each axis, and no prior to guide them.
_EVALUATIONS = 80


def stork_measures(data: Evaluations, seed: int) -> pd.DataFrame:
    """See `Importance.paper`."""
    space = data.space
    most = min(_MAX_TRIALS, math.isqrt(2 * _MAX_PAIRS_TIMES_AXES // max(space.dimension, 1)))
    rows = thinned(np.flatnonzero(data.inside), most + 1)
    points = data.points[rows]
    costs = data.costs[rows]
    if len(rows) < _MIN_TRIALS or costs.min() == costs.max():
        raise ValueError(f"The paper's measures need {_MIN_TRIALS} trials whose costs differ.")
    unit = safe_unit(costs)
    excess = costs / unit - costs.min() / unit
    values = excess / excess.max()
    increases = _out_of_bag_increases(space, points, values, np.random.default_rng(seed))
    stderr = increases.std(axis=0) / math.sqrt(len(increases))
    kernel = Kriging(priors=False)
    with one_blas_thread():
        params = (
            Evidence(kernel, points, values, nugget=FREE).fit(evaluations=_EVALUATIONS).gp.params
        )
    powers = kernel.powers(params)
    with np.errstate(over="ignore"):
        mse_increase = increases.mean(axis=0) * (excess.max() * unit) ** 2
    columns = {
        "mse_increase": mse_increase,
        "forest": increases.mean(axis=0) / np.where(stderr > 0, stderr, np.inf),
        "theta": theta_by_parameter(space, kernel.theta(params)),
        "power": [
            powers[axes].mean() if len(powers[axes]) else np.nan for axes in space.axes.values()
        ],
    }
    return pd.DataFrame(columns, pd.Index(space.names, name="parameter"))


def _out_of_bag_increases(
    space: Space, points: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shape (trees, parameters): Breiman's permutation importance, tree by tree.

    It is the increase in a tree's mean squared error on the trials that its bootstrap sample
    lacks, when one parameter's values are shuffled among those.
    """
    forest = Forest.paper().fit(points, values, Context(rng))
    increases = []
    for tree, draws in zip(forest.trees, forest.draws, strict=True):
        unseen = draws == 0
        if not unseen.any():
            continue
        variants = np.tile(points[unseen].astype(np.float32), (len(space.names) + 1, 1, 1))
        for shuffled, axes in zip(variants[1:], space.axes.values(), strict=True):
            shuffled[:, axes] = rng.permutation(shuffled[:, axes])
        predictions = tree.tree_.predict(variants.reshape(-1, space.dimension))
        errors = ((predictions.reshape(len(variants), -1) - values[unseen]) ** 2).mean(axis=1)
        increases.append(errors[1:] - errors[0])
    return np.array(increases)
