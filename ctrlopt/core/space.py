"""The search space: the only part that knows names, units, log scales and integers.

A point has three forms: the user's values; *codes*, one float a parameter, which a study keeps;
and a point of the unit cube, where methods work.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .parameters import Choice, Integer, Parameter, Real
from .vectors import flattened, grouped, vector_entries, vector_sizes

MAX_AXES = 500

# A Space, a list of bounds or parameters, a mapping from names to those, or SciPy's Bounds.
SpaceLike = Any


class Space:
    """Named parameters.

    Attributes:
        parameters, names: With a vector's entries one by one, as w[0], w[1], ...
        vectors: The size of each vector, by its name.
        keywords: Whether the user named them, so that the objective takes keyword arguments.
        dimension: The number of axes of the unit cube.
        axes: Each parameter's axes. A constant has none, and a choice may have several.
        discrete: Shape (dimension,): whether an axis takes only certain values.
        unordered: Shape (dimension,): whether an axis belongs to a choice.
        size: The number of distinct points, which is infinite if any parameter is continuous.
        dtype: That of a user's point as an array: `float`, or `object` if a choice needs that.
    """

    def __init__(self, parameters: Mapping[str, Any], *, keywords: bool = True) -> None:
        if not parameters:
            raise ValueError("The space is empty. Give at least one parameter, as in [(0, 1)].")
        self.vectors = vector_sizes(parameters)
        entries = vector_entries(parameters)
        self.parameters = {name: _parameter(name, given) for name, given in entries}
        self.names = tuple(self.parameters)
        self.keywords = keywords
        self._in_order = list(self.parameters.values())
        widths = [parameter.width for parameter in self._in_order]
        self.dimension = sum(widths)
        if self.dimension > MAX_AXES:
            raise ValueError(
                f"The space has {self.dimension} dimensions, counting each option of a choice; "
                f"the limit is {MAX_AXES}. Fix some parameters."
            )
        self.axes = _axes(self.parameters)
        levels = [float(parameter.levels) for parameter in self._in_order]
        is_choice = [isinstance(parameter, Choice) for parameter in self._in_order]
        self.discrete = np.repeat(np.isfinite(levels), widths)
        self.unordered = np.repeat(is_choice, widths)
        self.size = math.prod(levels)
        self.dtype = float if all(map(_has_numeric_values, self._in_order)) else object

    @classmethod
    def of(cls, given: SpaceLike) -> Space:
        """The space that a user's description stands for."""
        if isinstance(given, Space):
            return given
        if isinstance(given, Mapping):
            return cls(given)
        if hasattr(given, "lb") and hasattr(given, "ub"):  # SciPy's Bounds.
            given = np.column_stack([given.lb, given.ub])
        if not isinstance(given, list | tuple | np.ndarray | Iterator):
            raise TypeError(
                "The space must be a list such as [(0, 1), (-5, 5)] or a dict such as "
                f"{{'kp': (0, 10)}}; got {given!r}."
            )
        parameters = {f"x{i}": item for i, item in enumerate(given)}
        if parameters and all(isinstance(item, numbers.Real) for item in parameters.values()):
            raise TypeError(
                "The space needs a pair of bounds for each parameter, as in [(low, high)]; got "
                "plain numbers. A starting point goes in x0=."
            )
        return cls(parameters, keywords=False)

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        """Codes (n, parameters) to points (n, dimension), without clipping."""
        parts = [parameter.to_unit(codes[:, i]) for i, parameter in enumerate(self._in_order)]
        return np.hstack(parts)

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        """Points (n, dimension) to the nearest valid codes (n, parameters)."""
        columns = [
            parameter.from_unit(points[:, self.axes[name]])
            for name, parameter in self.parameters.items()
        ]
        return np.array(columns).T

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points (n, dimension) that can be evaluated."""
        snapped = np.clip(points, 0.0, 1.0)
        for name, parameter in self.parameters.items():
            if parameter.levels < math.inf:
                axes = self.axes[name]
                snapped[:, axes] = parameter.to_unit(parameter.from_unit(snapped[:, axes]))
        return snapped

    def neighbours(self, point: np.ndarray) -> np.ndarray:
        """The points (n, dimension) one level away in one discrete parameter."""
        codes = self.from_unit(point[None])[0]
        rows = []
        for i, parameter in enumerate(self._in_order):
            for code in parameter.neighbours(codes[i]):
                if parameter.holds(np.array([code]))[0]:
                    neighbour = codes.copy()
                    neighbour[i] = code
                    rows.append(neighbour)
        return self.snap(self.to_unit(np.reshape(rows, (-1, len(codes)))))

    def grid(self) -> np.ndarray:
        """Every point (size, dimension) of a finite space."""
        mesh = np.meshgrid(*(parameter.grid() for parameter in self._in_order), indexing="ij")
        codes = np.column_stack([axis.ravel() for axis in mesh])
        return self.snap(self.to_unit(codes))

    def holds(self, codes: np.ndarray) -> np.ndarray:
        """Shape (n,): whether each row of codes lies in the space."""
        in_range = [parameter.holds(codes[:, i]) for i, parameter in enumerate(self._in_order)]
        return np.all(in_range, axis=0)

    def shares_constants(self, codes: np.ndarray) -> np.ndarray:
        """Shape (n,): whether each row has the constants' values, and so a place in the cube."""
        constants = [i for i, parameter in enumerate(self._in_order) if not parameter.width]
        their_codes = [self._in_order[i].grid()[0] for i in constants]
        return (codes[:, constants] == their_codes).all(axis=1)

    def codes(self, point: Any, what: str = "The point") -> np.ndarray:
        """The codes of a user's point: a mapping by name, or a sequence in the space's order."""
        values = self._values_in_order(point, what)
        if len(values) != len(self.names):
            raise ValueError(
                f"{what} needs {len(self.names)} values, for {list(self.names)}; got {len(values)}."
            )
        codes = np.empty(len(values))
        for i, (name, parameter) in enumerate(self.parameters.items()):
            try:
                codes[i] = parameter.code(values[i])
            except ValueError as error:
                raise ValueError(f"{what}: {name!r} {error}") from None
        return codes

    def _values_in_order(self, point: Any, what: str) -> list[Any]:
        if hasattr(point, "keys"):
            point = flattened(point, self.vectors, what)
            # Iterating over a pandas Series gives its values, so the keys are asked for.
            unknown = [name for name in point.keys() if name not in self.parameters]  # noqa: SIM118
            missing = [name for name in self.names if name not in point]
            if unknown or missing:
                fault = f"has the unknown {unknown}" if unknown else f"lacks {missing}"
                raise ValueError(f"{what} {fault}. The parameters are {list(self.names)}.")
            return [point[name] for name in self.names]
        if np.iterable(point) and not isinstance(point, str):
            return list(point)
        return [point]  # The value of a space's only parameter.

    def params(self, codes: np.ndarray) -> dict[str, Any]:
        """The user's values by name, with an array for each vector."""
        return grouped(self._entry_values(codes), self.vectors)

    @property
    def keyword_names(self) -> tuple[str, ...]:
        """The keys of `params`."""
        return tuple(grouped(dict.fromkeys(self.names, 0), self.vectors))

    def _entry_values(self, codes: np.ndarray) -> dict[str, Any]:
        pairs = zip(self.parameters.items(), codes.tolist(), strict=True)
        return {name: parameter.value(code) for (name, parameter), code in pairs}

    def x(self, codes: np.ndarray) -> np.ndarray:
        """The user's values as an array: of floats, or of objects if a choice needs that."""
        return np.fromiter(self._entry_values(codes).values(), dtype=self.dtype, count=len(codes))

    def __repr__(self) -> str:
        return f"Space({self.parameters})"


def _axes(parameters: Mapping[str, Parameter]) -> dict[str, slice]:
    axes = {}
    first = 0
    for name, parameter in parameters.items():
        axes[name] = slice(first, first + parameter.width)
        first += parameter.width
    return axes


def _has_numeric_values(parameter: Parameter) -> bool:
    if isinstance(parameter, Choice):
        return all(isinstance(option, int | float) for option in parameter.options)
    return True


def _parameter(name: str, given: Any) -> Parameter:
    """The checked parameter that a user's description stands for."""
    if not isinstance(name, str) or not name:
        raise TypeError(f"A parameter's name must be text, and not empty; got {name!r}.")
    if isinstance(given, tuple | list | np.ndarray) and len(given) == 2:
        given = Real(*given)
    if not isinstance(given, Real | Integer | Choice):
        raise TypeError(
            f"Parameter {name!r} must be (low, high), Real, Integer or Choice; got {given!r}. "
            "A constant c is written (c, c), options Choice([...]), and an array Vector([...])."
        )
    try:
        given.check()
    except ValueError as error:
        raise ValueError(f"Parameter {name!r} {error}") from None
    return given
