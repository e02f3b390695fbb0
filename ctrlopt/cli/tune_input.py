"""What `ctrlopt tune` works on: a spec file or data, and the flags that change the job."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .console import parse_value
from .fit import fit_quietly, parse_limits
from .fmus import fmu_plants
from .responses import measured_plants
from .scenarios import with_scenarios

if TYPE_CHECKING:
    from ctrlopt.tuning.plants.fitted import PlantFit
    from ctrlopt.tuning.specfile import SpecFile


@dataclass(frozen=True)
class JobFlags:
    """Each stands for a key of a spec file, and overrules it. Specs are added to the file's."""

    type: str | None
    sample_time: float | None
    limits: str | None
    settings: list[str]
    minimize: str | None
    specs: list[str]
    step: float | None
    scenarios: list[str]

    def applied_to(self, file: SpecFile) -> SpecFile:
        from ctrlopt.files.settings import validated
        from ctrlopt.tuning.specfile import ControllerTable

        flags = {"type": self.type, "dt": self.sample_time, "limits": parse_limits(self.limits)}
        keys = file.controller.model_dump(exclude_unset=True) | _given(flags)
        keys |= dict(map(parse_setting, self.settings))
        changes = _given({"minimize": self.minimize, "step": self.step})
        changes["subject_to"] = file.subject_to + self.specs
        changes["controller"] = validated(ControllerTable, keys, "The controller")
        return with_scenarios(file.model_copy(update=changes), self.scenarios)


def read_job(
    files: list[Path], flags: JobFlags, layout: dict[str, Any], plant: list[str], *, estimates: bool
) -> tuple[SpecFile, PlantFit | None]:
    """The job, and for logs the fit that is its plant. `measured_plants` explains the rest."""
    from ctrlopt.files.settings import validated
    from ctrlopt.tuning.specfile import SpecFile

    tables = _spec_tables(files)
    if tables is not None:
        if plant or estimates:
            raise ValueError(f"{files[0]} is a spec file, so give the plant's keys in its [plant].")
        if layout:
            raise ValueError(
                f"{files[0]} is a spec file, so the flags on how to read a log do not apply. "
                "For the controller's sample time, give --sample-time."
            )
        file = validated(SpecFile, tables, str(files[0])).read_from(files[0])
        return flags.applied_to(file), None
    fmus = fmu_plants(files, plant, layout)
    if named := fmus or measured_plants(files, plant, layout, estimates=estimates):
        return flags.applied_to(validated(SpecFile, {"plant": named})), None

    file = flags.applied_to(SpecFile(plant=[]))
    # A mistake in a flag should not wait for the fit.
    file.goal()
    file.controller.build()
    return file, fit_quietly(files, limits=file.controller.limits, **layout)


def parse_setting(text: str) -> tuple[str, Any]:
    """The name and the value in "kc=2.5"."""
    name, _, value = text.lower().partition("=")
    name = name.replace("-", "_")
    if name.endswith(("form", "method", "anti_windup", "velocity", "source")):
        return name, parse_value(value)
    try:
        return name, float(value)
    except ValueError:
        raise ValueError(f"Write gains as in kc=2.5, with a decimal point; got {text!r}.") from None


def _spec_tables(files: list[Path]) -> dict[str, Any] | None:
    """None for logs. A spec file may have any name, and no log is valid TOML."""
    from ctrlopt.files.settings import read_toml

    if any(file.suffix.lower() == ".toml" for file in files):
        if len(files) > 1:
            raise ValueError("Give one spec file, or logs alone.")
        return read_toml(files[0])
    if len(files) == 1 and files[0].suffix.lower() != ".fmu":
        with suppress(ValueError):
            return read_toml(files[0]) or None
    return None


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
