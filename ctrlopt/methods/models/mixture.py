"""How known signals are mixed into a prediction, and which way has predicted them better."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ctrlopt.surrogates.gp import GP, TINY

from .rational import RationalMixture, Spectra

# A ratio is tried on signals of these lengths. Shorter ones are hardly series in time, and longer
# ones are subsampled, to save time.
RATIONAL_LENGTHS = range(30, 10_001)
# A comparison keeps this share of its weight at each later one.
_MEMORY = 0.7
# No single comparison counts for more than this log ratio of errors, as an exact fit would.
_LARGEST_LEAD = 2.0


class Mixture(Protocol):
    """A prediction from n known signals of m samples."""

    def at(self, weights: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The signals (..., m) for a GP's weights (..., n), which sum to 1.

        The second result takes a derivative by those samples to one by the weights.
        """


class LinearMixture:
    """Σ wᵢ rᵢ, which is the GP's own prediction of each sample."""

    def __init__(self, signals: np.ndarray) -> None:
        self._first = signals[0]
        self._changes = signals - signals[0]

    def at(self, weights: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        return self._first + weights @ self._changes, lambda by_sample: by_sample @ self._changes.T


class MixtureContest:
    """Each mixture predicts the newest signal from the others, and the one that leads is used.

    Args:
        lead: The rational one's so far: a fading sum of log(the linear one's error / its own).
        newest: The row of that signal.
    """

    def __init__(self, lead: float, newest: int) -> None:
        self.lead = lead
        self._newest = newest

    def winner(self, signals: np.ndarray, gp: GP) -> RationalMixture | None:
        """The rational mixture of the signals at the GP's points, if it leads."""
        roughness = gp.roughness()
        spectra = Spectra(signals)
        # The first signal is the reference, which cannot be left out, so its neighbour is.
        row = self._newest or 1
        column = roughness[row]
        weights = -column / column[row]
        without_row = roughness + np.outer(weights, column)
        weights[row] = without_row[row] = without_row[:, row] = 0

        mixtures = LinearMixture(signals), RationalMixture(spectra, without_row)
        linear, rational = (np.linalg.norm(m.at(weights)[0] - signals[row]) for m in mixtures)
        lead = math.log(linear + TINY) - math.log(rational + TINY)
        self.lead = _MEMORY * self.lead + min(max(lead, -_LARGEST_LEAD), _LARGEST_LEAD)
        return RationalMixture(spectra, roughness) if self.lead > 0 else None
