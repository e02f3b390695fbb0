"""The limits of an actuator, as users give them."""

from typing import Any

import numpy as np

UNLIMITED = np.array([[-np.inf], [np.inf]])


def checked_limits(limits: Any) -> np.ndarray | None:
    """The lower and the upper limits, shape (2, channels). A side that is None is open."""
    if limits is None:
        return None
    try:
        pairs = np.array(limits, dtype=float, ndmin=2).T  # None becomes NaN.
    except (TypeError, ValueError):
        pairs = np.empty((0, 0))
    if pairs.ndim != 2 or len(pairs) != 2:
        raise ValueError(f"limits must be (low, high), as in limits=(0, 100); got {limits!r}.")
    pairs = np.where(np.isnan(pairs), UNLIMITED, pairs)
    if np.any(pairs[0] >= pairs[1]):
        raise ValueError(f"limits is an empty range: {limits!r}. The lower limit comes first.")
    return pairs
