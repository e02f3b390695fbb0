"""The bandwidth of a closed loop."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.tuning.case import BUMP_POWER, HALF_POWER, Case, LoopName, Sensitivity

from .base import NumberFormat
from .frequency import FrequencyMetric, FrequencyUnit


class Bandwidth(FrequencyMetric):
    """The frequency at which |S| first reaches -3 dB. Below it, feedback reduces errors.

    Args:
        unit: "Hz", or by default radians per unit of time.
    """

    larger_is_better = True

    def __init__(self, loop: LoopName = None, *, unit: str = "rad/s") -> None:
        super().__init__(loop)
        self._unit = FrequencyUnit.named(unit)
        self.unit = f" {self._unit.name}"
        self.is_frequency = self._unit.is_default

    def parts(self, case: Case) -> list[float]:
        omega = case.frequency.omega
        return [_first_crossing(omega, size) / self._unit.omega for size in self._sizes(case)]

    def finite_value(self, case: Case) -> float:
        return min(self.value(case), case.frequency.omega[-1] / self._unit.omega)

    def stand_in(self, case: Case) -> float:
        """The least of ω (-3 dB / |S|)⁶⁰ up to the bandwidth.

        That is the bandwidth itself, unless a bump of |S| is about to touch -3 dB and make it jump.
        """
        omega = case.frequency.omega
        least = math.inf
        for size in self._sizes(case):
            if size[0] >= HALF_POWER:  # The bandwidth is 0, but more gain leads somewhere.
                return omega[0] * HALF_POWER / size[0] / self._unit.omega
            bandwidth = min(_first_crossing(omega, size), omega[-1])
            below = slice(np.searchsorted(omega, bandwidth))
            weight = (bandwidth / omega[below]) ** (1 / BUMP_POWER)
            bump = case.frequency.highest(weight * size[below])
            least = min(least, bandwidth / max(bump / HALF_POWER, 1) ** BUMP_POWER)
        return float(least) / self._unit.omega

    def stand_in_excesses(self, case: Case, limit: float, sign: int, margin: float) -> list[float]:
        if sign > 0 or limit <= 0:
            return super().stand_in_excesses(case, limit, sign, margin)
        # The bandwidth jumps when a bump passes -3 dB. The largest |S| up to the limit does not.
        omega = case.frequency.omega
        end = (1 + margin) * limit * self._unit.omega
        excesses = []
        for size in self._sizes(case):
            at_the_end = np.interp(math.log(end), np.log(omega), size)
            top = max(case.frequency.highest(size[omega < end]), at_the_end)
            excesses.append(top / HALF_POWER - 1 + margin)
        return excesses

    def bound(self, limit: float, omega: np.ndarray) -> tuple[Sensitivity, np.ndarray]:
        return Sensitivity.S, np.where(omega <= limit * self._unit.omega, HALF_POWER, np.nan)

    def _sizes(self, case: Case) -> list[np.ndarray]:
        return case.frequency.sizes(Sensitivity.S, self.loop)

    def _arguments(self, number: NumberFormat) -> list[str]:
        return super()._arguments(number) + self._unit.arguments


def _first_crossing(omega: np.ndarray, size: np.ndarray) -> float:
    """Between points, the curve is a line on logarithmic scales."""
    k = int(np.argmax(size >= HALF_POWER))
    if k == 0:
        return 0.0 if size[0] >= HALF_POWER else math.inf
    share = math.log(HALF_POWER / size[k - 1]) / math.log(size[k] / size[k - 1])
    return float(omega[k - 1] * (omega[k] / omega[k - 1]) ** share)
