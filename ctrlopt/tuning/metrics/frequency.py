"""Metrics of the frequency response. They need a model of the plant."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.case import Case, LoopName, Sensitivity

from .base import Aspect, Metric, NumberFormat

# What a search takes for an infinite margin.
_AMPLE_GAIN_MARGIN = 1e3
_AMPLE_PHASE_MARGIN = 180.0


class FrequencyUnit(NamedTuple):
    """A unit in which a user states frequencies, and its size in radians per unit of time."""

    name: str
    omega: float

    @classmethod
    def named(cls, name: str) -> FrequencyUnit:
        for unit in (cls("rad/s", 1.0), cls("Hz", math.tau)):
            if str(name).lower() == unit.name.lower():
                return unit
        raise ValueError(f'unit must be "Hz" or "rad/s"; got {name!r}.')

    @property
    def is_default(self) -> bool:
        return self.omega == 1

    @property
    def arguments(self) -> list[str]:
        """How a metric spells it."""
        return [] if self.is_default else [f'unit="{self.name}"']


class FrequencyMetric(Metric):
    """A metric of the closed loop over frequency.

    Args:
        loop: One loop of several: "inner" or "outer" in a cascade, or the index of a decentralised
            loop, which is then judged with the others closed. Or all loops, opened at the plant's
            "input" or "output". By default the worse of those sides counts or, if the plant is
            not square, the side with fewer signals.
    """

    needs_model = True

    def __init__(self, loop: LoopName = None) -> None:
        self.loop = loop

    def _arguments(self, number: NumberFormat) -> list[str]:
        if self.loop is None:
            return []
        return [f'"{self.loop}"' if isinstance(self.loop, str) else str(self.loop)]


class _OverallPeak(FrequencyMetric):
    """The peak of one transfer function over all frequencies."""

    function: Sensitivity

    def parts(self, case: Case) -> list[float]:
        return case.frequency.peaks(self.function, self.loop)

    def bound(self, limit: float, omega: np.ndarray) -> tuple[Sensitivity, np.ndarray]:
        return self.function, np.full(len(omega), limit)


class Ms(_OverallPeak):
    """The peak of |S| = |1 / (1 + L)|. From 1.2 (cautious) to 2 (aggressive) is usual.

    For a multivariable plant it is the peak singular value; for a cascade, the worse loop's.
    """

    aspect = Aspect.ROBUSTNESS
    function = Sensitivity.S


class Mt(_OverallPeak):
    """The peak of |T| = |L / (1 + L)|, for several loops as with `Ms`."""

    aspect = Aspect.ROBUSTNESS
    function = Sensitivity.T


class NoiseGain(_OverallPeak):
    """The peak of |C S|: how strongly measurement noise moves the controller's output."""

    aspect = Aspect.CONTROL_EFFORT
    function = Sensitivity.CS


class GainMargin(FrequencyMetric):
    """The factor, not in dB, by which the loop's gain may rise or fall, whichever is less."""

    aspect = Aspect.ROBUSTNESS
    larger_is_better = True

    def parts(self, case: Case) -> list[float]:
        return case.frequency.gain_margins(self.loop)

    def finite_value(self, case: Case) -> float:
        return min(self.value(case), _AMPLE_GAIN_MARGIN)

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        if sign > 0:
            return super().excesses(case, limit, sign)
        # The reciprocal is nearly linear in the gains, and finite.
        return [limit / margin - 1 for margin in self.parts(case)]


class PhaseMargin(FrequencyMetric):
    """The least phase shift that brings the loop to -1, in degrees, over all crossovers."""

    unit = "°"
    aspect = Aspect.ROBUSTNESS
    larger_is_better = True

    def parts(self, case: Case) -> list[float]:
        return [crossover.phase_margin for crossover in case.frequency.crossovers(self.loop)]

    def finite_value(self, case: Case) -> float:
        return min(self.value(case), _AMPLE_PHASE_MARGIN)


class Crossover(FrequencyMetric):
    """The frequency at which the phase margin is read, in radians per unit of time."""

    larger_is_better = True
    is_frequency = True

    def parts(self, case: Case) -> list[float]:
        return [
            0.0 if math.isinf(crossover.phase_margin) else crossover.frequency
            for crossover in case.frequency.crossovers(self.loop)
        ]
