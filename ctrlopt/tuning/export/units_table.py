"""`[controller.units]` of a spec file or a rig."""

from __future__ import annotations

from typing import Any

from pydantic import model_validator

from ctrlopt.files.settings import Settings

from .units import Units


class UnitsTable(Settings):
    """The arguments of `Units`. Text alone is the name of a preset."""

    preset: str | None = None
    time: str | None = None
    derivative_time: str | None = None
    repeats: bool = False
    measurement_span: float | None = None
    output_span: float | None = None
    model_time: str = "s"

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"preset": given} if isinstance(given, str) else given

    def build(self) -> Units:
        return Units(**self.model_dump())
