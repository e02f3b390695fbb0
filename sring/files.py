"""Recorded arrivals and saved policies."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from ctrlopt.files import read_table

from .checks import bits
from .policies import Perceptron, named_network

_NAMES = ("arrival", "arrivals")
_GAP = re.compile(r'^"?[01].*\n(?=[\s"]*\n[\s"]*[01])', re.MULTILINE)


def read_arrivals(path: Path) -> np.ndarray:
    """A bit a step: a text of nothing but 0 and 1, or a table with a column "arrival"."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.fullmatch(r"\s*[01][01\s]*", text):
        return bits("arrivals", text)
    table = read_table(path, _NAMES)
    if (column := table.find(*_NAMES)) is None:
        raise table.lacks("'arrival'", "Add it, or give a file of nothing but 0 and 1.")
    arrivals = table.numbers([column])[:, 0]
    if not len(arrivals):
        raise ValueError(f"{path} has no rows below its header.")
    if len(wrong := np.flatnonzero(~np.isin(arrivals, (0, 1)))):
        place = table.place(int(wrong[0]))
    elif sum(map(bool, table.names)) == 1 and (gap := _GAP.search(text)):
        # In a single column an empty row may be a missing value, and skipping it would move
        # every later arrival to another site.
        line = text.count("\n", 0, gap.end()) + 1
        place = f"{path}, line {line}"
    else:
        return bits("arrivals", arrivals)
    raise ValueError(
        f"{place}: each row is a step, and its arrival must be 0 or 1. Correct or delete the row."
    )


def read_policy(path: Path, sites: int) -> tuple[Perceptron, dict[str, Any]]:
    """JSON with "weights" by name, and the settings of the "ring" that they were tuned on."""
    try:
        saved = json.loads(path.read_bytes())
        if not isinstance(saved, dict) or not isinstance(saved.get("weights"), dict):
            raise ValueError('Expected "weights" by name, as `sring tune --save` writes them.')
        ring = saved.get("ring")
        return named_network(saved["weights"], sites), ring if isinstance(ring, dict) else {}
    except ValueError as error:
        raise ValueError(f"Cannot use the policy in {path}. {error}") from None
