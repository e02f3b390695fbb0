"""How good a start each of many settings of a series is, by a rough look at its loops."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctrlopt.tuning.linear.sections import tustins_s
from ctrlopt.tuning.simulation.disks import MOST_GAIN_ABOVE
from ctrlopt.tuning.simulation.interfaces import Spectrum
from ctrlopt.tuning.simulation.samples import coarse_points
from ctrlopt.tuning.simulation.screening import Screen, thinned
from ctrlopt.tuning.simulation.stability import pole_factor

from .composite import unprefixed
from .filter import Filter
from .shaped import ShapedBlock, range_of_crossovers
from .start import Aims, SeenPlant

# Candidates are scored on about this many plants of a family.
_MOST_PLANTS = 6
# A miss of an aim by 1 % weighs as much as so many per cent of bandwidth.
_MS_WEIGHT = 6.0
_NOISE_WEIGHT = 2.0
_INTEGRAL_WEIGHT = 0.7
# No stable loop scores as badly as this.
UNSTABLE = 1e3
# The grid is fine up to this factor above the highest crossover that is tried.
_ABOVE_CROSSOVERS = 10


class ChainScore:
    """Minus the logarithm of the bandwidth, with penalties for missing the aims."""

    def __init__(
        self, head: ShapedBlock, filters: Mapping[str, Filter], seen: SeenPlant, aims: Aims
    ) -> None:
        self._head = head
        self._filters = filters
        self._aims = aims
        self._integrators = head.fixed_at(dict.fromkeys(head.free, 1.0)).critical_poles()
        lowest, highest = range_of_crossovers(seen)
        stride = math.ceil(len(seen.curves) / _MOST_PLANTS)
        self._screens = [
            self._screen(spectrum, curve.response, lowest, _ABOVE_CROSSOVERS * highest)
            for spectrum, curve in list(zip(seen.paths.spectra, seen.curves, strict=True))[::stride]
        ]

    def _screen(self, spectrum: Spectrum, response: np.ndarray, low: float, high: float) -> Screen:
        kept = thinned(spectrum.omega, np.ascontiguousarray(response), low, high)
        points = spectrum.points[kept]
        poles = [*spectrum.critical_poles, *self._integrators]
        integral, derivative = self._head.operators(points)
        centres, radii = self._relative_disks(spectrum, kept)
        return Screen(
            omega=spectrum.omega[kept],
            centre=centres * response[kept],
            radius=radii * np.abs(response[kept]),
            pole_factor=pole_factor(spectrum, points, poles),
            integral=integral,
            derivative=derivative,
            warped=tustins_s(points, spectrum.dt).imag,
        )

    def _relative_disks(self, spectrum: Spectrum, kept: np.ndarray) -> tuple[Any, Any]:
        """Those of `Screen` at these points, as shares of the response."""
        omega = spectrum.omega[kept]
        centres, radii = np.ones(len(kept)), np.zeros(len(kept))
        if spectrum.band[1] < math.inf:
            centres, radii = spectrum.disks(omega)
            # This makes the aim on Ms keep the margin that the gain needs above the data.
            widening = max((1 - 1 / self._aims.ms) / MOST_GAIN_ABOVE, 1)
            radii = np.where(omega > spectrum.band[1], widening * radii, radii)
        is_coarse = coarse_points(omega, spectrum.delay)
        return np.where(is_coarse, 0, centres), radii + is_coarse * np.abs(centres)

    @np.errstate(all="ignore")
    def __call__(self, values: Mapping[str, np.ndarray], bump_power: float) -> np.ndarray:
        """For an array of each free parameter. `Screen` explains the power."""
        count = len(next(iter(values.values())))
        gains = _rows(self._head.fixed_at(unprefixed("", values)).terms(), count)
        kp, ki, _, _ = gains
        biquads = [
            _rows(each.biquad(each.settings | unprefixed(prefix, values)), count)
            for prefix, each in self._filters.items()
        ]

        scores = np.full(count, -np.inf)
        for screen in self._screens:
            found = screen(gains, np.array(biquads), bump_power)
            score = _MS_WEIGHT * _miss(found.ms, self._aims.ms) - np.log(found.bandwidth)
            score += _NOISE_WEIGHT * _miss(found.noise_gain, self._aims.noise_gain)
            if self._integrators:
                integral_time = np.abs(kp / ki) * found.bandwidth
                score += _INTEGRAL_WEIGHT * _miss(integral_time, self._aims.integral_time)
            scores = np.maximum(scores, np.where(found.stable, score, UNSTABLE))
        return np.where(scores < UNSTABLE, scores, UNSTABLE)


def _rows(entries: Sequence[Any], count: int) -> np.ndarray:
    """A row for each entry, which is a number or an array."""
    rows = np.empty((len(entries), count))
    for row, entry in zip(rows, entries, strict=True):
        row[:] = entry
    return rows


def _miss(values: np.ndarray, aim: float) -> np.ndarray:
    return np.log(np.maximum(values / aim, 1))
