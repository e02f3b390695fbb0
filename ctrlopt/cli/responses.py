"""The `[plant]` tables for measured frequency responses that are named on the command line."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .console import parse_pairs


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

    keys = layout | parse_pairs("--plant", settings, "integrators=2")
    if estimates:
        if "setpoint" in keys:
            keys["excitation"] = keys.pop("setpoint")
        if "window" in keys:
            keys["window"] = list(keys["window"])
        return [{"log": str(file), **keys} for file in files]
    if settings or is_response(open_table(files[0], layout.get("sheet"))):
        return [{"response": str(file), **keys} for file in files]
    return []
