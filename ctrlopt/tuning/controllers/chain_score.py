"""How good a start each of many settings of a series is, by a rough look at its loops."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ctrlopt.tuning.linear.sections import tustins_s
from ctrlopt.tuning.simulation.interfaces import Spectrum
from ctrlopt.tuning.simulation.screening import Screen, thinned
from ctrlopt.tuning.simulation.stability import pole_factor

from .composite import unprefixed
from .filter import Filter
from .pid_equations import METHODS, sampling_lag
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
        self._method = getattr(head, "method", "tustin")
        self._integrates = head.integrates
        lowest, highest = range_of_crossovers(seen)
        stride = math.ceil(len(seen.curves) / _MOST_PLANTS)
        self._screens = [
            self._screen(spectrum, curve.response, lowest, _ABOVE_CROSSOVERS * highest)
            for spectrum, curve in list(zip(seen.paths.spectra, seen.curves, strict=True))[::stride]
        ]

    def _screen(self, spectrum: Spectrum, response: np.ndarray, low: float, high: float) -> Screen:
        kept = thinned(spectrum.omega, np.ascontiguousarray(response), low, high)
        points = spectrum.points[kept]
        dt = spectrum.dt
        poles = [*spectrum.critical_poles]
        if self._integrates:
            poles.append(1.0 if dt else 0.0)
        return Screen(
            omega=spectrum.omega[kept],
            response=response[kept],
            pole_factor=pole_factor(spectrum, points, poles),
            integral=dt * (METHODS[self._method] + 1 / (points - 1)) if dt else 1 / points,
            derivative=(1 - 1 / points) / dt if dt else points,
            warped=np.ascontiguousarray(tustins_s(points, dt).imag),
            delay=spectrum.delay,
        )

    @np.errstate(all="ignore")
    def __call__(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """For each free parameter an array, with an entry for each candidate."""
        count = len(next(iter(values.values())))
        gains = np.empty((count, 4))
        gains[:] = self._head.gain_rows(unprefixed("", values))
        kp, ki, _, tf = gains.T
        if dt := self._head.dt:  # Each method is a backward difference with another filter time.
            tf += np.where(tf > 0, sampling_lag(self._method, dt, dt) - dt, 0.0)
        biquads = np.empty((len(self._filters), 5, count))
        for rows, (prefix, stage) in zip(biquads, self._filters.items(), strict=True):
            for row, entry in zip(
                rows, stage.biquad(stage.settings | unprefixed(prefix, values)), strict=True
            ):
                row[:] = entry

        scores = np.full(count, -np.inf)
        for screen in self._screens:
            found = screen(gains, biquads)
            score = _MS_WEIGHT * _miss(found.ms, self._aims.ms) - np.log(found.bandwidth)
            score += _NOISE_WEIGHT * _miss(found.noise_gain, self._aims.noise_gain)
            if self._integrates:
                integral_time = np.abs(kp / ki) * found.bandwidth
                score += _INTEGRAL_WEIGHT * _miss(integral_time, self._aims.integral_time)
            scores = np.maximum(scores, np.where(found.stable, score, UNSTABLE))
        return np.where(scores < UNSTABLE, scores, UNSTABLE)


def _miss(values: np.ndarray, aim: float) -> np.ndarray:
    return np.log(np.maximum(values / aim, 1))
