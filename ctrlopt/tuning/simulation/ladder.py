"""A closed loop over steps of 1, 2, 4, ... ticks, each found by squaring the one before.

A rung holds D = Φ - I, where Φ is the transition matrix, so that a slow mode is not rounded away
beside a fast one. Matrices are transposed: a step takes the row q to q + q D.

While a step is no longer than a dead time, what leaves that dead time is known from the record. For
longer steps, the line (a, b) stands for all that is under way in it, and becomes a state like any
other. So a rung has the same size, however many samples or steps the dead time spans.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel, part

LEVELS = 100
STEPS = 2.0 ** np.arange(LEVELS)  # In ticks.
# A tick is a hundredth of the fastest time constant or less, or a quarter of a limiter's instant,
# so the series ends here.
_TAYLOR_TERMS = 6
# The product of two smaller entries would be subnormal, which slows a processor down many times.
_LEAST_ENTRY = 1e-150
# The largest eigenvalue of |A| is estimated from this many products.
_POWER_STEPS = 12

# The matrix products outweigh any call, and inlining them would only lengthen the compile.
_piece = part(forceinline=False)
_with_products = part(forceinline=False, _nrt=True)  # np.dot may have to copy.


class Ladder(NamedTuple):
    """The loop with one set of controls at their limits. Times are in ticks.

    Attributes:
        sides: Those of the limiters, without their signs.
        built: One number: how many of the rungs have been built.
        rungs: Shape (levels, size, size). `build` fills them in as they are needed.
        gains: Shape (levels, lines, signals): the most that a unit on a line moves a signal.
        lasting: For each level, how many of the loop's modes outlast a step.
        jump: The change at a sample. Those within a step are part of its rung.
        readout: Shape (signals, size).
        period: The sample time, or 0.
        lags, sources: For each dead time, its length and the signal that enters it.
        moving: How many entries of q belong to plant and controller.
        first_line: The index of the first a in q.
    """

    sides: np.ndarray
    built: np.ndarray
    rungs: np.ndarray
    gains: np.ndarray
    lasting: np.ndarray
    jump: np.ndarray
    readout: np.ndarray
    period: float
    lags: np.ndarray
    sources: np.ndarray
    moving: int
    first_line: int


def fastest_rate(flow: np.ndarray, moving: int) -> float:
    """About the largest eigenvalue of |A|. It bounds those of A, whatever the states' units."""
    return _power_iteration(flow, np.ones(moving), np.empty(moving))


@kernel(_nrt=False)
def _power_iteration(flow: np.ndarray, vector: np.ndarray, product: np.ndarray) -> float:
    moving = len(vector)
    rate = 0.0
    for _ in range(_POWER_STEPS):
        largest = 0.0
        for i in range(moving):
            product[i] = 0.0
            for j in range(moving):
                product[i] += abs(flow[i, j]) * vector[j]
            largest = max(largest, product[i])
        if not largest > 0:
            return 0.0
        # The mean of two products evens out an oscillation's swing between its two states.
        mean = np.sqrt(rate * largest)
        rate = largest
        for i in range(moving):
            vector[i] = product[i] / largest
    return mean


@_with_products
def _chained(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> None:
    """I + both = (I + first) (I + second)."""
    np.dot(first, second, both)
    for i in range(len(both)):
        for j in range(len(both)):
            entry = both[i, j] + (first[i, j] + second[i, j])
            both[i, j] = 0.0 if abs(entry) < _LEAST_ENTRY else entry


@_with_products
def _exponential(flow: np.ndarray, rung: np.ndarray, inner: np.ndarray) -> None:
    """rung = exp(flow) - I, by Horner's rule on its series. `inner` starts as zeros."""
    size = len(flow)
    for term in range(_TAYLOR_TERMS, 0, -1):
        np.dot(flow, inner, rung)
        for i in range(size):
            for j in range(size):
                rung[i, j] = (flow[i, j] + rung[i, j]) / term
                inner[i, j] = rung[i, j]


@_piece
def _absorb(ladder: Ladder, rung: np.ndarray, tap: int, step: float) -> None:
    """Make a line the content of its dead time, which a step shifts and adds to.

    After the step, the first `kept` ticks hold the rest of the old line and the others hold the
    source. M₁ and M₂ are the two integrals of that content, and give the new line.
    """
    lines, signals = ladder.gains.shape[1:]
    a = ladder.first_line + tap
    b = a + lines
    known = ladder.first_line + 2 * lines
    Y1 = known + ladder.sources[tap]
    lag = ladder.lags[tap]
    kept = lag - step
    for i in range(known):
        level = 1.0 if i == a else step if i == b else 0.0
        rate = 1.0 if i == b else 0.0
        M1 = rung[i, Y1] + level * kept + rate * kept**2 / 2
        M2 = rung[i, Y1 + signals] + level * kept * (lag - kept / 2)
        M2 += rate * kept**2 * (lag / 2 - kept / 3)
        rung[i, a] = (6 * M2 / lag - 2 * M1) / lag - (i == a)
        rung[i, b] = (6 * M1 - 12 * M2 / lag) / lag**2 - (i == b)


@_piece
def _square(ladder: Ladder, level: int, room: np.ndarray) -> None:
    """Find a rung from the one below."""
    step = STEPS[level - 1]
    half = room[0]
    for i in range(len(half)):
        for j in range(len(half)):
            half[i, j] = ladder.rungs[level - 1, i, j]
    for tap in range(len(ladder.lags)):
        if step <= ladder.lags[tap] < 2 * step:
            _absorb(ladder, half, tap, step)
    first = half
    if 0 < ladder.period <= step:
        first = room[1]
        _chained(half, ladder.jump, first)
    _chained(first, half, ladder.rungs[level])


@_piece
def _measure(ladder: Ladder, level: int) -> None:
    """Fill in `gains` and `lasting`."""
    rung = ladder.rungs[level]
    lines, signals = ladder.gains.shape[1:]
    for line in range(lines):
        a = ladder.first_line + line
        for signal in range(signals):
            gain = ladder.readout[signal, a]
            for i in range(len(rung)):
                gain += rung[a, i] * ladder.readout[signal, i]
            below = ladder.gains[level - 1, line, signal] if level else 0.0
            ladder.gains[level, line, signal] = max(abs(gain), below)
    trace = 0.0
    for i in range(ladder.moving):
        trace += 1 + rung[i, i]
    for a in range(ladder.first_line, ladder.first_line + len(ladder.lags)):
        trace += 2 + rung[a, a] + rung[a + lines, a + lines]
    ladder.lasting[level] = trace


@kernel(_nrt=False)
def build(ladder: Ladder, flow: np.ndarray, start: int, stop: int, room: np.ndarray) -> None:
    """Fill in the levels from start to stop, given dq/dt = q flow with t in ticks.

    `room` is two matrices of zeros to work in.
    """
    for level in range(start, stop):
        if level == 0:
            _exponential(flow, ladder.rungs[0], room[0])
        else:
            _square(ladder, level, room)
        _measure(ladder, level)
