"""Several parameters under one name, which the objective gets as an array."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .parameters import Choice


class Vector:
    """An array of parameters, as in `Vector([(-1, 1)] * 12)`.

    Tables and plots show the entries of a vector w as w[0], w[1], ...

    Args:
        entries: Each is `(low, high)`, a `Real` or an `Integer`.
    """

    def __init__(self, entries: Iterable[Any]) -> None:
        self.entries = tuple(entries) if np.iterable(entries) else ()
        if not self.entries or any(map(_is_no_range, self.entries)):
            raise ValueError(
                "A Vector needs a range of numbers for each entry, as in Vector([(0, 1)] * 3); "
                f"got {entries!r}."
            )

    def __repr__(self) -> str:
        return f"Vector({list(self.entries)})"


def _is_no_range(entry: Any) -> bool:
    return isinstance(entry, Choice | Vector) or np.isscalar(entry)


def entry_names(vector: str, size: int) -> list[str]:
    return [f"{vector}[{index}]" for index in range(size)]


def vector_sizes(parameters: Mapping[str, Any]) -> dict[str, int]:
    return {name: len(v.entries) for name, v in parameters.items() if isinstance(v, Vector)}


def vector_entries(parameters: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The parameters by name, with each vector replaced by its entries."""
    for name, given in parameters.items():
        if not isinstance(given, Vector):
            yield name, given
            continue
        names = entry_names(name, len(given.entries))
        if taken := [each for each in names if each in parameters]:
            raise ValueError(
                f"{taken[0]!r} is an entry of the vector {name!r}. Rename one of them."
            )
        yield from zip(names, given.entries, strict=True)


def flattened(point: Any, sizes: Mapping[str, int], what: str = "The point") -> Any:
    """A point by name, with the entries of each vector under their own names."""
    if not any(name in point for name in sizes):
        return point
    entries = {}
    for name, given in dict(point).items():
        if name not in sizes:
            entries[name] = given
            continue
        values = np.asarray(given)
        if values.shape != (sizes[name],):
            raise ValueError(f"{what}: {name!r} needs {sizes[name]} values; got {given!r}.")
        entries.update(zip(entry_names(name, sizes[name]), values.tolist(), strict=True))
    return entries


def grouped(entries: dict[str, Any], sizes: Mapping[str, int], kind: Any = np.array) -> dict:
    """The reverse. `kind` makes a vector from a list, and it stands where its entries stood."""
    if not sizes:
        return entries
    vector_of = {entry: name for name, size in sizes.items() for entry in entry_names(name, size)}
    groups: dict[str, list[Any]] = {}
    for entry, value in entries.items():
        groups.setdefault(vector_of.get(entry, entry), []).append(value)
    return {name: kind(values) if name in sizes else values[0] for name, values in groups.items()}
