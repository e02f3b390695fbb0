"""What a model expects of a run and says of the best settings, as figures and in words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_list, format_number, significant

# No prediction is good to more digits.
_DIGITS = 3
# An expected response is printed at these shares of the time in which it settles,
_SHOWN_SHARES = np.linspace(0.125, 1, 8)
# that is, comes to stay within this share of its range of its last value.
_SETTLED = 0.02
_EXTRAS = {
    "backlash": "backlash {}",
    "rate_limit": "rate limit {} per second",
    "floor": "no further effect of an output below {}",
    "ceiling": "no further effect of an output above {}",
    "curvature": "a gain that is {} times as high at the highest output as at the lowest",
    "bend": "a gain that is {} times as high at the highest measurement as at the lowest",
    "gain_spread": "a gain that scatters by {} from run to run",
}


class Interval(NamedTuple):
    """A value with its 95 % interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        value, low, high = (format_number(each, _DIGITS) for each in self)
        return f"{value} ({low} to {high})"


@dataclass(frozen=True)
class Expectation:
    """What the log of a run should show. The fields' names are part of the file format.

    Attributes:
        values: "cost", and the values that have a limit.
        t, response: Seconds from the step, and the change of the measurement.
        low, high: The 95 % interval of that change, without the sensor's noise.
    """

    values: dict[str, Interval]
    t: list[float]
    response: list[float]
    low: list[float]
    high: list[float]

    def to_stored(self) -> dict[str, Any]:
        values = {name: list(interval) for name, interval in self.values.items()}
        return {"values": values, "curves": np.array([self.t, self.response, self.low, self.high])}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Expectation:
        values = {name: Interval(*numbers) for name, numbers in stored["values"].items()}
        return cls(values, *stored["curves"].tolist())

    def __str__(self) -> str:
        values = ", ".join(f"{name} {interval}" for name, interval in self.values.items())
        response = np.array(self.response)
        is_moving = np.abs(response - response[-1]) > _SETTLED * np.ptp(response)
        end = self.t[min(len(self.t) - int(is_moving[::-1].argmax()), len(self.t) - 1)]
        times = [significant(share * end, 2) for share in _SHOWN_SHARES]
        rows = {
            "seconds after the step": times,
            "measurement's change": np.interp(times, self.t, response),
        }
        lines = [f"Expect {values}."]
        for label, numbers in rows.items():
            cells = "".join(f" {format_number(each, _DIGITS):>6}" for each in numbers)
            lines.append(f"  {label:22}{cells}")
        return "\n".join(lines)

    def compared_with(self, measured: Mapping[str, float]) -> str:
        """How a run with these values, among them its "cost", went."""
        verdicts = {}
        for name, interval in self.values.items():
            if measured.get(name, interval.value) > interval.high:
                verdicts[name] = f"{name} was above the expected {interval}"
            elif measured.get(name, interval.value) < interval.low:
                verdicts[name] = f"{name} was below the expected {interval}"
        if verdicts:
            return f"Not as the model expected: {'; '.join(verdicts.values())}."
        values = ", ".join(f"{name} {interval}" for name, interval in self.values.items())
        return f"As the model expected: {values}."


@dataclass(frozen=True)
class ModelStatus:
    """The model of the plant, and what it says of the best settings.

    Attributes:
        formula, extras: The transfer function in seconds, and what the plant has beyond it.
        margins: Ms, GainMargin and PhaseMargin, at the highest gain that the step passes through.
        defaults, relaxed: The limits that were added to the study's own, and those among them that
            have given way.
        waived: The value and the limit, by name, where they pass a default of `tune` that this
            study leaves out.
        excused: Specs that each log of these settings missed, by no more than its noise explains.
        unstable: The share of the plausible plants with which the loop is unstable.
        is_rough: Whether the runs' gains differ too much for it to vouch for the margins.
        gain: If the cost is not the logged one: by how many per cent it is below the present one.
    """

    formula: str
    extras: dict[str, float]
    margins: dict[str, Interval]
    defaults: list[str]
    relaxed: list[str]
    waived: dict[str, tuple[float, float]]
    excused: list[str]
    unstable: float
    is_rough: bool
    gain: Interval | None = None

    def __str__(self) -> str:
        margins = ", ".join(f"{name} {interval}" for name, interval in self.margins.items())
        lines = [f"Margins, with 95 % intervals: {margins}."]
        if self.is_rough:
            lines = [
                "The plant's gain differs widely between the runs, so the true margins may be far "
                f"worse than the model's {margins}. A smaller step may keep the plant linear."
            ]
        if self.gain is not None:
            lines.insert(
                0,
                f"That is the logged set-point IAE alone. By the model, the whole cost is "
                f"{self.gain} % lower.",
            )
        if self.unstable:
            lines.append(f"The loop is unstable with {self.unstable:.0%} of the plausible plants.")
        if self.excused:
            lines.append(
                f"The logs there miss {', '.join(self.excused)}, which the model puts down to "
                "noise and drift."
            )
        if self.defaults:
            lines.append(f"Limits by default: {', '.join(self.defaults)}.")
        if self.relaxed:
            lines.append(
                "No settings were found that meet every limit with the usual defaults, so these "
                f"have given way: {', '.join(self.relaxed)}."
            )
        for name, (value, limit) in self.waived.items():
            lines.append(
                f"{name} is {format_number(value, _DIGITS)}, so the sensor's noise moves the "
                f'actuator more than `tune` allows. For a quieter one, add "{name} <= {limit:g}".'
            )
        extras = [_EXTRAS[name].format(_size(name, each)) for name, each in self.extras.items()]
        beyond = f", with {format_list(extras)}" if extras else ""
        lines.append(f"Model: {self.formula}{beyond}.")
        return "\n".join(lines)


def _size(extra: str, value: float) -> str:
    if extra == "gain_spread":
        return f"{value:.0%}"
    return format_number(math.exp(2 * value) if extra in ("curvature", "bend") else value, 2)
