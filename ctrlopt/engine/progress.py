"""The progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from ctrlopt.core.formatting import format_number

from .study import Study

if TYPE_CHECKING:
    from rich.progress import Progress


def shows_bar(show: bool | None) -> bool:
    """By default only a person gets a bar: in a terminal or a notebook."""
    if show is not None:
        return show
    in_notebook = "ipykernel" in sys.modules
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    return in_notebook or in_terminal


class ProgressBar:
    """One bar for a run, or for several that follow each other. It shows inside a `with` block.

    Args:
        show: By default, in a terminal or notebook.
        total: The trials of all runs, if that is known.
    """

    def __init__(self, show: bool | None, total: int | None) -> None:
        self._display = _display(total) if shows_bar(show) else None
        self._depth = 0
        self._earlier_trials = 0

    def __enter__(self) -> Self:
        if self._display is not None:
            self._display.start()
        self._depth += 1
        return self

    def __exit__(self, *error: object) -> None:
        self._depth -= 1
        if self._display is not None and not self._depth:
            self._display.stop()

    def describe(self, text: str, **fields: Any) -> None:
        if self._display is not None:
            self._display.update(self._display.task_ids[0], description=text, **fields)

    @contextmanager
    def following(self, study: Study) -> Iterator[Callable[[], None]]:
        """Give a function to call after each of the study's results."""
        finished = 0

        def update() -> None:
            nonlocal finished
            if self._display is None:
                return
            history = study.history()
            finished = history.spent - len(history.pending)
            best = ""
            if history.best is not None:
                best = f"best {format_number(history.costs[history.best], digits=5)}"
            self.describe(best, completed=self._earlier_trials + finished)

        with self:
            update()
            yield update
        self._earlier_trials += finished


def _display(total: int | None) -> Progress:
    from rich import progress as rich
    from rich.console import Console

    clock = rich.TimeElapsedColumn() if total is None else rich.TimeRemainingColumn()
    columns = (rich.BarColumn(), rich.MofNCompleteColumn(), clock, "{task.description}")
    # Rich would move what the objective prints to the bar's stream, which is wrong for a file.
    redirect = sys.stdout.isatty()
    display = rich.Progress(*columns, console=Console(stderr=True), redirect_stdout=redirect)
    display.add_task("", total=total)
    return display
