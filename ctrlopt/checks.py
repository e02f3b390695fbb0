"""Checks of single options, made before any costly evaluation."""

import difflib
import inspect
import math
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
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


def real_number(name: str, value: Any, *, least: float = -math.inf) -> float | None:
    """Check an option that is a number or None."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value) >= least:
        bound = "" if least == -math.inf else f" of at least {least:g}"
        raise ValueError(f"{name} must be a number{bound}; got {value!r}.")
    return float(value)


def one_of(name: str, value: Any, options: Mapping[str, T]) -> T:
    """The option that a name stands for, in any letter case."""
    if not isinstance(value, str) or value.lower() not in options:
        raise ValueError(f"{name} must be one of {list(options)}; got {value!r}.")
    return options[value.lower()]


def suggestion(unknown: str, known: Collection[str], *, cutoff: float = 0.6) -> str:
    """The end of an error about a misspelt name: the nearest known one, or else all of them."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(unknown.lower(), spellings, n=1, cutoff=cutoff)
    return f"Did you mean {spellings[close[0]]}?" if close else f"Use {', '.join(known)}."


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
