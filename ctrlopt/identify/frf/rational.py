"""A rational model with dead time, fitted to a measured curve.

    G(s) = exp(-θ s) (Σ r / (s - p) + Σ c / s^k),   with k up to the number of integrators

The poles come from vector fitting (Gustavsen and Semlyen, "Rational approximation of frequency
domain responses by vector fitting"): σ G and σ = 1 + Σ q / (s - p) are fitted with the same poles,
which is linear, and the zeros of σ are the next poles. Data with a sample time T are fitted in
(z - 1) / T in place of s, with a dead time of whole samples.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar

from .curve import ResponseCurve

# The numbers of poles to try, besides the integrators.
_ORDERS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24)
# No more poles are tried once the misfit is the first share of the disks, or is the second, which
# noise can explain, and so many larger models have not done better.
_GOOD_ENOUGH = 0.25
_LIKE_NOISE = 0.6
_PATIENCE = 2
# Each pole must lower the misfit by this factor. Those that do less follow flaws of the data.
_WORTH_A_POLE = 1.04
# No disk counts as narrower than this share of the gain.
_LEAST_RADIUS = 0.004
_EVEN_POINTS = 150
_MOST_KNOTS = 250
# The model also follows the curve at these shares of the lowest frequency. Otherwise a slow pole
# and zero could give it the wrong sign there, and no loop around it would be stable.
_ASYMPTOTE = np.geomspace(1e-3, 0.7, 12)
_RELOCATIONS = 6
_FIRST_DAMPING = 0.02
# Poles stay within these factors of the band, since the data cannot vouch for others.
_BELOW_BAND = 10
_ABOVE_BAND = 30
# The curve's dead time includes some lag. The true one is sought from so many radians less, at the
# highest frequency, to so many more, and then found to this many.
_LESS_PHASE = 4.0
_MORE_PHASE = 0.5
_PHASE_TOLERANCE = 0.01
_SCANNED_DELAYS = 5


@dataclass(frozen=True, eq=False)
class RationalModel:
    """C (sI - A)⁻¹ B exp(-delay s), or the same in z.

    Attributes:
        misfit: The root mean square of its distance from the curve, in radii of the disks.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    delay: float
    misfit: float
    poles: _Poles


class _Poles(NamedTuple):
    """The real ones, and one of each conjugate pair."""

    real: np.ndarray
    pairs: np.ndarray

    def terms(self, s: np.ndarray) -> np.ndarray:
        """Shape (points, poles): (sI - A)⁻¹ B, which real coefficients combine."""
        upper = 1 / (s[:, None] - self.pairs)
        lower = 1 / (s[:, None] - self.pairs.conj())
        paired = np.stack([upper + lower, 1j * (upper - lower)], axis=2).reshape(len(s), -1)
        return np.hstack([1 / (s[:, None] - self.real), paired])

    def without_pair(self, index: int) -> _Poles:
        return self._replace(pairs=np.delete(self.pairs, index))

    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """A and B."""
        rotations = [[[p.real, p.imag], [-p.imag, p.real]] for p in self.pairs]
        B = np.append(np.ones(len(self.real)), np.tile([2.0, 0.0], len(self.pairs)))
        return block_diag(np.diag(self.real), *rotations), B


def fit_rational(curve: ResponseCurve, unstable_poles: int) -> RationalModel:
    """The smallest model that is about as close to the curve as the data allow."""
    fitter = _VectorFitter(curve, unstable_poles)
    models: list[RationalModel] = []
    for order in _ORDERS:
        if order >= max(unstable_poles, curve.integrators < 1):
            models.append(fitter.with_best_delay(order))
            chosen = min(models, key=lambda model: model.misfit * _WORTH_A_POLE ** len(model.A))
            has_stalled = chosen.misfit < _LIKE_NOISE and chosen in models[:-_PATIENCE]
            if chosen.misfit < _GOOD_ENOUGH or has_stalled:
                break
    return fitter.pruned(chosen)


class _VectorFitter:
    def __init__(self, curve: ResponseCurve, unstable_poles: int) -> None:
        self._curve = curve
        self._unstable_poles = unstable_poles
        self._dt = curve.data.dt
        knots = curve.knots[:: math.ceil(len(curve.knots) / _MOST_KNOTS)]
        omega = np.union1d(np.geomspace(*curve.band, _EVEN_POINTS), knots)
        omega = np.append(curve.band[0] * _ASYMPTOTE, omega)
        self._omega = omega[curve.disks(omega)[0] != 0]
        self._s = self._in_our_plane(1j * self._omega)
        self._response = curve.at(self._omega)
        _, radii = curve.disks(self._omega)
        self._weights = 1 / np.maximum(radii, _LEAST_RADIUS * np.abs(self._response))
        self._integrals = self._s[:, None] ** -np.arange(1, curve.integrators + 1)

    def with_best_delay(self, order: int) -> RationalModel:
        @cache
        def fitted(delay: float) -> RationalModel:
            return self._fitted(order, round(delay / self._dt) * self._dt if self._dt else delay)

        radian = 1 / self._omega[-1]
        shortest = max(self._curve.delay - _LESS_PHASE * radian, 0.0)
        delays = np.linspace(shortest, self._curve.delay + _MORE_PHASE * radian, _SCANNED_DELAYS)
        best = min(delays, key=lambda delay: fitted(delay).misfit)
        spacing = delays[1] - delays[0]
        refined = minimize_scalar(
            lambda delay: fitted(delay).misfit,
            bounds=(max(best - spacing, 0.0), best + spacing),
            options={"xatol": _PHASE_TOLERANCE * radian},
        )
        return min(fitted(best), fitted(refined.x), key=lambda model: model.misfit)

    def _fitted(self, order: int, delay: float) -> RationalModel:
        G = self._response * np.exp(1j * self._omega * delay)
        poles = self._first_poles(order)
        for _ in range(_RELOCATIONS if order else 0):
            terms = poles.terms(self._s)
            solution = self._solved(np.hstack([self._integrals, terms, -G[:, None] * terms]), G)
            A, B = poles.matrices()
            poles = self._admissible(np.linalg.eigvals(A - np.outer(B, solution[-order:])))
        C, misfit = self._residues(poles, G)
        return self._model(poles, C, delay, misfit)

    def pruned(self, model: RationalModel) -> RationalModel:
        """Without the pairs of poles that only follow noise. They would seem lightly damped."""
        G = self._response * np.exp(1j * self._omega * model.delay)
        poles = model.poles
        while len(poles.pairs):
            fewer = map(poles.without_pair, range(len(poles.pairs)))
            poles = min(fewer, key=lambda each: self._residues(each, G)[1])
            C, misfit = self._residues(poles, G)
            if misfit > model.misfit * _WORTH_A_POLE**2:
                break
            model = self._model(poles, C, model.delay, misfit)
        return model

    def _residues(self, poles: _Poles, G: np.ndarray) -> tuple[np.ndarray, float]:
        """The best with these poles, and their misfit."""
        terms = np.hstack([self._integrals, poles.terms(self._s)])
        C = self._solved(terms, G)
        return C, math.sqrt(np.mean(np.abs(self._weights * (terms @ C - G)) ** 2))

    def _model(self, poles: _Poles, C: np.ndarray, delay: float, misfit: float) -> RationalModel:
        A, B = poles.matrices()
        integrators = self._integrals.shape[1]
        A = block_diag(np.eye(integrators, k=-1), A)
        B = np.append(np.arange(integrators) == 0, B)
        if self._dt:
            A = np.eye(len(A)) + self._dt * A
            B = self._dt * B
        return RationalModel(A, B[:, None], C[None], float(delay), misfit, poles)

    def _first_poles(self, order: int) -> _Poles:
        low = self._curve.band[0]
        high = self._omega[-1]
        # The knots crowd at the resonances, which a relocation finds only from nearby.
        frequencies = np.quantile(self._curve.knots, np.linspace(0, 1, order // 2 + 2)[1:-1])
        real = np.full(order % 2, -math.sqrt(low * high))
        pairs = frequencies * (1j - _FIRST_DAMPING)
        return _Poles(self._in_our_plane(real), self._in_our_plane(pairs))

    def _solved(self, terms: np.ndarray, G: np.ndarray) -> np.ndarray:
        """The real coefficients with which the terms come closest to G."""
        rows = np.column_stack([terms, G]) * self._weights[:, None]
        rows = np.vstack([rows.real, rows.imag])
        scales = np.linalg.norm(rows[:, :-1], axis=0)
        return np.linalg.lstsq(rows[:, :-1] / scales, rows[:, -1])[0] / scales

    def _admissible(self, poles: np.ndarray) -> _Poles:
        """Near the band, and mirrored to be stable, but for as many as the plant has unstable."""
        poles = poles.astype(complex)
        low, high = self._curve.band
        sizes = np.abs(poles)
        poles *= sizes.clip(low / _BELOW_BAND, high * _ABOVE_BAND) / sizes
        growth = np.abs(1 + self._dt * poles) - 1 if self._dt else poles.real
        # A plant's own unstable poles are slow, and those that only bend the fit are fast.
        slowest_first = np.argsort(np.where(growth > 0, sizes, np.inf))
        flips = growth > 0
        flips[slowest_first[: self._unstable_poles]] = False
        # Mirroring z in the unit circle, written for (z - 1) / T. With T = 0 it mirrors s.
        poles = np.where(flips, -poles.conj() / (1 + self._dt * poles.conj()), poles)
        return _Poles(poles[poles.imag == 0].real, poles[poles.imag > 0])

    def _in_our_plane(self, s: np.ndarray) -> np.ndarray:
        return np.expm1(s * self._dt) / self._dt if self._dt else s
