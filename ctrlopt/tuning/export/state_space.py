"""A sampled linear system as statements.

The states move by (A - I) x + B w. Under fast sampling A is nearly I, and that difference keeps
the digits that A would lose in single precision (Middleton and Goodwin's delta form).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ctrlopt.tuning.linear.system import System

from .actuator import WANTED, OutputRange
from .routine import (
    BIAS,
    MEASUREMENT,
    OUTPUT,
    SETPOINT,
    Routine,
    Statement,
    bracketed,
    joined,
    sum_of,
)

# A state that keeps all but this share of itself in a sample is a long sum.
_SLOW = 1e-3
# A mode is an integrator if its change in a sample is below this share of the state.
_INTEGRATES = 1e-12
_ROUNDING = 1e-14
# A state drifts if, at its best rest, it still moves by this share of what an input moves it by.
_DRIFTS = 1e-6
_MEANINGS = {
    "REST": "state at rest per input",
    "A": "change per state",
    "B": "change per input",
    "C": "output per state",
    "D": "output per input",
}


def linear_routine(system: System, tracked: Sequence[int], ranges: list[OutputRange]) -> Routine:
    """A controller from [set-points, measurements], with a bias for a bumpless start."""
    measured = system.D.shape[1] - len(tracked)
    suffixes = _suffixes(len(ranges))
    of_outputs = _suffixes(measured)
    routine = Routine(
        [SETPOINT + of_outputs[i] for i in tracked],
        [MEASUREMENT + suffix for suffix in of_outputs],
        [OUTPUT + suffix for suffix in suffixes],
    )
    for limits, suffix in zip(ranges, suffixes, strict=True):
        limits.begin(routine, suffix)
    system, inputs = _on_errors(routine, system, tracked)
    _refuse_drift(system, len(tracked))
    sums = _add_states(routine, system, inputs)
    for limits, suffix, terms in zip(ranges, suffixes, sums, strict=True):
        bias = f"bias{suffix}"
        routine.states[bias] = BIAS
        routine.start.append(Statement(bias, f"{OUTPUT}{suffix} - {bracketed(terms)}"))
        routine.outputs.append(Statement(WANTED + suffix, f"{bias} + {terms}"))
        limits.apply(routine, suffix)
    return routine.pruned()


def filter_routine(system: System) -> Routine:
    """From "input" to the output. It starts as if its input had always been what it is."""
    routine = Routine()
    (terms,) = _add_states(routine, system, ["input"])
    routine.start.append(Statement(OUTPUT, terms))
    routine.outputs.append(Statement(OUTPUT, terms))
    return routine


def behind_filters(head: Routine, filters: Mapping[str, System], *, on_error: bool) -> Routine:
    """A single loop that reads its error, or its set-point and measurement, through filters."""
    parts = []

    def filtered(signal: str, label: str) -> str:
        for name, system in filters.items():
            part = filter_routine(system)
            # The filters of both signals share their constants.
            shared = {constant: f"{name.upper()}_{constant}" for constant in part.constants}
            parts.append(part.prefixed(f"{name}_{label}", input=signal, **shared))
            signal = f"{name}_{label}{OUTPUT}"
        return signal

    if on_error:
        difference = Statement("raw_error", f"{SETPOINT} - {MEASUREMENT}")
        parts.append(Routine(start=[difference], outputs=[difference]))
        head = head.substituted(difference.value, filtered(difference.target, ""))
    else:
        ports = {SETPOINT: filtered(SETPOINT, "sp_"), MEASUREMENT: filtered(MEASUREMENT, "pv_")}
        head = head.prefixed("", **ports)
    return joined([*parts, head], [SETPOINT], [MEASUREMENT], [OUTPUT])


def _suffixes(count: int) -> list[str]:
    return [""] if count == 1 else [f"_{i}" for i in range(count)]


def _on_errors(
    routine: Routine, system: System, tracked: Sequence[int]
) -> tuple[System, list[str]]:
    """The same system on [errors, measurements]. Most have no use for a tracked measurement."""
    errors = [name.replace(SETPOINT, "error") for name in routine.setpoints]
    for error, setpoint, output in zip(errors, routine.setpoints, tracked, strict=True):
        statement = Statement(error, f"{setpoint} - {routine.measurements[output]}")
        routine.start.append(statement)
        routine.outputs.append(statement)
    change = np.eye(system.D.shape[1])
    change[range(len(tracked)), len(tracked) + np.array(tracked)] = 1.0  # r = e + y
    on_errors = System(system.A, system.B @ change, system.C, system.D @ change, system.dt)
    return on_errors, errors + routine.measurements


def _refuse_drift(on_errors: System, errors: int) -> None:
    """A simulation has changes from rest, but code has whole values, which it would integrate."""
    drift = (on_errors.drift @ _at_rest(on_errors) + on_errors.B)[:, errors:]
    if np.abs(drift).max(initial=0.0) > _DRIFTS * np.abs(on_errors.B).max(initial=0.0):
        raise ValueError(
            "The controller integrates a measurement that has no set-point, so its code would not "
            "know what to hold that at. Add the output to tracked=, and integrate its error."
        )


def _add_states(routine: Routine, system: System, inputs: list[str]) -> list[str]:
    """Add the states, at rest under these inputs as far as they can be. Returns the outputs."""

    def product(letter: str, matrix: np.ndarray, row: int, terms: list[str]) -> list[str]:
        return [
            routine.times(f"{letter}_{row}_{column}", matrix[row, column], term, _MEANINGS[letter])
            for column, term in enumerate(terms)
        ]

    states = [f"state_{i}" for i in range(system.order)]
    drift = system.drift
    at_rest = _at_rest(system)
    for i, state in enumerate(states):
        routine.states[state] = ""
        routine.start.append(Statement(state, sum_of(product("REST", at_rest, i, inputs))))
        change = sum_of(product("A", drift, i, states) + product("B", system.B, i, inputs))
        routine.changes.append(Statement(f"change_{i}", change))
        if abs(drift[i, i]) < _SLOW:
            routine.updates.append(Statement(state, f"change_{i}", base=state))
        else:
            routine.updates.append(Statement(state, f"{state} + change_{i}"))
    return [
        sum_of(product("C", system.C, i, states) + product("D", system.D, i, inputs))
        for i in range(len(system.C))
    ]


def _at_rest(system: System) -> np.ndarray:
    """From constant inputs to the states at which only the integrators move."""
    if not system.order:
        return system.B
    U, strengths, Vt = np.linalg.svd(-system.drift)
    moving = strengths > _INTEGRATES * max(strengths[0], 1.0)
    exact = (Vt[moving].T / strengths[moving]) @ U[:, moving].T @ system.B
    # Rounding would otherwise show as factors such as 1e-17.
    return np.where(np.abs(exact) > _ROUNDING * np.abs(exact).max(axis=0), exact, 0.0)
