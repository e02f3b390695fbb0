"""A box around the best point. The whole box is the widest of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ctrlopt.core.parameters import Choice, Parameter, Real
from ctrlopt.core.space import Space

# A region's ends are rounded to this many digits of its width, so that it is as it is printed.
_WIDTH_DIGITS = 2


@dataclass(frozen=True, eq=False)
class Region:
    """The same share of each parameter's range, so that no parameter is favoured.

    Attributes:
        box: The study's space. Points are in its unit cube, unless they are called local.
        space: The region as a space of its own.
        width: That share, which is 1 for the whole box.
    """

    box: Space
    space: Space
    width: float

    @classmethod
    def around(cls, box: Space, centre: np.ndarray, width: float, held: list[str]) -> Region:
        """Centred on a point (d,), or as nearly as the bounds allow.

        Args:
            held: Parameters that keep their values at that point. Any other discrete one spans at
                least its neighbouring values, and a choice all its options.
        """
        codes = box.from_unit(centre[None])[0]
        parameters: dict[str, Parameter] = {}
        for code, (name, kind) in zip(codes.tolist(), box.parameters.items(), strict=True):
            if name in held:
                parameters[name] = _held_at(kind, code)
            elif isinstance(kind, Choice) or not kind.width or width == 1:
                parameters[name] = kind
            else:
                parameters[name] = _narrowed(kind, code, width)
        return cls(box, Space(parameters, keywords=box.keywords), width)

    @property
    def held(self) -> list[str]:
        """The parameters that vary in the box but not in the region."""
        own = self.space.parameters
        return [name for name in own if self.box.parameters[name].width and not own[name].width]

    @property
    def name(self) -> str:
        """It continues a sentence such as "The cost varies ..."."""
        if self.width == 1:
            return "over the whole box"
        return f"near the best point, in {100 * self.width:g} % of each range"

    @property
    def corner(self) -> np.ndarray:
        """Shape (d,): its lowest point in the unit cube."""
        return self._frame[0]

    @property
    def size(self) -> np.ndarray:
        """Shape (d,): its width along each axis of the unit cube."""
        return self._frame[1]

    def spread(self, uniform: np.ndarray) -> np.ndarray:
        """Points (n, d) that are uniform in the region, from ones that are so in the unit cube."""
        points = np.empty_like(uniform)
        for name, kind in self.space.parameters.items():
            axes = self.box.axes[name]
            codes = self.box_codes(name, kind.from_unit(uniform[:, axes]))
            points[:, axes] = self.box.parameters[name].to_unit(codes)
        return points

    def box_codes(self, name: str, codes: np.ndarray) -> np.ndarray:
        """A parameter's codes (n,) in the box. They differ from the region's for a held choice."""
        kind = self.space.parameters[name]
        whole = self.box.parameters[name]
        if isinstance(kind, Choice) and kind is not whole:
            return np.full(len(codes), whole.code(kind.options[0]))
        return codes

    def to_local(self, points: np.ndarray) -> np.ndarray:
        """Points (n, d) in coordinates in which the region is the unit cube."""
        return (points - self.corner) / self.size

    def distance(self, points: np.ndarray) -> np.ndarray:
        """Shape (n,): how far outside the region each point lies, in its widths. 0 inside."""
        beyond = np.abs(self.to_local(points) - 0.5) - 0.5
        return np.round(beyond.max(axis=1, initial=0.0), 9)  # Rounding must not put a face outside.

    def table(self) -> pd.DataFrame:
        """A row for each parameter: `lower` and `upper` of a number, or `options` of a choice."""
        rows = [
            (math.nan, math.nan, list(kind.options))
            if isinstance(kind, Choice)
            else (float(kind.low), float(kind.high), None)
            for kind in self.space.parameters.values()
        ]
        return pd.DataFrame(rows, list(self.space.names), ["lower", "upper", "options"])

    @cached_property
    def _frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest corner and the size, both (d,). A held parameter is in the middle of its."""
        low = np.zeros(self.box.dimension)
        size = np.ones(self.box.dimension)
        for name, kind in self.space.parameters.items():
            whole = self.box.parameters[name]
            axes = self.box.axes[name]
            if kind is whole:
                continue
            codes = self.box_codes(name, kind.from_unit(np.array([[0.0], [1.0]])))
            first, last = whole.to_unit(codes)
            size[axes] = last - first if kind.width else self.width
            low[axes] = (first + last - size[axes]) / 2
        return low, size


def _held_at(kind: Parameter, code: float) -> Parameter:
    value = kind.value(code)
    if isinstance(kind, Choice):
        return Choice([value])
    return replace(kind, low=value, high=value)


def _narrowed(kind: Real, code: float, width: float) -> Real:
    position = kind.to_unit(np.array([code])).item()
    start = np.clip(position - width / 2, 0, 1 - width)
    low, high = kind.from_unit(np.array([[start], [start + width]])).tolist()
    if kind.step is None:
        low, high = _rounded(low, high, log=kind.log)
    reach = np.array([low, high, code, *kind.neighbours(code)]).clip(kind.low, kind.high)
    return replace(kind, low=kind.value(reach.min()), high=kind.value(reach.max()))


def _rounded(low: float, high: float, *, log: bool) -> tuple[float, float]:
    """Ends that are short to write. On a log scale, a small end needs decimals of its own."""

    def shortened(end: float) -> float:
        unit = min(high - low, end) if log else high - low
        return round(end, _WIDTH_DIGITS - math.floor(math.log10(unit)))

    return (shortened(low), shortened(high)) if low < high else (low, high)
