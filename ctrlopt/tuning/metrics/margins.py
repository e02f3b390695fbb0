"""Margins beyond those of gain and phase, and the damping of the closed loop."""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.case import Case

from .base import Aspect, Metric
from .frequency import FrequencyMetric

# So many of the least damped poles each give a constraint, since a design often balances several.
_LEAST_DAMPED = 3


class DelayMargin(FrequencyMetric):
    """The least further dead time that makes the loop unstable, over all crossovers.

    A slow loop can have a long one and still be fragile, so the default limit on Ms stays.
    """

    larger_is_better = True

    def parts(self, case: Case) -> list[float]:
        return case.frequency.delay_margins(self.loop)

    def finite_value(self, case: Case) -> float:
        """Without a crossover, it is as if there were one at the lowest frequency."""
        return min(self.value(case), 1 / case.frequency.omega[0])


class DiskMargin(FrequencyMetric):
    """α = 1 / max |S - 1/2|: the loop stays stable under any factor (2 + δ) / (2 - δ), |δ| < α.

    So gain and phase may change together. Alone, the gain may change by (2 + α) / (2 - α) either
    way, and the phase by 2 atan(α / 2). 0.67 gives 6 dB or 37°. From Seiler, Packard and Gahinet,
    "An Introduction to Disk Margins".
    """

    aspect = Aspect.ROBUSTNESS
    larger_is_better = True

    def parts(self, case: Case) -> list[float]:
        return [1 / peak if peak else np.inf for peak in case.frequency.disk_peaks(self.loop)]

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        if sign > 0:
            return super().excesses(case, limit, sign)
        return [limit * peak - 1 for peak in case.frequency.disk_peaks(self.loop)]


class LeastDamping(Metric):
    """The least damping ratio of the closed loop's poles, those that a notch hides included.

    With a dead time θ, the poles up to 2π / θ count, and those of resonances beyond.
    """

    larger_is_better = True
    needs_model = True
    reads_model = True

    def parts(self, case: Case) -> list[float]:
        poles = case.frequency.poles
        ratios = np.append(-np.cos(np.angle(poles)), np.ones(_LEAST_DAMPED))
        return np.sort(ratios)[:_LEAST_DAMPED].tolist()
