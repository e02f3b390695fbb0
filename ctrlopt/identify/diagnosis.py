"""Faults of a log that a fit reveals: an input that was logged late, and one that was left out."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .experiment import Experiment
from .mode import Mode
from .selection import StructureSearch
from .structures import InitialState

# A finding is reported if it raises the log-probability by this much.
_CONVINCING = 10.0
# The output may lead by this share of the log. Up to one sample is only a matter of timing.
_LONGEST_LEAD_IN_SPANS = 0.1
_LEAD_STARTS = 8
_HARMLESS_LEAD_IN_PERIODS = 1.2
# A model whose dead time is over this many samples has no need to start earlier still.
_SUSPECT_DEAD_TIME_IN_PERIODS = 2.0


def late_input(search: StructureSearch, best: Mode) -> Mode | None:
    """A model whose output moves before its input, if that fits far better.

    Under feedback the output always leads, so this is for open-loop logs.
    """
    period, span = search.scales.period, search.scales.span
    dead_time = period * math.sinh(best.values["dead_time"])
    if (
        dead_time > _SUSPECT_DEAD_TIME_IN_PERIODS * period
        and best.structure.start is InitialState.AT_REST
    ):
        return None
    longest = max(_LONGEST_LEAD_IN_SPANS * span, 3 * period)
    structure = replace(best.structure, lead=longest, zero=False)
    leads = np.geomspace(period / 2, longest, _LEAD_STARTS)
    starts = [
        best.values | {"dead_time": math.asinh((longest - lead) / period), "lag_share": 0.0}
        for lead in leads
    ]
    early = search.fit(structure, starts)
    is_real = lead_of(early) > _HARMLESS_LEAD_IN_PERIODS * period
    return early if is_real and early.cost < best.cost - _CONVINCING else None


def lead_of(mode: Mode) -> float:
    """How long the output moves before the input, in seconds."""
    return mode.structure.lead - mode.likelihood.scales.period * math.sinh(mode.values["dead_time"])


def other_moving_inputs(experiments: Sequence[Experiment]) -> list[str]:
    """The unused columns that move in steps, as inputs do. Under feedback, anything may."""
    names = (
        name
        for experiment in experiments
        for name, signal in experiment.log.others.items()
        if not experiment.closed_loop and experiment.moves_in_steps(signal)
    )
    return list(dict.fromkeys(names))
