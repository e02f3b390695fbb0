"""A warning for a best point that comes from earlier data, and that evaluations contradict."""

from __future__ import annotations

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.core.history import History, violation

from .trials import Trials

# An evaluation this near to the best point, in the unit cube, should cost nearly the same.
_BESIDE = 0.01
# At a true minimum the excess cost shrinks with the distance. It has not, if it is still this share
# of that of the evaluations which are up to this many times as far away.
_STILL_AS_LARGE = 0.7
_FARTHER = (4, 40)
# An excess below this share of the costs' size is not worth a warning.
_LEAST_EXCESS = 0.01


def contradiction(trials: Trials, history: History) -> str:
    """What the result's message must add, or "". Under noise, data may differ by chance."""
    given = trials.given[history.numbers]
    if history.best is None or history.noisy or not given[history.best]:
        return ""
    rows = np.flatnonzero(~given & (violation(history.constraints) == 0))
    distances = np.linalg.norm(history.points[rows] - history.points[history.best], axis=1)
    if not (distances < _BESIDE).any():
        return ""
    best = history.costs[history.best]
    beside = history.costs[rows[distances.argmin()]]
    low, high = np.multiply(_FARTHER, distances.min())
    farther = history.costs[rows[(distances >= low) & (distances <= high)]]
    size = max(abs(best), np.median(np.abs(history.costs)))
    if not len(farther) or beside - best <= _LEAST_EXCESS * size:
        return ""
    if beside - best < _STILL_AS_LARGE * (np.median(farther) - best):
        return ""
    return (
        f"The best point is a row of the earlier data, with the cost {format_number(best)}, but an "
        f"evaluation right beside it cost {format_number(beside)}. If the data came from a cheap "
        "model, give that as model= instead."
    )
