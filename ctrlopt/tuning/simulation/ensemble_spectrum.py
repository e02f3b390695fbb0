"""The frequency responses of many single-loop plants at once.

Each plant is a sum of partial fractions r exp(-θ s) / (s - p). Behind a zero-order hold, with a
dead time of d + f samples, the equations of `linear.hold` turn such a fraction into

    r (Γ(1 - f) + Φ(1 - f) Γ(f) / z) / (z^d (z - Φ(1)))

where Φ(τ) = exp(p τ dt) and Γ(τ) = (Φ(τ) - 1) / p.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ctrlopt.identify.ensemble import Ensemble

from .interfaces import Timing
from .samples import FOLLOWED_TURN


class EnsembleSpectrum:
    """An ensemble on a grid, as a controller with this timing sees it.

    Arrays have the shape (plants, frequencies).
    """

    def __init__(self, ensemble: Ensemble, timing: Timing, omega: np.ndarray) -> None:
        self._ensemble = ensemble
        self._timing = timing
        self._delay = ensemble.delay[:, None] + timing.computing_delay
        self.omega = omega

    def on(self, omega: np.ndarray) -> EnsembleSpectrum:
        return EnsembleSpectrum(self._ensemble, self._timing, omega)

    @cached_property
    def response(self) -> np.ndarray:
        from .ensemble_kernels import held_response  # It loads Numba.

        dt, computing_delay = self._timing
        s = 1j * self.omega
        if not dt:
            return self._ensemble.response(self.omega) * np.exp(-computing_delay * s)
        whole, fraction = np.divmod(self._delay / dt, 1)
        poles, residues = self._ensemble.partial_fractions
        late = _held(poles, (1 - fraction) * dt)
        early = np.exp(poles * (1 - fraction) * dt) * _held(poles, fraction * dt)
        G = held_response(residues * late, residues * early, np.expm1(poles * dt), np.expm1(s * dt))
        # Few of the plants differ in their whole samples of dead time.
        distinct, which = np.unique(whole[:, 0], return_inverse=True)
        return G * np.exp(-distinct[:, None] * dt * s)[which]

    @cached_property
    def magnitude(self) -> np.ndarray:
        return np.abs(self.response)

    @cached_property
    def pole_factor(self) -> np.ndarray:
        """Π (s - p) / (s + m), or Π (z - Φ(1)) / z, over the poles that feedback has to move."""
        dt = self._timing.dt
        s = 1j * self.omega
        poles, residues = self._ensemble.partial_fractions
        factor = np.ones((len(poles), len(s)), dtype=complex)
        for plant, pole in zip(*np.nonzero((poles.real >= 0) & (residues != 0)), strict=True):
            p = poles[plant, pole]
            if dt:
                factor[plant] *= -np.expm1((p - s) * dt)
            else:
                factor[plant] *= (s - p) / (s + max(abs(p), self.omega[len(s) // 2]))
        return factor

    @cached_property
    def is_coarse(self) -> np.ndarray:
        """Whether the dead time's phase turns too far to follow on both sides of a point."""
        skips = np.diff(self.omega) * self._delay > FOLLOWED_TURN
        before = np.pad(skips, ((0, 0), (1, 0)), constant_values=False)
        return before & np.pad(skips, ((0, 0), (0, 1)), constant_values=True)


def _held(poles: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Γ after this time, which for an integrator is the time itself."""
    is_integrator = poles == 0
    return np.where(is_integrator, time, np.expm1(poles * time) / (poles + is_integrator))
