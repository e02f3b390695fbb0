"""The limit that keeps a derivative's filter from relying on a sample time that we chose."""

from __future__ import annotations

from typing import Any

from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec


class SampleOverFilter(Metric):
    """dt / tf of the `PID` whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        filter_time = case.controller.params.get(self.prefix + "tf", 0.0)
        return [case.controller.dt / filter_time if filter_time else 0.0]

    def spelled(self, number: NumberFormat) -> str:
        return f"dt / {self.prefix}tf"


def filter_limit(prefix: str) -> Spec:
    """With tf >= dt, a controller that samples faster has at most 1.5 times the noise gain.

    The derivative's gain at the highest frequency is kd / (tf + dt / 2).
    """
    return Spec(SampleOverFilter(prefix), "<=", 1, "default")
