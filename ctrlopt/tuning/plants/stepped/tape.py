"""A Python function of numbers as a `Tape`, which a kernel runs without compiling anything.

The function is called on objects that record what is done to them. Where it branches on one, as
`if`, `min` and `np.clip` do, it is called again for the other branch, and the tape selects.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from functools import partialmethod
from typing import Any

import numpy as np

from . import kernels as op
from .kernels import Tape

# A function with more ways through it than this, such as one that iterates, is left to Python.
_MOST_PATHS = 1000
_MOST_BRANCHES = 100

Function = Callable[[Sequence[Any]], Iterable[Any]]


def taped(function: Function, arguments: int) -> Tape | None:
    """None if it does what cannot be recorded, such as calling `math.sqrt` or `np.interp`."""
    tracer = _Tracer(arguments)
    try:
        results = tracer.explore(function, {})
    except Exception:  # It was never promised to work. Calls on numbers will show real faults.
        return None
    code = np.array(tracer.code, dtype=np.int32).reshape(-1, 5)
    return Tape(code, np.array(tracer.registers), np.array(results, dtype=np.int32))


def values_of(tape: Tape, arguments: np.ndarray) -> np.ndarray:
    registers = tape.registers.copy()
    registers[: len(arguments)] = arguments
    op.execute(tape.code, registers)
    return registers[tape.results]


def least(a: Any, b: Any) -> Any:
    """`min` without a branch."""
    return _unbranched(op.MINIMUM, a, b) if _is_traced(a, b) else min(a, b)


def greatest(a: Any, b: Any) -> Any:
    """`max` without a branch."""
    return _unbranched(op.MAXIMUM, a, b) if _is_traced(a, b) else max(a, b)


def _is_traced(*values: Any) -> bool:
    return any(isinstance(value, _Traced) for value in values)


def _unbranched(kind: int, a: Any, b: Any) -> _Traced:
    return a.binary(kind, b) if isinstance(a, _Traced) else b.reflected(kind, a)


class _Tracer:
    """Collects the operations. The same one on the same operands is recorded once."""

    def __init__(self, arguments: int) -> None:
        self.code: list[tuple[int, ...]] = []
        self.registers = [0.0] * arguments
        self._arguments = [_Traced(self, index) for index in range(arguments)]
        self._known: dict[Any, int] = {}
        self._decisions: dict[int, bool] = {}
        self._paths = 0

    def explore(self, function: Function, forced: dict[int, bool]) -> list[int]:
        """The registers of the results, over all paths that begin with these decisions."""
        self._paths += 1
        if self._paths > _MOST_PATHS:
            raise OverflowError
        self._decisions = dict(forced)
        results = [self.register_of(value) for value in function(self._arguments)]
        path = list(self._decisions.items())
        for depth in reversed(range(len(forced), len(path))):
            condition, _ = path[depth]
            otherwise = self.explore(function, dict(path[:depth]) | {condition: False})
            results = [
                a if a == b else self.operation(op.SELECT, condition, a, b)
                for a, b in zip(results, otherwise, strict=True)
            ]
        return results

    def decide(self, condition: int) -> bool:
        if len(self._decisions) > _MOST_BRANCHES:
            raise OverflowError
        return self._decisions.setdefault(condition, True)

    def has_denied(self, condition: Any) -> bool:
        return self._decisions.get(condition.index) is False

    def register_of(self, value: Any) -> int:
        if isinstance(value, _Traced):
            return value.index
        return self._register(float(value), float(value))

    def operation(self, kind: int, a: int, b: int = 0, c: int = 0) -> int:
        is_new = (kind, a, b, c) not in self._known
        result = self._register((kind, a, b, c), 0.0)
        if is_new:
            self.code.append((kind, result, a, b, c))
        return result

    def _register(self, key: Any, value: float) -> int:
        if key not in self._known:
            self._known[key] = len(self.registers)
            self.registers.append(value)
        return self._known[key]


class _Traced:
    """Stands in for a number. NumPy's functions call the methods that have their names."""

    def __init__(self, tracer: _Tracer, index: int) -> None:
        self._tracer = tracer
        self.index = index

    def unary(self, kind: int) -> _Traced:
        return _Traced(self._tracer, self._tracer.operation(kind, self.index))

    def binary(self, kind: int, other: Any) -> Any:
        return self._combined(kind, self, other)

    def reflected(self, kind: int, other: Any) -> Any:
        return self._combined(kind, other, self)

    def _combined(self, kind: int, *operands: Any) -> Any:
        if not all(isinstance(each, _Traced | numbers.Real | np.bool_) for each in operands):
            return NotImplemented
        tracer = self._tracer
        return _Traced(tracer, tracer.operation(kind, *map(tracer.register_of, operands)))

    __add__ = __radd__ = partialmethod(binary, op.ADD)
    __mul__ = __rmul__ = __and__ = partialmethod(binary, op.MULTIPLY)
    __sub__ = partialmethod(binary, op.SUBTRACT)
    __rsub__ = partialmethod(reflected, op.SUBTRACT)
    __truediv__ = partialmethod(binary, op.DIVIDE)
    __rtruediv__ = partialmethod(reflected, op.DIVIDE)
    __rpow__ = partialmethod(reflected, op.POWER)
    __or__ = partialmethod(binary, op.MAXIMUM)
    __lt__ = partialmethod(binary, op.LESS)
    __gt__ = partialmethod(reflected, op.LESS)
    __le__ = partialmethod(binary, op.AT_MOST)
    __ge__ = partialmethod(reflected, op.AT_MOST)
    __floor__ = partialmethod(unary, op.FLOOR)
    sqrt = partialmethod(unary, op.SQRT)
    exp = partialmethod(unary, op.EXP)
    log = partialmethod(unary, op.LOG)
    sin = partialmethod(unary, op.SIN)
    cos = partialmethod(unary, op.COS)
    tan = partialmethod(unary, op.TAN)
    tanh = partialmethod(unary, op.TANH)
    arctan = partialmethod(unary, op.ARCTAN)

    def __eq__(self, other: object) -> Any:
        # `np.sign` raises on the path on which a number is neither below, above nor at 0.
        if all(map(self._tracer.has_denied, (self < other, self > other))):
            return True
        return self.binary(op.EQUAL, other)

    def __pow__(self, exponent: Any) -> Any:
        is_square = isinstance(exponent, numbers.Real) and exponent == 2
        return self * self if is_square else self.binary(op.POWER, exponent)

    def __mod__(self, other: Any) -> Any:
        return self - other * math.floor(self / other)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return greatest(self, -self)

    def __bool__(self) -> bool:
        return self._tracer.decide(self.index)
