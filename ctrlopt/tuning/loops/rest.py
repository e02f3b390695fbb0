"""A plant at another state of rest, for a scenario that starts settled."""

from __future__ import annotations

import copy

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.measured import MeasuredPlant


def resting_at(plant: PlantModel, outputs: list[int], levels: np.ndarray, name: str) -> PlantModel:
    """The plant with the input that holds these outputs at these levels."""
    if np.allclose(plant.y0[outputs], levels, rtol=1e-9, atol=0):
        return plant
    if not plant.is_linear:
        ours, theirs = (", ".join(map(format_number, y)) for y in (levels, plant.y0[outputs]))
        raise ValueError(
            f"The scenario {name} starts settled at {ours}, and the plant rests at {theirs}. Make "
            "that its only operating point, or give the scenario settled=False to start from the "
            "plant's rest, or relative=True to apply its changes at each operating point."
        )
    moved = copy.copy(plant.model if isinstance(plant, MeasuredPlant) else plant)
    moved.y0 = plant.y0.copy()
    if plant.static_gain is not None:  # An integrator rests at any level.
        move = np.linalg.pinv(plant.static_gain[outputs]) @ (levels - plant.y0[outputs])
        moved.u0 = plant.u0 + move
        moved.y0 += plant.static_gain @ move
    moved.y0[outputs] = levels
    return moved
