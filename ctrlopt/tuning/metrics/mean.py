"""A cost in which every case counts, and not only the worst."""

from __future__ import annotations

from collections.abc import Iterator

from ctrlopt.tuning.case import Case

from .base import Metric, NumberFormat


class Mean(Metric):
    """A metric's mean over the cases. A schedule needs it, or one case would set one level only."""

    is_averaged = True

    def __init__(self, metric: Metric) -> None:
        self._metric = metric

    def parts(self, case: Case) -> list[float]:
        return [self._metric.value(case)]

    def finite_value(self, case: Case) -> float:
        return self._metric.finite_value(case)

    def stand_in(self, case: Case) -> float:
        return self._metric.stand_in(case)

    def leaves(self) -> Iterator[Metric]:
        return self._metric.leaves()

    def terms(self) -> Iterator[tuple[float, Metric]]:
        return self._metric.terms()

    def _arguments(self, number: NumberFormat) -> list[str]:
        return [self._metric.spelled(number)]
