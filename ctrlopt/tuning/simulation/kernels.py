"""The compiled loops of the frequency domain. Those of time are in `ladder` and `marching`."""

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.tuning.case import BUMP_POWER, HALF_POWER

# A fitted parabola may lower 1 / size² to this share at most, so it cannot invent a peak.
_DEEPEST_VERTEX = 0.8
# A rough look takes a bump of |S| to be higher by this factor, since its grid is thin.
_BUMP_MARGIN = 1.01


@kernel
def band_peaks(
    omega: np.ndarray, size: np.ndarray, is_coarse: np.ndarray, edges: np.ndarray, peaks: np.ndarray
) -> None:
    """Raise peaks[i] to the largest size between edges[i - 1] and edges[i].

    Coarse points lie too far apart to follow a dead time, so no parabola passes through them.
    """
    band = 0
    for k in range(len(omega)):
        while band < len(edges) and omega[k] > edges[band]:
            band += 1
        top = size[k]
        is_a_top = 0 < k < len(omega) - 1 and size[k - 1] < top > size[k + 1]
        if is_a_top and not is_coarse[k - 1 : k + 2].any():
            top = _top(omega, size, k)
        if not top <= peaks[band]:  # So that NaN is kept.
            peaks[band] = top


@kernel
def _top(omega: np.ndarray, size: np.ndarray, k: int) -> float:
    """The height of a local maximum, which may lie between the points.

    Near a resonance 1 / size² is a parabola in ω. Scaled to 1 at the point ω₀, it is
    1 + g (ω - ω₀) + c (ω - ω₀)², with least value 1 - g² / 4c.
    """
    before = omega[k] - omega[k - 1]
    after = omega[k + 1] - omega[k]
    left_secant = (1 - (size[k] / size[k - 1]) ** 2) / before
    right_secant = ((size[k] / size[k + 1]) ** 2 - 1) / after
    curvature = (right_secant - left_secant) / (before + after)
    gradient = left_secant + curvature * before
    if not 0 < curvature < np.inf:
        return size[k]
    return size[k] / np.sqrt(max(1 - gradient**2 / (4 * curvature), _DEEPEST_VERTEX))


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


# The loops below hold real and imaginary parts apart, so that the compiler can vectorise them.


@kernel
def screened(
    gains: np.ndarray,
    biquads: np.ndarray,
    operators: np.ndarray,
    plant: np.ndarray,
    omega: np.ndarray,
    bump_power: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of a `RoughLook`. `Screen` explains the arguments."""
    count = gains.shape[1]
    stable = np.empty(count, dtype=np.bool_)
    S_peak = np.empty(count)
    CS_peak = np.empty(count)
    bandwidth = np.empty(count)
    work = np.empty((6, len(omega)))
    C_real, C_imag, F_real, F_imag, S, CS = work[0], work[1], work[2], work[3], work[4], work[5]
    for row in range(count):
        _set_to_pid(gains[:, row], operators, C_real, C_imag)
        for biquad in range(len(biquads)):
            _multiply_by_biquad(biquads[biquad, :, row], operators[4], C_real, C_imag)
        _close(plant, C_real, C_imag, F_real, F_imag, S, CS)
        stable[row] = _makes_no_net_turn(F_real, F_imag)
        bandwidth[row] = _bandwidth(omega, S, bump_power)
        S_peak[row] = _largest(omega, S * plant[5])
        CS_peak[row] = _largest(omega, CS * plant[6])
    return stable, S_peak, CS_peak, bandwidth


@kernel
def _set_to_pid(
    gains: np.ndarray, operators: np.ndarray, C_real: np.ndarray, C_imag: np.ndarray
) -> None:
    kp, ki, kd, tf = gains
    for k in range(len(C_real)):
        derivative = complex(operators[2, k], operators[3, k])
        lag = 1 + tf * derivative
        filtered = derivative * lag.conjugate()
        scale = kd / (lag.real**2 + lag.imag**2)
        C_real[k] = kp + ki * operators[0, k] + scale * filtered.real
        C_imag[k] = ki * operators[1, k] + scale * filtered.imag


@kernel
def _multiply_by_biquad(
    biquad: np.ndarray, warped: np.ndarray, C_real: np.ndarray, C_imag: np.ndarray
) -> None:
    b2, b1, b0, a2, a1 = biquad
    for k in range(len(warped)):
        w = warped[k]
        poles = complex(1 - a2 * w * w, a1 * w)
        C = complex(C_real[k], C_imag[k]) * complex(b0 - b2 * w * w, b1 * w) * poles.conjugate()
        scale = 1 / (poles.real**2 + poles.imag**2)
        C_real[k] = scale * C.real
        C_imag[k] = scale * C.imag


@kernel
def _close(
    plant: np.ndarray,
    C_real: np.ndarray,
    C_imag: np.ndarray,
    F_real: np.ndarray,
    F_imag: np.ndarray,
    S: np.ndarray,
    CS: np.ndarray,
) -> None:
    """Fill in the F of `stability`, and the largest |S| and |C S| over each disk."""
    for k in range(len(S)):
        difference = 1 + complex(C_real[k], C_imag[k]) * complex(plant[0, k], plant[1, k])
        F = difference * complex(plant[2, k], plant[3, k])
        F_real[k] = F.real
        F_imag[k] = F.imag
        S[k] = difference.real**2 + difference.imag**2
    for k in range(len(S)):
        gain = np.sqrt(C_real[k] ** 2 + C_imag[k] ** 2)
        S[k] = 1 / max(np.sqrt(S[k]) - gain * plant[4, k], 0.0)
        CS[k] = gain * S[k]


@kernel
def _largest(omega: np.ndarray, size: np.ndarray) -> float:
    largest = max(size[0], size[-1])
    for k in range(1, len(size) - 1):
        if size[k - 1] <= size[k] >= size[k + 1]:
            largest = max(largest, _top(omega, size, k))
    return largest


@kernel
def _makes_no_net_turn(real: np.ndarray, imag: np.ndarray) -> bool:
    """Whether F is positive at both ends, and crosses the negative axis equally often each way."""
    crossings = 0
    for k in range(1, len(real)):
        if (imag[k - 1] < 0) != (imag[k] < 0):
            share = imag[k - 1] / (imag[k - 1] - imag[k])
            if real[k - 1] + share * (real[k] - real[k - 1]) < 0:
                crossings += 1 if imag[k] < 0 else -1
    return crossings == 0 and real[0] > 0 and real[-1] > 0


@kernel
def _bandwidth(omega: np.ndarray, S: np.ndarray, bump_power: float) -> float:
    """The best frequency at which |S| rises through -3 dB, less a penalty for any earlier bump.

    A loop that has none gets less than the first ω, and more for a higher gain.
    """
    if S[0] >= HALF_POWER:
        return omega[0] * HALF_POWER / S[0]
    best = 0.0
    bumps = 0.0  # The largest |S| / ω^(1 / BUMP_POWER).
    is_rising = False
    for k in range(1, len(omega)):
        if S[k - 1] < HALF_POWER <= S[k]:
            share = np.log(HALF_POWER / S[k - 1]) / np.log(S[k] / S[k - 1])
            crossing = omega[k - 1] * (omega[k] / omega[k - 1]) ** share
            excess = _BUMP_MARGIN * bumps * crossing ** (1 / BUMP_POWER) / HALF_POWER
            best = max(best, crossing / max(excess, 1.0) ** bump_power)
        if is_rising and S[k] < S[k - 1] > HALF_POWER / 2:
            bumps = max(bumps, _top(omega, S, k - 1) / omega[k - 1] ** (1 / BUMP_POWER))
        is_rising = S[k] > S[k - 1]
    return best or omega[-1]
