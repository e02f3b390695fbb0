"""Gaussian processes of the cost and the constraints near the best point.

Here a cluster of trials is welcome, so this is not the model that ranks the parameters. The cost
has two GPs, since each is at times too sure of itself: an RBF kernel across a slanted valley, and
a bowl where the axes differ much. A point is acceptable only if both say so.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ctrlopt.analysis.axes import thinned
from ctrlopt.methods.geometry import farthest_first, typical_size
from ctrlopt.surrogates.bowl import Bowl
from ctrlopt.surrogates.evidence import EXACT, KNEE, NOISY, Evidence, Fit
from ctrlopt.surrogates.gp import GP
from ctrlopt.surrogates.kernels import RBF
from ctrlopt.surrogates.warp import Warp

from .evaluations import Evaluations
from .kriging import MAX_BOWL_AXES, fit_from_two_starts, impurity_importance

# The cause of a range's end where trials fail.
FAILURES = "failures"

# --- Constants of the neighbourhood ---
# The smallest neighbourhood has this many trials for each of the d + 1 terms of a plane.
_TRIALS_PER_TERM = 6
# The sizes that compete, as multiples of the smallest. A fit costs n³, so there is a limit.
_SIZE_FACTORS = (1, 3, 9)
_MAX_SIZE = 240
# The unit of each axis, in rms offsets of the trials. That makes the neighbourhood about as wide
# as the unit cube, for which the kernel's prior is made.
_RMS_OFFSETS_PER_UNIT = 3
# In the distance from the best point, an idle axis keeps this share of the most active's weight.
_IDLE_AXIS_WEIGHT = 0.02
# Trials whose cost is within this share of the margin from the best form a plateau.
_PLATEAU_SHARE_OF_MARGIN = 0.02
# The plateau's outline is chosen among this many of them, since that takes all their distances.
_MAX_PLATEAU_ROWS = 500
# The trees that weigh the axes see this many trials.
_MAX_SCREENED_ROWS = 500
# A point is surely clear of failure if it is this many times as far from one as from a success.
_FAILURE_CLEARANCE = 2.0
# Fewer trials with known constraints give no model of them.
_MIN_CONSTRAINT_ROWS = 3
# Constraints are compressed by arcsinh beyond this multiple of the upper quartile of their size.
_CONSTRAINT_KNEE = 3
# On that scale, an active constraint must not stop a parameter that only ripples its model.
_CONSTRAINT_TOLERANCE = 1e-3


class Excess(NamedTuple):
    """By how much q points go past each cause's limit, with its standard deviation.

    Both have shape (q, causes). A point with a `mean` above 0 is not acceptable.
    """

    mean: np.ndarray
    std: np.ndarray

    def plus(self, stds: float) -> np.ndarray:
        """The mean, raised by this many standard deviations."""
        return self.mean + stds * self.std


class _CostFit(NamedTuple):
    """A GP of the `size` nearest trials, in coordinates (point - best) / scale."""

    size: int
    scale: np.ndarray
    fit: Fit


@dataclass(frozen=True)
class NeighbourhoodModel:
    """Says whether points near the best one are acceptable, and if not, for which cause.

    Attributes:
        costs: The GP with the RBF kernel, then the bowl.
        constraints: In the coordinates of the first.
        margin: How much the cost may exceed that of the best point.
    """

    data: Evaluations
    costs: list[_CostFit]
    margin: float
    constraints: GP | None

    @classmethod
    def around(cls, data: Evaluations, best_cost: float, margin: float) -> NeighbourhoodModel:
        """Of the trials nearest to the best point. Idle axes count less for nearness."""
        screened = thinned(np.arange(len(data.costs)), _MAX_SCREENED_ROWS)
        rng = np.random.default_rng(0)
        activity = impurity_importance(data.points[screened], data.costs[screened], rng)
        rows = _nearest_first(data, activity)
        if not data.noisy:
            rows = _without_plateau_interior(data, rows, best_cost, margin)
        offsets = data.points[rows] - data.centre
        costs = data.costs[rows]

        smallest = min(len(rows), _MAX_SIZE, _TRIALS_PER_TERM * (data.space.dimension + 1))
        sizes = sorted({min(len(rows), _MAX_SIZE, smallest * factor) for factor in _SIZE_FACTORS})
        if data.noisy:
            # Noise hides the shape of a small neighbourhood, and its few trials cannot show that.
            sizes = sizes[-1:]

        def error_at_nearest(candidate: _CostFit) -> float:
            return _leave_one_out_error(candidate.fit, costs[:smallest], best_cost, margin)

        fits = [_fit_rbf(offsets[:size], costs[:size], activity, data.noisy) for size in sizes]
        chosen = [min(fits, key=error_at_nearest)]
        if data.space.dimension <= MAX_BOWL_AXES:
            fits = [_fit_bowl(offsets[:size], costs[:size], data.noisy) for size in sizes]
            chosen.append(min(fits, key=error_at_nearest))
        size, scale, _ = chosen[0]
        constraints = _fit_constraints(offsets[:size] / scale, data.constraints[rows[:size]])
        return cls(data, chosen, margin, constraints)

    @property
    def causes(self) -> list[str]:
        """What can make a point unacceptable, in the order of the columns of `excess`."""
        of_constraints = [f"constraint {name}" for name in self._modelled_constraints]
        return ["cost"] * len(self.costs) + [FAILURES, *of_constraints]

    @property
    def tolerances(self) -> np.ndarray:
        """Shape (causes,): the excess that is still acceptable."""
        of_constraints = np.full(len(self._modelled_constraints), _CONSTRAINT_TOLERANCE)
        return np.r_[np.zeros(len(self.costs) + 1), of_constraints]

    @property
    def _modelled_constraints(self) -> tuple[str, ...]:
        return () if self.constraints is None else self.data.constraint_names

    def excess(self, points: np.ndarray) -> Excess:
        """At points (q, d) of the unit cube."""
        # The best point comes first, since each limit is relative to the prediction there.
        offsets = np.vstack([self.data.centre, points]) - self.data.centre
        by_cause = [self._cost_excess(cost.fit, offsets / cost.scale) for cost in self.costs]
        by_cause.append(self._failure_excess(points))
        if self.constraints is not None:
            by_cause.append(_constraint_excess(self.constraints, offsets / self.costs[0].scale))
        return Excess(
            mean=np.column_stack([excess.mean for excess in by_cause]),
            std=np.column_stack([excess.std for excess in by_cause]),
        )

    def _cost_excess(self, fit: Fit, local: np.ndarray) -> Excess:
        """On the warped scale."""
        warp = fit.warp
        assert warp is not None
        mean = fit.gp.mean(local)
        limit = warp(warp.inverse(mean[:1]) + self.margin)
        # Without noise, what the nugget absorbs is roughness that a move would really meet.
        roughness = 0.0 if self.data.noisy else fit.nugget
        return Excess(mean[1:] - limit, _std_of_change(fit.gp, local, roughness))

    def _failure_excess(self, points: np.ndarray) -> Excess:
        """The nearest-neighbour rule: above 0 where a failure is nearer than any success."""
        half_way = self.data.overstep(points)
        # Two standard deviations take it to the full clearance.
        return Excess(half_way, (self.data.overstep(points, _FAILURE_CLEARANCE) - half_way) / 2)


def _constraint_excess(gp: GP, local: np.ndarray) -> Excess:
    values = gp.mean(local)
    # A constraint that the best point misses ends a range as soon as it gets worse.
    limits = np.maximum(values[0], 0)
    return Excess(values[1:] - limits, _std_of_change(gp, local, 0.0))


def _std_of_change(gp: GP, points: np.ndarray, nugget: float) -> np.ndarray:
    """The posterior standard deviation of f(x) - f(x₀), for x₀ = points[0] and each later x.

    With the GP's Cholesky factor L, its points X and its prior variance σ²:

        Var = σ² (k(x, x) + k(x₀, x₀) - 2 k(x, x₀) - |v(x) - v(x₀)|² + nugget),  v(x) = L⁻¹ k(X, x)
    """
    v = solve_triangular(gp.factor, gp.kernel.cross(gp.params, gp.points, points), lower=True)
    with_first = gp.kernel.cross(gp.params, points[:1], points)[0]
    prior = gp.kernel.variance(gp.params, points[1:]) + with_first[0] - 2 * with_first[1:]
    explained = ((v[:, 1:] - v[:, :1]) ** 2).sum(axis=0)
    variance = np.maximum(prior - explained, 0) + nugget
    return np.multiply.outer(np.sqrt(variance), gp.scale)


def _nearest_first(data: Evaluations, activity: np.ndarray) -> np.ndarray:
    """All rows, by their distance from the best point with each axis weighted by its activity."""
    weights = activity + _IDLE_AXIS_WEIGHT * (activity.max() or 1.0)
    return np.argsort((data.points - data.centre) ** 2 @ weights, kind="stable")


def _without_plateau_interior(
    data: Evaluations, rows: np.ndarray, best_cost: float, margin: float
) -> np.ndarray:
    """Of the rows that cost all but the same as the best, only the outline says anything."""
    plateau = np.flatnonzero(
        np.abs(data.costs[rows] - best_cost) <= _PLATEAU_SHARE_OF_MARGIN * margin
    )
    evenly = np.linspace(0, len(plateau) - 1, min(len(plateau), _MAX_PLATEAU_ROWS))
    candidates = plateau[np.unique(evenly.astype(int))]
    order, _ = farthest_first(data.points[rows[candidates]])
    # Enough for both ends of every axis, and two more.
    outline = candidates[order[: 2 * data.space.dimension + 2]]
    return np.delete(rows, np.setdiff1d(plateau, outline))


def _fit_rbf(offsets: np.ndarray, costs: np.ndarray, activity: np.ndarray, noisy: bool) -> _CostFit:
    rms_offsets = np.sqrt((offsets**2).mean(axis=0))
    scale = _RMS_OFFSETS_PER_UNIT * np.where(rms_offsets > 0, rms_offsets, 1.0)
    nugget = NOISY if noisy else EXACT
    evidence = Evidence(RBF(), offsets / scale, costs, nugget=nugget, knee=KNEE)
    return _CostFit(len(costs), scale, fit_from_two_starts(evidence, activity))


def _fit_bowl(offsets: np.ndarray, costs: np.ndarray, noisy: bool) -> _CostFit:
    scale = np.full(offsets.shape[1], typical_size(np.linalg.norm(offsets, axis=1)))
    evidence = Evidence(Bowl(), offsets / scale, costs, nugget=NOISY if noisy else EXACT, knee=KNEE)
    return _CostFit(len(costs), scale, evidence.fit())


def _leave_one_out_error(fit: Fit, costs: np.ndarray, best_cost: float, margin: float) -> float:
    """The mean absolute leave-one-out error at the fit's first trials, which have these costs.

    Costs count as arcsinh((cost - best) / margin), so that the error is absolute near the limit
    and relative far above it.
    """
    assert fit.warp is not None
    predicted = fit.warp.inverse(fit.gp.values - fit.gp.leave_one_out())[: len(costs)]
    unit = margin or float(np.ptp(costs)) or 1.0
    in_margins = Warp(best_cost, unit).excess
    errors = np.arcsinh(in_margins(costs)) - np.arcsinh(in_margins(predicted))
    return float(np.abs(errors).mean())


def _fit_constraints(points: np.ndarray, constraints: np.ndarray) -> GP | None:
    """One GP for all constraints (n, m). The arcsinh tames outliers and keeps the limit at 0."""
    known = np.isfinite(constraints).all(axis=1)
    if not constraints.shape[1] or np.count_nonzero(known) < _MIN_CONSTRAINT_ROWS:
        return None
    upper_quartiles = np.quantile(np.abs(constraints[known]), 0.75, axis=0)
    knees = np.where(upper_quartiles > 0, _CONSTRAINT_KNEE * upper_quartiles, 1.0)
    values = np.arcsinh(constraints[known] / knees)
    return Evidence(RBF(), points[known], values).fit().gp
