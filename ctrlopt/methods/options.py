"""Checks of a method's settings, made when it is built and so before any costly evaluation."""

import math
import numbers
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")

# A GP of this many points needs a few gigabytes while it is fitted.
MOST_POINTS = 6_000


def whole_number(name: str, value: Any, *, least: int) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value % 1 or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)  # type: ignore[call-overload]


def check_number(name: str, value: Any, *, least: float) -> None:
    if not isinstance(value, numbers.Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}; got {value!r}.")


def check_sizes(initial: Any, max_points: Any) -> None:
    """Check the size of a method's design and of its model."""
    if initial is not None:
        whole_number("initial", initial, least=1)
    if whole_number("max_points", max_points, least=10) > MOST_POINTS:
        raise ValueError(f"max_points must be at most {MOST_POINTS:,}; got {max_points:,}.")


def one_of(name: str, value: Any, options: Mapping[str, T]) -> T:
    """The option that a name stands for, in any letter case."""
    if not isinstance(value, str) or value.lower() not in options:
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")
    return options[value.lower()]
