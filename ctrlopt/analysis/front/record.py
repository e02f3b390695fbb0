"""What `pareto` found."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctrlopt.core.formatting import format_count, printable
from ctrlopt.core.history import History
from ctrlopt.core.problem import Section
from ctrlopt.engine.result import Result
from ctrlopt.methods.pareto import method
from ctrlopt.methods.pareto.dominance import hypervolume
from ctrlopt.surrogates.base import Context

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """The feasible trials that no other beats in every objective.

    Attributes:
        front: A row for each, by trial number: the objectives, and then the parameters. With noise
            the objectives are a model's estimates, and each has a column `stderr:<name>`.
        objectives: Their values, in a row for each successful trial.
        feasible: Whether each of those rows meets the constraints.
        reference: The point up to which the hypervolume counts, by name.
        result: The study's `Result`, whose cost is the first objective.
    """

    front: pd.DataFrame
    objectives: pd.DataFrame
    feasible: np.ndarray
    reference: dict[str, float]
    result: Result

    @classmethod
    def of(cls, result: Result, history: History, given: dict[str, float]) -> Front:
        names = history.metric_names
        values = history.metrics
        errors = {}
        modelled = method.rows_to_model(history)
        if history.noisy and len(modelled) > 1:
            context = Context(np.random.default_rng(history.seed), noisy=True)
            models = method.objective_models(history, modelled, context)
            values, stderr = method.estimates(history, models)
            errors = {f"stderr:{name}": each for name, each in zip(names, stderr.T, strict=True)}
        rows = method.front_rows(history, values) if len(modelled) else modelled
        trials = pd.Index(history.numbers, name="trial")
        objectives = pd.DataFrame(values, trials, list(names))
        parameters = result.history[list(history.space.names)]
        parameters = parameters.rename(columns={name: f"{name}_" for name in names})
        front = objectives.assign(**errors).iloc[rows].join(parameters)
        reference = given
        if len(rows):
            point = method.reference_point(history, values[rows], given)
            reference = dict(zip(names, point.tolist(), strict=True))
        return cls(front, objectives, history.eligible, reference, result)

    @property
    def history(self) -> pd.DataFrame:
        """Every trial, with the objectives as measured in the columns `metric:<name>`."""
        return self.result.history

    @property
    def nfev(self) -> int:
        """Evaluations finished, not counting earlier data."""
        return self.result.nfev

    @property
    def success(self) -> bool:
        """Whether the front has a point."""
        return len(self.front) > 0

    def hypervolume(self, reference: Mapping[str, float] | None = None) -> float:
        """The volume of objective values that the front beats, up to a reference point."""
        names = list(self.objectives)
        if unknown := [name for name in reference or {} if name not in names]:
            raise ValueError(f"reference names {unknown}, but the objectives are {names}.")
        if not self.success:
            return 0.0
        corner = self.reference | dict(reference or {})
        return hypervolume(self.front[names].to_numpy(), np.array([corner[k] for k in names]))

    def plot(self, figure: Figure | None = None) -> Figure:
        """The front among the other trials, for each pair of objectives."""
        from .plots import draw_front

        return draw_front(self.front, self.objectives, self.feasible, figure)

    def report(
        self, path: str | os.PathLike[str] = "front.html", *, title: str = "Pareto front"
    ) -> Path:
        """Write one self-contained web page, with the plot and the table."""
        from ctrlopt.analysis.report.page import write_sections

        front = Section("The front", self._explanation(), self.front, self.plot)
        sections = [front] if self.success else []
        return write_sections(self.result, Path(path), title, self.headline(), sections)

    def headline(self) -> str:
        """How many points it has, and what they took to find."""
        effort = format_count(self.nfev, "evaluation")
        if not self.success:
            return f"No feasible point from {effort}."
        return f"{format_count(len(self.front), 'point')} on the front, from {effort}."

    def _explanation(self) -> str:
        text = "No other feasible trial is at least as low as one of these in every objective."
        if self.result.noisy:
            text += " The objectives are a smooth model's estimates, with its standard errors."
        return text

    def __repr__(self) -> str:
        body = self.front if self.success else self.result.message
        return printable(f"{self.headline()}\n{body}")
