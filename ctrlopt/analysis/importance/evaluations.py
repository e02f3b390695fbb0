"""A result's finished trials, as the analyses need them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctrlopt.analysis.axes import thinned
from ctrlopt.core.history import violation
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.parameters import Choice
from ctrlopt.core.space import Space
from ctrlopt.engine.origin import Origin
from ctrlopt.engine.prior_data import CONSTRAINT_PREFIX, METRIC_PREFIX
from ctrlopt.engine.result import Result
from ctrlopt.engine.trials import State
from ctrlopt.methods.models.failures import FailureBoundary

from .kriging import impurity_importance

# Among more trials than this, evenly spaced ones stand in for a point's nearest.
_MAX_NEAREST_ROWS = 2_000
# Axes that do not seem to decide failure keep this share of the squared distance between them.
_IDLE_AXIS_SHARE = 0.05
# Costs are penalties if they lie this many times farther above the best than all the others do.
_PENALTY_GAP = 1e6
# The same for one cost that several trials share exactly.
_SHARED_PENALTY_GAP = 20
# Penalties are alike: the highest is at most this many times as far above the best as the lowest.
_PENALTY_SPREAD = 10
# The others must not be just a converged cluster, so they span this much of some parameter's range.
_ORDINARY_SPAN = 0.1
# A capped penalty tops the ordinary costs by this share of their range, and so drowns none.
_CAP_ABOVE = 0.25


@dataclass(frozen=True)
class Evaluations:
    """Successful trials in the unit cube.

    Attributes:
        points, costs, constraints, metrics, inside: A row for each trial, as in `History`.
        failed: Shape (f, d): where evaluations failed.
        best: Shape (d,): the result's best point. None if it has none.
        origin: Knows the limits of `subject_to`.
        searched: The study's space. It has more options than `space` if some were never tried.
    """

    searched: Space
    space: Space
    points: np.ndarray
    costs: np.ndarray
    constraints: np.ndarray
    constraint_names: tuple[str, ...]
    metrics: np.ndarray
    metric_names: tuple[str, ...]
    inside: np.ndarray
    failed: np.ndarray
    best: np.ndarray | None
    noisy: bool
    origin: Origin | None = None

    @classmethod
    def of(cls, result: Result) -> Evaluations:
        space = result.space
        trials = result.trials
        points = space.to_unit(trials.codes)
        # A constant has no axis, so data taken at another value of it would pass for noise.
        usable = space.shares_constants(trials.codes) & (trials.state == State.DONE)
        best = None
        if result.params:
            best = space.to_unit(space.codes(result.params)[None])[0]
        return cls(
            searched=space,
            space=space,
            points=points[usable],
            costs=trials.cost[usable],
            constraints=trials.constraints[usable],
            constraint_names=trials.constraint_names,
            metrics=trials.metrics[usable],
            metric_names=trials.metric_names,
            inside=trials.inside[usable],
            failed=points[trials.inside & (trials.state == State.FAILED)],
            best=best,
            noisy=result.noisy,
            origin=result.origin,
        )

    @property
    def centre(self) -> np.ndarray:
        """Shape (d,): the best point, or the middle of the cube if there is none."""
        if self.best is None:
            return np.full(self.space.dimension, 0.5)
        return self.best

    @property
    def count(self) -> int:
        """How many trials there are, with the failed ones."""
        return len(self.points) + len(self.failed)

    @property
    def feasible(self) -> np.ndarray:
        """Shape (n,): whether each trial meets all constraints."""
        return violation(self.constraints) == 0

    @cached_property
    def unexplored(self) -> list[str]:
        """The parameters that may vary, but have the same value in every trial."""
        moved = (self.points != self.points[:1]).any(axis=0)
        axes = self.space.axes
        kinds = self.space.parameters
        return [name for name in kinds if kinds[name].width and not moved[axes[name]].any()]

    @cached_property
    def penalised(self) -> np.ndarray:
        """Shape (n,): whether each cost is a penalty, far above a gap, and no measurement."""
        costs, counts = np.unique(self.costs, return_counts=True)
        excess = costs[1:] / 2 - costs[:1] / 2  # Halves cannot overflow.
        gaps = np.full(max(len(excess) - 1, 0), _PENALTY_GAP)
        if len(gaps) and counts[-1] > 1:
            gaps[-1] = _SHARED_PENALTY_GAP
        is_below_gap = excess[1:] / gaps > excess[:-1]
        is_below_plateau = excess[1:] > excess[-1:] / _PENALTY_SPREAD
        for highest_ordinary in costs[1:-1][is_below_gap & is_below_plateau]:
            ordinary = self.costs <= highest_ordinary
            is_typical = np.count_nonzero(ordinary) > self.space.dimension + 1
            if is_typical and np.ptp(self.points[ordinary], axis=0).max() > _ORDINARY_SPAN:
                return ~ordinary
        return np.zeros(len(self.costs), dtype=bool)

    def with_tried_options(self) -> Evaluations:
        """In a space whose choices lack the options that no trial has.

        Options have no order, so a model knows nothing of an untried one. It would give them all
        one cost, and so understate what the choice does.
        """
        codes = self.space.from_unit(np.vstack([self.points, self.failed]))
        parameters = dict(self.space.parameters)
        for column, (name, kind) in zip(codes.T, self.space.parameters.items(), strict=True):
            tried = np.unique(column)
            # With one option tried, the choice is `unexplored`, which a constant is not.
            if isinstance(kind, Choice) and 1 < len(tried) < kind.levels:
                parameters[name] = Choice([kind.value(code) for code in tried])
        space = Space(parameters, keywords=self.space.keywords)
        return replace(
            self,
            space=space,
            points=_recoded(self.points, self.space, space),
            failed=_recoded(self.failed, self.space, space),
            best=None if self.best is None else _recoded(self.best[None], self.space, space)[0],
        )

    def with_penalties_capped(self) -> Evaluations:
        """With each penalty a little above the worst ordinary cost."""
        if not self.penalised.any():
            return self
        ordinary = self.costs[~self.penalised]
        return replace(
            self, costs=np.minimum(self.costs, ordinary.max() + _CAP_ABOVE * np.ptp(ordinary))
        )

    def with_penalties_failed(self) -> Evaluations:
        """Penalised trials as failures, so that a model of the others need not bend to a cliff."""
        failed = np.vstack([self.failed, self.points[self.penalised & self.inside]])
        return replace(self._only(~self.penalised), failed=failed)

    def overstep(self, points: np.ndarray, clearance: float = 1.0) -> np.ndarray:
        """Shape (q,): above 0 where a failure is near. See `FailureBoundary`."""
        if not len(self.failed):
            return np.full(len(points), -1.0)
        boundary, weights = self._failure_boundary
        return replace(boundary, clearance=clearance).overstep(points * weights)

    @cached_property
    def _failure_boundary(self) -> tuple[FailureBoundary, np.ndarray]:
        """In coordinates times weights (d,), which shorten the axes that do not decide failure."""
        successes = thinned(self.points, _MAX_NEAREST_ROWS)
        failures = thinned(self.failed, _MAX_NEAREST_ROWS)
        labels = np.repeat([0.0, 1.0], [len(successes), len(failures)])
        points = np.vstack([successes, failures])
        shares = impurity_importance(points, labels, np.random.default_rng(0))
        weights = np.sqrt(shares + _IDLE_AXIS_SHARE / len(shares))
        return FailureBoundary(successes * weights, failures * weights, 1.0), weights

    def fails(self, points: np.ndarray) -> np.ndarray:
        """Shape (q,): whether the trial nearest to each point has failed."""
        return self.overstep(points) > 0

    def allows(self, points: np.ndarray) -> np.ndarray:
        """Shape (q,): whether the limits of `subject_to` hold."""
        if self.origin is None:
            return np.ones(len(points), dtype=bool)
        return self.origin.allows(_recoded(points, self.space, self.searched))

    def extended(self, points: np.ndarray, outcomes: Sequence[Outcome | None]) -> Evaluations:
        """With further trials at points (n, d) of the space. None stands for a failure."""
        succeeded = np.array([outcome is not None for outcome in outcomes], dtype=bool)
        results = [outcome for outcome in outcomes if outcome is not None]
        constraints = [_in_order(new.named_constraints, self.constraint_names) for new in results]
        metrics = [_in_order(new.metrics or {}, self.metric_names) for new in results]
        return replace(
            self,
            points=np.vstack([self.points, points[succeeded]]),
            costs=np.r_[self.costs, [new.total for new in results]],
            constraints=np.vstack([self.constraints, *constraints]),
            metrics=np.vstack([self.metrics, *metrics]),
            inside=np.r_[self.inside, succeeded[succeeded]],
            failed=np.vstack([self.failed, points[~succeeded]]),
        )

    def column_named(self, name: str) -> str:
        """The history's column of the cost, a constraint or a metric. Its prefix is optional."""
        for column in ("cost", *self._figures):
            if name in (column, column.partition(":")[2]):
                return column
        names = ["cost", *self.constraint_names, *self.metric_names]
        raise ValueError(f"of must be one of {names}; got {name!r}.")

    def of_column(self, column: str) -> Evaluations:
        """The same trials, with a constraint's or a metric's values in place of the costs."""
        values = self._figures[column]
        return replace(self, costs=values)._only(np.isfinite(values))

    @property
    def _figures(self) -> dict[str, np.ndarray]:
        columns = [CONSTRAINT_PREFIX + name for name in self.constraint_names]
        columns += [METRIC_PREFIX + name for name in self.metric_names]
        return dict(zip(columns, [*self.constraints.T, *self.metrics.T], strict=True))

    def _only(self, rows: np.ndarray) -> Evaluations:
        return replace(
            self,
            points=self.points[rows],
            costs=self.costs[rows],
            constraints=self.constraints[rows],
            metrics=self.metrics[rows],
            inside=self.inside[rows],
        )


def _recoded(points: np.ndarray, source: Space, target: Space) -> np.ndarray:
    """Points (n, d) of one space in another, which differs only in the options of its choices."""
    parts = []
    for name, kind in source.parameters.items():
        part = points[:, source.axes[name]]
        other = target.parameters[name]
        if other is not kind:
            codes, positions = np.unique(kind.from_unit(part), return_inverse=True)
            other_codes = np.array([other.code(kind.value(code)) for code in codes])
            part = other.to_unit(other_codes[positions])
        parts.append(part)
    return np.hstack(parts)


def _in_order(figures: Mapping[str, float], names: Sequence[str]) -> list[float]:
    return [figures.get(name, np.nan) for name in names]
