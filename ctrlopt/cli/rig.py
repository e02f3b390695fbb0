"""The commands of a live rig: create, ask, tell, status, undo, import and export."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctrlopt.core.formatting import format_count, shell_word

from .console import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from ctrlopt.rig.importing.earlier import ImportSummary
    from ctrlopt.rig.rig import Rig
    from ctrlopt.rig.runs import RigRun

commands = typer.Typer()

_PANEL = "A live rig"
# About as many as a terminal has lines. `export` gives all of them.
_SHOWN_RUNS = 50
# The command was in order but had nothing to do, which lets a script's loop end.
_NOTHING_DONE_STATUS = 1

StudyFile = Annotated[Path, typer.Argument(help="The study's file, from `ctrlopt create`.")]


@commands.command(rich_help_panel=_PANEL)
def create(
    file: Annotated[Path | None, typer.Argument(help="The settings, in TOML.")] = None,
    study: Annotated[
        Path | None, typer.Argument(help="The study's file. By default, FILE with .db.")
    ] = None,
    example: Annotated[
        bool, typer.Option("--example", help="Print a TOML file to start from.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Start a study of a live rig."""
    if example:
        from ctrlopt.rig import example as example_text

        print(example_text(), end="")
        return
    if file is None:
        raise ValueError("Name a TOML file. `ctrlopt create --example > rig.toml` writes one.")
    from ctrlopt.rig.limits import limit_label
    from ctrlopt.rig.rig import Rig

    study = study or file.with_suffix(".db")
    verb = "Kept" if study.exists() else "Created"
    rig = Rig.create(file, study)
    budget = rig.study.budget
    specs = [limit_label(limit) for limit in [*rig.limits.specs, *rig.unlogged.specs]]
    aborts = [limit_label(limit) for limit in [*rig.limits.aborts, *rig.unlogged.aborts]]
    if as_json:
        print_json({"study": str(study), "budget": budget, "specs": specs, "abort": aborts})
        return
    at_most = "at most " if rig.settings.uses_model else ""
    cost = rig.judge.cost_name
    if rig.settings.uses_model:
        cost = rig.settings.minimize or "set-point and load IAE"
    print(f"{verb} {study}: least {cost} in {at_most}{budget} runs.")
    print(f"Specs: {', '.join(specs) or 'none'}")
    print(f"Abort limits: {', '.join(aborts) or 'none'}")
    print(f"Next: {_command_line('ask', study)}")


@commands.command(rich_help_panel=_PANEL)
def ask(
    study: StudyFile,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Repeat the best or the present settings now.")
    ] = False,
    budget: Annotated[int | None, typer.Option(help="Change the number of runs in all.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the settings to run next. Exit status 1 means that all runs are done."""
    from ctrlopt.methods.base import StudyFinished
    from ctrlopt.rig.notes import Purpose
    from ctrlopt.rig.runs import settings_text

    rig = _open(study)
    try:
        run = rig.ask(confirm=confirm, budget=budget)
    except StudyFinished as finished:
        if as_json:
            print_json({"finished": str(finished)})
        else:
            print(finished, rig.status(), sep="\n")
        raise typer.Exit(_NOTHING_DONE_STATUS) from None
    if as_json:
        print_json(_as_data(run))
        return
    why = {Purpose.BASELINE: " (the present settings)", Purpose.CONFIRM: " (the best, repeated)"}
    print(f"Run {run.number}: {settings_text(run.params)}{why.get(run.purpose, '')}")
    if run.expected is not None:
        print(run.expected)
    result = "LOG.csv" if rig.settings.scores_logs else "COST"
    print(f"Then: {_command_line('tell', study)} {result}")


# Unknown options pass, so that a negative cost is not taken for one.
@commands.command(rich_help_panel=_PANEL, context_settings={"ignore_unknown_options": True})
def tell(
    study: StudyFile,
    result: Annotated[str | None, typer.Argument(help="The run's CSV log, or its cost.")] = None,
    failed: Annotated[
        str | None, typer.Option(metavar="REASON", help="The run tripped or was stopped.")
    ] = None,
    applied: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A setting that was really used. Repeatable."),
    ] = None,
    measured: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A value that has a limit. Repeatable."),
    ] = None,
    skip: Annotated[
        bool, typer.Option("--skip", help="Withdraw the run; it counts for nothing.")
    ] = False,
    comment: Annotated[str, typer.Option(help="Kept with the run.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """Record the pending run: its log, its cost, or that it failed."""
    from ctrlopt.rig.runs import RunState

    if skip and (result or failed):
        raise ValueError("--skip takes no result. Leave one of them out.")
    if result is not None and result.startswith("--"):
        raise ValueError(f"There is no option {result}. A log or a cost follows the study's name.")
    rig = _open(study)
    if skip:
        run = rig.skip()
    else:
        run = rig.tell(
            None if result is None else _log_or_cost(result),
            failed=failed,
            applied=_named_values(applied or []),
            measured=_measured_values(measured or []),
            comment=comment,
        )
    if as_json:
        print_json(_as_data(run))
        return
    print(run)
    if run.closes and (standing := rig.status()).finished:
        print(standing)
    if run.state is RunState.FAILED and not run.broken:
        print("It counts as bad. If the settings were not the cause: undo, then tell --skip.")


@commands.command(rich_help_panel=_PANEL)
def status(study: StudyFile, as_json: JsonFlag = False) -> None:
    """Show the runs, the best settings and the gain over the present ones."""
    rig = _open(study, readonly=True)
    standing = rig.status()
    if as_json:
        print_json(asdict(standing) | {"runs": [_as_data(run) for run in standing.runs]})
        return
    header, rows = standing.table(rig.judge.cost_name, rig.limits.measures)
    title = standing.name
    if len(rows) > _SHOWN_RUNS:
        title += f" (the last {_SHOWN_RUNS} runs)"
    if rows:
        print_table(header, rows[-_SHOWN_RUNS:], title)
    print(standing)


@commands.command(rich_help_panel=_PANEL)
def undo(study: StudyFile, as_json: JsonFlag = False) -> None:
    """Take back the latest result or import."""
    rig = _open(study)
    pending_before = {trial.number for trial in rig.study.pending}
    runs = rig.undo()
    if as_json:
        print_json([_as_data(run) for run in runs])
        return
    print(_undo_text(runs))
    pending_now = {trial.number for trial in rig.study.pending}
    for number in sorted(pending_before - pending_now):
        print(f"Run {number} is withdrawn. If it was run, tell it later with --applied.")


@commands.command("import", rich_help_panel=_PANEL)
def import_runs(
    study: StudyFile,
    sources: Annotated[
        list[Path], typer.Argument(help="Tables of runs, logs, or folders of logs.")
    ],
    as_json: JsonFlag = False,
) -> None:
    """Add earlier runs. The budget does not count them."""
    imported = _open(study).import_runs(*sources)
    if as_json:
        print_json(asdict(imported))
    else:
        _print_import(imported)
    if imported.skipped and not imported.added and not imported.known:
        raise typer.Exit(_NOTHING_DONE_STATUS)


@commands.command(rich_help_panel=_PANEL)
def export(
    study: StudyFile,
    output: Annotated[
        Path | None, typer.Argument(help="The table. By default, STUDY with .csv.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Write the model instead, as a file for `ctrlopt tune`.")
    ] = None,
) -> None:
    """Write the runs as a CSV table, and their raw signals into a folder beside it."""
    if model is not None:
        if output is not None:
            raise ValueError("Export the runs and the model one at a time.")
        _open(study, readonly=True).save_model(model)
        print(f"Wrote {model}. Next: {_command_line('tune', model)}")
        return
    output = output or study.with_suffix(".csv")
    _open(study, readonly=True).export(output)
    print(f"Wrote {output}")


def _open(study: Path, *, readonly: bool = False) -> Rig:
    from ctrlopt.rig.rig import Rig

    if study.suffix.lower() == ".toml":
        raise ValueError(f"{study} holds settings. Give the study's file, {study.stem}.db.")
    return Rig.open(study, readonly=readonly)


def _command_line(command: str, study: Path) -> str:
    """A command on this study, for the user to copy."""
    return f"ctrlopt {command} {shell_word(study)}"


def _as_data(run: RigRun) -> dict[str, Any]:
    """A run as `--json` prints it."""
    time = None if run.time is None else run.time.isoformat()
    return asdict(run) | {"time": time, "verdict": run.verdict}


def _undo_text(runs: list[RigRun]) -> str:
    from ctrlopt.rig.runs import RunState, settings_text

    if len(runs) > 1:
        return f"Took back the import of {format_count(len(runs), 'run')}."
    (run,) = runs
    text = f"Took back run {run.number} ({settings_text(run.params)})."
    return f"{text} It is pending again." if run.state is RunState.PENDING else text


def _print_import(imported: ImportSummary) -> None:
    for reason in imported.skipped:
        print(f"Left out: {reason}")
    for reason in imported.failed:
        print(f"Counts as bad: {reason}.")
    text = f"Imported {format_count(imported.added, 'run')}."
    if imported.known:
        text += f" Logs that the study held already: {imported.known}."
    print(text)


def _log_or_cost(result: str) -> str | float:
    if Path(result).is_file():
        return result
    cost = _number_or_text(result)
    if isinstance(cost, str):
        raise ValueError(f"{result} is neither a file nor a number.")
    return cost


def _measured_values(pairs: list[str]) -> dict[str, float]:
    values = _named_values(pairs)
    for name, value in values.items():
        if isinstance(value, str):
            raise ValueError(f"--measured takes numbers; got {name}={value}.")
    return values


def _named_values(pairs: list[str]) -> dict[str, Any]:
    """The values of options such as kc=3.5. A name may hold "=", as SettlingTime(band=5) does."""
    values = {}
    for pair in pairs:
        name, _, value = pair.rpartition("=")
        if not name:
            raise ValueError(f"Write NAME=VALUE, as in kc=3.5; got {pair!r}.")
        values[name.strip()] = _number_or_text(value)
    return values


def _number_or_text(text: str) -> float | str:
    """A number, with a decimal point or comma, or else the text."""
    from ctrlopt.files.numbers import is_missing, number

    # In a table, words such as "none" mark a missing number. Here they may name an option.
    if is_missing(text) and text.lower() != "nan":
        return text
    try:
        return number(text, "")
    except ValueError:
        return text
