"""What the C and the structured text share: names, comments, numbers and ports."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_exact

from .routine import BIAS, Routine

SIGNATURE = "Written by ctrlopt."
_ON_THE_BIAS = (
    "A bumpless transfer sets the bias. Without integral action an error at that moment then "
    "lasts, so make the transfer with the set-point at the measurement."
)
# C99 promises that 31 characters of an external name count, and a suffix needs room.
_LONGEST_NAME = 24
_DEFAULT_NAME = "controller"
LINE_WIDTH = 92
_COMMENT_WIDTH = 84
# Between two such characters a comment, a trigraph or a pragma could begin or end.
_DANGEROUS_GAP = re.compile(r"(?<=[(/*?])(?=[*/?])|(?<=\*)(?=\))")
_BETWEEN_ARGUMENTS = re.compile(r"(?<=,) ")
_BETWEEN_TERMS = re.compile(r" (?=\+ |&& |AND |return)")
_INDEX = re.compile(r"_\d+$")


class Port(NamedTuple):
    """An argument or a result: one variable of a routine, or an array of them."""

    name: str
    variables: list[str]

    @property
    def is_array(self) -> bool:
        return len(self.variables) > 1

    def elements(self, prefix: str = "") -> dict[str, str]:
        """How code reads each variable, if the port's name has this prefix."""
        if not self.is_array:
            return {self.variables[0]: prefix + self.name}
        return {each: f"{prefix}{self.name}[{i}]" for i, each in enumerate(self.variables)}


@dataclass(frozen=True)
class Listing:
    """A routine that is to be written out.

    Attributes:
        name, remarks: Any text. It reaches the code only through `identifier` and `comment`.
        is_single: Whether the arithmetic has single precision.
    """

    routine: Routine
    dt: float
    computing_delay: float
    name: str
    remarks: list[str]
    is_single: bool

    @cached_property
    def identifier(self) -> str:
        """ASCII letters, digits and single underscores, with a letter first.

        A language adds a prefix or a suffix, so that it is never a keyword.
        """
        letters = unicodedata.normalize("NFKD", self.name.replace("ß", "ss"))
        plain = "".join(each for each in letters if not unicodedata.combining(each))
        words = re.findall("[A-Za-z0-9]+", plain)
        if not words or words[0][0].isdigit():
            words.insert(0, _DEFAULT_NAME)
        return "_".join(words)[:_LONGEST_NAME].rstrip("_")

    @property
    def inputs(self) -> list[Port]:
        routine = self.routine
        return _ports(routine.setpoints) + _ports(routine.measurements) + _ports(routine.loads)

    @property
    def result(self) -> Port:
        (port,) = _ports(self.routine.results)
        return port

    def heading(self) -> list[str]:
        """The lines that say what the code is, and what its verdict rests on."""
        timing = (
            f"It was checked with a sample every {format_exact(self.dt)}, in the time unit of the "
            f"model, and a delay of {format_exact(self.computing_delay)} from measurement to "
            "output. Its constants hold for that sample time alone. Signals are in the model's "
            "units."
        )
        has_bias = any(meaning == BIAS for meaning in self.routine.states.values())
        bias = ["", _ON_THE_BIAS] if has_bias else []
        title = f"{self.name or self.identifier}:"
        return comment([title, *self.remarks, "", timing, *bias, "", SIGNATURE])

    def number(self, value: float) -> str:
        """The shortest text that gives it back, with a decimal point."""
        if self.is_single and abs(value) > np.finfo(np.float32).max:
            raise ValueError(f'{value:g} is too large for a float. Use precision="double".')
        digits, _, exponent = str(np.float32(value) if self.is_single else value).partition("e")
        digits += "" if "." in digits else ".0"
        return f"{digits}E{int(exponent)}" if exponent else digits


def comment(paragraphs: Iterable[str]) -> list[str]:
    """Lines of printable ASCII that no comment of either language can end on."""
    lines = []
    for paragraph in paragraphs:
        text = " ".join(paragraph.split())
        text = re.sub(r"[^ -~]|[\\{}]", _code_point, text.replace("°", " deg"))
        lines += wrap(_DANGEROUS_GAP.sub(" ", text), _COMMENT_WIDTH) or [""]
    return lines


def aligned(rows: Mapping[str, str], opening: str, closing: str) -> list[str]:
    """Each declaration with its meaning, if it has one, in a column of comments."""
    width = max((len(row) for row, meaning in rows.items() if meaning), default=0)
    return [
        f"{row:{width}}  {opening} {meaning} {closing}" if meaning else row
        for row, meaning in rows.items()
    ]


def broken(statement: str) -> list[str]:
    """Its lines, with no break inside an argument or a product."""
    lines, *terms = (_BETWEEN_ARGUMENTS if "," in statement else _BETWEEN_TERMS).split(statement)
    for term in terms:
        fits = len(lines.rpartition("\n")[2]) + len(term) < LINE_WIDTH
        lines += (" " if fits else "\n    ") + term
    return lines.split("\n")


def indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]


def _code_point(character: re.Match[str]) -> str:
    return f"<U+{ord(character[0]):04X}>"


def _ports(variables: list[str]) -> list[Port]:
    """Variables that differ by a number make an array."""
    if len(variables) > 1 and all(map(_INDEX.search, variables)):
        return [Port(_INDEX.sub("", variables[0]), variables)]
    return [Port(name, [name]) for name in variables]
