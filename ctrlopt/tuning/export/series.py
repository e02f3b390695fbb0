"""The series form of a PID, and the parallel gains that equal it.

With δ = s / (tf s + 1) and the lead D = td - tf, so that 1 + D δ = (td s + 1) / (tf s + 1):

    u = kc (1 + 1/(ti s)) (r - y + D δ (c r - y)) - kc (1 - b) r

Integrating δ gives δ / s = 1 - T δ, with T = tf. So multiplying out gives

    kp = kc + ki D        ki = kc / ti        kd = ki D (ti - T)

The weight c is the same in both forms, and (b - c) kc equals the parallel form's (b - c) kp.

A sampled controller obeys the same equations. Only where its integral and its derivative follow
different rules is T longer than tf, by a part of a sample that is called the `skew` here.
"""

from __future__ import annotations

import math
from typing import NamedTuple

# A discriminant this far below 0, relative to its terms, is a double zero but for rounding.
_DOUBLE_ZERO = 1e-12


class Series(NamedTuple):
    """kc (1 + 1/(ti s)) (td s + 1)/(tf s + 1)."""

    kc: float
    ti: float
    td: float
    tf: float

    def to_parallel(self, skew: float = 0.0) -> tuple[float, float, float, float]:
        """kp, ki, kd and tf."""
        ki = self.kc / self.ti
        lead = self.td - self.tf
        return self.kc + ki * lead, ki, lead * (self.kc - ki * (self.tf + skew)), self.tf

    @classmethod
    def nearest(cls, kp: float, ki: float, kd: float, tf: float, skew: float = 0.0) -> Series:
        """The values for parallel gains, with ti >= td. Complex zeros become a double one."""
        if not kd:
            return cls(kp, kp / ki if ki else math.inf, tf, tf)
        if not ki:
            return cls(kp, math.inf, tf + kd / kp, tf)
        # ti - T and D add up to `total`, and multiply to `product`.
        total = kp / ki - tf - skew
        product = min(kd / ki, total**2 / 4)
        outer_root = total / 2 + math.copysign(math.sqrt(total**2 / 4 - product), total)
        lead, longer = sorted([outer_root, product / outer_root if outer_root else 0.0])
        ti = longer + tf + skew
        return cls(ki * ti, ti, lead + tf, tf)


def has_real_zeros(kp: float, ki: float, kd: float, tf: float, skew: float = 0.0) -> bool:
    """Whether the series form can describe these parallel gains."""
    return (1 + _DOUBLE_ZERO) * (kp - ki * (tf + skew)) ** 2 >= 4 * ki * kd


def converted_weight(b: float, c: float, old_gain: float, new_gain: float) -> float:
    """The weight b in a form with another proportional gain, for the same set-point response."""
    if b == c or old_gain == new_gain:
        return b
    if not new_gain:
        raise ValueError("With a proportional gain of 0, no weight b gives this set-point path.")
    return c + (b - c) * old_gain / new_gain
