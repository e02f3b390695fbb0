"""A whole spec file, and the examples that ship with the package."""

from __future__ import annotations

from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ctrlopt.files.settings import Settings, read_toml, validated
from ctrlopt.tuning.plants.family import todays_weights
from ctrlopt.tuning.plants.linear import Plant

from .controller import ControllerTable
from .plant import PlantTable
from .values import Numbers, SpecTable, listed


class TradeoffTable(Settings):
    """`[tradeoff]`, with which `ctrlopt tune` shows the least cost for several limits."""

    against: str | None = None
    limits: list[float] | None = None


class SpecFile(Settings):
    """The whole file. docs/tuning-files.md explains its keys."""

    minimize: str | None = None
    subject_to: Annotated[list[str], BeforeValidator(listed)] = Field(default=[])
    step: Numbers | None = None
    load: Numbers | None = None
    horizon: float | None = None
    plant: Annotated[list[PlantTable], BeforeValidator(listed)]
    controller: ControllerTable = Field(default_factory=ControllerTable)
    tradeoff: TradeoffTable | None = None
    current: dict[str, float | str | dict[str, float | str]] | None = None

    def arguments(self, form: str | None = None, fit: Plant | None = None) -> dict[str, Any]:
        """Those that `tune` and `evaluate` share.

        Args:
            form: That to which a search keeps.
            fit: The plant, in place of the file's.
        """
        shared = self.model_dump(include={"minimize", "subject_to", "step", "load", "horizon"})
        plants = [table.build() for table in self.plant] if fit is None else [fit]
        table = self.controller
        if table.type is None and (weights := todays_weights(plants)):
            table = ControllerTable(**weights | table.model_dump(exclude_unset=True))
        return {"plant": plants, "controller": table.build(form), **shared}

    def read_from(self, path: str | Path) -> SpecFile:
        """With the files that it names found from its own folder."""
        return self.model_copy(update={"plant": [each.beside(Path(path)) for each in self.plant]})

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
