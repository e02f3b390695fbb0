"""The `[scenario.NAME]` tables of a spec file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ctrlopt.files.settings import Settings
from ctrlopt.tuning.scenario import Scenario

from .plant import PlantTable

_Column = str | int
_Signal = _Column | float | list[_Column | float] | list[list[float]] | None
_OF_A_FILE = {"time", "time_unit", "dt", "window", "sheet", "model_time"}


class ScenarioTable(Settings):
    """The arguments of `Scenario` or, with `file`, those of `Scenario.read`."""

    t: list[float] | None = None
    file: str | None = None
    setpoint: _Signal = None
    load: _Signal = None
    through: PlantTable | None = None
    noise: float | list[float] | list[list[float]] | None = None
    hold: bool | None = None
    relative: bool | None = None
    settled: bool | None = None
    measured: bool | None = None
    noise_period: float | None = None
    seed: int | None = None
    time: _Column | None = None
    time_unit: str | None = None
    dt: float | None = None
    window: list[float | str] | None = None
    sheet: str | int | None = None
    model_time: str | None = None

    def beside(self, spec: Path) -> ScenarioTable:
        """With its file found from the folder of a spec file."""
        if self.file is None:
            return self
        return self.model_copy(update={"file": str(spec.parent / self.file)})

    def build(self, name: str) -> Scenario:
        try:
            return self._built(name)
        except (TypeError, ValueError) as error:
            raise ValueError(f"scenario.{name}: {error}") from None

    def _built(self, name: str) -> Scenario:
        arguments: dict[str, Any] = self.model_dump(exclude_none=True, exclude={"file", "through"})
        arguments |= {"name": name, "through": self.through and self.through.build()}
        if (self.file is None) == (self.t is None):
            raise ValueError("give either its times, as in t = [0, 100, 600], or a file.")
        if self.file is not None:
            return Scenario.read(self.file, **arguments)
        if stray := arguments.keys() & _OF_A_FILE:
            raise ValueError(f"{min(stray)} says how to read a file, and this scenario has none.")
        return Scenario(**arguments)
