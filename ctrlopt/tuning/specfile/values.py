"""What the tables of a spec file share."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from ctrlopt.files.settings import Settings


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Numbers = float | list[float]
ValueOrRange = float | Annotated[list[float], Field(min_length=2, max_length=2)] | None
Coefficients = Numbers | list[list[list[float]]] | None


class SpecTable(Settings):
    model_config = ConfigDict(allow_inf_nan=True)  # TOML has no other way to leave a limit open.
