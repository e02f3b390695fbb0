"""What a study found."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_count, format_number, format_with_error
from ctrlopt.core.history import History
from ctrlopt.core.problem import Problem, Section
from ctrlopt.core.space import Space
from ctrlopt.core.vectors import flattened
from ctrlopt.methods.estimate import Estimate
from ctrlopt.parallel import Pool

from .origin import Origin, StudyLike
from .status import Status, Stop
from .tables import VALUE_DIGITS, constraint_table, history_table, metric_table, parameter_table
from .trials import State, Trials

if TYPE_CHECKING:
    from pandas import DataFrame

    from ctrlopt.analysis.importance.record import Importance


class _BestPoint(NamedTuple):
    """What a result recommends: an observed trial, a model's estimate, or nothing."""

    codes: np.ndarray | None
    cost: float
    constraints: np.ndarray
    trial: int | None = None

    @classmethod
    def of(cls, trials: Trials, history: History, estimate: Estimate | None) -> _BestPoint:
        if estimate is not None:
            return cls(_codes_of(estimate, trials, history), estimate.cost, estimate.constraints)
        if history.best is None:
            return cls(None, np.nan, np.full(len(trials.constraint_names), np.nan))
        number = int(history.numbers[history.best])
        return cls(trials.codes[number], trials.cost[number], trials.constraints[number], number)


def _codes_of(estimate: Estimate, trials: Trials, history: History) -> np.ndarray:
    """A point that was evaluated keeps its values, even if they lie between a parameter's steps."""
    evaluated_there = history.inside & (history.points == estimate.point).all(axis=1)
    if evaluated_there.any():
        return trials.codes[history.numbers[evaluated_there][0]]
    return history.space.from_unit(estimate.point[None])[0]


def _metrics_at(codes: np.ndarray | None, trials: Trials) -> dict[str, float]:
    """Those that a successful trial at this point reported."""
    if codes is None or not trials.metric_names:
        return {}
    is_there = (trials.state == State.DONE) & (trials.codes == codes).all(axis=1)
    columns = zip(trials.metric_names, trials.metrics[is_there].T, strict=True)
    reported = {name: values[~np.isnan(values)] for name, values in columns}
    return {name: float(values.mean()) for name, values in reported.items() if len(values)}


@dataclass(eq=False, repr=False)
class Result:
    """The best point and the history.

    Attributes:
        x, params: The best point, as an array and by name. NaN and empty if there is none.
        fun: Its cost. In a noisy study this is the model's estimate.
        stderr: The standard error of that estimate; None if `fun` was observed.
        constraints: The constraints' values there, by name.
        metrics: The further figures there, by name: the mean over the trials at that point.
        nfev: Evaluations finished, not counting earlier data.
        success: Whether there is a best point and it meets the constraints.
        converged: Whether the search has settled there. Another basin may still be better.
        status, message: Why the run ended, as a `Status` and in words.
        trial: The number of the best trial; None for an estimate.
        trials: Every trial, as arrays. `history` has the same as a table.
        cautious: Whether an untried point might do harm, so that no analysis may advise one.
        origin: The way back to the study and its objective. A pickled result has none.
    """

    x: np.ndarray
    params: dict[str, Any]
    fun: float
    stderr: float | None
    constraints: dict[str, float]
    metrics: dict[str, float]
    nfev: int
    success: bool
    converged: bool
    status: Status
    message: str
    trial: int | None
    method: str
    seed: int
    noisy: bool
    cautious: bool
    space: Space = field(repr=False)
    problem: Problem | None = field(repr=False)
    trials: Trials = field(repr=False)
    origin: Origin | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        trials: Trials,
        history: History,
        estimate: Estimate | None,
        stop: Stop,
        study: StudyLike,
        *,
        converged: bool,
    ) -> Result:
        """The result of a study. `estimate` is the best point of a noisy one."""
        space = history.space
        best = _BestPoint.of(trials, history, estimate)
        found = best.codes is not None
        constraints = dict(zip(trials.constraint_names, best.constraints.tolist(), strict=True))
        verdict = _verdict(trials, found, constraints, estimate)
        return cls(
            x=np.full(len(space.names), np.nan) if best.codes is None else space.x(best.codes),
            params={} if best.codes is None else space.params(best.codes),
            fun=float(best.cost),
            stderr=None if estimate is None else estimate.stderr,
            constraints=constraints,
            metrics=_metrics_at(best.codes, trials),
            nfev=trials.evaluations,
            success=found and all(value <= 0 for value in constraints.values()),
            converged=converged,
            status=stop.status,
            message=f"{stop.message} {verdict}".strip() or "The best point so far.",
            trial=best.trial,
            method=study.method.name,
            seed=history.seed,
            noisy=history.noisy,
            cautious=study.method.cautious,
            space=space,
            problem=study.problem,
            trials=trials,
            origin=Origin(study, history.limits),
        )

    def run_in(self, pool: Pool) -> Result:
        """This result, able to evaluate as its run did in that pool."""
        assert self.origin is not None
        return replace(self, origin=replace(self.origin, open_pool=pool.reopen))

    @property
    def can_evaluate(self) -> bool:
        """Whether `importance` can call the objective: it is at hand, and can do no harm."""
        return self.origin is not None and self.origin.has_objective and not self.cautious

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the run."""
        return self.status is Status.INTERRUPTED

    @cached_property
    def history(self) -> DataFrame:
        """One row a trial, indexed by its number.

        The columns are the parameters, `cost`, `stderr` if any is known, `constraint:<name>` and
        `metric:<name>` for each of those, `feasible`, `state`, `source` and `reason`. If a
        parameter has one of those names, it keeps it, and the other column gets a trailing
        underscore.
        """
        return history_table(self.trials, self.space)

    def importance(
        self,
        *,
        surrogate: Any = "auto",
        transform: str = "auto",
        worse: float = 0.05,
        limit: float | None = None,
        of: str = "cost",
        seed: int = 0,
        evaluations: int | None = None,
    ) -> Importance:
        """Which parameters matter, and how far each can move.

        The ranking is of the whole box if the trials speak for it, or else of a region around the
        best point.

        Args:
            surrogate: "kriging", "forest", "quadratic", "mlp" or a scikit-learn regressor. By
                default, the one of the first three that predicts held-out trials best.
            transform: "none", "log" or "rank". By default the mildest at which the worst costs
                do not drown the rest.
            worse: A parameter's acceptable range ends where the cost is this share worse.
            limit: Or where the cost reaches this.
            of: The name of a constraint or a metric, to rank the parameters by their effect on it.
            seed: Of the analysis, not of the study.
            evaluations: Call the objective up to this many more times, where that settles the
                answer. They join the study and `history` as data, which neither the budget nor
                `nfev` counts. By default only a cheap problem is called, and the study is left
                as it is.
        """
        from ctrlopt.analysis.importance.analyse import analyse

        options = (surrogate, transform, worse, limit, of, seed, evaluations)
        if evaluations:
            try:
                return analyse(self, *options)
            finally:  # After Ctrl-C too, the study has kept what was evaluated.
                self._catch_up()
        # The plots and the report each ask for the analysis, so it is kept. One by an estimator is
        # not, since the caller may change that object.
        if not isinstance(surrogate, str):
            return analyse(self, *options)
        if options not in self._analyses:
            self._analyses[options] = analyse(self, *options)
        found = self._analyses[options]
        return replace(found, table=found.table.copy(), ranges=found.ranges.copy())

    def report(
        self,
        path: str | os.PathLike[str] = "report.html",
        *,
        title: str | None = None,
        sections: Sequence[Section] = (),
        **options: Any,
    ) -> Path:
        """Write one self-contained web page: the answer first, then the evidence.

        Args:
            sections: Your own, to follow those of the problem.
            options: Those of `importance`.
        """
        from ctrlopt.analysis.report.page import write_report

        return write_report(self, Path(path), title, sections, options)

    def _catch_up(self) -> None:
        """Take in the trials that an analysis has added to the study."""
        if self.origin is not None and self.can_evaluate:
            self.trials = self.origin.study.trials()
            self._analyses.clear()
            vars(self).pop("history", None)

    @cached_property
    def _analyses(self) -> dict[Any, Importance]:
        return {}

    def sections(self) -> list[Section]:
        """What the problem's domain has to say about the best point."""
        if self.problem is None or self.problem.describe is None or not self.params:
            return []
        return list(self.problem.describe(self.x))

    def summary(self) -> str:
        """The result as text, followed by the domain's own findings."""
        parts = [repr(self)]
        for section in self.sections():
            table = "" if section.table is None else section.table.to_string()
            body = [text for text in (section.text, table) if text]
            if body:
                parts.append("\n".join([section.title, *body]).lstrip("\n"))
        return "\n\n".join(parts)

    def headline(self) -> str:
        """The cost, and what it took to find."""
        effort = self._effort()
        if not self.params:
            return f"No result from {effort}."
        if self.stderr is None:
            label = "Best cost"
            cost = format_number(self.fun, VALUE_DIGITS)
        else:
            label = "Estimated best cost"
            cost = format_with_error(self.fun, self.stderr)
        if not self.success:
            label = "Infeasible: cost"
        return f"{label} {cost} from {effort}."

    def _effort(self) -> str:
        """As in "30 evaluations by Auto and 5 rows of data, of which 2 failed"."""
        data_rows = int(np.count_nonzero(self.trials.given))
        failed = int(np.count_nonzero(self.trials.state == State.FAILED))
        sources = []
        if self.nfev or not data_rows:
            evaluations = format_count(self.nfev, "evaluation")
            sources.append(f"{evaluations} by {self.method}" if self.method else evaluations)
        if data_rows:
            sources.append(f"{format_count(data_rows, 'row')} of data")
        effort = " and ".join(sources)
        return f"{effort}, of which {failed:,} failed" if failed else effort

    def __repr__(self) -> str:
        lines = [self.headline()]
        entries = flattened(self.params, self.space.vectors)
        width = max(map(len, entries), default=0)
        for name, value in entries.items():
            text = format_number(value, VALUE_DIGITS) if isinstance(value, float) else repr(value)
            lines.append(f"  {name:<{width}} = {text}")
        for name, value in self.constraints.items():
            lines.append(f"  constraint {name}: {_standing(value)}")
        for name, value in self.metrics.items():
            lines.append(f"  metric {name}: {format_number(value)}")
        lines.append(self.message)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        tables = (
            parameter_table(self.params, self.space),
            constraint_table(self.constraints),
            metric_table(self.metrics),
        )
        markup = "".join(table.to_html() for table in tables if len(table))
        return f"<div><p><b>{escape(self.headline())}</b> {escape(self.message)}</p>{markup}</div>"


def _standing(constraint: float) -> str:
    """A constraint's value in words, since "Overshoot < 5 = -0.9" would read as the overshoot."""
    if np.isnan(constraint):
        return "not reported"
    verdict = "met with margin" if constraint <= 0 else "missed by"
    return f"{verdict} {format_number(abs(constraint))}"


def _verdict(
    trials: Trials, found: bool, constraints: dict[str, float], estimate: Estimate | None
) -> str:
    """What the message must add about the best point, if anything."""
    if not found and trials.reasons:
        last_failure = trials.reasons[max(trials.reasons)]
        return f"No evaluation succeeded. The last failure: {last_failure}"
    if not found:
        return "No point of the space has a result yet."
    misses = []
    for name, value in constraints.items():
        if np.isnan(value):
            misses.append(f"{name} (not reported)")
        elif value > 0:
            misses.append(f"{name} by {format_number(value)}")
    if misses:
        return f"No point met the constraints. The closest misses {', '.join(misses)}."
    if estimate is not None:
        stderr = format_number(estimate.stderr, digits=2)
        return f"The cost is a model's estimate, with standard error {stderr}."
    return ""
