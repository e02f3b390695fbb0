"""What tuning asks of a controller.

A new controller that is one linear system subclasses `block.Block`, or `shaped.ShapedBlock` if PID
gains can describe it. One that is made of others subclasses `composite.Composite`, and a filter
for a series `chain.Chainable`. To be named in a spec file, it also needs a place in
`CONTROLLER_TYPES` or `FILTER_TYPES` of `specfile/controller.py`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from ctrlopt.core.parameters import Parameter
from ctrlopt.tuning.case import SIDES, LoopName
from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.export.routine import Routine
from ctrlopt.tuning.export.units import LoopUnits, UnitsLike
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.simulation.interfaces import Clamp, OpenLoop, SideInput

from .opening import judged_sides, one_by_one, opened_at
from .rounding import roundings
from .start import Aims, Reach, Start, Values

T = TypeVar("T")


class Controller(ABC):
    """A controller whose parameters are fixed or still to be tuned. It never changes.

    Attributes:
        dt: The sample time, or 0.
        computing_delay: The time from a measurement to the change of the output.
        controlled: The plant's outputs that have a set-point: rising indices.
        x0: Values to start from, unless the caller of `tune` gives some.
        names_itself: Whether its `title` is enough to tell it from the other blocks.
    """

    dt: float
    computing_delay: float
    controlled: list[int]
    x0: Any = None
    names_itself = False

    # Its parameters.

    @property
    @abstractmethod
    def blocks(self) -> Mapping[str, Controller]:
        """The single controllers within, by the prefix of their parameters' names."""

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Each parameter as it was given: a value, a range, or None for a range of our choice."""

    @property
    def free(self) -> dict[str, Parameter | None]:
        """The parameters to tune, with the user's ranges."""
        return {
            name: setting
            for name, setting in self.settings.items()
            if not isinstance(setting, float) and isinstance(setting, Parameter | None)
        }

    @property
    def params(self) -> dict[str, Any]:
        """The values of a fixed controller, as a design reports them."""
        return dict(self.settings)

    @abstractmethod
    def fixed_at(self, values: Mapping[str, Any]) -> Self:
        """A copy with these parameters fixed."""

    @abstractmethod
    def given(self, values: Mapping[str, Any]) -> Controller:
        """A fixed controller with this one's options and a user's values, in any form."""

    @abstractmethod
    def suited_to(self, plant: PlantModel) -> Self:
        """A copy with the plant's sample time, if it has none. Raises if the two do not fit."""

    @abstractmethod
    def sampled_by_default(self, dt: float) -> Self:
        """A copy with this sample time, unless the user has stated one or made it continuous."""

    def prepared_for(self, family: Family, scenarios: Sequence[Scenario]) -> Self:
        """A copy with what it takes from the plants or from a goal's scenarios, such as a model."""
        return self

    def tracking(self, outputs: Sequence[int]) -> Self:
        """A copy that gives these outputs a set-point, if it has left that choice open."""
        return self

    @property
    def takes_any_period(self) -> bool:
        """Whether a block leaves its sample time open, as python-control's dt=True and None do."""
        return False

    @property
    def period(self) -> float:
        """The sample time that a block states, or 0 if none does."""
        stated = [block.dt for block in self.blocks.values() if not block.takes_any_period]
        return max(stated, default=0.0)

    # What a search needs to know.

    @abstractmethod
    def start(self, family: Family, aims: Aims) -> Start:
        """Values for the free parameters: stable if any candidate was, and near the aims."""

    def other_starts(self, family: Family, aims: Aims) -> list[Values]:
        """Stable values of other shapes, which may lie in other basins of the cost."""
        return []

    @abstractmethod
    def values_near(self, other: Controller) -> Values:
        """Values for as many free parameters as can be read off a fixed controller of this kind."""

    @property
    def reaches(self) -> dict[str, Reach]:
        """For parameters whose meaning ends somewhere, how far a range of our choice may go."""
        return {}

    def own_limits(self, prefix: str) -> list[Spec]:
        """Default limits that keep a block usable. Its parameters' names have this prefix."""
        return []

    def default_limits(self, metrics: Sequence[Metric]) -> list[Spec]:
        """Those of all its blocks and of its structure, for a goal that has these metrics."""
        return [spec for prefix, block in self.blocks.items() for spec in block.own_limits(prefix)]

    @property
    def tunes_feedback(self) -> bool:
        """Whether any free parameter has a part in its robustness and its noise gain."""
        return True

    @property
    def shown_metrics(self) -> list[Metric]:
        """What a design's table shows for this structure, beside the usual metrics."""
        return []

    def single_loops(self, plant: PlantModel) -> list[PlantModel]:
        """What each of its loops acts on, with the others open."""
        return [plant]

    @property
    def starts_at_widest_bandwidth(self) -> bool:
        """Whether its starts are all but the optima of the bandwidth within the aims."""
        return False

    @property
    def takes_a_resonance(self) -> bool:
        """Whether it has a filter that is meant to lie on one."""
        return False

    @property
    def is_users_own(self) -> bool:
        """Whether a user wrote its structure. No defaults suit it, and it may have many optima."""
        return False

    @property
    def term_gains(self) -> list[str]:
        """The parameters that, at 0, switch a term off."""
        return []

    @property
    def optional_filters(self) -> list[str]:
        """The filter times that were left out, and may be 0."""
        return []

    @property
    def has_ideal_derivative(self) -> bool:
        """Whether it will be `ideal` whatever values its free parameters take."""
        return False

    @property
    def is_limited(self) -> bool:
        """Whether any output has a limit on its level or its rate."""
        return bool(np.isfinite(self.bounds()).any() or np.isfinite(self.rate_limits()).any())

    # Its equations. These need every parameter fixed.

    def frozen_at(self, y: np.ndarray) -> Controller:
        """The linear controller that it is near these outputs of the plant."""
        return self

    @property
    def side_input(self) -> SideInput | None:
        """A further input of its law, which comes after the set-points."""
        return None

    @property
    @abstractmethod
    def systems(self) -> list[System]:
        """For each block, the system from [set-points, measurements] to its outputs."""

    @abstractmethod
    def law(self, instant: float, *, unwinds: bool = True) -> System:
        """From [set-points, measurements, outputs after limits] to the outputs before limits.

        The outputs that drive the plant come first.

        Args:
            instant: The time constant that stands in for an ideal derivative.
            unwinds: Whether to include the anti-windup. Away from the limits it only adds rounding.
        """

    def rational_law(self, instant: float) -> System:
        """The `law` without anti-windup, and with states for any dead time of its own."""
        return self.law(instant, unwinds=False)

    @abstractmethod
    def bounds(self) -> np.ndarray:
        """The lower and upper limits of the law's outputs: shape (2, outputs)."""

    @abstractmethod
    def rate_limits(self) -> np.ndarray:
        """The same for their rates of change, so the first row is below 0."""

    def clamps(self) -> list[Clamp]:
        """The anti-windup by clamping, on the states and outputs of the law."""
        return []

    @abstractmethod
    def feedback(self, points: np.ndarray) -> np.ndarray:
        """K in u = -K y, at values of s or z."""

    def inner_loop(self, points: np.ndarray) -> np.ndarray:
        """The gain around a loop within it, in which it reads its own delayed output."""
        return np.zeros(len(points))

    def return_difference(self, points: np.ndarray) -> np.ndarray:
        """That of such a loop, whose zeros are further poles of K. They need not be stable."""
        return np.ones(len(points))

    def open_loops(
        self, G: np.ndarray, K: np.ndarray, loop: LoopName, *, one_at_a_time: bool
    ) -> list[OpenLoop]:
        """The loops that a metric reads, from the stacks of plant and controller.

        Args:
            loop: "input" or "output" opens every loop on that side of the plant, and the index of
                an input opens one. None means the whole: see `judged_sides`.
            one_at_a_time: Give a side as its single loops, each opened with the others closed.
        """
        _, inputs, outputs = K.shape
        if loop is None or loop in SIDES:
            sides = judged_sides(inputs, outputs) if loop is None else [str(loop)]
            whole = [opened_at(side, G, K) for side in sides]
            if not one_at_a_time:
                return whole
            return [single for side in whole for single in one_by_one(side)]
        if loop not in range(inputs) or inputs == 1:
            known = "It has only one" if inputs == 1 else f"Its loops are {list(range(inputs))}"
            raise ValueError(
                f'The controller has no loop {loop!r}. {known}, and the sides "input" and "output".'
            )
        return [one_by_one(opened_at("input", G, K))[int(loop)]]

    @property
    @abstractmethod
    def loop_labels(self) -> list[str]:
        """What to call the loops when they are opened one at a time."""

    def critical_poles(self) -> list[complex]:
        """The poles that are on or beyond the boundary of stability, such as integrators."""
        return [pole for system in self.systems for pole in system.unstable_poles]

    def resonances(self) -> np.ndarray:
        """The lightly damped poles, in the s-plane."""
        return np.concatenate([system.resonances for system in self.systems])

    @property
    def ideal(self) -> bool:
        """Whether it has a derivative with no filter."""
        return any(system.E is not None for system in self.systems)

    # Its exports.

    @abstractmethod
    def to_control(self) -> Any:
        """K in u = -K y as a python-control system, with whole samples of computing delay."""

    @abstractmethod
    def to_control_law(self) -> Any:
        """As `to_control`, but from [r, y] to u, so that it has the set-point's path too."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Everything about the controller, with the keys of a spec file's `[controller]`."""

    @property
    def gains(self) -> Gains:
        """The same controller as a PID."""
        raise ValueError(f"A {type(self).__name__} has no PID gains. Read its params.")

    def gains_in(self, form: str | None, span: float) -> dict[str, float]:
        """The PID gains of each block in one of the forms of `Gains`."""
        return self._from_blocks(lambda block: block.values_in(form, span))

    def values_in(self, form: str | None, span: float) -> dict[str, float]:
        """A block's gains in a form, with the weight b if that form needs another.

        A form of None is the one that the controller was asked in.
        """
        return self.gains.in_use(form or "parallel", span=span)

    @abstractmethod
    def routine(self) -> Routine:
        """A sampled controller's equations as statements, from which code is written."""

    def difference_equation(self) -> DifferenceEquation:
        """The equations of a sampled PID."""
        raise ValueError(
            "Only a P, PI or PID has a difference equation of its own. For the equations of any "
            "sampled controller, use code()."
        )

    @property
    def title(self) -> str:
        """What a table calls a block."""
        return type(self).__name__

    @property
    def stated_values(self) -> dict[str, Any]:
        """A block's values as tables and files state them: in its own form."""
        return self.params

    @property
    def familiar_values(self) -> dict[str, float]:
        """Values that engineers expect to see beside a block's `params`."""
        return {}

    def typed_values(self, form: str | None, span: float) -> dict[str, Any]:
        """What one types into a real controller of this form. `given` takes it back."""
        return self.params

    def form_labels(self, form: str | None, span: float) -> dict[str, Any]:
        """What `given` needs besides the `typed_values`, to know their form."""
        return {}

    def rounded(
        self, digits: int, form: str | None, span: float, units: UnitsLike = None
    ) -> Iterator[Controller]:
        """The controller with each typed value rounded up or down, the nearest first."""
        exact = self._from_blocks(lambda block: block.typed_values(form, span))
        labels = self._from_blocks(lambda block: block.form_labels(form, span))
        in_units = LoopUnits(units, self.blocks, self.dt)
        rounded = map(in_units.to_model, roundings(in_units.from_model(exact), digits))
        return (self.given(values | labels) for values in rounded)

    def _from_blocks(self, read: Callable[[Controller], Mapping[str, T]]) -> dict[str, T]:
        """What each block has by name, under the names with its prefix."""
        return {
            prefix + name: value
            for prefix, block in self.blocks.items()
            for name, value in read(block).items()
        }

    def _changed(self, **attributes: Any) -> Self:
        """A copy with these attributes, and without what was cached for the old ones."""
        changed = object.__new__(type(self))  # This is several times as fast as copy.copy.
        vars(changed).update(vars(self), **attributes)
        for cached in ("system", "gains", "windup"):
            vars(changed).pop(cached, None)
        return changed
