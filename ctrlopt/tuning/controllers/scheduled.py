"""A PI or PID whose gains depend on the operating point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import one_of, real_number
from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.routine import MEASUREMENT, SETPOINT, Routine
from ctrlopt.tuning.export.schedule import interpolated, scheduled_routine
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family

from .base import Controller
from .composite import Composite, prefixed
from .pid import PID
from .start import Aims, Start, Values

# Each has its own gains to tune, and two transitions to simulate.
MAX_LEVELS = 10
_SIGNALS = {"measurement": MEASUREMENT, "setpoint": SETPOINT, "set-point": SETPOINT}
# Levels that differ by this share of the schedule's range are the same.
_SAME_LEVEL = 1e-6


class Scheduled(Composite):
    """A sampled PI or PID with gains at several levels, named as in "at10.kp".

    Between the levels its coefficients follow straight lines, and beyond them they stay constant.
    A change of the gains never moves the output.

    Args:
        controller: With the options and ranges for all levels, or a list with one for each.
        at: The levels, rising. Each must be an operating point of the plant.
        on: The signal that the gains follow: "measurement" or "setpoint".
        transitions: Pairs of levels (from, to), between which the set-point is stepped. By default,
            from each to its neighbours.
    """

    def __init__(
        self,
        controller: PID | Sequence[PID],
        at: ArrayLike,
        *,
        on: str = "measurement",
        transitions: Sequence[Sequence[float]] | None = None,
    ) -> None:
        self.levels = _checked_levels(at)
        blocks = list(controller) if isinstance(controller, Sequence) else [controller]
        if len(blocks) not in (1, len(self.levels)):
            raise ValueError(f"Give one controller, or one for each of {len(self.levels)} levels.")
        _check_alike(blocks)
        names = level_names(self.levels)
        super().__init__(dict(zip(names, blocks * (len(names) // len(blocks)), strict=True)))
        self.on = one_of("on", on, _SIGNALS)
        self._has_own_transitions = transitions is not None
        self.transitions = self._checked_transitions(transitions)
        self.controlled = [0]
        self.dt = blocks[0].dt
        self.computing_delay = blocks[0].computing_delay

    def _checked_transitions(self, given: Any) -> list[tuple[float, float]]:
        if given is None:
            return [pair for up in pairwise(self.levels) for pair in (up, up[::-1])]
        if len(given) and np.shape(given)[1:] != (2,):
            raise ValueError(f"transitions are pairs of levels, as in [(1, 18)]; got {given!r}.")
        pairs = [(real_number("A level", a), real_number("A level", b)) for a, b in given]
        if any(a == b for a, b in pairs):
            raise ValueError("A transition must lead from one level to another.")
        return list(dict.fromkeys(pairs))

    def is_at(self, plant: PlantModel, level: float) -> bool:
        return bool(abs(plant.y0[0] - level) <= self._slack)

    @property
    def _slack(self) -> float:
        return _SAME_LEVEL * (self.levels[-1] - self.levels[0])

    def suited_to(self, plant: PlantModel) -> Self:
        if (plant.inputs, plant.outputs) != (1, 1):
            raise ValueError("A schedule needs a plant with one input and one output.")
        return self._timed(plant)

    def sampled_by_default(self, dt: float) -> Self:
        sampled = super().sampled_by_default(dt)
        return sampled._changed(dt=sampled._first.dt)

    def start(self, family: Family, aims: Aims) -> Start:
        values: Values = {}
        for level, (prefix, block) in zip(self.levels, self.blocks.items(), strict=True):
            there = [plant for plant in family.plants if self.is_at(plant, level)]
            values |= prefixed(prefix, block.start(Family(there, family.timing), aims).values)
        return Start(values)

    def given(self, values: Mapping[str, Any]) -> Self:
        return super().given(self.by_level(values))

    def by_level(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Gains without a level's name, such as today's fixed ones, hold at every level."""
        shared = {name: value for name, value in values.items() if "." not in name}
        spread = {prefix + name: value for prefix in self.blocks for name, value in shared.items()}
        return spread | {name: value for name, value in values.items() if name not in shared}

    def frozen_at(self, y: np.ndarray) -> Controller:
        level = float(np.clip(y[0], self.levels[0], self.levels[-1]))
        for own, block in zip(self.levels, self.loops.values(), strict=True):
            if abs(own - level) <= self._slack:
                return block
        return PID.from_difference_equation(interpolated(self.levels, self._equations, level))

    @property
    def _first(self) -> PID:
        return cast(PID, next(iter(self.loops.values())))

    @property
    def _equations(self) -> list[DifferenceEquation]:
        return [block.difference_equation() for block in self.loops.values()]

    def routine(self) -> Routine:
        return scheduled_routine(self.levels, self._equations, self.on)

    def bounds(self) -> np.ndarray:
        return self._first.bounds()

    def rate_limits(self) -> np.ndarray:
        return self._first.rate_limits()

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        _is_not_linear()

    def feedback(self, points: np.ndarray) -> np.ndarray:
        _is_not_linear()

    @property
    def loop_labels(self) -> list[str]:
        return [""]

    def to_control(self) -> Any:
        """That of each level, by its name."""
        return {name: block.to_control() for name, block in self.loops.items()}

    def to_dict(self) -> dict[str, Any]:
        loops = [block.to_dict() for block in self.loops.values()]
        return {"type": "Scheduled", "loops": loops, "schedule": self._arguments()}

    def _arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {"at": self.levels, "on": self.on}
        if self._has_own_transitions:
            arguments["transitions"] = [list(pair) for pair in self.transitions]
        return arguments

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in self._arguments().items())
        return f"Scheduled({list(self.loops.values())}, {', '.join(arguments)})"


def level_names(levels: Sequence[float]) -> list[str]:
    """As in "at2_5". Stores and spec files hold them, so this spelling must never change."""
    return [f"at{level:.10g}".replace(".", "_").replace("+", "") for level in levels]


def _checked_levels(given: ArrayLike) -> list[float]:
    levels = [real_number("Each level", each) for each in np.ravel(given).tolist()]
    if not 2 <= len(levels) <= MAX_LEVELS or min(np.diff(levels)) <= 0:
        listed = ", ".join(map(format_number, levels[: MAX_LEVELS + 1]))
        raise ValueError(f"at must be 2 to {MAX_LEVELS} rising levels; got {listed or 'none'}.")
    return levels


def _check_alike(blocks: Sequence[Any]) -> None:
    """Only the gains may differ, since one routine serves all levels."""
    if not all(isinstance(block, PID) and block.integrates for block in blocks):
        raise TypeError("A schedule takes a PI or a PID, since its integral keeps out the bumps.")
    shared = [
        (block._options(), block.settings.get("b", 1.0), block.settings.get("c", 1.0))
        for block in blocks
    ]
    if any(each != shared[0] for each in shared):
        raise ValueError("The controllers of a schedule may differ only in their gains.")
    options, b, c = shared[0]
    if not (isinstance(b, float) and isinstance(c, float)):
        raise ValueError("All levels of a schedule share b and c, so give them as numbers.")
    if options.get("form") == "series" and b != c:
        raise ValueError('A schedule with form="series" needs b and c to be equal.')


def _is_not_linear() -> NoReturn:
    raise ValueError("A schedule is linear only near one level. Ask its frozen_at([level]).")
