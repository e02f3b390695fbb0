"""A cost computed from a model of the error signal.

A signal changes far more simply with the parameters than its norm does. See Astudillo and
Frazier, "Bayesian Optimization of Composite Functions".
"""

from __future__ import annotations

import numpy as np

from .gp import GP

_SAMPLES = 1_500
_LEADING = 0.1
# Rounds the corner of |r|, relative to the signal's mean size, so that a gradient search works.
_ROUNDING = 1e-3


def shortened(signals: np.ndarray, power: float) -> np.ndarray:
    """Signals (n, m) as fewer samples, in which mixtures of them differ in cost as before.

    For squares this is exact. Otherwise samples are picked in proportion to how much they vary,
    and weighted to match; what they miss is mostly the same in all signals.
    """
    count, length = signals.shape
    if power == 2 and length > count:
        return np.transpose(np.linalg.qr(signals.T, mode="r"))
    if length <= _SAMPLES:
        return signals
    share = np.abs(signals[1 : count // 2 + 2] - signals[0]).mean(axis=0) if count > 1 else 0.0
    share = share + np.full(length, 0.1 * np.mean(share) + 1e-300)
    share /= share.sum()
    # Evenly spaced picks could alias with interleaved channels; golden-ratio offsets cannot.
    steps = np.arange(_SAMPLES)
    picks = np.searchsorted(np.cumsum(share)[:-1], (steps + steps * 0.618034 % 1) / _SAMPLES)
    picks, repeats = np.unique(picks, return_counts=True)
    return signals[:, picks] * (repeats / (_SAMPLES * share[picks])) ** (1 / power)


def leading_components(signals: np.ndarray) -> np.ndarray:
    """Shape (n, k): the main ways in which signals (n, m) differ from the first one."""
    changes = signals - signals[0]
    gram = changes @ changes.T
    # Each signal gets one vote, however large it is.
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    strengths, mixtures = np.linalg.eigh(gram / sizes / sizes[:, None])
    kept = strengths >= _LEADING**2 * strengths[-1]
    return sizes[:, None] * mixtures[:, kept]


class SignalCost:
    """sum(|predicted signal| ** power), plus a model of the rest of the cost.

    The rest is whatever the signal leaves out: other terms of the cost, noise, dropped samples.

    Args:
        gp: Supplies the kernel and the points, shape (n, d).
        signals: Shape (n, m), of moderate size. The first should be the best point's.
        costs: Shape (n,), in units that match the signals'.
    """

    def __init__(self, gp: GP, signals: np.ndarray, costs: np.ndarray, power: float) -> None:
        self.power, self.signal = power, gp.with_values(signals)
        self._corner = (_ROUNDING * np.abs(signals[0]).mean()) ** 2 + 1e-300
        self.rest = gp.with_values(costs - self._norm(self.signal.mean(gp.points)))

    def mean(self, points: np.ndarray) -> np.ndarray:
        """The predicted cost at points (q, d)."""
        signal, rest = self.signal, self.rest
        cross = signal.kernel.cross(signal.params, points, signal.points)
        return self._norm(signal.level + cross @ signal.weights) + rest.level + cross @ rest.weights

    def mean_slope(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The predicted cost at one point (d,), and its gradient."""
        signal, rest = self.signal, self.rest
        cross, gradient = signal.kernel.slope(signal.params, point, signal.points)
        predicted = signal.level + cross @ signal.weights
        squares = predicted * predicted + self._corner
        terms = squares ** (self.power / 2)
        weights = signal.weights @ (self.power * predicted * terms / squares) + rest.weights
        return terms.sum() + rest.level + cross @ rest.weights, weights @ gradient

    def _norm(self, signals: np.ndarray) -> np.ndarray:
        return ((signals * signals + self._corner) ** (self.power / 2)).sum(axis=-1)
