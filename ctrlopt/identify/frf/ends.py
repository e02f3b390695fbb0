"""What is assumed of a response below and above the frequencies that were measured.

Below them it approaches gain / s^integrators, and has no resonance. Above them its phase is
unknown, and its gain goes on falling as it did.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .smoothing import NOISE_FLOOR

MOST_INTEGRATORS = 3
_QUARTER_TURN = math.pi / 2
# The slope at the low end is read over half an octave, or further until it has this error.
_LOW_SPAN = math.log(2) / 2
_SLOPE_ERROR = 0.05
_FEWEST_POINTS = 3
# A stretch holds no resonance if a polynomial follows its gain to this share, besides noise.
_PLAIN = 0.04
# If it differs by this much over the next such span, a resonance is near. Three lags do less.
_UNSETTLED = 0.6
# Such a slope is taken to be this far at most from that of the integrators.
_MOST_BEND = 2.0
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
# The gain may be on its way to a resonance if it ends with this slope, or if its slope changes ever
# faster, at these rates for each unit of log ω. Real roots and damped ones change it more slowly.
_RISING = 0.5
_BENDING_UP = 0.8
_BENDING_DOWN = 3.0
_SIGNIFICANT = 3.0
# A resonance beyond the end is taken to peak at this many times the gain there.
_UNSEEN_PEAK = 30.0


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
        cls,
        x: np.ndarray,
        logs: np.ndarray,
        scatter: np.ndarray,
        integrators: int | None,
        *,
        is_unstable: bool,
    ) -> LowEnd:
        """From the smoothed log G at x = log ω. The integrators are counted unless given."""
        fall, count = _first_fall(x, logs.real, scatter[0])
        rest = slice(min(count, len(x) - _FEWEST_POINTS), None)
        next_fall, _ = _first_fall(x[rest], logs.real[rest], scatter[0])
        # A coarse grid or much noise lengthens the span, and any slope changes more over that.
        spans = (x[rest][0] - x[0]) / _LOW_SPAN
        waviness = np.std((logs.real + fall * x)[:count])
        is_straight = waviness < _PLAIN * max(spans, 1) ** 2 + scatter[0]
        is_settled = is_straight and abs(next_fall - fall) < _UNSETTLED * max(spans, 1)
        # A few poor points can feign a slope, but then suggest another sign than the next ones do.
        # So does an unstable pole.
        signs = np.round(_half_turns(logs[[0, rest.start]], np.array([fall, next_fall])))
        is_settled = is_settled and (is_unstable or signs[0] == signs[1])
        # Near a resonance or an unstable pole the slope misleads, but given integrators do not.
        falls = [fall] if is_settled else []
        if integrators is not None:
            falls.append(integrators)
        else:
            integrators = round(fall)
            if not is_settled or abs(integrators) > MOST_INTEGRATORS:
                raise ValueError(
                    f"At its lowest frequencies the gain has the slope {-fall:.1f} and then "
                    f"{-next_fall:.1f}, which shows no number of integrators. Measure further "
                    "down, or give integrators=."
                )
        half_turns = _half_turns(logs[0], np.array(falls))
        fits = np.abs(half_turns - half_turns.round()) * math.pi < _MOST_PHASE_MISMATCH
        if not fits.any():
            raise ValueError(
                f"At the lowest frequency the slope is {-fall:.1f} and the phase is "
                f"{np.angle(np.exp(logs[0]), deg=True):.0f}°, which do not go together, so the "
                "sign of the plant's gain is unknown. Check the units of gain and phase, leave "
                "out poor points, measure further down, or give integrators=."
            )
        phase = round(half_turns[np.argmax(fits)]) * math.pi - integrators * _QUARTER_TURN
        return cls(math.exp(x[0]), complex(logs[0]), fall, integrators, phase)

    def log_at(self, omega: np.ndarray) -> np.ndarray:
        """It leaves the data with their slope. Gain and phase then settle as a lag's would."""
        ratio = omega / self.omega
        bend = np.clip(self.fall - self.integrators, -_MOST_BEND, _MOST_BEND) * (1 - ratio**2) / 2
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
    nears_a_resonance: bool

    @classmethod
    def of(cls, x: np.ndarray, most: np.ndarray, scatter: np.ndarray) -> HighEnd:
        """From the most that the gain may be at each x = log ω."""
        last = slice(min(np.searchsorted(x, x[-1] - _HIGH_SPAN), len(x) - _FEWEST_POINTS), None)
        before_end = x[last] - x[-1]
        gains = np.log(most[last])
        slope = np.polyfit(before_end, gains, 1)[0]
        fall = float(np.clip(-slope, 0, _STEEPEST_FALL))
        # The data may end in the dip before a resonance, so the level of the last octave counts.
        level = np.median(gains - min(slope, 0) * before_end)
        bound = math.exp(max(level, gains[-1]))
        nears = _nears_a_resonance(before_end, gains, float(np.median(scatter[last])))
        return cls(math.exp(x[-1]), fall, bound * (_UNSEEN_PEAK if nears else 1), nears)

    def bound_at(self, omega: np.ndarray) -> np.ndarray:
        return self.bound * (omega / self.omega) ** -self.fall


def _half_turns(logs: np.ndarray, falls: np.ndarray) -> np.ndarray:
    """The phase that the slope does not explain. An even number means a positive gain."""
    return (logs.imag + falls * _QUARTER_TURN) / math.pi


def _first_fall(x: np.ndarray, gains: np.ndarray, scatter: float) -> tuple[float, int]:
    """The slope of the line through the first gains, with its sign reversed, and their number."""
    offsets = x - x[0]
    counts = np.arange(1, len(x) + 1)
    spreads = np.cumsum(offsets**2) - np.cumsum(offsets) ** 2 / counts
    is_enough = (offsets >= _LOW_SPAN) & (scatter**2 < _SLOPE_ERROR**2 * spreads)
    count = max(int(np.argmax(is_enough)) + 1 if is_enough.any() else len(x), _FEWEST_POINTS)
    return -float(np.polyfit(offsets[:count], gains[:count], 1)[0]), count


def _nears_a_resonance(x: np.ndarray, gains: np.ndarray, scatter: float) -> bool:
    """From the last octave, where x ends at 0. A dip counts too, since a peak follows it."""
    if scatter > NOISE_FLOOR:
        return False
    final = slice(-max(len(x) // 4, _FEWEST_POINTS), None)
    (slope, _), spread = np.polyfit(x[final], gains[final], 1, cov="unscaled")
    if slope - _SIGNIFICANT * scatter * math.sqrt(spread[0, 0]) > _RISING:
        return True
    if len(x) < 2 * _FEWEST_POINTS:
        return False
    cubic, spread = np.polyfit(x, gains, 3, cov="unscaled")
    is_plain = np.std(np.polyval(cubic, x) - gains) < _PLAIN + scatter
    bend = 2 * cubic[1]
    least = abs(bend) - 2 * _SIGNIFICANT * scatter * math.sqrt(spread[1, 1])
    is_sharp = least > (_BENDING_UP if bend > 0 else _BENDING_DOWN)
    return bool(is_plain and is_sharp and cubic[0] * bend > 0)
