"""What a metric is. Arithmetic on metrics makes a cost, and a comparison makes a spec."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.formatting import format_exact, format_number
from ctrlopt.tuning.case import Case, Logged, Sensitivity
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import ScenarioLike

NumberFormat = Callable[[float], str]
_for_reading: NumberFormat = partial(format_number, digits=6)
_for_keys: NumberFormat = "{:g}".format  # Stores hold this spelling, so it must never change.

_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
# For each operator, those that need no brackets in its left and in its right operand.
_PRODUCTS = {"*", "/", "**"}
_UNBRACKETED: dict[str, tuple[set[str], set[str]]] = {
    "+": (set(_OPERATORS), set(_OPERATORS)),
    "-": (set(_OPERATORS), _PRODUCTS),
    "*": (_PRODUCTS, {"**"}),
    "/": (_PRODUCTS, {"**"}),
    "**": (set(), set()),
}
# An excess is cut to this range and then compressed by asinh, so that one wild candidate cannot
# flatten the optimiser's model of the others.
_LEAST_EXCESS = -10.0
_MOST_EXCESS = 1e3
# A value on a strict limit, such as a saturated signal, misses it, though its excess is 0.
_LEAST_MISS = 1e-12


class Aspect(Enum):
    """What a metric is about. `tune` adds defaults for the aspects that a goal leaves open."""

    PERFORMANCE = auto()
    ROBUSTNESS = auto()
    CONTROL_EFFORT = auto()


class Metric:
    """A number that describes a closed loop.

    A subclass gives `parts`, and `_arguments` if it takes any. To be written as text, it also needs
    a place in `parse.METRICS`.

    Attributes:
        unit: Shown beside the value.
        scenario: The response that it reads; None if it reads the frequency response.
        power: If it is about sum(abs(signal) ** power) for an error signal, that power.
        larger_is_better: True for margins, whose worst case is the smallest.
        needs_model: It cannot be computed from a logged response.
        reads_model: It needs a rational model, which for a measured response is a fitted one.
        is_frequency: It is in radians per unit of time, so a table may add it in Hz.
        cumulative: It grows with the horizon, so it stops at the end of the response's window.
        is_peak: The rest of a record could not lower it, so a part can show a broken limit.
        is_averaged: Over several cases its mean counts, and not its worst.
        jumps: It falls in steps as the gains change, so a cost with it has a basin on each step.
        sample_times: The times at which it reads the response, if only at some.
        when_infinite: What a table shows for an infinite value.
    """

    unit = ""
    scenario: ScenarioLike | None = None
    power: int | None = None
    larger_is_better = False
    aspect = Aspect.PERFORMANCE
    needs_model = False
    reads_model = False
    is_frequency = False
    cumulative = False
    is_peak = False
    is_averaged = False
    jumps = False
    sample_times: np.ndarray | None = None
    when_infinite = ""
    __array_ufunc__ = None  # So that a NumPy number on the left defers to the methods below.

    def parts(self, case: Case) -> list[float]:
        """A value for each loop, channel or peak. The metric is the worst of them."""
        raise NotImplementedError

    def value(self, case: Case) -> float:
        """The metric. It is infinite if the response never rises or settles."""
        parts = self.parts(case)
        if len(parts) == 1:  # NumPy takes longer over one number than most metrics do.
            return float(parts[0])
        worst = np.min if self.larger_is_better else np.max
        return float(worst(parts))

    def __call__(self, case: Case | Response) -> float:
        return self.value(Logged(case) if isinstance(case, Response) else case)

    def finite_value(self, case: Case) -> float:
        """The value for a search: where that is infinite, a number that shows the way back."""
        return self.value(case)

    def stand_in(self, case: Case) -> float:
        """The cost for a search on a model: `finite_value`, made continuous where that jumps."""
        return self.finite_value(case)

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        """How far sign * (metric - limit) is above 0, in smooth parts of order one."""
        limits_the_worst = (sign < 0) == self.larger_is_better
        parts = self.parts(case) if limits_the_worst else [self.value(case)]
        return [relative_excess(part, limit, sign) for part in parts]

    def stand_in_excesses(self, case: Case, limit: float, sign: int, margin: float) -> list[float]:
        """`excesses` for a search on a model, with the limit tightened by a share of itself."""
        return self.excesses(case, limit - sign * margin * abs(limit), sign)

    def signal(self, case: Case) -> np.ndarray:
        """The error signal, of fixed length. Only metrics with a `power` have one."""
        raise NotImplementedError

    def bound(self, limit: float, omega: np.ndarray) -> tuple[Sensitivity, np.ndarray] | None:
        """For a plot: the function that this limit holds down, and to what, or else NaN."""
        return None

    def horizon_for(self, limit: float) -> float:
        """The shortest record on which this limit can be judged."""
        return 0.0

    def leaves(self) -> Iterator[Metric]:
        """The plain metrics that this one is made of."""
        yield self

    def terms(self) -> Iterator[tuple[float, Metric]]:
        """Weights and metrics whose weighted sum this is."""
        yield 1.0, self

    @property
    def reads_response(self) -> bool:
        """Whether any part of it needs a simulation in time."""
        return any(leaf.scenario is not None for leaf in self.leaves())

    @property
    def text(self) -> str:
        """The metric in the syntax of `parse`, with every digit."""
        return self.spelled(format_exact)

    @property
    def key(self) -> str:
        """Its name in a store. This is part of the file format, which `repr` is not."""
        return self.spelled(_for_keys)

    @property
    def label(self) -> str:
        """Its name in a table, without quotes and empty brackets."""
        return repr(self).replace("()", "").replace('"', "").replace("-1 * ", "-")

    def spelled(self, number: NumberFormat) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments(number))})"

    def _arguments(self, number: NumberFormat) -> list[str]:
        """The arguments that are needed to make this metric again."""
        return []

    def __repr__(self) -> str:
        return self.spelled(_for_reading)

    def __add__(self, other: Metric | float) -> Metric:
        return _Combined(self, "+", other)

    def __radd__(self, other: float) -> Metric:
        return self if other == 0 else _Combined(other, "+", self)  # sum() starts from 0.

    def __sub__(self, other: Metric | float) -> Metric:
        return _Combined(self, "-", other)

    def __rsub__(self, other: float) -> Metric:
        return _Combined(other, "-", self)

    def __mul__(self, other: Metric | float) -> Metric:
        return _Combined(self, "*", other)

    def __rmul__(self, other: float) -> Metric:
        return _Combined(other, "*", self)

    def __truediv__(self, other: Metric | float) -> Metric:
        return _Combined(self, "/", other)

    def __rtruediv__(self, other: float) -> Metric:
        return _Combined(other, "/", self)

    def __pow__(self, other: float) -> Metric:
        return _Combined(self, "**", other)

    def __neg__(self) -> Metric:
        return _Combined(-1, "*", self)

    def __le__(self, limit: float) -> Spec:
        return Spec(self, "<=", limit)

    def __lt__(self, limit: float) -> Spec:
        return Spec(self, "<", limit)

    def __ge__(self, limit: float) -> Spec:
        return Spec(self, ">=", limit)

    def __gt__(self, limit: float) -> Spec:
        return Spec(self, ">", limit)


def relative_excess(value: float, limit: float, sign: int) -> float:
    """How far a value is past a limit, as a share of that limit."""
    return sign * (value - limit) / (abs(limit) or 1.0)


class _Constant(Metric):
    def __init__(self, number: float) -> None:
        self.number = real_number("A weight in a cost", number)

    def parts(self, case: Case) -> list[float]:
        return [self.number]

    def leaves(self) -> Iterator[Metric]:
        yield from ()

    def spelled(self, number: NumberFormat) -> str:
        return number(self.number)


class _Combined(Metric):
    def __init__(self, left: Metric | float, symbol: str, right: Metric | float) -> None:
        self.left = left if isinstance(left, Metric) else _Constant(left)
        self.right = right if isinstance(right, Metric) else _Constant(right)
        self.symbol = symbol
        if symbol == "/" and isinstance(self.right, _Constant) and self.right.number == 0:
            raise ValueError(f"{self} divides by zero.")

    def _apply(self, left: float, right: float) -> float:
        with np.errstate(all="ignore"):
            return float(_OPERATORS[self.symbol](np.float64(left), right))

    def parts(self, case: Case) -> list[float]:
        return [self._apply(self.left.value(case), self.right.value(case))]

    def finite_value(self, case: Case) -> float:
        return self._apply(self.left.finite_value(case), self.right.finite_value(case))

    def stand_in(self, case: Case) -> float:
        return self._apply(self.left.stand_in(case), self.right.stand_in(case))

    def leaves(self) -> Iterator[Metric]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def terms(self) -> Iterator[tuple[float, Metric]]:
        if self.symbol in ("+", "-"):
            yield from self.left.terms()
            for weight, term in self.right.terms():
                yield self._apply(0, weight), term
        elif self.symbol == "*" and isinstance(self.left, _Constant):
            for weight, term in self.right.terms():
                yield self._apply(weight, self.left.number), term
        elif self.symbol in ("*", "/") and isinstance(self.right, _Constant):
            for weight, term in self.left.terms():
                yield self._apply(weight, self.right.number), term
        else:
            yield 1.0, self

    def spelled(self, number: NumberFormat) -> str:
        def operand(metric: Metric, unbracketed: set[str]) -> str:
            if isinstance(metric, _Combined) and metric.symbol not in unbracketed:
                return f"({metric.spelled(number)})"
            return metric.spelled(number)

        on_the_left, on_the_right = _UNBRACKETED[self.symbol]
        left = operand(self.left, on_the_left)
        right = operand(self.right, on_the_right)
        return f"{left} {self.symbol} {right}"


@dataclass(frozen=True, eq=False)
class Spec:
    """A limit on a metric, written as in `Ms() <= 1.6`.

    Attributes:
        origin: Why it is there, if the user did not ask for it.
    """

    metric: Metric
    relation: str
    limit: float
    origin: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "limit", real_number(f"The limit on {self.metric}", self.limit))

    @property
    def sign(self) -> int:
        """1 for an upper limit and -1 for a lower one."""
        return 1 if self.relation.startswith("<") else -1

    @property
    def text(self) -> str:
        """The spec in the syntax of `parse`, with every digit."""
        return f"{self.metric.text} {self.relation} {format_exact(self.limit)}"

    @property
    def key(self) -> str:
        """Its name in a store. This is part of the file format, which `repr` is not."""
        return f"{self.metric.key} {self.relation} {_for_keys(self.limit)}"

    def is_like(self, other: Spec) -> bool:
        """Whether both limit the same metric from the same side."""
        return self.sign == other.sign and self.metric.text == other.metric.text

    def holds(self, value: float) -> bool:
        excess = self.sign * (value - self.limit)
        return excess <= 0 if self.relation.endswith("=") else excess < 0

    def excesses(self, case: Case, margin: float = 0.0) -> list[float]:
        """Constraints that are met at <= 0. With a margin, they are the metric's stand-ins."""
        if margin:
            excesses = self.metric.stand_in_excesses(case, self.limit, self.sign, margin)
        else:
            excesses = self.metric.excesses(case, self.limit, self.sign)
        excesses = [_compressed(excess) for excess in excesses]
        if 0 in excesses and not self.holds(self.metric.value(case)):
            return [excess or _LEAST_MISS for excess in excesses]
        return excesses

    def excess_of(self, value: float) -> float:
        """The constraint for a value that was read off and not computed. NaN stays NaN."""
        if math.isnan(value):
            return math.nan
        excess = _compressed(relative_excess(value, self.limit, self.sign))
        return excess if self.holds(value) else max(excess, _LEAST_MISS)

    def __bool__(self) -> bool:
        raise TypeError(
            f"{self} is a spec, not a truth value. List specs one by one, as in "
            "subject_to=[Ms() >= 1.2, Ms() <= 1.6]."
        )

    def __repr__(self) -> str:
        return f"{self.metric} {self.relation} {_for_reading(self.limit)}"


def _compressed(excess: float) -> float:
    return math.asinh(min(max(excess, _LEAST_EXCESS), _MOST_EXCESS))
