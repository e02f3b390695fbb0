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
    open_loop: bool = False,
    held: bool = True,
    integrators: int | None = None,
    unstable_poles: int | None = None,
    name: str = "",
    **layout: Any,
) -> MeasuredPlant:
    """The frequency response in a log with a chirp, a multisine or noise, and its uncertainty.

        plant = estimate_response("chirp.csv", control="amps", measurement="angle", open_loop=True)

    Args:
        log: The path of a table, a DataFrame or a mapping of columns, with even times. A list holds
            repeats of one experiment.
        excitation: In a closed loop, the column of the signal that was injected, wherever that was.
            By default the set-point.
        open_loop: Whether the loop was open. The control is then the excitation.
        held: Whether the control was held from one row to the next. The plant then has the log's
            sample time. Otherwise it is continuous, and suits a controller of any sample time.
        integrators, unstable_poles, name: As for a `MeasuredPlant`.
        layout: The columns, times and window, as for `fit_plant`.
    """
    if excitation is not None:
        if open_loop:
            raise ValueError("Give an excitation for a closed loop or open_loop=True, not both.")
        layout["setpoint"] = excitation
    roles = ("control",) if open_loop else ("control", "setpoint")
    sources = log if isinstance(log, list | tuple) else [log]
    logs = (read_log(each, LogFormat(**layout), roles, keep_gaps=True) for each in sources)
    repeats = [estimate_measurement(each, open_loop=open_loop) for each in logs]
    if not held:
        repeats = [replace(each, dt=0.0) for each in repeats]
    return MeasuredPlant(repeats, integrators=integrators, unstable_poles=unstable_poles, name=name)
