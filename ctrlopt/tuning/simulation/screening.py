"""A rough look at thousands of single loops at once, each a PID in series with biquads."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.tuning.case import HALF_POWER

from .samples import FOLLOWED_TURN

# A point is kept once log ω or the complex log G has moved this far from the last that was.
_FREQUENCY_STEP = 0.07
_RESPONSE_STEP = 0.16
# Far from every crossover that is tried, both steps are this many times as long.
_STRIDE_OUTSIDE = 6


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
        pole_factor: That of `stability`, for the plant and the PID.
        integral, derivative: What the PID has for 1 / s and for s.
        warped: The frequency that the biquads see.
    """

    omega: np.ndarray
    response: np.ndarray
    pole_factor: np.ndarray
    integral: np.ndarray
    derivative: np.ndarray
    warped: np.ndarray
    delay: float

    def __call__(self, gains: np.ndarray, biquads: np.ndarray) -> RoughLook:
        """For rows [kp, ki, kd, tf], and the fields of `Biquad` in the shape (filters, 5, rows)."""
        skips = np.diff(self.omega) * self.delay > FOLLOWED_TURN
        is_coarse = np.concatenate([[False], skips[:-1] & skips[1:], skips[-1:]])
        operators = self.integral, self.derivative, self.warped
        plant = self.omega, self.response, self.pole_factor, is_coarse
        return RoughLook(*_screened(gains, biquads, *operators, *plant))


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


@kernel
def _screened(
    gains: np.ndarray,
    biquads: np.ndarray,
    integral: np.ndarray,
    derivative: np.ndarray,
    warped: np.ndarray,
    omega: np.ndarray,
    G: np.ndarray,
    pole_factor: np.ndarray,
    is_coarse: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    stable = np.empty(len(gains), dtype=np.bool_)
    ms = np.empty(len(gains))
    noise_gain = np.empty(len(gains))
    bandwidth = np.empty(len(gains))
    C = np.empty(len(G), dtype=np.complex128)
    denominator = np.empty_like(C)
    F = np.empty_like(C)
    S2 = np.empty(len(G))
    for row in range(len(gains)):
        kp, ki, kd, tf = gains[row]
        for k in range(len(G)):
            denominator[k] = 1 + tf * derivative[k]
            C[k] = (kp + ki * integral[k]) * denominator[k] + kd * derivative[k]
        for stage in range(len(biquads)):
            b2, b1, b0, a2, a1 = biquads[stage, :, row]
            for k, w in enumerate(warped):
                C[k] *= complex(b0 - b2 * w * w, b1 * w)
                denominator[k] *= complex(1 - a2 * w * w, a1 * w)
        top = 0.0
        noise = 0.0
        for k in range(len(G)):
            controller = C[k] * denominator[k].conjugate() * (1 / _squared(denominator[k]))
            loop = controller * G[k]
            if is_coarse[k]:  # Between such points the curve passes the negative axis.
                loop = complex(-min(np.sqrt(_squared(loop)), 1.0))
            F[k] = (1 + loop) * pole_factor[k]
            S2[k] = 1 / _squared(1 + loop)
            top = max(top, S2[k])
            noise = max(noise, S2[k] * _squared(controller))
        stable[row] = _makes_no_net_turn(F)
        ms[row] = np.sqrt(top)
        noise_gain[row] = np.sqrt(noise)
        bandwidth[row] = _first_reaching(omega, S2, HALF_POWER**2)
    return stable, ms, noise_gain, bandwidth


@kernel
def _squared(value: complex) -> float:
    return value.real**2 + value.imag**2


@kernel
def _makes_no_net_turn(F: np.ndarray) -> bool:
    """Whether it is positive at both ends, and crosses the negative axis equally often each way."""
    crossings = 0
    for k in range(1, len(F)):
        before = F[k - 1]
        if (before.imag < 0) != (F[k].imag < 0):
            share = before.imag / (before.imag - F[k].imag)
            if before.real + share * (F[k].real - before.real) < 0:
                crossings += 1 if F[k].imag < 0 else -1
    return crossings == 0 and F[0].real > 0 and F[-1].real > 0


@kernel
def _first_reaching(omega: np.ndarray, size: np.ndarray, level: float) -> float:
    """On logarithmic scales. A size that starts above the level gets less than the first ω."""
    if size[0] >= level:
        return omega[0] * level / size[0]
    for k in range(1, len(omega)):
        if size[k] >= level:
            share = np.log(level / size[k - 1]) / np.log(size[k] / size[k - 1])
            return omega[k - 1] * (omega[k] / omega[k - 1]) ** share
    return omega[-1]
