"""What the method needs of a model that was fitted to the runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np


class TwinQuantity(NamedTuple):
    """The cost, or a value with a limit, on a scale on which its errors are even.

    Attributes:
        scale: What counts as one unit of violation.
        error: The structural error to expect of the model. It is 0 if no run shows the value.
        limit: It must stay at or below this. It may have none.
        is_abort: Whether no run should pass the limit.
        reserve: How far new settings keep from the limit, which may move with the next fit.
    """

    scale: float
    error: float
    limit: float = np.inf
    is_abort: bool = False
    reserve: float = 0.0


class Observation(NamedTuple):
    """What one run showed. Each field has shape (quantities,).

    Attributes:
        bias, noise: What disturbances have added to the values, and how far they scatter them.
    """

    values: np.ndarray
    bias: np.ndarray
    noise: np.ndarray


class Twin(Protocol):
    """A family of plausible plants. Points are in the unit cube, and shape (d,).

    Each prediction has an entry for each of the `quantities`, which is infinite if the loop is
    unstable. The first is the logarithm of the cost.
    """

    @property
    def quantities(self) -> Sequence[TwinQuantity]: ...

    def central(self, point: np.ndarray) -> np.ndarray:
        """The prediction of the most typical plant."""

    def plausible(self, point: np.ndarray) -> np.ndarray:
        """Those of equally likely plants, always in one order: shape (plants, quantities)."""

    def stressed(self, point: np.ndarray, factor: float) -> np.ndarray:
        """That of the typical plant with this many times its gain."""

    def observed(self, number: int, point: np.ndarray) -> Observation | None:
        """What the trial with this number showed, if it can be compared with a prediction."""
