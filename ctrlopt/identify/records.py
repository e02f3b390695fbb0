"""An experiment in few enough points to evaluate thousands of models on it.

Samples are averaged in blocks, which are short after each large move of the input and grow with
the time since. If that still leaves too many, the most informative stretch is taken.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .experiment import Experiment

# The simulation's unit of time is this share of the sample period.
_TICKS_PER_SAMPLE = 16
# A block is at most this share of the time since the last large move.
_MAX_GROWTH = 0.1
_GROWTH_STEP = 1.4
# Rather than cut a log, a record may have this many times the points that were asked for.
_OVERRUN = 2.5
# A stretch from the start, where the plant is likely at rest, may be this much less informative.
_START_PREFERENCE = 2.0


class Held(NamedTuple):
    """A signal that is 0 at first, and holds each level from its knot, which is in ticks.

    The levels have shape (1, knots), or (models, knots) if they differ between models.
    """

    knots: np.ndarray
    levels: np.ndarray


class InputSamples(NamedTuple):
    """A signal in full, as `kernels.move_valve` takes it, with the knot of each block."""

    knots: np.ndarray
    levels: np.ndarray
    lengths: np.ndarray
    bounds: np.ndarray


@dataclass(frozen=True)
class Record:
    """Signals as changes from where they began, at times in seconds from the first row.

    Attributes:
        rows: The rows of the log that it covers.
        t, y, counts: The mean time and measurement of each block, and its number of samples.
        waits: The time from each block to the one before.
        control, inputs: The plant's input, and the further ones.
        samples: The input in full, for an actuator to follow.
        u0, y0: What was taken off the input and the measurement.
        u0_error: The standard deviation of the input at rest.
    """

    rows: slice
    tick: float
    t: np.ndarray
    y: np.ndarray
    counts: np.ndarray
    waits: np.ndarray
    control: Held
    samples: InputSamples
    inputs: list[Held]
    u0: float
    y0: float
    u0_error: float


def condensed(experiment: Experiment, points: int, longest_block: float) -> Record:
    """A record of about so many points, whose blocks last at most `longest_block` seconds."""
    first_rows = _blocks(experiment, points, longest_block)
    stop = len(experiment.u)
    most = int(_OVERRUN * points)
    if len(first_rows) > most:
        first = _most_informative(experiment, first_rows, most)
        stop = np.append(first_rows, stop)[first + most]
        first_rows = first_rows[first : first + most]
    return _record(experiment, first_rows, stop, experiment.usable)


def in_full(experiment: Experiment) -> Record:
    """A record with a point for each row, usable or not."""
    count = len(experiment.u)
    return _record(experiment, np.arange(count), count, np.ones(count, dtype=bool))


def _blocks(experiment: Experiment, points: int, longest_block: float) -> np.ndarray:
    """The first row of each block."""
    t = experiment.log.t
    if len(t) <= points:
        return np.arange(len(t))
    last_move = np.zeros(len(t))
    last_move[experiment.moves] = t[experiment.moves]
    since_move = t - np.maximum.accumulate(last_move)
    waits = np.diff(t, prepend=t[0])
    growth = 1 / points
    while True:
        lengths = np.clip(growth * since_move, experiment.period / 2, longest_block)
        shares = np.minimum(waits / lengths, 1.0)
        shares[experiment.moves] = 1.0
        excess = shares.sum() / points
        if excess <= 1 or growth >= _MAX_GROWTH:
            return np.flatnonzero(np.diff(np.floor(np.cumsum(shares)), prepend=-1))
        growth = min(growth * max(excess, _GROWTH_STEP), _MAX_GROWTH)


def _most_informative(experiment: Experiment, first_rows: np.ndarray, count: int) -> int:
    """The first of the `count` blocks in a row over which the input varies most."""
    u = experiment.u[first_rows] - experiment.u0
    sums, squares = (np.cumsum(np.append(0.0, u**power)) for power in (1, 2))
    variation = squares[count:] - squares[:-count] - (sums[count:] - sums[:-count]) ** 2 / count
    used = np.cumsum(np.append(0, np.maximum.reduceat(experiment.usable, first_rows)))
    variation *= used[count:] - used[:-count]
    variation[0] *= _START_PREFERENCE
    return int(variation.argmax())


def _record(
    experiment: Experiment, first_rows: np.ndarray, stop: int, usable: np.ndarray
) -> Record:
    log = experiment.log
    rows = slice(int(first_rows[0]), int(stop))
    firsts = first_rows - rows.start
    t = log.t[rows] - log.t[rows.start]
    tick = experiment.period / _TICKS_PER_SAMPLE
    u = experiment.u[rows]
    u0 = float(u[0]) if rows.start else experiment.u0
    y0 = float(log.y[rows][experiment.usable[rows].argmax()])

    counts = np.add.reduceat(usable[rows], firsts, dtype=float)
    filled = counts > 0

    def block_means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * usable[rows], firsts)[filled] / counts[filled]

    def held(values: np.ndarray) -> Held:
        return _held(t / tick, values, firsts)

    times = block_means(t)
    return Record(
        rows=rows,
        tick=tick,
        t=times,
        y=block_means(log.y[rows] - y0),
        counts=counts[filled],
        # Equal waits let the filter keep its coefficients, and rounding must not hide them.
        waits=tick * np.round(np.diff(times, prepend=times[0]) / tick),
        control=held(u - u0),
        samples=_in_blocks(t / tick, u - u0, firsts),
        inputs=[held(values[rows] - values[rows.start]) for values in log.inputs.values()],
        u0=u0,
        y0=y0,
        u0_error=experiment.u0_error,
    )


def _held(ticks: np.ndarray, values: np.ndarray, firsts: np.ndarray) -> Held:
    """A signal with its own knots if they are few, and otherwise its mean over each block."""
    changes = np.flatnonzero(np.diff(values, prepend=np.nan))
    if len(changes) <= len(firsts):
        return Held(np.rint(ticks[changes]).astype(np.int64), values[None, changes])
    knots, _, lengths, _ = _in_blocks(ticks, values, firsts)
    means = np.add.reduceat(values * lengths, firsts) / np.add.reduceat(lengths, firsts)
    return Held(knots, means[None])


def _in_blocks(ticks: np.ndarray, values: np.ndarray, firsts: np.ndarray) -> InputSamples:
    lengths = np.diff(ticks, append=ticks[-1] + _TICKS_PER_SAMPLE)
    knots = np.rint(ticks[firsts]).astype(np.int64)
    return InputSamples(knots, values, lengths, np.append(firsts, len(values)))
