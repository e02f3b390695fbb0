"""The further frequencies that a final check needs, wherever a loop's peaks and crossings lie."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.linear.stacks import return_difference

from .samples import LoopSamples

# From point to point, log L and log(1 + L) move by this much at most. Peaks and crossings between
# the points are then right to about its square.
_LARGEST_CHANGE = 0.03
# That holds where the loop's gain is within this factor of 1, and where its phase crosses -180°.
_NEAR_CROSSOVER = 100
_MOST_PARTS = 16
_MOST_ROUNDS = 12
_MOST_POINTS = 30_000
# A dead time's turns are followed in steps of this many radians, where the gain is above this,
_FOLLOWED_STEP = 0.3
_NOTICEABLE_GAIN = 0.002
# for up to so many points in one interval, and in all. Past that, the turns lie so close together
# that one of them has the worst phase at nearly the largest gain.
_MOST_STEPS_IN_AN_INTERVAL = 200
_MOST_STEPS = 2000


def follow_dead_time(samples: LoopSamples) -> None:
    """Add points where the grid skips turns of the dead time's phase, the largest gains first."""
    gain = np.abs(samples.loop_gain()).sum(axis=(1, 2))
    gain = np.maximum(gain[1:], gain[:-1])
    steps = np.ceil(np.diff(samples.omega) * samples.spectrum.delay / _FOLLOWED_STEP)
    wanted = samples.skips_turns() & (gain > _NOTICEABLE_GAIN)
    intervals = np.flatnonzero(wanted & (steps <= _MOST_STEPS_IN_AN_INTERVAL))
    intervals = intervals[np.argsort(-gain[intervals])]
    intervals = intervals[np.cumsum(steps[intervals]) <= _MOST_STEPS]
    samples.subdivide(intervals, steps[intervals].astype(int))


def resolve_curves(samples: LoopSamples) -> None:
    """Add points until no loop moves far between two, relative to its distance from 0 and -1."""
    for _ in range(_MOST_ROUNDS):
        parts = np.minimum(np.ceil(_changes(samples) / _LARGEST_CHANGE), _MOST_PARTS)
        coarse = np.flatnonzero((parts > 1) & ~samples.skips_turns())
        if not len(coarse) or len(samples.omega) + parts[coarse].sum() > _MOST_POINTS:
            return
        samples.subdivide(coarse, parts[coarse].astype(int))


def _changes(samples: LoopSamples) -> np.ndarray:
    """Shape (n - 1,): the largest change that matters in each interval."""
    opened = samples.controller.open_loops(samples.G, samples.K, None, one_at_a_time=True)
    changes = np.zeros(len(samples.omega) - 1)
    any_matters = np.zeros(len(changes), dtype=bool)
    for L in (each.L[:, 0, 0] for each in opened):
        log_gain = np.log(np.abs(L))
        band = np.log(_NEAR_CROSSOVER)
        is_below = np.minimum(log_gain[1:], log_gain[:-1]) < band
        is_above = np.maximum(log_gain[1:], log_gain[:-1]) > -band
        crosses_axis = (L.imag[1:] * L.imag[:-1] < 0) & (L.real[1:] < 0)
        matters = (is_below & is_above) | (crosses_axis & (np.abs(log_gain[1:]) < 3 * band))
        changes = np.fmax(changes, matters * np.fmax(_log_steps(L), _log_steps(1 + L)))
        any_matters |= matters
    if len(opened) > 1:
        changes = np.fmax(changes, any_matters * _log_steps(return_difference(samples.loop_gain())))
    return changes


def _log_steps(values: np.ndarray) -> np.ndarray:
    """About |log(next / this)|, where that is small."""
    return np.abs(values[1:] / values[:-1] - 1)
