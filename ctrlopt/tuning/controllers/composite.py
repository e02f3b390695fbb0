"""A controller that is made of named blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.plants.base import PlantModel

from .base import Controller
from .block import Block
from .start import Reach, Values


class Composite(Controller):
    """Single-loop blocks, whose parameters are named as in "inner.kp". A subclass connects them."""

    def __init__(self, loops: Mapping[str, Block]) -> None:
        for name, block in loops.items():
            if not isinstance(block, Block) or block.shape != (1, 1):
                raise TypeError(f"{name} must be a single-loop controller, such as PI().")
        self.loops = dict(loops)

    @property
    def blocks(self) -> dict[str, Block]:
        return {f"{name}." if name else "": block for name, block in self.loops.items()}

    @property
    def settings(self) -> dict[str, Any]:
        return self._from_blocks(lambda block: block.settings)

    @property
    def params(self) -> dict[str, Any]:
        return self._from_blocks(lambda block: block.params)

    def fixed_at(self, values: Mapping[str, Any]) -> Self:
        return self._with_blocks(
            block.fixed_at(unprefixed(prefix, values)) for prefix, block in self.blocks.items()
        )

    def given(self, values: Mapping[str, Any]) -> Self:
        if unknown := [name for name in values if not name.startswith(tuple(self.blocks))]:
            raise ValueError(f"Names must start with one of {list(self.blocks)}; got {unknown}.")
        return self._with_blocks(
            block.given(unprefixed(prefix, values)) for prefix, block in self.blocks.items()
        )

    def sampled_by_default(self, dt: float) -> Self:
        blocks = [block.sampled_by_default(dt) for block in self.loops.values()]
        return self._with_blocks(blocks) if all(block.dt == dt for block in blocks) else self

    def values_near(self, other: Controller) -> Values:
        values: Values = {}
        for prefix, block in self.blocks.items():
            if prefix in other.blocks:  # Today's controller may lack a filter.
                values |= prefixed(prefix, block.values_near(other.blocks[prefix]))
        return values

    @property
    def reaches(self) -> dict[str, Reach]:
        return self._from_blocks(lambda block: block.reaches)

    @property
    def is_users_own(self) -> bool:
        return any(block.is_users_own for block in self.loops.values())

    @property
    def takes_a_resonance(self) -> bool:
        return any(block.takes_a_resonance for block in self.loops.values())

    @property
    def has_ideal_derivative(self) -> bool:
        return any(block.has_ideal_derivative for block in self.loops.values())

    @property
    def optional_filters(self) -> list[str]:
        return self._names_from_blocks(lambda block: block.optional_filters)

    @property
    def term_gains(self) -> list[str]:
        return self._names_from_blocks(lambda block: block.term_gains)

    @property
    def systems(self) -> list[System]:
        return [block.system for block in self.loops.values()]

    def to_control_law(self) -> Any:
        """That of each loop's controller, by its name."""
        return {name: block.to_control_law() for name, block in self.loops.items()}

    def _bounds_by_block(self) -> np.ndarray:
        return np.hstack([block.bounds() for block in self.loops.values()])

    def _names_from_blocks(self, read: Callable[[Controller], list[str]]) -> list[str]:
        return [prefix + name for prefix, block in self.blocks.items() for name in read(block)]

    def _with_blocks(self, blocks: Iterable[Block]) -> Self:
        return self._changed(loops=dict(zip(self.loops, blocks, strict=True)))

    def _timed(self, plant: PlantModel) -> Self:
        period = plant.dt or self.period
        timed = self._with_blocks(
            block.timed(period if block.takes_any_period else plant.dt)
            for block in self.loops.values()
        )
        periods = {name: block.dt for name, block in timed.loops.items()}
        if len(set(periods.values())) > 1:
            raise ValueError(f"Mismatched sample times: {periods}. All loops need the same one.")
        return timed._changed(dt=next(iter(periods.values())))

    def __repr__(self) -> str:
        loops = ", ".join(f"{name}={block!r}" for name, block in self.loops.items())
        return f"{type(self).__name__}({loops})"


def prefixed(prefix: str, values: Mapping[str, Any]) -> Values:
    return {prefix + name: value for name, value in values.items()}


def unprefixed(prefix: str, values: Mapping[str, Any]) -> Values:
    """The values whose names have this prefix, without it. The prefix "" takes those with none."""
    return {
        name.removeprefix(prefix): value
        for name, value in values.items()
        if (name.startswith(prefix) if prefix else "." not in name)
    }
