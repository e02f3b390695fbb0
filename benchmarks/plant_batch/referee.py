"""A third method, for where ctrlopt and the checker differ. It takes no steps in time.

The error of a stable loop is the cosine transform of its spectrum,

    e(t) = 2/π ∫ Re E(jω) cos(ω t) dω,   E = S / s after a set-point step, G S / s after a load

Re E is taken as straight between the frequencies of a grid and then integrated exactly, as in
Filon's method. So dead time is exact, and the times can be as uneven as the response needs.
"""

from __future__ import annotations

import numba
import numpy as np

from .frequency import FrequencyCheck, Pid
from .plants import Model
from .stepping import Errors

_FREQUENCIES = 20_000
# A first look finds the horizon with so many times. The second has so many on a log scale, and as
# many evenly spaced over the transient, and again over a tail that may ring.
_TIMES_OF_A_LOOK = 200
_TIMES = 1500
_EARLIEST = 1e-4
_LATEST = 1e6
# The horizon ends where this share of the error's area is left.
_AREA_LEFT = 1e-3


def refereed(model: Model, pid: Pid, settling_time: float) -> dict[str, float]:
    """The metrics of `in_time` for a continuous model that settles at about this time."""
    check = FrequencyCheck(model, _FREQUENCIES)
    s = 1j * check.omega
    S = 1 / (1 + pid.at(s) * check.response)
    spectra = np.array([(S / s).real, (check.response * S / s).real])

    t = np.geomspace(_EARLIEST, _LATEST, _TIMES_OF_A_LOOK)
    areas = np.cumsum(abs(_cosine_transform(check.omega, spectra, t)) * t, axis=1)
    horizon = t[(areas < (1 - _AREA_LEFT) * areas[:, -1:]).any(axis=0).sum()]
    even = [np.linspace(_EARLIEST, end, _TIMES) for end in (2 * settling_time, horizon)]
    t = np.union1d(np.geomspace(_EARLIEST, 2 * horizon, _TIMES), even)
    return Errors(t, *_cosine_transform(check.omega, spectra, t)).metrics()


@numba.njit(cache=True, fastmath=True)
def _cosine_transform(omega, spectra, times):
    """By parts: each interval adds -Δf sin(ω t) / t, with the sine averaged over the interval."""
    result = np.zeros((len(spectra), len(times)))
    for i, t in enumerate(times):
        for k in range(len(omega) - 1):
            half = (omega[k + 1] - omega[k]) * t / 2
            mean_sine = np.sin(omega[k] * t + half) * np.sin(half) / half
            for row in range(len(spectra)):
                result[row, i] -= (spectra[row, k + 1] - spectra[row, k]) * mean_sine / t
    return 2 / np.pi * result
