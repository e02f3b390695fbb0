"""The factors of a rig's transfer function."""

import numpy as np


def lags(*times: float) -> list[float]:
    """The polynomial Π (T s + 1)."""
    return list(np.poly([-1 / time for time in times]) * np.prod(times))


def integrating(*times: float) -> list[float]:
    """The polynomial s Π (T s + 1)."""
    return [*lags(*times), 0]


def mode(frequency: float, damping: float) -> list[float]:
    """The polynomial s² / ω² + 2 ζ s / ω + 1."""
    return [1 / frequency**2, 2 * damping / frequency, 1]


def product(first: list[float], second: list[float]) -> list[float]:
    return list(np.polymul(first, second))
