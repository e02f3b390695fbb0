"""A PID's parameters under the names that a user chose, and the gains that they stand for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ctrlopt.tuning.export.forms import Gains

# Each parameter of the parallel form, and the one that may stand for it.
ALTERNATIVES = {"kp": "kc", "ki": "ti", "kd": "td", "tf": "n"}
# The parameters that no form of the gains has.
BESIDE_GAINS = ("b", "c", "tt")
_AT_LEAST_ZERO = ("td", "tf")
_ABOVE_ZERO = ("ti", "n", "tt")
_MAY_BE_INFINITE = ("ti", "n")


def gain_settings(arguments: Mapping[str, Any], gains: Sequence[str], kind: str) -> dict[str, Any]:
    """One setting for each of a kind's gains, under the name by which it was given."""
    settings = {}
    for gain, alternative in ALTERNATIVES.items():
        given = [name for name in (gain, alternative) if arguments.get(name) is not None]
        if len(given) > 1:
            raise ValueError(f"Give {gain} or {alternative}, not both.")
        if gain in gains:
            name = given[0] if given else gain
            settings["kp" if name == "kc" else name] = arguments.get(name)
        elif given:
            raise ValueError(f"A {kind} has no {given[0]}. Use PID.")
    return settings


def series_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """kc, ti, td and the filter. Any values of theirs are in the form, so a search stays in it."""
    checked = gain_settings(arguments, list(ALTERNATIVES), "PID")
    for gain in ("kp", "ki", "kd"):
        if arguments[gain] is not None and (gain == "kp" or arguments[gain] != 0):
            raise ValueError(f"The series form has no {gain}. Give {ALTERNATIVES[gain]} instead.")
    filter_name = "n" if "n" in checked else "tf"
    return {
        "kc": arguments["kc"],
        "ti": math.inf if arguments["ki"] == 0 else arguments["ti"],
        "td": 0.0 if arguments["kd"] == 0 else arguments["td"],
        filter_name: checked[filter_name],
    }


def check_lowest(name: str, lowest: float | None) -> None:
    """Check a parameter's value, or the lower end of its range."""
    if lowest is None:
        return
    if lowest == math.inf and name not in _MAY_BE_INFINITE:
        raise ValueError(f"{name} must be finite.")
    if name in _ABOVE_ZERO and lowest <= 0:
        hint = " Use ki=0 for no integral action." if name == "ti" else ""
        raise ValueError(f"{name} must be above 0; got {lowest}.{hint}")
    if name in _AT_LEAST_ZERO and lowest < 0:
        raise ValueError(f"{name} cannot be negative; got {lowest}.")


def gains_of(values: Mapping[str, Any]) -> Gains:
    """From values of the parallel and the standard form, which may be mixed, and arrays."""
    kp = values["kp"]
    ki = kp / values["ti"] if "ti" in values else values.get("ki", 0.0)
    kd = kp * values["td"] if "td" in values else values.get("kd", 0.0)
    has_ratio = "n" in values and np.count_nonzero(kp)
    tf = abs(kd / kp) / values["n"] if has_ratio else values.get("tf", 0.0)
    return Gains(kp, ki, kd, tf)


def under_every_name(gains: Gains) -> dict[str, float]:
    """The values of the parallel and the standard form, with the usual weights and tt."""
    values = {"kp": gains.kp, "ki": gains.ki, "kd": gains.kd, "tf": gains.tf, "b": 1.0, "c": 1.0}
    if gains.kp:
        values["ti"] = values["tt"] = gains.kp / gains.ki if gains.ki else math.inf
        values["td"] = gains.kd / gains.kp
        values["n"] = values["td"] / gains.tf if gains.tf else math.inf
    return values


def completed(values: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Any]:
    """A user's values. A term that they leave out is as fixed, or else off."""
    names = [name for pair in ALTERNATIVES.items() for name in pair]
    if set(values) - set(names) or not {"kp", "kc"} & {*values, *fixed}:
        raise ValueError(f"Give kp or kc, and any of {names[2:]}; got {list(values)}.")
    whole = dict(values)
    for gain, alternative in ALTERNATIVES.items():
        if gain not in values and alternative not in values:
            name = alternative if alternative in fixed else gain
            whole[name] = fixed.get(name, 0)
    return whole
