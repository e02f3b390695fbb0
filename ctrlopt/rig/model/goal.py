"""The goal on the model: the rig's own, with what no log shows, and the defaults of `tune`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ctrlopt.core.formatting import significant
from ctrlopt.rig.scoring.goal import unlogged_limits
from ctrlopt.rig.settings import RigSettings
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.pid import PI, PID
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import set_up
from ctrlopt.tuning.metrics.base import Aspect, Metric, Spec
from ctrlopt.tuning.metrics.frequency import Ms, NoiseGain
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.limit import LimitKind
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.scenario import LOAD_STEP, SETPOINT_STEP, STANDARD_SCENARIOS
from ctrlopt.tuning.search.defaults import aims_of, default_cost, default_limits

from .plants import RigTest

# The default cap on noise gain follows the model. New settings keep this share of it in reserve, so
# that the next fit does not reject them.
_CAP_RESERVE = 0.1
# A default gives way by these factors in turn. On a live plant Ms stops at 2, which is still usual.
GIVING_WAY: tuple[dict[type, float], ...] = (
    {Ms: 1.125, NoiseGain: 2.0},
    {Ms: 1.25, NoiseGain: 4.0},
)
RELAXED = "relaxed"


def model_goal(
    settings: RigSettings, logged: Goal, test: RigTest, present: Controller
) -> tuple[Goal, list[Spec]]:
    """The goal, given the one that logs are scored by, and the defaults that it leaves out."""
    limits = [*logged.limits, *unlogged_limits(settings)]
    aborts = [limit.spec for limit in limits if limit.kind is LimitKind.ABORT]
    wanted = Goal(settings.minimize, settings.subject_to)
    kind = PID if present.params.get("kd") else PI
    low, high = present.bounds()[:, 0]
    free = kind(dt=present.dt, computing_delay=present.computing_delay, limits=(low, high))
    defaults = default_limits(Family([test.fit.plant], test.timing), free, wanted)
    waived: list[Spec] = []
    if _states_whole_job(settings, wanted, present):
        waived, defaults = defaults, []
    cost = wanted.cost
    if cost is None:
        cost = _default_cost(test, kind, Goal(None, [*wanted.specs, *defaults]), present)
    return Goal(cost, [*wanted.specs, *defaults], abort=aborts), waived


def given_way(goal: Goal, names: Collection[str], factors: Mapping[type, float]) -> Goal:
    """The goal with the default limits of these names raised by the factor of their metric."""
    specs = []
    for limit in goal.limits:
        spec = limit.spec
        if limit.name in names and type(spec.metric) in factors:
            raised = significant(factors[type(spec.metric)] * spec.limit, 3)
            spec = replace(spec, limit=raised, origin=RELAXED)
        if limit.kind is LimitKind.SPEC:
            specs.append(spec)
    aborts = [limit.spec for limit in goal.limits if limit.kind is LimitKind.ABORT]
    return Goal(goal.cost, specs, abort=aborts)


def reserve_of(spec: Spec) -> float:
    """How far new settings keep from a limit, beyond their back-off."""
    is_default_cap = bool(spec.origin) and spec.metric.aspect is Aspect.CONTROL_EFFORT
    return _CAP_RESERVE * spec.limit if is_default_cap else 0.0


def _states_whole_job(settings: RigSettings, wanted: Goal, present: Controller) -> bool:
    """Whether the engineer has chosen the cost, the robustness and the derivative's filter.

    The gain at high frequencies is then a bounded multiple of a bounded proportional gain.
    """
    has_own_filter = not present.params.get("kd") or "n" in (settings.controller or {})
    return wanted.cost is not None and wanted.covers(Aspect.ROBUSTNESS) and has_own_filter


def _default_cost(test: RigTest, kind: type[PID], goal: Goal, present: Controller) -> Metric:
    """Relative to the rule's gains on the nominal model, as in `tune`."""
    free = kind(dt=present.dt, computing_delay=present.computing_delay)
    sizes = test.steps[SETPOINT_STEP], test.input_load(test.steps[LOAD_STEP])
    setup, controller = set_up(test.fit.plant.nominal, free, goal, *sizes, test.horizon)
    ruled = controller.fixed_at(controller.start(setup.family, aims_of(goal)).values)
    bench = Bench(setup)
    reference = ruled if bench.is_stable(ruled) else present
    return default_cost(bench.made_for(reference, STANDARD_SCENARIOS), reference)
