"""A rough look at thousands of single loops at once, each a PID in series with biquads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.tuning.case import HALF_POWER

# A point is kept once log ω or the complex log G has moved this far from the last that was.
_FREQUENCY_STEP = 0.07
_RESPONSE_STEP = 0.16
# Far from every crossover that is tried, both steps are this many times as long.
_STRIDE_OUTSIDE = 20
# A bump of |S| that reaches this share of -3 dB may well pass it between two points.
_HIGHEST_BUMP = 0.95


class RoughLook(NamedTuple):
    """An entry for each candidate."""

    stable: np.ndarray
    ms: np.ndarray
    noise_gain: np.ndarray
    bandwidth: np.ndarray


@dataclass(frozen=True)
class Screen:
    """One plant on a thin grid. Each array has an entry for each frequency.

    Attributes:
        centre, radius: The disk that holds the plant's response. A model's has the radius 0, and
            wherever the phase is unknown or cannot be followed, the centre is 0.
        pole_factor: That of `stability`, for the plant and the PID.
        integral, derivative: What the PID has for 1 / s and for s.
        warped: The frequency that the biquads see.
    """

    omega: np.ndarray
    centre: np.ndarray
    radius: np.ndarray
    pole_factor: np.ndarray
    integral: np.ndarray
    derivative: np.ndarray
    warped: np.ndarray

    def __call__(self, gains: np.ndarray, biquads: np.ndarray, bump_power: float) -> RoughLook:
        """For [kp, ki, kd, tf] of shape (4, candidates), and biquads (filters, 5, candidates).

        A bump of |S| above -3 dB does not end the bandwidth, but divides it by this power of its
        excess. So a search can tell that it is about to leap over an anti-resonance.
        """
        return RoughLook(*_screened(gains, biquads, *self._real_rows, self.omega, bump_power))

    @cached_property
    def _real_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the controller and those of the plant, each real part before its imaginary."""
        arrays = self.integral, self.derivative, self.centre, self.pole_factor
        parts = [part for array in arrays for part in (array.real, array.imag)]
        return np.array([*parts[:4], self.warped]), np.array([*parts[4:], self.radius])


@kernel
def thinned(omega: np.ndarray, response: np.ndarray, low: float, high: float) -> np.ndarray:
    """The indices of enough points to follow a response between two frequencies."""
    kept = [0]
    for k in range(1, len(omega) - 1):
        stride = 1.0 if low < omega[k] < high else _STRIDE_OUTSIDE
        last = kept[-1]
        is_far = np.log(omega[k + 1] / omega[last]) > stride * _FREQUENCY_STEP
        if is_far or abs(np.log(response[k + 1] / response[last])) > stride * _RESPONSE_STEP:
            kept.append(k)
    kept.append(len(omega) - 1)
    return np.array(kept)


# These loops hold real and imaginary parts apart, which lets the compiler vectorise them.


@kernel
def _screened(
    gains: np.ndarray,
    biquads: np.ndarray,
    operators: np.ndarray,
    plant: np.ndarray,
    omega: np.ndarray,
    bump_power: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = gains.shape[1]
    stable = np.empty(count, dtype=np.bool_)
    ms = np.empty(count)
    noise_gain = np.empty(count)
    bandwidth = np.empty(count)
    work = np.empty((6, len(omega)))
    C_real, C_imag, F_real, F_imag, S, CS = work[0], work[1], work[2], work[3], work[4], work[5]
    for row in range(count):
        _set_to_pid(gains[:, row], operators, C_real, C_imag)
        for biquad in range(len(biquads)):
            _multiply_by_biquad(biquads[biquad, :, row], operators[4], C_real, C_imag)
        _close(plant, C_real, C_imag, F_real, F_imag, S, CS)
        stable[row] = _makes_no_net_turn(F_real, F_imag)
        ms[row] = _largest(S)
        noise_gain[row] = _largest(CS)
        bandwidth[row] = _bandwidth(omega, S, bump_power)
    return stable, ms, noise_gain, bandwidth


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
def _largest(values: np.ndarray) -> float:
    top = 0.0
    for value in values:
        if value > top:
            top = value
    return top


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
    allowed = _HIGHEST_BUMP * HALF_POWER
    bump = allowed
    for k in range(1, len(omega)):
        if S[k - 1] < HALF_POWER <= S[k]:
            share = np.log(HALF_POWER / S[k - 1]) / np.log(S[k] / S[k - 1])
            crossing = omega[k - 1] * (omega[k] / omega[k - 1]) ** share
            best = max(best, crossing * (allowed / bump) ** bump_power)
        elif S[k] < S[k - 1] > bump:
            bump = S[k - 1]
    return best or omega[-1]
