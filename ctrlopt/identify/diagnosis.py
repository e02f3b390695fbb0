"""What a fit reveals about its logs, such as an input that was logged late or left out."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ctrlopt.core.formatting import format_count, format_list, format_number

from .estimates import extras
from .experiment import Experiment
from .mode import Mode
from .problem import FitProblem, Solution
from .selection import StructureSearch, score
from .structures import InitialState, ModelStructure

# A finding is reported if it raises the log-probability by this much.
_CONVINCING = 10.0
# The output may lead by this share of the log. Up to one sample is only a matter of timing.
_LONGEST_LEAD_IN_SPANS = 0.1
_LEAD_STARTS = 12
_LAG_STARTS = 4
_HARMLESS_LEAD_IN_PERIODS = 1.2
# Doubt about when the input moved is worth a sentence from so many sample periods.
_OUTAGE_IN_PERIODS = 2
# A step test has no more changes of its input than this.
_FEW_CHANGES = 8
# A zero that is this many times as slow as the dominant lag is a derivative.
_DIFFERENTIATING = 10.0
# An input whose range is this many times its usual one may have been logged before its limits.
_BRIEF_PEAK = 4.0
_EXTRA_SENTENCES = {
    "curvature": "The gain at the highest input is {:.3g} times that at the lowest.",
    "bend": "The gain at the highest measurement is {:.3g} times that at the lowest.",
    "gain_spread": "The gain differs by about {:.0%} from log to log.",
    "backlash": "The actuator has a backlash of {:.2g}.",
    "rate_limit": "The actuator moves by at most {:.2g} a second.",
    "floor": "An input below {:.3g} does no more than that one.",
    "ceiling": "An input above {:.3g} does no more than that one.",
}


def late_input(search: StructureSearch, best: Mode) -> Mode | None:
    """A model whose output moves before its input, if that fits far better.

    Under feedback the output always leads, so this is for open-loop logs.
    """
    period, span = search.scales.period, search.scales.span
    longest = max(_LONGEST_LEAD_IN_SPANS * span, 3 * period)
    leads = np.geomspace(period / 2, longest, _LEAD_STARTS)
    dead_times = np.arcsinh((longest - leads) / period)
    lags = np.log(np.geomspace(period, span, _LAG_STARTS))
    starts = [{"dead_time": time, "lag": lag} for time, lag in product(dead_times, lags)]
    # A late input may have misled the choice of structure, so the plainest is tried too.
    cores = dict.fromkeys([search.cores[0], best.structure.core])
    fits = [search.fit(ModelStructure(core, lead=longest), starts) for core in cores]
    early = max(fits, key=score)
    return early if _lead(early) > 0 and early.cost < best.cost - _CONVINCING else None


def is_causal(mode: Mode) -> bool:
    """False if the output leads by more than the sampling explains."""
    return _lead(mode) <= _HARMLESS_LEAD_IN_PERIODS * mode.likelihood.scales.period


def shows_the_plant(solution: Solution) -> bool:
    """False if the logs may show only the controller, whose inverse fits them just as well."""
    experiments = solution.problem.experiments
    if any(experiment.closed_loop for experiment in experiments):
        return any(experiment.is_excited for experiment in experiments)
    # Rounding can hide the feedback, but the model still gives it away.
    changes = max(np.count_nonzero(np.diff(experiment.u)) for experiment in experiments)
    return bool(changes <= _FEW_CHANGES) or not _inverts_a_controller(solution.modes[0])


def _inverts_a_controller(mode: Mode) -> bool:
    """The inverse of a gain acts at once, and that of an integral differentiates."""
    period = mode.likelihood.scales.period
    lag = math.exp(mode.values.get("lag", math.inf))
    zero = period * math.sinh(mode.values.get("zero", 0.0))
    is_instant = is_causal(mode) and _lead(mode) > 0 and lag < period
    return is_instant or abs(zero) > _DIFFERENTIATING * lag


def _lead(mode: Mode) -> float:
    """How long the output moves before the input, in seconds."""
    return mode.structure.lead - mode.likelihood.scales.period * math.sinh(mode.values["dead_time"])


def findings(solution: Solution) -> list[str]:
    """Sentences on what the best model shows, and on what was left out."""
    best = solution.modes[0]
    structure = best.structure
    found = []
    if not is_causal(best):
        found.append(
            f"The output moves {format_number(_lead(best), 2)} s before the input, so the input "
            "was logged late or the columns are swapped. The true dead time cannot be known from "
            "this log. Log both signals on one clock."
        )
    if not shows_the_plant(solution):
        found.append(
            "The input only answers the measurement, so the log shows the controller and not the "
            "plant. Step the set-point, and log that too."
        )
    if structure.start is not InitialState.AT_REST and not structure.only_balances:
        found.append("The log does not start in a steady state.")
    for name, value in extras(best).items():
        size = math.exp(2 * value) if name in ("curvature", "bend") else value
        found.append(_EXTRA_SENTENCES[name].format(size))

    experiments = solution.problem.experiments
    if glitches := sum(int(np.sum(e.log.usable & ~e.usable)) for e in experiments):
        found.append(f"Left out {format_count(glitches, 'sample')} as spikes or dropouts.")
    for experiment, record in zip(experiments, solution.search.records, strict=True):
        log = experiment.log
        if experiment.timing > _OUTAGE_IN_PERIODS * experiment.period:
            found.append(
                f"The input moved while {log.label} has no rows, so the dead time may be up to "
                f"{format_number(experiment.timing, 2)} s longer."
            )
        if record.rows != slice(0, len(log.t)):
            start, end = (format_number(log.start + t) for t in log.t[record.rows][[0, -1]])
            found.append(f"{log.label} was fitted from {start} to {end} s, and checked throughout.")
    return list(dict.fromkeys(found))


def causes_of_misfit(problem: FitProblem) -> list[str]:
    """Sentences on what in the logs may explain errors beyond the noise."""
    causes = _unused_inputs(problem.experiments)
    if np.ptp(problem.input_range) > _BRIEF_PEAK * np.ptp(problem.usual_inputs):
        low, high = map(format_number, problem.input_range)
        causes.append(
            f"The input briefly ranges from {low} to {high}. If the actuator cannot follow that, "
            "give its limits (--limits LOW..HIGH), or choose a window without those peaks."
        )
    return causes


def _unused_inputs(experiments: Sequence[Experiment]) -> list[str]:
    """A sentence on the other columns that move in steps, if any do. Under feedback, many may."""
    names = dict.fromkeys(
        repr(name)
        for experiment in experiments
        for name, signal in experiment.log.others.items()
        if not experiment.closed_loop and experiment.moves_in_steps(signal)
    )
    sentence = (
        "The model leaves out {}, which moved too and may be the cause of its errors. "
        "Name what acts on the plant in inputs."
    )
    return [sentence.format(format_list(list(names)))] if names else []
