"""The spectrum of a measured frequency response.

A controller that samples every T sees a continuous plant through its hold, with every frequency
ν = ω + 2π k / T folded onto ω (Åström and Wittenmark, "Computer-Controlled Systems"):

    Σ G(jν) (1 - exp(-jνT)) / (jνT)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ctrlopt.identify.frf.curve import ResponseCurve
from ctrlopt.tuning.linear.system import System

from .interfaces import Spectrum, Timing
from .spectrum import frequency_grid

# The sum covers the measured band and so many more multiples of the sampling rate, up to a limit
# at which the hold has divided the gain by 300.
_FURTHER_ALIASES = 6
_MOST_ALIASES = 100
# The dense part of the grid reaches this factor beyond the band.
_BEYOND_BAND = 3
# The disks change abruptly where the data end, so a point lies this share above that.
_JUST_ABOVE = 1e-6
# Between neighbours, log G moves by about this much at most, at the usual density.
_LARGEST_CHANGE = 0.15
_MOST_PARTS = 8
# In each such span of log ω the widest disk gets a point, unless it is below this share of G.
_SPAN = 0.03
_NARROW = 0.03


class MeasuredSpectrum(Spectrum):
    """Outside the measured band it is what `ResponseCurve` assumes.

    Args:
        unstable_poles: How many the plant has. Only their number matters, not their places.
        model: Gives the spectrum of a rational model that is fitted to the curve.
        around: Frequencies to cover densely.
    """

    def __init__(
        self,
        curve: ResponseCurve,
        unstable_poles: int,
        model: Callable[[Timing], Spectrum],
        timing: Timing,
        around: Sequence[float] = (),
        density: int = 1,
    ) -> None:
        self._curve = curve
        self._model = model
        self._timing = timing
        self.dt = timing.dt
        self.density = density
        self.band = curve.band
        self.delay = curve.delay + timing.computing_delay
        nyquist = math.pi / self.dt if self.dt else math.inf
        low = min(self.band[0], nyquist) / _BEYOND_BAND
        high = min(self.band[1] * _BEYOND_BAND, nyquist)
        self.middle = math.sqrt(low * high)
        poles = np.array([0] * curve.integrators + [self.middle] * unstable_poles, dtype=complex)
        self.critical_poles = np.exp(poles * self.dt) if self.dt else poles

        self.omega = frequency_grid(self, low, high, around, self._folded(self._features()))
        self.points = self.points_at(self.omega)
        self.response = self.at(self.omega)
        self._centres, self._radii = self._relative_disks()

    def at(self, omega: np.ndarray) -> np.ndarray:
        aliases, weights = self._aliases(omega)
        response = _mirrored(self._curve.at(np.abs(aliases)), aliases)
        return np.sum(weights * response, axis=1)[:, None, None]

    @cached_property
    def fitted(self) -> Spectrum:
        return self._model(self._timing)

    @property
    def rational(self) -> System:
        return self.fitted.rational

    def disks(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = np.interp(omega, self.omega, self._centres)
        return centres, np.interp(omega, self.omega, self._radii)

    def _relative_disks(self) -> tuple[np.ndarray, np.ndarray]:
        aliases, weights = self._aliases(self.omega)
        centres, radii = self._curve.disks(np.abs(aliases))
        centre = np.sum(weights * _mirrored(centres, aliases), axis=1)
        radius = np.sum(np.abs(weights) * radii, axis=1)
        response = self.response[:, 0, 0]
        return centre / response, radius / np.abs(response)

    @property
    def _is_held(self) -> bool:
        """Data with a sample time have the hold in them already."""
        return bool(self.dt) and not self._curve.data.dt

    def _aliases(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape (frequencies, aliases): each ν, and the factor on its response."""
        if not self._is_held:
            return omega[:, None], np.exp(-1j * omega[:, None] * self._timing.computing_delay)
        rate = math.tau / self.dt
        count = min(math.ceil(self.band[1] / rate) + _FURTHER_ALIASES, _MOST_ALIASES)
        aliases = omega[:, None] + rate * np.arange(-count, count)
        hold = -np.expm1(-1j * omega[:, None] * self.dt) / (1j * aliases * self.dt)
        return aliases, hold * np.exp(-1j * aliases * self._timing.computing_delay)

    def _features(self) -> np.ndarray:
        """Frequencies that follow the curve's bends, its widest disks and the ends of its band."""
        curve = self._curve
        knots = curve.knots
        changes = np.abs(np.log(curve.at(knots[1:]) / curve.at(knots[:-1])))
        parts = np.minimum(np.ceil(changes / _LARGEST_CHANGE), _MOST_PARTS) * self.density
        places = np.append(0, np.cumsum(np.maximum(parts, 1)))
        bends = np.exp(np.interp(np.arange(places[-1]), places, np.log(knots)))
        low, high = self.band
        ends = [low, high, high * (1 + _JUST_ABOVE)]
        doubtful = curve.least_certain(_NARROW / self.density, _SPAN / self.density)
        return np.concatenate([bends, doubtful, ends])

    def _folded(self, omega: np.ndarray) -> np.ndarray:
        if not self._is_held:
            return omega
        rate = math.tau / self.dt
        return np.abs(omega - rate * np.round(omega / rate))


def _mirrored(values: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """G(-jν) is the conjugate of G(jν)."""
    return np.where(frequencies < 0, values.conj(), values)
