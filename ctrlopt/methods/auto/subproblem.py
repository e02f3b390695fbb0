"""Minimise a local model inside an ellipsoid, the cube and its modelled limits, with SLSQP."""

from __future__ import annotations

import numpy as np
from scipy.optimize import Bounds, minimize

from .local import LocalModel

# One unit of expected violation outweighs any gain in cost.
PENALTY = 1e3
# The slack's unit splits the penalty evenly between the objective and the constraints.
_SLACK = PENALTY**-0.5
_INSIDE = 1e-6


class Subproblem:
    """The variables are the free axes in units of the radius and, if there are limits, a slack.

    The slack takes up violations, so that there is always a solution: the closest miss.

    Args:
        reach: The radius, in the model's coordinates.
        start: Shape (d,). It also gives the values of the axes that are not free.
    """

    def __init__(
        self,
        model: LocalModel,
        reach: float,
        start: np.ndarray,
        free: np.ndarray,
        daring: float,
        caution: float,
    ) -> None:
        self.model, self.reach, self.start, self.free = model, reach, start, free
        self.daring, self.caution = daring, caution
        self.size = int(free.sum())
        self.ball = model.metric[free] @ model.metric[:, free]
        self._known: tuple[bytes, np.ndarray, np.ndarray] | None = None

    def solve(self) -> np.ndarray:
        """The best offset, shape (d,)."""
        first = self.start[self.free] / self.reach
        low, high = self.model.frame.local(np.array([[0.0], [1.0]]))[:, self.free] / self.reach
        if self.model.limits:
            slack = max(-self._room(np.append(first, 0.0))[0][1:].min(), 0) / _SLACK
            first, low, high = np.append(first, slack), np.append(low, 0), np.append(high, np.inf)
        room = {"fun": lambda v: self._room(v)[0], "jac": lambda v: self._room(v)[1]}
        found = minimize(
            self._objective,
            first,
            jac=True,
            method="SLSQP",
            bounds=Bounds(low, high),
            constraints={"type": "ineq", **room},
            options={"maxiter": 20 + self.size, "ftol": 1e-4 if self.model.limits else 3e-3},
        ).x[: self.size]
        if not np.isfinite(found).all():
            return self.start
        return self._offset(found / max(np.sqrt(found @ self.ball @ found), 1.0))

    def _offset(self, variables: np.ndarray) -> np.ndarray:
        offset = self.start.copy()
        offset[self.free] = variables[: self.size] * self.reach
        return offset

    def _objective(self, variables: np.ndarray) -> tuple[float, np.ndarray]:
        value, rise = self.model.promise_slope(self._offset(variables), self.daring)
        gradient = rise[self.free] * self.reach
        if not self.model.limits:
            return value, gradient
        return value + variables[-1] / _SLACK, np.append(gradient, 1 / _SLACK)

    def _room(self, variables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What must stay >= 0, the ellipsoid first, and its Jacobian."""
        if self._known is None or self._known[0] != variables.tobytes():
            pull = self.ball @ variables[: self.size]
            values, jacobian = 1 - pull[None] @ variables[: self.size], -2 * pull[None]
            for gp in self.model.limits:
                mean, spread, mean_rise, spread_rise = gp.predict_slope(self._offset(variables))
                margins = variables[-1] * _SLACK - mean - self.caution * spread - _INSIDE
                slopes = -(mean_rise + self.caution * spread_rise)[self.free].T * self.reach
                values, jacobian = np.append(values, margins), np.vstack([jacobian, slopes])
            if self.model.limits:
                jacobian = np.column_stack([jacobian, (np.arange(len(values)) > 0) * _SLACK])
            self._known = variables.tobytes(), values, jacobian
        return self._known[1:]
