"""Recorded arrivals and saved policies."""

import json
import re
from pathlib import Path
from typing import Any

from .policies import Perceptron, network, weight_names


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


def policy_as_dict(policy: Perceptron, sites: int) -> dict[str, Any]:
    names = weight_names(sites, hidden=policy.hidden, own_site=policy.sees_site(sites))
    return {
        "hidden": policy.hidden,
        "weights": dict(zip(names, policy.weights.tolist(), strict=True)),
    }


def read_policy(path: Path, sites: int) -> Perceptron:
    """JSON with the keys of `policy_as_dict`. The names tell whether it fits the ring."""
    try:
        saved = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(saved, dict) or not isinstance(saved.get("weights"), dict):
        raise ValueError(f'{path} must hold "weights" by name, as `sring tune --save` writes.')
    hidden, weights = saved.get("hidden", 0), saved["weights"]
    if type(hidden) is not int:
        raise ValueError(f'{path}: "hidden" must be a whole number; got {hidden!r}.')
    own_site = any("at_site_" in name for name in weights)
    names = weight_names(sites, hidden=hidden, own_site=own_site)
    if odd := sorted(set(names) ^ set(weights)):
        raise ValueError(
            f"{path} does not fit a ring of {sites} sites: the weight {odd[0]!r} is "
            f"{'missing' if odd[0] in names else 'unknown'}. Give the ring it was tuned on."
        )
    return network([weights[name] for name in names], hidden)
