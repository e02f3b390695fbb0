"""Looks beyond a round's best controller, which show whether it is a true optimum."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ctrlopt.core.outcome import Outcome
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.deadline import OutOfTime
from ctrlopt.tuning.loops.loop import all_stable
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
# A term is idle if nothing gets worse with one of these shares of its gain. At exactly 0, the slow
# tail of a weak integral is gone.
_IDLE_SHARES = (0.1, 0.0)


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
        max(NoiseGain().value(loop) for loop in latest.found.bench.loops(_scaled(latest, factors)))
        for factors in ({}, _past_the_edges(latest))
    )
    if math.isinf(here):  # An ideal derivative has no noise gain to compare.
        return max(latest.edges.values()) > 0
    return there > _NOISIER * here


def are_idle(latest: Round, names: list[str]) -> bool:
    """Whether these gains together might as well be 0."""
    here = _outcome(latest, {})
    weaker = (_outcome(latest, dict.fromkeys(names, share)) for share in _IDLE_SHARES)
    return here is not None and any(_is_no_worse(there, here) for there in weaker)


def _is_no_worse(there: Outcome | None, here: Outcome) -> bool:
    if there is None or there.fault:
        return False
    if there.total > here.total + LEAST_IMPROVEMENT * abs(here.total):
        return False
    return max(there.named_constraints.values(), default=0.0) <= _LEAST_CONSTRAINT_CHANGE


def _past_the_edges(latest: Round) -> dict[str, float]:
    return {name: _BEYOND**side for name, side in latest.edges.items()}


def _scaled(latest: Round, factors: Mapping[str, float]) -> Controller:
    moved = {name: factor * latest.values[name] for name, factor in factors.items()}
    return latest.found.tuned.fixed_at(moved)


def _outcome(latest: Round, factors: Mapping[str, float]) -> Outcome | None:
    """With some values scaled. None where a trial would fail, or an offset would cost for ever."""
    goal = latest.found.goal
    bench = latest.found.bench
    controller = _scaled(latest, factors)
    loops = bench.loops(controller)
    critical = bench.critical_loops(controller)
    try:
        if not all_stable(loops + critical):
            return None
        lacks_a_term = 0 in factors.values()
        if lacks_a_term and bench.windowed_if_offset(controller, goal.scenarios) is not bench:
            return None
        return goal.outcome(loops, limited=critical)
    except OutOfTime:
        raise
    except Exception:  # A user's metric may fail there, as it may in any trial.
        return None
