"""Spec files: a plant, a controller and a goal in TOML."""

from .controller import CONTROLLER_TYPES, ControllerTable, controller_from
from .file import SpecFile, examples, read_spec

__all__ = [
    "CONTROLLER_TYPES",
    "ControllerTable",
    "SpecFile",
    "controller_from",
    "examples",
    "read_spec",
]
