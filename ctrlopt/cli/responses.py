"""The `[plant]` tables for measured frequency responses that are named on the command line."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any


def measured_plants(
    files: list[Path], settings: list[str], layout: dict[str, Any], *, estimates: bool
) -> list[dict[str, Any]]:
    """A table for each file, or none if the files are logs to fit a model to.

    Args:
        settings: Keys of the table, as in "integrators=2".
        layout: The flags on how to read a log.
        estimates: Whether the files are logs to estimate a response from.
    """
    from ctrlopt.identify.frf.columns import is_response, open_table

    keys = layout | plant_keys(settings)
    if estimates:
        if "setpoint" in keys:
            keys["excitation"] = keys.pop("setpoint")
        if "window" in keys:
            keys["window"] = list(keys["window"])
        return [{"log": str(file), **keys} for file in files]
    if settings or is_response(open_table(files[0], layout.get("sheet"))):
        return [{"response": str(file), **keys} for file in files]
    return []


def plant_keys(settings: list[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--plant takes KEY=VALUE, as in integrators=2; got {setting!r}.")
        keys[name.strip().lower().replace("-", "_")] = _value(text.strip())
    return keys


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)
