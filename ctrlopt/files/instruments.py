"""The headers of oscilloscopes, LabVIEW and Arduino, which the look of a row would not reveal.

Keysight                Rigol                           LabVIEW (.lvm)
x-axis,1,2              X,CH1,Start,Increment           Delta_X  0.01  0.01
second,Volt,Volt        Sequence,Volt,-1e-3,2e-6        ***End_of_Header***
-1e-3,0.02,0.01         0,0.02                          X_Value  Valve  Flow  Comment
"""

import math
import re
from collections.abc import Sequence

from .numbers import number
from .rows import first_separator

_SCOPE_UNITS = re.compile(r"(second|sequence|counter)[,;\t] ?(volt|value|amp)", re.IGNORECASE)
_LABVIEW_TITLE = "LabVIEW Measurement"
_LABVIEW_HEADER = "X_Value"
_LABVIEW_PERIOD = re.compile(r"^Delta_X[\t,](\d+(?:[.,]\d+)?(?:E[-+]?\d+)?)", re.MULTILINE)
# No line of this header starts with a digit or a separator, as the rows of data do.
_LABVIEW_SEGMENT = re.compile(r"\nChannels[\t,].*(?:\n[A-Z*].*)*")
# Arduino's serial monitor puts "10:05:07.123 -> " before each line.
_SERIAL_STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d{3}) -> ", re.MULTILINE)
# Sketches print lines such as "SP:50,PV:23.4" and "Temp: 23.4 C, PWM: 80", or JSON objects. A word
# after a number is its unit, unless it is the next label.
_SERIAL_GAP = r"[,;|\t }]"
_SERIAL_FIELD = re.compile(
    rf"""
    \{{? "? ([^\W\d]\w*) "? \ ? [:=] \ ?               # The label.
    -?[\d.]+
    (?: \ ? ( (?:[%°]|[^\W\d]) [\w/]*+ ) (?!\ ?[:=]) )?  # The unit.
    (?: {_SERIAL_GAP}+ | $ )
    """,
    re.VERBOSE,
)
# A line this far into the text is past any greeting.
_SERIAL_PROBE = 2_000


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


def as_plain_table(text: str) -> tuple[str, list[str]]:
    """The text without what stands between its values, and any names that stood on each line."""
    if text.startswith(_LABVIEW_TITLE):
        return _without_segment_headers(text), []
    lines = text[:_SERIAL_PROBE].split("\n")
    line = lines[max(len(lines) - 3, 0)]  # The last may be cut off, and the one before a farewell.
    fields = _SERIAL_STAMP.sub("", line)
    is_stamped = fields != line
    labels = _SERIAL_FIELD.findall(fields)
    if len(labels) < 2 or _SERIAL_FIELD.sub("", fields):
        separator = first_separator(fields)
        return (_SERIAL_STAMP.sub(rf"\1{separator}", text) if is_stamped else text), []
    text, names = _without_labels(text, labels)
    return (_SERIAL_STAMP.sub(r"\1,", text), ["clock", *names]) if is_stamped else (text, names)


def _without_labels(text: str, labels: list[tuple[str, str]]) -> tuple[str, list[str]]:
    """The values alone, and the columns' names. Each label is a name with its unit or ""."""
    fields = [rf'\{{?"?{name}"? ?[:=] ?([^\s,;|}}]+?) ?{unit}' for name, unit in labels]
    line = f"{_SERIAL_GAP}+".join(fields) + f"{_SERIAL_GAP}*$"
    text = re.sub(line, lambda found: ",".join(found.groups()), text, flags=re.MULTILINE)
    return text, [f"{name} [{unit}]" if unit else name for name, unit in labels]


def _without_segment_headers(text: str) -> str:
    """LabVIEW may repeat its header for each block of samples. Empty lines take its place."""
    first = _LABVIEW_SEGMENT.search(text)
    if first is None:
        return text
    body = _LABVIEW_SEGMENT.sub(lambda found: "\n" * found[0].count("\n"), text[first.end() :])
    return text[: first.end()] + body
