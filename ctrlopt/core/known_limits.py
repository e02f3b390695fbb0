"""Limits that are known without an evaluation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class KnownLimits:
    """The limits of `subject_to`, in the unit cube.

    Attributes:
        values: Takes a point (d,). Gives the limits' values (m,), which hold when <= 0, or None
            where one cannot be computed.
        example: A valid point (d,) at which they hold.
    """

    values: Callable[[np.ndarray], np.ndarray | None]
    example: np.ndarray

    def hold_at(self, point: np.ndarray) -> bool:
        values = self.values(point)
        return values is not None and bool((values <= 0).all())
