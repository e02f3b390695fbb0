"""A linear system from rest, under inputs that lie on a line from each time to the next.

With the inputs and their slopes as further states, a step is a product with a matrix exponential.
A step of any length is a row of such products, one for each binary digit of that length, so uneven
times cost few exponentials. Steps that have only a few lengths take one product each.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import expm

from ctrlopt.compiled import kernel

from .system import System

# A step's length is rounded to this many binary digits of the longest.
_DIGITS = 32


def forced_outputs(
    system: System,
    t: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    restarts: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """C x at each of the rising times t, and the states that each restart found.

    Args:
        starts, ends: Shape (len(t) - 1, inputs): the inputs at both ends of each step.
        restarts: For each time, whether the states then go back to 0, once C x has been read.
    """
    if restarts is None:
        restarts = np.zeros(len(t), dtype=bool)
    order, inputs = system.B.shape
    outputs = np.zeros((len(t), len(system.C)))
    found = np.zeros((np.count_nonzero(restarts), order))
    if len(t) < 2:
        return outputs, found
    gaps = np.diff(t)
    longest = gaps.max()
    ticks = (gaps / longest * 2.0**_DIGITS).round().astype(np.int64)

    # The inputs' units stay out of the exponential, where they would cost the states their digits.
    scales = np.abs(system.B).max(axis=0, initial=0.0) * longest
    scales[scales == 0] = 1.0
    rates = np.zeros((order + 2 * inputs,) * 2)
    rates[:order, : order + inputs] = np.hstack([system.A, system.B / scales]) * longest
    rates[order : order + inputs, order + inputs :] = np.eye(inputs)
    lengths, digits = _as_sums(ticks)
    transitions = np.ascontiguousarray(expm(rates * (lengths / 2.0**_DIGITS)[:, None, None]))
    lines = np.hstack([starts, (ends - starts) * (longest / gaps)[:, None]]) * np.tile(scales, 2)
    C = np.ascontiguousarray(system.C)
    _advance(transitions, digits, lines, restarts, C, np.zeros((2, len(rates))), outputs, found)
    return outputs, found


def _as_sums(ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few lengths, and for each step a number whose binary digits say which add up to it."""
    lengths = np.unique(ticks)
    if len(lengths) > _DIGITS:
        return 2 ** np.arange(_DIGITS + 1), ticks
    return lengths, 1 << np.searchsorted(lengths, ticks)


def stepped_outputs(system: System, inputs: np.ndarray) -> np.ndarray:
    """The outputs of a discrete system, for a row of inputs at each sample."""
    order = system.order
    size = order + inputs.shape[1]
    transition = np.zeros((1, size, size))
    transition[0, :order] = np.hstack([system.A, system.B])
    outputs = inputs @ system.D.T
    _advance(
        transition,
        np.ones(len(inputs) - 1, dtype=np.int64),
        np.ascontiguousarray(inputs),
        np.zeros(len(inputs), dtype=bool),
        np.ascontiguousarray(system.C),
        np.zeros((2, size)),
        outputs,
        np.empty((0, order)),
    )
    return outputs


@kernel(_nrt=False)
def _advance(
    transitions: np.ndarray,
    digits: np.ndarray,
    lines: np.ndarray,
    restarts: np.ndarray,
    C: np.ndarray,
    room: np.ndarray,
    outputs: np.ndarray,
    found: np.ndarray,
) -> None:
    """Add C x to the outputs after the first, and note the states found. `room` is zeros."""
    order = C.shape[1]
    size = room.shape[1]
    count = int(restarts[0])
    for k in range(len(digits)):
        for j in range(lines.shape[1]):
            room[0, order + j] = lines[k, j]
        for digit in range(len(transitions)):
            if digits[k] >> digit & 1:
                for i in range(size):
                    room[1, i] = 0.0
                    for j in range(size):
                        room[1, i] += transitions[digit, i, j] * room[0, j]
                for i in range(size):
                    room[0, i] = room[1, i]
        for i in range(len(C)):
            for j in range(order):
                outputs[k + 1, i] += C[i, j] * room[0, j]
        if restarts[k + 1]:
            for j in range(order):
                found[count, j] = room[0, j]
                room[0, j] = 0.0
            count += 1
