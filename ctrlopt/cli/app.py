"""Gathers the commands of the sibling modules into one program."""

import gc

import typer

from . import demo, example, fit, report, rig, tune
from .console import run

# New objects between two garbage collections. At Python's 700, importing SciPy and Numba sets off
# several passes over all that has been imported, which find nothing.
_OBJECTS_PER_COLLECTION = 100_000

app = typer.Typer(
    help="Find good controller parameters in very few simulations or experiments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.commands)
app.add_typer(example.commands)
app.add_typer(tune.commands)
app.add_typer(fit.commands)
app.add_typer(rig.commands)
app.add_typer(report.commands)


def main() -> None:
    """The entry point of the `ctrlopt` script."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    run(app)
