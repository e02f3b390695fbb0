"""The most probable parameters of one structure, and the evidence for that structure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .likelihood import ModelLikelihood
from .structures import ModelStructure

_DIFFERENCE = 1e-5  # The step in θ for derivatives.
# Each iteration tries all these Levenberg-Marquardt dampings, in units of the prior's precision,
# and these multiples of the step at each.
_DAMPINGS = np.array([0, 0, 0, 3, 30, 300, 1e4, 1e6])
_LENGTHS = np.array([2.5, 1, 0.4, 1, 1, 1, 1, 1])
_MAX_ITERATIONS = 40
# A gain in log-probability below this changes no conclusion.
_TOLERANCE = 0.03
# A search is given up if this many more iterations like its last would not catch up with a rival.
_PATIENCE = 15


@dataclass(frozen=True)
class Mode:
    """The peak of one structure's posterior.

    Attributes:
        cost, weights: As in `Evaluation`.
        curvature: The inverse covariance of θ, from the Fisher information and the prior.
    """

    likelihood: ModelLikelihood
    theta: np.ndarray
    cost: float
    weights: np.ndarray
    curvature: np.ndarray

    @property
    def structure(self) -> ModelStructure:
        return self.likelihood.structure

    @property
    def values(self) -> dict[str, float]:
        """θ by name, from which another fit can start."""
        return dict(zip(self.likelihood.names, self.theta.tolist(), strict=True))

    @cached_property
    def log_evidence(self) -> float:
        """ln p(y | structure), by Laplace's approximation."""
        std = self.likelihood.std
        return -self.cost - np.linalg.slogdet(self.curvature * std * std[:, None])[1] / 2


def find_mode(likelihood: ModelLikelihood, starts: np.ndarray, to_beat: float = np.inf) -> Mode:
    """Fisher scoring from the best of the starts, shape (starts, parameters).

    Args:
        to_beat: The cost above which the result is of no interest.
    """
    theta = starts[likelihood(starts).cost.argmin()] if len(starts) > 1 else starts[0]
    for _ in range(_MAX_ITERATIONS):
        mode, gradient = _expansion(likelihood, theta)
        trials = np.clip(theta + _steps(mode, gradient), likelihood.low, likelihood.high)
        costs = likelihood(trials).cost
        gained = mode.cost - costs.min()
        if not gained > max(_TOLERANCE, (mode.cost - to_beat) / _PATIENCE):
            break
        theta = trials[costs.argmin()]
    return mode


def _expansion(likelihood: ModelLikelihood, theta: np.ndarray) -> tuple[Mode, np.ndarray]:
    """The cost to second order around θ, and its gradient."""
    steps = np.vstack([np.zeros(len(theta)), _DIFFERENCE * np.eye(len(theta))])
    around = likelihood(theta + steps)

    def derivative(values: np.ndarray) -> np.ndarray:
        return (values[1:] - values[0]) / _DIFFERENCE

    by_errors = derivative(around.innovations)
    by_variance = derivative(around.log_precision)
    curvature = by_errors @ by_errors.T + by_variance @ by_variance.T
    curvature += np.diag(likelihood.std**-2)
    mode = Mode(likelihood, theta, float(around.cost[0]), around.weights[0], curvature)
    return mode, derivative(around.cost)


def _steps(mode: Mode, gradient: np.ndarray) -> np.ndarray:
    """A step for each damping. Parameters that press against a bound stay there."""
    likelihood = mode.likelihood
    free = np.where(gradient > 0, mode.theta > likelihood.low, mode.theta < likelihood.high)
    std = likelihood.std[free]
    curvatures, axes = np.linalg.eigh(mode.curvature[np.ix_(free, free)] * std * std[:, None])
    along_axes = (gradient[free] * std) @ axes / (np.maximum(curvatures, 1) + _DAMPINGS[:, None])
    steps = np.zeros((len(_DAMPINGS), len(gradient)))
    steps[:, free] = -_LENGTHS[:, None] * along_axes @ axes.T * std
    return steps
