"""What a gain schedule adds to a job: its transitions, a mean cost, and each level's own start."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ctrlopt.core.formatting import format_list, format_number
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.composite import prefixed
from ctrlopt.tuning.controllers.scheduled import Scheduled
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import Setup
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.mean import Mean
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.plants.nonlinear import NonlinearPlant
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS

from .calm import slowed
from .defaults import aims_of, default_cost
from .job import Job, prepare
from .rounds import Rounds
from .tuner import Tuner

# Gains that keep a transition swinging are scaled by this, and ki by its square, so many times.
_SLOWING = 0.6
_MOST_SLOWINGS = 10


def with_transitions(setup: Setup, schedule: Scheduled) -> Setup:
    """Each plant stepped, and once more for each transition, which is then its set-point step."""
    family = setup.family
    for level in {*schedule.levels, *(start for start, _ in schedule.transitions)}:
        if not any(schedule.is_at(plant, level) for plant in family.plants):
            points = format_list([format_number(plant.y0[0]) for plant in family.plants])
            raise ValueError(
                f"The schedule has the level {format_number(level)}, and the plant's operating "
                f"points are {points}. Add it to operating_points, or give a local model that y0."
            )
    plants = _stepped(family.plants, family.timing.dt)
    sizes = list(setup.sizes)
    for plant, own in zip(list(plants), setup.sizes, strict=True):
        for start, end in schedule.transitions:
            if schedule.is_at(plant, start):
                plants.append(_in_transition(plant, end, family.plants))
                plants[-1].name = f"{plant.name} to {end:g}"
                sizes.append(own._replace(setpoint=np.array([end - plant.y0[0]])))
    return replace(setup, family=replace(family, plants=plants), sizes=sizes)


def _in_transition(plant: Any, end: float, points: Sequence[Any]) -> PlantModel:
    """A copy with the margins of half-way there, if the plant or its guide can rest there."""
    equations = plant.stepped.frozen() or plant.guide.stepped.frozen()
    middle = (plant.y0[0] + end) / 2
    delay = plant.delay
    if plant.is_identified or any(each.is_linear for each in points):
        levels, delays = np.array(sorted((each.y0[0], each.delay) for each in points)).T
        delay = np.interp(middle, levels, delays)
    try:
        (model,) = NonlinearPlant(operating_points=middle, delay=delay, **equations).points
    except ValueError:
        return copy.copy(plant)
    return plant.with_margins_of(model)


def _stepped(plants: Sequence[PlantModel], dt: float) -> list[PlantModel]:
    """Local models become one plant. So do those of a costly one, as its guide."""
    from ctrlopt.tuning.plants.stepped.blend import blended  # It loads Numba.

    are_local = [plant.is_linear for plant in plants]
    stepped = list(plants) if any(are_local) else [plant.stepped_at(dt) for plant in plants]
    if not (any(are_local) or any(plant.is_costly for plant in stepped)):
        return stepped
    rising = sorted(range(len(plants)), key=lambda index: plants[index].y0[0])
    models = [_checked_model(stepped[index]) for index in rising]
    for lower, upper in pairwise(models):
        _check_neighbours(lower, upper)
    if any(are_local) and not all(are_local):
        raise ValueError("A schedule takes one nonlinear plant or local models, not a mixture.")
    for index, point in zip(rising, blended(models, dt), strict=True):
        stepped[index] = point if all(are_local) else stepped[index].guided_by(point)
    return stepped


def _checked_model(plant: PlantModel) -> Plant:
    if plant.uncertainty or not isinstance(plant, Plant):
        raise ValueError(
            "A schedule cannot allow for the uncertainty of a fit or of a measured response. Give "
            "it models that you take for the truth, such as each fit's .plant."
        )
    if plant.dt != 0 or plant.has_feedthrough:
        raise ValueError(
            "A schedule's local models must be continuous, with more poles than zeros."
        )
    return plant


def _check_neighbours(lower: Plant, upper: Plant) -> None:
    if lower.y0[0] == upper.y0[0]:
        raise ValueError(
            f"{lower.name} and {upper.name} both rest at {format_number(lower.y0[0])}. A schedule "
            "takes one model for each operating point, as in Plant(G, u0=50, y0=4)."
        )
    if lower.static_gain is None or upper.static_gain is None:
        return
    gains = np.append(lower.static_gain, upper.static_gain)
    if np.all(gains * (upper.u0 - lower.u0) <= 0):
        raise ValueError(
            f"The inputs at rest of {lower.name} and {upper.name}, {format_number(lower.u0[0])} "
            f"and {format_number(upper.u0[0])}, do not fit their gains. Give each model the u0 "
            "that holds its y0."
        )


def averaged(goal: Goal, controller: Controller) -> Goal:
    """The goal of a schedule has the mean cost."""
    if not isinstance(controller, Scheduled) or goal.cost is None or goal.cost.is_averaged:
        return goal
    return Goal(Mean(goal.cost), goal.specs)


def prepared(setup: Setup, controller: Controller, wanted: Goal, x0: Any, rounds: Rounds) -> Job:
    """As `prepare`. A schedule starts from the gains that suit each level alone."""
    if not isinstance(controller, Scheduled):
        return prepare(setup, controller, wanted, x0)
    alone = _tuned_alone(setup, controller, wanted, rounds)
    calm = _calmed(setup, controller, alone, _SLOWING)
    start = controller.fixed_at(calm)
    if wanted.cost is None and (bench := Bench(setup)).is_stable(start):
        wanted = Goal(default_cost(bench.made_for(start, STANDARD_SCENARIOS), start), wanted.specs)
    job = prepare(setup, controller, averaged(wanted, controller), start if x0 is None else x0)
    job = replace(job, is_costly=False, seeks_islands=False, may_be_rugged=True)
    if x0 is not None:
        return replace(job, other_starts=[calm])
    baseline = controller.fixed_at(alone)
    # Behind a slow valve, the rule's strong gain with little integral action is another basin.
    ruled = controller.start(setup.family, aims_of(job.goal)).values
    strong = _calmed(setup, controller, ruled, gain_factor=1.0)
    is_alike = all(strong[name] * value > 0 for name, value in job.start.items())
    return replace(
        job, other_starts=[strong] if is_alike else [], baseline=baseline, baseline_name="alone"
    )


def _tuned_alone(setup: Setup, schedule: Scheduled, goal: Goal, rounds: Rounds) -> Values:
    """Each level's gains for the same goal on its small steps."""
    plants = setup.family.plants
    values: Values = {}
    for level, (prefix, block) in zip(schedule.levels, schedule.blocks.items(), strict=True):
        if block.free:
            index = next(i for i, plant in enumerate(plants) if schedule.is_at(plant, level))
            family = replace(setup.family, plants=[plants[index]])
            there = replace(setup, family=family, sizes=[setup.sizes[index]])
            job = replace(prepare(there, block, goal, None), is_costly=False, seeks_islands=False)
            values |= prefixed(prefix, Tuner(job, rounds.on_a_model()).design().values or job.start)
    return values


def _calmed(setup: Setup, schedule: Scheduled, values: Values, gain_factor: float) -> Values:
    """These values, slowed until every transition comes to rest, or else as they are."""
    for count in range(_MOST_SLOWINGS):
        slower = slowed(schedule, values, gain_factor**count, _SLOWING ** (2 * count))
        fixed = schedule.fixed_at(slower)
        if Bench(setup).is_stable(fixed):
            loops = Bench(setup).made_for(fixed, ()).loops(fixed)
            if not any(loop.cut_short for loop in loops):
                return slower
    return values
