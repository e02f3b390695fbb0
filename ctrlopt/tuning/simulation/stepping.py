"""The compiled loops that step a sampled loop exactly, and fill in the outputs between samples.

The record has a row for each sample, and a group of columns for each of these:

    [plant's states, its delayed inputs | loads | law's states, set-points, outputs, limiters]

The plant's matrices act on the first part, and the law's on the last. The caller gives the loads
and set-points as signals, whose last row holds for ever. A law's side input follows its set-points.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.compiled import kernel, part

from .record import AT_REST, DIVERGED, EXCESS, GATE, OUT_OF_ROWS, OVERFLOW

# The halves of a sample that may wait for their turn: more than its shares have binary digits.
DEEPEST = 16
# Rounding may leave these shares of a sum's terms, and of the largest output in any other.
_OF_THE_TERMS = 1e-14
_OF_THE_LARGEST = 1e-13
# Signals are at rest after standing still for this many times as long as they moved.
_STILL_FOR = 1.25
# An error near 0 counts as this share of the size that its peak and its areas suggest by then.
_LEAST_SIZE = 0.3


@part
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    """Over the length of the left one."""
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@part
def _limit(
    wanted_rows: np.ndarray,
    bounds: np.ndarray,
    kinds: np.ndarray,
    order: np.ndarray,
    read: np.ndarray,
    results: np.ndarray,
) -> None:
    """Apply each limiter. The results start as zeros, and are the end of what the law reads."""
    for i in order:
        wanted = _dot(wanted_rows[i], read)
        if kinds[i] == EXCESS:  # Rounding alone must not shut a gate.
            terms = 0.0
            for j in range(len(read)):
                terms += abs(wanted_rows[i, j] * read[j])
            results[i] = wanted if abs(wanted) > _OF_THE_TERMS * terms else 0.0
        elif kinds[i] < GATE:
            results[i] = min(max(wanted, bounds[0, i]), bounds[1, i])
        elif wanted * results[i + 1] >= 0:
            results[i] = wanted


@part
def _has_moved(
    seen: np.ndarray, outputs: int, stillness: float, rounding: float, watched: np.ndarray
) -> bool:
    """Whether an output or a control has left the value that it had when one last moved."""
    has_moved = False
    for i in range(len(watched)):
        watched[i, 0] = max(watched[i, 0], abs(seen[i]))
        noise = stillness * watched[i, 0] + (rounding if i < outputs else 0.0)
        has_moved |= abs(seen[i] - watched[i, 1]) > noise
    if has_moved:
        for i in range(len(watched)):
            watched[i, 1] = seen[i]
    return has_moved


@kernel(_nrt=False)
def step_samples(
    plant: np.ndarray,
    sources: np.ndarray,
    lags: np.ndarray,
    law: np.ndarray,
    bounds: np.ndarray,
    kinds: np.ndarray,
    order: np.ndarray,
    echo: int,
    signals: np.ndarray,
    forcing: np.ndarray,
    stillness: float,
    earliest_rest: float,
    watched: np.ndarray,
    record: np.ndarray,
) -> tuple[int, int, int]:
    """Fill the record from rest. Returns why it stopped, its rows, and the last one that moved.

    Args:
        plant, law: [[A, B], [C, D]] of each. The law is the system between the limiters.
        sources, lags: The column that each delayed input comes from, and how many rows back.
        echo: How many rows back the law reads its own first output as its side input, or 0.
        signals: A row of [loads, set-points, any measured load] for each sample.
        forcing: No rows, or for each sample what is added to the [states, outputs].
        watched: Zeros. For each output and each of the plant's inputs, they become its peak and its
            value when a signal last moved.
    """
    states = plant.shape[1] - len(lags)
    outputs = len(plant) - states
    law_states = len(law) - len(kinds)
    first_law = record.shape[1] - law.shape[1]
    first_limiter = record.shape[1] - len(kinds)
    loads = first_law - plant.shape[1]
    largest_output = 0.0
    moved = 0

    for k in range(len(record)):
        z = record[k]
        of_the_law = z[first_law:]
        results = z[first_limiter:]
        seen = z[first_limiter - outputs :]
        before = record[k - 1]
        for i in range(states):
            z[i] = _dot(plant[i], before) if k else 0.0
        is_forced = k < len(forcing)
        for i in range(states if is_forced else 0):
            z[i] += forcing[k, i]
        for i in range(law_states):
            of_the_law[i] = _dot(law[i], before[first_law:]) if k else 0.0
        signal = signals[min(k, len(signals) - 1)]
        for j in range(len(signal)):
            z[plant.shape[1] + j + (law_states if j >= loads else 0)] = signal[j]
        if echo:
            z[first_limiter - outputs - 1] = record[k - echo, first_limiter] if k >= echo else 0.0
        for i in order:
            results[i] = 0.0
        for j in range(len(lags)):
            z[states + j] = record[k - lags[j], sources[j]] if k >= lags[j] else 0.0

        for i in range(outputs):
            seen[i] = _dot(plant[states + i], z) + (forcing[k, states + i] if is_forced else 0.0)
            largest_output = max(largest_output, abs(seen[i]))
            if not abs(seen[i]) < OVERFLOW:
                return DIVERGED, k + 1, moved
        _limit(law[law_states:], bounds, kinds, order, of_the_law, results)
        for j in range(len(lags)):  # A control without dead time acts in its own sample.
            if not lags[j]:
                z[states + j] = z[sources[j]]

        if earliest_rest < len(record):
            if _has_moved(seen, outputs, stillness, _OF_THE_LARGEST * largest_output, watched):
                moved = k
            if k > earliest_rest and k > _STILL_FOR * moved and k >= len(signals):
                return AT_REST, k + 1, moved
    return OUT_OF_ROWS, len(record), moved


@kernel(_nrt=False)
def read_errors(
    record: np.ndarray,
    outputs: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Fill in the errors at the points of some `Readings`. The outputs are those of a `Between`."""
    for k in range(len(errors)):
        z = record[rows[k]]
        for i in range(errors.shape[1]):
            y = _dot(outputs[shares[k], i], z)
            if weights[k]:
                y += weights[k] * (_dot(outputs[shares[k] + 1, i], z) - y)
            errors[k, i] = offsets[k, i] - y


@part
def _is_a_line(first: float, last: float, bulge: float, usual: float, tolerance: float) -> bool:
    """Whether an error is near enough to one, if its middle is so far from the line."""
    rise = last - first
    size = max(max(abs(first), abs(last)), _LEAST_SIZE * usual)
    if abs(rise) < 4 * bulge:  # Its parabola has a peak in between, so close in.
        bulge /= np.sqrt(tolerance)
    # The square of a straight ramp is curved too, and is integrated.
    return max(bulge * 6 * max(size, usual), rise * rise) <= 6 * tolerance * size * max(size, usual)


@part
def _sizes(
    record: np.ndarray, first_setpoint: int, measured: np.ndarray
) -> tuple[float, float, float]:
    """Of the largest error at each sample k: its peak, its sum, and its sum weighted by k + 1."""
    peak = area = moment = 0.0
    for k in range(len(record)):
        size = 0.0
        for i in range(len(measured)):
            size = max(size, abs(record[k, first_setpoint + i] - record[k, measured[i]]))
        peak = max(peak, size)
        area += size
        moment += size * (k + 1)
    return peak, area, moment


@kernel(_nrt=False)
def fill_in(
    record: np.ndarray,
    first_setpoint: int,
    first_control: int,
    measured: np.ndarray,
    shares: np.ndarray,
    outputs: np.ndarray,
    stops: np.ndarray,
    tolerance: float,
    waiting: np.ndarray,
    points: np.ndarray,
) -> int:
    """Halve each sample until the errors lie on lines. Returns how many points that took.

    That is -1 if they do not fit, or if an error moves too fast for the finest shares.

    Args:
        measured: The record's columns of the outputs that have a set-point.
        shares, outputs, stops: A `Between` for those.
        waiting: Room for `DEEPEST` indices of shares: the ends of the halves that are still to do.
        points: Its rows get the times in samples, the errors and the controls.
    """
    tracked = len(measured)
    errors = points[1:]
    controls = points[1 + tracked :]
    peak, area, moment = _sizes(record, first_setpoint, measured)

    points[0, 0] = 0.0
    for i in range(tracked):
        errors[i, 0] = record[0, first_setpoint + i] - record[0, measured[i]]
    count = 1
    rounding = _OF_THE_LARGEST * peak
    unresolved = np.sqrt(tolerance) * peak
    for k in range(len(record)):
        z = record[k]
        for i in range(len(controls)):
            controls[i, count - 1] = z[first_control + i]
        per_time = 1 / (k + 1)
        usual = min(peak, min(area, moment * per_time) * per_time)
        for stop in range(1, len(stops) if k < len(record) - 1 else 0):
            left = stops[stop - 1]
            waiting[0] = stops[stop]
            top = 0
            while top >= 0:
                if count == points.shape[1]:
                    return -1
                right = waiting[top]
                middle = (left + right) // 2
                share = (shares[middle] - shares[left]) / (shares[right] - shares[left])
                are_lines = True
                for i in range(tracked):
                    first = errors[i, count - 1]
                    last = errors[i, count] = z[first_setpoint + i] - _dot(outputs[right, i], z)
                    within = z[first_setpoint + i] - _dot(outputs[middle, i], z)
                    bulge = abs(within - first - share * (last - first)) - rounding
                    are_lines &= _is_a_line(first, last, bulge, usual, tolerance)
                    if right - left <= 2 and bulge > unresolved:
                        return -1
                if are_lines or middle == left:
                    points[0, count] = k + shares[right]
                    for i in range(len(controls)):
                        controls[i, count] = z[first_control + i]
                    count += 1
                    left = right
                    top -= 1
                else:
                    top += 1
                    waiting[top] = middle
    return count
