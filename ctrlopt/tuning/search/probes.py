"""Looks beyond a round's best controller, which show whether it is a true optimum."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ctrlopt.core.outcome import Outcome
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.deadline import OutOfTime
from ctrlopt.tuning.loops.loop import Loop, all_stable
from ctrlopt.tuning.metrics.frequency import NoiseGain
from ctrlopt.tuning.metrics.goal import Goal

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
        max(NoiseGain().value(loop) for loop in latest.found.bench.loops(_scaled(latest, factors)))
        for factors in ({}, _past_the_edges(latest))
    )
    if math.isinf(here):  # An ideal derivative has no noise gain to compare.
        return max(latest.edges.values()) > 0
    return there > _NOISIER * here


def idle_groups(latest: Round, groups: list[list[str]]) -> list[list[str]]:
    """The groups of gains that might as well be 0."""
    here = _outcome(latest, {})
    if here is None:
        return []
    return [names for names in groups if _are_idle(latest, names, here.total)]


def _are_idle(latest: Round, names: list[str], cost: float) -> bool:
    if _is_no_worse(latest, dict.fromkeys(names, _IDLE_SHARE), cost):
        return True
    # A weak integral leaves a slow tail, which is gone only at exactly 0.
    has_integral = any(name.rpartition(".")[2] == "ki" for name in names)
    return has_integral and _is_no_worse(latest, dict.fromkeys(names, 0.0), cost)


def _is_no_worse(latest: Round, factors: Mapping[str, float], cost: float) -> bool:
    """It takes one plant at a time, since the first usually settles the matter."""
    bench = latest.found.bench
    goal = latest.found.goal
    needs_no_offset = 0 in factors.values() and bench.setup.window is None
    controller = _scaled(latest, factors)
    critical = bench.critical_loops(controller)
    for loop in bench.loops(controller):
        there = _outcome_on([loop], critical, goal)
        if there is None or there.fault or there.total > cost + LEAST_IMPROVEMENT * abs(cost):
            return False
        if max(there.named_constraints.values(), default=0.0) > _LEAST_CONSTRAINT_CHANGE:
            return False
        if needs_no_offset and loop.has_offset(goal.scenarios):
            return False
    return True


def _past_the_edges(latest: Round) -> dict[str, float]:
    return {name: _BEYOND**side for name, side in latest.edges.items()}


def _scaled(latest: Round, factors: Mapping[str, float]) -> Controller:
    moved = {name: factor * latest.values[name] for name, factor in factors.items()}
    return latest.found.tuned.fixed_at(moved)


def _outcome(latest: Round, factors: Mapping[str, float]) -> Outcome | None:
    """With some values scaled."""
    bench = latest.found.bench
    controller = _scaled(latest, factors)
    return _outcome_on(bench.loops(controller), bench.critical_loops(controller), latest.found.goal)


def _outcome_on(loops: list[Loop], critical: list[Loop], goal: Goal) -> Outcome | None:
    """None where a trial would fail."""
    try:
        return goal.outcome(loops, limited=critical) if all_stable(loops + critical) else None
    except OutOfTime:
        raise
    except Exception:  # A user's metric may fail there, as it may in any trial.
        return None
