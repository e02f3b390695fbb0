"""The search on a plant whose simulation is costly.

Everything that a model can decide is decided on the plant's `guide`: the start, the default cost,
the limits that give way, and all that is read in frequency. One round of real trials then begins at
the model's optimum, with the model as the `model` of its study.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ctrlopt.core.outcome import Outcome
from ctrlopt.engine.driver import Driver
from ctrlopt.engine.study import Study
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.box import Box
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.deadline import deadline
from ctrlopt.tuning.loops.bench import BoxObjective
from ctrlopt.tuning.loops.loop import all_stable
from ctrlopt.tuning.loops.setup import Setup
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.results.design import Design, design_of

from . import notes
from .calm import slowed
from .job import Job
from .rounds import CostlyRound, Round, Rounds
from .scheduled import prepared
from .tuner import Tuner


@dataclass(frozen=True)
class _GuidedConstants:
    # A miss in the final check would cost trials, so the model's grids are so many times finer.
    density: int = 2
    # The box spans this factor each way from the model's optimum.
    box_factor: float = 4.0
    # If the loop does not come to rest there, each further start has this share of the gain.
    slowing: float = 0.5
    most_slowings: int = 5
    # Without a budget, the trials end at so many, and so many more for each parameter.
    base_trials: int = 10
    trials_per_parameter: int = 10
    # They end sooner once a feasible trial differs from the least cost by a share in this range,
    same_cost: tuple[float, float] = (-1e-3, 4e-3)
    # or so many in a row, and as many more as there are parameters, have gained less than this.
    patience: int = 2
    least_gain: float = 5e-3


_CONSTANTS = _GuidedConstants()
_NO_TRIALS = "These gains were found on the model alone, and the simulator only checked them."
_NEVER_RESTS = (
    "If the simulator hunts or ripples for ever, as with stiction or a periodic load, give it a "
    "duration."
)


def guided_design(
    setup: Setup, controller: Controller, wanted: Goal, x0: Any, rounds: Rounds
) -> Design:
    """The arguments are those of `prepare`. The time limit cuts no costly run short."""
    job = prepared(replace(setup, family=setup.family.guides), controller, wanted, x0, rounds)
    job = replace(job, bench=job.bench.scaled(density=_CONSTANTS.density))
    modelled = Tuner(job, rounds.on_a_model()).design()
    bench = replace(modelled.bench, setup=replace(modelled.bench.setup, family=setup.family))
    # Each column of the table takes runs, so only the user's own gains get one.
    baseline = job.baseline if job.baseline_name == "x0" else None
    on_the_model = replace(modelled, bench=bench, baseline=baseline)
    untried = replace(on_the_model, evaluations=0, notes=[*modelled.notes, _NO_TRIALS])
    pairs = zip(setup.family.plants, modelled.loops, strict=True)
    is_doubtful = any(plant.doubt(loop.frequency) for plant, loop in pairs)
    if is_doubtful or not (modelled.stable and modelled.goal.scenarios):
        return untried
    search = _GuidedSearch(job, modelled, on_the_model)
    if not search.keeps_limits(modelled.values):
        return untried
    with deadline(math.inf):
        return _after_trials(search, on_the_model, rounds)


def _after_trials(search: _GuidedSearch, on_the_model: Design, rounds: Rounds) -> Design:
    latest = search.best(rounds)
    remarks = list(on_the_model.notes)
    if latest.found.unjudged or any(loop.runs_away for loop in latest.found.loops):
        remarks.append(_NEVER_RESTS)
    if rounds.store is not None and len(rounds.history) > 1:
        remarks.append(notes.FIRST_ROUND_STORED)
    if rounds.is_out_of_time:
        remarks.append(notes.SEARCH_OUT_OF_TIME)
    return design_of(
        latest.found,
        baseline=on_the_model.baseline,
        baseline_name=on_the_model.baseline_name,
        notes=remarks,
        values=latest.values,
        evaluations=rounds.evaluations,
        closest_miss=not latest.found.success,
        last_round=latest.result,
    )


class RestingObjective(BoxObjective):
    """A trial fails if a response does not come to rest, since its design would."""

    def __call__(self, x: np.ndarray) -> Outcome | float:
        for loop in self.bench.loops(self.box.fixed_at(x)):
            for scenario in self.goal.scenarios if loop.stable else ():
                if any(each.ending.is_early for each in loop.responses(scenario)):
                    return math.nan
        return super().__call__(x)


class _GuidedSearch:
    """The rounds of real trials. `real` is the modelled design on the costly plants."""

    def __init__(self, job: Job, modelled: Design, real: Design) -> None:
        self._job = job
        self._modelled = modelled
        self._real = real
        specs = modelled.goal.specs
        self._in_frequency = Goal(None, [spec for spec in specs if not spec.metric.reads_response])
        self._in_time = Goal(modelled.goal.cost, [s for s in specs if s.metric.reads_response])

    def keeps_limits(self, values: Values) -> bool:
        return all(each <= 0 for each in self._excesses(self._job.controller.fixed_at(values)))

    def _excesses(self, controller: Controller) -> list[float]:
        """Of stability and the specs in frequency, which need no simulation."""
        loops = self._modelled.bench.loops(controller)
        if not all_stable(loops):
            return [math.nan]
        return list(self._in_frequency.constraints(loops, self._job.back_off).values()) or [-1.0]

    def best(self, rounds: Rounds) -> Round:
        """A round ends at once if its start does not come to rest. The next starts slower."""
        job = self._job
        optimum = self._modelled.values
        has_x0 = job.baseline_name == "x0" and self.keeps_limits(job.start)
        latest = self._round(rounds, optimum, [job.start] if has_x0 else [])
        for count in range(1, 1 + _CONSTANTS.most_slowings):
            factor = _CONSTANTS.slowing**count
            start = slowed(job.controller, optimum, factor, factor**2)
            if latest.result.params or not rounds.may_go_on():
                break
            if start != optimum and self.keeps_limits(start):
                latest = self._round(rounds, start, [])
        return latest

    def _round(self, rounds: Rounds, start: Values, others: list[Values]) -> Round:
        back_off = self._job.back_off
        on_the_model = self._modelled.bench
        box = Box(self._job.controller, start, _CONSTANTS.box_factor, others)
        parts = CostlyRound(
            objective=RestingObjective(box, self._in_time, self._real.bench, back_off),
            model=BoxObjective(box, self._in_time, on_the_model, back_off),
            limits=[lambda x: self._excesses(box.fixed_at(x))],
            judged=BoxObjective(box, self._modelled.goal, on_the_model),
            start=start,
        )
        return rounds.run_guided(parts, partial(_plan, [box.point(each) for each in others]))


def _plan(others: list[dict[str, Any]], driver: Driver) -> None:
    study = driver.study
    driver.search(until=lambda study: study.history().number > 0)
    if study.history().spent == 1:
        driver.evaluate(others)
    driver.search(until=lambda study: not study.successes or _has_converged(study))


def _has_converged(study: Study) -> bool:
    history = study.history()
    most = _CONSTANTS.base_trials + _CONSTANTS.trials_per_parameter * history.dimension
    if history.spent >= most:
        return True
    is_feasible = np.all(history.constraints <= 0, axis=1)
    costs = np.where(is_feasible, history.costs, np.inf)
    if len(costs) < 2 or not np.isfinite(best_before := costs[:-1].min()):
        return False
    low, high = _CONSTANTS.same_cost
    if low * abs(best_before) <= costs[-1] - best_before <= high * abs(best_before):
        return True
    earlier = costs[: -(_CONSTANTS.patience + history.dimension)].min(initial=np.inf)
    return bool(earlier - costs.min() <= _CONSTANTS.least_gain * abs(costs.min()))
