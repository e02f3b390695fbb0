"""What a rig's TOML file may say. docs/on-a-rig.md explains each key."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ctrlopt.core.parameters import Choice, Integer, Parameter, Real
from ctrlopt.core.space import Space
from ctrlopt.files.settings import Settings
from ctrlopt.identify.log import LogFormat
from ctrlopt.tuning.metrics.parse import as_text

# Without bounds, a gain may go this many times above or below its present value.
_DEFAULT_SPAN = 10.0
# Someone has to type each gain in, so without a resolution its least value has this many digits.
_TYPED_DIGITS = 3
# A range that includes 0 has no least value. This share of its width stands in for one.
_LEAST_SHARE_AROUND_ZERO = 0.1
# The usual names for each term of a PID, the proportional one first.
_PID_TERMS = (
    ("kc", "kp", "pb"),
    ("ti", "ki", "repeats"),
    ("td", "kd"),
    ("tf", "n"),
    ("b",),
    ("c",),
)


def _cost_text(given: Any) -> str | None:
    """A cost is stored as text, whether it came as text or as an object."""
    return None if given is None else as_text(given)


def _spec_texts(given: Any) -> list[str]:
    """One spec or several, as text."""
    specs = given if isinstance(given, list | tuple) else [given]
    return [as_text(spec) for spec in specs]


def _parameter_keys(given: Any) -> Any:
    """The keys of a `ParameterTable`, from each of the shorter ways to give a parameter."""
    match given:
        case [low, high]:
            return {"low": low, "high": high}
        case Choice():
            return {"options": list(given.options)}
        case Real():
            return {
                "low": given.low,
                "high": given.high,
                "resolution": given.step,
                "integer": isinstance(given, Integer),
                "log": given.log,
            }
        case int() | float():
            return {"present": given}
    return given


def _default_resolution(low: float, high: float) -> float:
    """A power of ten that is fine enough for the whole range."""
    width = high - low
    includes_zero = low * high <= 0
    least = _LEAST_SHARE_AROUND_ZERO * width if includes_zero else min(abs(low), abs(high), width)
    exponent = math.floor(math.log10(least)) - (_TYPED_DIGITS - 1)
    return float(f"1e{exponent}")  # Unlike a power, this is the float nearest to the decimal.


class ParameterTable(Settings):
    """One entry of `[parameters]`."""

    present: Any = None
    low: float | None = None
    high: float | None = None
    resolution: float | None = None
    log: bool | None = None
    integer: bool = False
    options: list[Any] | None = None

    def parameter(self, name: str, present: Any) -> Parameter:
        """What the search may choose from, with defaults for what the table leaves out."""
        if self.options is not None:
            return Choice(self.options)
        low, high = self._bounds(name, present)
        if isinstance(present, int | float) and low <= high and not low <= present <= high:
            raise ValueError(f"The present {name}, {present}, is outside its low and high.")
        log = self.log
        if log is None:
            log = low > 0 and not self.integer
        if self.integer:
            return Integer(low, high, log=log, step=self.resolution or 1)
        resolution = self.resolution
        if resolution is None and low < high:
            resolution = _default_resolution(low, high)
        return Real(low, high, log=log, step=resolution)

    def _bounds(self, name: str, present: Any) -> tuple[float, float]:
        if self.low is not None and self.high is not None:
            return self.low, self.high
        if isinstance(present, str) or not present:
            raise ValueError(f"{name!r} needs low and high, or a present value other than 0.")
        ends = (present / _DEFAULT_SPAN, present * _DEFAULT_SPAN)
        low = min(ends) if self.low is None else self.low
        high = max(ends) if self.high is None else self.high
        return low, high


class LogTable(Settings):
    """The table `[log]`, which has those fields of `LogFormat` that hold for every run."""

    time: str | int | None = None
    setpoint: str | int | None = None
    measurement: str | int | None = None
    control: str | int | None = None
    load: str | int | None = None
    time_unit: Literal["us", "ms", "s", "min", "h", "d"] | None = None
    dt: float | None = Field(default=None, gt=0)
    sheet: str | int | None = None


class RigSettings(Settings):
    """The whole file. A study stores these keys, so they are part of the file format."""

    name: str = ""
    parameters: dict[str, Annotated[ParameterTable, BeforeValidator(_parameter_keys)]]
    present: dict[str, Any] = Field(default_factory=dict)
    minimize: Annotated[str | None, BeforeValidator(_cost_text)] = None
    subject_to: Annotated[list[str], BeforeValidator(_spec_texts)] = Field(default_factory=list)
    abort: Annotated[list[str], BeforeValidator(_spec_texts)] | None = None
    horizon: float | None = Field(None, gt=0)
    step: float | None = None
    step_time: float | None = Field(None, ge=0)
    any_step: bool = False
    log: LogTable = LogTable()
    controller: dict[str, Any] | None = None
    budget: int = Field(24, ge=1)
    repeats: int = Field(2, ge=0)
    method: str = "careful"
    max_change: float = Field(0.5, ge=0.001)
    max_ringing: float = Field(0.6, gt=0, le=1)
    model_change: float = Field(2.0, ge=0.001)
    margin: float = Field(2.0, ge=0)
    noisy: bool = True
    seed: int = Field(0, ge=0)

    @property
    def careful(self) -> bool:
        """Whether the search steps from the present settings, and not over the whole box."""
        return self.method.lower() == "careful" or self.uses_model

    @property
    def uses_model(self) -> bool:
        """Whether a model of the plant guides the search, as long as one explains the logs."""
        return self.method.lower() == "model"

    @property
    def scores_logs(self) -> bool:
        """Whether runs are scored from their logs. If not, costs and values are typed in."""
        return self.horizon is not None

    @property
    def start(self) -> dict[str, Any]:
        """The present values, from `[parameters]` and from `present`."""
        tables = self.parameters.items()
        inline = {name: table.present for name, table in tables if table.present is not None}
        return inline | self.present

    @property
    def space(self) -> dict[str, Parameter]:
        start = self.start
        return {
            name: table.parameter(name, start.get(name)) for name, table in self.parameters.items()
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if "method" not in self.model_fields_set and self._may_be_modelled():
            self.method = "model"
        self._check_model()
        self._check_present_values()
        self._check_abort_limits()
        if self.parameters:
            Space(self.space)  # It refuses bad bounds.
        LogFormat(**self.log.model_dump())  # It refuses options that contradict each other.
        if self.step == 0:
            raise ValueError("step is the size of the set-point's change, so it cannot be 0.")
        return self

    def _may_be_modelled(self) -> bool:
        """Whether a table says what the parameters mean, or their names are those of a PID."""
        if self.controller is not None:
            return True
        names = [name.lower() for name in self.parameters]
        uses = [sum(name in term for name in names) for term in _PID_TERMS]
        is_pid = uses[0] == max(uses) == 1 and sum(uses) == len(names)
        are_numbers = all(table.options is None for table in self.parameters.values())
        return self.scores_logs and is_pid and are_numbers

    def _check_model(self) -> None:
        if not self.uses_model:
            return
        if not self.scores_logs:
            raise ValueError(
                "A model of the plant is fitted to logs, so give horizon: how many seconds after "
                "the step count. For typed costs, leave out [controller] and method."
            )
        for name, table in self.parameters.items():
            if table.options is not None:
                raise ValueError(f'{name!r} has options, so the study needs method = "careful".')

    def _check_present_values(self) -> None:
        """Each parameter has one. A search of the whole box may also have none at all."""
        unknown = self.present.keys() - self.parameters.keys()
        if unknown:
            raise ValueError(f"present has {sorted(unknown)}, not among {list(self.parameters)}.")
        lacking = [name for name in self.parameters if name not in self.start]
        if lacking and (self.careful or self.start):
            raise ValueError(
                f"Give the present value of {', '.join(lacking)}, as in "
                f"{lacking[0]} = {{ present = 3 }}. The study starts from settings that work."
            )

    def _check_abort_limits(self) -> None:
        """A careful search needs some. Only with typed costs may the user say there are none."""
        if not self.careful or self.abort:
            return
        advice = 'Give the limits that no run should break, as in abort = ["Overshoot < 15"].'
        if self.scores_logs:
            raise ValueError(advice)
        if self.abort is None:
            raise ValueError(f"{advice} If no setting can do harm, write abort = [].")


ParameterTable.top = RigSettings
LogTable.top = RigSettings
