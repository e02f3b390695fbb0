"""A controller that is one linear system, with limits on its outputs."""

from __future__ import annotations

import math
import numbers
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.core.parameters import Parameter, Real
from ctrlopt.core.space import Space
from ctrlopt.tuning.export.actuator import OutputRange
from ctrlopt.tuning.export.routine import Routine
from ctrlopt.tuning.export.state_space import linear_routine
from ctrlopt.tuning.linear.system import System, routed
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.plants.limits import UNLIMITED, checked_limits
from ctrlopt.tuning.simulation.interfaces import Clamp

from .actuator import RateLimit, Windup, as_argument, checked_rate_limit
from .base import Controller
from .opening import judged_sides
from .start import Aims, SeenPlant, Start, Values, scan_space

# A number is fixed, a range is tuned within it, and None is tuned in a range chosen for the plant.
Setting = float | tuple[float, float] | Real | None
OutputLimits = tuple[float | None, float | None] | None

# A time within this share of a sample is a whole number of samples.
_WHOLE_SAMPLE = 1e-6


class Block(Controller):
    """A subclass gives `_build` and `_undelayed`.

    It also gives `start_on` if its parameters may be left without a range, since the default scans
    the ranges. If its first state integrates it gives `windup` and `_unwinding`, or else it winds
    up at a limit.

    Attributes:
        shape: How many inputs of the plant it drives, and how many outputs it measures.
        limits: Shape (2, outputs), or (2, 1) for all alike. None if there are none.
        rate_limit: Shape (2, 1): the fastest fall, below 0, and rise. None if there is none.
    """

    def __init__(
        self,
        settings: Mapping[str, Any],
        limits: Any,
        dt: float | None,
        computing_delay: float,
        rate_limit: RateLimit = None,
    ) -> None:
        self._settings = {name: _checked_setting(name, given) for name, given in settings.items()}
        self._lacks_period = dt is True
        self._leaves_timing_open = dt is None or dt is True
        self._has_our_timing = False
        self.dt = 1.0 if dt is True else real_number("dt", 0.0 if dt is None else dt)
        self.computing_delay = real_number("computing_delay", computing_delay)
        if self.dt < 0 or self.computing_delay < 0:
            raise ValueError(f"dt and computing_delay cannot be negative: {dt}, {computing_delay}.")
        self.limits = checked_limits(limits)
        self.rate_limit = checked_rate_limit(rate_limit)
        self.controlled = [0]
        self.shape: tuple[int, ...] = (1, 1)

    @abstractmethod
    def _build(self) -> System:
        """From [set-points, measurements] to the outputs, before their limits."""

    @abstractmethod
    def _undelayed(self) -> Any:
        """K in u = -K y as a python-control system."""

    def _unwinding(self) -> np.ndarray:
        """How u - v, the gap between limited and wanted output, drives the states."""
        return np.zeros((self.system.order, self.shape[0]))

    @property
    def windup(self) -> Windup:
        """What keeps its first state, an integral, from winding up."""
        return Windup.UNCHECKED

    @property
    def proportional_gain(self) -> float:
        """By how much a change of the set-point moves the output, apart from any derivative."""
        return float(self.system.D[0, 0])

    @property
    def blocks(self) -> Mapping[str, Controller]:
        return {"": self}

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    def fixed_at(self, values: Mapping[str, Any]) -> Self:
        return self._changed(_settings={**self._settings, **values})

    def given(self, values: Mapping[str, Any]) -> Block:
        if set(values) - set(self.settings) or set(self.free) - set(values):
            raise ValueError(f"Give values for {list(self.free)}; got {list(values)}.")
        return self.fixed_at(values)

    def suited_to(self, plant: PlantModel) -> Self:
        if self.shape != (plant.inputs, plant.outputs):
            raise ValueError(
                f"The plant has {plant.inputs} inputs and {plant.outputs} outputs, but the "
                f"controller drives {self.shape[0]} and measures {self.shape[1]}. For several "
                "loops use Decentralised, Cascade or a Structure of the plant's size."
            )
        return self.timed(plant.dt)

    def sampled_by_default(self, dt: float) -> Self:
        if not self._leaves_timing_open:
            return self
        return self._changed(
            dt=dt, _lacks_period=False, _leaves_timing_open=False, _has_our_timing=True
        )

    @property
    def takes_any_period(self) -> bool:
        return self._lacks_period

    def timed(self, dt: float | None) -> Self:
        """A copy for a plant with this sample time."""
        if self._lacks_period:
            if not dt:
                raise ValueError(
                    "The controller is discrete with no period (dt=True), and the plant is "
                    "continuous. Give the controller its sample time."
                )
            return self._changed(dt=dt, _lacks_period=False).timed(dt)
        if dt and self.dt and not math.isclose(dt, self.dt):
            raise ValueError(
                f"Mismatched sample times: the plant has {dt:g} and the controller {self.dt:g}."
            )
        if dt and not _is_whole(self.computing_delay / dt):
            raise ValueError(f"computing_delay must be a multiple of the sample time, {dt:g}.")
        return self._changed(dt=dt or self.dt)

    def start(self, family: Family, aims: Aims) -> Start:
        return self.start_on(SeenPlant.of(family, self), aims)

    def start_on(self, seen: SeenPlant, aims: Aims) -> Start:
        """As `start`, for what this block sees, which may be a plant with other loops closed."""
        return Start(scan_space(self.free, seen.close, aims))

    def detuned(self, values: Values, factor: float) -> Values:
        """These values with the gain scaled by a factor, if the block knows how."""
        return values

    def values_near(self, other: Controller) -> Values:
        return self._usable(other.params)

    def _usable(self, wanted: Mapping[str, Any]) -> Values:
        """The free parameters nearest to these values. A range of our choice cannot reach 0."""
        return {
            name: within(given_range, wanted[name])
            for name, given_range in self.free.items()
            if given_range is not None or wanted[name]
        }

    @cached_property
    def system(self) -> System:
        """From [set-points, measurements] to the outputs."""
        self._require_fixed()
        return self._build()

    @property
    def systems(self) -> list[System]:
        return [self.system]

    def _require_fixed(self) -> None:
        if self.free:
            raise ValueError(f"This needs a value for every parameter: {', '.join(self.free)}.")

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        """With w = [r, y], back-calculation gives dx/dt = A x + B w + W (u - v), v = C x + D w."""
        system = self.system
        outputs = self.shape[0]
        unwinds = unwinds and self.is_limited
        W = self._unwinding() if unwinds else np.zeros((system.order, outputs))
        if system.E is not None:
            system = _with_filtered_derivative(system, system.E, instant)
            W = np.vstack([W, np.zeros((outputs, outputs))])
        A = system.A - W @ system.C
        B = np.concatenate([system.B - W @ system.D, W], axis=1)
        D = np.concatenate([system.D, np.zeros((outputs, outputs))], axis=1)
        return System(A, B, system.C, D, system.dt)

    @property
    def law_order(self) -> int:
        """How many states its `law` has."""
        return self.law(instant=1.0, unwinds=False).order

    def bounds(self) -> np.ndarray:
        limits = UNLIMITED if self.limits is None else self.limits
        return limits if limits.shape[1] > 1 else limits.repeat(self.shape[0], axis=1)

    def rate_limits(self) -> np.ndarray:
        rates = UNLIMITED if self.rate_limit is None else self.rate_limit
        return rates.repeat(self.shape[0], axis=1)

    def clamps(self) -> list[Clamp]:
        return [Clamp(0, 0)] if self.windup is Windup.CLAMP and self.is_limited else []

    def routine(self) -> Routine:
        return linear_routine(self.system, self.controlled, self._output_ranges())

    def _output_ranges(self) -> list[OutputRange]:
        limits = np.concatenate([self.bounds(), self.dt * self.rate_limits()])
        return [OutputRange(*column) for column in limits.T.tolist()]

    def feedback(self, points: np.ndarray) -> np.ndarray:
        setpoints = len(self.controlled)
        return -self.system.at(points)[:, :, setpoints:]

    @property
    def loop_labels(self) -> list[str]:
        if self.shape == (1, 1):
            return [""]
        signals = {"input": ("u", self.shape[0]), "output": ("y", self.shape[1])}
        judged = [signals[side] for side in judged_sides(*self.shape)]
        return [f"opened at {name}{j}" for name, count in judged for j in range(count)]

    def to_control(self) -> Any:
        self._require_fixed()
        return self._with_computing_delay(self._undelayed())

    def to_control_law(self) -> Any:
        law = self._with_computing_delay(self.system.to_control())
        law.update_names(inputs=law_inputs(self.controlled, self.shape[1]))
        return law

    def _with_computing_delay(self, system: Any) -> Any:
        import control

        samples = self.computing_delay / self.dt if self.dt else 0.0
        if not round(samples) or not _is_whole(samples):
            return system
        return system * control.tf([1], [1] + [0] * round(samples), self.dt)

    def to_dict(self) -> dict[str, Any]:
        options = self._options()
        for name in ("limits", "rate_limit"):
            if isinstance(options.get(name), tuple):
                options[name] = list(options[name])
        return {"type": type(self).__name__, **self.stated_values, **options}

    def _options(self) -> dict[str, Any]:
        """The arguments besides the settings that differ from their defaults."""
        options: dict[str, Any] = {}
        if self.limits is not None:
            options["limits"] = as_argument(self.limits)
        if self.rate_limit is not None:
            fall, rise = self.rate_limit[:, 0].tolist()
            options["rate_limit"] = rise if rise == -fall else as_argument(self.rate_limit)
        if self.dt:
            options["dt"] = self.dt
        if self.computing_delay:
            options["computing_delay"] = self.computing_delay
        return options

    def __repr__(self) -> str:
        arguments = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in (self.settings | self._options()).items()
            if value is not None
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"


def acting_on_error(system: System, tracked: Sequence[int] = (0,)) -> System:
    """A system whose input is r - y, with the inputs [r, y]. Only the tracked outputs have an r."""
    identity = np.eye(system.D.shape[1])
    error = np.hstack([identity[:, list(tracked)], -identity])
    return routed(system, np.eye(len(system.D)), error)


def law_inputs(tracked: Sequence[int], outputs: int) -> list[str]:
    """The names by which a python-control system shows that it reads r and y apart."""
    if outputs == 1:
        return ["r", "y"]
    return [f"r[{i}]" for i in tracked] + [f"y[{i}]" for i in range(outputs)]


def within(given_range: Parameter | None, value: Any) -> Any:
    """The value, moved into a user's range if there is one."""
    if isinstance(given_range, Real):
        return min(max(value, given_range.low), given_range.high)
    return value


def _with_filtered_derivative(system: System, E: np.ndarray, time_constant: float) -> System:
    """E s replaced by E s / (T s + 1), which is (E - E / (T s + 1)) / T."""
    outputs = len(E)
    A = np.pad(system.A, (0, outputs))
    A[-outputs:, -outputs:] = -np.eye(outputs) / time_constant
    B = np.vstack([system.B, E / time_constant])
    C = np.hstack([system.C, -np.eye(outputs) / time_constant])
    return System(A, B, C, system.D + E / time_constant, system.dt)


def _is_whole(samples: float) -> bool:
    return abs(samples - round(samples)) <= _WHOLE_SAMPLE


def _checked_setting(name: str, given: Any) -> Any:
    if given is None:
        return None
    if isinstance(given, numbers.Real):
        return given if given == math.inf else real_number(name, given)
    parameter = Space({name: given}).parameters[name]
    if isinstance(parameter, Real):
        if parameter.low == parameter.high:
            return float(parameter.low)
        spans_a_decade = 0 < 10 * parameter.low <= parameter.high
        if spans_a_decade and not isinstance(given, Real):
            return replace(parameter, log=True)
    return parameter
