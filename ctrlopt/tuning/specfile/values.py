"""What the tables of a spec file share."""

from __future__ import annotations

from functools import reduce
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field

from ctrlopt.files.settings import Settings


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Numbers = float | list[float]
ValueOrRange = float | Annotated[list[float], Field(min_length=2, max_length=2)] | None
Coefficients = Numbers | list[list[list[float]]] | None


class SpecTable(Settings):
    model_config = ConfigDict(allow_inf_nan=True)  # TOML has no other way to leave a limit open.


def lag_polynomial(time_constants: list[float]) -> np.ndarray:
    """Π (T s + 1)."""
    if min(time_constants, default=0) < 0:
        raise ValueError("A time constant is negative. Give an unstable plant as num, den.")
    return reduce(np.convolve, ([lag, 1.0] for lag in time_constants), np.ones(1))
