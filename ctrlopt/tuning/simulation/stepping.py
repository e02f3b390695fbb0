"""The compiled loops that step a sampled loop exactly, and fill in the outputs between samples.

The record has a row for each sample, and a group of columns for each of these:

    [plant's states, its delayed inputs | loads | law's states, set-points, outputs, limiters]

The plant's matrices act on the first part, and the law's on the last. The caller gives the loads
and set-points as signals, whose last row holds for ever.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.compiled import kernel

from .record import AT_REST, DIVERGED, EXCESS, GATE, OUT_OF_ROWS, OVERFLOW

# Rounding may leave these shares of a sum's terms, and of the largest output in any other.
_OF_THE_TERMS = 1e-14
_OF_THE_LARGEST = 1e-13
# Signals are at rest after standing still for this many times as long as they moved.
_STILL_FOR = 1.25
# An error near 0 counts as this share of the size that its peak and its areas suggest by then.
_LEAST_SIZE = 0.3
# The halves of a sample that wait for their turn: one more than its shares have binary digits.
_DEEPEST = 16


@kernel
def step_samples(
    plant_update: np.ndarray,
    plant_readout: np.ndarray,
    sources: np.ndarray,
    lags: np.ndarray,
    law: np.ndarray,
    bounds: np.ndarray,
    kinds: np.ndarray,
    order: np.ndarray,
    signals: np.ndarray,
    stillness: float,
    earliest_rest: float,
    record: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the record from rest. Returns why it stopped, its rows, and the last one that moved.

    Args:
        sources, lags: The column that each delayed input comes from, and how many rows back.
        law: [[A, B], [C, D]] of the system between the limiters.
        signals: A row of [loads, set-points] for each sample.
    """
    states, plant_width = plant_update.shape
    width = record.shape[1]
    limiters = len(kinds)
    first_law = width - law.shape[1]
    law_states = len(law) - limiters
    first_limiter = width - limiters
    first_output = first_limiter - len(plant_readout)
    loads = first_law - plant_width
    # For each output and each of the plant's inputs: its peak, and its value when one last moved.
    watched = np.zeros((2, len(plant_readout) + loads))
    largest_output = 0.0
    moved = 0

    for k in range(len(record)):
        z = record[k]
        for j in range(width):
            z[j] = 0.0
        if k:
            before = record[k - 1]
            for i in range(states):
                total = 0.0
                for j in range(plant_width):
                    total += plant_update[i, j] * before[j]
                z[i] = total
            for i in range(law_states):
                total = 0.0
                for j in range(law.shape[1]):
                    total += law[i, j] * before[first_law + j]
                z[first_law + i] = total
        for j in range(signals.shape[1]):
            column = plant_width + j + (law_states if j >= loads else 0)
            z[column] = signals[min(k, len(signals) - 1), j]
        for j in range(len(lags)):
            if k >= lags[j]:
                z[states + j] = record[k - lags[j], sources[j]]

        for i in range(len(plant_readout)):
            total = 0.0
            for j in range(plant_width):
                total += plant_readout[i, j] * z[j]
            z[first_output + i] = total
            largest_output = max(largest_output, abs(total))
            if not abs(total) < OVERFLOW:
                return DIVERGED, k + 1, moved
        for i in order:
            total = terms = 0.0
            for j in range(law.shape[1]):
                term = law[law_states + i, j] * z[first_law + j]
                total += term
                terms += abs(term)
            if kinds[i] == EXCESS:  # Rounding alone must not shut a gate.
                z[first_limiter + i] = total if abs(total) > _OF_THE_TERMS * terms else 0.0
            elif kinds[i] < GATE:
                z[first_limiter + i] = min(max(total, bounds[0, i]), bounds[1, i])
            elif total * z[first_limiter + i + 1] >= 0:
                z[first_limiter + i] = total
        for j in range(len(lags)):  # A control without dead time acts in its own sample.
            if not lags[j]:
                z[states + j] = z[sources[j]]

        for i in range(watched.shape[1]):
            value = z[first_output + i]
            watched[0, i] = max(watched[0, i], abs(value))
            rounding = _OF_THE_LARGEST * largest_output if i < len(plant_readout) else 0.0
            if abs(value - watched[1, i]) > stillness * watched[0, i] + rounding:
                moved = k
        if moved == k:
            for i in range(watched.shape[1]):
                watched[1, i] = z[first_output + i]
        if k > earliest_rest and k > _STILL_FOR * moved and k >= len(signals):
            return AT_REST, k + 1, moved
    return OUT_OF_ROWS, len(record), moved


@kernel
def fill_in(
    record: np.ndarray,
    first_setpoint: int,
    shares: np.ndarray,
    outputs: np.ndarray,
    stops: np.ndarray,
    tolerance: float,
    points: np.ndarray,
) -> int:
    """Halve each sample until the errors lie on lines. Returns how many points that took.

    That is -1 if they do not fit, or if an error moves too fast for the finest shares.

    Args:
        shares, outputs, stops: A `Between` for the outputs that have a set-point.
        points: Each row gets [time in samples, errors].
    """
    tracked, width = outputs.shape[1:]
    peak = area = moment = 0.0
    for k in range(len(record)):
        size = 0.0
        for i in range(tracked):
            error = record[k, first_setpoint + i]
            for j in range(width):
                error -= outputs[0, i, j] * record[k, j]
            size = max(size, abs(error))
            if k == 0:
                points[0, 1 + i] = error
        peak = max(peak, size)
        area += size
        moment += size * (k + 1)

    # Ends that wait for their turn, with their errors. The one on top is the middle on trial.
    waiting = np.zeros(_DEEPEST, dtype=np.int64)
    errors = np.zeros((_DEEPEST, tracked))
    fine = np.sqrt(tolerance)
    points[0, 0] = 0.0
    count = 1
    for k in range(len(record) - 1):
        usual = min(peak, min(area, moment / (k + 1)) / (k + 1))
        for stop in range(1, len(stops)):
            left = stops[stop - 1]
            waiting[0] = stops[stop]
            top = 0
            while top >= 0:
                for i in range(tracked):
                    error = record[k, first_setpoint + i]
                    for j in range(width):
                        error -= outputs[waiting[top], i, j] * record[k, j]
                    errors[top, i] = error
                if top == 0:
                    top = 1
                    waiting[1] = (left + waiting[0]) // 2
                    continue
                right = waiting[top - 1]
                share = (shares[waiting[top]] - shares[left]) / (shares[right] - shares[left])
                is_line = True
                for i in range(tracked):
                    first = points[count - 1, 1 + i]
                    rise = errors[top - 1, i] - first
                    bulge = abs(errors[top, i] - first - share * rise)
                    size = max(max(abs(first), abs(first + rise)), _LEAST_SIZE * usual)
                    # Close in on a peak. The square of a straight ramp is curved too.
                    allowed = tolerance * size * (fine if abs(rise) < 4 * bulge else 1.0)
                    is_line &= bulge <= allowed + _OF_THE_LARGEST * peak
                    is_line &= rise * rise <= 6 * tolerance * size * max(size, usual)
                    if right - left <= 2 and bulge > fine * peak:
                        return -1
                if is_line or right - left <= 1:
                    if count == len(points):
                        return -1
                    top -= 1
                    points[count, 0] = k + shares[right]
                    for i in range(tracked):
                        points[count, 1 + i] = errors[top, i]
                    count += 1
                    left = right
                    if top == 0:
                        break
                else:
                    top += 1
                waiting[top] = (left + waiting[top - 1]) // 2
    return count
