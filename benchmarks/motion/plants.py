"""Drawn servo axes, and their noisy frequency responses. Nothing here uses ctrlopt."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

FREQUENCIES = 2000
# The standard deviation of the real and of the imaginary part, as a share of the gain.
NOISE = 0.01


@dataclass(frozen=True)
class Axis:
    """exp(-delay s) / (mass (lag s + 1)) · (1 / s² + Σ share / (s² + 2 ζ ω s + ω²)).

    Attributes:
        modes: Rows (ω, ζ, share). The first share is positive if the sensor is collocated.
    """

    seed: int
    mass: float
    lag: float
    delay: float
    modes: tuple[tuple[float, float, float], ...]

    @property
    def is_collocated(self) -> bool:
        return self.modes[0][2] > 0

    @property
    def resonance(self) -> float:
        return self.modes[0][0]

    def at(self, omega: np.ndarray) -> np.ndarray:
        s = 1j * omega
        flexible = sum(share / (s**2 + 2 * zeta * w * s + w**2) for w, zeta, share in self.modes)
        return (1 / s**2 + flexible) * np.exp(-self.delay * s) / (self.mass * (self.lag * s + 1))

    def polynomials(self) -> tuple[np.ndarray, np.ndarray]:
        """The numerator and the denominator, without the dead time."""
        num = np.array([1.0])
        den = np.array([1.0, 0.0, 0.0])
        for w, zeta, share in self.modes:
            mode = [1, 2 * zeta * w, w**2]
            num = np.polyadd(np.convolve(num, mode), share * den)
            den = np.convolve(den, mode)
        return np.trim_zeros(num, "f") / self.mass, np.convolve(den, [self.lag, 1])

    def measured(self, count: int = FREQUENCIES) -> tuple[np.ndarray, np.ndarray]:
        """A noisy response and its frequencies, from 0.01 to 20 times the first resonance."""
        omega = np.geomspace(self.resonance / 100, 20 * self.resonance, count)
        noise = np.random.default_rng([1, self.seed]).normal(0, NOISE, (count, 2)) @ [1, 1j]
        return self.at(omega) * (1 + noise), omega


def drawn_axis(seed: int) -> Axis:
    """An even seed gives a collocated axis. Six in ten have a second mode."""
    rng = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    first = math.tau * between(30, 400)
    share = between(0.3, 3) if seed % 2 == 0 else -between(0.5, 1)
    modes = [(first, between(0.007, 0.05), share)]
    if rng.random() < 0.6:
        sign = 1 if seed % 2 == 0 else rng.choice([-1, 1])
        modes.append((first * between(2.2, 5), between(0.01, 0.04), sign * between(0.05, 0.4)))
    return Axis(
        seed,
        mass=between(1e-3, 30),
        lag=between(0.03, 0.2) / first,
        delay=between(0.08, 0.6) / first,
        modes=tuple(modes),
    )
