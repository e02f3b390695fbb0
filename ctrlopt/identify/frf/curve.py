"""A measurement as a function of frequency, with a disk around each value that holds the truth."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter

from .ends import HighEnd, LowEnd
from .measurement import MIN_FREQUENCIES, Measurement
from .modes import FAINTEST_RESIDUE, hidden_modes
from .smoothing import NOISE_FLOOR, Smoothed, misfits_to_a_cubic, smoothed

# A disk's radius in standard errors. Complex Gaussian noise leaves it once in 500 times.
STANDARD_ERRORS = 2.5
# Between two points a curve errs by up to this many times their misfit to a cubic, which is about
# the whole gain where the phase leaps at a zero.
_ERROR_PER_MISFIT = 0.8
# Modes are sought where so few points share a knot.
_DENSE_KNOTS = 2
# Where there is only noise, the gain is at most this many times the largest of so many points.
_ABOVE_NOISE = 1.5
_NOISE_WINDOW = 9
# A stated error counts by its median over so many points, so that its rise at a mode hides nothing.
_ERROR_WINDOW = 15
# A dead time is read from the phase over this ratio of frequencies, and at least so many steps,
_DELAY_SPAN = 2.0
_FEWEST_STEPS = 5
# below the frequency from which the usual step of phase is more than this many radians.
_FOLLOWED_STEP = 0.6
_STEP_WINDOW = 15


class _DataDisks(NamedTuple):
    """A disk has the centre known · G, and the radius share · |G| + noise + hidden.

    Attributes:
        known: 0 where the data are noise alone, and otherwise 1.
        noise: The most that the gain may be there.
        hidden: What a mode may add between two points.
    """

    known: np.ndarray
    share: np.ndarray
    noise: np.ndarray
    hidden: np.ndarray


class ResponseCurve:
    """The smoothed response, at any frequency above 0.

    Args:
        integrators: By default, the slope at the lowest frequencies gives them.
        is_unstable: Whether the plant is known to have unstable poles.

    Attributes:
        data: As they were measured.
        omega: Their frequencies, from the first that is not noise alone.
        delay: About the dead time, from the fall of the phase at the highest frequencies.
        knots: The frequencies at which the curve may bend.
        scatter: The data's usual noise, as a share of the gain.
        unresolved: The frequencies beside a resonance whose height the data do not show.
    """

    def __init__(
        self, data: Measurement, integrators: int | None = None, *, is_unstable: bool = False
    ) -> None:
        self.data = data
        self.delay = _dead_time(data.omega, data.response)
        x = np.log(data.omega)
        undelayed = data.response * np.exp(1j * data.omega * self.delay)
        fit = smoothed(x, np.log(np.abs(undelayed)) + 1j * np.unwrap(np.angle(undelayed)))
        self._spline = fit.spline
        self.scatter = float(np.median(fit.scatter))

        # Estimates from overlapping windows share their errors, and so scatter less than they err.
        stated = median_filter(data.error, _ERROR_WINDOW, mode="mirror")
        noise = np.maximum(fit.scatter, stated)

        disks, is_unresolved = _disks_at_the_data(data, undelayed, fit, noise)
        self.unresolved = data.omega[is_unresolved]
        logs = fit.spline(x)
        most = (disks.known + disks.share) * np.exp(logs.real) + disks.noise
        self.high = HighEnd.of(x, most, fit.scatter)

        kept = slice(int(np.argmax(disks.known)), None)
        self.omega = data.omega[kept]
        self._x = x[kept]
        self._known = disks.known[kept]
        self._share = disks.share[kept]
        self._extra = (disks.noise + disks.hidden)[kept]
        self._unseen = (FAINTEST_RESIDUE * noise * np.gradient(x))[kept]
        self.knots = np.unique(np.exp(fit.spline.t).clip(*self.band))
        self.low = LowEnd.of(self._x, logs[kept], noise[kept], integrators, is_unstable=is_unstable)

    @property
    def band(self) -> tuple[float, float]:
        return float(self.omega[0]), float(self.omega[-1])

    @property
    def integrators(self) -> int:
        return self.low.integrators

    def at(self, omega: np.ndarray) -> np.ndarray:
        """The likeliest response."""
        return np.exp(self.log_at(omega))

    def log_at(self, omega: np.ndarray) -> np.ndarray:
        """Its logarithm, whose imaginary part is the unwrapped phase."""
        low, high = self.band
        logs = self._spline(np.log(omega.clip(low, high)))
        if (below := omega < low).any():
            logs[below] = self.low.log_at(omega[below])
        if (above := omega > high).any():
            logs[above] -= self.high.fall * np.log(omega[above] / high)
        return logs - 1j * omega * self.delay

    def disks(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their centres and radii. Where the phase is unknown, the centre is 0."""
        low, high = self.band
        x = np.log(omega)
        response = self.at(omega)
        share = np.interp(x, self._x, self._share) + self.low.doubt_at(np.minimum(omega, low))
        radius = share * np.abs(response) + np.interp(x, self._x, self._extra)
        centre = response * np.interp(x, self._x, self._known)
        above = omega > high
        return np.where(above, 0, centre), np.where(above, self.high.bound_at(omega), radius)

    def unseen_residues(self, omega: np.ndarray) -> np.ndarray:
        """A mode that the noise hides changes G by up to this share over its damping ratio."""
        return np.interp(np.log(omega), self._x, self._unseen, left=0, right=0)

    def least_certain(self, narrowest: float, span: float) -> np.ndarray:
        """In each span of log ω, the frequency with the widest disk, if that is above a share."""
        cells = self._x // span
        order = np.lexsort((-self._relative_radii, cells))
        _, firsts = np.unique(cells[order], return_index=True)
        widest = order[firsts]
        return self.omega[widest[self._relative_radii[widest] > narrowest]]

    @cached_property
    def _relative_radii(self) -> np.ndarray:
        return self._share + self._extra / np.abs(self.at(self.omega))

    @property
    def usual_radius(self) -> float:
        """As a share of the gain."""
        return float(np.median(self._relative_radii))

    @property
    def unresolved_peaks(self) -> list[float]:
        """One frequency for each run of neighbours that are `unresolved`."""
        places = np.searchsorted(self.data.omega, self.unresolved)
        runs = np.split(self.unresolved, np.flatnonzero(np.diff(places) > 1) + 1)
        return [float(np.mean(run)) for run in runs if len(run)]

    @cached_property
    def corners(self) -> np.ndarray:
        """The frequencies at which the slope, over an octave, passes from one order to the next."""
        low, high = self.band
        omega = np.geomspace(low, high, math.ceil(16 * math.log10(high / low)) + 2)
        ratio = math.sqrt(2)
        slopes = np.log2(np.abs(self.at(omega * ratio) / self.at(omega / ratio)))
        corners = omega[np.diff(slopes.round(), prepend=-self.integrators) != 0]
        if self.delay:
            corners = np.append(corners, 1 / self.delay)
        return np.sort(corners) if len(corners) else np.array([math.sqrt(low * high)])


def _disks_at_the_data(
    data: Measurement, undelayed: np.ndarray, fit: Smoothed, noise: np.ndarray
) -> tuple[_DataDisks, np.ndarray]:
    """The disks, and whether each point lies beside a resonance of unknown height."""
    is_noise = np.maximum(fit.scatter, data.error) >= NOISE_FLOOR
    if np.sum(~is_noise) < MIN_FREQUENCIES:
        raise ValueError(
            "The response is mostly noise, or far too coarse. Check the units of gain and "
            "phase, or measure with more excitation, averages or frequencies."
        )
    x = np.log(data.omega)
    is_dense = (fit.points_per_knot <= _DENSE_KNOTS) & ~is_noise
    modes = hidden_modes(x, undelayed, noise, np.flatnonzero(is_dense[:-1]))
    between = np.minimum(_ERROR_PER_MISFIT * misfits_to_a_cubic(x, fit.spline(x)), 1)
    share = STANDARD_ERRORS * np.maximum(fit.error, data.error) + between
    gain = np.abs(data.response)
    ceiling = np.maximum(_ABOVE_NOISE * maximum_filter1d(gain, _NOISE_WINDOW), gain * (1 + share))
    known = 1.0 - is_noise
    return _DataDisks(known, known * share, is_noise * ceiling, modes.radius), modes.is_unresolved


def _dead_time(omega: np.ndarray, response: np.ndarray) -> float:
    """The usual group delay over the last octave in which the phase can be followed."""
    steps = np.angle(response[1:] / response[:-1])
    is_followed = median_filter(np.abs(steps), _STEP_WINDOW, mode="mirror") < _FOLLOWED_STEP
    first = int(np.argmax(is_followed))
    last = first + int(np.argmin(np.append(is_followed[first:], False)))
    if last - first < _FEWEST_STEPS:
        return 0.0
    start = min(int(np.searchsorted(omega, omega[last] / _DELAY_SPAN)), last - _FEWEST_STEPS)
    # Long strides keep the noise small, and their median leaves a resonance out.
    phase = np.append(0, np.cumsum(steps[start:last]))
    stride = max(len(phase) // 8, 1)
    rises = omega[start + stride : last + 1] - omega[start : last + 1 - stride]
    return max(float(np.median((phase[:-stride] - phase[stride:]) / rises)), 0.0)
