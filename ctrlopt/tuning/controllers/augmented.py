"""A single-loop controller with one further part, such as a feedforward or a predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.simulation.interfaces import Clamp

from .base import Controller
from .block import Block
from .composite import prefixed, unprefixed
from .start import Reach, Values

# Generated code keeps a number for each sample of a dead time.
MAX_DELAY_SAMPLES = 100_000


class Part(Block):
    """What is added to a controller. It has that one's timing, and no limits of its own."""

    names_itself = True

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings, None, None, 0.0)

    def _undelayed(self) -> Any:
        return self.system.to_control()

    def values_in(self, form: str | None, span: float) -> dict[str, float]:
        """It has no PID gains, and its times stay in the model's units."""
        return {}


class Augmented(Controller):
    """The inner controller keeps its names, limits and anti-windup. A subclass connects the part.

    Attributes:
        name: The part's table in a spec file. Its parameters are named as in "ff.k".
    """

    name: str

    def __init__(self, inner: Block, part: Part) -> None:
        self.inner = inner
        self.part = part._changed(dt=inner.dt)
        self.controlled = [0]
        self.dt = inner.dt
        self.computing_delay = inner.computing_delay

    def _with(self, inner: Block, part: Part) -> Self:
        return self._changed(inner=inner, part=part._changed(dt=inner.dt), dt=inner.dt)

    def samples_in(self, delay: float) -> int:
        """The whole samples that are nearest to a dead time."""
        samples = round(delay / self.dt)
        if samples > MAX_DELAY_SAMPLES:
            raise ValueError(
                f"The controller's dead time takes {samples:,} samples, and it can keep "
                f"{MAX_DELAY_SAMPLES:,}. Sample more slowly."
            )
        return samples

    # Its parameters.

    @property
    def _prefix(self) -> str:
        return f"{self.name}."

    @property
    def blocks(self) -> Mapping[str, Controller]:
        return {**self.inner.blocks, self._prefix: self.part}

    @property
    def settings(self) -> dict[str, Any]:
        return self.inner.settings | prefixed(self._prefix, self.part.settings)

    @property
    def params(self) -> dict[str, Any]:
        return self.inner.params | prefixed(self._prefix, self.part.params)

    def _split(self, values: Mapping[str, Any]) -> tuple[Values, Values]:
        """The inner controller's values, and the part's."""
        inner = {name: value for name, value in values.items() if not name.startswith(self._prefix)}
        return inner, unprefixed(self._prefix, values)

    def fixed_at(self, values: Mapping[str, Any]) -> Self:
        inner, own = self._split(values)
        return self._with(self.inner.fixed_at(inner), self.part.fixed_at(own))

    def given(self, values: Mapping[str, Any]) -> Controller:
        inner, own = self._split(values)
        names = dict.fromkeys([*self.part.settings, "delay"])
        if unknown := own.keys() - names.keys():
            known = prefixed(self._prefix, names)
            raise ValueError(f"There is no {self._prefix}{min(unknown)}. Use {', '.join(known)}.")
        keeps_its_gains = not inner and not self.inner.free
        given = self.inner if keeps_its_gains else self.inner.given(inner)
        return self._with(given, self.part.fixed_at(own))

    def suited_to(self, plant: PlantModel) -> Self:
        if (plant.inputs, plant.outputs) != (1, 1):
            raise ValueError(
                f"A {type(self).__name__} is for a single loop, and the plant has {plant.inputs} "
                f"inputs and {plant.outputs} outputs."
            )
        return self._with(self.inner.suited_to(plant), self.part)

    def sampled_by_default(self, dt: float) -> Self:
        return self._with(self.inner.sampled_by_default(dt), self.part)

    @property
    def takes_any_period(self) -> bool:
        return self.inner.takes_any_period

    @property
    def period(self) -> float:
        return self.inner.period

    # What a search needs to know.

    def values_near(self, other: Controller) -> Values:
        if not isinstance(other, Augmented):
            return self.inner.values_near(other)
        own = self.part.values_near(other.part)
        return self.inner.values_near(other.inner) | prefixed(self._prefix, own)

    @property
    def reaches(self) -> dict[str, Reach]:
        return self.inner.reaches | prefixed(self._prefix, self.part.reaches)

    @property
    def takes_a_resonance(self) -> bool:
        return self.inner.takes_a_resonance

    @property
    def term_gains(self) -> list[str]:
        return self.inner.term_gains

    @property
    def optional_filters(self) -> list[str]:
        return self.inner.optional_filters

    @property
    def has_ideal_derivative(self) -> bool:
        return self.inner.has_ideal_derivative

    # Its equations.

    @property
    def systems(self) -> list[System]:
        return self.inner.systems

    def bounds(self) -> np.ndarray:
        return self.inner.bounds()

    def rate_limits(self) -> np.ndarray:
        return self.inner.rate_limits()

    def clamps(self) -> list[Clamp]:
        """The inner controller's states come first in the law."""
        return self.inner.clamps()

    @property
    def loop_labels(self) -> list[str]:
        return [""]

    def critical_poles(self) -> list[complex]:
        return self.inner.critical_poles()

    def resonances(self) -> np.ndarray:
        return self.inner.resonances()

    @property
    def ideal(self) -> bool:
        return self.inner.ideal

    # Its exports.

    @property
    def gains(self) -> Gains:
        return self.inner.gains

    def difference_equation(self) -> DifferenceEquation:
        raise ValueError(
            f"A {type(self).__name__} has more than the equations of a PID. For all, use code()."
        )

    def to_dict(self) -> dict[str, Any]:
        return self.inner.to_dict() | {self.name: self.part.to_dict()}


def connected(law: System, reads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a law's next states and of its outputs, given those of [states, inputs]."""
    return np.hstack([law.A, law.B]) @ reads, np.hstack([law.C, law.D]) @ reads


def from_rows(states: list[np.ndarray], outputs: np.ndarray, dt: float) -> System:
    """The system that has these rows on [states, inputs]."""
    rows = np.vstack(states)
    order = len(rows)
    return System(rows[:, :order], rows[:, order:], outputs[:, :order], outputs[:, order:], dt)
