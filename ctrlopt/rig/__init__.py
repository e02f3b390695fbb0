"""Tune a live rig run by run, and fit a plant to a bump test."""

from importlib import import_module, resources
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fit import PlantFit as PlantFit
    from .fit import fit_plant as fit_plant
    from .rig import Rig as Rig
    from .rig import is_rig as is_rig

# Names load on first use, so that a rig's commands do not wait for the fitting code.
_HOMES = {"PlantFit": "fit", "Rig": "rig", "fit_plant": "fit", "is_rig": "rig"}
__all__ = [*_HOMES, "example"]


def example() -> str:
    """The text of a rig's TOML file, to start from."""
    return (resources.files(__name__) / "oven.toml").read_text(encoding="utf-8")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
