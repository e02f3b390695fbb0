"""The designs along a trade-off. Each search starts from its neighbours' results.

The sweep runs from the loosest limit to the tightest. The best basin of the cost may change on the
way, so the tightest also gets a search from scratch. A sweep back then carries any better basin
towards the looser limits, for as long as it stays better.

A series that seeks bandwidth evolves its own start, which is quicker than a descent. So there it is
the evolution that carries on from the last limit, in each of its best basins.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import Setup
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.results.design import Design

from .defaults import aims_of, default_limits
from .job import Job, prepare
from .predictor import predicted
from .rounds import Rounds
from .tuner import Tuner

# Another design replaces one if its cost is lower by this share.
_BETTER = 2e-3
# Grids serve for loops that are up to this factor faster or slower.
_MOST_DRIFT = 1.4


class Sweep:
    """One goal, with each of several limits on one metric.

    Args:
        x0, options: Those of `tune`.
    """

    def __init__(
        self, setup: Setup, controller: Controller, goal: Goal, x0: Any, options: Mapping[str, Any]
    ) -> None:
        self._setup = setup
        self._controller = controller
        self._goal = goal
        self._x0 = x0
        self._options = options
        self._notes: list[str] = []
        self._basins: tuple[tuple[float, ...], ...] = ()

    def designs(self, specs: Sequence[Spec]) -> list[Design]:
        """One for each spec. They are distinct, and the loosest comes first."""
        job = self._job(specs[0])
        designs = [self._searched(job)]
        # Costs are comparable only if a default cost, and the window of an offset, stay the same.
        self._goal = Goal(job.goal.cost, self._goal.specs)
        self._setup = job.bench.setup
        while len(designs) < len(specs) and _is_feasible(designs[-1]):
            designs.append(self._next(job, specs[len(designs)], designs))
        feasible = list(filter(_is_feasible, designs))
        designs[: len(feasible)] = self._swept_back(job, feasible, specs)
        # What no controller meets, none meets with a tighter limit.
        missed = designs[-1]
        return designs + [self._judged(missed, spec) for spec in specs[len(designs) :]]

    def _next(self, first: Job, spec: Spec, earlier: Sequence[Design]) -> Design:
        if _is_feasible(found := self._continued(first, spec, earlier)):
            return found
        return self._searched(self._job(spec))

    def _swept_back(self, first: Job, designs: list[Design], specs: Sequence[Spec]) -> list[Design]:
        last = len(designs) - 1
        splits_the_set = any(spec.metric.reads_response for spec in first.goal.specs)
        has_basins = splits_the_set or first.other_starts or first.controller.takes_a_resonance
        is_new = False
        if last > 0 and has_basins:
            search = self._checked if first.start_is_near else self._searched
            rival = search(self._job(specs[last]))
            if is_new := _is_better(rival, designs[last]):
                designs[last] = rival
        for index in reversed(range(last)):
            if is_new or _is_better(designs[index + 1], designs[index]):
                rival = self._continued(first, specs[index], [designs[index + 1]])
                if is_new := _is_better(rival, designs[index]):
                    designs[index] = rival
        return designs

    def _job(self, spec: Spec) -> Job:
        job = prepare(self._setup, self._controller, self._wanted(spec), self._x0)
        self._notes = self._notes or job.notes
        if job.start_is_near:
            self._starts(job, basins=())
        return replace(job, notes=self._notes)

    def _wanted(self, spec: Spec) -> Goal:
        return Goal(self._goal.cost, [spec, *self._goal.specs])

    def _searched(self, job: Job, **options: Any) -> Design:
        rounds = Rounds({**self._options, **options})
        with rounds.bar:
            return Tuner(job, rounds).design()

    def _continued(self, first: Job, spec: Spec, earlier: Sequence[Design]) -> Design:
        """The design for this spec, from those before it on the way."""
        latest = earlier[-1]
        wanted = self._wanted(spec)
        defaults = default_limits(self._setup.family, self._controller, wanted)
        job = replace(
            first,
            goal=Goal(wanted.cost, wanted.specs + defaults),
            users_specs=wanted.specs,
            defaults=defaults,
            bench=self._bench_for(latest),
            start=latest.values,
            other_starts=[],
            start_is_near=True,
            may_have_idle_terms=latest.notes != first.notes,
        )
        if first.start_is_near:
            return self._checked(replace(job, start=self._starts(job, self._basins)[0]))
        if len(earlier) > 1:
            job = replace(job, start=predicted(job, spec, earlier[-2].values, latest.values))
        return self._searched(job)

    def _checked(self, job: Job) -> Design:
        """A start that is a search itself needs a descent only if it fails the final check."""
        design = self._searched(job, budget=1)
        return design if _is_feasible(design) else self._searched(job)

    def _starts(self, job: Job, basins: tuple[tuple[float, ...], ...]) -> list[Values]:
        """The controller's starts near these basins. They are the next ones to follow."""
        family = self._setup.family
        aims = aims_of(job.goal)._replace(basins=basins)
        starts = [job.controller.start(family, aims).values]
        starts += job.controller.other_starts(family, aims)
        self._basins = tuple(tuple(start.values()) for start in starts)
        return starts

    def _bench_for(self, latest: Design) -> Bench:
        """Its own, until the loop's speed has moved too far from what that was made for."""
        bench = latest.bench
        made_for = bench.resolution.speeds
        slow = min(loop.frequency.speeds.slow for loop in latest.loops)
        if made_for and abs(math.log(slow / made_for.slow)) < math.log(_MOST_DRIFT):
            return bench
        return bench.made_for(latest.tuned, latest.goal.scenarios)

    def _judged(self, missed: Design, spec: Spec) -> Design:
        """The same controller against another limit."""
        return replace(missed, goal=Goal(missed.goal.cost, [spec, *missed.goal.specs[1:]]))


def _is_feasible(design: Design) -> bool:
    """Whether it passes its checks, whatever the quality of a fit."""
    return design.stable and not design.closest_miss


def _is_better(rival: Design, design: Design) -> bool:
    return _is_feasible(rival) and rival.cost < design.cost - _BETTER * abs(design.cost)
