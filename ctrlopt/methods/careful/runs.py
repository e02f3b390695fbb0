"""The careful method's view of the runs around the best: which were safe, and models of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from ctrlopt.core.history import History
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.geometry import clearance
from ctrlopt.methods.models.constraints import ConstraintGroup, ConstraintModel, reporting_rows
from ctrlopt.methods.models.correction import CorrectedCost
from ctrlopt.methods.models.cost import CostModel, WarpedCost
from ctrlopt.methods.models.failures import FailureBoundary
from ctrlopt.methods.models.fitting import GPFitter
from ctrlopt.methods.models.signal import SignalCost, signal_lengths, signals_of
from ctrlopt.methods.models.weighting import weigh_signals
from ctrlopt.surrogates.evidence import EXACT, KNEE
from ctrlopt.surrogates.gp import TINY
from ctrlopt.surrogates.kernels import Matern, Prior
from ctrlopt.surrogates.warp import LARGEST_FLOAT

from . import constants
from .slack import Slack


@dataclass(frozen=True)
class _MaternInSteps(Matern):
    """For coordinates in steps, not in the unit cube."""

    def prior(self, dimension: int) -> Prior:
        return Prior.join(*(constants.LOG_LENGTH for _ in range(dimension)))


class ModelledRuns:
    """The runs nearest to the best, oldest first. The models take points `in_steps`.

    Args:
        step: Shape (d,): the length of one step along each axis of the cube.
        is_abort: Shape (m,): whether a constraint is an abort limit.

    Attributes:
        rows, points: The history's rows of these n runs, and their points in the cube.
        kept_limits: Shape (n,): whether a run kept the abort limits.
        never_violated: Shape (n,): whether no run at that point failed or broke an abort limit.
        repeats: Shape (n,): how many of these runs are at that point.
    """

    def __init__(self, history: History, step: np.ndarray, is_abort: np.ndarray) -> None:
        self.history = history
        self.step = step
        self.is_abort = is_abort
        from_best = self.distance(history.points, history.points[history.best][None])
        self.rows = np.sort(np.argsort(from_best, kind="stable")[: constants.MOST_RUNS])
        self.points = history.points[self.rows]
        self._steps = self.in_steps(self.points)
        self._measured = history.constraints[self.rows]

        self.kept_limits = np.count_nonzero(self._measured[:, is_abort] > 0, axis=1) == 0
        self._violating = np.vstack([self.points[~self.kept_limits], history.failed])
        self.never_violated = self.distance(self.points, self._violating) > constants.SAME_RUN
        self._same_point = cdist(self._steps, self._steps) < constants.SAME_RUN
        self.repeats = self._same_point.sum(axis=1)

        nugget = constants.NOISY_NUGGET if history.noisy else EXACT
        self._fitter = GPFitter(_MaternInSteps(), nugget, constants.FIT_EVALUATIONS)

    def in_steps(self, points: np.ndarray) -> np.ndarray:
        return points / self.step

    def distance(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Shape (q,): how many steps each point of the cube is from the nearest of the others."""
        return clearance(self.in_steps(points), self.in_steps(others))

    @cached_property
    def cost(self) -> CostModel:
        """From the error signal where there is one, since it bends less than its sum does."""
        costs = self.history.costs[self.rows]
        from_signals = self._cost_from_signals(costs)
        return from_signals or WarpedCost(self._steps, costs, self._fitter, knee=KNEE)

    @cached_property
    def constraints(self) -> ConstraintModel:
        """A rig has few limits and time to spare, so each has a kernel of its own."""
        groups = []
        for column in range(len(self.is_abort)):
            columns = np.array([column])
            rows = reporting_rows(self._measured, columns)
            if len(rows):
                points = self._steps[rows]
                measured = self._measured[rows]
                group = ConstraintGroup.fit(
                    points, measured, columns, self._fitter.gp, size_of=_median_size
                )
                groups.append(group)
        return ConstraintModel(groups)

    @cached_property
    def abort_limits(self) -> list[Slack]:
        names = self.history.constraint_names
        groups = [group for group in self.constraints.groups if self.is_abort[group.columns[0]]]
        weights = self._axis_weights()
        noisy = self.history.noisy
        return [Slack(names[group.columns[0]], group, weights, noisy=noisy) for group in groups]

    @cached_property
    def uneven_limits(self) -> list[Slack]:
        """The abort limits whose trend cannot be trusted."""
        return [slack for slack in self.abort_limits if slack.may_jump]

    @cached_property
    def is_blind(self) -> bool:
        """Whether there are too few different runs to give a gradient."""
        return len(np.unique(self.points, axis=0)) <= self.history.dimension

    @cached_property
    def failures(self) -> FailureBoundary:
        """A point counts as failed if no run at it kept the abort limits."""
        if self.kept_limits.any():
            succeeded = self.points[self.kept_limits]
            never_kept = self.distance(self._violating, succeeded) > constants.SAME_RUN
            failed = self._violating[never_kept]
        else:  # No run is safe, so the search has to go on from those that at least ended.
            succeeded = self.points
            failed = self.history.failed
        return FailureBoundary(
            self.in_steps(succeeded), self.in_steps(failed), constants.FAILURE_CLEARANCE
        )

    @cached_property
    def ranking(self) -> np.ndarray:
        """Indices of these runs, best first."""
        cost, std = self.penalised_cost(self.points)
        log_probability = self.constraints.log_probability(self._steps)
        most_important_first = [
            ~self.history.inside[self.rows],
            ~self.kept_limits,
            ~self.never_violated,
            self._is_near_abort,
            np.nansum(np.maximum(self._constraints_as_run, 0), axis=1),
            log_probability < math.log(constants.LIKELY_FEASIBLE),
            cost + std,
        ]
        return np.lexsort(most_important_first[::-1])

    def penalised_cost(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost at points (q, d) of the cube plus the proximity penalty, and its std.

        The penalty keeps the search from wandering where the cost is flat. Both are in the cost
        model's unit.
        """
        cost, std = self.cost.predict(self.in_steps(points))
        _, std_of_runs = self._cost_of_runs
        per_step = constants.PROXIMITY_PENALTY * np.median(std_of_runs)
        from_start = self.distance(points, self.points[:1])
        return cost + per_step * from_start, std + TINY

    def estimate(self, index: int) -> Estimate:
        """What the models expect of one of these runs."""
        costs, stds = self._cost_of_runs
        cost = float(costs[index]) * self.cost.unit
        return Estimate(
            point=self.points[index],
            cost=float(np.clip(cost, -LARGEST_FLOAT, LARGEST_FLOAT)),
            stderr=float(stds[index]) * self.cost.unit,
            constraints=self._constraints_as_run[index],
        )

    @cached_property
    def _is_near_abort(self) -> np.ndarray:
        """Shape (n,): whether a repeat might break an abort limit by the scatter alone."""
        near = np.zeros(len(self.rows), bool)
        if self.history.noisy:
            for slack in self.uneven_limits:
                near |= slack.levels_at(self._steps) > -slack.reserve
        return near

    @cached_property
    def _cost_of_runs(self) -> tuple[np.ndarray, np.ndarray]:
        return self.cost.predict(self._steps)

    @cached_property
    def _constraints_as_run(self) -> np.ndarray:
        """Shape (n, m): the mean measured at each run's point.

        With noise it is the model's value if that is worse, as it is where nothing was measured.
        """
        expected = self.constraints.expected(self._steps, len(self.is_abort))
        known = ~np.isnan(self._measured)
        counts = self._same_point @ known.astype(float)
        measured = self._same_point @ np.where(known, self._measured, 0) / np.maximum(counts, 1)
        if self.history.noisy:
            measured = np.maximum(expected, measured)
        return np.where(counts > 0, measured, expected)

    def _axis_weights(self) -> np.ndarray:
        """Shape (d,): below 1 for a coarse parameter, whose next value must stay within reach."""
        best = self.history.points[self.history.best]
        moves = np.abs(self.in_steps(self.history.space.neighbours(best) - best))
        lengths = np.where(moves > constants.SAME_RUN, moves.sum(axis=1, keepdims=True), 0)
        return constants.LEAST_REACH / lengths.max(axis=0, initial=constants.LEAST_REACH)

    def _cost_from_signals(self, costs: np.ndarray) -> CostModel | None:
        """None if too few runs have a signal of the full length, or if all signals are equal."""
        history = self.history
        lengths = signal_lengths(history, self.rows)
        full = (lengths > 0) & (lengths == lengths.max())
        if full.sum() < max(constants.LEAST_SIGNALS, len(full) // 2 + 1):
            return None
        signals = signals_of(history, self.rows[full])
        if (signals == signals[0]).all():
            return None
        # Only the signals are scaled, since the model must predict the costs as they are.
        weigh_signals(signals, costs[full], history.power)
        model = SignalCost(
            self._steps[full],
            costs[full],
            signals,
            self._fitter,
            power=history.power,
            discount_far=False,
        )
        if full.all():
            return model
        # The other runs, such as imported ones, still tell their costs.
        return CorrectedCost(model, self._steps, costs, self._fitter.gp)


def _median_size(sizes: np.ndarray) -> float:
    """A limit's typical size, from its absolute values (n,).

    The least back-off is a share of that size. `robust_size` takes the lower of two middle values,
    which would let runs come nearer to an abort limit.
    """
    return float(np.median(sizes)) or 1.0
