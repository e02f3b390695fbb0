"""Whether a loop calms down once a scenario is over.

With limits or a nonlinear plant, a scenario may upset a loop further than the standard steps do,
and leave it swinging or running away although it is stable for small signals.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.response import Ending, Response

# The last values of a scenario are held for so many horizons.
HORIZONS = 4
# A loop still moves if it does so by this share of its largest error, and by that of its last move.
_STILL_MOVES = 0.05
_UNABATED = 0.8
# It swings if it passes its mean so many times.
_LEAST_CROSSINGS = 4


def is_restless_after(response: Response, end: float) -> bool:
    """Whether it swings or grows unabated, long after this time. A slow return is neither."""
    if response.ending.is_early:
        return response.ending is Ending.DIVERGED
    share = (response.t - end) / (response.t[-1] - end)
    errors = response.errors
    size = np.abs(errors).max(axis=1)
    earlier, later = errors[(share > 0.5) & (share <= 0.75)], errors[share > 0.75]
    if not len(earlier):  # The steps have widened, so nothing happens.
        return False
    move = np.ptp(later, axis=0).max()
    if move <= max(_STILL_MOVES * size.max(), _UNABATED * np.ptp(earlier, axis=0).max()):
        return False
    late = errors[share > 0.5]
    crossings = np.count_nonzero(np.diff(late > late.mean(axis=0), axis=0), axis=0).max()
    return bool(crossings >= _LEAST_CROSSINGS or size[-1] == size.max())
