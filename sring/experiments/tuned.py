"""What `Ring.tune` returns."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sring.policies import Perceptron
from sring.policies.saved import write_policy

from .assessment import PolicyAssessment, assess
from .comparison import against_baselines
from .conditions import Conditions

if TYPE_CHECKING:
    from pandas import DataFrame

    from ctrlopt.engine.result import Result


@dataclass(frozen=True, repr=False)
class TunedPolicy:
    """A tuned policy, and how it does on days that it was not tuned on.

    Attributes:
        result: The study's result. Its `fun` is the cost on the tuning days, which flatters.
        days: The number of other days behind `assessment` and `comparison`.
        tuned_on_own_day: True only for a recorded day without `p`.
        screened: The number of policies that were simulated in batches, besides the trials.
    """

    policy: Perceptron
    result: Result
    conditions: Conditions
    days: int
    tuned_on_own_day: bool
    screened: int

    @property
    def weights(self) -> dict[str, float]:
        """The policy's weights by name."""
        return self.policy.by_name(self.conditions.building.sites)

    @cached_property
    def assessment(self) -> PolicyAssessment:
        """As from `Ring.assess`."""
        return assess(self.conditions, self.policy, self.days)

    @cached_property
    def comparison(self) -> DataFrame:
        """As from `Ring.compare`: "tuned", "greedy" and "balance", against the last."""
        return against_baselines(self.conditions, self.policy).ranking(self.days, "balance")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights as JSON. A ring's methods and the commands take the file's name."""
        conditions = self.conditions
        patterns = conditions.patterns if conditions.names_patterns else None
        write_policy(Path(path), self.weights, conditions.first.settings(patterns))

    def __repr__(self) -> str:
        return f"{self.conditions.describe_cost()}\n{self.assessment}"
