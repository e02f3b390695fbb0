"""The plausible plants behind fitted ones, as ordinary plants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .base import PlantModel
from .linear import Plant


class PlausiblePlants(Sequence[PlantModel]):
    """Those of each member of a family in turn. Few are ever needed, so each is made on request.

    Attributes:
        origins: For each, the index of its member and its own index among that member's.
    """

    def __init__(self, members: Sequence[PlantModel]) -> None:
        self._members = members
        self._made: dict[int, PlantModel] = {}
        self.origins = [
            (member, index)
            for member, plant in enumerate(members)
            for index in range(max((len(each.ensemble) for each in plant.uncertainties), default=0))
        ]

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, position: Any) -> Any:
        if position not in self._made:
            member, index = self.origins[position]
            fitted = self._members[member]
            plant = _plausible(fitted, index)
            plant.name = f"{fitted.name} plausible plant {index}".strip()
            self._made[position] = plant
        return self._made[position]


def _plausible(plant: PlantModel, index: int) -> PlantModel:
    """An ensemble is in random order, so equal indices pair the parts of a cascade at random."""
    if plant.parts:
        return Plant.cascade(*(_plausible(part, index) for part in plant.parts))
    if plant.uncertainty is None:
        return plant
    ensemble = plant.uncertainty.ensemble
    num, den, delay = ensemble.plant(index % len(ensemble))
    return Plant((num, den), delay, u0=plant.u0, y0=plant.y0)
