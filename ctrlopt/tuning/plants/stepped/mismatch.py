"""How a simulator's test differs, at each frequency, from the model that was fitted to it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctrlopt.identify.noise import noise_level
from ctrlopt.tuning.simulation.error_disks import ErrorDisks
from ctrlopt.tuning.simulation.interfaces import Spectrum

# The test shows a frequency if its output stands this far above its errors there.
_LEAST_SIGNAL_TO_ERROR = 50.0
# Its transforms are this many times as long as it is, so that they resolve a resonance.
_PADDING = 4


class ModelMismatch(NamedTuple):
    """A test's frequency response over its model's: raw where noise allows, and as disks."""

    omega: np.ndarray
    ratio: np.ndarray
    disks: ErrorDisks


def mismatch_of(model: Spectrum, u: np.ndarray, y: np.ndarray) -> ModelMismatch:
    """The test goes from rest to rest, so the ratio of its transforms is the response."""
    length = _PADDING * len(y)
    U, Y = (np.fft.rfft(np.diff(signal), length)[1:] for signal in (u, y))
    angles = 2 * np.pi * np.fft.rfftfreq(length)[1:]
    tail = y[-len(y) // 16 :]
    of_noise = noise_level(tail) * math.sqrt(len(y)) * 2 * np.sin(angles / 2)
    error = of_noise + np.ptp(tail) + abs(y[-1] - y[0])
    is_shown = np.abs(Y) > _LEAST_SIGNAL_TO_ERROR * error
    omega = angles / model.dt
    G = model.at(omega)[:, 0, 0]
    # An input that ends off its rest swamps the lowest frequencies of a plant that integrates.
    of_the_end = np.abs(G * (u[-1] - u[0]))
    disks = ErrorDisks(omega, Y, G * U, of_noise + of_the_end)
    return ModelMismatch(omega[is_shown], Y[is_shown] / (G * U)[is_shown], disks)
