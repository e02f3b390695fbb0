"""A metric's worst value over several cases, and its verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctrlopt.core.formatting import MISSING, format_number
from ctrlopt.tuning.case import Case

from .base import Metric, Spec

_USUAL_DIGITS = 4
_MOST_DIGITS = 12


@dataclass(frozen=True)
class Check:
    """One row of a spec table: a metric's worst value, and the case that gave it.

    Attributes:
        error: How far the true value may lie from this one.
        reason: Why the value is unknown, if that needs saying.
    """

    metric: Metric
    value: float
    case: str = ""
    spec: Spec | None = None
    error: float = 0.0
    reason: str = ""

    @classmethod
    def of(cls, item: Metric | Spec, cases: Sequence[Case]) -> Check:
        if isinstance(item, Spec):
            return cls._worst(item.metric, item.sign, cases, item)
        return cls._worst(item, -1 if item.larger_is_better else 1, cases, None)

    @classmethod
    def unknown(cls, item: Metric | Spec, reason: str = "") -> Check:
        """The check of a value that cannot be established. If it has a limit, it fails."""
        if isinstance(item, Spec):
            return cls(item.metric, math.nan, spec=item, reason=reason)
        return cls(item, math.nan, reason=reason)

    @classmethod
    def _worst(cls, metric: Metric, sign: int, cases: Sequence[Case], spec: Spec | None) -> Check:
        values = np.array([metric.value(case) for case in cases])
        if metric.is_averaged:
            return cls(metric, float(values.mean()), spec=spec)
        worst = int(np.argmax(sign * values))
        return cls(metric, float(values[worst]), cases[worst].name, spec)

    @property
    def passed(self) -> bool | None:
        """Whether the spec holds, allowing for the error. None if the metric has no limit."""
        if self.spec is None:
            return None
        return self.spec.holds(self.value + self.spec.sign * self.error)

    @property
    def is_too_close(self) -> bool:
        """Whether the value meets the limit, but by less than its error."""
        return self.spec is not None and self.spec.holds(self.value) and not self.passed

    @property
    def text(self) -> str:
        """The value as a table shows it."""
        if math.isnan(self.value):
            return MISSING
        if math.isinf(self.value) and self.metric.when_infinite:
            return self.metric.when_infinite
        unit = " %" if self.metric.unit == "%" else self.metric.unit
        return format_number(self.value, self._digits()) + unit

    def _digits(self) -> int:
        """Enough for the value as printed to have the same verdict as the value itself."""
        if self.spec is None:
            return _USUAL_DIGITS
        for digits in range(_USUAL_DIGITS, _MOST_DIGITS):
            if self.spec.holds(float(format_number(self.value, digits))) == self.spec.holds(
                self.value
            ):
                return digits
        return _MOST_DIGITS
