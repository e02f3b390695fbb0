"""The rows of a log in the order of time."""

from collections.abc import Callable

import numpy as np

from .clock import HOUR

# Rows may be a little out of order. A step back of more sample periods than this is a new run.
_MAX_PERIODS_BACK = 10
# Two rows of one instant are set apart by about this share of the sample period.
_TIE_BREAK = 1e-6


def rows_in_time_order(
    t: np.ndarray, place: Callable[[int], str], *, may_jump_back: bool = False
) -> np.ndarray:
    """The rows that have a time, earliest first.

    Args:
        place: Says where a row is, for the error about a jump back.
    """
    rows = np.flatnonzero(np.isfinite(t))
    steps = np.diff(t[rows])
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):  # Historians list newest first.
        rows = rows[::-1]
        steps = np.diff(t[rows])
    if not (steps < 0).any():
        return rows
    if (steps > 0).any() and not may_jump_back:
        period = np.median(steps[steps > 0])
        is_hour_back = np.abs(steps - period + HOUR) < period / 2  # As when daylight saving ends.
        is_far_back = steps < -_MAX_PERIODS_BACK * period
        jumps_back = np.flatnonzero(is_far_back | (is_hour_back & (steps < -period)))
        if len(jumps_back):
            jump = jumps_back[0]
            raise ValueError(
                f"{place(int(rows[jump + 1]))}: the time jumps back by {-steps[jump]:g} s. If the "
                "file holds several runs, or the clock was set, split it there."
            )
    return rows[np.argsort(t[rows], kind="stable")]


def without_ties(t: np.ndarray) -> np.ndarray:
    """Times that rise strictly, from sorted times that may repeat.

    A clock that is coarser than the sampling gives several samples one time. They are spread evenly
    over that tick of the clock.
    """
    if np.diff(t).all():
        return t
    ticks, first_rows, counts = np.unique(t, return_index=True, return_counts=True)
    usual_length = np.median(np.diff(ticks))
    lengths = np.minimum(np.diff(ticks, append=np.inf), usual_length)
    # If repeats are rare, each is one sample written twice, or the two sides of a jump.
    if np.median(counts) < 2:
        lengths = _TIE_BREAK * lengths
    place_in_tick = np.arange(len(t)) - np.repeat(first_rows, counts)
    return t + place_in_tick * np.repeat(lengths / counts, counts)
