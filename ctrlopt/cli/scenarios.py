"""The flag that adds a scenario to a job, or changes one of a spec file's."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .console import parse_value

if TYPE_CHECKING:
    from ctrlopt.tuning.specfile import SpecFile

ScenarioFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--scenario",
        metavar="FILE|NAME.KEY=VALUE",
        help="A log to replay, such as day.csv, or a key such as day.load=Feed. May be repeated.",
        rich_help_panel="Controller and goal",
    ),
]
# These keys hold one text, whatever it looks like.
_TEXTS = ("file", "sheet")


def with_scenarios(file: SpecFile, flags: list[str] | None) -> SpecFile:
    """A file gives a scenario its own name. A list has commas, and a window two dots."""
    from ctrlopt.files.settings import validated
    from ctrlopt.tuning.scenario.signals import name_of_file
    from ctrlopt.tuning.specfile.scenario import ScenarioTable

    tables = {name: table.model_dump(exclude_unset=True) for name, table in file.scenario.items()}
    for flag in flags or []:
        path, is_key, text = flag.partition("=")
        if not is_key:
            path, text = f"{name_of_file(flag)}.file", flag
        name, *keys = path.strip().replace("-", "_").split(".")
        if not keys:
            raise ValueError(f"Write --scenario day.csv, or as in day.load=Feed; got {flag!r}.")
        name = next((known for known in tables if known.lower() == name.lower()), name)
        table = tables.setdefault(name, {})
        *parents, key = map(str.lower, keys)
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise ValueError(f"In --scenario {flag}, {parent} has no keys.")
        table[key] = text if key in _TEXTS and not text.isdecimal() else _value(key, text)
    scenarios = {
        name: validated(ScenarioTable, table, f"The scenario {name}")
        for name, table in tables.items()
    }
    words = re.findall(r"\w+", " ".join([file.minimize or "", *file.subject_to]).lower())
    for name in scenarios.keys() - file.scenario.keys() if file.minimize else ():
        if name.lower() not in words:
            raise ValueError(
                f'No cost or spec reads {name}. Add one, as in --minimize "IAE({name})".'
            )
    return file.model_copy(update={"scenario": scenarios})


def _value(key: str, text: str) -> Any:
    values = [parse_value(part.strip()) for part in text.split(".." if key == "window" else ",")]
    return values if len(values) > 1 else values[0]
