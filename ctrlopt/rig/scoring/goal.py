"""The cost and the limits that a rig's settings ask for."""

from __future__ import annotations

from functools import partial

from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.limit import Limit
from ctrlopt.tuning.metrics.parse import metric_named, parse_spec
from ctrlopt.tuning.metrics.time import Custom
from ctrlopt.tuning.metrics.transient import SETTLED_BY

from .ringing import RINGING, ringing

_DEFAULT_COST = "IAE"


def goal_of(settings: RigSettings) -> Goal:
    """With typed costs, the goal has no cost of its own, and its limits are on readings."""
    typed = not settings.scores_logs
    specs = [parse_spec(text, typed=typed) for text in settings.subject_to]
    aborts = [parse_spec(text, typed=typed) for text in settings.abort or []]
    if typed:
        _check_typed(settings, [*specs, *aborts])
        return Goal(None, specs, abort=aborts)

    goal = Goal(settings.minimize or _DEFAULT_COST, specs, abort=aborts)
    if settings.uses_model:  # What no log shows is left to the model.
        assert goal.cost is not None
        cost = _DEFAULT_COST if _needs_model(goal.cost) else goal.cost
        specs = [spec for spec in specs if not _needs_model(spec.metric)]
        aborts = [spec for spec in aborts if not _needs_model(spec.metric)]
        goal = Goal(cost, specs, abort=aborts)
    goal.refuse_model_metrics()
    if settings.max_ringing == 1:  # That switches the limit off.
        return goal
    measure = partial(ringing, knows_margins=settings.uses_model)
    ringing_limit = Custom(measure, goal.scenarios[0], name=RINGING) <= settings.max_ringing
    return Goal(goal.cost, specs, abort=[*aborts, ringing_limit])


def unlogged_limits(settings: RigSettings) -> list[Limit]:
    """The limits that `goal_of` leaves out, since only a model can check them."""
    if not settings.uses_model:
        return []
    limits = Goal(None, settings.subject_to, abort=settings.abort).limits
    return [limit for limit in limits if _needs_model(limit.spec.metric)]


def _needs_model(metric: Metric) -> bool:
    return any(leaf.needs_model for leaf in metric.leaves())


def check_horizon(goal: Goal, horizon: float | None) -> None:
    """Refuse a limit on a time that lies too near the horizon for a log to show it."""
    if horizon is None:
        return
    for spec in goal.specs:
        advised = spec.metric.horizon_for(spec.limit)  # It is 0 unless the metric is a time.
        if advised and spec.limit > SETTLED_BY * horizon:
            raise ValueError(
                f"A horizon of {horizon:g} s is too short to show {spec}. "
                f"Make it at least {advised:g}."
            )


def _check_typed(settings: RigSettings, specs: list[Spec]) -> None:
    """Refuse the settings that make no sense without logs, and limits that need a model."""
    named = []
    for spec in specs:
        name = spec.metric.label
        metric = metric_named(name)
        # A name such as phase_margin is the engineer's own, for a value that an analyser shows.
        if metric is not None and metric.needs_model and "_" not in name:
            named.append(metric() <= spec.limit)
    Goal(settings.minimize, named).refuse_model_metrics()
    if settings.minimize or settings.step or settings.log.model_dump(exclude_none=True):
        raise ValueError(
            "To score logs, give horizon: how many seconds after the step count. For "
            "typed costs, leave out minimize, step and [log]."
        )
