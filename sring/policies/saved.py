"""A policy's file: its weights by name, and the settings of the ring that it was tuned on."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

from .networks import Perceptron
from .window import named_network


class SavedPolicy(NamedTuple):
    """A policy from a file, and those settings of the ring it was tuned on that the file gives."""

    policy: Perceptron
    ring_settings: dict[str, Any]


def write_policy(path: Path, weights: dict[str, float], ring_settings: dict[str, Any]) -> None:
    content = {"ring": ring_settings, "weights": weights}
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_policy(path: Path, sites: int) -> SavedPolicy:
    """Read what `write_policy` wrote, for a ring of this size."""
    from ctrlopt.files.text import read_text  # It is slow to load, and most runs read no file.

    settings = {}
    try:
        content = json.loads(read_text(path))
        if not isinstance(content, dict) or not isinstance(content.get("weights"), dict):
            raise ValueError('Expected "weights" by name, as `sring tune --save` writes them.')
        if isinstance(content.get("ring"), dict):
            settings = content["ring"]
        return SavedPolicy(named_network(content["weights"], sites), settings)
    except ValueError as error:
        hint = _size_hint(settings, sites)
        raise ValueError(f"Cannot use the policy in {path}. {error}{hint}") from None


def _size_hint(settings: dict[str, Any], sites: int) -> str:
    if settings.get("sites", sites) == sites:
        return ""
    size = "floors" if settings.get("floors") else "sites"
    return f" This one was tuned on {settings[size]!r} {size}, so give a ring of that size."
