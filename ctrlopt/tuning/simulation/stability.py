"""Stability by the argument principle: the Nyquist criterion, with exact dead time.

With p running over the unstable poles of plant and controller, integrators included, let

    F(s) = det(I + K(s) G(s)) · Π (s - p) / (s + m),   for some m > 0.

F has no poles in the right half plane. Its zeros there are the closed loop's unstable poles,
cancelled ones included, and each takes half a turn off the phase of F(jω) as ω goes from 0 to ∞.
So the loop is stable exactly if that phase ends where it began. For a sampled loop the same holds
on the unit circle, with the factors (z - p) / z.

A controller with a loop within it, as a Smith predictor has, gives F that loop's return difference
as a further factor. It cancels the poles that the inner loop gives K, stable or not.

The grid is refined until the phase can be followed. If it cannot, the loop has a pole on the
boundary or no end of crossovers, and counts as unstable.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.linear.stacks import return_difference

from .interfaces import Spectrum
from .kernels import phase_turns
from .samples import LoopSamples

# The phase of F is followed if it turns by no more than this between neighbours, in radians.
_LARGEST_TURN = 0.35
_PARTS_PER_REFINEMENT = 4
_MOST_REFINEMENTS = 14
_MOST_ADDED_POINTS = 4000
# A pole is on the boundary, but for rounding, if its turn hides within this share of its frequency
# or, up to the last share, within this many radians a sample.
_LEAST_DAMPING = 1e-10
_LEAST_ANGLE = 1e-13
_MOST_ROUNDING = 1e-6
# The net turn is a multiple of π, so anything below this is none.
_NO_NET_TURN = 1.0
# F counts as real if its imaginary part is below this share of its size.
_NEARLY_REAL = 0.5
# The last points of the grid stand for infinite frequency.
_FAR_POINTS = 4


def is_stable(samples: LoopSamples) -> bool:
    """Whether the closed loop is stable. This refines the samples' grid as far as it needs."""
    spectrum = samples.spectrum
    most_points = len(samples.omega) + _MOST_ADDED_POINTS * spectrum.density
    poles = [*spectrum.critical_poles, *samples.controller.critical_poles()]
    never_stops_turning = bool(spectrum.delay) and not spectrum.dt
    for _ in range(_MOST_REFINEMENTS):
        loop = samples.loop_gain()
        determinant = return_difference(loop)
        if samples.echo:
            determinant = determinant * samples.controller.return_difference(samples.points)
        if not (samples.follows_echo and np.isfinite(determinant).all()):
            return False
        # With dead time, a gain of 1 at infinite frequency means endless unstable poles.
        if never_stops_turning and _reaches_one(loop[-_FAR_POINTS:]):
            return False
        factor = pole_factor(spectrum, samples.points, poles)
        turns, unclear = phase_turns(
            determinant, factor, _is_small(loop), _skips_turns(samples), _LARGEST_TURN
        )
        if not unclear.any():
            net_turn = turns.sum()
            if never_stops_turning:  # It goes on circling 1, without enclosing 0.
                net_turn -= np.angle(determinant[-1])
            # F(0) is real, unless the closed loop has a pole at or next to s = 0.
            start = determinant[0] * factor[0]
            starts_real = abs(start.imag) < _NEARLY_REAL * abs(start)
            return bool(starts_real and abs(net_turn) < _NO_NET_TURN)
        if len(samples.omega) + (_PARTS_PER_REFINEMENT - 1) * unclear.sum() > most_points:
            return False
        if _is_on_the_boundary(samples, unclear & (np.abs(turns) > np.pi / 2)):
            return False
        samples.subdivide(unclear, _PARTS_PER_REFINEMENT)
    return False


def _is_on_the_boundary(samples: LoopSamples, turning: np.ndarray) -> bool:
    """Whether the phase turns within an interval so narrow that rounding decides which way."""
    low = samples.omega[:-1][turning]
    widths = samples.omega[1:][turning] - low
    dt = samples.spectrum.dt
    least = np.minimum(_LEAST_ANGLE / dt, _MOST_ROUNDING * low) if dt else 0.0
    return bool(np.any(widths < np.maximum(_LEAST_DAMPING * low, least)))


def _reaches_one(loop: np.ndarray) -> bool:
    """Whether the spectral radius does. The sum bounds it, and costs far less."""
    return bool(np.abs(loop).sum() >= 1 and np.abs(np.linalg.eigvals(loop)).max() >= 1)


def pole_factor(spectrum: Spectrum, points: np.ndarray, poles: list[complex]) -> np.ndarray:
    """Π (s - p) / (s + m), or Π (z - p) / z."""
    factor = np.ones(len(points), dtype=complex)
    for pole in poles:
        mirror = 0.0 if spectrum.dt else max(abs(pole), spectrum.middle)
        factor *= (points - pole) / (points + mirror)
    return factor


def _is_small(loop: np.ndarray) -> np.ndarray:
    """Where a loop with several signals has a gain below 1. Its determinant may not show that."""
    if loop.shape[1] == 1:
        return np.zeros(len(loop), dtype=bool)
    return np.linalg.norm(loop, axis=(1, 2)) < 1


def _skips_turns(samples: LoopSamples) -> np.ndarray:
    return samples.skips_turns() & samples.is_single_loop
