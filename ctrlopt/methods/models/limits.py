"""The known limits in a local model's coordinates, where they stand beside its constraints."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.free_search import FreeFunction, jacobian

# What a limit is taken to be, in the frame's units, where it cannot be computed.
_BROKEN = 10.0


@dataclass(frozen=True)
class LocalLimits:
    """They take offsets (d,) from a centre, in multiples of `unit`, and have no uncertainty.

    Attributes:
        is_real: Shape (d,): the axes along which they have a slope.
        sizes: Shape (m,): how much each changes over one unit. They are measured in these.
    """

    values: FreeFunction
    centre: np.ndarray
    unit: float
    is_real: np.ndarray
    sizes: np.ndarray

    @classmethod
    def near(cls, history: History, centre: np.ndarray, unit: float) -> LocalLimits | None:
        """None if the study has no known limits, or they cannot be computed at the centre."""
        if history.limits is None or (at_centre := history.limits.values(centre)) is None:
            return None
        is_real = ~history.space.discrete
        slopes = np.linalg.norm(jacobian(history.limits.values, centre, is_real), axis=1)
        sizes = np.maximum(slopes * unit, np.abs(at_centre))
        return cls(history.limits.values, centre, unit, is_real, np.where(sizes > 0, sizes, 1.0))

    def violation(self, offsets: np.ndarray) -> np.ndarray:
        """Shape (q,), at offsets (q, d)."""
        return np.array([np.maximum(self._scaled(offset), 0).sum() for offset in offsets])

    def predict_slope(self, offset: np.ndarray) -> tuple[np.ndarray, ...]:
        """As a GP's: the values (m,), standard deviations of 0, and the gradient (d, m) of each."""
        point = self._point(offset)
        gradient = np.zeros((len(offset), len(self.sizes)))
        if self.values(point) is not None:
            slopes = jacobian(self.values, point, self.is_real).T
            gradient[self.is_real] = slopes * self.unit / self.sizes
        return self._scaled(offset), np.zeros_like(self.sizes), gradient, np.zeros_like(gradient)

    def _scaled(self, offset: np.ndarray) -> np.ndarray:
        values = self.values(self._point(offset))
        return np.full(len(self.sizes), _BROKEN) if values is None else values / self.sizes

    def _point(self, offset: np.ndarray) -> np.ndarray:
        return (self.centre + offset * self.unit).clip(0, 1)
