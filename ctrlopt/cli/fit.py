"""`ctrlopt fit`: from logs to a file that `ctrlopt tune` takes."""

import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctrlopt.core.formatting import shell_word

from .console import JsonFlag, check_writable, print_json
from .log_options import with_log_options

if TYPE_CHECKING:
    from ctrlopt.tuning.plants.fitted import PlantFit

commands = typer.Typer()

_PLOT_DPI = 110
# The file's last line has a checksum of the rest, which shows whether the user has edited it.
_CHECKSUM_PREFIX = "# Checksum "
_HINTS = """\
# Add specs here, and then what you know of the controller:
# subject_to = ["Overshoot <= 10"]
# [controller]
# type = "PI"
# limits = [0, 100]

"""


@commands.command()
@with_log_options
def fit(
    logs: Annotated[list[Path], typer.Argument(help="Logs of one plant, in open or closed loop.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The file for tune. By default, the log with .toml."),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The picture. By default, the output with .fit.png.")
    ] = None,
    model: Annotated[
        str,
        typer.Option(help="auto, first_order, second_order, third_order, integrating or unstable."),
    ] = "auto",
    limits: Annotated[
        str | None,
        typer.Option(
            metavar="LOW..HIGH", help="The actuator's, if its input was logged unlimited."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write a poor fit too, and over an existing file.")
    ] = False,
    as_json: JsonFlag = False,
    *,
    layout: dict[str, Any],
) -> None:
    """Fit a model with dead time to logs, plot it, and write it for `ctrlopt tune`."""
    output = output or logs[0].with_suffix(".toml")
    plot = plot or output.with_suffix(".fit.png")
    check_writable(output, plot)
    for log in filter(None, [*logs, layout.get("validate")]):
        if log.resolve() in (output.resolve(), plot.resolve()):
            raise ValueError(f"That would overwrite the log {log}. Name another file.")
    if output.exists() and not force and not _is_unedited(output):
        raise ValueError(f"{output} exists. Name another file with -o, or add --force.")

    bounds = parse_limits(limits)
    plant = fit_quietly(logs, model=model, limits=bounds, **layout)
    save_plot(plant, plot)
    accepted = force or plant.verdict != "poor"
    if accepted:
        _write_spec(plant, output)

    if as_json:
        print_json(
            summary(plant) | {"plot": str(plot), "output": str(output) if accepted else None}
        )
    elif accepted:
        print(f"{plant}\nWrote {plot} and {output}. Next: ctrlopt tune {shell_word(output)}")
    else:
        print(f"{plant}\nWrote {plot}, but no model to tune on. --force writes it anyway.")
    raise typer.Exit(0 if accepted else 1)


def fit_quietly(logs: list[Path], **options: Any) -> "PlantFit":
    """`fit_plant` without its warning about a poor fit, since a command prints the verdict."""
    from ctrlopt.tuning.plants.fitted import fit_plant

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return fit_plant(logs, **options)


def parse_limits(text: str | None) -> list[float | None] | None:
    """Those in "0..100". A side that is left out is open."""
    if text is None:
        return None
    try:
        low, high = (float(side) if side.strip() else None for side in text.split(".."))
    except ValueError:
        raise ValueError(f"--limits takes LOW..HIGH, as in 0..100; got {text!r}.") from None
    return [low, high]


def save_plot(plant: "PlantFit", path: Path) -> None:
    from matplotlib.figure import Figure

    # A figure that pyplot does not manage needs no display.
    plant.plot(Figure()).savefig(path, dpi=_PLOT_DPI)


def _write_spec(plant: "PlantFit", path: Path) -> None:
    heading = f"# Fitted by ctrlopt fit: {plant.formula}, in seconds. The fit is {plant.verdict}.\n"
    text = heading + _HINTS + plant.to_toml()
    path.write_text(f"{text}{_CHECKSUM_PREFIX}{_checksum(text)}\n", encoding="utf-8")


def summary(plant: "PlantFit") -> dict[str, Any]:
    """What --json prints."""
    return {
        "kind": plant.kind,
        "params": plant.params,
        "stderr": plant.stderr,
        "gain_interval": plant.gain_interval,
        "explained": plant.explained,
        "rms": plant.rms,
        "noise": plant.noise,
        "verdict": plant.verdict,
        "remarks": plant.remarks,
        "closed_loop": plant.identified.knowledge.closed_loop,
        "columns": plant.log.columns,
        "notes": plant.log.notes,
        "current": plant.law and plant.law.settings,
    }


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _is_unedited(path: Path) -> bool:
    """Whether the file is an earlier fit to which the user has added nothing."""
    from ctrlopt.files.text import read_text

    text, _, checksum = read_text(path).rpartition(_CHECKSUM_PREFIX)
    return checksum.strip() == str(_checksum(text))
