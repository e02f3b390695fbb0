"""The compiled loops of the frequency domain. Those of time are in `ladder` and `marching`."""

import numpy as np

from ctrlopt.compiled import kernel

# A fitted parabola may lower 1 / size² to this share at most, so it cannot invent a peak.
_DEEPEST_VERTEX = 0.8


@kernel
def band_peaks(
    omega: np.ndarray, size: np.ndarray, is_coarse: np.ndarray, edges: np.ndarray, peaks: np.ndarray
) -> None:
    """Raise peaks[i] to the largest size between edges[i - 1] and edges[i].

    Near a resonance 1 / size² is a parabola in ω, which finds the top between grid points. Scaled
    to 1 at a local maximum ω₀, it is 1 + g (ω - ω₀) + c (ω - ω₀)², with least value 1 - g² / 4c.
    Coarse points lie too far apart to follow a dead time, so no parabola passes through them.
    """
    band = 0
    for k in range(len(omega)):
        while band < len(edges) and omega[k] > edges[band]:
            band += 1
        top = size[k]
        is_a_top = 0 < k < len(omega) - 1 and 0 < size[k - 1] < top > size[k + 1] > 0
        if is_a_top and not is_coarse[k - 1 : k + 2].any():
            before = omega[k] - omega[k - 1]
            after = omega[k + 1] - omega[k]
            left_secant = (1 - (top / size[k - 1]) ** 2) / before
            right_secant = ((top / size[k + 1]) ** 2 - 1) / after
            curvature = (right_secant - left_secant) / (before + after)
            gradient = left_secant + curvature * before
            if curvature > 0:
                top /= np.sqrt(max(1 - gradient**2 / (4 * curvature), _DEEPEST_VERTEX))
        if not top <= peaks[band]:  # So that NaN is kept.
            peaks[band] = top


@kernel
def scaled_band_peaks(
    omega: np.ndarray,
    sizes: np.ndarray,
    scale: np.ndarray,
    is_coarse: np.ndarray,
    edges: np.ndarray,
) -> np.ndarray:
    """The `band_peaks` of each row of sizes times the scale: shape (rows, bands)."""
    peaks = np.zeros((len(sizes), len(edges) + 1))
    for row in range(len(sizes)):
        band_peaks(omega, sizes[row] * scale, is_coarse[row], edges, peaks[row])
    return peaks


@kernel
def phase_turns(
    determinant: np.ndarray,
    factor: np.ndarray,
    is_small: np.ndarray,
    skips: np.ndarray,
    largest_turn: float,
) -> tuple[np.ndarray, np.ndarray]:
    """For each interval, the turn of F = determinant · factor, and whether a whole one might hide.

    Where the loop's gain is below 1, the determinant cannot go round 0, however fast it turns.
    Elsewhere, an interval that `skips` turns of the dead time is unclear.
    """
    turns = np.empty(len(skips))
    unclear = np.empty(len(skips), dtype=np.bool_)
    gap = determinant - 1
    small = is_small | (gap.real**2 + gap.imag**2 < 1)
    for k in range(len(skips)):
        of_factor = factor[k + 1] * factor[k].conjugate()
        turns[k] = np.angle(determinant[k + 1] * determinant[k].conjugate() * of_factor)
        is_fast = abs(turns[k]) > largest_turn
        if small[k] and small[k + 1]:
            unclear[k] = is_fast and abs(np.angle(of_factor)) > largest_turn
        else:
            unclear[k] = is_fast or skips[k]
    return turns, unclear


@kernel
def pid_peaks(gains: np.ndarray, omega: np.ndarray, G: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest |S| and |C S| on this grid, for each row [kp, ki, kd, tf]."""
    S2 = np.zeros(len(gains))
    CS2 = np.zeros(len(gains))
    for row in range(len(gains)):
        kp, ki, kd, tf = gains[row]
        for k, w in enumerate(omega):
            derivative = kd * w / (1 + (tf * w) ** 2)
            C = complex(kp + derivative * tf * w, derivative - ki / w)
            difference = 1 + C * G[k]
            squared = 1 / (difference.real**2 + difference.imag**2)
            S2[row] = max(S2[row], squared)
            CS2[row] = max(CS2[row], squared * (C.real**2 + C.imag**2))
    return np.sqrt(S2), np.sqrt(CS2)
