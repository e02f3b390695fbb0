"""Samples that are not the plant's: spikes, dropouts and a frozen sensor."""

import math
from dataclasses import replace

import numpy as np

from ctrlopt.core.formatting import format_count

from .experiment import Experiment
from .log_rows import held_across_gaps
from .noise import noise_level

# A jump between samples is beyond the noise, the sensor's step and a share of the range.
_JUMP_IN_SIGMAS = 7.0
_JUMP_IN_STEPS = 2.5
_JUMP_IN_RANGES = 0.02
# Percentiles of a signal that glitches do not move.
_RANGE_PERCENTILES = (5, 95)
# A glitch ends when the jumps since its start have undone all but this share of its height.
_RETURN = 0.35
# A longer or more common excursion is the plant's own behaviour. Both are shares of the log.
_LONGEST = 0.08
_MOST = 0.15
# At the ends of a log a glitch has only one jump, so it may last only this many samples.
_LONGEST_AT_ENDS = 2
_SHORTEST_PULSE = 3
# A sensor is frozen if noise would leave it at one value for so long with less than this chance.
_FROZEN_CHANCE = 1e-9
_VISIBLE_NOISE_IN_STEPS = 0.6
_VISIBLE_NOISE_IN_RANGES = 1e-3
# An input may be a spike if it lies outside its usual range by this share of that range.
_INPUT_SPIKE = 0.5


def find_glitches(experiment: Experiment, errors: np.ndarray | None = None) -> np.ndarray:
    """A mask of the samples that the log calls usable.

    Args:
        errors: Those of a model at every row. Jumps that it explains are then no glitches.
    """
    log = experiment.log
    y = log.y[log.usable]
    u = experiment.u[log.usable]
    swing = float(np.ptp(np.percentile(y, _RANGE_PERCENTILES)))
    least = max(
        _JUMP_IN_SIGMAS * experiment.noise,
        _JUMP_IN_STEPS * experiment.resolution,
        _JUMP_IN_RANGES * swing,
    )
    changes = np.diff(y if errors is None else errors[log.usable])
    is_jump = (np.abs(changes) > least) & (np.abs(np.diff(y)) > least)
    moves = np.searchsorted(np.flatnonzero(log.usable), experiment.moves)
    # Without a model, the answer to a pulse of the input would pass for a dropout.
    pulses = set(np.diff(moves).tolist()) if errors is None else set()

    glitches = np.zeros(len(y), dtype=bool)
    if is_jump.mean() < _MOST:
        for start, stop in _excursions(changes, np.flatnonzero(is_jump), moves):
            length = stop - start
            is_pulse = length >= _SHORTEST_PULSE and pulses & {length - 1, length, length + 1}
            # A logger that has lost its source writes the same value for every signal.
            glitches[start:stop] = not is_pulse or np.array_equal(y[start:stop], u[start:stop])
    if glitches.mean() > _MOST:
        glitches[:] = False
    return glitches | _frozen(y, experiment.resolution, swing)


def with_steadied_input(experiment: Experiment) -> Experiment:
    """With the input held through its brief peaks and the measurement's glitches, if it has any."""
    log = experiment.log
    low, *_, high = sorted([*np.percentile(experiment.u, _RANGE_PERCENTILES), experiment.u0])
    is_peak = np.abs(experiment.u - (low + high) / 2) > (1 / 2 + _INPUT_SPIKE) * (high - low)
    is_suspect = is_peak | (log.usable & ~experiment.usable)
    u = held_across_gaps(np.where(is_suspect, np.nan, experiment.u))
    changed = int(np.sum(np.abs(u - experiment.u) > _JUMP_IN_RANGES * (high - low)))
    if not (changed and np.ptp(u)):
        return experiment
    note = (
        f"Left out {format_count(changed, 'sample')} of {log.columns['control']!r} as spikes, "
        "since the plant does not answer them."
    )
    steadied = replace(log, signals=log.signals | {"control": u}, notes=(*log.notes, note))
    return replace(experiment, log=steadied)


def _excursions(changes: np.ndarray, jumps: np.ndarray, moves: np.ndarray) -> list[tuple[int, int]]:
    """The stretches of samples that the signal jumps into and back out of."""
    count = len(changes) + 1
    longest = max(_LONGEST * count, _LONGEST_AT_ENDS)
    found = []
    first = 0
    while first < len(jumps):
        start = jumps[first] + 1
        nearby = jumps[first : np.searchsorted(jumps, start + longest)]
        away = np.abs(np.cumsum(changes[nearby]))
        back = np.flatnonzero(away < _RETURN * np.maximum.accumulate(away))
        if start <= _LONGEST_AT_ENDS and not np.any(moves < start) and not np.any(back == 1):
            found.append((0, start))
        elif len(back):
            found.append((start, nearby[back[0]] + 1))
            first += back[0]
        elif count - start <= _LONGEST_AT_ENDS:
            found.append((start, count))
        first += 1
    return found


def _frozen(y: np.ndarray, resolution: float, swing: float) -> np.ndarray:
    """The repeats of a value that noise would not have left alone for so long."""
    repeats = np.append(False, np.diff(y) == 0)
    visible = max(_VISIBLE_NOISE_IN_STEPS * resolution, _VISIBLE_NOISE_IN_RANGES * swing)
    if not repeats.any() or noise_level(y) <= visible:
        return np.zeros(len(y), dtype=bool)
    run = np.cumsum(~repeats)
    lengths = np.bincount(run)
    chance = max(float(np.mean(lengths[1:] > 1)), 1 / 2)
    return repeats & (lengths[run] * math.log(chance) < math.log(_FROZEN_CHANCE))
