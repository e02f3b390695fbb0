"""The settings that a run really had."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ctrlopt.core.space import Space
from ctrlopt.files.names import matches

from .runs import RigRun


def by_parameter(space: Space, applied: Mapping[str, Any]) -> dict[str, Any]:
    """The same values under the parameters' own names, however they were spelt."""
    names = space.names
    values = {}
    for name, value in applied.items():
        found = matches(names, name)
        if len(found) != 1:
            raise ValueError(f"There is no parameter {name!r}. They are {list(names)}.")
        values[names[found[0]]] = value
    return values


def settings_used(space: Space, pending: RigRun | None, applied: dict[str, Any]) -> dict[str, Any]:
    """Those that were asked for, but for the ones that were applied in their place."""
    params = applied if pending is None else pending.params | applied
    lacking = [name for name in space.names if name not in params]
    if lacking:
        raise ValueError(
            "No run is pending. Ask for one first, or say which settings were applied: "
            f"{', '.join(lacking)}."
        )
    return space.params(space.codes(params, "The applied settings"))
