"""Checks of single options, made before any costly evaluation."""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def whole_number(name: str, value: Any, *, least: int, most: float = math.inf) -> int:
    """Check an option that counts something. 1e9 is accepted, since people write that."""
    number: Any = value if isinstance(value, numbers.Real) else math.nan
    if isinstance(value, bool) or not least <= number <= most or number % 1:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(number)


def check_number(name: str, value: Any, *, least: float) -> None:
    if not isinstance(value, numbers.Real) or not least <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number of at least {least}; got {value!r}.")


def one_of(name: str, value: Any, options: Mapping[str, T]) -> T:
    """The option that a name stands for, in any letter case."""
    if not isinstance(value, str) or value.lower() not in options:
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")
    return options[value.lower()]


def check_call(
    function: Callable[..., Any], rule: str, arguments: Sequence[Any], names: Sequence[str] = ()
) -> None:
    """Raise a TypeError that states `rule` unless the function takes these arguments and names."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **dict.fromkeys(names))
    except ValueError:  # Some compiled functions have no signature.
        pass
    except TypeError as error:
        raise TypeError(f"{rule}: {error}.") from None
