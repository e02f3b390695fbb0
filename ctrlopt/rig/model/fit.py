"""The plant as all logs so far show it. The study keeps each fit with the run that it ends on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.identify.ensemble import Ensemble, rounded_for_file
from ctrlopt.identify.log import Log, LogFormat, read_log
from ctrlopt.rig.recording import Recording
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.plants.uncertainty import Uncertainty
from ctrlopt.tuning.scenario import LOAD_STEP

from .doubt import peak_doubt, peak_gain, scattered, with_gain
from .law import NoModel

# The controller's output has come to its last value in this last share of a log.
_SETTLED_SHARE = 0.1
# A model whose errors beyond the noise exceed this share of the measurement's spread is no guide.
_LARGEST_MISFIT = 0.4
# So that its time levels off, a fit takes this many logs at most, and fewer if they have more than
# so many rows together.
_MOST_LOGS = 10
_LEAST_LOGS = 6
_MOST_ROWS = 60_000


@dataclass(frozen=True, kw_only=True)
class RigFit:
    """Plain data from one identification. The fields' names are part of the file format.

    Attributes:
        formula, gain, num, den, delay: The nominal model.
        plausible: The rows of an `Ensemble`, with the gain in the middle of the step.
        middle_gain: That gain, as a multiple of the one in the middle of `input_range`.
        peak_gain, peak_doubt: The highest gain within the step as a multiple of that gain, and the
            standard deviation of its logarithm.
        extras, load: As `IdentifiedModel` gives its extras, and a further input. They may be empty.
        u0, y0: The controller's output and the measurement before the step.
        travel: How far the output moves for good in the step.
        period, noise, resolution, input_range, verdict, remarks: As in `Uncertainty`.
        misfit: As in `Agreement`.
    """

    formula: str
    gain: float
    num: list[float]
    den: list[float]
    delay: float
    plausible: np.ndarray
    middle_gain: float
    peak_gain: float
    peak_doubt: float
    extras: dict[str, float]
    load: dict[str, float]
    u0: float
    y0: float
    travel: float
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

    @cached_property
    def at_peak_gain(self) -> Ensemble:
        """The plants on which margins are judged."""
        return with_gain(self.ensemble, self.peak_gain, self.peak_doubt, seed=1)

    @cached_property
    def plant(self) -> Plant:
        """The linear part with its uncertainty, as `tune` takes it."""
        plant = Plant((self.num, self.den), self.delay, u0=self.u0, y0=self.y0)
        low, high = self.input_range
        plant.uncertainty = Uncertainty(
            ensemble=self.at_peak_gain,
            period=self.period,
            noise=self.noise,
            resolution=self.resolution,
            input_range=(low, high),
            verdict=self.verdict,
            remarks=self.remarks,
        )
        return plant


def fit_recordings(recordings: list[Recording], earlier: RigFit | None) -> RigFit:
    """The fit to these runs' signals. Raises `NoModel` if there is none to go by."""
    from ctrlopt.identify.fit import fit_model  # It loads Numba.

    usable = _affordable([each for each in recordings if has_moving_output(each)])
    u0, u_end = _output_levels(usable[-1])
    loads = [each.signals[LOAD_STEP.name] for each in usable if LOAD_STEP.name in each.signals]
    with_load = len(loads) == len(usable) and any(np.ptp(load) for load in loads)
    try:
        model = fit_model(
            [as_log(each, with_load=with_load) for each in usable],
            actuator=True,
            working_range=[(u0 + u_end) / 2],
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
    curvature = model.extras.get("curvature", 0.0)
    slopes = np.interp([u0, u_end], model.solution.problem.usual_inputs, [-1, 1])
    first_gain, final_gain = (1 + curvature * slopes).tolist()
    peak = peak_gain(first_gain, final_gain, curvature)
    return RigFit(
        formula=model.formula,
        gain=model.params["gain"],
        num=list(map(rounded_for_file, knowledge.num)),
        den=list(map(rounded_for_file, knowledge.den)),
        delay=rounded_for_file(knowledge.delay),
        plausible=np.array(scattered(model).to_data()),
        middle_gain=(first_gain + final_gain) / 2,
        peak_gain=peak,
        peak_doubt=peak_doubt(model, peak),
        extras=model.extras,
        load=model.inputs.get(LOAD_STEP.name, {}),
        u0=u0,
        y0=rounded_for_file(knowledge.y0),
        travel=u_end - u0,
        period=rounded_for_file(knowledge.period),
        noise=rounded_for_file(knowledge.noise),
        resolution=rounded_for_file(knowledge.resolution),
        input_range=list(model.solution.problem.usual_inputs),
        verdict=model.quality.verdict,
        remarks=model.remarks,
        misfit=misfit,
        warm_start=model.solution.warm_start,
    )


def _affordable(recordings: list[Recording]) -> list[Recording]:
    """All of them, or else the first and the latest ones."""
    rows = np.mean([len(each.t) for each in recordings])
    count = int(np.clip(_MOST_ROWS / rows, _LEAST_LOGS, _MOST_LOGS))
    return recordings[:1] + recordings[1:][1 - count :]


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
