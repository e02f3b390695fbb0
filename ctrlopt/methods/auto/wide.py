"""Steps that look far afield: for other basins, and on costs that are made of plateaus.

Both rank random candidates by the lower confidence bound of a GP of the whole space.
"""

from __future__ import annotations

import math
from typing import NoReturn

import numpy as np
from scipy.spatial.distance import cdist

from ctrlopt.core.history import History
from ctrlopt.methods.acquisitions import ConfidenceBound
from ctrlopt.methods.maximise import Score
from ctrlopt.methods.models.feasibility import fit_feasibility, probability_score
from ctrlopt.methods.models.subset import best_first, modelled_rows, ranking_costs
from ctrlopt.methods.step import acquisition_score
from ctrlopt.surrogates.base import Context
from ctrlopt.surrogates.gp import GP, TINY
from ctrlopt.surrogates.kernels import Matern, Prior, Pullback
from ctrlopt.surrogates.process import GaussianProcess, kriging_believer
from ctrlopt.surrogates.warp import Warp

from . import constants


class _StiffMatern(Matern):
    """With a narrow prior on the length scales."""

    def prior(self, dimension: int) -> Prior:
        typical = math.log(constants.WIDE_LENGTH * math.sqrt(dimension))
        low, high = constants.WIDE_LOG_LENGTH_BOUNDS
        return Prior.of(dimension, typical, constants.WIDE_LENGTH_STD, low, high)


class _DirectionalMatern(_StiffMatern):
    """Of the direction from the middle of the cube alone, as a threshold rule's weights act."""

    def cross(self, params: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return super().cross(params, _on_sphere(a), _on_sphere(b))

    def gram(self, params: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, Pullback]:
        return super().gram(params, _on_sphere(points))

    def slope(self, *_: np.ndarray) -> NoReturn:
        raise NotImplementedError("Wide steps only rank candidates.")


def _on_sphere(points: np.ndarray) -> np.ndarray:
    """Directions (n, d), as long as a uniform point's offset from the middle typically is."""
    offsets = points - 0.5
    return offsets / (np.sqrt(12 * np.mean(offsets**2, axis=1, keepdims=True)) + TINY)


_SURROGATE = GaussianProcess(_StiffMatern(), constants.WIDE_NUGGET)
_OF_DIRECTION = GaussianProcess(_DirectionalMatern(), constants.WIDE_NUGGET)


def scouting_step(history: History, context: Context) -> np.ndarray:
    """An optimistic point anywhere in the space."""
    ranking = ranking_costs(history)
    rows = best_first(modelled_rows(history.points, ranking, constants.WIDE_POINTS), ranking)
    rows = np.sort(_thinned(history.points, rows))
    values = _squashed(history.costs[rows], constants.SCOUTING_KNEE)
    gp = _SURROGATE.fit(history.points[rows], values, context.part("wide"))
    score = _optimistic_score(history, context, gp, constants.SCOUTING_BETA)
    candidates = context.rng.random((constants.SCOUTING_CANDIDATES, history.dimension))
    return _first_new(history, _ranked(history, score, candidates))


def has_plateaus(history: History) -> bool:
    """Whether distinct points have cost exactly the same: lately, and on more than one level.

    A single level may be just a penalty, or a floor.
    """
    costs = history.costs[-constants.PLATEAU_WINDOW :]
    points = history.points[-constants.PLATEAU_WINDOW :]
    order = np.argsort(costs, kind="stable")
    ties = np.flatnonzero(costs[order[1:]] == costs[order[:-1]])
    if len(ties) < 2:
        return False
    earlier = order[ties]
    later = order[ties + 1]
    # A tie between levels of a discrete parameter is usually a symmetry.
    moves = np.abs(points[earlier] - points[later])[:, ~history.space.discrete]
    tied = later[(moves > constants.DISTINCT_POINTS).any(axis=1)]
    levels = len(np.unique(costs[tied]))
    return levels > 1 and tied.max() >= len(costs) - constants.LATEST_TIE


def plateau_step(history: History, context: Context) -> np.ndarray:
    """An optimistic point well away from the best one: a short step would cost the same."""
    ranking = ranking_costs(history)
    rows = modelled_rows(history.points, ranking, constants.WIDE_POINTS)
    values = _with_repeat_penalty(history.costs[rows])
    gp = _plateau_gp(history.points[rows], values, context)
    score = _optimistic_score(history, context, gp, constants.PLATEAU_BETA)

    best = history.points[history.best]
    leader_count = constants.LEADERS_PER_AXIS * history.dimension + constants.SPARE_LEADERS
    leaders = history.points[best_first(rows, ranking)[:leader_count]]
    leaders_std = np.sqrt(np.mean((leaders - best) ** 2))
    std = min(constants.LARGEST_PLATEAU_STD, constants.PLATEAU_WIDENING * leaders_std)
    first_round = _ranked(history, score, _mutated(history, best[None], std, context.rng))
    parents = first_round[: constants.PLATEAU_PARENTS]
    second_round = _mutated(history, parents, constants.SECOND_ROUND * std, context.rng)
    return _first_new(history, _ranked(history, score, second_round))


def _thinned(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Those of the rows, best first, that are not next to a better one. All, if too few are."""
    is_near = cdist(points[rows], points[rows]) < constants.CROWD_RADIUS
    apart = rows[~np.tril(is_near, -1).any(axis=1)]
    return apart if len(apart) >= constants.LEAST_THINNED_POINTS else rows


def _squashed(costs: np.ndarray, knee_quantile: float) -> np.ndarray:
    """From 0 to 1. How bad the bad points are says nothing of where the good ones lie."""
    excess = Warp.of(costs, knee_quantile).excess(costs)
    return excess / (1 + excess)


def _with_repeat_penalty(costs: np.ndarray) -> np.ndarray:
    """Squashed costs. A plateau that was hit often has nothing more to give, however low it is."""
    earlier_hits = np.tril(costs[:, None] == costs, -1).sum(axis=1)
    below_worst = 1 - _squashed(costs, constants.PLATEAU_KNEE)
    return 1 - below_worst * (1 - constants.REPEAT_PENALTY) ** earlier_hits


def _mutated(
    history: History, parents: np.ndarray, std: float, rng: np.random.Generator
) -> np.ndarray:
    """Candidates (c, d), each a normal step from one of the parents."""
    chosen = parents[rng.integers(len(parents), size=constants.PLATEAU_CANDIDATES)]
    points = 0.5 + (chosen - 0.5) * (1 - constants.PULL_TO_MIDDLE * std**2)
    points += std * rng.standard_normal(points.shape)
    jumps = rng.random(points.shape) < constants.JUMP_CHANCE / history.dimension
    return np.where(history.space.discrete & jumps, rng.random(points.shape), points)


def _plateau_gp(points: np.ndarray, values: np.ndarray, context: Context) -> GP:
    """That of the direction alone, unless the values speak against it."""
    of_direction = _OF_DIRECTION.fit(points, values, context.part("direction"))
    of_point = _SURROGATE.fit(points, values, context.part("wide"))
    against = _log_likelihood(of_point) - _log_likelihood(of_direction)
    return of_point if against > constants.AGAINST_DIRECTION else of_direction


def _log_likelihood(gp: GP) -> float:
    """Up to a constant."""
    return -float(np.log(gp.scale * gp.factor.diagonal()).sum())


def _optimistic_score(history: History, context: Context, gp: GP, beta: float) -> Score:
    """β σ - μ, plus log P(feasible)."""
    taken = np.vstack([history.failed, history.pending])[-constants.WIDE_BELIEVED :]
    gp = kriging_believer(gp, taken, at_least=0.0)
    factor = 1 / max(gp.scale, constants.LEAST_WIDE_STD)
    if len(history.constraint_names):
        factor /= constants.FEASIBILITY_WEIGHT
    score = acquisition_score(ConfidenceBound(beta), gp, best=0.0, factor=factor)
    feasibility = fit_feasibility(history, context.part("feasibility"))
    return score if feasibility is None else score + probability_score(feasibility)


def _ranked(history: History, score: Score, candidates: np.ndarray) -> np.ndarray:
    """The candidates made valid, with the highest score first."""
    candidates = history.space.snap(candidates)
    return candidates[np.argsort(-score.values(candidates), kind="stable")]


def _first_new(history: History, ranked: np.ndarray) -> np.ndarray:
    return next(filter(history.is_open, ranked), ranked[0])
