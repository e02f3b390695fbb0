"""Controllers in series, such as `PID() * Notch() * LowPass()`.

One block is the *head*, and the others are filters F. They act on what the head reads:

    e = F (r - y),    r' = F r,    u = head(r', r' - e)

Below the limits that equals filters after the head. But since the head comes last, its limits are
those of the actuator, and its anti-windup works as it does alone. A head without set-point weights
needs e only, so it gets r for r'.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, Self

import numpy as np

from ctrlopt.tuning.export.routine import Routine
from ctrlopt.tuning.export.state_space import behind_filters
from ctrlopt.tuning.linear.sections import driving
from ctrlopt.tuning.linear.system import System, parallel, routed
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.family import Family

from .actuator import Windup
from .block import Block
from .chain_start import Basin, ChainStart
from .composite import Composite, unprefixed
from .filter import Filter
from .start import Aims, SeenPlant, Start, Values

# A search takes seconds with three filters, and seldom finds the best with more than this.
MAX_FILTERS = 8
# Another start is worth a descent if its bandwidth is within this factor of the best.
_WORTH_A_DESCENT = 1.1


class Chainable(Filter):
    """A filter that `*` puts in series with a controller."""

    def __mul__(self, other: Block) -> Chain:
        return Chain([self, other]) if isinstance(other, Block) else NotImplemented

    def __rmul__(self, other: Block) -> Chain:
        return Chain([other, self]) if isinstance(other, Block) else NotImplemented


class Chain(Composite, Block):
    """Blocks in series, as `*` makes them. It is one block again, so a cascade can hold it.

    The head's parameters keep their names. The filters' are named as in "notch.depth", and a
    second of a kind as in "notch2.depth".
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        parts = [part for block in blocks for part in _parts_of(block)]
        head, filters = _head_and_filters(parts)
        members = {"": head} | dict(zip(filter_names(filters), filters, strict=True))
        if any(block.shape != (1, 1) for block in parts):
            raise TypeError("Only single-loop controllers can be put in series.")
        self.loops = _on_one_period(members)
        self.controlled = [0]
        self.shape = (1, 1)
        self.limits = head.limits
        self.rate_limit = head.rate_limit
        self.dt = self.head.dt
        self.computing_delay = head.computing_delay

    def __mul__(self, other: Block) -> Chain:
        return Chain([self, other]) if isinstance(other, Block) else NotImplemented

    def __rmul__(self, other: Block) -> Chain:
        return Chain([other, self]) if isinstance(other, Block) else NotImplemented

    @property
    def head(self) -> Block:
        return self.loops[""]

    @property
    def filters(self) -> dict[str, Filter]:
        """By the prefix of their parameters' names."""
        return {
            prefix: block
            for prefix, block in self.blocks.items()
            if prefix and isinstance(block, Filter)
        }

    # Its parameters.

    def given(self, values: Mapping[str, Any]) -> Any:
        """A free filter of which nothing is given is left out: today's controller may lack it."""
        own = self._split(values)
        kept = {
            name: block.given(own[prefix])
            for (prefix, block), name in zip(self.blocks.items(), self.loops, strict=True)
            if own[prefix] or not (prefix and block.free)
        }
        return self._changed(loops=kept) if len(kept) > 1 else kept[""]

    def _split(self, values: Mapping[str, Any]) -> dict[str, Values]:
        known = [prefix for prefix in self.blocks if prefix]
        if unknown := [name for name in values if "." in name and not name.startswith((*known,))]:
            raise ValueError(f"A filter's names must start with one of {known}; got {unknown}.")
        return {prefix: unprefixed(prefix, values) for prefix in self.blocks}

    def suited_to(self, plant: PlantModel) -> Self:
        timed = self.timed(plant.dt)
        return timed._with_blocks(block.suited_to(plant) for block in timed.loops.values())

    def timed(self, dt: float | None) -> Self:
        return self._with_blocks(block.timed(dt) for block in self.loops.values())

    def _with_blocks(self, blocks: Iterable[Block]) -> Self:
        changed = super()._with_blocks(blocks)
        changed.dt = changed.head.dt
        return changed

    @property
    def takes_any_period(self) -> bool:
        return self.head.takes_any_period

    # What a search needs to know.

    def start(self, family: Family, aims: Aims) -> Start:
        return Start(_basins(self, family, aims)[0].values)

    def other_starts(self, family: Family, aims: Aims) -> list[Values]:
        best, *others = _basins(self, family, aims)
        # A basin's bandwidth says little about another cost, or about the next limit's bandwidth.
        is_ranked = aims.are_the_goal and aims.basins is None
        least = best.bandwidth / _WORTH_A_DESCENT if is_ranked else 0.0
        return [other.values for other in others if other.bandwidth > least]

    @property
    def starts_at_widest_bandwidth(self) -> bool:
        return not self.head.is_users_own

    def start_on(self, seen: SeenPlant, aims: Aims) -> Start:
        return Start(ChainStart(self.head, self.filters, seen, aims).basins()[0].values)

    def detuned(self, values: Values, factor: float) -> Values:
        return {**values, **self.head.detuned(unprefixed("", values), factor)}

    def own_limits(self, prefix: str) -> list[Spec]:
        return [spec for own, each in self.blocks.items() for spec in each.own_limits(prefix + own)]

    @property
    def has_ideal_derivative(self) -> bool:
        return self.head.has_ideal_derivative and not self._rolls_off

    @property
    def _rolls_off(self) -> bool:
        return any(stage.rolls_off for stage in self.filters.values())

    # Its equations.

    def _build(self) -> System:
        return driving(self._filtering(), self.head.system)

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        return driving(self._filtering(), self.head.law(instant, unwinds=unwinds))

    def _filtering(self) -> System:
        """From [r, y] to what the head reads for them."""
        F = reduce(driving, [stage.transfer() for stage in self.filters.values()])
        r, y = np.eye(2)[:, None]
        error = routed(F, -y.T, r - y)
        if not self.has_setpoint_weights:
            return System(error.A, error.B, error.C, error.D + (r + y).T @ r, error.dt)
        return parallel([error, routed(F, (r + y).T, r)])

    @property
    def has_setpoint_weights(self) -> bool:
        """Whether the head reads more than the error."""
        head = self.head.system
        return any(M.sum(axis=1).any() for M in (head.B, head.D, head.E) if M is not None)

    def bounds(self) -> np.ndarray:
        return self.head.bounds()

    @property
    def windup(self) -> Windup:
        return self.head.windup

    def _unwinding(self) -> np.ndarray:
        of_head = self.head._unwinding()
        return np.pad(of_head, ((0, self.system.order - len(of_head)), (0, 0)))

    @property
    def proportional_gain(self) -> float:
        at_rest = [each.biquad(each.settings).b0 for each in self.filters.values()]
        return self.head.proportional_gain * math.prod(at_rest)

    def routine(self) -> Routine:
        filters = {prefix[:-1]: each.transfer() for prefix, each in self.filters.items()}
        return behind_filters(self.head.routine(), filters, on_error=not self.has_setpoint_weights)

    def feedback(self, points: np.ndarray) -> np.ndarray:
        return math.prod(block.feedback(points) for block in self.loops.values())  # type: ignore[return-value]

    def critical_poles(self) -> list[complex]:
        return self.head.critical_poles()

    def resonances(self) -> np.ndarray:
        return np.concatenate([block.resonances() for block in self.loops.values()])

    @property
    def ideal(self) -> bool:
        return self.head.ideal and not self._rolls_off

    # Its exports.

    def _undelayed(self) -> Any:
        return math.prod(block._undelayed() for block in self.loops.values())

    def to_control_law(self) -> Any:
        return Block.to_control_law(self)

    def to_dict(self) -> dict[str, Any]:
        kinds = " * ".join(type(block).__name__ for block in self.loops.values())
        tables = {name: block.to_dict() for name, block in self.loops.items()}
        for table in list(tables.values())[1:]:
            del table["type"]
            table.pop("dt", None)
        return tables.pop("") | {"type": kinds} | tables

    @property
    def title(self) -> str:
        return " * ".join(block.title for block in self.loops.values())

    @property
    def stated_values(self) -> dict[str, Any]:
        return self._from_blocks(lambda block: block.stated_values)

    def gains_in(self, form: str | None, span: float) -> dict[str, float]:
        return self.values_in(form, span)

    def values_in(self, form: str | None, span: float) -> dict[str, float]:
        """The head's gains in this form, and the filters' values."""
        of_filters = {name: value for name, value in self.params.items() if "." in name}
        return self.head.values_in(form, span) | of_filters

    def typed_values(self, form: str | None, span: float) -> dict[str, Any]:
        return self._from_blocks(lambda block: block.typed_values(form, span))

    def form_labels(self, form: str | None, span: float) -> dict[str, Any]:
        return self.head.form_labels(form, span)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.loops.values()))


def _basins(chain: Chain, family: Family, aims: Aims) -> list[Basin]:
    return _searched_basins(chain, family, aims._replace(basins=aims.basins or None))


@lru_cache(maxsize=1)  # One search gives both the first start and the others.
def _searched_basins(chain: Chain, family: Family, aims: Aims) -> list[Basin]:
    return ChainStart(chain.head, chain.filters, SeenPlant.of(family, chain), aims).basins()


def filter_names(filters: Sequence[Any]) -> list[str]:
    """Such as "notch", "lowpass" and "notch2", for filters or for their classes."""
    seen: Counter[str] = Counter()
    names = []
    for each in filters:
        kind = (each if isinstance(each, type) else type(each)).__name__.lower()
        seen[kind] += 1
        names.append(kind if seen[kind] == 1 else f"{kind}{seen[kind]}")
    return names


def _parts_of(block: Block) -> list[Block]:
    return list(block.loops.values()) if isinstance(block, Chain) else [block]


def _head_and_filters(parts: list[Block]) -> tuple[Block, list[Filter]]:
    """The head is the block that is no filter, or else the first with a gain, or else the first."""
    ranks = [(isinstance(part, Filter), not getattr(part, "has_gain", True)) for part in parts]
    others = list(parts)
    head = others.pop(ranks.index(min(ranks)))
    if len(others) > MAX_FILTERS:
        raise ValueError(f"A series may have {MAX_FILTERS} filters; got {len(others)}.")
    filters = []
    for part in others:
        if not isinstance(part, Filter):
            raise TypeError(
                f"A series has one {head.title} or {part.title}, and otherwise Notch, LowPass and "
                "LeadLag. Write any other product as a Structure."
            )
        if part.is_limited or part.computing_delay:
            raise ValueError(f"In a series, give limits and computing_delay to the {head.title}.")
        filters.append(part.as_filter())
    return head, filters


def _on_one_period(members: dict[str, Block]) -> dict[str, Block]:
    """A sample time that one block states holds for all."""
    period = max(block.period for block in members.values())
    if not period:
        return members
    if not all(math.isclose(block.period or period, period) for block in members.values()):
        periods = sorted({block.period for block in members.values()} - {0.0})
        raise ValueError(f"Mismatched sample times: {periods}. A series needs the same one.")
    return {name: block.timed(period) for name, block in members.items()}
