"""What is assumed of a response below and above the frequencies that were measured.

Below them it approaches gain / s^integrators, and has no resonance. Above them its phase is
unknown, and its gain goes on falling as it did.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

MOST_INTEGRATORS = 3
_QUARTER_TURN = math.pi / 2
# The slope at the low end is read over half an octave, or further until it has this error.
_LOW_SPAN = math.log(2) / 2
_SLOPE_ERROR = 0.05
_FEWEST_POINTS = 3
# By Bode's relation, a slope of -m comes with a phase of -m quarter turns, or with the opposite.
# Further than this from both, the data do not show which.
_MOST_PHASE_MISMATCH = math.radians(60)
# Far below the band the response is known to this many times its last distance from the asymptote,
_DOUBT_PER_DISTANCE = 1.0
# but at least to this share.
_MOST_DOUBT = 0.5

_HIGH_SPAN = math.log(2)
# No steeper fall is counted on, since a zero may end it: this is that of a rigid mass.
_STEEPEST_FALL = 2.0
# A gain that still rises with this slope may be on its way to a peak of this many times its height.
_RISING = 0.5
_UNSEEN_PEAK = 10.0


@dataclass(frozen=True)
class LowEnd:
    """The response below the frequency `omega`, at which its logarithm is `log`.

    Attributes:
        fall: The slope there, with its sign reversed.
        phase: That at frequency 0.
    """

    omega: float
    log: complex
    fall: float
    integrators: int
    phase: float

    @classmethod
    def of(
        cls, x: np.ndarray, logs: np.ndarray, scatter: np.ndarray, integrators: int | None
    ) -> LowEnd:
        """From the smoothed log G at x = log ω. The integrators are counted unless given."""
        fall = _first_fall(x, logs.real, scatter)
        if integrators is None:
            integrators = round(fall)
            if not -MOST_INTEGRATORS <= integrators <= MOST_INTEGRATORS:
                raise ValueError(
                    f"At its lowest frequencies the gain has the slope {-fall:.1f}, which shows no "
                    "number of integrators. Measure further down, or give integrators=."
                )
        # The phase of the gain alone: 0 or a half turn, if there is no resonance nearby.
        half_turns = (logs[0].imag + np.array([fall, integrators]) * _QUARTER_TURN) / math.pi
        fits = np.abs(half_turns - half_turns.round()) * math.pi < _MOST_PHASE_MISMATCH
        if not fits.any():
            raise ValueError(
                f"At the lowest frequency the slope is {-fall:.1f} and the phase is "
                f"{np.angle(np.exp(logs[0]), deg=True):.0f}°, which do not go together, so the "
                "sign of the plant's gain is unknown. Check the units of gain and phase, leave "
                "out poor points, or measure further down."
            )
        phase = round(half_turns[np.argmax(fits)]) * math.pi - integrators * _QUARTER_TURN
        return cls(math.exp(x[0]), complex(logs[0]), fall, integrators, phase)

    def log_at(self, omega: np.ndarray) -> np.ndarray:
        """It leaves the data with their slope. Gain and phase then settle as a lag's would."""
        ratio = omega / self.omega
        bend = (self.fall - self.integrators) * (1 - ratio**2) / 2
        gain = self.log.real - self.integrators * np.log(ratio) + bend
        return gain + 1j * (self.phase + (self.log.imag - self.phase) * ratio)

    def doubt_at(self, omega: np.ndarray) -> np.ndarray:
        """By what share the response may differ from that."""
        distance = math.hypot(self.fall - self.integrators, self.log.imag - self.phase)
        return min(_DOUBT_PER_DISTANCE * distance, _MOST_DOUBT) * (1 - omega / self.omega)


@dataclass(frozen=True)
class HighEnd:
    """The response above the frequency `omega`.

    Attributes:
        fall: The slope that is counted on, with its sign reversed.
        bound: The most that the gain may be just above `omega`.
    """

    omega: float
    fall: float
    bound: float

    @classmethod
    def of(cls, x: np.ndarray, most: np.ndarray) -> HighEnd:
        """From the most that the gain may be at each x = log ω."""
        last = slice(min(np.searchsorted(x, x[-1] - _HIGH_SPAN), len(x) - _FEWEST_POINTS), None)
        before_end = x[last] - x[-1]
        gains = np.log(most[last])
        slope = np.polyfit(before_end, gains, 1)[0]
        fall = float(np.clip(-slope, 0, _STEEPEST_FALL))
        # The data may end in the dip before a resonance, so the level of the last octave counts.
        level = np.median(gains - min(slope, 0) * before_end)
        bound = math.exp(max(level, gains[-1]))
        final = slice(-max(len(gains) // 4, _FEWEST_POINTS), None)
        if np.polyfit(before_end[final], gains[final], 1)[0] > _RISING:
            bound *= _UNSEEN_PEAK
        return cls(math.exp(x[-1]), fall, bound)

    def bound_at(self, omega: np.ndarray) -> np.ndarray:
        return self.bound * (omega / self.omega) ** -self.fall


def _first_fall(x: np.ndarray, gains: np.ndarray, scatter: np.ndarray) -> float:
    """The slope of the line through the first gains, with its sign reversed."""
    offsets = x - x[0]
    counts = np.arange(1, len(x) + 1)
    spreads = np.cumsum(offsets**2) - np.cumsum(offsets) ** 2 / counts
    is_enough = (offsets >= _LOW_SPAN) & (scatter[0] ** 2 < _SLOPE_ERROR**2 * spreads)
    count = max(np.argmax(is_enough) + 1 if is_enough.any() else len(x), _FEWEST_POINTS)
    return -float(np.polyfit(offsets[:count], gains[:count], 1)[0])
