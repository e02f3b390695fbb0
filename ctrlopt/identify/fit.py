"""From logs to a model with its uncertainty and its verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ctrlopt.threads import one_blas_thread

from .compression import as_archived, may_ramp, survives_compression, with_ramps
from .diagnosis import causes_of_misfit, findings, is_causal, late_input, shows_the_plant
from .ensemble import PlantKnowledge
from .estimates import Estimates, extras, sensor_noise
from .experiment import Experiment
from .glitches import find_glitches, with_steadied_input
from .log import Log
from .mode import Mode
from .model import IdentifiedModel
from .nominal import choose_nominal, operating_point
from .posterior import DrawnPlants, plausible_plants, sample_rivals
from .problem import FitProblem, Solution
from .structures import STRUCTURES, Core, Extra
from .verdict import Agreement, FitQuality, agreement

# An input that moves only in this many last samples leaves no response to fit.
_MIN_RESPONSE_SAMPLES = 3
# From this misfit on, the input is read another way too, which must cut the misfit to a share.
_NOTICEABLE_MISFIT = 0.05
_FAR_CLOSER = 0.5
_SMALLER_STEP = (
    "A design must suit all of these gains. If the loop stays near one level, log smaller steps "
    "around that level."
)
# Each kind of model with the cores that its plausible plants may have.
_CORES = {None: list(Core)} | {
    plain.kind: [Core.LAG, Core.PAIR] if plain.settles else [plain.core] for plain in STRUCTURES
}


def fit_model(
    logs: Sequence[Log],
    kind: str | None = None,
    u0: float | None = None,
    validation: Log | None = None,
    *,
    actuator: bool = False,
    warm_start: Mapping[str, Any] | None = None,
) -> IdentifiedModel:
    """Identify the plant that made these logs. The same logs always give the same result.

    Args:
        kind: That of the nominal model. By default, the simplest that is as probable as any.
        u0: The input before each log began. By default, its first value.
        validation: A log that only checks the model.
        actuator: Whether to fit backlash, a rate limit and ends too, where the logs show them. The
            plausible plants are then the linear part behind them.
        warm_start: That of the `solution` of an earlier fit to some of these logs.
    """
    problem = FitProblem([_checked(log, u0) for log in logs], _CORES[kind], actuator)
    check = _checked(validation, u0) if validation else None

    def fitted(problem: FitProblem) -> IdentifiedModel:
        solution = problem.solve_from(warm_start) if warm_start else problem.solve()
        is_open_loop = not any(e.closed_loop for e in solution.problem.experiments)
        if is_open_loop and (early := late_input(solution.search, solution.modes[0])):
            solution = solution._replace(modes=[early])
        return _described(solution, *_estimated(solution, kind), check)

    with one_blas_thread(), np.errstate(all="ignore"):
        model = _with_ramps_or_steps(problem, fitted)
        return model if actuator else _or_without_input_spikes(model, fitted)


def _with_ramps_or_steps(
    problem: FitProblem, fitted: Callable[[FitProblem], IdentifiedModel]
) -> IdentifiedModel:
    """Only the plant can tell whether a compressed input ramped or stood between its values.

    Ramps have the benefit of the doubt. Taken for steps, they would shorten the dead time. A
    controller's output never stands, so a closed loop has no second reading.
    """
    if not any(map(may_ramp, problem.experiments)):
        return fitted(problem)
    model = fitted(replace(problem, experiments=list(map(with_ramps, problem.experiments))))
    if _is_close(model) or model.knowledge.closed_loop:
        return model
    rival = fitted(problem)
    allowed = _FAR_CLOSER * model.quality.agreement.misfit
    return rival if rival.quality.agreement.misfit < allowed else model


def _or_without_input_spikes(
    model: IdentifiedModel, fitted: Callable[[FitProblem], IdentifiedModel]
) -> IdentifiedModel:
    """Only the plant can tell whether a spike of its input was real, so fit the log both ways."""
    if _is_close(model):
        return model
    steadied = [with_steadied_input(experiment) for experiment in model.experiments]
    if all(new is old for new, old in zip(steadied, model.experiments, strict=True)):
        return model
    rival = fitted(FitProblem(steadied, model.solution.problem.cores))
    misfit = model.quality.agreement.misfit
    is_rescued = model.quality.verdict == "poor" and rival.quality.verdict != "poor"
    allowed = misfit + _NOTICEABLE_MISFIT if is_rescued else _FAR_CLOSER * misfit
    return rival if rival.quality.agreement.misfit < allowed else model


def _is_close(model: IdentifiedModel) -> bool:
    """Whether another reading of the input is not worth a fit."""
    return model.quality.agreement.misfit < _NOTICEABLE_MISFIT and model.quality.verdict != "poor"


def _checked(log: Log, u0: float | None) -> Experiment:
    """Refuse a log in which the input or the output stands still."""
    u = log.signals["control"]
    if np.all(u[:-_MIN_RESPONSE_SAMPLES] == (u[0] if u0 is None else u0)):
        raise ValueError(
            f"{log.columns['control']!r} does not change in {log.label}. If the log starts at the "
            "step, give the input before it as u0 (--u0)."
        )
    if np.ptp(log.y[log.usable]) == 0:
        raise ValueError(f"{log.columns['measurement']!r} does not change in {log.label}.")
    log = as_archived(log)
    return Experiment(log, log.usable, u0)


def _estimated(solution: Solution, kind: str | None) -> tuple[Estimates, DrawnPlants]:
    rng = np.random.default_rng(0)
    nominal = choose_nominal(solution.search, solution.modes, kind)
    rivals = sample_rivals(solution.modes, nominal, rng)
    # Rounding can hide part of a step at both ends of a move, however long the log.
    unseen_gain = solution.problem.resolution / math.sqrt(6) / solution.search.scales.swing
    plausible = plausible_plants(rivals, unseen_gain, rng)
    return Estimates(rivals[0], plausible.anywhere(rng), plausible.linear), plausible


def _described(
    solution: Solution, estimates: Estimates, plausible: DrawnPlants, check: Experiment | None
) -> IdentifiedModel:
    problem, search, modes = solution
    nominal = estimates.mode
    experiments = list(problem.experiments)
    errors = [problem.errors(nominal, experiment) for experiment in experiments]
    crossover = estimates.ensemble.crossover(search.scales.period)
    noise = sensor_noise(modes[0], experiments, errors, crossover)
    knowledge = _knowledge(solution, estimates, noise)
    sums_up_loads = knowledge.closed_loop or not nominal.structure.settles
    fitted = agreement(experiments, errors, noise, crossover if sums_up_loads else None)
    gain = estimates.params["gain"]
    quality = FitQuality(
        fitted,
        _validated(problem, nominal, check, crossover) if check else None,
        estimates.doubt(crossover, fitted.misfit),
        crossover,
        is_causal(modes[0]),
        shows_the_plant(solution),
        any(survives_compression(e, gain, crossover, fitted.explained) for e in experiments),
    )

    remarks = findings(solution) + quality.remarks
    if quality.agreement.misfit > 0:
        remarks += causes_of_misfit(problem)
    step = float(np.ptp(problem.usual_inputs))
    if advice := quality.advice(knowledge, step, estimates.residence_time()):
        is_curved = nominal.structure.extras & (Extra.CURVE | Extra.BEND)
        remarks.append(_SMALLER_STEP if is_curved else advice)
    return IdentifiedModel(
        kind=nominal.structure.kind,
        knowledge=knowledge,
        params=estimates.params,
        stderr=estimates.standard_errors(fitted.misfit),
        gain_interval=estimates.gain_interval(fitted.misfit),
        inputs=estimates.further_inputs(list(experiments[0].log.inputs)),
        experiments=experiments,
        predictions=[e.log.y - error for e, error in zip(experiments, errors, strict=True)],
        extras=extras(nominal),
        plausible=plausible,
        solution=solution,
        quality=quality,
        remarks=remarks,
    )


def _knowledge(solution: Solution, estimates: Estimates, noise: float) -> PlantKnowledge:
    problem = solution.problem
    num, den, delay = estimates.plant.plant(0)
    u0, y0 = operating_point(estimates.mode)
    return PlantKnowledge(
        num=num,
        den=den,
        delay=delay,
        ensemble=estimates.ensemble,
        period=solution.search.scales.period,
        noise=noise,
        resolution=problem.resolution,
        u0=u0,
        y0=y0,
        input_range=problem.input_range,
        closed_loop=any(experiment.closed_loop for experiment in problem.experiments),
    )


def _validated(
    problem: FitProblem, nominal: Mode, check: Experiment, crossover: float
) -> Agreement:
    check = check.without(find_glitches(check, problem.errors(nominal, check)))
    errors = problem.errors(nominal, check, own_gain=False)
    sums_up_loads = check.closed_loop or not nominal.structure.settles
    return agreement([check], [errors], check.noise, crossover if sums_up_loads else None)
