"""A sampled law around a differential equation, both given as lists of operations."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel, part

ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, SELECT, LESS, AT_MOST, EQUAL = range(10)
SQRT, POWER, EXP, LOG, SIN, COS, TAN, TANH, ARCTAN, FLOOR = range(10, 20)

# The step-size control of Hairer, Nørsett and Wanner, "Solving Ordinary Differential Equations I".
_SAFETY = 0.9
_LEAST_GROWTH = 0.2
_MOST_GROWTH = 4.0
# A step of this share of a sample is taken whatever its error, so that chatter cannot stall it.
_SHORTEST_STEP = 1e-3
# A state's size is never taken for less than this share of its value.
_ROUNDING = 1e-9


class Tape(NamedTuple):
    """A function without loops or branches.

    Attributes:
        code: A row for each operation: its kind, and the registers of its result and operands.
        registers: The function's arguments come first. Constants are filled in.
        results: The registers that hold the function's values afterwards.
    """

    code: np.ndarray
    registers: np.ndarray
    results: np.ndarray


@kernel
def execute(code: np.ndarray, registers: np.ndarray) -> None:
    for row in range(len(code)):
        kind = code[row, 0]
        a = registers[code[row, 2]]
        b = registers[code[row, 3]]
        if kind == ADD:
            value = a + b
        elif kind == SUBTRACT:
            value = a - b
        elif kind == MULTIPLY:
            value = a * b
        elif kind == DIVIDE:
            value = a / b
        elif kind == MINIMUM:
            value = b if b < a else a
        elif kind == MAXIMUM:
            value = b if b > a else a
        elif kind == SELECT:
            value = b if a else registers[code[row, 4]]
        elif kind == LESS:
            value = 1.0 if a < b else 0.0
        elif kind == AT_MOST:
            value = 1.0 if a <= b else 0.0
        elif kind == EQUAL:
            value = 1.0 if a == b else 0.0
        elif kind == SQRT:
            value = math.sqrt(a)
        elif kind == POWER:
            value = a**b
        elif kind == EXP:
            value = math.exp(a)
        elif kind == LOG:
            value = math.log(a)
        elif kind == SIN:
            value = math.sin(a)
        elif kind == COS:
            value = math.cos(a)
        elif kind == TAN:
            value = math.tan(a)
        elif kind == TANH:
            value = math.tanh(a)
        elif kind == ARCTAN:
            value = math.atan(a)
        else:
            value = np.floor(a)
        registers[code[row, 1]] = value


@kernel
def run_samples(
    law: Tape,
    plant: Tape,
    edges: np.ndarray,
    lags: np.ndarray,
    first: int,
    signals: np.ndarray,
    loads: np.ndarray,
    tolerance: float,
    state: np.ndarray,
    controls: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Go on for as many samples as `signals` has rows.

    Args:
        law: From [its variables, those that it reads] to the same variables, with u first. It
            reads the measurement, and then the further columns of `signals`.
        plant: From [t, x, each delayed u] to [dx/dt, y].
        edges, lags: Those of `SampleGrid`.
        first: How many samples have passed.
        signals: What is added to the measurement, and then the set-point and a measured load.
        loads: Shape (samples, pieces, delays).
        state: Three rows: x, x at rest, and the farthest that each has been from there.
        controls: The earlier ones that may still be under way, and then room for the new ones.
        outputs: y before the first new sample, and then room for y at the end of each piece.
    """
    variables = len(law.results)
    order = state.shape[1]
    pieces = len(lags)
    dt = edges[-1]
    earlier = len(controls) - len(signals)
    updated = np.empty(variables)
    slopes = np.empty((4, order))
    step = dt
    for k in range(len(signals)):
        law.registers[variables] = outputs[k * pieces] + signals[k, 0]
        for i in range(1, signals.shape[1]):
            law.registers[variables + i] = signals[k, i]
        execute(law.code, law.registers)
        for i in range(variables):
            updated[i] = law.registers[law.results[i]]
        for i in range(variables):
            law.registers[i] = updated[i]
        controls[earlier + k] = updated[0]
        for piece in range(pieces):
            for i in range(lags.shape[1]):
                held = controls[earlier + k - lags[piece, i]]
                plant.registers[1 + order + i] = held + loads[k, piece, i]
            start = (first + k) * dt + edges[piece]
            length = edges[piece + 1] - edges[piece]
            shortest = _SHORTEST_STEP * dt
            step = _integrate(plant, state, slopes, start, length, step, shortest, tolerance)
            y = plant.registers[plant.results[order]]
            outputs[k * pieces + piece + 1] = y
            if not math.isfinite(y):
                outputs[k * pieces + piece + 1 :] = np.nan
                return


@part
def _integrate(
    plant: Tape,
    state: np.ndarray,
    slopes: np.ndarray,
    t: float,
    left: float,
    step: float,
    shortest: float,
    tolerance: float,
) -> float:
    """Advance x by Bogacki and Shampine's 3(2) pair, and return the step to try next."""
    order = state.shape[1]
    registers = plant.registers
    x = state[0]
    for i in range(order):
        registers[1 + i] = x[i]
    _slope(plant, t, slopes[0])
    while left > 0:
        h = min(step, left)
        for i in range(order):
            registers[1 + i] = x[i] + h / 2 * slopes[0, i]
        _slope(plant, t + h / 2, slopes[1])
        for i in range(order):
            registers[1 + i] = x[i] + 3 * h / 4 * slopes[1, i]
        _slope(plant, t + 3 * h / 4, slopes[2])
        for i in range(order):
            mean = (2 * slopes[0, i] + 3 * slopes[1, i] + 4 * slopes[2, i]) / 9
            registers[1 + i] = x[i] + h * mean
        _slope(plant, t + h, slopes[3])

        error = 0.0
        for i in range(order):
            gap = -5 * slopes[0, i] + 6 * slopes[1, i] + 8 * slopes[2, i] - 9 * slopes[3, i]
            size = max(state[2, i], abs(registers[1 + i] - state[1, i])) + _ROUNDING * abs(x[i])
            share = h * abs(gap) / 72 / (tolerance * size + 1e-300)
            error = max(error, share) if math.isfinite(share) else np.inf
        if error <= 1 or h <= shortest:
            t += h
            left -= h
            for i in range(order):
                x[i] = registers[1 + i]
                slopes[0, i] = slopes[3, i]
                state[2, i] = max(state[2, i], abs(x[i] - state[1, i]))
        if error > 1 or h == step:
            growth = min(max(_SAFETY * error ** (-1 / 3), _LEAST_GROWTH), _MOST_GROWTH)
            step = min(max(h * growth, shortest), shortest / _SHORTEST_STEP)
    return step


@part
def _slope(plant: Tape, t: float, slope: np.ndarray) -> None:
    plant.registers[0] = t
    execute(plant.code, plant.registers)
    for i in range(len(slope)):
        slope[i] = plant.registers[plant.results[i]]
