"""How good a start each of many settings of a series is, by a rough look at its loops."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.linear.sections import Biquad, tustins_s
from ctrlopt.tuning.simulation.disks import MOST_GAIN_ABOVE
from ctrlopt.tuning.simulation.interfaces import Spectrum
from ctrlopt.tuning.simulation.samples import coarse_points
from ctrlopt.tuning.simulation.screening import Screen, thinned
from ctrlopt.tuning.simulation.stability import pole_factor

from .bandwidth_limits import MOST_LEAD_TIME, endless_leads, placed_notches, ringing
from .composite import prefixed, unprefixed
from .filter import Filter
from .shaped import ShapedBlock, range_of_crossovers
from .start import Aims, SeenPlant, Values

# Candidates are scored on about this many plants of a family.
_MOST_PLANTS = 6
# A miss of an aim by 1 % weighs as much as so many per cent of bandwidth. One of |S| weighs as
# much as a bump does, since at a low Ms it can buy more than 6 %.
_CS_WEIGHT = 3.0
_TIME_WEIGHT = 0.7
_RINGING_WEIGHT = 2.0
# A start keeps this share inside each aim, so that the search finds it within its limits.
_ROOM = 0.0025
# No stable loop scores as badly as this.
UNSTABLE = 1e3
# The grid is fine up to this factor above the highest crossover that is tried.
_ABOVE_CROSSOVERS = 10
# It keeps a disk of uncertainty whose radius exceeds this share of the response.
_WIDE_DISK = 0.03


class ChainScore:
    """Minus the logarithm of the bandwidth, with penalties for missing the aims."""

    def __init__(
        self, head: ShapedBlock, filters: Mapping[str, Filter], seen: SeenPlant, aims: Aims
    ) -> None:
        self._head = head
        self._filters = filters
        self._aims = aims
        self._settings = dict(head.settings)
        for prefix, each in filters.items():
            self._settings |= prefixed(prefix, each.settings)
        self._notches = placed_notches(self._settings)
        self._leads = endless_leads(self._settings)
        self._integrators = head.fixed_at(dict.fromkeys(head.free, 1.0)).critical_poles()
        lowest, highest = range_of_crossovers(seen)
        stride = math.ceil(len(seen.curves) / _MOST_PLANTS)
        self._screens = [
            self._screen(spectrum, curve.response, lowest, _ABOVE_CROSSOVERS * highest)
            for spectrum, curve in list(zip(seen.paths.spectra, seen.curves, strict=True))[::stride]
        ]

    def _screen(self, spectrum: Spectrum, response: np.ndarray, low: float, high: float) -> Screen:
        kept = thinned(spectrum.omega, np.ascontiguousarray(response), low, high)
        if spectrum.band[1] < math.inf:
            kept = np.union1d(kept, _least_certain(spectrum))
        points = spectrum.points[kept]
        poles = [*spectrum.critical_poles, *self._integrators]
        integral, derivative = self._head.operators(points)
        centres, radii = self._relative_disks(spectrum, kept)
        return Screen(
            omega=spectrum.omega[kept],
            centre=centres * response[kept],
            radius=radii * np.abs(response[kept]),
            weights=self._weights(spectrum.omega[kept], np.abs(response[kept])),
            pole_factor=pole_factor(spectrum, points, poles),
            integral=integral,
            derivative=derivative,
            warped=tustins_s(points, spectrum.dt).imag,
        )

    def _weights(self, omega: np.ndarray, plant_gain: np.ndarray) -> np.ndarray:
        """Those of `Screen`, with which the aims are met if both peaks are at most 1."""
        weights = np.outer([1 / self._aims.ms, 1 / self._aims.noise_gain], np.ones(len(omega)))
        # G S and T are S and C S, times the plant.
        rows = {
            Sensitivity.S: (0, 1.0),
            Sensitivity.GS: (0, plant_gain),
            Sensitivity.CS: (1, 1.0),
            Sensitivity.T: (1, plant_gain),
        }
        bounds = (spec.metric.bound(spec.limit, omega) for spec in self._aims.bounds)
        for function, ceiling in filter(None, bounds):
            row, factor = rows[function]
            weights[row] = np.fmax(weights[row], factor / ceiling)
        return weights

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
        settings = self._settings | dict(values)
        gains = _rows(self._head.fixed_at(unprefixed("", values)).terms(), count)
        biquads = np.empty((len(self._filters), len(Biquad._fields), count))
        for rows, (prefix, each) in zip(biquads, self._filters.items(), strict=True):
            rows[:] = _rows(each.biquad(unprefixed(prefix, settings)), count)

        scores = np.full(count, -np.inf)
        for screen in self._screens:
            found = screen(gains, biquads, bump_power)
            score = bump_power * _miss(found.S_peak) + _CS_WEIGHT * _miss(found.CS_peak)
            score += self._on_loads(settings, gains, found.bandwidth) - np.log(found.bandwidth)
            scores = np.maximum(scores, np.where(found.stable, score, UNSTABLE))
        return np.where(scores < UNSTABLE, scores, UNSTABLE)

    def _on_loads(self, settings: Values, gains: np.ndarray, bandwidth: np.ndarray) -> Any:
        """The penalties that stand for `bandwidth_limits`."""
        kp, ki, _, _ = gains
        times = [lead.of(settings) / MOST_LEAD_TIME for lead in self._leads]
        if self._integrators:
            times.append(np.abs(kp / ki) / self._aims.integral_time)
        notches = (ringing(unprefixed(prefix, settings), bandwidth) for prefix in self._notches)
        on_times = _TIME_WEIGHT * sum(_miss(time * bandwidth) for time in times)
        return on_times + _RINGING_WEIGHT * sum(map(_miss, notches))


def _least_certain(measured: Spectrum) -> np.ndarray:
    """The indices of the first disk above the data, and of wide ones that top their neighbours."""
    _, radii = measured.disks(measured.omega)
    is_widest = (radii[1:-1] > radii[:-2]) & (radii[1:-1] >= radii[2:])
    first_above = np.flatnonzero(measured.omega > measured.band[1])[:1]
    return np.append(np.flatnonzero(is_widest & (radii[1:-1] > _WIDE_DISK)) + 1, first_above)


def _rows(entries: Sequence[Any], count: int) -> np.ndarray:
    """A row for each entry, which is a number or an array."""
    rows = np.empty((len(entries), count))
    for row, entry in zip(rows, entries, strict=True):
        row[:] = entry
    return rows


def _miss(share_of_aim: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(share_of_aim * (1 + _ROOM), 1))
