"""Bounds on a closed loop's transfer functions, with a weight or over a band."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.tuning.case import Case, LoopName, Sensitivity, Weighting

from .base import Aspect, NumberFormat
from .frequency import FrequencyMetric, FrequencyUnit

# C is also written K, and G is also written P.
_FUNCTIONS = {each.lower(): each for each in Sensitivity} | {
    "ks": Sensitivity.CS,
    "ps": Sensitivity.GS,
}
_UNUSABLE_WEIGHT = (
    "weight must be a continuous system with one input and one output, or a pair (numerator, "
    "denominator), as in ([1, 10], [2, 0.1])"
)


class PeakGain(FrequencyMetric):
    """The peak of |S|, |T|, |C S| or |G S|, times a weight's gain, over a band of frequency.

        PeakGain("S", below=2, unit="Hz") <= 0.01
        PeakGain("T", weight=([0.01, 0.1], [0.001, 1])) <= 1

    Args:
        function: "S", "T", "CS", which leads from noise to the control signal, or "GS", which leads
            from a load at the plant's input to the output.
        weight: A continuous python-control system, or (numerator, denominator) in s.
        above, below: The ends of the band. By default it has none.
        unit: That of the band: "Hz", or by default radians per unit of time.
    """

    def __init__(
        self,
        function: str,
        weight: Any = None,
        *,
        above: float = 0.0,
        below: float = math.inf,
        unit: str = "rad/s",
        loop: LoopName = None,
    ) -> None:
        super().__init__(loop)
        self.function = one_of("function", function, _FUNCTIONS)
        if self.function is Sensitivity.GS and loop is not None:
            raise ValueError(
                "GS leads from the loads to the controlled outputs, and takes no loop."
            )
        self.above = real_number("above", above, least=0)
        self.below = real_number("below", below, above=self.above, finite=False)
        self._unit = FrequencyUnit.named(unit)
        band = self.above * self._unit.omega, self.below * self._unit.omega
        self._weighting = Weighting(*band, *_polynomials(weight))
        self._is_weighted = weight is not None
        # A bound on S at all frequencies is one on Ms too, unless its weight dies away.
        if self.function is Sensitivity.S and self.reaches_high_frequencies and not self.above:
            self.aspect = Aspect.ROBUSTNESS

    @property
    def reaches_high_frequencies(self) -> bool:
        """Whether a limit on it holds the function down there."""
        weighting = self._weighting
        return self.below == math.inf and len(weighting.numerator) >= len(weighting.denominator)

    def parts(self, case: Case) -> list[float]:
        return case.frequency.weighted_peaks(self.function, self._weighting, self.loop)

    def bound(self, limit: float, omega: np.ndarray) -> tuple[Sensitivity, np.ndarray]:
        weighting = self._weighting
        is_within = (weighting.low <= omega) & (omega <= weighting.high)
        return self.function, np.where(is_within, limit / weighting.gain(omega), np.nan)

    def _arguments(self, number: NumberFormat) -> list[str]:
        arguments = [f'"{self.function}"']
        if self._is_weighted:
            both = self._weighting.numerator, self._weighting.denominator
            numerator, denominator = (", ".join(map(number, each)) for each in both)
            arguments.append(f"weight=([{numerator}], [{denominator}])")
        if self.above:
            arguments.append(f"above={number(self.above)}")
        if self.below < math.inf:
            arguments.append(f"below={number(self.below)}")
        loop = [f"loop={each}" for each in super()._arguments(number)]
        return arguments + self._unit.arguments + loop


def _polynomials(weight: Any) -> list[tuple[float, ...]]:
    """Numerator and denominator, without leading zeros."""
    if weight is None:
        return [(1.0,), (1.0,)]
    if hasattr(weight, "ninputs"):
        import control

        if not (weight.issiso() and weight.isctime()) or hasattr(weight, "frdata"):
            raise ValueError(f"{_UNUSABLE_WEIGHT}.")
        weight = [table[0][0] for table in control.tfdata(weight)]
    try:
        numerator, denominator = (np.array(each, dtype=float, ndmin=1) for each in weight)
    except (TypeError, ValueError):
        raise ValueError(f"{_UNUSABLE_WEIGHT}; got {weight!r}.") from None
    both = numerator, denominator
    if not all(each.ndim == 1 and each.any() and np.isfinite(each).all() for each in both):
        raise ValueError(f"{_UNUSABLE_WEIGHT}; got {weight!r}.")
    return [tuple(np.trim_zeros(each, "f").tolist()) for each in both]
