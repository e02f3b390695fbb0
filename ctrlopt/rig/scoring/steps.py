"""Cut the response to a step out of a log."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_count, format_number
from ctrlopt.identify.log import Log
from ctrlopt.identify.noise import noise_level, smoothed, spikes
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS, Scenario

from .onset import BEYOND_NOISE, Onset, find_onset, with_sharp_step

# Shares of the horizon.
# A response this long is scored as if it had stayed at its last value.
_COMPLETE = 0.95
# A longer gap could hide a whole swing.
_LONGEST_GAP = 0.15
# The level before the step is the median over this time, which averages noise but has no drift.
_REST_TIME = 0.05

# Shares of the step.
# Runs can be compared if their steps differ by no more than this.
_SAME_STEP = 0.1
# A loop that rests within this of its set-point has the logged one for its target.
_NEAR_SETPOINT = 0.3
# A lone sample this far from its neighbours is a glitch of the sensor, since no plant is that fast.
_SPIKE = 0.1
# A set-point or a load that moves by this share of its range has been stepped again.
_NEXT_STEP = 0.1

# Standard deviations of the measurement's noise.
# A loop was at its set-point before the step if it was within this many.
_AT_SETPOINT = 3
# A step must be larger than this many, or it may be noise.
_SMALLEST_STEP = 5

# The final value is the median of the last part of a response, if it has this many parts.
_FINAL_PARTS = 10
# Of two possible targets, a response has gone to one that is this share as far as the other.
_CLEARLY_NEARER = 0.25
# A spike is told by its two neighbours.
_FEWEST_SAMPLES = 3


@dataclass(frozen=True)
class LoggedStep:
    """A step response with the offset removed, so that it starts from 0 at time 0.

    Attributes:
        start: When the step came, in the log's own seconds.
        size: The step as it was logged. The response is scaled to the study's step.
        complete: Whether it lasts as long as the horizon.
        remarks: What had to be assumed or left out.
    """

    response: Response
    start: float
    size: float
    complete: bool
    remarks: list[str]


class _StepLevels(NamedTuple):
    """The size of a step, and the value at which the measurement should end.

    Attributes:
        head_start: How far a loop that was nearly at its set-point had already come.
    """

    size: float
    target: float
    head_start: float = 0.0


def cut_response(
    log: Log,
    scenario: Scenario,
    horizon: float,
    *,
    step: float | None = None,
    step_time: float | None = None,
    any_step: bool = False,
) -> LoggedStep:
    """The first `horizon` seconds after the scenario's step.

    Args:
        step: The size that the step should have, if that is known.
        step_time: When it came, for a log that lacks the stepped signal.
        any_step: Scale a step of another size or sign, instead of refusing it.
    """
    onset = find_onset(log, scenario, step=step, step_time=step_time, any_step=any_step)
    remarks = [onset.remark] if onset.remark else []
    log = with_sharp_step(log, scenario, onset.sample)
    rows = _response_rows(log, scenario, onset, horizon)
    t = log.t[rows] - onset.time
    y = log.y[rows]

    rest = _rest_level(log, onset, horizon)
    size, target, head_start = _step_levels(log, scenario, rows, rest, step)
    if head_start:
        remarks.append(
            f"The loop was {format_number(abs(head_start), 3)} off its set-point before the step, "
            f"so the step counts as {format_number(size, 3)}."
        )
    if step is not None and not (
        any_step or _is_same_step(size, step) or _is_same_step(size + head_start, step)
    ):
        raise ValueError(
            f"{log.label} has a {scenario.name} step of {format_number(size)}, and this study's is "
            f"{format_number(step)}, so the runs cannot be compared. Repeat the run from rest with "
            "the same step. For a loop that stays linear, a study with any_step = true scales "
            "each step."
        )
    # A load is in the input's units, so the response itself is the yardstick.
    swing = abs(size) if scenario.moves_setpoint else np.ptp(y)
    glitches = spikes(y, _SPIKE * swing)
    if glitches.any():
        y = np.interp(t, t[~glitches], y[~glitches])
        left_out = format_count(int(glitches.sum()), "lone spike")
        remarks.append(f"Left out {left_out} in the measurement.")
    _check_gaps(log, t, horizon)

    complete = bool(t[-1] >= _COMPLETE * horizon)
    end = horizon if complete else t[-1]
    grid = np.concatenate([[0.0], t[(t > 0) & (t < end)], [end]])
    scale = 1.0 if step is None else step / size
    u = None
    u_rest = None
    if "control" in log.signals:
        u = np.interp(grid, t, log.signals["control"][rows])
        u_rest = _value_before(log.signals["control"], onset.sample)
        if any_step:  # Otherwise it stays as logged, to be compared with the actuator's limits.
            u = u_rest + scale * (u - u_rest)
    response = Response(
        t=grid,
        r=scale * (target - rest),
        y=scale * (np.interp(grid, t, smoothed(t, y)) - rest),
        u=u,
        scenario=scenario,
        step=scale * size,
        u0=u_rest,
    )
    return LoggedStep(response, onset.time, size, complete, remarks)


def _response_rows(log: Log, scenario: Scenario, onset: Onset, horizon: float) -> slice:
    """From the onset to the first sample beyond the horizon, or the last before another step."""
    first = onset.sample
    stop = min(int(np.searchsorted(log.t, onset.time + horizon)) + 1, len(log.t))
    for other in STANDARD_SCENARIOS:
        if other.name in log.signals and first < stop:
            stop = _next_step(log.signals[other.name], first, stop)
    if stop - first < _FEWEST_SAMPLES:
        raise ValueError(
            f"{log.label} has only {stop - first} samples between its {scenario.name} step at "
            f"{onset.time:g} s and the next change or its end. If the run tripped, tell a failure."
        )
    return slice(first, stop)


def _next_step(signal: np.ndarray, first: int, stop: int) -> int:
    """The sample after `first` at which the signal has moved again, or else `stop`."""
    tolerance = max(_NEXT_STEP * np.ptp(signal), BEYOND_NOISE * noise_level(signal))
    moved = np.flatnonzero(np.abs(signal[first:stop] - signal[first]) > tolerance)
    return first + int(moved[0]) if len(moved) else stop


def _rest_level(log: Log, onset: Onset, horizon: float) -> float:
    """The measurement before the step."""
    earliest = np.searchsorted(log.t, onset.time - _REST_TIME * horizon)
    before = log.y[earliest : onset.sample]
    return float(np.median(before)) if len(before) else _value_before(log.y, onset.sample)


def _value_before(signal: np.ndarray, sample: int) -> float:
    """The value one sample earlier, or the first value of a log that starts at this sample."""
    return float(signal[max(sample - 1, 0)])


def _check_gaps(log: Log, t: np.ndarray, horizon: float) -> None:
    """Refuse a long gap among the times t (n,) since the step."""
    longest = np.diff(np.minimum(t, horizon), prepend=0).max()
    if longest > _LONGEST_GAP * horizon:
        raise ValueError(
            f"{log.label} has no samples for {longest:g} s of the {horizon:g} s after the step, "
            "which could hide anything. Repeat the run, or tell a failure."
        )


def _is_same_step(size: float, step: float) -> bool:
    return abs(size / step - 1) <= _SAME_STEP


def _step_levels(
    log: Log, scenario: Scenario, rows: slice, rest: float, step: float | None
) -> _StepLevels:
    """The step that starts these rows, for a measurement that was at `rest` before it."""
    stepped = log.signals.get(scenario.name)
    jump = 0.0
    if stepped is not None:
        jump = float(stepped[rows.start]) - _value_before(stepped, rows.start)
    if not scenario.moves_setpoint:  # The measurement should return, whatever the load's size.
        return _StepLevels(jump or step or 1.0, rest)
    if stepped is None:
        if step is None:
            raise ValueError(f"{log.label} has no set-point, so the study needs the step's size.")
        return _StepLevels(step, rest + step)

    y = log.y[rows]
    noise = noise_level(y)
    setpoint = float(stepped[rows.start])
    distance = setpoint - rest
    if jump and abs(distance - jump) <= _AT_SETPOINT * noise:
        return _StepLevels(jump, setpoint)
    if abs(distance - jump) < _NEAR_SETPOINT * abs(jump):
        return _StepLevels(distance, setpoint, jump - distance)
    # The jump and the distance differ widely. Either the set-point is logged without the
    # measurement's offset, or the loop was off its set-point before the step.
    without_offset = _StepLevels(jump, rest + jump)
    off_setpoint = _StepLevels(distance, setpoint)
    if jump and _fits_better(without_offset, off_setpoint, y, step):
        return without_offset
    if abs(distance) <= _SMALLEST_STEP * noise:
        raise ValueError(f"{log.label} holds no step: the measurement starts at the set-point.")
    return off_setpoint


def _fits_better(
    levels: _StepLevels, rival: _StepLevels, y: np.ndarray, step: float | None
) -> bool:
    """The study's step decides if only one of the two has it. Otherwise the end of y (n,) does."""
    if step is not None and _is_same_step(levels.size, step) != _is_same_step(rival.size, step):
        return _is_same_step(levels.size, step)
    final_samples = max(len(y) // _FINAL_PARTS, 1)
    final = np.median(y[-final_samples:])
    return bool(abs(final - levels.target) < _CLEARLY_NEARER * abs(final - rival.target))
