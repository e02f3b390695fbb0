"""A plant that is known only by running it."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import check_call, real_number
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.linear import is_nlsys

from .equations import OdeStepper

# Each has runs of its own, for every candidate.
MAX_OPERATING_POINTS = 20


@runtime_checkable
class Steppable(Protocol):
    """What a simulator has to offer. It has one input and one output."""

    def reset(self) -> float:
        """Go back to the same start as always, and return the output there."""

    def step(self, u: float, dt: float) -> float:
        """Hold the input u for the time dt, and return the output at its end."""


class SimulatedPlant:
    """A simulator as the plant. Responses are its own, and margins those of an identified model.

    Args:
        simulator: An `FMU`, an `nlsys`, or any object with `reset()` and `step(u, dt)`, which both
            return the output.
        operating_points: The outputs at which the loop has to work. By default, that after a
            reset. A controller finds the input that holds each.
        u0: The input that is applied first. By default an FMU's start value, or 0.
        dt: The simulator's step, by default the controller's sample time. That must be a multiple
            of it, and so must a computing delay.
        duration: How long each step response is simulated. By default, until it is at rest.
    """

    def __init__(
        self,
        simulator: Any,
        operating_points: ArrayLike | None = None,
        *,
        u0: float | None = None,
        dt: float | None = None,
        duration: float | None = None,
        name: str = "",
    ) -> None:
        if is_nlsys(simulator):
            dt = dt or (simulator.dt is not True and simulator.dt) or None
            simulator = OdeStepper.of_nlsys(simulator)
        self.simulator = _checked_simulator(simulator)
        self.levels = None if operating_points is None else _checked_levels(operating_points)
        self.u0 = real_number("u0", getattr(simulator, "start_input", 0.0) if u0 is None else u0)
        self.input_range = getattr(simulator, "input_range", (-math.inf, math.inf))
        self.dt = None if dt is None else real_number("dt", dt, above=0)
        self.duration = None if duration is None else real_number("duration", duration, above=0)
        self.name = str(name)
        # Finding them takes runs, so `tune` and `evaluate` keep them here.
        self.known_points: dict[Hashable, list[PlantModel]] = {}


def output_of(returned: Any, method: str) -> float:
    """What a simulator's method has returned, as a number."""
    if isinstance(returned, float):
        return returned
    values = np.ravel(returned)
    if len(values) != 1 or values.dtype.kind not in "fiub":
        raise TypeError(
            f"The simulator's {method}() must return its output, one number; got {returned!r}."
        )
    return float(values[0])


def _checked_simulator(simulator: Any) -> Steppable:
    if isinstance(simulator, type):
        raise TypeError(f"Write {simulator.__name__}(), with the brackets.")
    if not isinstance(simulator, Steppable):
        raise TypeError(
            "A simulator is an FMU(path), an nlsys, or an object with the methods reset() and "
            f"step(u, dt); got {simulator!r}."
        )
    check_call(simulator.reset, "The simulator is started with reset()", [])
    check_call(simulator.step, "The simulator is advanced with step(u, dt)", [0.0, 1.0])
    return simulator


def _checked_levels(given: ArrayLike) -> list[float]:
    levels = [real_number("Each operating point", each) for each in np.ravel(given).tolist()]
    if not 0 < len(levels) <= MAX_OPERATING_POINTS:
        raise ValueError(f"Give 1 to {MAX_OPERATING_POINTS} operating points; got {len(levels)}.")
    return levels
