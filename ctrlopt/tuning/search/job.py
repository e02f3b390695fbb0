"""A tuning job, made ready to search: the defaults filled in, a start found, and a bench for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.start import Aims, Values
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import Setup
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario

from . import notes
from .calm import calm_start
from .defaults import aims_of, default_cost, default_limits, is_the_aims
from .today import todays_controller

# With more plants than this, a trial takes longer than the optimiser's method needs to choose it.
_MOST_CHEAP_PLANTS = 8
# A restart tries the strongest shapes that keep within these values of Ms.
_CAUTIOUS_MS = (1.1, 1.3)
# A notch leaves sharp peaks, which a search's grid reads too low by up to 0.2 %.
_BACK_OFF_AT_RESONANCES = 15.0


@dataclass(frozen=True)
class Job:
    """What a search starts from.

    Attributes:
        controller: With its free parameters.
        goal: The user's specs, and then the `defaults`. It has a cost if the start is stable.
        start: The values to search from.
        other_starts: Stable values of other shapes, with the same signs.
        is_costly: Whether a trial takes so long that the search should spare them.
        baseline, baseline_name: What the design is compared with: the user's gains, those that ran
            during the log, or the rule's.
        start_is_near: Whether the start is known to lie near the best optimum.
        back_off: That of the first round, as `Goal.outcome` takes it.
        seeks_islands: Whether the far side of a limit in time is worth descents of its own.
        may_have_idle_terms: Whether a gain might as well be 0, which takes some trials to find out.
        may_be_rugged: Whether the cost may have many local minima close together.
    """

    controller: Controller
    goal: Goal
    users_specs: list[Spec]
    defaults: list[Spec]
    bench: Bench
    start: Values
    start_is_stable: bool
    other_starts: list[Values]
    is_costly: bool
    baseline: Controller
    baseline_name: str
    notes: list[str]
    start_is_near: bool
    back_off: float
    seeks_islands: bool = True
    may_have_idle_terms: bool = True
    may_be_rugged: bool = False


def prepare(setup: Setup, controller: Controller, wanted: Goal, x0: Any) -> Job:
    """The job for a user's goal. `x0` is that of `tune`."""
    family = setup.family
    refuse_improper(setup, ideal=controller.has_ideal_derivative)
    defaults = default_limits(family, controller, wanted)
    goal = Goal(wanted.cost, wanted.specs + defaults)
    remarks: list[str] = []
    bench = Bench(setup)
    aims = aims_of(goal)
    values, baseline_name = calm_start(bench, controller, aims)
    is_costly = len(family.plants) > _MOST_CHEAP_PLANTS or not family.plants[0].is_linear
    # Where the rule applies, a controller with two gains has a single basin.
    has_one_basin = baseline_name == "SIMC" and len(values) <= 2
    others = [] if is_costly or has_one_basin else controller.other_starts(family, aims)
    ruled = controller.fixed_at(values)
    baseline = ruled
    start = ruled
    x0 = controller.x0 if x0 is None else x0
    if x0 is None and (current := todays_controller(family, controller)):
        baseline = current
        baseline_name = "current"
    elif x0 is not None:
        baseline = users_gains(controller, x0).suited_to(family.plants[0])
        baseline_name = "x0"
        near_baseline = values | controller.values_near(baseline)
        if bench.is_stable(controller.fixed_at(near_baseline)):
            others = [] if is_costly else [values, *others]
            values = near_baseline
            start = controller.fixed_at(values)

    start_is_stable = bench.is_stable(start)
    if start_is_stable:
        bench, window_notes = bench_for(bench, start, goal, default_cost_follows=goal.cost is None)
        remarks += window_notes
        goal = _with_cost(goal, bench, start, ruled)
        _check_start(goal, bench, start)
    return Job(
        controller=controller,
        goal=goal,
        users_specs=wanted.specs,
        defaults=defaults,
        bench=bench,
        start=values,
        start_is_stable=start_is_stable,
        other_starts=[other for other in others if _has_the_signs_of(other, values)],
        is_costly=is_costly,
        baseline=baseline,
        baseline_name=baseline_name,
        notes=remarks,
        start_is_near=x0 is None and controller.starts_at_widest_bandwidth and is_the_aims(goal),
        back_off=_BACK_OFF_AT_RESONANCES if controller.takes_a_resonance else 1.0,
    )


def uncapped_starts(job: Job) -> list[Values]:
    """The other starts that suit the user's own specs, as if there were no default limits."""
    return _starts_for(job, aims_of(Goal(None, job.users_specs)))


def cautious_starts(job: Job, goal: Goal) -> list[Values]:
    """Starts with slower loops, which may overshoot less than any fast one."""
    aims = aims_of(goal)
    return [start for ms in _CAUTIOUS_MS for start in _starts_for(job, aims._replace(ms=ms))]


def _starts_for(job: Job, aims: Aims) -> list[Values]:
    others = job.controller.other_starts(job.bench.setup.family, aims)
    return [other for other in others if _has_the_signs_of(other, job.start)]


def _has_the_signs_of(other: Values, start: Values) -> bool:
    """A box on log scales cannot hold both signs of a gain."""
    numbers = [name for name, value in start.items() if isinstance(value, float)]
    return other != start and all(np.sign(other[name]) == np.sign(start[name]) for name in numbers)


def refuse_improper(setup: Setup, *, ideal: bool) -> None:
    if ideal and setup.family.has_feedthrough:
        raise ValueError(
            "The loop is improper: the plant passes its input straight through, and the "
            "controller's derivative has no filter. Give it one, with tf."
        )


def bench_for(
    bench: Bench, stable: Controller, goal: Goal, *, default_cost_follows: bool = False
) -> tuple[Bench, list[str]]:
    """A bench made for a stable controller, and a note if its integrals need a window."""
    read = goal.scenarios
    integrated = [Scenario.of(m.scenario) for m in goal.metrics if m.scenario and m.cumulative]
    if default_cost_follows:
        read = list(dict.fromkeys([*STANDARD_SCENARIOS, *read]))
        integrated += STANDARD_SCENARIOS
    fitted = bench.made_for(stable, read).windowed_if_offset(stable, integrated)
    window = fitted.setup.window
    if window is None or bench.setup.window is not None:
        return fitted, []
    return fitted, [notes.on_window(window)]


def _with_cost(goal: Goal, bench: Bench, start: Controller, ruled: Controller) -> Goal:
    """A default cost is relative to the rule's gains, so that it does not depend on x0."""
    if goal.cost is not None:
        return goal
    if not bench.is_stable(ruled):
        return Goal(default_cost(bench, start), goal.specs)
    return Goal(default_cost(bench.made_for(ruled, STANDARD_SCENARIOS), ruled), goal.specs)


def _check_start(goal: Goal, bench: Bench, start: Controller) -> None:
    if fault := goal.outcome(bench.loops(start)).fault:
        raise ValueError(
            f"At the starting controller, {start}, {fault}. With limits or a nonlinear plant, "
            "try a smaller step or give x0. An unfiltered derivative has infinite peaks."
        )


def users_gains(controller: Controller, x0: Any) -> Controller:
    """`x0` is a design, a fixed controller, a mapping in any form, or a value for each free one."""
    x0 = getattr(x0, "tuned", x0)
    if isinstance(x0, Controller):
        x0 = x0.params
    if not isinstance(x0, Mapping):
        if np.ndim(x0) != 1 or len(x0) != len(controller.free):
            raise ValueError(f"x0 needs a value for each of {list(controller.free)}; got {x0!r}.")
        x0 = dict(zip(controller.free, x0, strict=True))
    try:
        return controller.given(x0)
    except ValueError as error:
        raise ValueError(f"x0: {error}") from None
