"""Earlier evaluations, from arrays, a DataFrame or a CSV file, matched to a space."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .parameters import Real
from .space import Space

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS = 1_000_000
CONSTRAINT_PREFIX = "constraint:"


@dataclass(frozen=True)
class Data:
    """Codes (n, parameters), costs (n,), and a column (n,) for each constraint."""

    codes: np.ndarray
    costs: np.ndarray
    constraints: dict[str, np.ndarray] = field(default_factory=dict)


def read_data(data: Any, space: Space) -> Data:
    """Check `data`, given as `(X, y)`, a DataFrame or a CSV path."""
    if isinstance(data, str | os.PathLike):
        import pandas as pd

        data = pd.read_csv(data)
    if hasattr(data, "columns"):
        return _from_frame(data, space)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError("data must be (X, y), a DataFrame or the path of a CSV file.")
    points, costs = data[0], np.asarray(data[1], dtype=float).ravel()
    if hasattr(points, "columns") and (space.keywords or set(space.names) <= set(points.columns)):
        points = points[list(space.names)]
    points = np.asarray(points, dtype=space.dtype)
    if points.ndim == 1 and (len(space.names) == 1 or not points.size):
        points = points.reshape(-1, len(space.names))
    if points.shape != (len(costs), len(space.names)):
        raise ValueError(
            f"data has {len(costs)} costs and the space {len(space.names)} parameters, so X must "
            f"have shape {(len(costs), len(space.names))}; got {points.shape}."
        )
    return Data(_codes(points, space), costs)


def _from_frame(frame: DataFrame, space: Space) -> Data:
    constraints = {
        name.removeprefix(CONSTRAINT_PREFIX): frame[name].to_numpy(float)
        for name in frame.columns
        if str(name).startswith(CONSTRAINT_PREFIX)
    }
    points = frame[list(space.names)].to_numpy(space.dtype)
    return Data(_codes(points, space), frame["cost"].to_numpy(float), constraints)


def _codes(points: np.ndarray, space: Space) -> np.ndarray:
    if len(points) > MAX_ROWS:
        raise ValueError(f"data has {len(points):,} rows; the limit is {MAX_ROWS:,}.")
    kinds = space.parameters.values()
    doubtful = np.arange(len(points))
    codes = np.empty(points.shape)
    if all(isinstance(kind, Real) for kind in kinds):
        codes[:] = points
        floors = [0 if isinstance(kind, Real) and kind.log else -np.inf for kind in kinds]
        doubtful = np.flatnonzero(~((codes > floors) & (codes < np.inf)).all(axis=1))
    for row in doubtful:
        codes[row] = space.codes(points[row].tolist(), f"Row {row + 1} of data")
    return codes
