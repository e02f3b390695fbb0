"""`estimate_response`: a measured plant from a log."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ctrlopt.identify.frf.estimation import estimate_measurement
from ctrlopt.identify.log import Column, LogFormat, read_log

from .measured import MeasuredPlant


def estimate_response(
    log: Any,
    *,
    excitation: Column | None = None,
    held: bool = True,
    integrators: int | None = None,
    unstable_poles: int = 0,
    name: str = "",
    **layout: Any,
) -> MeasuredPlant:
    """The frequency response in a log with a chirp, a multisine or noise, and its uncertainty.

        plant = estimate_response("chirp.csv", control="current", measurement="angle")

    Args:
        log: The path of a table, a DataFrame or a mapping of columns, with even times. A list holds
            repeats of one experiment.
        excitation: In a closed loop, the column of the signal that was injected, wherever that was.
            By default the set-point, if it moves. Without either, the loop must have been open.
        held: Whether the control was held from one row to the next. The plant then has the log's
            sample time. Otherwise it is continuous, and suits a controller of any sample time.
        integrators, unstable_poles, name: As for a `MeasuredPlant`.
        layout: The columns, times and window, as for `fit_plant`.
    """
    if excitation is not None:
        layout["setpoint"] = excitation
    sources = log if isinstance(log, list | tuple) else [log]
    logs = (
        read_log(each, LogFormat(**layout), ("control", "setpoint"), keep_gaps=True)
        for each in sources
    )
    repeats = [estimate_measurement(each) for each in logs]
    if not held:
        repeats = [replace(each, dt=0.0) for each in repeats]
    return MeasuredPlant(repeats, integrators=integrators, unstable_poles=unstable_poles, name=name)
