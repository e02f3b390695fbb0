"""The resonances that a frequency response shows, whether it comes from a model or from data."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .start import Curve

# A peak counts if it stands out by this factor, which is 3 dB.
_LEAST_PROMINENCE = math.sqrt(2)
# The response is first levelled by at most this power of ω, which is that of a free mass.
_STEEPEST_SLOPE = 2


class Resonance(NamedTuple):
    """A peak of the plant's gain, and the factor by which it stands out."""

    omega: float
    prominence: float


def resonances_of(curve: Curve) -> list[Resonance]:
    """The most prominent first. An anti-resonance beside one, as with collocation, adds to that."""
    log_omega = np.log(curve.omega)
    log_gain = np.log(np.abs(curve.response) + 1e-300)
    slope = (log_gain[1] - log_gain[0]) / (log_omega[1] - log_omega[0])
    level = log_gain + np.clip(-round(slope), 0, _STEEPEST_SLOPE) * log_omega
    is_top = (level[1:-1] > level[:-2]) & (level[1:-1] >= level[2:])
    found = [
        Resonance(float(curve.omega[top]), math.exp(_prominence(level, top)))
        for top in (np.flatnonzero(is_top) + 1).tolist()
    ]
    standing_out = (each for each in found if each.prominence > _LEAST_PROMINENCE)
    return sorted(standing_out, key=lambda each: -each.prominence)


def _prominence(level: np.ndarray, top: int) -> float:
    """The least descent on the way from a top to a higher point, or to an end."""
    descents = []
    for side in (level[top::-1], level[top:]):
        higher = int(np.argmax(side > side[0])) or len(side)
        descents.append(side[0] - side[:higher].min())
    return min(descents)
