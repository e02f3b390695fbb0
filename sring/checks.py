"""Checks of the arrays that users pass."""

import numpy as np
from numpy.typing import ArrayLike


def finite_numbers(name: str, values: ArrayLike) -> np.ndarray:
    """A private copy, as contiguous floats."""
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numbers, in rows of equal length: {error}") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        value = array[tuple(place)]
        raise ValueError(
            f"{name} must be finite, but {name}{place or ''} is "
            f"{'NaN' if np.isnan(value) else value}."
        )
    return array


def bits(name: str, values: ArrayLike) -> np.ndarray:
    """A private copy of a sequence or string of 0 and 1. White space in a string is ignored."""
    if isinstance(values, str):
        array = np.frombuffer("".join(values.split()).encode("utf-32-le"), "<U1")
    else:
        array = np.asarray(values)
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a flat sequence of 0 and 1; got shape {array.shape}.")
    zero, one = ("0", "1") if array.dtype.kind == "U" else (0, 1)
    ones = array == one
    wrong = ~ones & (array != zero)
    if wrong.any():
        place = int(wrong.argmax())
        raise ValueError(
            f"{name} must hold only 0 and 1, but {name}[{place}] is {array.item(place)!r}."
        )
    return ones.view(np.uint8)
