"""The keys of a spec file's `[plant]` that name a measured response, or a log that has one."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from ctrlopt.files.settings import Settings

from .estimated import estimate_response
from .measured import MeasuredPlant

_SHARED_KEYS = {"name", "integrators", "unstable_poles", "dt", "sheet"}
_KEYS_BY_SOURCE = {
    "response": {
        "columns",
        "frequency_unit",
        "gain_unit",
        "phase_unit",
        "averages",
        "delay",
        "u0",
        "y0",
    },
    "log": {
        "time",
        "time_unit",
        "control",
        "measurement",
        "excitation",
        "window",
        "held",
        "open_loop",
    },
}


class MeasuredKeys(Settings):
    """`MeasuredPlant` and `estimate_response` explain them. Several files are repeats."""

    response: str | list[str] | None = None
    log: str | list[str] | None = None
    unstable_poles: int | None = None
    dt: float | None = None
    sheet: str | int | None = None
    columns: str | list[str] | None = None
    frequency_unit: str | None = None
    gain_unit: str | None = None
    phase_unit: str | None = None
    averages: int | None = None
    time: str | int | None = None
    time_unit: str | None = None
    control: str | int | None = None
    measurement: str | int | None = None
    excitation: str | int | None = None
    window: list[float | str] | None = None
    held: bool = True
    open_loop: bool = False

    @property
    def files(self) -> list[str]:
        given = self.response or self.log or []
        return [given] if isinstance(given, str) else given

    def beside(self, spec_file: Path) -> Self:
        """With the paths of its files taken from the spec file's folder."""
        paths = [str(spec_file.parent / name) for name in self.files]
        return self.model_copy(update={self._source: paths}) if paths else self

    def measured_plant(self) -> MeasuredPlant:
        options: Mapping[str, Any] = {"name": Path(self.files[0]).stem} | self.model_dump(
            exclude_unset=True, exclude={self._source}
        )
        if others := options.keys() - _SHARED_KEYS - _KEYS_BY_SOURCE[self._source]:
            raise ValueError(f"A plant with a {self._source} takes no {', '.join(sorted(others))}.")
        build = MeasuredPlant if self.response else estimate_response
        return build(self.files, **options)

    @property
    def _source(self) -> str:
        return "response" if self.response else "log"
