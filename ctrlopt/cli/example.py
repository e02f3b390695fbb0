"""`ctrlopt example`: files to start from."""

from pathlib import Path
from typing import Annotated

import typer

from .console import check_writable, print_table

commands = typer.Typer()


@commands.command()
def example(
    name: Annotated[str, typer.Argument(help="Leave it out for the list.")] = "",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write it to this file.")
    ] = None,
) -> None:
    """Give a log or a spec file to start from, as in `ctrlopt example log -o loop.csv`."""
    texts = _examples()
    if not name and output is None:
        rows = [(key, text.partition("\n")[0].removeprefix("# ")) for key, text in texts.items()]
        print_table(["example", "what it shows"], rows)
    elif name not in texts:
        raise ValueError(f"There is no example {name!r}. Choose from {', '.join(texts)}.")
    elif output is None:
        print(texts[name], end="")
    else:
        _write(texts[name], output)


def _examples() -> dict[str, str]:
    from ctrlopt import rig
    from ctrlopt.identify.example_log import example_log
    from ctrlopt.tuning.specfile import examples

    return {"log": example_log()} | examples() | {"rig": rig.example()}


def _write(text: str, path: Path) -> None:
    check_writable(path)
    content = text.encode()
    if path.exists() and path.read_bytes() != content:
        raise ValueError(f"{path} exists. Name another file, or delete it first.")
    path.write_bytes(content)
    print(f"Wrote {path}.")
