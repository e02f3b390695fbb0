"""What a fitted plant knows beyond its nominal model, and carries into a design."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ctrlopt.core.formatting import significant
from ctrlopt.identify.ensemble import Ensemble

# A sample of this many radians at the crossover costs 0.06° of phase margin. Faster sampling would
# gain nothing, and the real controller is unlikely to keep up with so fast a log.
_NEGLIGIBLE_SAMPLE = 0.002


@dataclass(frozen=True, kw_only=True, eq=False)
class Uncertainty:
    """The plants that the logs leave plausible, and the conditions of those logs.

    Attributes:
        period: The logs' sample period, in seconds.
        noise, resolution: The sensor's standard deviation, and its step or 0.
        input_range: The input's lowest and highest value, without a controller's brief peaks.
        verdict, remarks: "good", "fair" or "poor"; why, and what experiment would do better.
        controller: The arguments of the `PID` that ran during the logs, if one was found.
    """

    ensemble: Ensemble
    period: float
    noise: float
    resolution: float
    input_range: tuple[float, float]
    verdict: str
    remarks: Sequence[str] = ()
    controller: Mapping[str, Any] | None = None

    @cached_property
    def sample_time(self) -> float:
        """That of a controller which states none: never shorter than the logs' period."""
        if self.controller:
            return max(self.period, self.controller.get("dt", 0.0))
        fast_enough = _NEGLIGIBLE_SAMPLE / self.ensemble.crossover(self.period)
        round_time = 10.0 ** math.floor(math.log10(fast_enough))
        return max(self.period, significant(round_time, 1))

    def to_data(self) -> dict[str, Any]:
        """The keys of a spec file's `[plant.uncertainty]`."""
        return {
            "verdict": self.verdict,
            "remarks": list(self.remarks),
            "period": self.period,
            "noise": self.noise,
            "resolution": self.resolution,
            "input_range": list(self.input_range),
            "controller": self.controller and dict(self.controller),
            "plausible": self.ensemble.to_data(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Uncertainty:
        """The inverse of `to_data`."""
        fields = {**data, "input_range": tuple(data["input_range"])}
        return cls(ensemble=Ensemble.from_data(fields.pop("plausible")), **fields)

    def to_toml(self) -> str:
        data = self.to_data()
        rows = data.pop("plausible")
        lines = ["[plant.uncertainty]"]
        lines += [f"{key} = {toml_value(each)}" for key, each in data.items() if each is not None]
        lines.append("# Each plausible plant: its delay, then num, then den, which is 2 longer.")
        lines += ["plausible = [", *(f"  {toml_value(row)}," for row in rows), "]"]
        return "\n".join(lines) + "\n"


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {toml_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    is_word = isinstance(value, str | bool)
    return json.dumps(value, ensure_ascii=False) if is_word else repr(float(value))
