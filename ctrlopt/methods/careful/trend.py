"""How a signal changes with the parameters near the best run."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from . import constants


class SignalTrend:
    """A weighted least-squares plane for each sample of a signal. Points are in steps.

    Args:
        points, signals: Shapes (n, d) and (n, k), with n > d + 1.
        centre: Shape (d,): the runs near it count most.
    """

    def __init__(self, points: np.ndarray, signals: np.ndarray, centre: np.ndarray) -> None:
        self._points = points
        self._signals = signals
        squared_distances = np.sum((points - centre) ** 2, axis=1)
        weights = (1 + squared_distances / constants.TREND_WIDTH**2) ** -2
        weights /= weights.max()
        offsets = points - np.average(points, axis=0, weights=weights)
        normal_matrix = offsets.T * weights @ offsets
        ridge = constants.TREND_RIDGE * np.eye(len(normal_matrix))
        # Shape (d, n): the gradient is this times the signals.
        self._to_gradient = np.linalg.solve(normal_matrix + ridge, offsets.T * weights)
        self._gradient = self._to_gradient @ signals

        # The residuals hold both the noise and the curvature that a plane misses.
        residuals = (
            signals - np.average(signals, axis=0, weights=weights) - offsets @ self._gradient
        )
        leverages = weights / weights.sum() + np.sum(offsets * self._to_gradient.T, axis=1)
        self._residual_std = np.sqrt(weights @ residuals**2 / (weights @ (1 - leverages)))

    def extremes(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Shape (q, 2): the lowest and the highest plausible sample of the signal at each point.

        The signal is that of the nearest run, moved along the gradient.
        """
        nearest = cdist(points, self._points).argmin(axis=1)
        moves = points - self._points[nearest]
        known = self._signals[nearest]
        change = moves @ self._gradient
        # In units of the residual variance: that of the nearest run, and that of the move.
        variance = 1 + np.sum((moves @ self._to_gradient) ** 2, axis=1)
        error = constants.SHARE_OF_MARGIN * margin * np.outer(np.sqrt(variance), self._residual_std)
        shifted = constants.SHIFTED_SHARE * margin
        fall = np.minimum(change - error, shifted * change.min(axis=1, keepdims=True))
        rise = np.maximum(change + error, shifted * change.max(axis=1, keepdims=True))
        return np.column_stack([(known + fall).min(axis=1), (known + rise).max(axis=1)])
