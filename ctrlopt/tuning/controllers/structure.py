"""A controller that the user writes as a function of its parameters."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.core.vectors import flattened, grouped, vector_entries, vector_sizes
from ctrlopt.tuning.linear.realisation import is_timeless, realise
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.plants.base import PlantModel

from .actuator import RateLimit
from .block import Block, acting_on_error, law_inputs

# The function is first called here in each range: off the middle, which may be a gain of 0.
_TRIAL_POINT = 0.4321


class Structure(Block):
    """Any linear controller. It acts on the error r - y, unless its inputs are named r and y.

        Structure(lambda k, z: k * (s + z) / s, {"k": (0.1, 10), "z": (0.1, 10)})

    Args:
        function: Returns a python-control system or, which is faster, (numerator, denominator) or
            a matrix of gains.
            It takes keyword arguments if `space` is a dict, and one array if it is a list.
        space: As for `minimize`; a number fixes a parameter. A positive range of a decade or more
            is searched on a log scale. A `Vector` k gives the parameters k[0], k[1], ...
        x0: Values to start from. By default, the best of a scan of the space.
        limits: (low, high) for all outputs, or a pair for each. There is no anti-windup.
        rate_limit: The most that each output changes in a unit of time, or (-fall, rise).
        tracked: The indices of the plant's outputs that have a set-point. By default all or, if
            there are more than inputs, the first that the inputs can hold away from rest.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        space: Any,
        *,
        x0: Any = None,
        limits: Any = None,
        rate_limit: RateLimit = None,
        computing_delay: float = 0.0,
        tracked: Sequence[int] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"Structure needs a function of the parameters; got {function!r}.")
        self.function = function
        self.keywords = isinstance(space, Mapping)
        self.x0 = x0
        settings = space if self.keywords else {f"x{i}": given for i, given in enumerate(space)}
        self._vectors = vector_sizes(settings)
        settings = dict(vector_entries(settings))
        if missing := [name for name, given in settings.items() if given is None]:
            raise ValueError(f"A Structure needs a range or a value for {', '.join(missing)}.")
        super().__init__(settings, limits, None, computing_delay, rate_limit)

        made = self._example()
        example = self._realised(made)
        self.dt = example.dt or 0.0
        self._lacks_period = example.dt is None
        self._leaves_timing_open = self._lacks_period
        is_static = not example.order and example.E is None
        self._is_timeless = is_timeless(made) or (is_static and not example.is_discrete)

        named = _named_setpoints(made)
        self._acts_on_error = not named
        self.shape = len(example.D), example.D.shape[1] - len(named)
        self._tracked = named or _checked_indices(tracked, self.shape[1])
        self.controlled = self._tracked or list(range(self.shape[1]))
        if self.limits is not None and self.limits.shape[1] not in (1, self.shape[0]):
            raise ValueError(f"limits needs one pair, or one for each of {self.shape[0]} outputs.")

    def _example(self) -> Any:
        """The system at one point, which shows its size and its time base."""
        values = {}
        if self.free:
            space = Space(self.free)
            point = np.full((1, space.dimension), _TRIAL_POINT)
            values = space.params(space.from_unit(point)[0])
        return self.fixed_at(values)._called()

    def given(self, values: Mapping[str, Any]) -> Block:
        return super().given(flattened(values, self._vectors))

    @property
    def is_users_own(self) -> bool:
        return True

    def tracking(self, outputs: Sequence[int]) -> Self:
        if self._tracked:
            return self
        return self._changed(_tracked=list(outputs), controlled=list(outputs))

    def suited_to(self, plant: PlantModel) -> Self:
        return super().suited_to(plant).tracking(plant.trackable_outputs)

    @property
    def takes_any_period(self) -> bool:
        return self._lacks_period or self._is_timeless

    def timed(self, dt: float | None) -> Self:
        if dt and not self.dt and not self.takes_any_period:
            raise ValueError(
                f"Mismatched sample times: the plant has {dt:g} and the controller is continuous. "
                "Return a discrete system, such as control.c2d gives."
            )
        return super().timed(dt)

    def _called(self) -> Any:
        if self.keywords:
            return self.function(**grouped(self.settings, self._vectors))
        return self.function(np.array(list(self.settings.values())))

    def _realised(self, made: Any) -> System:
        return realise(made, "The controller", derivative=True, period=self.dt)

    def _build(self) -> System:
        system = self._realised(self._called())
        if system.dt and not math.isclose(system.dt, self.dt):
            raise ValueError("A Structure's sample time cannot depend on its parameters.")
        system = replace(system, dt=self.dt)
        return acting_on_error(system, self.controlled) if self._acts_on_error else system

    def _undelayed(self) -> Any:
        import control

        made = self._called()
        if isinstance(made, tuple):
            return control.tf(*made, self.dt)
        if isinstance(made, np.ndarray):
            return control.ss([], [], [], made, self.dt)
        if not self._acts_on_error:
            made = -made[:, len(self.controlled) :]
        if not self.dt:
            return made
        timed = copy.copy(made)  # It may have left its period open.
        timed.dt = self.dt
        return timed


def _named_setpoints(made: Any) -> list[int]:
    """The tracked outputs of a system with the inputs of `law_inputs`; none for any other."""
    names = list(getattr(made, "input_labels", []))
    outputs = sum(name.startswith("y") for name in names)
    tracked = [i for i in range(outputs) if f"r[{i}]" in names or "r" in names]
    return tracked if names == law_inputs(tracked, outputs) else []


def _checked_indices(tracked: Sequence[int] | None, outputs: int) -> list[int]:
    if tracked is None:
        return []
    indices = np.ravel(tracked).tolist()
    if not indices or not set(indices) <= set(range(outputs)):
        raise ValueError(f"tracked must list outputs from 0 to {outputs - 1}; got {tracked!r}.")
    return sorted(set(map(int, indices)))
