"""The set-up for plants that have to be stepped, and so need to know the controller first."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.scheduled import Scheduled
from ctrlopt.tuning.loops.setup import Setup
from ctrlopt.tuning.plants.family import OperatingPoints, simulators_in, with_simulators
from ctrlopt.tuning.plants.stepped.simulator import SimulatedPlant

from .job import users_gains
from .scheduled import with_transitions

_NEEDS_A_SAMPLE_TIME = (
    "This loop is simulated step by step, so the controller needs a sample time. Give it the real "
    "one, as in PID(dt=0.1), --sample-time 0.1 or dt = 0.1 under [controller], or else a twentieth "
    "of the rise time that you expect."
)


def with_operating_points(
    plant: Any, controller: Controller, step: Any, x0: Any
) -> tuple[Any, Controller]:
    """The user's plant with each simulator run to its points, and the controller sampled."""
    found = simulators_in(plant)
    if not found:
        return plant, controller
    from .commissioning import commissioned

    if steps := [each.dt for each in found if each.dt]:
        controller = controller.sampled_by_default(max(steps))
    if not controller.period:
        raise ValueError(_NEEDS_A_SAMPLE_TIME)
    if controller.bounds().shape[1] > 1 or controller.controlled != [0]:
        raise ValueError("A simulator has one input and one output, so it takes a single loop.")
    size = 1.0 if step is None else real_number("step", np.ravel(step).tolist()[0]) or 1.0
    known = controller.x0 if x0 is None else x0
    given = None if controller.free else controller
    if known is not None:
        given = users_gains(controller, known)

    def points(member: SimulatedPlant) -> OperatingPoints:
        return OperatingPoints(commissioned(member, controller, size, given))

    return with_simulators(plant, points), controller


def with_stepped_plants(setup: Setup, controller: Controller) -> Setup:
    """Plants are stepped under a schedule, and if their equations read the time."""
    family = setup.family
    is_scheduled = isinstance(controller, Scheduled)
    if not (is_scheduled or any(plant.is_time_varying for plant in family.plants)):
        return setup
    if not family.timing.dt:
        raise ValueError(_NEEDS_A_SAMPLE_TIME)
    if isinstance(controller, Scheduled):
        return with_transitions(setup, controller)
    dt = family.timing.dt
    plants = [each.stepped_at(dt) if each.is_time_varying else each for each in family.plants]
    return replace(setup, family=replace(family, plants=plants))
