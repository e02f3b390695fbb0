"""Which results are compared with the model, and in which quantities."""

from __future__ import annotations

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.outcome import Outcome
from ctrlopt.methods.free_search import jacobian
from ctrlopt.methods.models.constraints import reporting_rows
from ctrlopt.methods.models.signal import signal_lengths
from ctrlopt.methods.models.subset import nearest_rows

from . import constants
from .model import Model
from .quantities import (
    ConstraintQuantity,
    CostQuantity,
    Quantity,
    SignalQuantity,
    signal_size,
    variation,
)


class ModelComparison:
    """The results nearest to the best one, and the model's values beside them.

    Args:
        shift: Shape (d,). The model must work at the best point plus this, cut to the cube.

    Attributes:
        points: Shape (n, d), with the best point, the centre, first.
        signal: None unless the results and the model have signals that can be compared.
        quantities: Those that calibrate the model: the signal or else the cost, then constraints.
        is_informative: Whether they can tell anything about a shift. Costs alone first need as
            many results as a gradient does.
    """

    def __init__(self, history: History, model: Model, shift: np.ndarray) -> None:
        self.history = history
        self.model = model
        self._shift = shift
        rows = self._nearest_rows()
        with_signals = self._rows_with_signals(rows)
        rows = with_signals if len(with_signals) else rows
        self.points = history.points[rows]
        self.cost = CostQuantity(history, rows)
        self.signal = SignalQuantity(history, rows) if len(with_signals) else None
        self.quantities: list[Quantity] = [self.signal or self.cost, *self._constraints(rows)]
        shared = self._outcome(rows[0]).named_constraints.keys() & set(history.constraint_names)
        has_gradient = len(history.costs) > history.dimension
        self.is_informative = bool(self.signal or shared or has_gradient)

    def read(self, points: np.ndarray) -> list[np.ndarray] | None:
        """The model's values of each quantity at points (q, d), or None if it fails at any.

        A shifted point may lie beyond the box, where the user's model must not be called. There
        the values go on in a straight line, so that an optimum near a bound can be reached.
        """
        inside = points.clip(0, 1)
        at_edge = self._read_inside(inside)
        if at_edge is None or (inside == points).all():
            return at_edge
        base = constants.EXTRAPOLATION_BASE
        before_edge = self._read_inside((inside - base * (points - inside)).clip(0, 1)) or at_edge
        pairs = zip(at_edge, before_edge, strict=True)
        return [edge + (edge - before) / base for edge, before in pairs]

    def _read_inside(self, points: np.ndarray) -> list[np.ndarray] | None:
        outcomes = [outcome for outcome in map(self.model, points) if outcome is not None]
        if len(outcomes) < len(points):
            return None
        values = [np.array(list(map(quantity.read, outcomes))) for quantity in self.quantities]
        return values if all(np.isfinite(each).all() for each in values) else None

    def _nearest_rows(self) -> np.ndarray:
        """Those that report the centre's constraints, and at which the model works."""
        history = self.history
        centre = history.best
        count = constants.POINTS_PER_AXIS * history.dimension + constants.SPARE_POINTS
        if history.noisy:
            count *= constants.NOISY_POINTS_FACTOR
        rows = reporting_rows(history.constraints, self._reported_columns())
        metric = np.eye(history.dimension)
        rows = rows[nearest_rows(history.points[rows], history.points[centre], metric, count)]
        others = [row for row in rows if row != centre and self.model(self._shifted(row))]
        return np.array([centre, *others])

    def _rows_with_signals(self, rows: np.ndarray) -> np.ndarray:
        """Those with a signal like the centre's. None of them, unless the model has one too."""
        history = self.history
        outcome = self._outcome(rows[0])
        lengths = signal_lengths(history, rows)
        has_like_signal = outcome.signal is not None and len(outcome.signal) == lengths[0]
        if not has_like_signal or outcome.power != history.power:
            return rows[:0]
        rows = rows[lengths == lengths[0]]
        signals = map(history.signal, history.numbers[rows].tolist())
        sizes = np.array([signal_size(np.asarray(signal)) for signal in signals])
        return rows[sizes <= constants.BLOWN_UP * sizes[0]]

    def _constraints(self, rows: np.ndarray) -> list[ConstraintQuantity]:
        """Those nearest to binding."""
        history = self.history
        columns = self._reported_columns()
        nearness = [
            values[0] / variation(values) for values in history.constraints[rows].T[columns]
        ]
        columns = columns[np.argsort(nearness)[::-1][: constants.MOST_CONSTRAINTS]]
        names = [history.constraint_names[column] for column in columns]
        if not names:
            return []

        def modelled(point: np.ndarray) -> np.ndarray | None:
            outcome = self.model(point)
            if outcome is None:
                return None
            return np.array([outcome.named_constraints.get(name, 0.0) for name in names])

        values = np.array([modelled(self._shifted(row)) for row in rows])
        slopes = jacobian(modelled, self._shifted(rows[0]), ~history.space.discrete)
        changes = constants.SHIFT_STD * np.linalg.norm(slopes, axis=1)
        return [
            ConstraintQuantity(history, rows, column, values[:, i], changes[i])
            for i, column in enumerate(columns)
        ]

    def _reported_columns(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.history.constraints[self.history.best]))

    def _shifted(self, row: int) -> np.ndarray:
        return (self.history.points[row] + self._shift).clip(0, 1)

    def _outcome(self, row: int) -> Outcome:
        outcome = self.model(self._shifted(row))
        assert outcome is not None
        return outcome
