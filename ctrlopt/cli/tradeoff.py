"""The trade-off that `ctrlopt tune` shows in place of one design, if it is asked for."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from .console import print_json

if TYPE_CHECKING:
    from ctrlopt.tuning.specfile import SpecFile

_PANEL = "Controller and goal"
_PLOT_DPI = 120

Against = Annotated[
    str | None,
    typer.Option(
        metavar="METRIC",
        help="Show the least cost for several limits on it, such as Ms or NoiseGain.",
        rich_help_panel=_PANEL,
    ),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="LIMITS", help='Those limits, as in "1.3 1.5 1.7".', rich_help_panel=_PANEL
    ),
]


def asked_tradeoff(file: SpecFile, against: str | None, at: str | None) -> dict[str, Any] | None:
    """The arguments of `tradeoff` in the file's table and the flags. None if there are neither."""
    if file.tradeoff is None and against is None and at is None:
        return None
    asked = {} if file.tradeoff is None else file.tradeoff.model_dump(exclude_none=True)
    if against is not None:  # The file's limits are for its own metric.
        asked = {"against": against}
    if at is not None:
        asked["limits"] = _numbers(at)
    return asked


def _numbers(text: str) -> list[float]:
    words = text.replace(";", " ").replace(", ", " ").split()
    if len(words) > 1 and "," in "".join(words):  # As in "1,3 1,5", with decimal commas.
        words = [text]
    try:
        return [float(number) for word in words for number in word.split(",")]
    except ValueError:
        raise ValueError(
            f'Write the limits as in --at "1.3 1.5 1.7", with decimal points; got {text!r}.'
        ) from None


def show_tradeoff(
    arguments: dict[str, Any], *, json: bool, plot: Path | None, exports: dict[str, Any]
) -> NoReturn:
    """The exit status is 1 if no limit can be met. `exports` are the flags for one design."""
    from ctrlopt.tuning.api import tradeoff

    if flags := [flag for flag, value in exports.items() if value]:
        raise ValueError(f"{flags[0]} is for one design. Choose a limit, and tune for that.")
    curve = tradeoff(**arguments)
    if json:
        print_json(curve.to_dict())
    else:
        print(f"{curve}\n\nFor rounded and checked gains, tune with one of these limits as a spec.")
    if plot is not None:
        from matplotlib.figure import Figure

        curve.plot(Figure()).savefig(plot, dpi=_PLOT_DPI)
    raise typer.Exit(0 if any(design.success for design in curve.designs) else 1)
