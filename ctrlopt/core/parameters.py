"""The kinds of parameter, and how each maps to the unit cube.

A parameter's *code* is its value as a float: the number itself, or the index of a choice.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from .formatting import format_options

# A bound counts as a multiple of the step if it is this close, in steps: 0.3 / 0.1 is below 3.
_STEP_TOLERANCE = 1e-9
# Codes are floats, which hold every whole number up to this size.
_LARGEST_INTEGER = 2**53


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`, both included. Equal bounds make a constant.

    Args:
        log: Search on a log scale, as suits a gain that spans decades.
        step: Propose only multiples of this, such as the resolution that hardware accepts.
    """

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None

    def check(self) -> None:
        """Raise a ValueError that continues the sentence "Parameter 'x' ..."."""
        bounds = (self.low, self.high)
        if any(bound is None for bound in bounds):
            raise ValueError(f"needs both bounds, since the search fills a box; got {bounds}.")
        if any(isinstance(bound, bool) or not isinstance(bound, numbers.Real) for bound in bounds):
            raise ValueError(
                f"needs two numbers as bounds; got {bounds}. For options, write Choice([...])."
            )
        if not math.isfinite(float(self.high) - float(self.low)):
            raise ValueError(f"needs finite bounds; got ({self.low}, {self.high}).")
        if self.low > self.high:
            raise ValueError(f"has low {self.low} above high {self.high}. Swap them.")
        if self.log and self.low <= 0:
            raise ValueError(
                f"has a log range from {self.low}. Start it above 0, or drop log=True."
            )
        if self.log and math.isinf(float(self.high) / float(self.low)):
            raise ValueError("spans over 308 decades. Make its exponent the parameter.")
        if self.step is not None and not 0 < self.step < math.inf:
            raise ValueError(f"needs a positive step; got {self.step}.")
        if self.levels < 1:
            raise ValueError(f"has no multiple of {self.step} from {self.low} to {self.high}.")

    @property
    def levels(self) -> float:
        """How many values can be proposed."""
        if self.low == self.high:
            return 1
        if self.step is None:
            return math.inf
        first, last = self._multiples(self.step)
        return last - first + 1

    @property
    def width(self) -> int:
        """How many axes of the unit cube this takes."""
        return int(self.low != self.high)

    def _multiples(self, step: float) -> tuple[int, int]:
        """The least and the greatest k for which offset + k * step lies within the bounds."""
        first = math.ceil((self.low - self._offset) / step - _STEP_TOLERANCE)
        last = math.floor((self.high - self._offset) / step + _STEP_TOLERANCE)
        return first, last

    @property
    def _offset(self) -> float:
        """What is added to the multiples of the step."""
        return 0.0

    def _ends(self) -> tuple[float, float]:
        """The values at 0 and at 1 on the unit axis."""
        return float(self.low), float(self.high)

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        """Codes (n,) to points (n, width). A value beyond the bounds lies outside the cube."""
        if not self.width:
            return np.empty((len(codes), 0))
        low, high = self._ends()
        if self.log:
            return (np.log(codes / low) / math.log(high / low))[:, None]
        return ((codes - low) / (high - low))[:, None]

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        """Points (n, width) to codes (n,), rounded to values that the parameter can take."""
        if not self.width:
            return np.full(len(points), float(self.low))
        low, high = self._ends()
        share = points[:, 0]
        codes = low * (high / low) ** share if self.log else low + share * (high - low)
        codes = np.where(share >= 1, high, codes)  # Rounding must not miss the upper bound.
        if self.step is not None:
            codes = self._nearest_steps(codes, self.step)
        return np.minimum(np.maximum(codes, self.low), self.high)

    def _nearest_steps(self, codes: np.ndarray, step: float) -> np.ndarray:
        first, last = self._multiples(step)
        multiples = np.clip(np.rint((codes - self._offset) / step), first, last)
        # Rounded to the step's own decimals, 3 * 0.1 is 0.3 and not 0.30000000000000004.
        decimals = max(-int(Decimal(str(step)).as_tuple().exponent), 0)
        return np.round(multiples * step, decimals) + self._offset

    def holds(self, codes: np.ndarray) -> np.ndarray:
        """Shape (n,): whether each code lies in the parameter's range."""
        return (codes >= self.low) & (codes <= self.high)

    def code(self, value: Any) -> float:
        """The code of a user's value. A ValueError continues a sentence, as for `check`."""
        try:
            code = float(value)
        except (TypeError, ValueError):
            code = math.nan
        if not math.isfinite(code):
            raise ValueError(f"must be a finite number; got {value!r}.")
        if self.log and code <= 0:
            raise ValueError(f"is on a log scale, so it must be above 0; got {value!r}.")
        return code

    def value(self, code: float) -> Any:
        """The value that the objective gets."""
        return float(code)

    def neighbours(self, code: float) -> list[float]:
        """The codes next to this one, if the parameter is discrete."""
        return [] if self.step is None else [code - self.step, code + self.step]

    def grid(self) -> np.ndarray:
        """Every code of a discrete parameter."""
        if self.step is None or not self.width:
            return np.array([float(self.low)])
        first, last = self._multiples(self.step)
        return np.arange(first, last + 1) * float(self.step) + self._offset


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included.

    With `step`, the values are low, low + step, ..., high. If those steps would miss `high`, they
    are the multiples of `step`, as for `Real`.
    """

    _: KW_ONLY
    step: float | None = 1

    def check(self) -> None:
        super().check()
        if not all(map(_is_exact_integer, (self.low, self.high, self.step))):
            raise ValueError(f"needs whole numbers, of at most 2**53, as bounds and step: {self}.")

    @property
    def _offset(self) -> float:
        if self.step is None or (self.high - self.low) % self.step:
            return 0.0
        return float(self.low % self.step)

    def _ends(self) -> tuple[float, float]:
        # The margins give the two end values as much room as the others.
        return self.low - 0.5, self.high + 0.5

    def holds(self, codes: np.ndarray) -> np.ndarray:
        return super().holds(codes) & (codes % 1 == 0)

    def value(self, code: float) -> Any:
        return int(code) if code % 1 == 0 else float(code)  # Earlier data may hold a fraction.


@dataclass(frozen=True)
class Choice:
    """One of several options, which have no order."""

    # Its methods mean what those of `Real` do.

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str | set | frozenset):
            raise TypeError(f"Choice needs a list, such as ['a', 'b']; got {self.options!r}.")
        options = self.options.tolist() if isinstance(self.options, np.ndarray) else self.options
        object.__setattr__(self, "options", tuple(options))

    def check(self) -> None:
        if not self.options:
            raise ValueError("needs at least one option.")
        for index, option in enumerate(self.options):
            if any(_same(option, earlier) for earlier in self.options[:index]):
                raise ValueError(f"lists the option {option!r} twice.")

    @property
    def levels(self) -> float:
        return len(self.options)

    @property
    def width(self) -> int:
        """Two options share an axis; more get one each, so that all are equally far apart."""
        count = len(self.options)
        return count if count > 2 else count - 1

    def to_unit(self, codes: np.ndarray) -> np.ndarray:
        """One-hot encoding. With fewer than three options, the first needs no axis."""
        count = len(self.options)
        one_hot = np.eye(count)[codes.astype(int)]
        return one_hot[:, count - self.width :]

    def from_unit(self, points: np.ndarray) -> np.ndarray:
        if self.width > 1:
            return points.clip(0.0, 1.0).argmax(axis=1).astype(float)
        # The sum is the one axis of two options, or 0 for a single option, which has no axis.
        return (points.sum(axis=1) > 0.5).astype(float)

    def holds(self, codes: np.ndarray) -> np.ndarray:
        return np.ones(len(codes), dtype=bool)

    def code(self, value: Any) -> float:
        # A file gives back text, in any letter case, where the option was a number or a flag.
        for matches in (_same, _same_text):
            found = [i for i, option in enumerate(self.options) if matches(option, value)]
            if len(found) == 1:
                return float(found[0])
        shown = format_options([repr(option) for option in self.options])
        raise ValueError(f"must be one of [{shown}]; got {value!r}.")

    def value(self, code: float) -> Any:
        return self.options[int(code)]

    def neighbours(self, code: float) -> list[float]:
        return [float(other) for other in range(len(self.options)) if other != code]

    def grid(self) -> np.ndarray:
        return np.arange(len(self.options), dtype=float)


def _is_exact_integer(number: float | None) -> bool:
    return number is not None and number % 1 == 0 and abs(number) <= _LARGEST_INTEGER


def _same(a: Any, b: Any) -> bool:
    """Equality for any objects. Arrays compare entry by entry, so they count only if identical."""
    equal = a is b or a == b
    return isinstance(equal, bool | np.bool_) and bool(equal)


def _same_text(a: Any, b: Any) -> bool:
    return str(a).strip().casefold() == str(b).strip().casefold()


Parameter = Real | Choice
