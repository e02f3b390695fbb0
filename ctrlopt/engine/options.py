"""A study's options, checked before anything is evaluated or written."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ctrlopt.core.checks import whole_number
from ctrlopt.core.space import Space
from ctrlopt.methods.base import Method
from ctrlopt.methods.registry import method_named

# A seed of this size fits a signed 64-bit integer, and so any table or database.
_SEED_BITS = 63


@dataclass(frozen=True)
class StudyOptions:
    """What a study runs with. The fields are part of the file format.

    Attributes:
        x0: The codes of the starting point, or a list of those of several.
    """

    budget: int | None
    method: Method
    x0: list[Any] | None
    noisy: bool
    seed: int


@dataclass(frozen=True)
class GivenOptions:
    """The options that a caller gave. None stands for one that was left open."""

    budget: int | None = None
    method: Method | None = None
    x0: list[Any] | None = None
    noisy: bool | None = None
    seed: int | None = None

    @classmethod
    def checked(
        cls,
        *,
        budget: Any = None,
        method: Any = None,
        x0: list[Any] | None = None,
        noisy: Any = None,
        seed: Any = None,
    ) -> GivenOptions:
        return cls(
            budget=checked_budget(budget),
            method=None if method is None else method_named(method),
            x0=x0,
            noisy=None if noisy is None else bool(noisy),
            seed=None if seed is None else whole_number("seed", seed, least=0),
        )

    def over(self, stored: StudyOptions) -> StudyOptions:
        """These options, with the open ones taken from `stored`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return replace(stored, **given)

    def with_defaults(self) -> StudyOptions:
        """These options, with defaults for the open ones."""
        return StudyOptions(
            budget=self.budget,
            method=self.method or method_named("auto"),
            x0=self.x0,
            noisy=bool(self.noisy),
            seed=secrets.randbits(_SEED_BITS) if self.seed is None else self.seed,
        )


def checked_budget(budget: Any) -> int | None:
    """A number of evaluations, or None for no limit."""
    return None if budget is None else whole_number("budget", budget, least=1)


def start_codes(x0: Any, space: Space) -> list[Any] | None:
    """The option `x0` as `StudyOptions` has it."""
    if x0 is None:
        return None
    if hasattr(x0, "columns"):
        x0 = x0.to_dict("records")
    try:
        return _codes_inside(x0, space, "x0")
    except ValueError:
        # Only now, since the options of a choice may be sequences themselves.
        if not _are_several_points(x0):
            raise
    return [_codes_inside(point, space, f"x0[{index}]") for index, point in enumerate(x0)]


def start_rows(x0: list[Any] | None, space: Space) -> np.ndarray:
    """The codes (starts, parameters) of that option."""
    return np.array(x0 or [], dtype=float).reshape(-1, len(space.names))


def _are_several_points(x0: Any) -> bool:
    if not isinstance(x0, Sequence | np.ndarray) or not np.iterable(x0) or not len(x0):
        return False
    return all(np.iterable(item) and not isinstance(item, str) for item in x0)


def _codes_inside(point: Any, space: Space, what: str) -> list[float]:
    codes = space.codes(point, what)
    for code, (name, parameter) in zip(codes, space.parameters.items(), strict=True):
        if not parameter.holds(np.array([code]))[0]:
            raise ValueError(f"{what} has {name!r} = {code:g}, which is not in {parameter}.")
    return codes.tolist()
