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

from .doubt import at_peak_gain, on_any_run
from .law import NoModel

# A signal has come to its last value in this last share of a log.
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
        extras, load: As `IdentifiedModel` gives its extras, and a further input. They may be empty.
        plausible, plausible_extras: The rows of an `Ensemble` that have the gain of some run, and
            the extras of `DrawnPlants`. These plants are simulated in time.
        output_range: That of the measurement, to which a bend refers.
        for_margins: The data of an `Uncertainty`, whose plants have the highest gain of the step.
        u0, y0: The controller's output and the measurement before the step.
        travel: How far the output moves for good in the step.
    """

    formula: str
    gain: float
    num: list[float]
    den: list[float]
    delay: float
    extras: dict[str, float]
    load: dict[str, float]
    plausible: np.ndarray
    plausible_extras: dict[str, np.ndarray]
    output_range: list[float]
    for_margins: dict[str, Any]
    u0: float
    y0: float
    travel: float
    warm_start: dict[str, Any]

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.from_data(self.plausible.tolist())

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return Uncertainty.from_data(self.for_margins)

    @cached_property
    def plant(self) -> Plant:
        """The linear part with its uncertainty, as `tune` takes it."""
        plant = Plant((self.num, self.den), self.delay, u0=self.u0, y0=self.y0)
        plant.uncertainty = self.uncertainty
        return plant


def fit_recordings(recordings: list[Recording], earlier: RigFit | None) -> RigFit:
    """The fit to these runs' signals. Raises `NoModel` if there is none to go by."""
    from ctrlopt.identify.fit import fit_model  # It loads Numba.

    usable = _affordable([each for each in recordings if has_moving_output(each)])
    loads = [each.signals[LOAD_STEP.name] for each in usable if LOAD_STEP.name in each.signals]
    with_load = len(loads) == len(usable) and any(np.ptp(load) for load in loads)
    try:
        model = fit_model(
            [as_log(each, with_load=with_load) for each in usable],
            actuator=True,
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
    inputs, outputs = (_levels(usable[-1], role) for role in ("control", "measurement"))
    uncertainty = Uncertainty(
        ensemble=at_peak_gain(model, inputs, outputs),
        period=rounded_for_file(knowledge.period),
        noise=rounded_for_file(knowledge.noise),
        resolution=rounded_for_file(knowledge.resolution),
        input_range=model.plausible.scales.inputs,
        verdict=model.quality.verdict,
        remarks=model.remarks,
    )
    return RigFit(
        formula=model.formula,
        gain=model.params["gain"],
        num=list(map(rounded_for_file, knowledge.num)),
        den=list(map(rounded_for_file, knowledge.den)),
        delay=rounded_for_file(knowledge.delay),
        extras=model.extras,
        load=model.inputs.get(LOAD_STEP.name, {}),
        plausible=np.array(on_any_run(model).to_data()),
        plausible_extras=model.plausible.extras,
        output_range=list(model.plausible.scales.outputs),
        for_margins=uncertainty.to_data(),
        u0=rounded_for_file(inputs[0]),
        y0=rounded_for_file(outputs[0]),
        travel=inputs[1] - inputs[0],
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


def _levels(recording: Recording, role: str) -> tuple[float, float]:
    """A signal before the first step, and at the end of the response to it."""
    signal = recording.signals[role]
    first = int(np.searchsorted(recording.t, min(recording.step_times.values())))
    stop = len(signal)
    if "setpoint" in recording.signals:  # The log may go on with a step back.
        setpoint = recording.signals["setpoint"][first:]
        moved = np.abs(setpoint - setpoint[0]) > np.ptp(recording.signals["setpoint"]) / 2
        stop = first + int(moved.argmax()) if moved.any() else stop
    last = math.ceil(_SETTLED_SHARE * (stop - first))
    return float(np.median(signal[: max(first, 1)])), float(np.median(signal[stop - last : stop]))
