"""A sampled controller as a list of assignments: the one description behind all generated code.

An expression holds names, + - *, brackets, `min`, `max` and 0. That is the same text in Python, C
and structured text, so a language only renames things and supplies the punctuation.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

# The ports of a single loop.
SETPOINT = "setpoint"
MEASUREMENT = "measurement"
OUTPUT = "output"
LOAD = "load"
# The meaning of a state that is set at the start, and never moves.
BIAS = "the bias"

_NAME = re.compile(r"[A-Za-z]\w*")
_WORD = re.compile(r"\w+")
_INNERMOST = re.compile(r"\([^()]*\)")
_PHASES = ("start", "outputs", "changes", "updates")

Renaming = Callable[[str], str]


class Statement(NamedTuple):
    """target = value, if the condition holds or there is none.

    Attributes:
        base: A variable that the value is added to, for so many samples that rounding can matter.
    """

    target: str
    value: str
    note: str = ""
    condition: str = ""
    base: str = ""

    @property
    def expression(self) -> str:
        return sum_of([self.base, self.value])

    def renamed(self, rename: Renaming) -> Statement:
        return Statement(
            rename(self.target),
            with_names(self.value, rename),
            self.note,
            with_names(self.condition, rename),
            with_names(self.base, rename),
        )


class Coefficient(NamedTuple):
    value: float
    meaning: str = ""


@dataclass
class Routine:
    """What a controller does at its start and in each sample.

    Attributes:
        constants: By names in capitals.
        states: What each variable means that lasts from one sample to the next. A routine's
            `results`, which drive the plant, are among them.
        start: Sets the states so that the next sample gives the results that are there now.
        outputs, changes, updates: A sample, in three phases: the results, by how much the states
            are to change, and the new states. A cascade adds its anti-windup to the second.
        loads: The measured loads, which are inputs too.
        lines: The states that are delay lines, with their lengths in samples. In a sample, such a
            name is the line's oldest value, which an update replaces. The start fills all of it.
    """

    setpoints: list[str] = field(default_factory=lambda: [SETPOINT])
    measurements: list[str] = field(default_factory=lambda: [MEASUREMENT])
    results: list[str] = field(default_factory=lambda: [OUTPUT])
    constants: dict[str, Coefficient] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)
    start: list[Statement] = field(default_factory=list)
    outputs: list[Statement] = field(default_factory=list)
    changes: list[Statement] = field(default_factory=list)
    updates: list[Statement] = field(default_factory=list)
    loads: list[str] = field(default_factory=list)
    lines: dict[str, int] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        return self.setpoints + self.measurements + self.loads

    @property
    def step(self) -> list[Statement]:
        return self.outputs + self.changes + self.updates

    @property
    def tracked(self) -> dict[str, str]:
        """The measurement that each set-point is for. A cascade's is the last."""
        alike = {name: name.replace(SETPOINT, MEASUREMENT) for name in self.setpoints}
        last = self.measurements[-1]
        return {name: own if own in self.measurements else last for name, own in alike.items()}

    def temporaries(self, statements: Iterable[Statement]) -> list[str]:
        """The variables that these statements set, and that do not outlast them."""
        targets = dict.fromkeys(statement.target for statement in statements)
        return [name for name in targets if name not in self.states]

    def constant(self, name: str, value: float, meaning: str = "") -> str:
        self.constants[name] = Coefficient(float(value), meaning)
        return name

    def times(self, name: str, value: float, term: str, meaning: str = "") -> str:
        """A term with a named factor: nothing if that is 0, and the term alone if it is 1."""
        if not value or not term:
            return ""
        if value == 1:
            return bracketed(term)
        return f"{self.constant(name, value, meaning)} * {bracketed(term)}"

    def prefixed(self, prefix: str, **ports: str) -> Routine:
        """A copy for use beside others. Each name gets the prefix, or else the name given here."""

        def rename(name: str) -> str:
            return ports.get(name) or (prefix.upper() if name.isupper() else prefix) + name

        return Routine(
            [rename(name) for name in self.setpoints],
            [rename(name) for name in self.measurements],
            [rename(name) for name in self.results],
            {rename(name): each for name, each in self.constants.items()},
            {rename(name): meaning for name, meaning in self.states.items()},
            **{phase: [each.renamed(rename) for each in getattr(self, phase)] for phase in _PHASES},
            loads=[rename(name) for name in self.loads],
            lines={rename(name): length for name, length in self.lines.items()},
        )

    def substituted(self, old: str, new: str) -> Routine:
        """A copy that assigns the new value wherever this one assigns the old."""

        def changed(statements: list[Statement]) -> list[Statement]:
            return [each._replace(value=new) if each.value == old else each for each in statements]

        return replace(self, start=changed(self.start), outputs=changed(self.outputs))

    def pruned(self) -> Routine:
        """A copy without the temporaries and constants that nothing reads, as compilers ask."""

        def needed(statements: list[Statement], among: list[Statement]) -> list[Statement]:
            kept = names_in(among) | self.states.keys()
            return [each for each in statements if each.target in kept]

        start = needed(self.start, self.start)
        outputs = needed(self.outputs, self.step)
        read = names_in(start + outputs + self.changes + self.updates)
        constants = {name: each for name, each in self.constants.items() if name in read}
        return replace(self, constants=constants, start=start, outputs=outputs)

    def compensated(self) -> Routine:
        """A copy whose long sums carry their rounding error along, as in Kahan's summation.

        In single precision an integral would otherwise stall once its change is 1e-7 of it.
        """
        carries = {f"{each.base}_carry": each.base for each in self.step if each.base}
        return replace(
            self,
            states=self.states | dict.fromkeys(carries, "what rounding has left out"),
            start=self.start + [Statement(name, "0") for name in carries],
            outputs=_with_carries(self.outputs),
            updates=_with_carries(self.updates),
        )


def joined(
    parts: Sequence[Routine], setpoints: list[str], measurements: list[str], results: list[str]
) -> Routine:
    """Routines that run one after the other, with these ports."""
    whole = Routine(setpoints, measurements, results)
    for part in parts:
        whole.constants |= part.constants
        whole.states |= part.states
        whole.lines |= part.lines
        for phase in _PHASES:
            getattr(whole, phase).extend(getattr(part, phase))
    return whole


def with_names(expression: str, rename: Renaming | Mapping[str, str]) -> str:
    """The expression with other names. Only a mapping may also change `min`, `max` and 0."""
    if isinstance(rename, Mapping):
        return _WORD.sub(lambda name: rename.get(name[0], name[0]), expression)
    return _NAME.sub(
        lambda name: name[0] if name[0] in ("min", "max") else rename(name[0]), expression
    )


def names_in(statements: Iterable[Statement]) -> set[str]:
    """Those that are read."""
    return {
        name for each in statements for name in _NAME.findall(f"{each.expression} {each.condition}")
    }


def sum_of(terms: Iterable[str]) -> str:
    """Of the terms that are not empty."""
    return " + ".join(filter(None, terms)) or "0"


def bracketed(term: str) -> str:
    """The term, ready to be a factor or to be subtracted."""
    outside = term
    while (shorter := _INNERMOST.sub("", outside)) != outside:
        outside = shorter
    return f"({term})" if "+" in outside or "-" in outside else term


def _with_carries(statements: list[Statement]) -> list[Statement]:
    written = []
    for each in statements:
        if not each.base:
            written.append(each)
            continue
        carry = f"{each.base}_carry"
        total = f"{each.base}_sum"
        written += [
            Statement(carry, f"{carry} + {bracketed(each.value)}", each.note),
            Statement(total, f"{each.base} + {carry}"),
            Statement(carry, f"{carry} - ({total} - {each.base})"),
            Statement(each.target, total),
        ]
    return written
