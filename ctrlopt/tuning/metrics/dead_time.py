"""How far the plant's dead time may be wrong."""

from __future__ import annotations

import math
from typing import Any

from ctrlopt.core.checks import real_number
from ctrlopt.tuning.case import Case

from .base import Aspect, Metric, NumberFormat, relative_excess
from .margins import DelayMargin


class RobustMs(Metric):
    """The highest Ms while the dead time is up to `error` too long or too short.

    It is infinite if one of those loops is unstable. Several loops are opened one at a time.
    """

    aspect = Aspect.ROBUSTNESS
    needs_model = True

    def __init__(self, error: float) -> None:
        self.error = real_number("The dead time's error", error, above=0)

    def parts(self, case: Case) -> list[float]:
        frequency = case.frequency
        margins = frequency.delay_margins() + frequency.delay_margins(sign=-1)
        if min(margins) <= self.error:
            return [math.inf]
        return frequency.peaks_with_delay_error(self.error)

    def finite_value(self, case: Case) -> float:
        return max(case.frequency.peaks_with_delay_error(self.error))

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        if sign < 0:
            return [relative_excess(self.finite_value(case), limit, sign)]
        peaks = case.frequency.peaks_with_delay_error(self.error)
        return [relative_excess(peak, limit, sign) for peak in peaks]

    def _arguments(self, number: NumberFormat) -> list[str]:
        return [number(self.error)]


class MostDeadTime(Metric):
    """The longest dead time of the plant up to which the loop stays stable."""

    larger_is_better = True
    needs_model = True

    def parts(self, case: Any) -> list[float]:
        return [_dead_time(case) + margin for margin in case.frequency.delay_margins()]

    def finite_value(self, case: Case) -> float:
        return _dead_time(case) + DelayMargin().finite_value(case)


class LeastDeadTime(Metric):
    """The shortest dead time of the plant down to which the loop stays stable."""

    needs_model = True

    def parts(self, case: Any) -> list[float]:
        margins = case.frequency.delay_margins(sign=-1)
        return [max(_dead_time(case) - margin, 0.0) for margin in margins]


def _dead_time(case: Any) -> float:
    dead_times = set(case.plant.dead_times) if hasattr(case, "plant") else set()
    if len(dead_times) != 1:
        raise ValueError("This metric needs a plant with a single dead time. Use DelayMargin().")
    return dead_times.pop()
