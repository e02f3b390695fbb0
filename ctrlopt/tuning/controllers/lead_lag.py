"""The lead-lag compensator."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec

from .block import OutputLimits, Setting, acting_on_error
from .pid_shapes import LOOP_GAINS_WITHOUT_INTEGRAL
from .shaped import LoopShape, ShapedBlock
from .start import SeenPlant

# (ω lead, ω lag) to try for a start: three leads of growing strength, and a lag.
_TIMES_AT_CROSSOVER = ((1.2, 0.8), (2, 0.5), (4, 0.2), (4, 12))
# An offset always costs, so a lag would grow into an integrator. A decade is the usual most.
_MOST_LAG_RATIO = 10


class LagRatio(Metric):
    """lag / lead of the `LeadLag` whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        params = case.controller.params
        return [params[self.prefix + "lag"] / abs(params[self.prefix + "lead"])]

    def spelled(self, number: NumberFormat) -> str:
        return f"{self.prefix}lag / {self.prefix}lead"


class LeadLag(ShapedBlock):
    """k (lead s + 1) / (lag s + 1). With a sample time it is discretised by Tustin's rule.

    Each parameter is a number to fix it, a range (low, high), or left out to be tuned freely.
    """

    def __init__(
        self,
        k: Setting = None,
        lead: Setting = None,
        lag: Setting = None,
        *,
        limits: OutputLimits = None,
        dt: float | None = None,
        computing_delay: float = 0.0,
    ) -> None:
        super().__init__({"k": k, "lead": lead, "lag": lag}, limits, dt, computing_delay)
        lowest = getattr(self.settings["lag"], "low", self.settings["lag"])
        if lowest is not None and not 0 < lowest < math.inf:
            raise ValueError(f"lag must be above 0; got {lag}.")

    @property
    def gains(self) -> Gains:
        self._require_fixed()
        k, lead, lag = self.settings.values()
        return Gains(k, 0.0, k * (lead - lag), lag)

    def settings_for(self, gains: Gains) -> dict[str, float]:
        return {"k": gains.kp, "lead": gains.kd / gains.kp + gains.tf, "lag": gains.tf}

    def _shapes(self, seen: SeenPlant, crossovers: np.ndarray) -> list[LoopShape]:
        return [
            LoopShape(omega, loop_gain, math.inf, lead - lag, lag)
            for omega in crossovers
            for loop_gain in LOOP_GAINS_WITHOUT_INTEGRAL
            for lead, lag in _TIMES_AT_CROSSOVER
        ]

    def own_limits(self, prefix: str) -> list[Spec]:
        if self.settings["lag"] is not None or self.settings["lead"] == 0:
            return []
        return [Spec(LagRatio(prefix), "<=", _MOST_LAG_RATIO, "default")]

    def _polynomials(self) -> tuple[list[float], list[float]]:
        """Numerator and denominator, in s or, with s = 2 (z - 1) / (dt (z + 1)), in z."""
        k, lead, lag = self.settings.values()
        if not self.dt:
            return [k * lead, k], [lag, 1.0]
        lead = 2 * lead / self.dt
        lag = 2 * lag / self.dt
        return [k * (1 + lead), k * (1 - lead)], [1 + lag, 1 - lag]

    def _build(self) -> System:
        (b0, b1), (a0, a1) = self._polynomials()
        A = np.array([[-a1 / a0]])
        C = np.array([[(b1 - b0 * a1 / a0) / a0]])
        D = np.array([[b0 / a0]])
        return acting_on_error(System(A, np.ones((1, 1)), C, D, self.dt))

    def _undelayed(self) -> Any:
        import control

        return control.tf(*self._polynomials(), self.dt)
