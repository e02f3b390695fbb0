"""A frequency response in a table: which column is what, and in which unit. No unit is guessed."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.core.checks import one_of, suggestion
from ctrlopt.files import Table, read_table

from .measurement import Measurement

# The words that mark each role in a column's name. Of two roles, the earlier one counts, so that
# "frequency response, real" is a real part.
_ROLES = {
    "coherence": ("coherence", "coh", "gamma2", "γ2", "kohärenz"),
    "real": ("real", "re", "realteil"),
    "imag": ("imag", "im", "imaginary", "imaginärteil"),
    "phase": ("phase", "angle", "arg", "phi", "ph", "φ"),
    "gain": ("gain", "magnitude", "mag", "amplitude", "amp", "abs", "modulus", "betrag", "db"),
    "frequency": ("frequency", "freq", "f", "omega", "w", "ω", "frequenz", "hz", "khz", "rad/s"),
}
# For each role that needs a unit, the spellings of each.
_UNITS = {
    "frequency": {"hz": "hz", "hertz": "hz", "khz": "khz", "rad/s": "rad/s"},
    "gain": {"db": "db", "linear": "linear", "lin": "linear", "abs": "linear"},
    "phase": dict.fromkeys(("deg", "degree", "degrees", "°", "grad"), "deg")
    | dict.fromkeys(("rad", "radian", "radians"), "rad"),
}
_CHOICES = {"frequency": ("Hz", "rad/s"), "gain": ("dB", "linear"), "phase": ("deg", "rad")}
_RADIANS_PER_SECOND = {"hz": math.tau, "khz": 1000 * math.tau, "rad/s": 1.0}
_WORD = re.compile(r"rad/s|°|[^\W\d_]+2?")
_RAD_PER_SECOND = re.compile(
    r"(?<![a-z])rad(?:ians?)?(?:\s*/\s*|[_ ]?per[_ ]?|[_ ]?)s(?:ec(?:ond)?)?(?![a-z])"
)
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_PAIRS = (("real", "imag"), ("gain", "phase"))
# A phase in degrees wraps by 360, give or take its own step of up to this.
_USUAL_STEP = 40
_SKIPPED = ("", "-")


@dataclass(frozen=True, kw_only=True)
class ResponseFormat:
    """How to read a table whose header does not say. `MeasuredPlant` explains each option."""

    columns: Sequence[str] | None = None
    frequency_unit: str | None = None
    gain_unit: str | None = None
    phase_unit: str | None = None
    sheet: str | int | None = None


def open_table(source: Any, sheet: str | int | None = None) -> Table:
    names = [word for words in _ROLES.values() for word in words]
    return read_table(source, names, "The response", sheet=sheet)


def is_response(table: Table) -> bool:
    """Whether its header names a frequency and both parts of a complex number, and no time."""
    if table.find("t", "time", "timestamp") is not None:
        return False
    roles = {_role_of(words) for words in _words_by_column(table)}
    return "frequency" in roles and any(roles.issuperset(pair) for pair in _PAIRS)


def read_measurement(source: Any, layout: ResponseFormat, averages: int | None) -> Measurement:
    """The response in a text file, a workbook, a DataFrame or a mapping of columns."""
    reader = _ResponseReader(open_table(source, layout.sheet), layout)
    unit = reader.unit("frequency")
    omega = reader.values("frequency") * _RADIANS_PER_SECOND[unit]
    notes = tuple(reader.table.notes)
    found = Measurement(omega, reader.response(), np.zeros(len(omega)), 0.0, unit != "rad/s", notes)
    if "coherence" in reader.columns:
        return found.with_coherence(reader.values("coherence"), averages)
    return found


class _ResponseReader:
    def __init__(self, table: Table, layout: ResponseFormat) -> None:
        self.table = table
        self._layout = layout
        self._words = _words_by_column(table)
        roles = list(map(_role_of, self._words))
        if layout.columns is not None:
            roles = _given_roles(layout.columns, table)
        self.columns = self._by_role(roles)

    def values(self, role: str) -> np.ndarray:
        column = self.columns[role]
        values = self.table.column(column)
        if np.isnan(values).all():
            raise ValueError(f"{self.table.label} has no values of {self.table.names[column]!r}.")
        return values

    def response(self) -> np.ndarray:
        if self.columns.keys() >= {"real", "imag"}:
            return self.values("real") + 1j * self.values("imag")
        gain = self.values("gain")
        if self.unit("gain") == "db":
            with np.errstate(over="ignore"):
                gain = 10 ** (gain / 20)
        elif np.any(gain < 0):
            raise ValueError(
                f"{self.table.place(int(np.argmax(gain < 0)))}: the gain is negative, which a "
                "linear one never is. Is it in dB?"
            )
        phase = self.values("phase")
        if self.unit("phase") == "deg":
            return gain * np.exp(1j * np.radians(phase))
        if np.any(np.abs(np.abs(np.diff(phase)) - 360) < _USUAL_STEP):
            raise ValueError(
                f"{self.table.label}: the phase is said to be in rad, but it leaps by 360. "
                "Is it in degrees?"
            )
        return gain * np.exp(1j * phase)

    def unit(self, role: str) -> str:
        """The one that the header or the user states. They must not differ."""
        spellings = _UNITS[role]
        column = self.columns[role]
        stated = {spellings[word] for word in self._words[column] if word in spellings}
        if role == "gain" and not stated and "/" in self.table.units[column]:  # As in m/N.
            stated = {"linear"}
        if stated == {"db", "linear"}:  # As in "abs [dB]".
            stated = {"db"}
        if (given := getattr(self._layout, f"{role}_unit")) is not None:
            stated.add(one_of(f"{role}_unit", given, spellings))
        if len(stated) == 1:
            return stated.pop()
        name = self.table.names[column]
        if stated:
            raise ValueError(
                f"{self.table.label}: {name!r} is said to be in {' and in '.join(sorted(stated))}."
            )
        first, second = _CHOICES[role]
        raise ValueError(
            f"{self.table.label} does not say whether {name!r} is in {first} or {second}. Name the "
            f'column "{role} [{first}]" or "{role} [{second}]", or give {role}_unit.'
        )

    def _by_role(self, roles: list[str | None]) -> Mapping[str, int]:
        pair = next((pair for pair in _PAIRS if set(pair) <= set(roles)), None)
        fix = 'Give each column\'s role, as in columns=["frequency", "gain", "phase"].'
        if pair is None or "frequency" not in roles:
            what = "for the frequency" if pair else "for real and imaginary part, or gain and phase"
            if not self.table.has_header:
                raise ValueError(f"{self.table.label} has no header. {fix}")
            raise self.table.lacks(what, fix)
        used = [role for role in ("frequency", *pair, "coherence") if role in roles]
        for role in used:
            if roles.count(role) > 1:
                names = [self.table.names[k] for k, each in enumerate(roles) if each == role]
                raise ValueError(
                    f"{self.table.label} has several columns for the {role}: {names}. {fix} "
                    'A "-" skips one.'
                )
        return {role: roles.index(role) for role in used}


def _words_by_column(table: Table) -> list[list[str]]:
    """The words of each name and unit: ["mag", "db"] for "MagDB", "mag_db" or "Mag. (dB)"."""
    found = []
    for name, unit in zip(table.names, table.units, strict=True):
        text = unicodedata.normalize("NFKC", f"{name} {unit}".replace("º", "°"))
        text = _CAMEL_CASE.sub(" ", text.replace("dB", " db ").replace("kHz", " khz ")).casefold()
        found.append(_WORD.findall(_RAD_PER_SECOND.sub(" rad/s ", text)))
    return found


def _role_of(words: list[str]) -> str | None:
    # The "re" of "dB re 1 m/N" names a reference.
    meant = [word for word in words if not (word == "re" and "db" in words)]
    return next((role for role, marks in _ROLES.items() if set(marks) & set(meant)), None)


def _given_roles(columns: Sequence[str], table: Table) -> list[str | None]:
    names = columns.split(",") if isinstance(columns, str) else columns
    roles = [str(name).strip().lower() for name in names]
    if len(roles) > len(table.names):
        raise ValueError(f"{table.label} has {len(table.names)} columns; got {len(roles)} roles.")
    for role in roles:
        if role not in (*_ROLES, *_SKIPPED):
            raise ValueError(f"A column has no role {role!r}. {suggestion(role, _ROLES)}")
    return [None if role in _SKIPPED else role for role in roles]
