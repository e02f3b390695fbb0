"""The plant as all logs so far show it. The study keeps each fit with the run that it ends on."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.identify.ensemble import Ensemble, rounded_for_file
from ctrlopt.identify.log import Log, LogFormat, read_log
from ctrlopt.rig.recording import Recording
from ctrlopt.tuning.scenario import LOAD_STEP

from .law import NoModel

# The controller's output has come to its last value in this last share of a log.
_SETTLED_SHARE = 0.1
# A model whose errors beyond the noise exceed this share of the measurement's spread is no guide.
_LARGEST_MISFIT = 0.4
# One log cannot show how the gain scatters from run to run. Until two do, it is by this share.
_USUAL_SCATTER = 0.03
# A fit takes the first log and the latest ones, so that its time levels off.
MOST_LOGS = 6


@dataclass(frozen=True, kw_only=True)
class RigFit:
    """Plain data from one identification. The fields' names are part of the file format.

    Attributes:
        formula, num, den, delay: The nominal model.
        plausible: The rows of an `Ensemble`, with the highest gain that the step passes through.
        extras: As in `IdentifiedModel`.
        u0, y0: The controller's output and the measurement before the step.
        travel: How far the output moves for good in the step.
        final_gain, mean_gain: The gain at the step's end, and over it, as shares of the highest.
        period, noise, resolution, input_range, verdict, remarks: As in `Uncertainty`.
        misfit: As in `Agreement`.
    """

    formula: str
    num: list[float]
    den: list[float]
    delay: float
    plausible: np.ndarray
    extras: dict[str, float]
    u0: float
    y0: float
    travel: float
    final_gain: float
    mean_gain: float
    period: float
    noise: float
    resolution: float
    input_range: list[float]
    verdict: str
    remarks: list[str]
    misfit: float
    warm_start: dict[str, Any]

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.from_data(self.plausible.tolist())


def fit_recordings(recordings: list[Recording], earlier: RigFit | None) -> RigFit:
    """The fit to these runs' signals. Raises `NoModel` if there is none to go by."""
    from ctrlopt.identify.fit import fit_model  # It loads Numba.

    usable = [each for each in recordings if has_moving_output(each)]
    del usable[1 : 1 - MOST_LOGS]
    u0, u_end = _output_levels(usable[-1])
    with_load = all(LOAD_STEP.name in each.step_times for each in usable)
    try:
        model = fit_model(
            [as_log(each, with_load=with_load) for each in usable],
            actuator=True,
            working_range=(u0, u_end),
            warm_start=earlier.warm_start if earlier else None,
        )
    except (ValueError, np.linalg.LinAlgError) as error:
        raise NoModel(f"no model could be fitted ({error})") from None
    misfit = model.quality.agreement.misfit
    if not model.quality.is_causal:
        raise NoModel("the measurement moves before the controller's output does")
    if not misfit < _LARGEST_MISFIT:
        raise NoModel(f"the best model leaves {misfit:.0%} of the measurement's spread unexplained")

    knowledge = model.knowledge
    inputs = model.solution.problem.usual_inputs
    slopes = np.interp([u0, u_end], inputs, [-1, 1])
    curvature = model.extras.get("curvature", 0.0)
    first_gain, final_gain = 1 + curvature * slopes
    # A valve's gain is often exp(c x), which ends about c² / 3 above the fitted line 1 + c x. The
    # logs pin down the gain at the step's end, but leave its start too soon to show that.
    allowance = 1 + curvature**2 / 3 if first_gain > final_gain else 1.0
    highest = allowance * max(first_gain, final_gain)
    scatter = _USUAL_SCATTER if len(usable) == 1 else 0.0
    factors = allowance * np.random.default_rng(0).lognormal(0, scatter, len(knowledge.ensemble))
    plausible = replace(knowledge.ensemble, num=knowledge.ensemble.num * factors[:, None])
    return RigFit(
        formula=model.formula,
        num=list(map(rounded_for_file, knowledge.num)),
        den=list(map(rounded_for_file, knowledge.den)),
        delay=rounded_for_file(knowledge.delay),
        plausible=np.array(plausible.to_data()),
        extras=model.extras,
        u0=u0,
        y0=rounded_for_file(knowledge.y0),
        travel=u_end - u0,
        final_gain=float(final_gain / highest),
        mean_gain=float((first_gain + final_gain) / 2 / highest),
        period=rounded_for_file(knowledge.period),
        noise=rounded_for_file(knowledge.noise),
        resolution=rounded_for_file(knowledge.resolution),
        input_range=list(inputs),
        verdict=model.quality.verdict,
        remarks=model.remarks,
        misfit=misfit,
        warm_start=model.solution.warm_start,
    )


def has_moving_output(recording: Recording) -> bool:
    return "control" in recording.signals and np.ptp(recording.signals["control"]) > 0


def as_log(recording: Recording, *, with_load: bool = False) -> Log:
    """A recording with the controller's output, read for a fit."""
    inputs = [LOAD_STEP.name] if with_load and LOAD_STEP.name in recording.signals else []
    layout = LogFormat(control="control", measurement="measurement", inputs=inputs)
    return read_log(recording.columns, layout, ("setpoint", "control"), keep_gaps=True)


def _output_levels(recording: Recording) -> tuple[float, float]:
    """The controller's output before the first step, and at the end of the response to it."""
    u = recording.signals["control"]
    first = int(np.searchsorted(recording.t, min(recording.step_times.values())))
    stop = len(u)
    if "setpoint" in recording.signals:  # The log may go on with a step back.
        setpoint = recording.signals["setpoint"][first:]
        moved = np.abs(setpoint - setpoint[0]) > np.ptp(recording.signals["setpoint"]) / 2
        stop = first + int(moved.argmax()) if moved.any() else stop
    last = math.ceil(_SETTLED_SHARE * (stop - first))
    return float(np.median(u[: max(first, 1)])), float(np.median(u[stop - last : stop]))
