"""A sampled loop around a fitted plant, behind the actuator that the logs have shown.

    law ─ limits ─ rate limit ─ backlash ─ floor, ceiling ─ curve ─ + ─ plant ─ + ─ bend ─ y
                                                        input load ─┘           └─ output load

The simulator of `tuning` takes long steps while a loop is linear, which one with backlash or a
curve never is. So this one takes even ticks. Signals are changes from rest.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel
from ctrlopt.identify.curves import curve_terms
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


class CurveRange(NamedTuple):
    """That of a curve or a bend, with its middle as a change from the level at rest."""

    middle: float
    half: float

    @classmethod
    def of(cls, ends: Sequence[float], at_rest: float) -> CurveRange:
        low, high = ends
        return cls((low + high) / 2 - at_rest, (high - low) / 2)


class Nonlinearities(NamedTuple):
    """The extras of a plant, with positions as changes from the one at rest.

    Attributes:
        curve, bend: The `curve_terms` of `identify.curves`, and the bend's tanh(k).
    """

    rate_limit: float
    backlash: float
    floor: float
    ceiling: float
    curve: tuple[float, ...]
    bend: float
    inputs: CurveRange
    outputs: CurveRange

    @classmethod
    def of(
        cls,
        extras: Mapping[str, float],
        inputs: Sequence[float],
        outputs: Sequence[float],
        u0: float,
        y0: float,
    ) -> Nonlinearities:
        """`inputs` and `outputs` are the ranges to which the curve and the bend refer."""
        curve = curve_terms(extras.get("curvature", 0.0), extras.get("curve_shape", 1.0))
        return cls(
            rate_limit=extras.get("rate_limit", math.inf),
            backlash=extras.get("backlash", 0.0),
            floor=extras.get("floor", -math.inf) - u0,
            ceiling=extras.get("ceiling", math.inf) - u0,
            curve=tuple(map(float, curve)),
            bend=math.tanh(extras.get("bend", 0.0)),
            inputs=CurveRange.of(inputs, u0),
            outputs=CurveRange.of(outputs, y0),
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
    plant: TickedPlant, extras: Nonlinearities, limiters: Limiters, upsets: Upsets
) -> tuple[np.ndarray, np.ndarray]:
    """The measurement and the controller's output at each tick."""
    system = limiters.at_limits
    matrix = np.vstack([np.hstack([system.A, system.B]), np.hstack([system.C, system.D])])
    ticks_a_sample = round(limiters.period / plant.tick)
    law = _SampledLaw(matrix, limiters.bounds, limiters.kinds, limiters.order, ticks_a_sample)
    return _march(plant, extras, law, upsets)


@kernel
def _march(
    plant: TickedPlant, extras: Nonlinearities, law: _SampledLaw, upsets: Upsets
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
    reach = extras.rate_limit * plant.tick
    at_rest = _flow(extras, 0.0)
    linear_at_rest = _unbent_rest(extras.bend, extras.outputs)
    for k in range(count):
        y[k] += _dot(plant.C, x)
        if extras.bend:
            y[k] = _bent(extras.bend, extras.outputs, linear_at_rest + y[k] / extras.outputs.half)
        if k % law.ticks_a_sample == 0:
            reads[len(states) + 1] = y[k]
            _sample(law, reads, states)
        u[k] = reads[-len(law.kinds)]

        stem = _clip(u[k], stem - reach, stem + reach)
        plug = _clip(plug, stem - extras.backlash / 2, stem + extras.backlash / 2)
        drive[k] = _flow(extras, plug) - at_rest + upsets.input_load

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
def _flow(extras: Nonlinearities, position: float) -> float:
    """`identify.curves.curved` behind the floor and the ceiling, plus a constant."""
    opening = _clip(position, extras.floor, extras.ceiling)
    constant, varying, rate = extras.curve
    if not varying:
        return opening
    middle, half = extras.inputs
    place = (opening - middle) / half
    return half * (constant * place + varying * _exponential(rate, place, -1.0, 1.0))


@kernel(inline="always")
def _bent(bend: float, outputs: CurveRange, linear: float) -> float:
    """The inverse of `identify.curves.unbent`, from an output in half ranges."""
    first, last = math.log1p(-bend) / bend, math.log1p(bend) / bend
    return outputs.middle + outputs.half * _exponential(bend, linear, first, last)


@kernel(inline="always")
def _unbent_rest(bend: float, outputs: CurveRange) -> float:
    """The output for which `_bent` gives 0."""
    place = -outputs.middle / outputs.half
    if not bend:
        return place
    inside = _clip(place, -1.0, 1.0)
    return math.log1p(bend * inside) / bend + (place - inside) / (1 + bend * inside)


@kernel(inline="always")
def _exponential(rate: float, x: float, first: float, last: float) -> float:
    """The integral from 0 to x of a slope exp(rate x), which is constant outside these ends."""
    inside = _clip(x, first, last)
    rise = math.expm1(rate * inside)
    return rise / rate + (1 + rise) * (x - inside)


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
