"""How much a study has gained, and whether it still gains."""

from __future__ import annotations

from ctrlopt.core.history import History, best_index, violation

# A search without a test of its own has converged once so many trials,
_STALLED_TRIALS = 10
_STALLED_TRIALS_PER_AXIS = 5
# together, have gained less than this share of the whole gain.
_STALLED_GAIN = 1e-4


def survey_size(history: History) -> int:
    """How many points give a first impression of the whole space."""
    return 2 * history.dimension + 2


def study_gain(history: History) -> float:
    """How far the best cost lies below the lower quartile of the first ones."""
    lowest = float(history.costs[history.best])
    first_costs = history.costs[: survey_size(history)].tolist()
    gains = sorted(abs(cost - lowest) for cost in first_costs)
    return gains[len(gains) // 4]


def has_stalled(history: History) -> bool:
    """Whether the latest trials have hardly improved on a feasible point."""
    window = _STALLED_TRIALS + _STALLED_TRIALS_PER_AXIS * history.dimension
    if history.spent < window + survey_size(history):  # Earlier data are no effort of the search.
        return False
    before = slice(-window)
    earlier = best_index(history.costs[before], history.constraints[before], history.inside[before])
    if earlier is None or violation(history.constraints[[earlier]])[0]:
        return False
    gain = float(history.costs[earlier]) - float(history.costs[history.best])
    return gain <= _STALLED_GAIN * study_gain(history)
