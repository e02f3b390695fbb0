"""What a search needs of a model of the cost, and the model that sees nothing but the costs."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ctrlopt.surrogates.kernels import Prior
from ctrlopt.surrogates.warp import Warp, safe_unit

from . import constants
from .fitting import GPFitter


class CostModel(Protocol):
    """A model of the cost.

    A search compares points on the model's own scale, which may be any increasing function of the
    cost that keeps its values moderate.

    Attributes:
        values: Shape (n,): the modelled results on that scale. A local model's centre is first.
        unit: A cost in multiples of which predictions can be added without overflow.
    """

    values: np.ndarray
    unit: float

    def lower_bound(self, points: np.ndarray, beta: float) -> np.ndarray:
        """The lower confidence bound μ - β σ at points (q, d), on the model's scale."""

    def lower_bound_with_gradient(self, point: np.ndarray, beta: float) -> tuple[float, np.ndarray]:
        """The same at one point (d,), and its gradient."""

    def predicted_reduction(self, point: np.ndarray) -> float:
        """The first result's cost less that predicted at one point (d,), in the user's units."""

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The costs at points (q, d) and their standard deviations, in multiples of `unit`."""


class WarpedCost:
    """A `CostModel`: a GP of the warped costs, with the warp fitted along with it.

    Args:
        points, costs: Shapes (n, d) and (n,). The costs may have any size.
        knee: The prior of the warp's knee.
        stderr: Shape (n,): the standard error of each cost, or NaN. Only their ratios count.

    Attributes:
        hyper: The hyperparameters, from which a later fit can start.
        noise_std: Of the warped costs.
    """

    def __init__(
        self,
        points: np.ndarray,
        costs: np.ndarray,
        fitter: GPFitter,
        *,
        knee: Prior,
        stderr: np.ndarray | None = None,
    ) -> None:
        factors = 1.0 if stderr is None else _relative_variances(costs, stderr, knee)
        fit = fitter.fit(points, costs, knee=knee, nugget_factors=factors)
        assert fit.warp is not None
        self.gp = fit.gp
        self.warp = fit.warp
        self.hyper = fit.hyper
        self.values = fit.gp.values
        self.unit = safe_unit(costs)
        self.noise_std = float(fit.gp.scale * np.sqrt(fit.nugget))

    def lower_bound(self, points: np.ndarray, beta: float) -> np.ndarray:
        mean, std = self.gp.predict(points)
        return mean - beta * std

    def lower_bound_with_gradient(self, point: np.ndarray, beta: float) -> tuple[float, np.ndarray]:
        mean, std, mean_gradient, std_gradient = self.gp.predict_slope(point)
        return float(mean - beta * std), mean_gradient - beta * std_gradient

    def predicted_reduction(self, point: np.ndarray) -> float:
        warped = np.append(self.values[0], self.gp.mean(point[None]))
        before, after = self.warp.for_costs_in(self.unit).inverse(warped)
        return (float(before) - float(after)) * self.unit

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = self.gp.predict(points)
        warp = self.warp.for_costs_in(self.unit)
        return warp.inverse(mean), warp.inverse_std(mean, std)


def _relative_variances(costs: np.ndarray, stderr: np.ndarray, knee: Prior) -> np.ndarray | float:
    """Of the warped costs, as multiples of the median. An unknown one is the median."""
    if not (stderr > 0).any():
        return 1.0
    warp = Warp.of(costs).with_knee_times(np.exp(knee.mean[0]))
    warped = stderr / (1 + warp.excess(costs))
    ratios = np.nan_to_num(warped / np.median(warped[stderr > 0]), nan=1.0)
    widest = np.sqrt(constants.WIDEST_WEIGHT)
    return np.clip(ratios, 1 / widest, widest) ** 2
