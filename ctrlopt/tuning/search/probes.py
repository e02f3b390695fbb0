"""Looks beyond a round's best controller, which show whether it is a true optimum."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ctrlopt.core.outcome import Outcome
from ctrlopt.tuning.deadline import OutOfTime
from ctrlopt.tuning.loops.loop import Loop, all_stable
from ctrlopt.tuning.metrics.frequency import NoiseGain

from .rounds import Round

# A change of the cost by less than this share is not worth another round.
LEAST_IMPROVEMENT = 1e-3
# Whether a bound matters is probed this factor beyond it.
_BEYOND = 3.0
# A constraint matters there if it is within this share of its limit,
_NEARLY_ACTIVE = 0.02
# and moves by this share of it.
_LEAST_CONSTRAINT_CHANGE = 2e-3
# The gains are running away upwards if the noise gain grows by this factor there.
_NOISIER = 1.2
# A term is idle if nothing gets worse with this share of its gain.
_IDLE_SHARE = 0.1


def bounds_matter(latest: Round) -> bool:
    """Whether going past the bounds that it touches moves the cost, or an active constraint."""
    if not latest.edges:
        return False
    here = _outcome(latest, {})
    there = _outcome(latest, _past_the_edges(latest))
    if here is None or there is None:
        return True
    if not math.isclose(here.total, there.total, rel_tol=LEAST_IMPROVEMENT):
        return True
    return any(
        abs(max(value, -_NEARLY_ACTIVE) - max(there.named_constraints[name], -_NEARLY_ACTIVE))
        > _LEAST_CONSTRAINT_CHANGE
        for name, value in here.named_constraints.items()
    )


def is_noisier_beyond(latest: Round) -> bool:
    """Whether it takes more control effort to go past the bounds that it touches."""
    here, there = (
        max(NoiseGain().value(loop) for loop in _loops(latest, factors))
        for factors in ({}, _past_the_edges(latest))
    )
    if math.isinf(here):  # An ideal derivative has no noise gain to compare.
        return max(latest.edges.values()) > 0
    return there > _NOISIER * here


def are_idle(latest: Round, names: list[str]) -> bool:
    """Whether these gains together might as well be 0."""
    here = _outcome(latest, {})
    there = _outcome(latest, dict.fromkeys(names, _IDLE_SHARE))
    if here is None or there is None:
        return False
    if there.total > here.total + LEAST_IMPROVEMENT * abs(here.total):
        return False
    return max(there.named_constraints.values(), default=0.0) <= _LEAST_CONSTRAINT_CHANGE


def _past_the_edges(latest: Round) -> dict[str, float]:
    return {name: _BEYOND**side for name, side in latest.edges.items()}


def _loops(latest: Round, factors: Mapping[str, float]) -> list[Loop]:
    moved = {name: factor * latest.values[name] for name, factor in factors.items()}
    return latest.found.bench.loops(latest.found.tuned.fixed_at(moved))


def _outcome(latest: Round, factors: Mapping[str, float]) -> Outcome | None:
    """With some values scaled by these factors. None where a trial would fail."""
    loops = _loops(latest, factors)
    try:
        return latest.found.goal.outcome(loops) if all_stable(loops) else None
    except OutOfTime:
        raise
    except Exception:  # A user's metric may fail there, as it may in any trial.
        return None
