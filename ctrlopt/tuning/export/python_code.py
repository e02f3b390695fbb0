"""A routine as Python, to read and to replay."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from types import CodeType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.formatting import format_exact, format_number

from .actuator import WANTED
from .routine import LOAD, MEASUREMENT, OUTPUT, SETPOINT, Routine, Statement, with_names

# Enough for the printed equations to replay a simulation, without showing rounding noise.
_DIGITS = 12
_LETTERS = {SETPOINT: "r", MEASUREMENT: "y", OUTPUT: "u", WANTED: "v", "error": "e", LOAD: LOAD}


def python_code(routine: Routine, dt: float) -> str:
    """Two blocks of assignments: one to run once, and one for each sample."""
    once, each_sample = _blocks(routine, lambda value: format_number(value, _DIGITS))
    ports = routine.setpoints, routine.measurements, routine.results
    r, y, _ = (", ".join(map(_short, names)) for names in ports)
    _, y0, u0 = (", ".join(map(_at_first, names)) for names in ports)
    if routine.loads:
        y, y0 = f"{y} and the measured {LOAD}", f"{y0}, {_at_first(LOAD)}"
    return "\n".join(
        [
            f"# Once, at rest with measurement {y0} and output {u0}:",
            *once,
            f"# Every {dt:g} units of time, with set-point {r} and measurement {y}:",
            *each_sample,
        ]
    )


class ExactCode(NamedTuple):
    """The text of those two blocks, with every digit."""

    once: str
    each_sample: str

    @classmethod
    def of(cls, routine: Routine) -> ExactCode:
        return cls(*map("\n".join, _blocks(routine, format_exact)))

    def compiled(self) -> list[CodeType]:
        return [compile(block, "<controller>", "exec") for block in self]


def replayed(routine: Routine, r: ArrayLike, y: ArrayLike, y0: float, u0: float) -> np.ndarray:
    """A single loop's output at each sample, from running that code with exact numbers."""
    once, each_sample = ExactCode.of(routine).compiled()
    variables: dict[str, float] = {"y0": y0, "u0": u0}
    exec(once, variables)
    outputs = []
    for variables["r"], variables["y"] in np.column_stack(np.broadcast_arrays(r, y)).tolist():
        exec(each_sample, variables)
        outputs.append(variables["u"])
    return np.array(outputs, dtype=float)


def _short(variable: str) -> str:
    """As in "inner_y" for "inner_measurement"."""
    return re.sub("|".join(_LETTERS), lambda word: _LETTERS[word[0]], variable)


def _at_first(port: str) -> str:
    """As in "y0" for "measurement", and "y0_1" for "measurement_1"."""
    return re.sub("|".join(_LETTERS), lambda word: _LETTERS[word[0]] + "0", port)


def _blocks(routine: Routine, number: Callable[[float], str]) -> tuple[list[str], list[str]]:
    names = {name: number(each.value) for name, each in routine.constants.items()}
    variables = routine.inputs + [each.target for each in routine.step]
    names |= {variable: _short(variable) for variable in variables}
    first = [f"{_short(port)} = {_at_first(port)}" for port in routine.results]
    for port, measured in routine.tracked.items():
        first.append(f"{_at_first(port)} = {_at_first(measured)}  # Or the present set-point")
    at_first = names | {port: _at_first(port) for port in routine.inputs}
    once = first + _lines(routine.start, at_first)
    oldest = {line: f"{line}[{line}_index]" for line in routine.lines}
    each_sample = _lines(routine.step, names | oldest)
    for line, length in routine.lines.items():
        once += [f"{line} = [{line}] * {length}", f"{line}_index = 0"]
        each_sample.append(f"{line}_index = ({line}_index + 1) % {length}")
    return once, each_sample


def _lines(statements: Iterable[Statement], names: dict[str, str]) -> list[str]:
    lines = []
    for each in statements:
        line = with_names(f"{each.target} = {each.expression}", names)
        if each.condition:
            line = f"if {with_names(each.condition, names)}: {line}"
        line = line.replace("+ -", "- ").replace("- -", "+ ")
        lines.append(f"{line}  # {each.note}" if each.note else line)
    return lines
