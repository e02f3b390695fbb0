"""Rounds of trials that share one budget, one time limit and one progress bar."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from ctrlopt.core.checks import optional_number, whole_number
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space
from ctrlopt.engine.driver import Driver
from ctrlopt.engine.progress import ProgressBar
from ctrlopt.engine.result import Result
from ctrlopt.engine.status import Status
from ctrlopt.tuning.controllers.box import Box
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.loops.bench import BoxObjective
from ctrlopt.tuning.results.assessment import Assessment

from .plan import Plan
from .stores import name_in_store

# Unless the user gives a budget, the optimiser's method has this one. It is ample for one basin.
_METHOD_BUDGET = 60
_METHOD_BUDGET_PER_PARAMETER = 50
# Descents end by themselves, so this budget of a round is a safeguard only.
_SAFEGUARD_PER_PARAMETER = 2000
# With a smaller budget than this, each trial has to count, and the method leads.
_AMPLE_PER_PARAMETER = 100
# A trial is well inside a limit by one of these shares of it.
_ROOMS = (0.01, 0.05)
# Any other end of a round, such as a target or Ctrl-C, ends the whole search.
_ROUND_IS_OVER = (Status.CONVERGED, Status.BUDGET_SPENT, Status.SPACE_EXHAUSTED)


@dataclass(frozen=True)
class Round:
    """A round's result, with its best values and their final check.

    Attributes:
        edges: The bounds of our choice that the values touch, as `Box.edges` gives them.
        is_unbounded: Whether the cost went on falling beyond them, however far they were moved.
    """

    result: Result
    values: Values
    found: Assessment
    edges: dict[str, int]
    is_unbounded: bool = False


@dataclass(frozen=True)
class CostlyRound:
    """What a round of costly trials knows beforehand.

    Attributes:
        objective, model: With the specs in time only, on the plants and on their guides.
        limits: The other specs, as the study's known limits.
        judged: The whole goal, on the guides.
        start: Its optimum.
    """

    objective: BoxObjective
    model: BoxObjective
    limits: list[Callable[..., Any]]
    judged: BoxObjective
    start: Values


def with_more_room(tried: Sequence[tuple[Round, BoxObjective]]) -> Round:
    """The last round or, if only the final check fails it, a trial well inside the limits.

    A later round's trials crowd on the limits, so those of the earlier ones count too.
    """
    latest, _ = tried[-1]
    if latest.found.success or not latest.result.success:
        return latest
    for room, (each, objective) in product(_ROOMS, reversed(tried)):
        trials = each.result.trials
        roomy = np.flatnonzero(trials.inside & (trials.constraints <= -room).all(axis=1))
        if len(roomy):
            codes = trials.codes[roomy[np.argmin(np.nan_to_num(trials.cost[roomy], nan=np.inf))]]
            safer = _round_at(Space(objective.box.space).params(codes), each.result, objective)
            if safer.found.success:
                return safer
    return latest


def _round_at(point: Mapping[str, Any], result: Result, objective: BoxObjective) -> Round:
    box = objective.box
    values = box.values(point)
    found = Assessment(objective.goal, box.controller.fixed_at(values), objective.bench)
    return Round(result, values, found, box.edges(point))


class Rounds:
    """Runs each round as a study of its own. The time counts from now.

    Args:
        options: Those of `minimize`.

    Attributes:
        end: The reading of `time.monotonic` from which no trial starts. None if there is no limit.
        history: The rounds so far.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = dict(options)
        budget = self._options.pop("budget", None)
        self._budget = None if budget is None else whole_number("budget", budget, least=1)
        max_time = optional_number("max_time", self._options.pop("max_time", None), least=0)
        self.end = None if max_time is None else time.monotonic() + max_time
        self.bar = ProgressBar(self._options.pop("progress", None), self._budget)
        # Later rounds have other boxes and costs, so the store and earlier data are the first's.
        self.store = self._options.pop("store", None)
        self._data = self._options.pop("data", None)
        self.history: list[Round] = []

    @property
    def evaluations(self) -> int:
        return sum(each.result.nfev for each in self.history)

    @property
    def is_out_of_time(self) -> bool:
        return self._time_left() == 0

    def may_go_on(self) -> bool:
        latest = self.history[-1]
        if latest.result.status not in _ROUND_IS_OVER or self.is_out_of_time:
            return False
        return self._budget is None or self.evaluations < self._budget

    def run(
        self,
        objective: BoxObjective,
        starts: Sequence[Values],
        *,
        is_costly: bool = False,
        scatters: bool = False,
        is_near: bool = False,
        seeks_islands: bool = True,
        may_be_rugged: bool = False,
    ) -> Round:
        """One round.

        Args:
            is_costly: A trial takes longer than the method's choice of it.
            is_near: The starts lie near the best optimum, so a descent from each is enough.
        """
        box = objective.box
        size = len(box.space)
        method_leads = not (scatters or (is_near and box.is_continuous)) and self._method_leads(
            box, is_costly
        )
        in_time = [limit for limit in objective.goal.limits if limit.spec.metric.reads_response]
        plan = Plan(
            starts=[box.point(start) for start in starts],
            method_trials=self._method_trials(size) if method_leads else 0,
            # The loop shapes of the built-in controllers have few basins; a user's may have many.
            is_global=box.controller.is_users_own,
            scatters=scatters,
            limits_in_time=in_time if seeks_islands and not (is_costly or is_near) else [],
            is_near=is_near,
            may_be_rugged=may_be_rugged,
        )
        result = self._driver(objective, starts[0], is_costly).run(plan)
        self.history.append(_round_at(result.params or box.point(starts[0]), result, objective))
        return self.history[-1]

    def on_a_model(self) -> Rounds:
        """Rounds whose trials are free, so that they share only the seed and the time."""
        return Rounds(
            {"seed": self._options.get("seed"), "max_time": self._time_left(), "progress": False}
        )

    def run_guided(self, guide: CostlyRound, plan: Callable[[Driver], object]) -> Round:
        """One round of costly trials."""
        objective = guide.objective
        knowledge = {"model": guide.model, "subject_to": guide.limits}
        driver = self._driver(objective, guide.start, True, guide.judged, knowledge)
        result = driver.run(plan)
        point = result.params or objective.box.point(guide.start)
        self.history.append(_round_at(point, result, replace(objective, goal=guide.judged.goal)))
        return self.history[-1]

    def _method_leads(self, box: Box, is_costly: bool) -> bool:
        if is_costly or box.controller.is_users_own or not box.is_continuous:
            return True
        if self._options.get("method") is not None or self._data is not None:
            return True
        return self._budget is not None and self._budget < _AMPLE_PER_PARAMETER * len(box.space)

    def _method_trials(self, parameters: int) -> int:
        return self._budget or _METHOD_BUDGET + _METHOD_BUDGET_PER_PARAMETER * parameters

    def _driver(
        self,
        objective: BoxObjective,
        start: Values,
        is_costly: bool,
        named_by: BoxObjective | None = None,
        knowledge: Mapping[str, Any] | None = None,
    ) -> Driver:
        box = objective.box
        name = "Controller tuning"
        options: dict[str, Any] = self._options | {"max_time": self._time_left()}
        options |= knowledge or {}
        if not self.history:
            options |= {"store": self.store, "data": self._data}
            if self.store is not None:
                name = name_in_store(self.store, named_by or objective, start)
        if self._budget is None:
            budget = _SAFEGUARD_PER_PARAMETER * len(box.space)
        else:
            budget = self._budget - self.evaluations
        problem = Problem(box.space, objective, name=name, x0=box.point(start), cheap=not is_costly)
        return Driver.create(problem, budget=budget, progress=self.bar, **options)

    def _time_left(self) -> float | None:
        return None if self.end is None else max(self.end - time.monotonic(), 0.0)
