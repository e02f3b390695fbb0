"""A PID whose coefficients follow a signal, as one routine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from .difference import DifferenceEquation
from .routine import MEASUREMENT, SETPOINT, Routine, Statement, sum_of

# The fields of a `DifferenceEquation` that depend on the gains. Each has a value of its own in the
# template, which keeps its term there and shows which constant it has become.
_FIELDS = ("kp", "now", "integral", "unwind", "derivative", "decay")
_MARKS = {name: 1e-200 * count for count, name in enumerate(_FIELDS, 1)}


def interpolated(
    levels: Sequence[float], equations: Sequence[DifferenceEquation], level: float
) -> DifferenceEquation:
    """The equation with the coefficients that `scheduled_routine` has at this level."""
    values = {
        name: float(np.interp(level, levels, [getattr(each, name) for each in equations]))
        for name in _MARKS
    }
    return _with(equations[0], values)


def _with(equation: DifferenceEquation, values: Mapping[str, Any]) -> DifferenceEquation:
    return replace(equation, **values)


def scheduled_routine(
    levels: Sequence[float], equations: Sequence[DifferenceEquation], signal: str
) -> Routine:
    """Each coefficient runs in lines through its values at these rising levels, and is flat beyond.

    Args:
        signal: `MEASUREMENT` or `SETPOINT`.
    """
    tables = {name: [getattr(each, name) for each in equations] for name in _MARKS}
    marks = {name: mark for name, mark in _MARKS.items() if any(tables[name]) or name == "kp"}
    template = _with(equations[0], marks)
    routine = template.routine()
    fields = {mark: name for name, mark in marks.items()}
    varying = {name: each for name, each in routine.constants.items() if each.value in fields}

    routine = routine.prefixed("", **{name: name.lower() for name in varying})
    lookup = _spans(routine, levels, signal)
    for name, (mark, meaning) in varying.items():
        del routine.constants[name.lower()]
        lookup.append(_line(routine, name, meaning, levels, tables[fields[mark]]))
    routine.start[:0] = lookup
    routine.outputs[:0] = [*lookup, _without_a_bump(routine, template)]
    return routine.pruned().pruned()  # The first may leave a span that nothing reads.


def _spans(routine: Routine, levels: Sequence[float], signal: str) -> list[Statement]:
    """How far the signal has gone along each stretch between two levels."""
    names = [
        routine.constant(f"LEVEL_{i}", each, f"of the {signal}") for i, each in enumerate(levels)
    ]
    return [
        Statement(
            f"span_{i}", f"min(max({signal}, {low}), {high}) - {low}", "" if i else "Schedule"
        )
        for i, (low, high) in enumerate(pairwise(names))
    ]


def _line(
    routine: Routine, name: str, meaning: str, levels: Sequence[float], values: Sequence[float]
) -> Statement:
    terms = [routine.constant(f"{name}_0", values[0], f"{meaning}, up to LEVEL_0")]
    for i, slope in enumerate((np.diff(values) / np.diff(levels)).tolist()):
        terms.append(routine.times(f"{name}_SLOPE_{i}", slope, f"span_{i}"))
    return Statement(name.lower(), sum_of(terms))


def _without_a_bump(routine: Routine, equation: DifferenceEquation) -> Statement:
    """The integral takes up what a new kp would add to the last output.

    The other terms need no such care, since their gains multiply changes only.
    """
    weighted = routine.times("WEIGHT_B", equation.b, SETPOINT, "of the set-point")
    remembered = [
        Statement("last_kp", "kp"),
        Statement("p_last_input", f"{weighted} - {MEASUREMENT}" if weighted else f"-{MEASUREMENT}"),
    ]
    routine.states["last_kp"] = "kp in the last sample"
    routine.states["p_last_input"] = "what it was multiplied by"
    routine.start += remembered
    routine.updates += remembered
    note = "No bump from a change of kp"
    if equation.velocity:
        return Statement("last_terms", "last_terms + (kp - last_kp) * p_last_input", note)
    return Statement("i_term", "(last_kp - kp) * p_last_input", note, base="i_term")
