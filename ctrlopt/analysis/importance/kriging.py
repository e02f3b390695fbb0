"""Kriging for a sensitivity analysis: the shared GP on warped costs, with a θ near 0 if idle.

The RBF kernel exp(-Σ Δx_i² / (2 ℓ_i²)) is Kriging's exp(-Σ θ_i Δx_i²) with θ_i = 1 / (2 ℓ_i²).
θ_i is called the *activity* of input i.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.methods.geometry import typical_size
from ctrlopt.surrogates.base import Context, Surrogate
from ctrlopt.surrogates.bowl import Bowl
from ctrlopt.surrogates.evidence import Evidence, Fit
from ctrlopt.surrogates.forest import Forest
from ctrlopt.surrogates.gp import GP
from ctrlopt.surrogates.kernels import RBF, Kernel, Prior
from ctrlopt.surrogates.warp import Warp

from .region import Region
from .transform import CostTransform

# --- Constants of the fit ---
# The prior of the log nugget. Tables come with no word on their noise, so it is wide.
_NUGGET = Prior.of(1, math.log(1e-3), 4.0, math.log(1e-8), math.log(30))
# The prior of the log of the warp's knee, relative to the median excess cost. A lower knee would
# spend the model on the best costs, which hold little of the variance.
_KNEE = Prior.of(1, 1.0, 2.0, 0.0, 6.0)
# Costs within this many median excesses are best modelled raw, by a knee far beyond them all.
_MAX_UNWARPED_EXCESS = 10
_NO_KNEE = Prior.of(1, 12.0, 1.0, 12.0, 12.0)
# A bowl is quadratic only in raw costs, so its knee may lie anywhere. The prior's mean is this far
# below the log of the worst excess, and its upper bound this far above.
_BOWL_KNEE_BELOW = 1.0
_BOWL_KNEE_ABOVE = 8.0
_BOWL_KNEE_STD = 3.0
# A factorisation costs n³. The likelihood needs many and the final model only one.
_LIKELIHOOD_POINTS = 300
_CONDITIONING_POINTS = 800
# A few trees rank the inputs well enough for a starting point.
_SCREENING_FOREST = Forest(trees=8, smallest_split=4)
# The second start's sum of θ, which stands for a few oscillations across the box.
_START_ACTIVITY = 15.0
# The share of that sum that goes to all inputs alike, so that none starts at θ = 0.
_START_EVEN_SHARE = 0.02
# The second start's nugget is small, so that the oscillations count as signal.
_START_NUGGET = 0.02
# Evaluations of the likelihood: a few from each start, then the rest from the better one.
_SCREENING_EVALUATIONS = 8
_FINAL_EVALUATIONS = 30
# A fit without one fold starts from that of all the trials, and so needs few.
_REFIT_EVALUATIONS = 6
# The kernel `Bowl` has a parameter for each pair of axes, which beyond this many is too slow.
MAX_BOWL_AXES = 30

# The origin and the unit of a GP's coordinates.
_Frame = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class RegionKriging:
    """A GP of the warped costs in a region.

    Attributes:
        origin, unit: Shape (d,). The GP takes (point - origin) / unit.
        hyper: As `Evidence` has them.
        misfit: Minus the log posterior of those, by which two kernels can be compared.
    """

    region: Region
    origin: np.ndarray
    unit: np.ndarray
    gp: GP
    warp: Warp
    hyper: np.ndarray
    misfit: float

    @classmethod
    def of(
        cls, region: Region, points: np.ndarray, costs: np.ndarray, rng: np.random.Generator
    ) -> RegionKriging:
        """With an RBF kernel. Only the first trials count, so the most spread out come first."""
        frame = (region.corner, region.size)
        evidence = _evidence(RBF(), frame, points, costs)
        fit = fit_from_two_starts(evidence, impurity_importance(points, costs, rng))
        return cls._conditioned(region, frame, points, costs, evidence, fit)

    @classmethod
    def bowl(
        cls, region: Region, centre: np.ndarray, points: np.ndarray, costs: np.ndarray
    ) -> RegionKriging:
        """With the default method's kernel, which can follow a valley that lies across the axes."""
        distances = np.linalg.norm((points - centre) / region.size, axis=1)
        frame = (centre, typical_size(distances) * region.size)
        evidence = _evidence(Bowl(), frame, points, costs)
        return cls._conditioned(region, frame, points, costs, evidence, evidence.fit())

    def refitted(self, points: np.ndarray, costs: np.ndarray) -> RegionKriging:
        """To most of the same trials."""
        frame = (self.origin, self.unit)
        evidence = _evidence(self.gp.kernel, frame, points, costs)
        fit = evidence.fit(self.hyper, evaluations=_REFIT_EVALUATIONS)
        return self._conditioned(self.region, frame, points, costs, evidence, fit)

    @classmethod
    def _conditioned(
        cls,
        region: Region,
        frame: _Frame,
        points: np.ndarray,
        costs: np.ndarray,
        evidence: Evidence,
        fit: Fit,
    ) -> RegionKriging:
        """On more trials than the likelihood could take."""
        assert fit.warp is not None
        origin, unit = frame
        local = (points[:_CONDITIONING_POINTS] - origin) / unit
        values = fit.warp(costs[:_CONDITIONING_POINTS])
        gp = GP(evidence.kernel, fit.gp.params, local, values, fit.nugget)
        misfit, _ = evidence(fit.hyper)
        return cls(region, origin, unit, gp, fit.warp, fit.hyper, misfit)

    def cost(self, points: np.ndarray) -> np.ndarray:
        """The posterior's median at points (q, d)."""
        return self.warp.inverse(self.gp.mean((points - self.origin) / self.unit))

    def band(self, points: np.ndarray) -> np.ndarray:
        """Shape (3, q): that cost, between those one standard deviation below and above it."""
        mean, std = self.gp.predict((points - self.origin) / self.unit)
        return self.warp.inverse(np.array([mean - std, mean, mean + std]))

    def left_out_costs(self) -> np.ndarray:
        """The cost of each trial that it is conditioned on, as predicted from all the others."""
        return self.warp.inverse(self.gp.values - self.gp.leave_one_out())

    def theta(self) -> np.ndarray:
        """Shape (parameters,): θ of an RBF kernel, with the region as the unit cube."""
        return theta_by_parameter(self.region.box, 0.5 * np.exp(-2 * self.gp.params))


@dataclass(frozen=True)
class TransformedKriging:
    """Kriging's costs on the scale at which the parameters are ranked."""

    kriging: RegionKriging
    transform: CostTransform

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self.transform.forward(self.kriging.cost(points))


@dataclass(frozen=True)
class KrigingRefit(Surrogate):
    """Fits a region's Kriging again to some of its trials, for cross-validation.

    Attributes:
        count: The number of all its trials. For those, it is not fitted again.
    """

    kriging: RegionKriging
    transform: CostTransform
    count: int

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> TransformedKriging:
        kriging = self.kriging
        if len(points) < self.count:
            kriging = kriging.refitted(points, self.transform.inverse(values))
        return TransformedKriging(kriging, self.transform)


def fit_from_two_starts(evidence: Evidence, activity: np.ndarray) -> Fit:
    """Fit an RBF kernel from the better of two starts: the prior's mean, and a guess.

    From the prior alone, with many idle inputs, the fit often takes oscillations for noise.

    Args:
        activity: Shape (d,): the guess at θ, up to a factor.
    """
    if not np.ptp(evidence.values, axis=0).any():
        return evidence.fit()
    dimension = len(activity)
    shares = activity / (activity.sum() or 1.0) + _START_EVEN_SHARE / dimension
    # The hyperparameters are log ℓ = -log(2 θ) / 2 for each input, then the log nugget.
    guess = evidence.prior.mean.copy()
    guess[:dimension] = -0.5 * np.log(2 * _START_ACTIVITY * shares)
    guess[dimension] = math.log(_START_NUGGET)

    def negative_log_posterior(hyperparameters: np.ndarray) -> float:
        value, _ = evidence(hyperparameters)
        return value

    from_prior = evidence.fit(evaluations=_SCREENING_EVALUATIONS)
    from_guess = evidence.fit(guess, evaluations=_SCREENING_EVALUATIONS)
    start = min(from_prior.hyper, from_guess.hyper, key=negative_log_posterior)
    return evidence.fit(start, evaluations=_FINAL_EVALUATIONS)


def theta_by_parameter(space: Space, by_axis: np.ndarray) -> np.ndarray:
    """Shape (parameters,), from θ of shape (d,). A choice's θ is that of a change of option."""
    by_parameter = []
    for axes in space.axes.values():
        own = by_axis[axes]
        if len(own) < 2:
            by_parameter.append(own.sum())
        else:  # With an axis for each option, a change moves two of them by 1.
            by_parameter.append(2 * own.mean())
    return np.array(by_parameter)


def _evidence(kernel: Kernel, frame: _Frame, points: np.ndarray, costs: np.ndarray) -> Evidence:
    origin, unit = frame
    first = slice(_LIKELIHOOD_POINTS)
    local = (points[first] - origin) / unit
    return Evidence(kernel, local, costs[first], nugget=_NUGGET, knee=_knee_prior(kernel, costs))


def _knee_prior(kernel: Kernel, costs: np.ndarray) -> Prior:
    worst_excess = Warp.of(costs).excess(costs).max()
    if worst_excess <= _MAX_UNWARPED_EXCESS:
        return _NO_KNEE
    if not isinstance(kernel, Bowl):
        return _KNEE
    worst = math.log(worst_excess)
    return Prior.of(1, worst - _BOWL_KNEE_BELOW, _BOWL_KNEE_STD, 0.0, worst + _BOWL_KNEE_ABOVE)


def impurity_importance(
    points: np.ndarray, costs: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shape (d,): each input's share of the warped costs' variance that a few trees remove."""
    trees = _SCREENING_FOREST.fit(points, Warp.of(costs)(costs), Context(rng)).trees
    return np.mean([tree.tree_.compute_feature_importances() for tree in trees], axis=0)
