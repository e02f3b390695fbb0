"""From logs to a model with its uncertainty and its verdict."""

import math
from collections.abc import Sequence

import numpy as np

from ctrlopt.core.formatting import format_count, format_list, format_number
from ctrlopt.threads import one_blas_thread

from .diagnosis import late_input, lead_of, other_moving_inputs
from .ensemble import Ensemble, PlantKnowledge, interval
from .estimates import Estimates, further_inputs, sensor_noise
from .experiment import Experiment
from .glitches import find_glitches
from .likelihood import CURVATURE, GAIN
from .log import Log
from .mode import Mode
from .model import IdentifiedModel
from .nominal import choose_nominal, operating_point
from .posterior import ensemble_of, sample_rivals
from .problem import FitProblem
from .structures import STRUCTURES, Core, InitialState
from .verdict import Agreement, FitQuality, agreement

# An input that moves only in this many last samples leaves no response to fit.
_MIN_RESPONSE_SAMPLES = 3
# A change of the gain over the input's range is worth a remark from this share.
_NOTABLE_CURVATURE = 0.05
# Each kind of model with the cores that its plausible plants may have.
_CORES = {None: list(Core)} | {
    plain.kind: [Core.LAG, Core.PAIR] if plain.settles else [plain.core] for plain in STRUCTURES
}


def fit_model(
    logs: Sequence[Log],
    kind: str | None = None,
    u0: float | None = None,
    validation: Log | None = None,
) -> IdentifiedModel:
    """Identify the plant that made these logs. The same logs always give the same result.

    Args:
        kind: That of the nominal model. By default, the simplest that is as probable as any.
        u0: The input before each log began. By default, its first value.
        validation: A log that only checks the model.
    """
    experiments = [_checked(log, u0) for log in logs]
    check = _checked(validation, u0) if validation else None
    rng = np.random.default_rng(0)
    with one_blas_thread(), np.errstate(all="ignore"):
        problem, search, pilot = FitProblem(experiments, _CORES[kind]).prepared()
        modes = search.rivals(pilot)
        is_open_loop = not any(experiment.closed_loop for experiment in experiments)
        early = late_input(search, modes[0]) if is_open_loop else None
        if early:
            modes = [early]
        nominal = choose_nominal(search, modes, kind)
        rivals = sample_rivals(modes, nominal, rng)
        # Rounding can hide part of a step at both ends of a move, however long the log.
        resolution = max(experiment.resolution for experiment in experiments)
        ensemble = ensemble_of(rivals, resolution / math.sqrt(6) / search.scales.swing, rng)
        return _described(problem, modes, nominal, Estimates(rivals[0], ensemble), ensemble, check)


def _checked(log: Log, u0: float | None) -> Experiment:
    """Refuse a log in which the input or the output stands still."""
    u = log.signals["control"]
    if np.all(u[:-_MIN_RESPONSE_SAMPLES] == (u[0] if u0 is None else u0)):
        raise ValueError(
            f"{log.columns['control']!r} does not change in {log.label}. If the log starts at the "
            "step, give the input before it as u0."
        )
    if np.ptp(log.y[log.usable]) == 0:
        raise ValueError(f"{log.columns['measurement']!r} does not change in {log.label}.")
    return Experiment(log, log.usable, u0)


def _described(
    problem: FitProblem,
    modes: list[Mode],
    nominal: Mode,
    estimates: Estimates,
    ensemble: Ensemble,
    validation: Experiment | None,
) -> IdentifiedModel:
    experiments = list(problem.experiments)
    errors = [problem.errors(nominal, experiment) for experiment in experiments]
    num, den, delay = estimates.plant.plant(0)
    period = nominal.likelihood.scales.period
    crossover = ensemble.crossover(period)
    u0, y0 = operating_point(nominal)
    knowledge = PlantKnowledge(
        num=num,
        den=den,
        delay=delay,
        ensemble=ensemble,
        period=period,
        noise=sensor_noise(modes[0], experiments, errors, crossover),
        resolution=max(experiment.resolution for experiment in experiments),
        u0=u0,
        y0=y0,
        input_range=problem.input_range,
        closed_loop=any(experiment.closed_loop for experiment in experiments),
    )
    sums_up_loads = knowledge.closed_loop or not nominal.structure.settles
    quality = FitQuality(
        agreement(experiments, errors, knowledge.noise, crossover if sums_up_loads else None),
        _validated(problem, nominal, validation, crossover) if validation else None,
        estimates.doubt(crossover),
        crossover,
        is_causal=not modes[0].structure.lead,
    )
    remarks = _findings(problem, modes[0]) + quality.remarks
    others = other_moving_inputs(experiments)
    if others and quality.agreement.misfit > 0:
        remarks.append(
            f"The model leaves out {format_list([repr(name) for name in others])}, which moved too "
            "and may be the cause of its errors. Name what acts on the plant in inputs."
        )
    step = float(np.ptp(problem.usual_inputs))
    if advice := quality.advice(knowledge, step, estimates.residence_time()):
        remarks.append(advice)
    low, high = interval(estimates.gains).tolist()
    return IdentifiedModel(
        kind=nominal.structure.kind,
        knowledge=knowledge,
        params=estimates.params,
        stderr=estimates.standard_errors(),
        gain_interval=(low, high),
        inputs=further_inputs(nominal, list(experiments[0].log.inputs)),
        experiments=experiments,
        predictions=[e.log.y - error for e, error in zip(experiments, errors, strict=True)],
        modes=modes,
        quality=quality,
        remarks=remarks,
    )


def _validated(
    problem: FitProblem, nominal: Mode, check: Experiment, crossover: float
) -> Agreement:
    check = check.without(find_glitches(check, problem.errors(nominal, check)))
    sums_up_loads = check.closed_loop or not nominal.structure.settles
    errors = problem.errors(nominal, check)
    return agreement([check], [errors], check.noise, crossover if sums_up_loads else None)


def _findings(problem: FitProblem, best: Mode) -> list[str]:
    """What the fit has found out about the logs."""
    structure = best.structure
    findings = []
    if structure.lead:
        findings.append(
            f"The output moves {format_number(lead_of(best), 2)} s before the input, so the input "
            "was logged late or the columns are swapped. The true dead time cannot be known from "
            "this log. Log both signals on one clock."
        )
    is_balance = structure.core is Core.INTEGRATOR and structure.start is InitialState.OTHER_INPUT
    if structure.start is not InitialState.AT_REST and not is_balance:
        findings.append("The log does not start in a steady state.")
    curvature = abs(best.weights[CURVATURE] / best.weights[GAIN]) if structure.curved else 0.0
    if curvature > _NOTABLE_CURVATURE:
        findings.append(f"The gain changes by ±{curvature:.0%} over the range of the input.")
    if glitches := sum(int(np.sum(e.log.usable & ~e.usable)) for e in problem.experiments):
        findings.append(f"Left out {format_count(glitches, 'sample')} as spikes or dropouts.")
    for experiment, record in zip(problem.experiments, best.likelihood.records, strict=True):
        log = experiment.log
        if record.rows != slice(0, len(log.t)):
            start, end = (format_number(log.start + t) for t in log.t[record.rows][[0, -1]])
            findings.append(f"Fitted {start} to {end} s of {log.label}, and checked on all of it.")
    return findings
