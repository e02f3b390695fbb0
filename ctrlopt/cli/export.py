"""The options of `tune` and `check` that hand a design to its target: units and code."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .console import check_writable, parse_pairs
from .tune_input import parse_setting

if TYPE_CHECKING:
    from ctrlopt.tuning.controllers.base import Controller
    from ctrlopt.tuning.export.units import LoopUnits, Units, UnitsLike
    from ctrlopt.tuning.results.design import Design

_PANEL = "For the target"
_LANGUAGES = {".c": "c", ".st": "st"}

ExportPaths = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Write the controller as C (.c) or structured text (.st). May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
Precision = Annotated[
    str, typer.Option(metavar="TYPE", help="Of that code: double or float.", rich_help_panel=_PANEL)
]
UnitFlags = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Of the gains, such as time=min, repeats=true, time=sample, measurement_span=200 "
        "or preset=cmsis-dsp. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]


@dataclass(frozen=True)
class CodeFiles:
    """Each file's language follows from its ending, and the names in it from the rest."""

    paths: list[Path]
    precision: str

    def check(self) -> None:
        from ctrlopt.core.checks import one_of
        from ctrlopt.tuning.export.code import PRECISIONS
        from ctrlopt.tuning.export.listing import SIGNATURE

        one_of("--precision", self.precision, PRECISIONS)
        check_writable(*self.paths)
        for path in self.paths:
            if path.suffix.lower() not in _LANGUAGES:
                raise ValueError(f"--export needs a file that ends in .c or .st; got {path}.")
            if path.exists() and SIGNATURE.encode() not in path.read_bytes():
                raise ValueError(f"{path} exists, and ctrlopt did not write it. Name another file.")

    def write(self, design: Design) -> None:
        for path in self.paths:
            language = _LANGUAGES[path.suffix.lower()]
            code = design.code(language, name=path.stem, precision=self.precision)
            path.write_text(code, encoding="ascii")


def parse_units(flags: list[str] | None, prefixes: Collection[str] = ("",)) -> dict[str, Units]:
    """By loop, from such as "inner.output_span=100". A key without a loop holds for all.

    Args:
        prefixes: Those of the controller's blocks.
    """
    from ctrlopt.files.settings import validated
    from ctrlopt.tuning.export.units_table import UnitsTable

    if not flags:
        return {}
    tables: dict[str, dict[str, Any]] = {}
    for key, value in parse_pairs("--units", flags, "time=min").items():
        loop, _, name = key.rpartition(".")
        tables.setdefault(loop, {})[name] = value
    shared = tables.pop("", {})
    loops = [""] if "" in prefixes else [prefix.removesuffix(".") for prefix in prefixes]
    if len(loops) > 1 and shared.keys() & {"measurement_span", "output_span"}:
        raise ValueError(f"Each loop has its own spans, as in --units {loops[0]}.output_span=100.")
    return {
        loop: validated(UnitsTable, shared | tables.get(loop, {}), "--units").build()
        for loop in (tables if tables and loops == [""] else [*loops, *tables])
    }


def loop_units(units: UnitsLike, controller: Controller) -> LoopUnits:
    from ctrlopt.tuning.export.units import LoopUnits

    return LoopUnits(units, controller.blocks, controller.dt)


def given_in(units: UnitsLike, own: Controller, gains: dict[str, Any], span: float) -> Controller:
    """With these gains in these units, and this span for each proportional band that has none."""
    from ctrlopt.tuning.controllers.scheduled import Scheduled

    if isinstance(own, Scheduled):
        gains = own.by_level(gains)
    gains = loop_units(units, own).to_model(gains)
    spans = {name.removesuffix("pb") + "span": span for name in gains if name.endswith("pb")}
    return own.given(spans | gains)


def refuse_gains(settings: list[str]) -> None:
    """Among those of --set, for a command with --units."""
    from ctrlopt.tuning.export.units import NAMES_WITH_UNITS

    if unclear := NAMES_WITH_UNITS & dict(map(parse_setting, settings)).keys():
        raise ValueError(
            f"Beside --units, it is unclear which units --set {min(unclear)} is in. Give both in a "
            "spec file, under [controller] and [controller.units]."
        )
