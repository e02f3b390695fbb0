"""The units in which a real controller takes its gains."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.core.formatting import format_number
from ctrlopt.files.time_units import seconds_per

from .presets import PRESETS, Preset

Values = dict[str, Any]

_SAMPLE = "sample"
_TWO_SPANS = "Give span, or measurement_span and output_span, but not both."
# In each setting's unit: the powers of the gain's unit, the integral's time and the derivative's.
_POWERS = {
    "kp": (1, 0, 0),
    "kc": (1, 0, 0),
    "pb": (-1, 0, 0),
    "ki": (1, -1, 0),
    "ti": (0, 1, 0),
    "repeats": (0, -1, 0),
    "tt": (0, 1, 0),
    "kd": (1, 0, 1),
    "td": (0, 0, 1),
    "tf": (0, 0, 1),
}
NAMES_WITH_UNITS = frozenset(_POWERS)


class UnitSizes(NamedTuple):
    """What a real controller's units of gain, integral time and derivative time are in a model."""

    gain: float = 1.0
    integral_time: float = 1.0
    derivative_time: float = 1.0

    def to_model(self, values: Mapping[str, Any]) -> Values:
        """A value may be a range (low, high), and a name may have a prefix, as in "inner.ti"."""
        return {name: self._scaled(name, value) for name, value in values.items()}

    def from_model(self, values: Mapping[str, Any]) -> Values:
        return UnitSizes(*(1 / size for size in self)).to_model(values)

    def _scaled(self, name: str, value: Any) -> Any:
        if _own_name(name) not in _POWERS:
            return value
        gain, integral, derivative = map(pow, self, _POWERS[_own_name(name)])
        return _each(name, value, lambda number: number * gain * integral * derivative)


@dataclass(frozen=True)
class Units:
    """How a real controller states its gains, as in `design.gains(units=Units(time="min"))`.

    Args:
        preset: A controller whose form and times are known: "logix-pide", "logix-pide-independent"
            or "cmsis-dsp".
        time: That of ti, ki and tt: "ms", "s", "min", "h", or "sample" for per-sample gains. By
            default, the model's.
        derivative_time: That of td, kd and tf, if it is another.
        repeats: Whether the integral is stated as `repeats` per unit of time, which is 1 / ti.
        measurement_span, output_span: The widths of their ranges, in the model's units. With them
            a gain is in per cent of the output per cent of the measurement, and pb is 100 over it.
        model_time: The unit of the plant's times, and of `dt`.
    """

    preset: str | None = None
    _: KW_ONLY
    time: str | None = None
    derivative_time: str | None = None
    repeats: bool = False
    measurement_span: float | None = None
    output_span: float | None = None
    model_time: str = "s"

    def __post_init__(self) -> None:
        if self.known and (self.time or self.derivative_time or self.repeats):
            raise ValueError(f"The preset {self.preset} has its own times. Leave yours out.")
        _seconds("model_time", self.model_time)
        for name, unit in zip(("time", "derivative_time"), self._times, strict=True):
            if unit != _SAMPLE:
                _seconds(name, unit)
        is_in_per_cent = self.known.in_per_cent if self.known else self.has_spans
        for name in ("measurement_span", "output_span") if is_in_per_cent else ():
            if getattr(self, name) is None:
                raise ValueError(
                    f"A gain in per cent needs {name} too: the width of that signal's range, such "
                    "as 100 for 0 to 100 %."
                )
            real_number(name, getattr(self, name), above=0)

    @property
    def known(self) -> Preset | None:
        """What the preset's name stands for."""
        return None if self.preset is None else one_of("preset", self.preset, PRESETS)

    @property
    def has_spans(self) -> bool:
        return self.measurement_span is not None or self.output_span is not None

    @property
    def _times(self) -> tuple[str, str]:
        time = self.known.time if self.known else self.time or self.model_time
        return time, self.derivative_time or time

    def to_model(self, values: Mapping[str, Any], dt: float) -> Values:
        """Values in these units as the model has them, with ti for any repeats."""
        return _inverted(self._sizes(values, dt).to_model(values), "repeats", "ti")

    def from_model(self, values: Mapping[str, Any], dt: float) -> Values:
        stated = self._sizes(values, dt).from_model(values)
        return _inverted(stated, "ti", "repeats") if self.repeats else stated

    def _sizes(self, values: Mapping[str, Any], dt: float) -> UnitSizes:
        names = set(map(_own_name, values))
        if self.has_spans and "span" in names:
            raise ValueError(_TWO_SPANS)
        if _SAMPLE in self._times and not dt and names & _POWERS.keys():
            raise ValueError("Gains per sample need a sample time. Give the controller dt.")
        in_model = _seconds("model_time", self.model_time)
        times = [dt if unit == _SAMPLE else _seconds("", unit) / in_model for unit in self._times]
        return UnitSizes((self.output_span or 1.0) / (self.measurement_span or 1.0), *times)

    def __str__(self) -> str:
        """As in "times in min (the model's in s)"."""
        time, derivative_time = ("samples" if unit == _SAMPLE else unit for unit in self._times)
        words = f"times in {time}"
        if derivative_time != time:
            words += f", the derivative's in {derivative_time}"
        if {time, derivative_time} - {self.model_time, "samples"}:
            words += f" (the model's are taken to be in {self.model_time})"
        if self.has_spans:
            spans = map(format_number, (self.measurement_span, self.output_span))
            words += ", and per cent of spans of {} and {}".format(*spans)
        return words


UnitsLike = Units | str | Mapping[str, Units | str] | None


class LoopUnits:
    """The units of each loop of a controller. A loop that has none keeps the model's.

    Args:
        prefixes: Those of the controller's blocks. A single loop has "" among them.
    """

    def __init__(self, given: UnitsLike, prefixes: Collection[str], dt: float) -> None:
        self._dt = dt
        loops = [""] if "" in prefixes else list(prefixes)
        if isinstance(given, Mapping):
            by_prefix = {name and f"{name}.": each for name, each in given.items()}
            if unknown := by_prefix.keys() - loops:
                raise ValueError(
                    f"The controller has no loop {min(unknown)[:-1]!r}. For one loop, give "
                    'Units(time="min"); for a cascade, {"inner": Units(...), "outer": Units(...)}.'
                )
            self.by_prefix = {prefix: _as_units(each) for prefix, each in by_prefix.items()}
            return
        self.by_prefix = {} if given is None else dict.fromkeys(loops, _as_units(given))
        if len(loops) > 1 and any(each.has_spans for each in self.by_prefix.values()):
            names = " and ".join(prefix[:-1] for prefix in loops)
            raise ValueError(f"Each loop has its own spans. Give units for each of {names}.")

    def form(self, asked: str | None) -> str | None:
        """The one that is asked for, or else the one that goes with the units, if there are any."""
        units = list(self.by_prefix.values())
        forms = {each.known.form for each in units if each.known}
        if len(forms | {asked} - {None}) > 1:
            raise ValueError(f"The preset has the {min(forms)} form. Ask for no other.")
        if asked == "parallel" and any(each.repeats for each in units):
            raise ValueError('The parallel form has no repeats. Ask for the form "standard".')
        if forms or asked or not units:
            return min(forms, default=asked)
        return "parallel" if units[0].time == _SAMPLE and not units[0].repeats else "standard"

    def check_span(self, span: float) -> None:
        """Refuse the single number that `band` takes, beside spans that already say the same."""
        if span != 1 and any(each.has_spans for each in self.by_prefix.values()):
            raise ValueError(_TWO_SPANS)

    def to_model(self, values: Mapping[str, Any]) -> Values:
        return self._converted(values, Units.to_model)

    def from_model(self, values: Mapping[str, Any]) -> Values:
        return self._converted(values, Units.from_model)

    def _converted(self, values: Mapping[str, Any], convert: Callable[..., Values]) -> Values:
        converted: Values = {}
        for prefix in dict.fromkeys(map(self._loop_of, values)):
            own = {name: value for name, value in values.items() if self._loop_of(name) == prefix}
            converted |= own if prefix is None else convert(self.by_prefix[prefix], own, self._dt)
        return converted

    def _loop_of(self, name: str) -> str | None:
        return next(filter(name.startswith, self.by_prefix), None)

    def __str__(self) -> str:
        words = {prefix: str(each) for prefix, each in self.by_prefix.items()}
        if "" in words:
            return words[""]
        return "; ".join(f"{prefix[:-1]} {text}" for prefix, text in words.items())


def _as_units(given: Any) -> Units:
    if not isinstance(given, Units | str):
        raise TypeError(f'units must be a preset or such as Units(time="min"); got {given!r}.')
    return given if isinstance(given, Units) else Units(given)


def _seconds(name: str, unit: Any) -> float:
    seconds = seconds_per(unit) if isinstance(unit, str) else None
    if seconds is None:
        others = "" if name == "model_time" else f", or {_SAMPLE}"
        raise ValueError(f"{name} must be ms, s, min or h{others}; got {unit!r}.")
    return seconds


def _own_name(name: str) -> str:
    return name.rpartition(".")[2]


def _each(name: str, value: Any, convert: Callable[[float], float]) -> Any:
    """A number, or both ends of a range."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return type(value)(_each(name, end, convert) for end in value)
    return convert(real_number(name, value, finite=False))


def _inverted(values: Values, old: str, new: str) -> Values:
    """With 1 over each value of the old name, under the new one. 0 repeats is no integral."""
    result = {}
    for name, value in values.items():
        if _own_name(name) != old:
            result[name] = value
            continue
        renamed = name.removesuffix(old) + new
        if renamed in values:
            raise ValueError("Give ti or repeats, not both.")
        ends = value[::-1] if isinstance(value, list | tuple) else value
        result[renamed] = _each(name, ends, lambda number: 1 / number if number else math.inf)
    return result
