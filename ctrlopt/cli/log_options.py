"""The flags that say how to read and check a log, for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

_STRETCH = "START..END"


def _option(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Log")


def _column(help: str) -> Any:
    return _option(metavar="COLUMN", help=help)


def _layout(
    time: Annotated[str | None, _column("The times. Give a name, or a number from 1.")] = None,
    control: Annotated[str | None, _column("The plant's input.")] = None,
    measurement: Annotated[str | None, _column("The plant's output.")] = None,
    setpoint: Annotated[str | None, _column("The set-point of a closed loop.")] = None,
    inputs: Annotated[
        list[str] | None,
        _option("--input", "--inputs", metavar="COLUMN", help="A further input. May be repeated."),
    ] = None,
    time_unit: Annotated[
        str | None, _option(metavar="UNIT", help="us, ms, s, min, h or d.")
    ] = None,
    dt: Annotated[
        float | None, _option(metavar="SECONDS", help="The sample period of a log without times.")
    ] = None,
    window: Annotated[
        str | None, _option(metavar=_STRETCH, help="The part to read: 60..900, 60.., 10:05..10:20.")
    ] = None,
    leave_out: Annotated[
        list[str] | None, _option(metavar=_STRETCH, help="A part not to use. May be repeated.")
    ] = None,
    sheet: Annotated[str | None, _option(metavar="NAME", help="That of a workbook.")] = None,
    u0: Annotated[
        float | None, _option(metavar="VALUE", help="The input before the log began.")
    ] = None,
    validate: Annotated[
        Path | None, _option(metavar="LOG", help="Another log, on which the model is checked.")
    ] = None,
) -> dict[str, Any]:
    """The keywords of `fit_plant` for those flags that were given."""
    keywords = {
        "time": time,
        "control": control,
        "measurement": measurement,
        "setpoint": setpoint,
        "inputs": inputs or None,
        "time_unit": time_unit,
        "dt": dt,
        "window": _stretch("--window", window) if window else None,
        "leave_out": [_stretch("--leave-out", text) for text in leave_out] if leave_out else None,
        "sheet": sheet,
        "u0": u0,
        "validate": validate,
    }
    return {name: value for name, value in keywords.items() if value is not None}


def with_log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags. Its argument `layout` gets them as keywords of `fit_plant`."""
    flags = inspect.signature(_layout, eval_str=True).parameters
    arguments = inspect.signature(command, eval_str=True).parameters
    own = [each for each in arguments.values() if each.name != "layout"]

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        layout = _layout(**{name: given.pop(name) for name in flags})
        command(**given, layout=layout)

    # Typer reads a command's options from its signature and its annotations.
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *flags.values())]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


def _stretch(flag: str, text: str) -> tuple[float | str | None, float | str | None]:
    start, dots, end = text.partition("..")
    if not dots:
        raise ValueError(f"{flag} takes {_STRETCH}, as in 60..900 or 10:05..10:20; got {text!r}.")
    return _instant(start), _instant(end)


def _instant(text: str) -> float | str | None:
    """A number or a clock time. None stands for the log's own start or end."""
    if not text.strip():
        return None
    try:
        return float(text)
    except ValueError:
        return text
