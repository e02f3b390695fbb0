"""The plants that one controller has to serve, from whatever a user passes."""

from __future__ import annotations

import copy
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ctrlopt.tuning.simulation.interfaces import Spectrum, Timing

from .base import PlantModel
from .linear import Plant, is_nlsys
from .measured import MeasuredPlant, is_frd
from .nonlinear import NonlinearPlant
from .plausible import PlausiblePlants
from .stepped.fmu import FMU
from .stepped.simulator import SimulatedPlant, Steppable
from .time_base import on_one_time_base
from .uncertainty import Uncertainty

MAX_PLANTS = 200
# The final check simulates each of these. A fit has 300.
MAX_PLAUSIBLE_PLANTS = 6000


@dataclass(frozen=True, eq=False)
class Family:
    """One plant or several, under a controller with this timing."""

    plants: Sequence[PlantModel]
    timing: Timing

    @cached_property
    def spectra(self) -> list[Spectrum]:
        """Each plant's spectrum, on the grid that suits the plant alone."""
        return [plant.spectrum(self.timing) for plant in self.plants]

    @cached_property
    def plausible_plants(self) -> PlausiblePlants:
        """Those of all members that were fitted to logs."""
        return PlausiblePlants(self.plants)

    @property
    def uncertainties(self) -> list[Uncertainty]:
        return [each for plant in self.plants for each in plant.uncertainties]

    @property
    def is_measured(self) -> bool:
        """Whether any member is known by a measured frequency response."""
        return any(plant.is_measured for plant in self.plants)

    @property
    def is_costly(self) -> bool:
        return any(plant.is_costly for plant in self.plants)

    @property
    def is_identified(self) -> bool:
        """Whether the margins of any member are those of a model of its simulator."""
        return any(plant.is_identified for plant in self.plants)

    @property
    def guides(self) -> Family:
        """The members, with a model in place of each that is costly."""
        return Family([plant.guide for plant in self.plants], self.timing)

    @property
    def has_feedthrough(self) -> bool:
        return any(plant.has_feedthrough for plant in self.plants)

    def channel(self, output: int, input: int) -> Family:
        """The single-loop plants from one input to one output."""
        return Family([plant.channel(output, input) for plant in self.plants], self.timing)


@dataclass(frozen=True)
class OperatingPoints:
    """A simulator, once it has been run to each of them."""

    points: list[PlantModel]


def as_plants(given: Any, period: float = 0.0) -> list[PlantModel]:
    """One plant, or each of a family with a name of its own. `period` is the controller's."""
    plants = []
    for key, member in _members(given):
        for plant in map(copy.copy, _as_models(member)):
            plant.name = f"{key} {plant.name}".strip()
            plants.append(plant)
    if not 0 < len(plants) <= MAX_PLANTS:
        raise ValueError(f"Give from 1 to {MAX_PLANTS} plants; got {len(plants)}.")
    if (count := len(PlausiblePlants(plants))) > MAX_PLAUSIBLE_PLANTS:
        raise ValueError(
            f"The fits have {count} plausible plants, and at most {MAX_PLAUSIBLE_PLANTS} can be "
            "checked. Give fewer fits, or fit several logs together."
        )
    if len(plants) > 1:
        _name_apart(plants)
    plants = on_one_time_base(plants, period)
    if plants[0].dt is None:  # Nothing gives a period, so time is counted in samples.
        plants = on_one_time_base(plants, 1.0)
    for plant in plants:
        _check_member(plant, plants[0])
    return plants


def todays_weights(given: Any) -> dict[str, Any]:
    """The set-point weights b and c of the PID that ran during the plants' logs, where known."""
    fits = (getattr(member, "uncertainty", None) for _, member in _members(given))
    laws = (fit.controller for fit in fits if fit and fit.controller)
    law: Mapping[str, Any] = next(laws, {})
    return {name: law[name] for name in ("b", "c") if name in law}


def with_simulators(given: Any, change: Callable[[SimulatedPlant], Any]) -> Any:
    """What a user passed, with something else in place of each simulator."""
    members = _members(given)
    simulated = [_as_simulated(member) for _, member in members]
    if not any(simulated):
        return given
    pairs = zip(members, simulated, strict=True)
    changed = [change(simulator) if simulator else member for (_, member), simulator in pairs]
    return dict(zip(given, changed, strict=True)) if isinstance(given, Mapping) else changed


def simulators_in(given: Any) -> list[SimulatedPlant]:
    return [each for _, member in _members(given) if (each := _as_simulated(member))]


def _as_simulated(member: Any) -> SimulatedPlant | None:
    if isinstance(member, str | os.PathLike) and Path(member).suffix.lower() == ".fmu":
        return SimulatedPlant(FMU(member))
    if isinstance(member, Steppable):
        return SimulatedPlant(member)
    return member if isinstance(member, SimulatedPlant) else None


def _members(given: Any) -> list[tuple[str, Any]]:
    """Each thing that was given as a plant, with its key if it has one."""
    if isinstance(given, Mapping):
        return [(str(key), member) for key, member in given.items()]
    if isinstance(given, list | tuple) and not _is_numerator_and_denominator(given):
        return [("", member) for member in given]
    return [("", given)]


def _is_numerator_and_denominator(given: Sequence[Any]) -> bool:
    def is_model(item: Any) -> bool:
        kinds = PlantModel | NonlinearPlant | SimulatedPlant | Steppable | str | os.PathLike
        return isinstance(item, kinds) or hasattr(item, "ninputs")

    return isinstance(given, tuple) and len(given) == 2 and not any(map(is_model, given))


def _as_models(member: Any) -> Sequence[PlantModel]:
    if isinstance(member, PlantModel):
        return [member]
    if isinstance(member, NonlinearPlant | OperatingPoints):
        return member.points
    if is_frd(member):
        return [MeasuredPlant(member)]
    if isinstance(member, str | os.PathLike):
        return [MeasuredPlant(member, name=Path(member).stem)]
    if is_nlsys(member):
        return NonlinearPlant(member, np.zeros(member.noutputs or 1)).points
    return [Plant(member)]


def _name_apart(plants: list[PlantModel]) -> None:
    uses = Counter(plant.name for plant in plants)
    for index, plant in enumerate(plants):
        if not plant.name or uses[plant.name] > 1:
            plant.name = f"{plant.name or 'plant'} {index}"


def _check_member(plant: PlantModel, first: PlantModel) -> None:
    if (plant.inputs, plant.outputs) != (first.inputs, first.outputs):
        raise ValueError(f"{plant.name} has other numbers of inputs and outputs than the first.")
    if not plant.responds:
        raise ValueError("The plant's gain is zero, so no controller can move its output.")
