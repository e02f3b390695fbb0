"""Which combinations of parameters are stiff, and which are free.

They are the eigenvectors of C = E[∇f ∇fᵀ], for a surrogate f and uniform points of the region, in
its local coordinates: the *active subspace* of f. An eigenvalue is the mean squared gradient along
its eigenvector.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import format_list
from ctrlopt.core.parameters import Choice
from ctrlopt.surrogates.base import Model

from .region import Region

# The first column of the table. The others are the parameters, whose names may be anything.
STIFFNESS = "stiffness share"

# --- Constants of the directions ---
_POINTS = 256
# The step of the central differences, in widths of the region. A wide one passes over ripples.
_STEP = 0.05
# A parameter with less than this share of the squared gradient is idle, and joins no combination.
_IDLE_SHARE = 0.01
# A parameter is named in a combination if its weight is at least this share of the largest.
_NAMED_WEIGHT = 0.4
# Eigenvectors with about equal eigenvalues are arbitrary. The stiffest must lead by this factor.
_STIFF_LEAD = 3.0
# A combination is free if each of its parameters alone would be this many times as stiff.
_FREE_FACTOR = 5.0


def principal_directions(region: Region, model: Model, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each direction, the stiffest first: its share of trace C, and its unit vector."""
    box = region.box
    kinds = region.space.parameters
    names = [name for name, kind in kinds.items() if kind.width and not isinstance(kind, Choice)]
    if not names:
        return pd.DataFrame()
    points = region.spread(rng.random((_POINTS, box.dimension)))
    steps = _STEP * np.diag(region.size)[[box.axes[name].start for name in names]]
    gradients = np.array([model.mean(points + step) - model.mean(points - step) for step in steps])
    products = gradients @ gradients.T
    products /= products.trace() or 1.0
    active = products.diagonal() >= _IDLE_SHARE
    products = np.where(np.outer(active, active), products, np.diag(products.diagonal()))
    shares, vectors = np.linalg.eigh(products)
    largest_weights = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(names))]
    table = np.column_stack([shares.clip(0), (vectors * np.sign(largest_weights)).T])
    return pd.DataFrame(table[::-1], columns=[STIFFNESS, *names]).rename_axis("direction")


def direction_sentences(directions: pd.DataFrame, *, is_accurate: bool) -> list[str]:
    """The stiffest combination and the freest, if they stand out and are more than a parameter.

    Args:
        is_accurate: Of the surrogate. A rough one's freest direction is that of its own errors.
    """
    if len(directions) < 2:
        return []
    shares = directions.iloc[:, 0].to_numpy()
    vectors = directions.iloc[:, 1:]
    alone = shares @ vectors.to_numpy() ** 2
    sizes = vectors.abs().to_numpy()
    named = sizes >= _NAMED_WEIGHT * sizes.max(axis=1, keepdims=True)
    combinations = np.flatnonzero(named.sum(axis=1) > 1)
    sentences = []
    if 0 in combinations and shares[0] >= _STIFF_LEAD * shares[1]:
        sentences.append(f"The stiffest combination is {_move(vectors.iloc[0][named[0]])}.")
    free = [row for row in combinations if _FREE_FACTOR * shares[row] < alone[named[row]].min()]
    if free and is_accurate:
        move = _move(vectors.iloc[free[-1]][named[free[-1]]])
        sentences.append(f"The freest combination is {move}, whose effects largely cancel.")
    return sentences


def _move(weights: pd.Series) -> str:
    """As in "raising kp while lowering ti"."""
    raised = format_list(list(weights.index[weights > 0]))
    lowered = format_list(list(weights.index[weights < 0]))
    return f"raising {raised} while lowering {lowered}" if lowered else f"raising {raised} together"
