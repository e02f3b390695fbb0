"""The quadratic programme that gives one step of a descent."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

# A violation of 1 % of a limit weighs as much as this many per cent of the cost.
PENALTY = 10.0
# A step aims this share inside each limit, so that it lands on the right side.
_MARGIN = 1e-4
# The solver needs some curvature in σ and in t, the last two unknowns.
_SLACK_CURVATURES = (0.01, 0.5)


class Planes(NamedTuple):
    """Linear models `offsets + slopes @ d` of the change of the cost and of the constraints.

    A function with a kink has several planes, and the highest counts.

    Attributes:
        functions: Whose each plane is: 0 for the cost, and from 1 on a constraint's.
    """

    functions: np.ndarray
    offsets: np.ndarray
    slopes: np.ndarray

    def merit(self, step: np.ndarray) -> float:
        """The change of the cost, and the penalty on the largest violation."""
        heights = self.offsets + self.slopes @ step
        is_cost = self.functions == 0
        return heights[is_cost].max() + PENALTY * heights[~is_cost].max(initial=0.0)


def best_step(
    planes: Planes, hessian: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The step d between these bounds, and each plane's Lagrange multiplier. They solve

    minimise ½ dᵀ H d + σ + PENALTY t,  with cost planes ≤ σ, constraint planes ≤ t, and t ≥ 0.
    """
    size = len(hessian)
    is_cost = planes.functions == 0
    # No step can move a level plane inside its limit, such as an overshoot of 0.
    margins = _MARGIN * (~is_cost & planes.slopes.any(axis=1))
    unknowns = np.eye(size + 2)
    rows = np.vstack(
        [
            np.column_stack([-planes.slopes, is_cost, ~is_cost]),
            unknowns[:size],
            -unknowns[:size],
            unknowns[-1],
        ]
    )
    floors = np.concatenate([planes.offsets + margins, lower, -upper, [0.0]])
    curvature = np.diag(np.append(np.zeros(size), _SLACK_CURVATURES))
    curvature[:size, :size] = hessian
    gradient = unknowns[-2] + PENALTY * unknowns[-1]
    solution, multipliers = _least_quadratic(curvature, gradient, rows, floors)
    return np.clip(solution[:size], lower, upper), multipliers[: len(is_cost)]


def _least_quadratic(
    H: np.ndarray, g: np.ndarray, A: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The x that minimises ½ xᵀ H x + gᵀ x with A x ≥ b, and the multipliers.

    With H = L Lᵀ and y = Lᵀ x + L⁻¹ g, this asks for the shortest y with G y ≥ h. That is Lawson
    and Hanson's least distance problem, whose dual is one of non-negative least squares.
    """
    inverse = solve_triangular(np.linalg.cholesky(H), np.eye(len(H)), lower=True)
    shift = inverse @ g
    G = A @ inverse.T
    h = b + G @ shift
    dual, _ = nnls(np.vstack([G.T, h]), np.append(np.zeros(len(H)), 1.0), maxiter=50 * len(h))
    multipliers = dual / (1 - h @ dual)
    return inverse.T @ (G.T @ multipliers - shift), multipliers
