"""Steps that look across the whole space: for other basins, and on costs made of plateaus."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from ...history import History, violation
from ...surrogates.kernels import Matern
from ...surrogates.process import GaussianProcess, believing
from ..acquisitions import ConfidenceBound
from ..base import Memo
from ..feasibility import Feasibility
from ..step import acquisition_score, context_of
from ..subset import merit, modelled_rows
from .local import K


def has_steps(history: History) -> bool:
    """Whether distinct points cost exactly the same, on several levels and lately."""
    costs, points = history.costs[-200:], history.points[-200:, ~history.space.discrete]
    order = np.argsort(costs, kind="stable")
    ties = np.flatnonzero(costs[order[1:]] == costs[order[:-1]])
    first, second = order[ties], order[ties + 1]
    apart = np.abs(points[first] - points[second]).max(axis=1, initial=0) > 1e-3
    if not apart.any() or second[apart].max() < len(costs) - K["recent"]:
        return False
    return len(set(costs[first[apart]].tolist())) >= K["levels"]


def wide_step(
    history: History, memo: Memo, rng: np.random.Generator, *, around: np.ndarray | None
) -> np.ndarray:
    """An optimistic point on a GP of the costs' ranks, anywhere or loosely `around` a point."""
    context, ranks = context_of(history, memo, rng), merit(history)
    rows = modelled_rows(history.points, ranks, 150)
    if around is None:
        rows = _thinned(history.points, rows[np.argsort(ranks[rows], kind="stable")])
    points, costs = history.points[rows], history.costs[rows]
    # How bad the bad points are says nothing of where the good ones lie.
    ordered = np.sort(costs)
    values = (np.searchsorted(ordered, costs) + np.searchsorted(ordered, costs, "right")) / len(rows)
    values = np.minimum(values, max(2 * (K["top"] if around is not None else K["gtop"]), values.min() + 0.1))
    gp = GaussianProcess(Matern()).fit(points, values, context.part("wide"))
    gp = believing(gp, np.vstack([history.failed, history.pending])[-40:], values.min())
    shape = (K["nc"], history.dimension)
    if around is None:
        candidates = rng.uniform(-K["edge"], 1 + K["edge"], shape)
    elif rng.random() < K["elite"]:
        feasible = np.lexsort([costs, violation(history.constraints[rows])])
        elite = points[feasible[: history.dimension + 3]] - around
        candidates = around + rng.standard_normal((shape[0], len(elite))) @ elite * K["es"] / len(elite) ** 0.5
    else:
        candidates = around + K["wr"] * rng.standard_normal(shape)
    candidates = history.space.snap(candidates)
    daring = K["gacq"] if around is None else K["acq"]
    scores = acquisition_score(ConfidenceBound(daring), gp, 0.0).values(candidates) / gp.scale
    if feasibility := Feasibility.of(history, context.part("feasibility")):
        scores += feasibility.log_probability(candidates)
    ranked = candidates[np.argsort(-scores, kind="stable")]
    return next((point for point in ranked if history.is_new(point)), ranked[0])


def _thinned(points: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Without the rows next to a better one: a local search's crowd would dominate the model."""
    close = cdist(points[ranked], points[ranked]) < K["thin"]
    kept = ~np.tril(close, -1).any(axis=1)
    return np.sort(ranked[kept] if kept.sum() > 2 else ranked)
