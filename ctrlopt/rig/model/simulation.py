"""A sampled loop around a fitted plant, behind the actuator that the logs have shown.

    law ─ limits ─ rate limit ─ backlash ─ floor, ceiling ─ curve ─ + ─ dead time ─ plant ─ + ─ y
                                                        input load ─┘          output load ─┘

The simulator of `tuning` takes long steps while a loop is linear, which one with backlash or a
curve never is. So this one takes even ticks. Signals are changes from rest.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.tuning.linear.hold import held
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.simulation.limiters import Limiters
from ctrlopt.tuning.simulation.record import EXCESS, GATE

# A horizon has at least this many ticks, so a slow controller's sample is split into several.
_LEAST_TICKS = 600
# A controller that is faster than this many samples a horizon is simulated at that rate.
MOST_TICKS = 50_000
# An excess below this share of the integral's change is rounding, which must not shut a clamp.
_ROUNDING = 1e-3


class Actuator(NamedTuple):
    """The extras of a fit, with positions as changes from the one at rest.

    Attributes:
        curvature: The gain runs from 1 - curvature at `low` to 1 + curvature at `high`.
    """

    rate_limit: float
    backlash: float
    floor: float
    ceiling: float
    curvature: float
    low: float
    high: float

    @classmethod
    def of(cls, extras: Mapping[str, float], input_range: list[float], u0: float) -> Actuator:
        return cls(
            rate_limit=extras.get("rate_limit", math.inf),
            backlash=extras.get("backlash", 0.0),
            floor=extras.get("floor", -math.inf) - u0,
            ceiling=extras.get("ceiling", math.inf) - u0,
            curvature=extras.get("curvature", 0.0),
            low=input_range[0] - u0,
            high=input_range[1] - u0,
        )


class TickedPlant(NamedTuple):
    """x[k + 1] = A x[k] + Σ B[:, j] v[k - delays[j]] and y[k] = C x[k]."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    delays: np.ndarray
    tick: float

    @classmethod
    def of(cls, system: System, delay: float, dt: float, horizon: float) -> TickedPlant:
        """A continuous system with its dead time, under a controller with the sample time dt."""
        tick = dt / math.ceil(_LEAST_TICKS * dt / horizon)
        ticked, paths = held(system, tick, [delay])
        A, B, C = map(np.ascontiguousarray, (ticked.A, ticked.B, ticked.C[0]))
        return cls(A, B, C, np.array([path.samples for path in paths]), tick)


class Upsets(NamedTuple):
    """What moves the loop: two steps at t = 0, and the load at the output for each tick."""

    setpoint: float
    input_load: float
    output_load: np.ndarray


class _SampledLaw(NamedTuple):
    """As in `Limiters`. The matrix leads from [states, r, y, limiters] to [states, limiters]."""

    matrix: np.ndarray
    bounds: np.ndarray
    kinds: np.ndarray
    order: np.ndarray
    ticks_a_sample: int


def respond(
    plant: TickedPlant, actuator: Actuator, limiters: Limiters, upsets: Upsets
) -> tuple[np.ndarray, np.ndarray]:
    """The measurement and the controller's output at each tick."""
    system = limiters.at_limits
    matrix = np.vstack([np.hstack([system.A, system.B]), np.hstack([system.C, system.D])])
    ticks_a_sample = round(limiters.period / plant.tick)
    law = _SampledLaw(matrix, limiters.bounds, limiters.kinds, limiters.order, ticks_a_sample)
    return _march(plant, actuator, law, upsets)


@kernel
def _march(
    plant: TickedPlant, actuator: Actuator, law: _SampledLaw, upsets: Upsets
) -> tuple[np.ndarray, np.ndarray]:
    count = len(upsets.output_load)
    y = upsets.output_load.copy()
    u = np.empty(count)
    drive = np.empty(count)
    x = np.zeros(len(plant.A))
    x_next = np.zeros(len(plant.A))
    states = np.zeros(len(law.matrix) - len(law.kinds))
    reads = np.zeros(law.matrix.shape[1])
    reads[len(states)] = upsets.setpoint
    stem = plug = 0.0
    reach = actuator.rate_limit * plant.tick
    at_rest = _flow(actuator, 0.0)
    for k in range(count):
        y[k] += _dot(plant.C, x)
        if k % law.ticks_a_sample == 0:
            reads[len(states) + 1] = y[k]
            _sample(law, reads, states)
        u[k] = reads[-len(law.kinds)]

        stem = _clip(u[k], stem - reach, stem + reach)
        plug = _clip(plug, stem - actuator.backlash / 2, stem + actuator.backlash / 2)
        drive[k] = _flow(actuator, plug) - at_rest + upsets.input_load

        for i in range(len(x)):
            x_next[i] = _dot(plant.A[i], x)
            for j, delay in enumerate(plant.delays):
                if k >= delay:
                    x_next[i] += plant.B[i, j] * drive[k - delay]
        for i in range(len(x)):
            x[i] = x_next[i]
    return y, u


@kernel(inline="always")
def _sample(law: _SampledLaw, reads: np.ndarray, states: np.ndarray) -> None:
    """Put each limiter's result into `reads`, and then the law's next states."""
    results = reads[-len(law.kinds) :]
    for i in law.order:
        wanted = _dot(law.matrix[len(states) + i], reads)
        if law.kinds[i] < GATE or law.kinds[i] == EXCESS:
            results[i] = _clip(wanted, law.bounds[0, i], law.bounds[1, i])
        else:
            results[i] = wanted if wanted * results[i + 1] >= -_ROUNDING * wanted**2 else 0.0
    for i in range(len(states)):
        states[i] = _dot(law.matrix[i], reads)
    for i in range(len(states)):
        reads[i] = states[i]


@kernel(inline="always")
def _flow(actuator: Actuator, position: float) -> float:
    """The parabola of `identify.actuator.curve`. Beyond its range, it keeps its last slope."""
    low, high = actuator.low, actuator.high
    opening = _clip(position, actuator.floor, actuator.ceiling)
    inside = _clip(opening, low, high)
    bend = (inside - low) * (inside - high) + (2 * inside - low - high) * (opening - inside)
    return opening + actuator.curvature * bend / (high - low)


@kernel(inline="always")
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel(inline="always")
def _dot(row: np.ndarray, vector: np.ndarray) -> float:
    """For so few entries, a call to BLAS would take far longer."""
    total = 0.0
    for i in range(len(vector)):
        total += row[i] * vector[i]
    return total
