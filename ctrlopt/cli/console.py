"""Output and error handling shared by the command lines."""

import codecs
import io
import json
import math
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ctrlopt.core.formatting import format_number

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]

# The same exit status that Typer gives for a wrong option.
_BAD_INPUT_STATUS = 2
# The error handler for output that is redirected in a code page, as Windows does by default.
_IN_ASCII = "ctrlopt.in_ascii"
_ASCII_SIGNS = {
    "±": "+/-",
    "≤": "<=",
    "≥": ">=",
    "°": "deg",
    "·": "*",
    "×": "x",
    "²": "^2",
    "−": "-",
}


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """One character that the output cannot hold: a sign, a Greek letter's name, or its code."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    name = unicodedata.name(character, "").lower().split()
    spelled = name[-1] if "greek" in name else json.dumps(character).strip('"')
    return _ASCII_SIGNS.get(character, spelled), error.start + 1


codecs.register_error(_IN_ASCII, _in_ascii)


def run(app: typer.Typer) -> None:
    """Run a command line. Bad input ends it with one message and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_IN_ASCII)
    try:
        app()
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(_BAD_INPUT_STATUS)


def check_writable(*paths: Path | None) -> None:
    """Refuse an output that has no place to go, before the work that would fill it."""
    for path in paths:
        if path is None:
            continue
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder. Name a file.")


def parse_pairs(option: str, flags: Iterable[str], example: str) -> dict[str, Any]:
    """The keys of a table, from such as "time=min". Text needs no quotes."""
    pairs = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals:
            raise ValueError(f"{option} takes KEY=VALUE, as in {example}; got {flag!r}.")
        pairs[name.strip().lower().replace("-", "_")] = parse_value(text.strip())
    return pairs


def parse_value(text: str) -> Any:
    """A number, true or false, or else the text."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print cells as plain text, never as markup, with numbers as `format_number` has them."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, title=Text(title), title_justify="left")
    for row in rows:
        cells = [Text(format_number(cell)) for cell in row]
        table.add_row(*cells)
    Console().print(table)


def print_json(value: object) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_json_value(value), indent=2))


def _json_value(value: Any) -> Any:
    """The value in plain Python types, with None for each number that is not finite."""
    if hasattr(value, "tolist"):  # A NumPy array or scalar.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
