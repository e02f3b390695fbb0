"""A space as plain data, and back."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Any

from ctrlopt.core.parameters import Choice, Integer, Parameter, Real
from ctrlopt.core.space import Space
from ctrlopt.core.vectors import Vector, grouped

from .codec import encode


def describe_space(space: Space) -> dict[str, Any]:
    parameters = [
        {"name": name, **_describe(parameter)} for name, parameter in space.parameters.items()
    ]
    vectors = {"vectors": space.vectors} if space.vectors else {}
    return {"keywords": space.keywords, "parameters": parameters, **vectors}


def restore_space(description: dict[str, Any]) -> Space:
    """The space, with a label in place of each option that is not plain data."""
    parameters = {item["name"]: _restore(item) for item in description["parameters"]}
    parameters = grouped(parameters, description.get("vectors", {}), Vector)
    return Space(parameters, keywords=description["keywords"])


def space_difference(stored: dict[str, Any], given: dict[str, Any]) -> str:
    """The first difference between two descriptions, or ""."""
    for old, new in zip_longest(stored["parameters"], given["parameters"]):
        if old != new:
            return f"it has {_in_words(old)} where this call has {_in_words(new)}"
    return ""


def _in_words(item: dict[str, Any] | None) -> str:
    return "nothing" if item is None else f"{item['name']!r} = {_restore(item)}"


def _describe(parameter: Parameter) -> dict[str, Any]:
    if isinstance(parameter, Choice):
        options = [_stored_option(option, index) for index, option in enumerate(parameter.options)]
        return {"kind": "choice", "options": options}
    is_integer = isinstance(parameter, Integer)
    number = int if is_integer else float
    return {
        "kind": "integer" if is_integer else "real",
        "low": number(parameter.low),
        "high": number(parameter.high),
        "log": bool(parameter.log),
        "step": None if parameter.step is None else number(parameter.step),
    }


def _restore(item: dict[str, Any]) -> Parameter:
    if item["kind"] == "choice":
        return Choice(item["options"])
    kind = {"real": Real, "integer": Integer}[item["kind"]]
    return kind(item["low"], item["high"], log=item["log"], step=item["step"])


def _stored_option(option: Any, index: int) -> Any:
    """The option itself, or else a label that is the same in every process."""
    if _equals_its_stored_copy(option):
        return option
    without_address = re.sub(r" at 0x\w+", "", repr(option))
    label = getattr(option, "__name__", None) or without_address
    return f"{label} (option {index + 1})"


def _equals_its_stored_copy(option: Any) -> bool:
    """Objects cannot be stored, and arrays and NaN do not compare equal to their copies."""
    try:
        text, arrays = encode(option)
    except TypeError:
        return False
    return not arrays and b'"nan"' not in text
