"""What the compiled loop of `marching` is told, and what it fills in.

Numba notices edits only in a kernel's own file. After changing a number here, touch `marching.py`
and `stepping.py`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Why `march` returns. After SWITCHED it needs a ladder that it was not given.
AT_REST, AT_END, OUT_OF_ROWS, NEEDS_RUNG, SWITCHED, DIVERGED = range(6)
RING = 128  # A power of two. A caller may go back this many rows, less one.

# The kinds of limiter, which `limiters` explains.
LEVEL, RATE, EXCESS, GATE, FAST_GATE, SLIDING_GATE = range(6)
# A limiter's side is 0 while it passes its signal on, and -1 or 1 at a limit. A gate may also be:
SHUT, SLIDING = 1, 2
OVERFLOW = 1e100

# The rows of a record's `sizes`: the peak, ∫ |s| dt, ∫ t |s| dt, and what rounding may leave.
PEAK, AREA, MOMENT, ROUNDING = range(4)
# The rows of its `trial`: the signals at both ends of the step that is being tried, how far they
# are from a line, and how far they may be.
FIRST, LAST, GAP, ALLOWED = range(4)


class StepRecord(NamedTuple):
    """A row for each step. Row 0 is the time before the step, in which a load may be under way.

    Attributes:
        times: When each row starts, in ticks.
        starts, ends: Shape (rows, signals).
        sent: Shape (rows, dead times, 2): the ends of the line that each row left in a dead time.
        states, sides, levels, moved, weights: Rings, of q at the start of a row; each limiter's
            side; the step's level; the last row in which a signal moved; and the share of the
            tolerance that a unit on each line is worth.
        sizes: Shape (4, signals), as a pilot run found them.
        switches: One number: how often a limiter has switched since the last step.
        trial, before, after, misfits, heads: Room to work in: the signals of a step, q at its two
            ends, and for each dead time the misfit of its line and the row that leaves it next.
    """

    times: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    sent: np.ndarray
    states: np.ndarray
    sides: np.ndarray
    levels: np.ndarray
    moved: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    switches: np.ndarray
    trial: np.ndarray
    before: np.ndarray
    after: np.ndarray
    misfits: np.ndarray
    heads: np.ndarray


class Course(NamedTuple):
    """How to march. Times are in ticks.

    Attributes:
        stillness: A signal stands still while it stays within this share of its peak.
        is_pilot: Whether this run is to find the record's sizes.
        earliest_rest, end: The run ends between these times.
        arrivals: When the step first leaves each dead time. That may excite any mode.
        bounds, kinds, owners, order: Those of the `Limiters`, or empty if nothing is limited.
        outputs: How many of the signals are the plant's outputs.
        inert: How many modes never decay, and never show.
        is_discrete: Whether the outputs are held between samples, as the controls are.
        guess_times, guess: A nonlinear remainder, as the two ends of a line between those times.
        breaks, pieces: The `Pieces` of a timeline. No step passes a break.
        onset_level: The longest step after a break, which may excite any mode.
        leap_level: Up to this one, a step may be more than twice as long as the last.
        least_level: Steps are no shorter for the sake of accuracy, only for a break or a limit.
    """

    tolerance: float
    stillness: float
    is_pilot: bool
    earliest_rest: float
    end: float
    top_level: int
    arrivals: np.ndarray
    bounds: np.ndarray
    kinds: np.ndarray
    owners: np.ndarray
    order: np.ndarray
    outputs: int
    inert: int
    is_discrete: bool
    guess_times: np.ndarray
    guess: np.ndarray
    breaks: np.ndarray
    pieces: np.ndarray
    onset_level: int
    leap_level: int
    least_level: int
