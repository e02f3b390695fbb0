"""Logs that a historian has compressed, so that only some of its scans are left.

Behind a dead band, a value stands until the next one. Behind a swinging door, the signal runs along
a straight line to the next one. An export holds either the archived points, or values at even
times that were read off those lines.
"""

from dataclasses import replace

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.core.formatting import format_number

from .experiment import Experiment
from .log import Log

# Exported values may have passed through single precision, which has this relative error.
_SINGLE_PRECISION = 2e-7
# A straight line shows from so many sample periods.
_SHORTEST_LINE = 3
# A smooth curve that is cut into lines has corners about four tolerances deep. An archived point
# lies a whole deviation of the compression away from the line between its neighbours.
_SHARP_CORNER = 10
_LEAST_CORNERS = 5
# In a compressed log, more than this share of the gaps differ from the median by this factor,
_UNEVEN_SHARE = 0.1
_UNEVEN_FACTOR = 1.6
# and each tag has rows of its own, or fewer than this share of the rows have both,
_COMPLETE_SHARE = 0.9
# or this share of the time lies in pauses, which are so many times as long as the median gap.
_PAUSED_SHARE = 0.4
_PAUSE = 5
# The scan period is the gap of this rank, since the very shortest may be a clock's glitch.
_SCAN_RANK = 2
# The fit holds an input between rows, so a ramp is cut into so many stairs.
_STAIRS = 6
# The set-point's steps show if the measurement usually moves by less than this share of them from
# one archived value to the next.
_FINE_ENOUGH = 0.3
# A model that is faster than the archived values must have this R².
_LEAST_EXPLAINED = 0.5


def as_archived(log: Log) -> Log:
    """With only the measurements that a historian kept, and its scan period, if it dropped any."""
    name = log.columns["measurement"]
    notes = list(log.notes)
    usable = log.usable
    if (corners := _corners(log.t[usable], log.y[usable])) is not None:
        usable = np.zeros_like(usable)
        usable[np.flatnonzero(log.usable)[corners]] = True
        scan_period = float(np.median(np.diff(log.t)))
        notes.append(f"{name!r} runs along straight lines, so only their ends count as measured.")
    elif _is_thinned(log):
        scan_period = _scan_period(log)
    else:
        return log
    gap = format_number(float(np.mean(np.diff(log.t[usable]))), 2)
    notes.append(f"The log is compressed: on average it keeps a value of {name!r} every {gap} s.")
    return replace(log, usable=usable, scan_period=scan_period, notes=tuple(notes))


def survives_compression(
    experiment: Experiment, gain: float, crossover: float, explained: float
) -> bool:
    """Whether the rest of a closed-loop log bears out a model with this gain, crossover and R².

    Without the response to the set-point, only the loop's own swings are left, which many plants
    explain. The controller's inverse explains the noise, and acts between two archived values.
    """
    log = experiment.log
    if not (log.scan_period and experiment.closed_loop):
        return True
    steps = np.ptp(log.signals.get("setpoint", 0.0))
    usual_move = np.median(np.abs(np.diff(log.y[experiment.usable])))
    hides_steps = 0 < _FINE_ENOUGH * steps < usual_move
    fits_the_controller = crossover * experiment.gap > 1 and explained < _LEAST_EXPLAINED
    return not (hides_steps or fits_the_controller or experiment.would_run_away(gain))


def may_ramp(experiment: Experiment) -> bool:
    """Whether the log leaves open if its input stood or ramped between its archived values."""
    log = experiment.log
    if not log.scan_period or experiment.is_step_test:
        return False
    return bool(np.diff(log.t[log.has_control]).max() > _UNEVEN_FACTOR * log.scan_period)


def with_ramps(experiment: Experiment) -> Experiment:
    """With the input along straight lines between its archived values, in further rows."""
    if not may_ramp(experiment):
        return experiment
    log = experiment.log
    period = experiment.period
    archived = log.t[log.has_control]
    values = log.signals["control"][log.has_control]
    if "setpoint" in log.signals:
        archived, values = _with_kicks(experiment, archived, values)
    is_ramp = (np.diff(values) != 0) & (np.diff(archived) > _UNEVEN_FACTOR * period)
    stairs = np.linspace(archived[:-1][is_ramp], archived[1:][is_ramp], _STAIRS, endpoint=False)
    t = np.union1d(log.t, np.append(archived, stairs))
    row_before = np.searchsorted(log.t, t, side="right") - 1
    is_old = log.t[row_before] == t

    def held(signals: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: signal[row_before] for name, signal in signals.items()}

    # A row holds the mean of the scans up to the next row, the last of which is not its own.
    lengths = np.diff(t, append=t[-1])
    middles = t + np.maximum(lengths - period, 0) / 2
    ramps = {
        "control": np.interp(middles, archived, values),
        "measurement": np.interp(t, log.t, log.y),
    }
    ramped = replace(
        log,
        t=t,
        signals=held(log.signals) | ramps,
        usable=log.usable[row_before] & is_old,
        has_control=np.ones(len(t), dtype=bool),
        inputs=held(log.inputs),
        others=held(log.others),
    )
    return replace(experiment, log=ramped, usable=ramped.usable)


def _with_kicks(
    experiment: Experiment, archived: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The input's times and values, with the old value one scan before each set-point step."""
    log = experiment.log
    steps = log.t[1:][np.diff(log.signals["setpoint"]) != 0]
    is_kick = np.isin(archived[1:], steps) & (
        np.diff(archived) > _UNEVEN_FACTOR * experiment.period
    )
    kicks = np.flatnonzero(is_kick) + 1
    times = np.insert(archived, kicks, archived[kicks] - experiment.period)
    return times, np.insert(values, kicks, values[kicks - 1])


def _is_thinned(log: Log) -> bool:
    """A slow analyser leaves rows without a measurement too, but at an even pace."""
    gaps = np.diff(log.t[log.usable])
    ratios = gaps / np.median(gaps)
    is_uneven = (ratios > _UNEVEN_FACTOR) | (ratios < 1 / _UNEVEN_FACTOR)
    lacks_values = np.mean(log.usable & log.has_control) < _COMPLETE_SHARE
    tags_differ = np.any(log.usable & ~log.has_control) and np.any(log.has_control & ~log.usable)
    pauses = gaps[ratios > _PAUSE].sum() > _PAUSED_SHARE * gaps.sum()
    return bool(is_uneven.mean() > _UNEVEN_SHARE and (lacks_values or tags_differ or pauses))


def _scan_period(log: Log) -> float:
    """No tag is archived faster than it is scanned, so the true one is at most this."""
    moves = np.flatnonzero(np.diff(log.signals["control"])) + 1
    controls = moves if log.has_control.all() else log.has_control
    gaps = np.concatenate([np.diff(log.t[log.usable]), np.diff(log.t[controls])])
    return float(np.partition(gaps, _SCAN_RANK)[_SCAN_RANK])


def _corners(t: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The ends of the straight lines of an interpolated signal. None if it is no such signal."""
    rounding = np.diff(np.unique(y)).min(initial=np.inf)
    tolerance = max(rounding, _SINGLE_PRECISION * np.abs(y).max())
    ends = _line_ends(t, y, tolerance)
    lengths = np.diff(ends)
    # A corner between two rows gives a line of one period, whose ends are the same point.
    is_cut = np.zeros(len(ends), dtype=bool)
    is_cut[1:-1] = (lengths[:-1] == 1) & (lengths[1:] >= _SHORTEST_LINE)
    is_line = (lengths >= _SHORTEST_LINE) & (np.abs(np.diff(y[ends])) > 2 * tolerance)
    if lengths[is_line].sum() < len(y) / 2:
        return None
    starts, stops = ends[:-1][is_line], ends[1:][is_line]
    durations = t[stops] - t[starts]
    slopes = (y[stops] - y[starts]) / durations
    depths = np.abs(np.diff(slopes)) / (1 / durations[:-1] + 1 / durations[1:])
    is_sharp = depths[starts[1:] - stops[:-1] <= 1] > _SHARP_CORNER * tolerance
    is_interpolated = is_sharp.sum() >= max(_LEAST_CORNERS, len(is_sharp) / 2)
    return ends[~is_cut] if is_interpolated else None


@kernel
def _line_ends(t: np.ndarray, y: np.ndarray, tolerance: float) -> np.ndarray:
    """The rows that a swinging door with this deviation keeps."""
    ends = [0]
    low = -np.inf
    high = np.inf
    for row in range(1, len(y)):
        if not low <= (y[row] - y[ends[-1]]) / (t[row] - t[ends[-1]]) <= high:
            ends.append(row - 1)
            low = -np.inf
            high = np.inf
        rise = y[row] - y[ends[-1]]
        run = t[row] - t[ends[-1]]
        low = max(low, (rise - tolerance) / run)
        high = min(high, (rise + tolerance) / run)
    ends.append(len(y) - 1)
    return np.array(ends)
