"""The careful method's settings, and its recommendation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.history import History
from ctrlopt.methods.base import Method
from ctrlopt.methods.confirmation import LEAST_REPEATS
from ctrlopt.methods.estimate import Estimate
from ctrlopt.methods.memo import Memo
from ctrlopt.methods.models.recommendation import confirmed_or_best

from . import constants
from .runs import ModelledRuns
from .safety import Forecast, Safety
from .search import near_start, next_run
from .steps import step_lengths


@dataclass(frozen=True, kw_only=True)
class Careful(Method):
    """Start at `x0`, take bounded steps, and stay where the models expect the limits to hold.

    Every constraint is an abort limit unless `specs` names it. This is careful, never guaranteed
    safe: a model cannot foresee a cliff that no trial has come near.

    Args:
        max_change: The largest step from a run that kept the limits, as a share of the
            parameter's value: 0.5 allows a factor of 1.5. On a linear scale the step is also held
            between max_change / 25 and max_change / 5 of the range.
        margin: The constraint back-off: by how many of its standard deviations a model must expect
            an abort limit to hold. Steps towards a limit shorten in proportion to it.
        specs: Constraints that the result must meet, but that a trial may miss without harm.
    """

    max_change: float = 0.5
    margin: float = 2.0
    specs: tuple[str, ...] = ()

    cautious = True

    def __post_init__(self) -> None:
        real_number("max_change", self.max_change, least=0.001)
        real_number("margin", self.margin, least=0)
        specs = [self.specs] if isinstance(self.specs, str) else self.specs
        object.__setattr__(self, "specs", tuple(specs))

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        if history.best is None:
            return near_start(history, rng, max_change=self.max_change)
        runs = self._runs(history)
        safety = Safety(runs, self.margin, self.forecast(runs))
        return next_run(runs, safety, rng, max_change=self.max_change)

    def forecast(self, runs: ModelledRuns) -> Forecast | None:
        """A subclass that knows more of the runs than their limits' values can foresee those."""
        return None

    def recommend(self, history: History, rng: np.random.Generator) -> Estimate:
        """The models' best among the points that were really run."""
        runs = self._runs(history)
        is_latest = np.arange(len(runs.rows)) >= len(runs.rows) - LEAST_REPEATS
        is_allowed = runs.never_violated & history.inside[runs.rows]
        is_confirmed = is_latest & (runs.repeats > 1) & is_allowed
        repeated = [runs.estimate(index) for index in runs.ranking if is_confirmed[index]]
        best = runs.estimate(runs.ranking[0])
        return confirmed_or_best(repeated, best, tolerance=constants.CONFIRMATION_TOLERANCE)

    def _runs(self, history: History) -> ModelledRuns:
        step = step_lengths(history.space, history.points[history.best], self.max_change)
        is_abort = np.array([name not in self.specs for name in history.constraint_names], bool)
        return ModelledRuns(history, step, is_abort)
