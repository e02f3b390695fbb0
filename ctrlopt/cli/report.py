"""`ctrlopt report`: a web page about a study or a table of evaluations."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import JsonFlag, print_json

if TYPE_CHECKING:
    from ctrlopt.analysis.front.record import Front
    from ctrlopt.analysis.importance.record import Importance
    from ctrlopt.engine.result import Result

commands = typer.Typer()

# A study's file is an SQLite database, and every one of those begins with these bytes.
_SQLITE_HEADER = b"SQLite format 3\x00"


@commands.command()
def report(
    source: Annotated[Path, typer.Argument(help="A study's file, or a CSV table of evaluations.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The page. By default, SOURCE with .html."),
    ] = None,
    cost: Annotated[str | None, typer.Option(help="A table's column of results.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A table's column that is no parameter. Repeatable.")
    ] = None,
    noisy: Annotated[bool, typer.Option("--noisy", help="A table's repeats differ.")] = False,
    transform: Annotated[str, typer.Option(help="Of the cost: auto, none, log or rank.")] = "auto",
    limit: Annotated[
        float | None, typer.Option(help="The highest acceptable cost. By default, the best + 5 %.")
    ] = None,
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a web page with the best point, which parameters matter, and the evidence."""
    path = output or source.with_suffix(".html")
    if not _is_study(source):
        from ctrlopt.analysis.importance.table import result_of_table

        result = result_of_table(source, cost=cost, ignore=ignore or [], noisy=noisy)
    elif cost or ignore or noisy:
        raise ValueError(f"--cost, --ignore and --noisy are for tables, and {source} is a study.")
    elif (front := _front_of_study(source)) is not None:
        if limit is not None or transform != "auto":
            raise ValueError(f"--limit and --transform are for one cost, and {source} has several.")
        _report_front(front, path, title or source.stem, as_json)
        return
    else:
        result = _result_of_study(source)

    problem_name = "" if result.problem is None else result.problem.name
    page = result.report(
        path,
        title=title or problem_name or source.stem,
        transform=transform,
        limit=limit,
    )
    importance = result.importance(transform=transform, limit=limit)
    if as_json:
        _print_as_json(page, result, importance)
    else:
        print(result, importance, f"Wrote {page}", sep="\n\n")


def _is_study(source: Path) -> bool:
    with source.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _front_of_study(source: Path) -> Front | None:
    """None unless `pareto` made the study."""
    from ctrlopt.analysis.front.record import Front
    from ctrlopt.engine.study import Study
    from ctrlopt.methods.pareto.method import Pareto

    study = Study.open(source, readonly=True)
    if not isinstance(study.method, Pareto):
        return None
    return Front.of(study.result(), study.history(), study.method.reference)


def _report_front(front: Front, path: Path, title: str, as_json: bool) -> None:
    page = front.report(path, title=title)
    if as_json:
        print_json({"report": str(page), "front": front.front.to_dict("index")})
    else:
        print(front, f"Wrote {page}", sep="\n\n")


def _result_of_study(source: Path) -> Result:
    from ctrlopt.engine.study import Study
    from ctrlopt.rig.rig import Rig, is_rig

    if is_rig(source):
        return Rig.open(source, readonly=True).result()
    return Study.open(source, readonly=True).result()


def _print_as_json(page: Path, result: Result, importance: Importance) -> None:
    from ctrlopt.core.vectors import flattened

    print_json(
        {
            "report": str(page),
            "params": flattened(result.params, result.space.vectors),
            "fun": result.fun,
            "stderr": result.stderr,
            "metrics": result.metrics,
            "success": result.success,
            "importance": {
                "verdict": importance.verdict,
                "reliable": importance.reliable,
                "scope": importance.scope,
                "surrogate": importance.surrogate,
                "r2": importance.r2,
                "transform": importance.transform.name,
                "table": importance.table.to_dict("index"),
            },
        }
    )
