"""The headers of oscilloscopes and of LabVIEW, which the look of their rows would not reveal.

Keysight                Rigol                           LabVIEW (.lvm)
x-axis,1,2              X,CH1,Start,Increment           Delta_X  0.01  0.01
second,Volt,Volt        Sequence,Volt,-1e-3,2e-6        ***End_of_Header***
-1e-3,0.02,0.01         0,0.02                          X_Value  Valve  Flow  Comment
"""

import math
import re
from collections.abc import Sequence

from .numbers import number

_SCOPE_UNITS = re.compile(r"(second|sequence|counter)[,;\t] ?(volt|value|amp)", re.IGNORECASE)
_LABVIEW_TITLE = "LabVIEW Measurement"
_LABVIEW_HEADER = "X_Value"
_LABVIEW_PERIOD = re.compile(r"^Delta_X[\t,](\d+(?:[.,]\d+)?(?:E[-+]?\d+)?)", re.MULTILINE)
# No line of this header starts with a digit or a separator, as the rows of data do.
_LABVIEW_SEGMENT = re.compile(r"\nChannels[\t,].*(?:\n[A-Z*].*)*")


def header_line(lines: Sequence[str]) -> int | None:
    """The line that names the columns, if these are the first lines of an instrument's file."""
    for index, line in enumerate(lines):
        if line.startswith(_LABVIEW_HEADER):
            return index
        if index > 0 and is_scope_units(line) and lines[index - 1].strip():
            return index - 1
    return None


def is_scope_units(line: str) -> bool:
    """Whether this is the row of units below a scope's header."""
    return bool(_SCOPE_UNITS.match(line))


def stated_period(preamble: str, names: Sequence[str], units: Sequence[str]) -> float | None:
    """The sample period in seconds, if the header states it."""
    texts = _LABVIEW_PERIOD.findall(preamble)
    texts += [unit for name, unit in zip(names, units, strict=False) if name == "Increment"]
    try:
        period = number(texts[0].replace(",", "."), ".") if texts else math.nan
    except ValueError:
        return None
    return period if period > 0 else None


def without_segment_headers(text: str) -> str:
    """LabVIEW may repeat its header for each block of samples. Empty lines take its place."""
    first = _LABVIEW_SEGMENT.search(text) if text.startswith(_LABVIEW_TITLE) else None
    if first is None:
        return text
    body = _LABVIEW_SEGMENT.sub(lambda found: "\n" * found[0].count("\n"), text[first.end() :])
    return text[: first.end()] + body
