"""When a run is over, as far as its signals alone can tell."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.response import Ending

# As shares of the tolerance: an error that counts as none, the area that may be left of one that
# still decays, and the change of signals that stand still.
_VANISHED = 0.1
_AREA_LEFT = 0.2
_STILL = 0.01
# An error is getting nowhere if it keeps this share of its size over half of the run.
_STALLED = 0.9
# A run of fixed length has run away if its error ends above this share of the step, or has grown
# by this factor.
_STILL_MISSED = 0.5
_GROWN = 2.0
# It is in a limit cycle if it goes on swinging by this share of its peak, beyond so many times what
# the plant does at rest. A loop may amplify that.
_LASTING_SWING = 0.025
_AMPLIFIED = 1.5


class Patience(NamedTuple):
    """How long a run goes on.

    Attributes:
        earliest: The time before which a loop that stands still may yet move.
        enough: The time from which an error that is getting nowhere ends the run.
        tolerance: The share of its peak below which an error has to stay.
        floor: The error that the plant shows even at rest.
        growth: The factor by which a run is extended before it is looked at again.
    """

    earliest: float
    enough: float
    tolerance: float
    floor: float = 0.0
    growth: float = 1.1


def has_vanished(errors: np.ndarray, peak: float, patience: Patience) -> bool:
    """Whether the error is small in the last quarter, and its tail would add no area."""
    size = np.abs(errors)
    eighth = max(len(size) // 8, 1)
    latest = size[-2 * eighth :].max()
    if latest <= patience.floor + _VANISHED * patience.tolerance * peak:
        return True
    before = size[-2 * eighth : -eighth].sum()
    last = size[-eighth:].sum()
    # A geometric series has last² / (before - last) to come.
    allowed = _AREA_LEFT * patience.tolerance * size.sum()
    return latest <= patience.tolerance * peak and last**2 <= allowed * (before - last)


def stands_still(errors: np.ndarray, controls: np.ndarray, patience: Patience) -> bool:
    """Whether nothing has moved in the second half, so that an offset is there to stay."""
    return all(
        np.ptp(signal[len(signal) // 2 :]) <= _STILL * patience.tolerance * np.ptp(signal)
        for signal in (errors, controls)
    )


def is_stalled(errors: np.ndarray) -> bool:
    _, second, _, fourth = _peak_by_quarter(errors)
    return fourth > _STALLED * second


def ending_of_fixed_run(errors: np.ndarray, setpoint_step: float, unrest: float) -> Ending:
    """It is scored as a log is, unless it has run away or goes on swinging.

    Args:
        unrest: The error that the plant may cause by itself.
    """
    *earlier, last = _peak_by_quarter(errors)
    misses = setpoint_step and last > _STILL_MISSED * abs(setpoint_step)
    has_grown = last > _GROWN * max(earlier)
    amplitude = np.ptp(errors[3 * len(errors) // 4 :]) / 2
    allowed = _AMPLIFIED * unrest + _LASTING_SWING * np.abs(errors).max()
    keeps_swinging = amplitude > allowed and last > _STALLED * earlier[-1]
    return Ending.CUT_SHORT if misses or has_grown or keeps_swinging else Ending.UNKNOWN


def _peak_by_quarter(errors: np.ndarray) -> list[float]:
    return [float(part.max(initial=0.0)) for part in np.array_split(np.abs(errors), 4)]
