"""The local model: the cost, the constraints and the failures around one point."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.geometry import typical_size
from ctrlopt.surrogates.bowl import Bowl
from ctrlopt.surrogates.gp import GP
from ctrlopt.surrogates.warp import Warp

from . import constants
from .constraints import ConstraintGroup, ConstraintModel, reporting_rows
from .cost import CostModel, WarpedCost
from .failures import FailureBoundary
from .fitting import GPFitter
from .limits import LocalLimits
from .mixture import RATIONAL_LENGTHS, MixtureContest
from .signal import SignalCost, signal_lengths, signals_of
from .subset import nearest_rows
from .weighting import weigh_signals

# A cost may be far smaller than its signal. Dividing by this much still cannot overflow.
_LEAST_COST_SCALE = 1e-100


@dataclass(frozen=True)
class Frame:
    """Local coordinates: offsets from a centre, in units of the typical neighbour's distance."""

    centre: np.ndarray
    unit: float

    def to_local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.unit

    def to_cube(self, offsets: np.ndarray) -> np.ndarray:
        return self.centre + offsets * self.unit


@dataclass
class WarmStarts:
    """What one local model hands on to the next.

    That is its metric, each GP's hyperparameters, and the `MixtureContest`'s lead.
    """

    metric: np.ndarray | None = None
    cost: np.ndarray | None = None
    signal: np.ndarray | None = None
    constraints: np.ndarray | None = None
    rational_lead: float = 0.0


@dataclass(frozen=True)
class LocalModel:
    """Models of the results nearest to a centre. They take offsets in the `frame`.

    Attributes:
        rows: The history's rows that are modelled: the centre, then the others, nearest first.
        gp: Of those rows. Its standard deviation shows where the model knows least.
        metric: Shape (d, d). In offsets times this, the cost bends alike in all directions.
        limits: The known limits, if there are any.
    """

    history: History
    rows: np.ndarray
    frame: Frame
    gp: GP
    metric: np.ndarray
    cost: CostModel
    constraints: ConstraintModel
    limits: LocalLimits | None = None

    @property
    def offsets(self) -> np.ndarray:
        """Shape (n, d): where the modelled rows lie."""
        return self.gp.points

    @property
    def bounds(self) -> list[GP | LocalLimits]:
        """The models whose outputs must be <= 0."""
        return [*self.constraints.gps, *([self.limits] if self.limits else [])]

    @property
    def is_constrained(self) -> bool:
        return bool(self.bounds)

    def lower_bound(self, offsets: np.ndarray, beta: float) -> np.ndarray:
        """The cost's lower confidence bound (q,), scaled to 0 at the centre and about 1 nearby."""
        return (self.cost.lower_bound(offsets, beta) - self.cost.values[0]) / self._cost_scale

    def lower_bound_with_gradient(
        self, offset: np.ndarray, beta: float
    ) -> tuple[float, np.ndarray]:
        """The same at one offset (d,), and its gradient."""
        value, gradient = self.cost.lower_bound_with_gradient(offset, beta)
        return (value - self.cost.values[0]) / self._cost_scale, gradient / self._cost_scale

    def merit(self, offsets: np.ndarray, beta: float, back_off: float) -> np.ndarray:
        """Shape (q,): the lower bound plus an exact penalty on the constraints. Lower is better."""
        violation = self.constraints.expected_violation(offsets, back_off)
        if self.limits is not None:
            violation += self.limits.violation(offsets)
        return self.lower_bound(offsets, beta) + constants.VIOLATION_PENALTY * violation

    @cached_property
    def _cost_scale(self) -> float:
        """How much the modelled cost differs between the centre and its closest rivals."""
        differences = np.abs(self.cost.values - self.cost.values[0])
        rank = self.history.dimension // 2 + 1
        least = _LEAST_COST_SCALE
        if self.is_constrained:
            least = max(least, constants.LEAST_CONSTRAINED_SCALE * typical_size(differences))
        return max(typical_size(differences, rank), least)


def fit_local_model(
    history: History, centre: int, warm: WarmStarts, *, use_signal: bool, lazy_refit: bool = False
) -> LocalModel:
    """The model around the row `centre`. It updates `warm` for the next fit.

    Args:
        use_signal: Model the error signal, if enough neighbours have one, and not the cost.
        lazy_refit: Save time by refitting the hyperparameters only every few asks.
    """
    rows = _neighbours(history, centre, warm.metric)
    signal_rows = _rows_with_signals(history, rows) if use_signal else None
    failed = history.failed
    if signal_rows is not None:
        rows, blown_up = signal_rows
        if not history.noisy:  # Else the model of the signal would step there again and again.
            failed = np.vstack([failed, history.points[blown_up]])
    origin = history.points[centre]
    frame = Frame(origin, typical_size(np.linalg.norm(history.points[rows] - origin, axis=1)))

    fitting = _LocalFitting(history, rows, frame, warm, lazy_refit)
    cost = fitting.warped_cost() if signal_rows is None else fitting.signal_cost()
    assert isinstance(cost.gp.kernel, Bowl)
    metric = cost.gp.kernel.metric(cost.gp.params)
    warm.metric = metric
    failures = fitting.failures(failed, metric)
    constraints = ConstraintModel(fitting.constraint_groups(metric), failures)
    limits = LocalLimits.near(history, frame.centre, frame.unit)
    return LocalModel(history, rows, frame, cost.gp, metric, cost, constraints, limits)


def _neighbours(history: History, centre: int, metric: np.ndarray | None) -> np.ndarray:
    """The centre's row, then those of the results nearest to it in the last model's metric."""
    dimension = history.dimension
    if history.noisy:
        count = constants.MOST_POINTS
    else:
        count = int(constants.POINTS_PER_TERM * (dimension + 1) * (dimension + 2) / 2)
        count += constants.SPARE_POINTS
        count += constants.POINTS_PER_PENDING_TRIAL * len(history.pending)
        count = min(count, max(constants.MOST_POINTS, constants.LEAST_POINTS_PER_AXIS * dimension))
    if metric is None:
        metric = np.eye(dimension)
    rows = nearest_rows(history.points, history.points[centre], metric, count)
    return np.concatenate([[centre], rows[rows != centre]])


def _rows_with_signals(history: History, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The nearest rows whose signals can be compared with the centre's, and those that blew up.

    None if there are too few of the former.
    """
    (length,) = signal_lengths(history, rows[:1])
    if not length:
        return None
    if not history.noisy:
        rows = rows[: constants.SIGNALS_PER_AXIS * history.dimension + constants.SPARE_SIGNALS]
    costs = history.costs[rows]
    excess = Warp.of(costs).excess(costs)
    has_blown_up = excess > max(excess[0], constants.BLOWN_UP)
    blown_up = rows[has_blown_up]
    rows = rows[~has_blown_up]
    usable = rows[signal_lengths(history, rows) == length]
    # A gradient needs d + 1 signals. If there are not even that many rows, all must have one.
    needed = max(min(history.dimension + 1, len(rows)), 2)
    return (usable, blown_up) if len(usable) >= needed else None


class _LocalFitting:
    """Fits each part of a local model with the kernel `Bowl`, from the last hyperparameters."""

    def __init__(
        self, history: History, rows: np.ndarray, frame: Frame, warm: WarmStarts, lazy_refit: bool
    ) -> None:
        self.history = history
        self.rows = rows
        self.frame = frame
        self.warm = warm
        self.lazy_refit = lazy_refit
        self.offsets = frame.to_local(history.points[rows])
        self.costs = history.costs[rows]

    def warped_cost(self) -> WarpedCost:
        fitter = self._fitter(self.warm.cost, constants.COST_REFIT, lazy=self.lazy_refit)
        knee = constants.NOISY_KNEE if self.history.noisy else constants.EXACT_KNEE
        stderr = self.history.stderr[self.rows] if self.history.noisy else None
        model = WarpedCost(self.offsets, self.costs, fitter, knee=knee, stderr=stderr)
        self.warm.cost = model.hyper
        return model

    def signal_cost(self) -> SignalCost:
        history = self.history
        fitter = self._fitter(
            self.warm.signal,
            constants.SIGNAL_REFIT,
            lazy=self.lazy_refit,
            metric_freedom=constants.SIGNAL_METRIC_FREEDOM,
        )
        signals = signals_of(history, self.rows)
        # Noise hides how the costs change with the signals.
        costs = self.costs if history.noisy else weigh_signals(signals, self.costs, history.power)
        contest = None
        if not history.noisy and signals.shape[1] in RATIONAL_LENGTHS:
            contest = MixtureContest(self.warm.rational_lead, newest=int(self.rows.argmax()))
        model = SignalCost(
            self.offsets,
            costs,
            signals,
            fitter,
            power=history.power,
            discount_far=not history.noisy,
            contest=contest,
        )
        if contest is not None:
            self.warm.rational_lead = contest.lead
        self.warm.signal = model.hyper
        return model

    def constraint_groups(self, metric: np.ndarray) -> list[ConstraintGroup]:
        """One group, of the constraints that the centre reported, if there are any."""
        history = self.history
        rows = self.rows
        columns = np.flatnonzero(~np.isnan(history.constraints[rows[0]]))
        if not len(columns):
            return []
        if np.isnan(history.constraints[rows][:, columns]).any():
            # Earlier data without constraint values must not crowd out the trials that have them.
            known = reporting_rows(history.constraints, columns)
            rows = known[nearest_rows(history.points[known], self.frame.centre, metric, len(rows))]
        if history.noisy:
            # Oldest first: repeats crowd the boundary, and must not set the unit of compression.
            rows = np.append(rows[0], np.sort(rows[1:]))
        group = ConstraintGroup.fit(
            self.frame.to_local(history.points[rows]),
            history.constraints[rows],
            columns,
            self._constraint_gp,
            most_binding=constants.MOST_CONSTRAINTS,
        )
        return [group]

    def failures(self, failed: np.ndarray, metric: np.ndarray) -> GP | None:
        """None if none of these points is nearby."""
        if not len(failed):
            return None
        nearest = nearest_rows(failed, self.frame.centre, metric, constants.MOST_FAILURES)
        offsets = self.frame.to_local(failed[nearest])
        offsets = offsets[np.linalg.norm(offsets, axis=1) < constants.FAILURE_RANGE]
        if not len(offsets):
            return None
        return FailureBoundary(self.offsets, offsets, constants.FAILURE_CLEARANCE).gp(_unfitted_gp)

    def _constraint_gp(self, offsets: np.ndarray, values: np.ndarray) -> GP:
        # Exact constraints are modelled well enough by old hyperparameters.
        lazy = self.lazy_refit or not self.history.noisy
        fitter = self._fitter(self.warm.constraints, constants.CONSTRAINT_REFIT, lazy=lazy)
        fit = fitter.fit(offsets, values[:, : constants.CONSTRAINTS_THAT_FIT_THE_KERNEL])
        self.warm.constraints = fit.hyper
        return fit.gp.with_values(values)

    def _fitter(
        self, start: np.ndarray | None, evaluations: int, *, lazy: bool, metric_freedom: float = 1.0
    ) -> GPFitter:
        if start is None:
            evaluations = constants.FIRST_FIT
        elif lazy and self.history.number % constants.LAZY_REFIT_PERIOD:
            evaluations = 0
        noisy = self.history.noisy
        log_length = constants.NOISY_LOG_LENGTH if noisy else constants.EXACT_LOG_LENGTH
        nugget = constants.NOISY_NUGGET if noisy else constants.EXACT_NUGGET
        kernel = Bowl(log_length=log_length, metric_freedom=metric_freedom)
        return GPFitter(kernel, nugget, evaluations, start)


def _unfitted_gp(offsets: np.ndarray, labels: np.ndarray) -> GP:
    kernel = Bowl(log_length=constants.FAILURE_LOG_LENGTH)
    params = kernel.prior(offsets.shape[1]).mean
    return GP(kernel, params, offsets, labels, constants.FAILURE_NUGGET)
