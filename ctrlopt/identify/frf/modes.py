"""What a resonance may hide between two measured frequencies.

Near a mode, G = background + r / (x - p) with x = log ω. It runs round a circle of diameter
|r| / ζ, where ζ = |Im p| is the damping ratio. The points beside the mode give r and Re p well.
They give ζ only if their spacing h is not much larger, so ζ is taken to be less than it seems by
h³ / (32 ζ²). That is 3 % for ζ = h, and all of it for ζ < 0.31 h.

A pole with a zero close by has a small r. It may move only one or two points out of the noise,
which then give neither r nor ζ. Such a *faint* mode gets the largest r that is still faint.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# A mode whose damping the data do not show is taken to have this much.
LEAST_DAMPING = 1e-4
# A faint one has this much. It is mostly an outlier, which must not rule out every fast loop.
_FAINT_DAMPING = 1e-3
# One pole and a parabola are fitted to so many points around an interval.
_WINDOW = 8
# A pole shows if it moves the nearest point by this many times the noise, or the fit's misfit.
_SIGNIFICANT = 4.0
# So one that lies midway shows from this r on, in units of the noise times the spacing.
FAINTEST_RESIDUE = _SIGNIFICANT / 2
# A pole may lie this share of an interval beyond it, so that one on a point is not lost.
_OVERLAP = 0.25
_DOUBT = 1 / 32


class Modes(NamedTuple):
    """The arrays have a value for each measured point.

    Attributes:
        radius: By how much the response beside the point may differ from a curve through them all.
        is_unresolved: Whether the height of a peak beside it is unknown.
    """

    radius: np.ndarray
    is_unresolved: np.ndarray


class _LocalPoles(NamedTuple):
    """The arrays have a value for each interval. `residue` is |r|, and 0 unless a pole is clear."""

    residue: np.ndarray
    damping: np.ndarray
    is_faint: np.ndarray


def hidden_modes(
    x: np.ndarray, response: np.ndarray, scatter: np.ndarray, intervals: np.ndarray
) -> Modes:
    """Look between the points k and k + 1, for each k in `intervals`."""
    spacing = np.diff(x)[intervals]
    residue, damping, is_faint = _local_poles(x, response, scatter, intervals)
    # Two modes close together defeat that fit, but a peak with a leap of phase still shows them.
    leaps = _leaps_at_a_peak(response, intervals) & (residue == 0)
    residue = np.where(leaps, np.abs(response[intervals]) * spacing, residue)
    damping = np.maximum(np.where(leaps, 0, damping), LEAST_DAMPING / 2)

    least = np.maximum(damping - _DOUBT * spacing**3 / damping**2, 0)
    is_unresolved = (least == 0) & (residue > 0)
    radius = np.where(
        is_unresolved,
        residue / np.minimum(LEAST_DAMPING, spacing / 100),
        residue * (1 / np.maximum(least, LEAST_DAMPING / 100) - 1 / damping),
    )
    faintest = FAINTEST_RESIDUE * scatter[intervals] * spacing * np.abs(response[intervals])
    radius = np.maximum(radius, is_faint * faintest / _FAINT_DAMPING)
    found = Modes(np.zeros(len(x)), np.zeros(len(x), dtype=bool))
    for points in (intervals, intervals + 1):
        np.maximum.at(found.radius, points, radius)
        found.is_unresolved[points[is_unresolved]] = True
    return found


def _local_poles(
    x: np.ndarray, response: np.ndarray, scatter: np.ndarray, intervals: np.ndarray
) -> _LocalPoles:
    """In units u of the interval, G (u - p) = a + b u + c u² is linear in the unknowns."""
    firsts = np.clip(intervals + 1 - _WINDOW // 2, 0, len(x) - _WINDOW)
    rows = firsts[:, None] + np.arange(_WINDOW)
    spacing = np.diff(x)[intervals, None]
    u = (x[rows] - x[intervals, None]) / spacing - 0.5
    # A parabola cannot follow a steep background over a coarse grid, so its slope is taken out.
    logs = np.log(np.abs(response[rows]))
    slope = (logs[:, -1:] - logs[:, :1]) / (u[:, -1:] - u[:, :1])
    size = np.abs(response[intervals] * response[intervals + 1])[:, None] ** 0.5
    G = response[rows] * np.exp(-slope * u) / size

    weights = 1 / np.maximum(np.abs(u), 1)
    terms = np.stack([G, np.ones_like(u), u, u**2], axis=2) * weights[:, :, None]
    target = (G * u * weights)[:, :, None]
    solution = np.linalg.pinv(terms) @ target
    misfit = np.linalg.norm(terms @ solution - target, axis=(1, 2)) / np.sqrt(_WINDOW - 4)
    pole, a, b, c = solution[:, :, 0].T
    residue = np.abs(a + b * pole + c * pole**2)
    noise = np.maximum(misfit, scatter[intervals])
    is_inside = np.abs(pole.real) < 0.5 + _OVERLAP
    is_clear = is_inside & (residue > FAINTEST_RESIDUE * noise)
    background = (b + c * pole)[:, None] + c[:, None] * u
    is_an_end = np.isin(rows - intervals[:, None], (0, 1))
    moved = np.max(is_an_end * np.abs(G - background), axis=1)
    is_faint = is_inside & ~is_clear & (moved > _SIGNIFICANT * noise)
    return _LocalPoles(
        is_clear * residue * (size * spacing)[:, 0], np.abs(pole.imag) * spacing[:, 0], is_faint
    )


def _leaps_at_a_peak(response: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Whether the phase turns by over 90° between two points that top their neighbours."""
    before, left, right, after = (np.pad(response, 1, mode="edge")[intervals + k] for k in range(4))
    return ((right / left).real < 0) & (np.abs(left * right) > np.abs(before * after))
