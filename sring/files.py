"""Recorded arrivals and saved policies."""

import json
import re
from pathlib import Path

from .policies import Perceptron, named_network


def read_arrivals(path: Path) -> str:
    """A text file of 0 and 1, in lines of any length, as a string. Headings on top are skipped."""
    # Only digits matter, so a heading in any 8-bit encoding does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is not plain text; save it as UTF-8 or CSV.")
    rows: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        row = line.strip(' \t\xa0",;')
        if re.fullmatch(r"[01][01 ]*", row):
            rows.append(row)
        elif row and (rows or not re.match(r"\D*[^\W\d]", row)):
            raise ValueError(
                f"{path}, line {number}: expected only 0 and 1, a bit a step, in one column; "
                f"got {line[:40]!r}."
            )
    if not rows:
        raise ValueError(f"{path} has no arrivals: expected 0 and 1, a bit a step.")
    return "".join(rows)


def read_policy(path: Path, sites: int) -> Perceptron:
    """JSON with "weights" by name. The names tell whether they fit the ring."""
    try:
        saved = json.loads(path.read_bytes())
        if not isinstance(saved, dict) or not isinstance(saved.get("weights"), dict):
            raise ValueError('Expected "weights" by name, as `sring tune --save` writes them.')
        return named_network(saved["weights"], sites)
    except ValueError as error:
        raise ValueError(f"Cannot use the policy in {path}. {error}") from None
