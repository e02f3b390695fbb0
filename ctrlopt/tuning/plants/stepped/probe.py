"""A first look at a simulator: what a step of its input does, in open loop.

The simulator need not start at rest, so the response is the difference between two runs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.identify.noise import noise_level
from ctrlopt.tuning.deadline import check_deadline

from .runs import SampleGrid
from .simulator import Steppable, output_of

# The step is this share of the input's range or, without one, of its value or else of 1.
_STEP_SHARE = 0.05
# If nothing moves, as in a dead zone, it is made so many times as large.
_STEP_FACTORS = (1, 4, 16)
# In samples: the shortest run, the longest in which nothing moves, and the longest of all.
_LEAST_SAMPLES = 32
_LONGEST_SILENCE = 4_000
_MOST_SAMPLES = 100_000
_GROWTH = 1.25
# A run is over if the slope varies by less than this share of its largest in the second half.
_STEADY = 0.03
# On a ramp it may vary by this share of itself, since a level's gain changes with its height.
_RAMP = 0.4
# The response of a simulator that drifts is taken for a ramp so many times sooner.
_SOONER_IF_DRIFTING = 8
# It is unstable if each of its last eighths moves this many times as far as the one before.
_EXPLODES = 3.0
# A move counts if it is so many times the noise, and this share of the output.
_ABOVE_NOISE = 20
_ABOVE_ROUNDING = 1e-10
_NOISE_PEAK = 5
# The samples at rest that a fit gets before the step.
_BEFORE_STEP = 8


class FirstLook(NamedTuple):
    """A step response as changes, with a value for each sample.

    Attributes:
        start: The output after a reset.
        rests: Whether it stays there, to within the `noise`, under the first input.
        runs: How many it took.
    """

    inputs: np.ndarray
    response: np.ndarray
    step: float
    duration: float
    start: float
    rests: bool
    noise: float
    runs: int


def first_look(
    simulator: Steppable,
    u0: float,
    limits: tuple[float, float],
    pieces: SampleGrid,
    least_of_a_ramp: int,
) -> FirstLook:
    """A run may end on a ramp once it has `least_of_a_ramp` samples."""
    low, high = limits
    size = _STEP_SHARE * (high - low if high - low < math.inf else abs(u0) or 1.0)
    direction = 1 if high - u0 >= min(u0 - low, _STEP_FACTORS[1] * size) else -1
    for count, factor in enumerate(_STEP_FACTORS, 1):
        step = float(np.clip(u0 + direction * factor * size, low, high)) - u0
        stepped = _OpenRun(simulator, u0 + step, pieces).until_steady(least_of_a_ramp)
        held = _OpenRun(simulator, u0, pieces).up_to(len(stepped))
        noise = _NOISE_PEAK * noise_level(held) + _ABOVE_ROUNDING * abs(held[0])
        if _moves(response := stepped - held, np.abs(held).max()):
            rests = np.ptp(held) <= 2 * noise and _is_level(held, noise)
            if not rests:
                response = _first_steady_part(response, least_of_a_ramp // _SOONER_IF_DRIFTING)
            return FirstLook(
                inputs=np.append(np.zeros(_BEFORE_STEP), np.full(len(response), step)),
                response=np.append(np.zeros(_BEFORE_STEP), response),
                step=step,
                duration=len(response) * pieces.dt,
                start=float(np.median(held) if rests else held[0]),
                rests=bool(rests),
                noise=noise,
                runs=2 * count,
            )
    raise ValueError(
        f"The simulator's output does not respond within {len(stepped)} samples to a step of its "
        f"input from {format_number(u0)} to {format_number(u0 + step)}. Check which signals are "
        "connected, and give u0 or the controller's limits in the input's units."
    )


class _OpenRun:
    def __init__(self, simulator: Steppable, u: float, pieces: SampleGrid) -> None:
        self._simulator = simulator
        self._u = u
        self._steps = len(pieces.lags)
        self._dt = pieces.step
        self._outputs = [output_of(simulator.reset(), "reset")]

    def up_to(self, samples: int) -> np.ndarray:
        while len(self._outputs) < samples:
            check_deadline()
            for _ in range(self._steps):
                y = output_of(self._simulator.step(self._u, self._dt), "step")
            self._outputs.append(y)
        if not np.isfinite(self._outputs).all():
            raise ValueError(
                f"The simulator's output is not finite under the input {format_number(self._u)}. "
                "Give u0, the input near which it works."
            )
        return np.array(self._outputs)

    def until_steady(self, least_of_a_ramp: int) -> np.ndarray:
        samples = _LEAST_SAMPLES
        while samples < _MOST_SAMPLES and not _is_steady(self.up_to(samples), least_of_a_ramp):
            samples = math.ceil(_GROWTH * samples)
        return self.up_to(samples)


def _first_steady_part(response: np.ndarray, least_of_a_ramp: int) -> np.ndarray:
    """The further a nonlinear plant drifts, the less two runs differ by the step's response."""
    samples = _LEAST_SAMPLES
    while samples < len(response) and not _is_steady(response[:samples], least_of_a_ramp):
        samples = math.ceil(_GROWTH * samples)
    return response[:samples]


def _moves(y: np.ndarray, size: float) -> bool:
    return bool(np.ptp(y) > _ABOVE_NOISE * noise_level(y) + _ABOVE_ROUNDING * size)


def _eighths(y: np.ndarray) -> np.ndarray:
    """The mean of each."""
    return y[len(y) % 8 :].reshape(8, -1).mean(axis=1)


def _is_level(y: np.ndarray, noise: float) -> bool:
    return bool(np.ptp(_eighths(y)) <= noise)


def _is_steady(y: np.ndarray, least_of_a_ramp: int) -> bool:
    """Whether it has settled, or has turned into a ramp or an explosion."""
    if not _moves(y, np.abs(y).max()):
        return len(y) >= _LONGEST_SILENCE
    slopes = np.diff(_eighths(y))
    late = slopes[3:]
    slack = _STEADY * np.abs(slopes).max() + _NOISE_PEAK * noise_level(y) / math.sqrt(len(y) / 8)
    if np.abs(late).max() <= slack:
        return bool(np.ptp(y[-len(y) // 4 :]) <= np.ptp(y) / 4)  # Means hide a fast swing.
    if np.all(late[1:] * np.sign(late[:-1]) > _EXPLODES * np.abs(late[:-1])) and late[0]:
        # The start of a response grows as a power of the time, and so ever more slowly.
        return bool(late[3] / late[2] > (1 - _STEADY) * late[1] / late[0])
    return len(y) >= least_of_a_ramp and bool(np.ptp(late) <= slack + _RAMP * np.abs(late).max())
