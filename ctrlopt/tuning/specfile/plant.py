"""The `[plant]` table of a spec file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from ctrlopt.files.settings import Settings
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.plants.measured_table import MeasuredKeys
from ctrlopt.tuning.plants.stepped.fmu import FMU
from ctrlopt.tuning.plants.stepped.simulator import SimulatedPlant
from ctrlopt.tuning.plants.uncertainty import Uncertainty

from .controller import ControllerTable
from .values import Coefficients, Numbers, SpecTable, lag_polynomial, listed

_KEYS_OF_AN_FMU = {"control", "measurement", "parameters"}
_KEYS_OF_ITS_RUNS = {"operating_points", "u0", "dt", "duration", "name"}


class UncertaintyTable(Settings):
    """`[plant.uncertainty]`, which `ctrlopt fit` writes. `Uncertainty` explains its keys."""

    verdict: Literal["good", "fair", "poor"]
    remarks: list[str] = Field(default=[])
    period: float = Field(gt=0)
    noise: float = Field(ge=0)
    resolution: float = Field(0.0, ge=0)
    input_range: list[float] = Field(min_length=2, max_length=2)
    controller: ControllerTable | None = None
    plausible: list[list[float]]

    def build(self) -> Uncertainty:
        controller = self.controller and self.controller.model_dump(exclude_none=True)
        return Uncertainty.from_data(self.model_dump() | {"controller": controller})


class PlantTable(SpecTable, MeasuredKeys):
    """`[plant]`, or one `[[plant]]` of a family."""

    name: str = ""
    num: Coefficients = None
    den: Coefficients = None
    gain: float | None = None
    time_constants: Annotated[list[float], BeforeValidator(listed)] = Field(default=[])
    integrators: int = Field(0, ge=0, le=3)
    delay: Numbers | list[list[float]] = 0.0
    u0: Numbers = 0.0
    y0: Numbers = 0.0
    inner: PlantTable | None = None
    outer: PlantTable | None = None
    uncertainty: UncertaintyTable | None = None
    fmu: str | None = None
    parameters: dict[str, bool | int | float | str | list[float]] | None = None
    operating_points: Numbers | None = None
    duration: float | None = None

    @property
    def files(self) -> list[str]:
        return [self.fmu] if self.fmu else super().files

    def beside(self, spec_file: Path) -> Self:
        if not self.fmu:
            return super().beside(spec_file)
        return self.model_copy(update={"fmu": str(spec_file.parent / self.fmu)})

    def build(self) -> PlantModel | SimulatedPlant:
        if self.fmu:
            return self._simulated(self.fmu)
        return self.measured_plant() if self.files else self._model()

    def _simulated(self, path: str) -> SimulatedPlant:
        given = self.model_dump(exclude_unset=True, exclude={"fmu"})
        if others := given.keys() - _KEYS_OF_AN_FMU - _KEYS_OF_ITS_RUNS:
            raise ValueError(f"A plant with an fmu takes no {', '.join(sorted(others))}.")
        fmu = FMU(path, **{key: given.pop(key) for key in given.keys() & _KEYS_OF_AN_FMU})
        return SimulatedPlant(fmu, **given)

    def _model(self) -> Plant:
        plant = self._nominal()
        if self.uncertainty is not None:
            if plant.delays.size > 1:
                raise ValueError("Only a plant with one input and one output has an uncertainty.")
            plant.uncertainty = self.uncertainty.build()
        return plant

    def _nominal(self) -> Plant:
        given = self.model_fields_set - {"name", "uncertainty"}
        if self.inner is not None and self.outer is not None and len(given) == 2:
            return Plant.cascade(self.inner._model(), self.outer._model(), name=self.name)
        model_keys = given - {"delay", "u0", "y0"}
        system: tuple[Any, Any]
        if model_keys == {"num", "den"}:
            system = self.num, self.den
        elif self.gain is not None and model_keys <= {"gain", "time_constants", "integrators"}:
            system = [self.gain], self._denominator()
        else:
            raise ValueError(
                "A plant needs num and den; or gain, with time_constants and integrators; or the "
                "tables inner and outer; or, outside a cascade, a measured response, a log or an "
                f"fmu. This one has {', '.join(sorted(given)) or 'nothing'}."
            )
        return Plant(system, self.delay, name=self.name, u0=self.u0, y0=self.y0)

    def _denominator(self) -> np.ndarray:
        """s^integrators Π (T s + 1)."""
        return np.append(lag_polynomial(self.time_constants), [0.0] * self.integrators)
