"""Sensor noise: its size, the sensor's resolution, spikes, and a smoother that takes it out."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class _NoiseConstants:
    """σ is the standard deviation of the noise."""

    # Differences of this order remove any cubic, and so nearly all of a smooth signal.
    difference_order: int = 4
    # The largest differences are corners and jumps, so only this share is kept.
    kept_share: float = 0.95
    # For normal noise the kept ones have 1 / 1.146 of the rms of all.
    trimming_correction: float = 1.146

    # A coarse sensor rests on several levels, and nearly all its changes are whole steps.
    min_plateaus: int = 3
    off_grid_share: float = 0.1
    grid_tolerance: float = 0.2
    rounding_error: float = 1e-9

    spike_height_in_sigmas: float = 10
    # The two neighbours of a spike agree to within this share of its height.
    spike_neighbour_gap: float = 0.2
    # If more of the samples look like spikes, they are an oscillation at the sampling rate.
    max_spike_share: float = 0.01

    # A longer log is first averaged down to this many points, which bounds the smoother's time.
    max_smoothed_points: int = 4_000
    window_count: int = 10
    min_half_width: int = 2  # Five points, the fewest that smooth a parabola's three coefficients.
    half_width_divisor: int = 12  # The widest window is a sixth of the log.
    # Half the width of a window's confidence interval, in standard errors.
    interval_width: float = 2.5
    # Smoothing moves no sample further than this, since more would not be noise.
    max_shift_in_sigmas: float = 5.0


_CONSTANTS = _NoiseConstants()


def noise_level(y: np.ndarray) -> float:
    """The standard deviation σ of white noise or rounding on a signal of shape (n,).

    This is a difference-based estimate: the k-th differences of white noise have the variance
    C(2k, k) σ², which is 70 σ² for k = 4.
    """
    order = _CONSTANTS.difference_order
    if len(y) <= order:
        return 0.0
    differences = np.sort(np.abs(np.diff(y, order)))
    kept = differences[: 1 + int(_CONSTANTS.kept_share * len(differences))]
    variance = np.mean(kept**2) / math.comb(2 * order, order)
    return float(_CONSTANTS.trimming_correction * np.sqrt(variance))


def resolution(y: np.ndarray) -> float:
    """The step in which a sensor reads, or 0 if the signal shows none."""
    changes = np.abs(np.diff(y))
    moves = changes > _CONSTANTS.rounding_error * np.ptp(y)
    if np.count_nonzero(moves[:-1] & ~moves[1:]) < _CONSTANTS.min_plateaus:
        return 0.0
    changes = changes[moves]
    smallest = np.quantile(changes, _CONSTANTS.off_grid_share, method="lower")
    step = np.median(changes[changes < 1.5 * smallest])
    multiples = changes / step
    off_grid = np.abs(multiples - np.round(multiples)) > _CONSTANTS.grid_tolerance
    is_grid = off_grid.mean() <= _CONSTANTS.off_grid_share
    return float(step) if is_grid and _CONSTANTS.min_plateaus * step < np.ptp(y) else 0.0


def spikes(y: np.ndarray, size: float) -> np.ndarray:
    """Whether each sample is a lone glitch: further than `size` from two neighbours that agree."""
    # The first and the last sample are compared with the two that stand next to them.
    padded = np.r_[y[2], y, y[-3]]
    to_previous = padded[:-2] - y
    to_next = padded[2:] - y
    height = np.minimum(np.abs(to_previous), np.abs(to_next))
    is_high = height > max(size, _CONSTANTS.spike_height_in_sigmas * noise_level(y))
    neighbours_agree = np.abs(to_previous - to_next) < _CONSTANTS.spike_neighbour_gap * height
    is_spike = is_high & neighbours_agree
    if np.count_nonzero(is_spike) > max(1, _CONSTANTS.max_spike_share * len(y)):
        return np.zeros(len(y), dtype=bool)
    return is_spike


def smoothed(t: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The signal without its noise, so that noise does not count as overshoot or error.

    Corners and oscillations keep their shape, and a log without noise stays as it is.
    """
    noise = noise_level(y)
    if len(t) <= _CONSTANTS.max_smoothed_points:
        grid = np.linspace(t[0], t[-1], len(t))
        on_grid = np.interp(grid, t, y)
        noise_on_grid = noise
    else:
        grid = np.linspace(t[0], t[-1], _CONSTANTS.max_smoothed_points)
        on_grid = np.interp(grid, *block_means(t, y, grid))
        noise_on_grid = noise_level(on_grid)
    result = np.interp(t, grid, _adaptive_parabolas(on_grid, noise_on_grid))
    # What the even grid has missed by far more than the noise is real. A sample that was clipped to
    # the largest shift is not, whichever way it was rounded.
    max_shift = _CONSTANTS.max_shift_in_sigmas * noise + _CONSTANTS.rounding_error * np.ptp(y)
    return np.where(np.abs(result - y) > max_shift, y, result)


def _adaptive_parabolas(y: np.ndarray, noise: float) -> np.ndarray:
    """Local parabolas on evenly spaced samples, each over the widest window that suits its point.

    The width follows the rule of the intersection of confidence intervals (ICI): a wider window is
    taken while the intervals, estimate ± width · standard error, of all windows so far overlap.
    """
    best = y.copy()
    low = y - _CONSTANTS.max_shift_in_sigmas * noise
    high = y + _CONSTANTS.max_shift_in_sigmas * noise
    for half_width in _half_widths(len(y)):
        estimate, noise_gain = _local_parabolas(y, half_width)
        margin = _CONSTANTS.interval_width * (noise * noise_gain)
        low = np.maximum(low, estimate - margin)
        high = np.minimum(high, estimate + margin)
        best = np.where(low <= high, np.clip(estimate, low, high), best)
    return best


def _half_widths(count: int) -> list[int]:
    narrowest = _CONSTANTS.min_half_width
    widest = max(count // _CONSTANTS.half_width_divisor, narrowest)
    widths = np.unique(np.geomspace(narrowest, widest, _CONSTANTS.window_count).astype(int))
    return [width for width in widths.tolist() if 2 * width < count]


def _local_parabolas(y: np.ndarray, half_width: int) -> tuple[np.ndarray, np.ndarray]:
    """A Savitzky-Golay filter of degree 2, and its standard error at each point for σ = 1.

    Each estimate is a weighted sum of its window's samples, so that error is the weights' norm.
    """
    width = 2 * half_width + 1
    powers = np.vander(np.linspace(-1, 1, width), 3)  # Columns x², x and 1.
    to_coefficients = np.linalg.pinv(powers)
    centre_weights = to_coefficients[-1]
    # Near the two ends the window cannot be centred, and its parabola is read off the centre.
    head_weights = powers[:half_width] @ to_coefficients
    tail_weights = powers[half_width + 1 :] @ to_coefficients
    estimate = np.r_[
        head_weights @ y[:width],
        np.convolve(y, centre_weights, "valid"),
        tail_weights @ y[-width:],
    ]
    noise_gain = np.r_[
        np.linalg.norm(head_weights, axis=1),
        np.full(len(y) - 2 * half_width, np.linalg.norm(centre_weights)),
        np.linalg.norm(tail_weights, axis=1),
    ]
    return estimate, noise_gain


def block_means(t: np.ndarray, y: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean time and value of the samples around each point of an even grid that has any."""
    block = np.rint((t - grid[0]) / (grid[1] - grid[0])).astype(int)
    counts = np.bincount(block)
    filled = counts > 0
    mean_times = np.bincount(block, weights=t)[filled] / counts[filled]
    mean_values = np.bincount(block, weights=y)[filled] / counts[filled]
    return mean_times, mean_values
