"""A whole tuning, from the set-up to the final check, within one time limit and one bar."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.notch_low_pass import LowPass
from ctrlopt.tuning.controllers.pid import PI
from ctrlopt.tuning.deadline import OutOfTime, deadline
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.setup import Setup, set_up
from ctrlopt.tuning.metrics.frequency import Ms
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.integrals import IAE
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.results.design import Design, UnfinishedDesign, design_of

from . import notes
from .defaults import aims_of, default_limits
from .guided import guided_design
from .job import prepare
from .rounds import Rounds
from .scheduled import prepared
from .tuner import Tuner

# The trial in flight and the final check may take this many seconds beyond `max_time`.
_GRACE = 3.0


def tuned_in_time(
    setup: Setup, controller: Controller, goal: Goal, x0: Any, options: Mapping[str, Any]
) -> Design:
    """The design for a user's goal. `x0` and the options are those of `tune`."""
    if options.get("max_time") is not None:
        _load_kernels(of_a_series=len(controller.blocks) > 1)
    rounds = Rounds(options)
    with rounds.bar, deadline(math.inf if rounds.end is None else rounds.end + _GRACE):
        try:
            rounds.bar.describe("finding a start")
            if setup.family.is_costly:
                return guided_design(setup, controller, goal, x0, rounds)
            design = Tuner(prepared(setup, controller, goal, x0, rounds), rounds).design()
            if rounds.end is None:
                return design
            rounds.bar.describe("final check")
            return _with_its_table(design)
        except OutOfTime:
            return _unfinished(setup, controller, goal, rounds)


@cache
def _load_kernels(*, of_a_series: bool) -> None:
    """Judge a small loop before the clock starts, since a first run compiles for many seconds."""
    goal = Goal(IAE(), [Ms() <= 2])
    for each in (PI() * LowPass() if of_a_series else PI(), PI(dt=0.1)):
        setup, controller = set_up(Plant(([1], [1, 1])), each, goal, step=1, load=1, horizon=None)
        prepare(setup, controller, goal, x0=None)


def _with_its_table(design: Design) -> Design:
    """Simulate now what printing needs, while the deadline holds. The baseline can be left out."""
    design.to_dict()
    with suppress(OutOfTime):
        str(design)
        return design
    return design_of(design, baseline=None)


def _unfinished(setup: Setup, controller: Controller, goal: Goal, rounds: Rounds) -> Design:
    """The best controller so far, or else the start, with no verdict on its responses."""
    if not rounds.history:
        limited = Goal(goal.cost, goal.specs + default_limits(setup.family, controller, goal))
        start = controller.fixed_at(controller.start(setup.family, aims_of(limited)).values)
        return UnfinishedDesign(limited, start, Bench(setup), notes=[notes.CHECK_OUT_OF_TIME])
    latest = rounds.history[-1]
    return UnfinishedDesign(
        rounds.history[0].found.goal,
        latest.found.tuned,
        latest.found.bench,
        notes=[notes.CHECK_OUT_OF_TIME],
        values=latest.values,
        evaluations=rounds.evaluations,
        last_round=latest.result,
    )
