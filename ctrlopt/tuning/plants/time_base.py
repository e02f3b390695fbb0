"""One time base for plants that belong together, by python-control's rules.

dt=0 is continuous, and a number is a period. dt=True is discrete, with the period of whatever it
is joined to. dt=None is whatever it is joined to, and continuous on its own.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar, cast

from .base import PlantModel

AnyPlant = TypeVar("AnyPlant", bound=PlantModel)


def on_one_time_base(plants: Sequence[AnyPlant], period: float = 0.0) -> list[AnyPlant]:
    """The plants with the same dt. `period` is the controller's, which a plant's own overrules."""
    common = _common_time_base(plants, period)
    timed = []
    for plant in plants:
        is_open = plant.is_timeless or plant.dt is None
        if is_open and common != 0:
            timed.append(cast(AnyPlant, plant.sampled_at(common)))
        elif plant.dt == common or (plant.dt and common and math.isclose(plant.dt, common)):
            timed.append(plant)
        else:
            times = ", ".join(dict.fromkeys(_described(each.dt) for each in plants))
            raise ValueError(f"The plants have mismatched sample times: {times}.")
    return timed


def _common_time_base(plants: Sequence[PlantModel], period: float) -> float | None:
    stated = [plant.dt for plant in plants if plant.dt is not None and not plant.is_timeless]
    if stated:
        return max(stated)
    if any(plant.dt is None for plant in plants):
        return period or None
    # A bare gain has dt=None unasked. It stays continuous, so that it can have any dead time.
    return period if any(len(plant.poles) for plant in plants) else 0.0


def _described(dt: float | None) -> str:
    if dt is None:
        return "discrete"
    return f"{dt:g}" if dt else "continuous"
