"""Steps and the recommendation when repeats differ.

The centre is the model's best, not the luckiest sample. The region stays wide: in a small one
the noise would hide the cost's shape, so a bad result is no reason to shrink it.
"""

from __future__ import annotations

import numpy as np

from ...history import History, best_index
from ..base import Estimate, Memo
from ..feasibility import compressed
from .local import LocalModel
from .subproblem import PENALTY
from .trust import TrustStep, stretch
from .wide import scouting_step

# The radius starts at the sum of these, and the second part halves every 3 d results.
_RADIUS, _EARLY_RADIUS = 0.12, 0.2
# In standard deviations: optimism of a step, and pessimism and margin of a recommendation.
_DARING, _DOUBT, _MARGIN = 3.0, 0.7, 1.0
_SCOUT_EVERY = 16


def noisy_step(history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
    if history.number % _SCOUT_EVERY == 0:
        return scouting_step(history, memo, rng)
    # A model of the signal only exploits, so it takes turns with one of the cost.
    model = _recentred(history, memo, use_signal=history.number % 2 == 1)
    radius = _RADIUS + _EARLY_RADIUS * 0.5 ** (len(history.costs) / (3 * history.dimension))
    return TrustStep(model, radius * stretch(history), rng, daring=_DARING).move().point


def estimate_best(history: History, rng: np.random.Generator) -> Estimate:
    """The best point of a model of the results, of which at least one lies inside the space."""
    assert history.best is not None
    costs, point = history.costs, history.points[history.best]
    if (history.points == point).all():
        unit = np.abs(costs).max() or 1.0
        spread = np.std(costs / unit, ddof=1) * unit if len(costs) > 1 else np.inf
        limits = history.constraints.mean(axis=0)
        return Estimate(point, float(costs.mean()), float(spread / np.sqrt(len(costs))), limits)
    memo: Memo = {}
    for _ in range(4):  # The centre and the hyperparameters settle together.
        model = _recentred(history, memo, use_signal=False)
    step = TrustStep(model, _RADIUS * stretch(history), rng, daring=-_DOUBT, caution=_MARGIN)
    enough = len(costs) > history.dimension + 1
    offset = step.best_offset() if enough else np.zeros(history.dimension)
    (mean,), (spread,) = model.gp.predict(offset[None])
    spread = np.hypot(spread, model.gp.level_spread(offset[None])[0])
    stderr = float(model.warp.steepness(mean) * spread) * _surprise(model) if enough else np.inf
    cost = float(model.warp.inverse(mean))
    return Estimate(model.frame.cube(offset), cost, stderr, _constraints_at(model, offset))


def _recentred(history: History, memo: Memo, *, use_signal: bool) -> LocalModel:
    """The model around the remembered centre, which then moves to the model's best result."""
    centre = history.rows([memo["centre"]])[0] if "centre" in memo else history.best
    model = LocalModel(history, centre, memo.setdefault("model", {}), use_signal=use_signal)
    scores = model.promise(model.points, -_DOUBT) + PENALTY * model.misses(model.points, 0.0)
    index = best_index(scores, np.empty((len(scores), 0)), history.inside[model.rows])
    memo["centre"] = int(history.numbers[model.rows[index]])
    return model


def _surprise(model: LocalModel) -> float:
    """How much more the nearer results scatter than the model says. The warp hides far noise."""
    gp, count = model.gp, len(model.rows)
    squares = (gp.leave_one_out() * gp.weights)[: count // 2 + 1] / gp.scale**2
    # The second factor is Student's, as the variance is itself an estimate.
    return float(
        np.sqrt(max(squares.mean(), 1.0) * count / max(count - model.history.dimension - 3, 1))
    )


def _constraints_at(model: LocalModel, offset: np.ndarray) -> np.ndarray:
    """The constraints that are expected here, in the user's units and within the range seen."""
    seen = model.history.constraints[model.rows]
    expected = seen[0].copy()
    if model.constraints is not None:
        for column, values in enumerate(seen[model.constrained].T):
            if not np.isnan(values).any():
                squeezed = compressed(values[:, None])[:, 0]
                mean = model.constraints.with_values(squeezed).mean(offset[None])[0]
                pairs = np.sort(np.append(squeezed, 0)), np.sort(np.append(values, 0))
                expected[column] = np.clip(np.interp(mean, *pairs), values.min(), values.max())
    return expected
