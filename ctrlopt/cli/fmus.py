"""The `[plant]` tables for FMUs that are named on the command line."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .console import parse_pairs, parse_value

_OF_A_PARAMETER = "parameters."


def fmu_plants(
    files: list[Path], settings: list[str], layout: dict[str, Any]
) -> list[dict[str, Any]]:
    """A table for each file, or none if they are no FMUs. `measured_plants` explains the rest."""
    is_fmu = [file.suffix.lower() == ".fmu" for file in files]
    if not any(is_fmu):
        return []
    if not all(is_fmu):
        raise ValueError("Give FMUs alone. For a family of several kinds, write a spec file.")
    # A variable's name keeps its letter case.
    starts = [each for each in settings if each.lower().startswith(_OF_A_PARAMETER)]
    others = [each for each in settings if each not in starts]
    keys = layout | parse_pairs("--plant", others, "operating_points=4")
    if isinstance(levels := keys.get("operating_points"), str):
        keys["operating_points"] = list(map(parse_value, levels.split(",")))
    pairs = (each[len(_OF_A_PARAMETER) :].partition("=") for each in starts)
    keys["parameters"] = {name.strip(): parse_value(value.strip()) for name, _, value in pairs}
    return [{"fmu": str(file), **keys} for file in files]
