"""A cost computed from a model of the error signal.

A signal changes far more simply with the parameters than its norm does. See Astudillo and
Frazier, "Bayesian Optimization of Composite Functions".
"""

from __future__ import annotations

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.geometry import typical_size
from ctrlopt.surrogates.gp import TINY

from .fitting import GPFitter
from .mixture import LinearMixture, Mixture, MixtureContest
from .shortening import shortened

# The kernel is fitted to the components that are at least this share of the largest in size.
_LEAST_COMPONENT = 0.1
# Rounds the corner of |r|, relative to the signal's mean size, so that a gradient search works.
_CORNER_ROUNDING = 1e-3
# A signal at the median distance from the first gets this many times its nugget, and the factor
# grows with this power of the distance, up to a distance of this many medians.
_FAR_NUGGET_FACTOR = 1_000
_FAR_NUGGET_POWER = 4
_FARTHEST = 1e3


def signal_lengths(history: History, rows: np.ndarray) -> np.ndarray:
    """Shape (n,), and 0 for a row without a signal. Only equally long ones can be compared."""
    signals = map(history.signal, history.numbers[rows].tolist())
    return np.array([0 if signal is None else len(signal) for signal in signals])


def signals_of(history: History, rows: np.ndarray) -> np.ndarray:
    """Shape (n, m): the signals of rows whose signals are equally long, as a new array."""
    return np.array([history.signal(number) for number in history.numbers[rows].tolist()])


class SignalCost:
    """A `CostModel`: cost(x) = Σ_j |r_j(x)|^p + rest(x).

    A GP weighs the known signals, and their `Mixture` is the signal r. The same GP models the rest:
    whatever the signal leaves out, such as other terms of the cost, noise and dropped samples.

    Args:
        points, costs: Shapes (n, d) and (n,).
        signals: Shape (n, m). The first should be the best point's. They may be large, and so
            are scaled in place.
        power: p.
        discount_far: Trust a signal less the more it differs from the first. That suits a search
            that closes in on the first point, but under noise all signals differ.
        contest: Lets the signals be mixed as a ratio, if that predicts them better.

    Attributes:
        gp: Its outputs are the weights of the n signals.
        hyper: The hyperparameters, from which a later fit can start.
        unit: The cost that is 1 on the model's scale.
    """

    def __init__(
        self,
        points: np.ndarray,
        costs: np.ndarray,
        signals: np.ndarray,
        fitter: GPFitter,
        *,
        power: float,
        discount_far: bool,
        contest: MixtureContest | None = None,
    ) -> None:
        self.power = power
        # One unit for both, in which neither the signals nor the costs exceed 1.
        size = max(signals.max(), -signals.min(), np.abs(costs).max() ** (1 / power)) or 1.0
        with np.errstate(over="ignore"):
            self.unit = float(np.clip(np.float64(size) ** power, TINY, 1 / TINY))
        self.values = costs / self.unit
        signals /= size
        if contest is None:
            signals = shortened(signals, power)

        factors = _nugget_factors(signals) if discount_far else 1.0
        fit = fitter.fit(points, _leading_components(signals), nugget_factors=factors)
        self.hyper = fit.hyper
        self.gp = fit.gp.with_values(np.eye(len(points)))
        rational = contest and contest.winner(signals, self.gp)
        self._mixture: Mixture = rational or LinearMixture(signals)
        self._corner = (_CORNER_ROUNDING * np.abs(signals[0]).mean()) ** 2 + TINY
        self._rest = self.gp.with_values(self.values - self._sum(self.gp.mean(points)))

    def lower_bound(self, points: np.ndarray, beta: float) -> np.ndarray:
        """The mean alone, whatever β is: a search on the signal only exploits."""
        gp = self.gp
        cross = gp.kernel.cross(gp.params, points, gp.points)
        of_signal = self._sum(gp.level + cross @ gp.weights)
        return of_signal + self._rest.level + cross @ self._rest.weights

    def lower_bound_with_gradient(self, point: np.ndarray, beta: float) -> tuple[float, np.ndarray]:
        gp = self.gp
        cross, cross_gradient = gp.kernel.slope(gp.params, point, gp.points)
        of_signal, by_weight = self._sum_with_gradient(gp.level + cross @ gp.weights)
        by_cross = gp.weights @ by_weight + self._rest.weights
        value = of_signal + self._rest.level + cross @ self._rest.weights
        return float(value), by_cross @ cross_gradient

    def predicted_reduction(self, point: np.ndarray) -> float:
        return float(self.values[0] - self.lower_bound(point[None], 0.0)[0]) * self.unit

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation is by the delta method.

        Near its prediction the cost is linear in the outputs: g·r + rest, with g = ∂cost/∂r. That
        is one more output of the GP, with values v at the n points, and so it has the prior
        variance vᵀK⁻¹v / n.
        """
        rest = self._rest
        of_signal, by_weight = self._sum_with_gradient(self.gp.mean(points))
        rest_mean, rest_std = rest.predict(points)
        linearised = rest.with_values((by_weight + rest.values).T)
        return of_signal + rest_mean, rest_std / rest.scale * linearised.scale

    def _sum(self, weights: np.ndarray) -> np.ndarray:
        """Σ |r|^p for weights (..., n), with the corner rounded: |r|² becomes r² + corner."""
        signals, _ = self._mixture.at(weights)
        return ((signals * signals + self._corner) ** (self.power / 2)).sum(axis=-1)

    def _sum_with_gradient(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, and its derivatives by the weights."""
        signals, pullback = self._mixture.at(weights)
        squares = signals * signals + self._corner
        terms = squares ** (self.power / 2)
        return terms.sum(axis=-1), pullback(self.power * signals * terms / squares)


def _nugget_factors(signals: np.ndarray) -> np.ndarray:
    """Shape (n,). A signal that is far from the first says little about the first's point."""
    distances = np.linalg.norm(signals - signals[0], axis=1)
    in_medians = np.minimum(distances / typical_size(distances), _FARTHEST)
    return 1 + _FAR_NUGGET_FACTOR * in_medians**_FAR_NUGGET_POWER


def _leading_components(signals: np.ndarray) -> np.ndarray:
    """Shape (n, k): the principal components of how signals (n, m) differ from the first one."""
    changes = signals - signals[0]
    gram = changes @ changes.T
    # Each change is scaled to length 1, so that the largest ones do not decide alone.
    lengths = np.sqrt(gram.diagonal()) + TINY**0.5
    variances, components = np.linalg.eigh(gram / lengths / lengths[:, None])
    leading = variances >= _LEAST_COMPONENT**2 * variances[-1]
    return lengths[:, None] * components[:, leading]
