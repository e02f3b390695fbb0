"""Recorded arrivals and saved policies."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from .checks import bits
from .policies import Perceptron, named_network

_HEADER = re.compile(r'(^|[;,\t|])[\s"]*arrivals?[\s"]*($|[;,\t|])', re.IGNORECASE)
_BIT = re.compile(r"\+?([01])([.,]0*)?([eE][+-]?0+)?")


def read_arrivals(path: Path) -> np.ndarray:
    """A bit a step: a text of nothing but 0 and 1, or a table with a column "arrival"."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if re.fullmatch(r"\s*[01][01\s]*", text):
        return bits("arrivals", text)

    # Not the general table reader, which may skip a row: that would move every later arrival to
    # another site.
    lines = text.rstrip("\n\t ,;").splitlines()
    header = next((k for k, line in enumerate(lines) if _HEADER.search(line)), None)
    if header is None:
        raise ValueError(
            f"{path} must hold nothing but 0 and 1, or be a CSV table in UTF-8 with a column "
            "'arrival'."
        )
    rows = csv.reader(lines[header:], delimiter=max(";,\t|", key=lines[header].count))
    names = [name.strip() for name in next(rows)]
    column = next(k for k, name in enumerate(names) if _HEADER.search(name))
    arrivals = []
    for row in rows:
        if sum(map(bool, names)) > 1 and not "".join(row).strip():
            continue
        cell = "".join(row[column : column + 1]).strip()
        if not (bit := _BIT.fullmatch(cell)):
            found = repr(cell[:40]) if cell else "nothing. Fill it in, or delete the row"
            raise ValueError(
                f"{path}, line {header + rows.line_num}: each row is a step, and its arrival must "
                f"be 0 or 1; got {found}."
            )
        arrivals.append(bit[1])
    if not arrivals:
        raise ValueError(f"{path} has no rows below its header.")
    return bits("arrivals", "".join(arrivals))


def read_policy(path: Path, sites: int) -> Perceptron:
    """JSON with "weights" by name. The names tell whether they fit the ring."""
    try:
        saved = json.loads(path.read_bytes())
        if not isinstance(saved, dict) or not isinstance(saved.get("weights"), dict):
            raise ValueError('Expected "weights" by name, as `sring tune --save` writes them.')
        return named_network(saved["weights"], sites)
    except ValueError as error:
        raise ValueError(f"Cannot use the policy in {path}. {error}") from None
