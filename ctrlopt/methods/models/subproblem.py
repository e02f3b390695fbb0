"""The trust-region subproblem over real parameters, solved by SLSQP.

With v the step in units of the radius, M the metric, and μ and σ the local model's predictions:

    minimise     μ(v) - β σ(v) + penalty · s
    subject to   |v M| <= 1                         the trust region
                 μ_i(v) + back_off σ_i(v) <= s      each constraint, failure and known limit
                 s >= 0, and the point lies in the unit cube

The slack s is the elastic mode of SQP. It gives the problem a solution even if nothing in the
region is feasible: the closest miss. Without constraints there is no slack. A model of the error
signal has no σ, so with it the step minimises μ alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from . import constants
from .local import LocalModel

# The solver sees s in this unit, which splits the penalty evenly between objective and constraints.
_SLACK_UNIT = constants.VIOLATION_PENALTY**-0.5


class _Inequalities(NamedTuple):
    """What must stay >= 0, the trust region first, and its Jacobian by the variables."""

    values: np.ndarray
    jacobian: np.ndarray


class Subproblem:
    """The variables are v on the free axes, followed by the slack if there is one.

    Args:
        radius: In the model's coordinates.
        start: An offset (d,). It also gives the values of the axes that are not free.
        free: Shape (d,), boolean.
    """

    def __init__(
        self,
        model: LocalModel,
        *,
        radius: float,
        beta: float,
        back_off: float,
        start: np.ndarray,
        free: np.ndarray,
    ) -> None:
        self.model = model
        self.radius = radius
        self.beta = beta
        self.back_off = back_off
        self.start = start
        self.free = free
        self.size = int(free.sum())
        self.has_slack = model.is_constrained
        self.ellipsoid = model.metric[free] @ model.metric[:, free]  # |v M|² = vᵀ ellipsoid v
        # SLSQP asks for the values and the Jacobian in separate calls.
        self._cache: dict[bytes, _Inequalities] = {}

    def solve(self) -> np.ndarray:
        """The best offset, shape (d,)."""
        tolerance = constants.CONSTRAINED_TOLERANCE if self.has_slack else constants.FREE_TOLERANCE
        solution = minimize(
            self._objective,
            self._first_variables(),
            jac=True,
            method="SLSQP",
            bounds=self._bounds(),
            constraints={
                "type": "ineq",
                "fun": lambda variables: self._inequalities(variables).values,
                "jac": lambda variables: self._inequalities(variables).jacobian,
            },
            options={"maxiter": constants.SOLVER_ITERATIONS + self.size, "ftol": tolerance},
        )
        step = solution.x[: self.size]
        if not np.isfinite(step).all():
            return self.start
        length = np.sqrt(step @ self.ellipsoid @ step)
        return self._offset(step / max(length, 1.0))  # SLSQP may stop outside the region.

    def _first_variables(self) -> np.ndarray:
        """The start, with the least slack that makes it feasible."""
        step = self.start[self.free] / self.radius
        if not self.has_slack:
            return step
        margins = self._inequalities(np.append(step, 0.0)).values[1:]
        return np.append(step, max(-margins.min(), 0) / _SLACK_UNIT)

    def _bounds(self) -> Bounds:
        corners = self.model.frame.to_local(np.array([[0.0], [1.0]]))
        low, high = corners[:, self.free] / self.radius
        if not self.has_slack:
            return Bounds(low, high)
        return Bounds(np.append(low, 0), np.append(high, np.inf))

    def _offset(self, variables: np.ndarray) -> np.ndarray:
        offset = self.start.copy()
        offset[self.free] = variables[: self.size] * self.radius
        return offset

    def _objective(self, variables: np.ndarray) -> tuple[float, np.ndarray]:
        value, by_offset = self.model.lower_bound_with_gradient(self._offset(variables), self.beta)
        gradient = by_offset[self.free] * self.radius
        if not self.has_slack:
            return value, gradient
        return value + variables[-1] / _SLACK_UNIT, np.append(gradient, 1 / _SLACK_UNIT)

    def _inequalities(self, variables: np.ndarray) -> _Inequalities:
        key = variables.tobytes()
        if key not in self._cache:
            region = self._region(variables[: self.size])
            self._cache = {key: self._with_constraints(region, variables)}
        return self._cache[key]

    def _region(self, step: np.ndarray) -> _Inequalities:
        """1 - |v M|²."""
        half_gradient = (self.ellipsoid @ step)[None]
        return _Inequalities(1 - half_gradient @ step, -2 * half_gradient)

    def _with_constraints(self, region: _Inequalities, variables: np.ndarray) -> _Inequalities:
        """The region's row, followed by s - μ_i - back_off σ_i for each constraint."""
        if not self.has_slack:
            return region
        offset = self._offset(variables)
        slack = variables[-1] * _SLACK_UNIT
        values, jacobian = region
        for gp in self.model.bounds:
            mean, std, mean_gradient, std_gradient = gp.predict_slope(offset)
            margins = slack - mean - self.back_off * std - constants.CONSTRAINT_MARGIN
            by_offset = -(mean_gradient + self.back_off * std_gradient)
            values = np.append(values, margins)
            jacobian = np.vstack([jacobian, by_offset[self.free].T * self.radius])
        by_slack = np.full(len(values), _SLACK_UNIT)
        by_slack[0] = 0.0  # The region does not yield.
        return _Inequalities(values, np.column_stack([jacobian, by_slack]))
