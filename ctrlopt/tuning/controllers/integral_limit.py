"""The limit that keeps integral action alive where the cost is the bandwidth alone."""

from __future__ import annotations

import math
from typing import Any

from ctrlopt.tuning.metrics.bandwidth import Bandwidth
from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec

from .base import Controller

# An integral only costs phase, so the widest bandwidth has none. With ti this many times
# 1 / bandwidth, it takes about one degree at the crossover.
MOST_INTEGRAL_TIME = 30


class IntegralTime(Metric):
    """The integral time of the `PID` whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        settings = case.controller.settings
        if ki := settings.get(self.prefix + "ki"):
            return [abs(settings[self.prefix + "kp"] / ki)]
        return [settings.get(self.prefix + "ti", math.inf)]

    def spelled(self, number: NumberFormat) -> str:
        return f"{self.prefix}ti"


def integral_limits(controller: Controller) -> list[Spec]:
    """One for each integral that was left without a range."""
    return [
        Spec(IntegralTime(name[:-2]) * Bandwidth(), "<=", MOST_INTEGRAL_TIME, "default")
        for name, given_range in controller.free.items()
        if name.rpartition(".")[2] in ("ki", "ti") and given_range is None
    ]
