"""The frequency response of a rational model with exact dead time, and the grid that suits it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.hold import held
from ctrlopt.tuning.linear.stacks import product
from ctrlopt.tuning.linear.system import System, lightly_damped

from .interfaces import Spectrum, Timing
from .poles import with_rational_delays

# The dense part of the grid reaches this factor below the lowest corner and above the highest.
_BELOW_CORNERS = 100
_ABOVE_CORNERS = 30
_POINTS_PER_DECADE = 40
# The grid goes on sparsely by these factors past both ends, to find the asymptotes.
_TAIL = np.logspace(0.25, 7, 28)
# A logarithmic grid soon skips whole turns of a dead time's phase. So from the first turn to the
# fourth the grid is even in that phase. In radians:
_EVEN_FROM = 6
_EVEN_TO = 25
_EVEN_SPACING = 0.17
# Points around a resonance reach this share of its frequency to each side.
_RESONANCE_REACH = 0.3
# An undamped resonance is resolved as if it had this damping ratio.
_LEAST_DAMPING = 1e-7
# Frequencies that differ by less than this share are one.
_SAME_FREQUENCY = 1e-9
# The grid stays above this many radians a sample, clear of the rounding of a pole at z = 1.
_LEAST_ANGLE = 1e-13
# A gain that has grown by this factor leaves five digits for those that have not.
_MOST_GROWTH = 1e11


class ModelSpectrum(Spectrum):
    """The spectrum of a model. Under a sampled controller it is behind a zero-order hold.

    Args:
        corners: The frequencies at which its response bends.
        roots: Its poles and zeros in the s-plane.
        around: Frequencies to cover densely, besides its own.
    """

    def __init__(
        self,
        system: DelayedSystem,
        corners: np.ndarray,
        roots: np.ndarray,
        timing: Timing,
        around: Sequence[float] = (),
        density: int = 1,
    ) -> None:
        self.dt = timing.dt
        self.density = density
        self._rational = system.rational
        self._delays = np.array([tap.delay + timing.computing_delay for tap in system.taps])
        self._to_inputs = np.eye(system.inputs)[[tap.input for tap in system.taps]]
        self.critical_poles = system.critical_poles(self._rational)
        if self.dt:
            self._sample()
            # Sampling folds a resonance from beyond the Nyquist frequency to below it.
            roots = np.append(roots, self._rational.resonances)
        self.delay = float(self._delays.max())

        nyquist = math.pi / self.dt if self.dt else math.inf
        bends = [*corners, *around, *(1 / self._delays[self._delays > 0])]
        low = min(*bends, nyquist) / _BELOW_CORNERS
        high = min(max(bends) * _ABOVE_CORNERS, nyquist)
        self.middle = math.sqrt(low * high)
        # A search moves a peak into any gap beside a resonance, so it needs a finer grid there.
        resonant = near_resonances(roots, max(density, 2) if around else density)
        self.omega = frequency_grid(self, low, high, around, resonant)
        self.response = self.at(self.omega)
        if min(self.response.shape[1:]) > 1:
            self._drop_swamped_frequencies(min(bends))
        self.points = self.points_at(self.omega)

    def at(self, omega: np.ndarray) -> np.ndarray:
        dead_times = np.exp(-1j * omega[:, None, None] * self._delays)
        by_tap = self._rational.at(self.points_at(omega)) * dead_times
        return product(by_tap, self._to_inputs[None])

    @cached_property
    def rational(self) -> System:
        return with_rational_delays(self._rational, self._delays, self._to_inputs)

    def _sample(self) -> None:
        """Become the discrete system that the controller sees, whose delays are whole samples."""
        if self._rational.is_discrete:
            return
        self._rational, paths = held(self._rational, self.dt, self._delays.tolist())
        self._to_inputs = self._to_inputs[[path.input for path in paths]]
        self._delays = self.dt * np.array([path.samples for path in paths])
        # A pole p becomes exp(p dt). Only the computed one cancels exactly in the response.
        images = np.exp(self.critical_poles * self.dt)
        free = list(self._rational.poles)
        self.critical_poles = np.array(
            [free.pop(int(np.argmin(np.abs(free - image)))) for image in images], dtype=complex
        )

    def _drop_swamped_frequencies(self, first_corner: float) -> None:
        """Far below its corners, a plant's integrators swamp its other directions in rounding."""
        sizes = np.abs(self.response)
        usual = sizes[min(np.searchsorted(self.omega, first_corner), len(sizes) - 1)]
        is_swamped = (sizes > _MOST_GROWTH * usual).any(axis=(1, 2))
        first = np.argmin(is_swamped)
        self.omega = self.omega[first:]
        self.response = self.response[first:]


def frequency_grid(
    spectrum: Spectrum, low: float, high: float, around: Sequence[float], features: np.ndarray
) -> np.ndarray:
    """Dense from low to high, with these features, for the spectrum's delay, dt and density."""
    density = spectrum.density
    omega = _logarithmic_grid(low, high, around, density)
    if spectrum.delay:
        last = _EVEN_TO * density**0.5
        even = np.arange(_EVEN_FROM, last, _EVEN_SPACING / density) / spectrum.delay
        omega = np.append(omega[(omega < even[0]) | (omega > even[-1])], even)
    omega = np.unique(np.append(omega, features))
    omega = omega[np.append(True, np.diff(omega) > _SAME_FREQUENCY * omega[1:])]
    if spectrum.dt:  # The grid ends on the Nyquist frequency.
        nyquist = math.pi / spectrum.dt
        usable = (omega * spectrum.dt > _LEAST_ANGLE) & (omega < nyquist * (1 - 1e-6))
        omega = np.append(omega[usable], nyquist)
    return omega


def _logarithmic_grid(low: float, high: float, around: Sequence[float], density: int) -> np.ndarray:
    """Unsorted frequencies: dense from low to high, and sparse beyond."""
    count = math.ceil(_POINTS_PER_DECADE * density * math.log10(high / low))
    dense = np.geomspace(low, high, count)
    parts = [dense, low / _TAIL, high * _TAIL]
    if around:  # The peaks that limit a design lie here, so halve the spacing.
        between = np.sqrt(dense[1:] * dense[:-1])
        parts.append(between[(min(around) / 2 < between) & (between < 2 * max(around))])
    return np.concatenate(parts)


def near_resonances(roots: np.ndarray, density: int) -> np.ndarray:
    """Frequencies that resolve each lightly damped pole or zero.

    They lie at ω₀ + w sinh(x) for evenly spaced x: evenly within the peak, whose half-width is the
    root's real part, and logarithmically beyond it.
    """
    found = [np.empty(0)]
    for root in lightly_damped(roots):
        width = max(abs(root.real), _LEAST_DAMPING * root.imag) / (4 * density)
        reach = math.asinh(_RESONANCE_REACH * root.imag / width)
        x = np.linspace(-reach, reach, 2 * math.ceil(2 * density * reach))
        found.append(root.imag + width * np.sinh(x))
    return np.concatenate(found)
