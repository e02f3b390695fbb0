"""The lead-lag compensator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.linear.sections import Biquad
from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec

from .actuator import RateLimit
from .block import OutputLimits, Setting
from .chain import Chainable
from .filter import Place, log_uniform
from .pid_shapes import LOOP_GAINS_WITHOUT_INTEGRAL
from .shaped import LoopShape, ShapedBlock
from .start import SeenPlant

# (ω lead, ω lag) to try for a start: three leads of growing strength, and a lag.
_TIMES_AT_CROSSOVER = ((1.2, 0.8), (2, 0.5), (4, 0.2), (4, 12))
# Guesses in a series: 1 / √(lead lag) as a multiple of the crossover, and lead / lag.
_CENTRE_PER_CROSSOVER = (0.3, 5)
_GUESSED_RATIOS = (0.5, 10)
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


class LeadLag(Chainable, ShapedBlock):
    """k (lead s + 1) / (lag s + 1). With a sample time it is discretised by Tustin's rule.

    Each parameter is a number to fix it, a range (low, high), or left out to be tuned freely.
    In series with a block that has a gain, k is 1 unless it is given.
    """

    has_gain = True

    def __init__(
        self,
        k: Setting = None,
        lead: Setting = None,
        lag: Setting = None,
        *,
        limits: OutputLimits = None,
        rate_limit: RateLimit = None,
        dt: float | None = None,
        computing_delay: float = 0.0,
    ) -> None:
        super().__init__(
            {"k": k, "lead": lead, "lag": lag}, limits, dt, computing_delay, rate_limit
        )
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

    def biquad(self, values: Mapping[str, Any]) -> Biquad:
        return Biquad(0.0, values["k"] * values["lead"], values["k"], 0.0, values["lag"])

    def guesses(
        self, crossovers: np.ndarray, place: Place, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        centre = crossovers * log_uniform(rng, _CENTRE_PER_CROSSOVER, len(crossovers))
        root_of_ratio = log_uniform(rng, _GUESSED_RATIOS, len(crossovers)) ** 0.5
        lead = root_of_ratio / centre
        return {"k": np.ones(len(lead)), "lead": lead, "lag": 1 / (root_of_ratio * centre)}

    def as_filter(self) -> Self:
        """A second free gain would only repeat the first."""
        return self if self.settings["k"] is not None else self.fixed_at({"k": 1.0})
