"""Signals between known ones, as a ratio at each frequency.

At each frequency, every signal of a linear closed loop is a ratio N / D with D = 1 + G C. Both
parts are linear in the gains, while the signal itself rings and grows. So with the spectra Fᵢ of
the known signals, and a GP's weights wᵢ, the prediction is a rational function in barycentric form:

    F = Σ wᵢ Dᵢ Fᵢ / Σ wᵢ Dᵢ

The denominators Dᵢ are unknown. In each band of frequencies they are those that make both parts
smoothest in the GP's own measure, |v|² = vᴴ Q v:

    minimise  Σ_frequencies |D F|² + λ |D|²,  with D₀ = 1

That is a linear system for each band. Several steps or loops in one signal share a denominator,
and differ only in their numerators.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from ctrlopt.surrogates.gp import TINY

# Zeros after the signal keep its end from wrapping round to its start.
_PADDING = 2
# A band is this share of its frequency wide, and at least as wide as the signal can resolve.
_BAND_WIDTH = 0.15
# λ is a band's median energy, plus this share of their mean, which keeps D = 1 in empty bands.
_LEAST_ENERGY = 1e-6
# The systems' diagonals grow by this factor, since signals may be all but equal.
_JITTER = 1 + 1e-10


class Spectra:
    """Those of signals (n, m), of which the first is the reference."""

    def __init__(self, signals: np.ndarray) -> None:
        self.first = signals[0]
        self.padded = next_fast_len(_PADDING * signals.shape[1], real=True)
        values = rfft(signals, self.padded)
        self.changes = values - values[0]
        self.edges = _band_edges(values.shape[1])
        bands = (values[:, low:high] for low, high in pairwise(self.edges))
        grams = np.array([band.conj() @ band.T for band in bands])
        energies = np.median(grams.diagonal(axis1=1, axis2=2).real, axis=1)
        weights = energies + _LEAST_ENERGY * energies.mean()
        self._grams = grams / (weights[:, None, None] + TINY) + 1

    def denominators(self, roughness: np.ndarray) -> np.ndarray:
        """Shape (n, bands), for Q (n, n). A row of zeros in Q leaves that signal out."""
        rows = np.flatnonzero(roughness.diagonal()[1:] > 0) + 1
        systems = self._grams[:, rows] * roughness[rows]
        square = systems[:, :, rows]
        diagonal = np.arange(len(rows))
        square[:, diagonal, diagonal] *= _JITTER
        denominators = np.ones((len(roughness), len(systems)), dtype=complex)
        denominators[rows] = np.linalg.solve(square, -systems[:, :, :1])[:, :, 0].T
        return denominators


class RationalMixture:
    """A `Mixture` in the barycentric form."""

    def __init__(self, spectra: Spectra, roughness: np.ndarray) -> None:
        self._spectra = spectra
        self._widths = np.diff(spectra.edges)
        self._denominators = spectra.denominators(roughness)
        numerators = np.repeat(self._denominators, self._widths, axis=1) * spectra.changes
        # As pairs of real numbers, real weights multiply them without a complex copy.
        self._numerators = np.ascontiguousarray(numerators).view(float)

    def at(self, weights: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        spectra = self._spectra
        inverse = np.repeat(1 / (weights @ self._denominators), self._widths, axis=-1)
        change = (weights @ self._numerators).view(complex) * inverse

        def pullback(by_sample: np.ndarray) -> np.ndarray:
            # The adjoint of irfft. Each frequency but 0 and the Nyquist frequency counts twice.
            by_change = rfft(by_sample, spectra.padded) / spectra.padded
            by_change[..., 1 : (spectra.padded + 1) // 2] *= 2
            by_numerator = by_change * inverse.conj()
            by_denominator = -np.add.reduceat(by_numerator.conj() * change, spectra.edges[:-1], -1)
            of_numerators = by_numerator.view(float) @ self._numerators.T
            return of_numerators + (by_denominator @ self._denominators.T).real

        return spectra.first + irfft(change, spectra.padded)[..., : len(spectra.first)], pullback


def _band_edges(count: int) -> np.ndarray:
    edges = [0]
    while edges[-1] < count:
        edges.append(edges[-1] + max(_PADDING, int(_BAND_WIDTH * edges[-1])))
    return np.minimum(edges, count)
