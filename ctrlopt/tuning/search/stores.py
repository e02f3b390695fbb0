"""The name by which a store is known to hold the trials of one tuning job and no other."""

from __future__ import annotations

import math
import os
import re
import zlib
from contextlib import suppress

import numpy as np

from ctrlopt.core.outcome import Outcome
from ctrlopt.engine.study import Study
from ctrlopt.tuning.controllers.start import Values
from ctrlopt.tuning.loops.bench import BoxObjective
from ctrlopt.tuning.metrics.frequency import Ms

# Release 0.1.0 named a job by values from another simulator, so that name cannot be made again.
_FIRST_RELEASES_NAME = re.compile("Controller tuning [0-9a-f]{8}")
# Such a store is this job's if so many of its trials give the same results again, to this share.
_REPEATED_TRIALS = 5
_AGREEMENT = 0.01


def name_in_store(store: str | os.PathLike[str], objective: BoxObjective, start: Values) -> str:
    """The job's name. A store that has another name is then refused."""
    with suppress(OSError):  # The file is new, or is damaged, which the search will report.
        study = Study.open(store, readonly=True)
        if _FIRST_RELEASES_NAME.fullmatch(study.problem_name) and _repeats(study, objective):
            return study.problem_name
    return f"Controller tuning job {_fingerprint(objective, start)}"


def _repeats(study: Study, objective: BoxObjective) -> bool:
    """Whether the stored trials have this objective's costs and constraints."""
    trials = study.result().trials
    if list(study.space.names) != list(objective.box.space):
        return False
    for row in np.flatnonzero(np.isfinite(trials.cost))[:_REPEATED_TRIALS]:
        outcome = objective(study.space.x(trials.codes[row]))
        if not isinstance(outcome, Outcome):
            return False
        now = outcome.named_constraints
        if set(now) != set(trials.constraint_names):
            return False
        moves = trials.constraints[row] - [now[name] for name in trials.constraint_names]
        same_cost = math.isclose(outcome.total, trials.cost[row], rel_tol=_AGREEMENT)
        if not same_cost or np.any(np.abs(moves) > _AGREEMENT):
            return False
    return True


def _fingerprint(objective: BoxObjective, start: Values) -> str:
    """Tells one job's store from another's, so its spelling is part of the file format.

    Plants and metrics may be functions, so it is their values at the start that count.
    """
    controller = objective.box.controller
    goal = objective.goal
    assert goal.cost is not None
    loops = objective.bench.loops(controller.fixed_at(start))
    values = [f"'{metric.value(loop):.6g}'" for metric in [Ms(), *goal.metrics] for loop in loops]
    specs = ", ".join(spec.key for spec in goal.specs)
    window = objective.bench.setup.window
    job = f"({controller!r}, {goal.cost.key}, [{specs}], {window!r}, [{', '.join(values)}])"
    job += "".join(scenario.digest for scenario in goal.scenarios if not scenario.is_step)
    return f"{zlib.crc32(job.encode()):08x}"
