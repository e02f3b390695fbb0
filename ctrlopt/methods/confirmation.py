"""The last trials of a noisy study repeat its recommendation.

They measure that point free of the luck that selected it, and of any model's bias.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ctrlopt.core.history import History

from .estimate import Estimate
from .memo import Memo, remembered

# Fewer repeats than this say too little about their own scatter.
LEAST_REPEATS = 3
# One trial in this many of the budget is a repeat. Smaller budgets can spare none.
_BUDGET_PER_REPEAT = 20


@dataclass
class _Confirmation:
    """The point that is repeated. If the budget is raised, the search goes on and chooses again."""

    point: np.ndarray | None = None
    budget: int | None = None


def is_time_to_confirm(history: History) -> bool:
    if not history.noisy or history.best is None:
        return False
    if history.budget is None or history.budget < _BUDGET_PER_REPEAT:
        return False
    repeats = max(LEAST_REPEATS, history.budget // _BUDGET_PER_REPEAT)
    return history.budget - history.spent <= repeats


def confirming_point(history: History, memo: Memo, recommend: Callable[[], Estimate]) -> np.ndarray:
    with remembered(memo, "confirmation", _Confirmation) as state:
        if state.point is None or state.budget != history.budget:
            state.point = recommend().point
            state.budget = history.budget
        return state.point
