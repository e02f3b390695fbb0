"""The calibrated model plus its discrepancy, and its minimum near the best point."""

from __future__ import annotations

import numpy as np

from ctrlopt.methods.free_search import FreeSearch, within_limits
from ctrlopt.methods.models.discrepancy import Prediction

from . import constants
from .calibration import Calibration


class CorrectedModel:
    """It agrees with the results, and follows the model between and beyond them.

    With a signal, the cost is that of the corrected signal. A further discrepancy then covers
    whatever the signal leaves out.

    Args:
        calibration: A fitted one.
    """

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._comparison = calibration.comparison
        self._centre = self._comparison.points[0]
        self._discrepancies = calibration.discrepancies()
        if self._comparison.signal is not None:
            costs = np.array([self._corrected(point)[0] for point in self._comparison.points])
            self._cost_at_centre = costs[0]
            self._rest = self._comparison.cost.discrepancy(self._on_cost_scale(costs))

    def minimum(self, radius: float) -> np.ndarray:
        """The best valid point (d,) within this distance of the centre along each real axis."""
        point = self._solve(self._centre, radius, margins=0.0)
        if len(self._discrepancies) == 1:
            return point
        # The standard deviations are slow to compute, and change little over the last move.
        nothing = Prediction.of(np.zeros(1))
        stds = np.ravel([each.predict(point[None], nothing)[1] for each in self._discrepancies[1:]])
        margins = constants.BACK_OFF * stds + constants.CONSTRAINT_MARGIN
        return self._solve(point, radius, margins=np.append(0.0, margins))

    def predicted_reduction(self, point: np.ndarray) -> float:
        """The centre's cost less that at a point (d,) where the model works, in users' units."""
        values = self.predict(point)
        assert values is not None
        return float(-np.sinh(values[0]) * self._comparison.cost.unit)

    def predict(self, point: np.ndarray) -> np.ndarray | None:
        """The cost and then the constraints, each on its own scale. None where the model fails."""
        values = self._corrected(point)
        if not len(values):
            return None
        if self._comparison.signal is not None:
            values[:1] = self._rest.mean(point[None], self._on_cost_scale(values[:1]))
        return values

    def _solve(self, start: np.ndarray, radius: float, margins: np.ndarray | float) -> np.ndarray:
        def backed_off(point: np.ndarray) -> np.ndarray | None:
            values = self.predict(point)
            return None if values is None else values + margins

        history = self._comparison.history
        search = FreeSearch(
            within_limits(backed_off, history.limits),
            history.space,
            low=self._centre - radius,
            high=self._centre + radius,
        )
        return search.local_minimum(start)

    def _corrected(self, point: np.ndarray) -> np.ndarray:
        """Each quantity, or none if the model fails. A signal gives way to its cost."""
        calibration = self._calibration
        says = calibration.says(point[None]) or []
        pairs = zip(self._discrepancies, says, strict=False)
        values = [each.mean(point[None], Prediction.of(said))[0] for each, said in pairs]
        signal = self._comparison.signal
        if values and signal is not None:
            outcome = self._comparison.model((point + calibration.shift).clip(0, 1))
            assert outcome is not None
            values[0] = signal.cost(values[0], outcome, calibration.model_units[0])
        return np.array(values)

    def _on_cost_scale(self, costs: np.ndarray) -> Prediction:
        cost = self._comparison.cost
        return Prediction.of(cost.scaled(costs, self._cost_at_centre, cost.unit))
