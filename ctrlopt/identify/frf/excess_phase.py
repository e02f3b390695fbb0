"""Whether a response's phase gives away poles in the right half plane.

The gain fixes the least lag that a stable plant can have, by Bode's relation

    φ(x) = (1 / π) ∫ slope(x + u) log coth(|u| / 2) du,   with x = log ω

Dead time and zeros in the right half plane only add lag. So the excess over φ never rises with
frequency, unless there is an unstable pole, each of which raises it by half a turn.
"""

from __future__ import annotations

import math

import numpy as np

from .curve import ResponseCurve

# A rise of more than this is no artefact of noise or of the ends of the band.
_TELLING_RISE = math.radians(110)
# The excess is read in cells of a third of an octave, from so many points each,
_CELL = math.log(2) / 3
_POINTS_PER_CELL = 128
# but not in so many cells at each end, nor beside a disk wider than this share of the gain.
_END_CELLS = 3
_WIDE_DISK = 0.3
# The kernel has all but vanished after so many cells.
_KERNEL_CELLS = 24


def shows_unstable_poles(curve: ResponseCurve) -> bool:
    """A phase that was saved with the wrong sign looks the same."""
    low, high = np.log(curve.band)
    cells = math.floor((high - low) / _CELL) - 2 * _END_CELLS
    if cells < 2:
        return False
    step = _CELL / _POINTS_PER_CELL
    reach = _KERNEL_CELLS * _POINTS_PER_CELL
    x = low + _END_CELLS * _CELL + step * np.arange(-reach, cells * _POINTS_PER_CELL + reach)
    omega = np.exp(x)
    response = curve.at(omega) * np.exp(1j * omega * curve.delay)
    rises = np.diff(np.log(np.abs(response)))
    from scipy.signal import fftconvolve  # At the top, it would add a second to every command.

    kernel = -np.log(np.tanh(step * np.abs(np.arange(-reach, reach) + 0.5) / 2)) / math.pi
    inside = slice(reach, -reach)
    phase = np.unwrap(np.angle(response[inside])) - omega[inside] * curve.delay
    excess = phase - fftconvolve(rises, kernel, mode="valid")

    _, radii = curve.disks(omega[inside])
    is_sure = (radii < _WIDE_DISK * np.abs(response[inside])).reshape(cells, -1).all(axis=1)
    steps = np.diff(np.median(excess.reshape(cells, -1), axis=1)) * (is_sure[1:] & is_sure[:-1])
    path = np.append(0, np.cumsum(steps))
    return bool(np.max(path - np.minimum.accumulate(path)) > _TELLING_RISE)
