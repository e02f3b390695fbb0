"""A whole spec file, and the examples that ship with the package."""

from __future__ import annotations

import operator
from functools import reduce
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ctrlopt.files.settings import Settings, read_toml, validated
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.integrals import IAE
from ctrlopt.tuning.metrics.parse import parse_cost, parse_spec
from ctrlopt.tuning.plants.family import todays_weights
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.scenario import Scenario

from .controller import ControllerTable
from .plant import PlantTable
from .scenario import ScenarioTable
from .values import Numbers, SpecTable, listed


class TradeoffTable(Settings):
    """`[tradeoff]`, with which `ctrlopt tune` shows the least cost for several limits."""

    against: str | None = None
    limits: list[float] | None = None


class SpecFile(Settings):
    """The whole file. docs/reference/spec-files.md explains its keys."""

    minimize: str | None = None
    subject_to: Annotated[list[str], BeforeValidator(listed)] = Field(default=[])
    step: Numbers | None = None
    load: Numbers | None = None
    horizon: float | None = None
    plant: Annotated[list[PlantTable], BeforeValidator(listed)]
    controller: ControllerTable = Field(default_factory=ControllerTable)
    scenario: dict[str, ScenarioTable] = Field(default={})
    tradeoff: TradeoffTable | None = None
    current: dict[str, float | str | dict[str, float | str]] | None = None

    def arguments(self, form: str | None = None, fit: Plant | None = None) -> dict[str, Any]:
        """Those that `tune` and `evaluate` share.

        Args:
            form: That to which a search keeps.
            fit: The plant, in place of the file's.
        """
        shared = self.model_dump(include={"step", "load", "horizon"}) | self.goal()
        plants = [table.build() for table in self.plant] if fit is None else [fit]
        table = self.controller
        if table.type is None and (weights := todays_weights(plants)):
            table = ControllerTable(**weights | table.model_dump(exclude_unset=True))
        return {"plant": plants, "controller": table.build(form), **shared}

    def scenarios(self) -> list[Scenario]:
        if len({name.lower() for name in self.scenario}) < len(self.scenario):
            raise ValueError("Two scenarios have the same name, in different letter case.")
        return [table.build(name) for name, table in self.scenario.items()]

    def goal(self) -> dict[str, Any]:
        """`minimize` and `subject_to`. With scenarios, the default cost is the sum of their IAE."""
        scenarios = self.scenarios()
        cost: Metric | None = None
        if self.minimize is not None:
            cost = parse_cost(self.minimize, scenarios)
        elif upsets := [s for s in scenarios if s.setpoint is not None or s.load is not None]:
            cost = reduce(operator.add, map(IAE, upsets))
        specs = [parse_spec(text, scenarios) for text in self.subject_to]
        return {"minimize": cost, "subject_to": specs}

    def metric(self, text: str) -> Metric:
        """One that may name the file's scenarios."""
        return parse_cost(text, self.scenarios())

    def read_from(self, path: str | Path) -> SpecFile:
        """With the files that it names found from its own folder."""
        plants = [table.beside(Path(path)) for table in self.plant]
        scenarios = {name: table.beside(Path(path)) for name, table in self.scenario.items()}
        return self.model_copy(update={"plant": plants, "scenario": scenarios})

    @property
    def files(self) -> list[Path]:
        """Those that it reads."""
        names = [name for table in self.plant for name in table.files]
        return [Path(name) for name in [*names, *(s.file for s in self.scenario.values())] if name]

    def current_gains(self) -> dict[str, Any] | None:
        """The gains that run today, named as in "kc" or "inner.kc"."""
        if self.current is None:
            return None
        gains: dict[str, Any] = {}
        for key, value in self.current.items():
            if isinstance(value, dict):
                gains |= {f"{key}.{name}".lower(): gain for name, gain in value.items()}
            else:
                gains[key.lower()] = value
        return gains


SpecTable.top = SpecFile


def read_spec(path: str | Path) -> SpecFile:
    return validated(SpecFile, read_toml(path), str(path)).read_from(path)


def examples() -> dict[str, str]:
    """The text of each spec file that ships with the package, by name."""
    files = sorted(
        (resources.files("ctrlopt.tuning") / "specs").iterdir(), key=lambda file: file.name
    )
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in files}
