"""`ctrlopt fit`: from logs to a file that `ctrlopt tune` takes."""

import shlex
import warnings
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .console import JsonFlag, check_writable, print_json
from .log_options import with_log_options

if TYPE_CHECKING:
    from ctrlopt.tuning.plants.fitted import PlantFit

commands = typer.Typer()

_PLOT_DPI = 110
# The file's last line has a checksum of the rest, which shows whether the user has edited it.
_CHECKSUM_PREFIX = "# Checksum "
_CONTROLLER_HINT = """
# Add what you know of the controller. Specs go above [plant], as in subject_to = ["Ms <= 1.6"].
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
    validate: Annotated[
        Path | None, typer.Option(help="Another log, on which the model is checked.")
    ] = None,
    u0: Annotated[float | None, typer.Option(help="The input before the log began.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Write a poor fit too, and over an existing file.")
    ] = False,
    as_json: JsonFlag = False,
    *,
    layout: dict[str, Any],
) -> None:
    """Fit a model with dead time to logs, plot it, and write it for `ctrlopt tune`."""
    from ctrlopt.tuning.plants.fitted import fit_plant

    output = output or logs[0].with_suffix(".toml")
    plot = plot or output.with_suffix(".fit.png")
    check_writable(output, plot)
    for log in filter(None, [*logs, validate]):
        if log.resolve() in (output.resolve(), plot.resolve()):
            raise ValueError(f"That would overwrite the log {log}. Name another file.")
    if output.exists() and not force and not _is_unedited(output):
        raise ValueError(f"{output} exists. Name another file with -o, or add --force.")

    # The warning about a poor fit would only repeat the verdict that is printed below.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        plant = fit_plant(logs, model=model, u0=u0, validate=validate, **layout)
    _save_plot(plant, plot)
    accepted = force or plant.verdict != "poor"
    if accepted:
        _write_spec(plant, output)

    if as_json:
        print_json(_summary(plant, plot, output if accepted else None))
    elif accepted:
        print(f"{plant}\nWrote {plot} and {output}. Next: ctrlopt tune {shlex.quote(str(output))}")
    else:
        print(f"{plant}\nWrote {plot}, but no model to tune on. --force writes it anyway.")
    raise typer.Exit(0 if accepted else 1)


def _save_plot(plant: "PlantFit", path: Path) -> None:
    from matplotlib.figure import Figure

    from ctrlopt.identify.plots import FIGURE_SIZE

    # A figure that pyplot does not manage needs no display.
    figure = Figure(figsize=FIGURE_SIZE, layout="constrained")
    plant.plot(figure).savefig(path, dpi=_PLOT_DPI)


def _write_spec(plant: "PlantFit", path: Path) -> None:
    heading = f"# Fitted by ctrlopt fit: {plant.formula}, in seconds. The fit is {plant.verdict}.\n"
    text = heading + plant.to_toml() + _CONTROLLER_HINT
    path.write_text(f"{text}{_CHECKSUM_PREFIX}{_checksum(text)}\n", encoding="utf-8")


def _summary(plant: "PlantFit", plot: Path, output: Path | None) -> dict[str, Any]:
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
        "plot": str(plot),
        "output": None if output is None else str(output),
    }


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _is_unedited(path: Path) -> bool:
    """Whether the file is an earlier fit to which the user has added nothing."""
    from ctrlopt.files.text import read_text

    text, _, checksum = read_text(path).rpartition(_CHECKSUM_PREFIX)
    return checksum.strip() == str(_checksum(text))
