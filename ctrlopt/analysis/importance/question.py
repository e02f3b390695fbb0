"""What an analysis is asked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .evaluations import Evaluations
from .survey import RegionSurvey, surveys_by_merit


@dataclass(frozen=True)
class Question:
    """The checked options of `Result.importance`.

    Attributes:
        of: What is ranked: "cost", or the history's column of a constraint or a metric. The ranges
            are always those of the cost and all constraints.
        margin: By how much an acceptable cost may exceed `best_cost`.
    """

    of: str
    transform: str
    best_cost: float
    margin: float
    seed: int

    @property
    def label(self) -> str:
        """What is ranked, as sentences and axes call it."""
        return self.of.replace(":", " ", 1)

    @property
    def limit(self) -> float:
        """The highest acceptable cost."""
        return self.best_cost + self.margin

    def response(self, data: Evaluations) -> Evaluations:
        """The trials, with what is ranked as their costs."""
        return data if self.of == "cost" else data.of_column(self.of)

    def surveys(self, data: Evaluations) -> Iterator[RegionSurvey]:
        """Of the regions that these trials may answer for, the most promising first."""
        response = self.response(data).with_penalties_capped()
        return surveys_by_merit(response, self.label, self.transform, self.seed)
