"""The goal on the model: the rig's own, with what no log shows, and the defaults of `tune`."""

from __future__ import annotations

from dataclasses import replace

from ctrlopt.core.formatting import significant
from ctrlopt.rig.scoring.goal import unlogged_limits
from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.pid import PI, PID
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import set_up
from ctrlopt.tuning.metrics.base import Aspect, Spec
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.limit import LimitKind
from ctrlopt.tuning.scenario import LOAD_STEP, SETPOINT_STEP, STANDARD_SCENARIOS
from ctrlopt.tuning.search.defaults import aims_of, default_cost, default_limits

from .plants import RigPlant

# The default cap on noise gain follows the model, and so moves with each fit. Settings that were
# designed for it are accepted up to this many times as high.
_CAP_WIDENING = 1.3


def model_goal(settings: RigSettings, logged: Goal, plant: RigPlant, present: Controller) -> Goal:
    """The goal for the typical plant, given the one that logs are scored by."""
    limits = [*logged.limits, *unlogged_limits(settings)]
    aborts = [limit.spec for limit in limits if limit.kind is LimitKind.ABORT]
    wanted = Goal(settings.minimize, settings.subject_to)
    has_derivative = bool(present.params.get("kd"))
    kind = PID if has_derivative else PI
    free: Controller = kind(dt=present.dt, computing_delay=present.computing_delay)
    steps = plant.test.steps
    setup, free = set_up(
        plant.model, free, wanted, steps[SETPOINT_STEP], steps[LOAD_STEP], settings.horizon
    )
    defaults = default_limits(setup.family, free, wanted)
    if wanted.covers(Aspect.ROBUSTNESS) and _has_own_filter(settings, present):
        defaults = []
    cost = wanted.cost
    if cost is None:
        aims = aims_of(Goal(None, [*wanted.specs, *defaults]))
        ruled = free.fixed_at(free.start(setup.family, aims).values)
        reference = ruled if Bench(setup).is_stable(ruled) else present
        cost = default_cost(Bench(setup).made_for(reference, STANDARD_SCENARIOS), reference)
    return Goal(cost, [*wanted.specs, *map(_widened, defaults)], abort=aborts)


def _has_own_filter(settings: RigSettings, present: Controller) -> bool:
    """Whether the gain at high frequencies is a bounded multiple of the proportional one.

    With that and a limit on robustness, the engineer has settled what the default cap is for.
    """
    return not present.params.get("kd") or "n" in (settings.controller or {})


def reserve_of(spec: Spec) -> float:
    """How far new settings keep from a limit. For a default cap, they keep to that of `tune`."""
    return spec.limit * (1 - 1 / _CAP_WIDENING) if _is_default_cap(spec) else 0.0


def _widened(default: Spec) -> Spec:
    if not _is_default_cap(default):
        return default
    return replace(default, limit=significant(_CAP_WIDENING * default.limit, 2))


def _is_default_cap(spec: Spec) -> bool:
    return bool(spec.origin) and spec.metric.aspect is Aspect.CONTROL_EFFORT
