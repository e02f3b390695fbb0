"""A controller as a linear system in feedback with simple limiters, which the kernels apply.

Each limiter takes one output of the system, and its result is one input. With T for the sample
time, v for an output of the controller's law and u for the same after its limits:

    level limit     u = clip(v, low, high)
    rate limit      u = clip(p + clip(v - p, fall T, rise T), low, high), where p is the last u
    clamping        a state's change Δ passes a gate, which shuts while Δ (u - v) < 0

The gate reads the excess u - v from the next limiter, which only passes it on.

A continuous controller obeys the same equations with an instant for T, and dp/dt = (u - p) / T.
Its gate would chatter for as long as the integral pushes v past a limit from which the other terms
pull it back. So it passes just the part of Δ that keeps v on the limit, Δ + (u - v). As T vanishes
that is Filippov's sliding motion ("Differential Equations with Discontinuous Righthand Sides").

Under fast sampling a gate may slide too, but only along a limit of level. On a rate limit, each
sample in which it opens costs the output a part of its travel, however short the samples are.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ctrlopt.tuning.linear.system import System

from .interfaces import Accuracy, ControlLaw
from .record import EXCESS, FAST_GATE, GATE, LEVEL, RATE, SLIDING_GATE

# A filter stands in for an ideal derivative. In radians, it lags by this share of the root of the
# tolerance, since a faster one would magnify rounding.
_INSTANT = 0.01
# Sampling is fast if a sample, in radians, is below this share of that root.
_NEGLIGIBLE_SAMPLE = 0.5
# A gate gives 0 when it is shut, and its excess is never clipped.
_BOUNDS_OF_A_CLAMP = np.array([[0.0, -np.inf], [0.0, np.inf]])


class Limiters:
    """Those of one controller. The level limits come first, in the order of the law's outputs.

    Args:
        rest: The value of each of the law's outputs at rest.

    Attributes:
        instant: The time constant that stands in for an ideal derivative.
        period: T.
        bounds: Shape (2, limiters), as changes from rest.
        kinds: `LEVEL`, `RATE`, `EXCESS`, `GATE`, `FAST_GATE` or `SLIDING_GATE` for each.
        order: In which they can be applied, since each reads only those before it.
    """

    def __init__(self, controller: ControlLaw, accuracy: Accuracy, rest: np.ndarray) -> None:
        self._controller = controller
        resolution = math.sqrt(accuracy.tolerance) / accuracy.speed
        self.instant = _INSTANT * resolution
        self.period = controller.dt or self.instant
        levels = controller.bounds()
        moves = controller.rate_limits() * self.period
        self._rated = np.flatnonzero(np.isfinite(moves).any(axis=0)).tolist()
        self._clamps = controller.clamps()

        outputs = levels.shape[1]
        bounds = [levels - rest[:outputs], moves[:, self._rated]]
        self.bounds = np.concatenate(bounds + [_BOUNDS_OF_A_CLAMP] * len(self._clamps), axis=1)
        self.is_limited = bool(np.isfinite(self.bounds).any())
        gate = self._kind_of_gate(resolution)
        kinds = [LEVEL] * outputs + [RATE] * len(self._rated) + [gate, EXCESS] * len(self._clamps)
        self.kinds = np.array(kinds, dtype=np.int64)
        self.order = np.array(self._order(outputs), dtype=np.int64)

    def _kind_of_gate(self, resolution: float) -> int:
        dt = self._controller.dt
        if not dt:
            return SLIDING_GATE
        is_fast = dt < _NEGLIGIBLE_SAMPLE * resolution
        return FAST_GATE if is_fast and all(each.slides for each in self._clamps) else GATE

    @cached_property
    def owners(self) -> np.ndarray:
        """The output that each limits or watches."""
        watched = [clamp.output for clamp in self._clamps for _ in range(2)]
        levels = range(len(self.kinds) - len(self._rated) - len(watched))
        return np.array([*levels, *self._rated, *watched], dtype=np.int64)

    def _order(self, outputs: int) -> list[int]:
        """A later output may feed an earlier one, as a cascade's inner set-point does."""
        order = []
        for output in reversed(range(outputs)):
            if output in self._rated:
                order.append(outputs + self._rated.index(output))
            order.append(output)
        for gate in range(len(order), len(self.kinds), 2):
            order += [gate + 1, gate]
        return order

    @property
    def has_gates(self) -> bool:
        return bool(self._clamps)

    @property
    def lags_by_an_instant(self) -> bool:
        """Whether a rate limit or a gate has the instant for its T, and no derivative has."""
        controller = self._controller
        return bool(self._rated or self._clamps) and not (controller.dt or controller.ideal)

    @property
    def fastest_filter(self) -> float:
        """The size of a continuous law's fastest pole. An ideal derivative's does not count."""
        if self._controller.dt or self._controller.ideal:
            return 0.0
        return float(np.abs(self._without_anti_windup.poles).max(initial=0.0))

    @cached_property
    def free(self) -> System:
        """From [set-points, measurements, results] to what enters the limiters, while none acts."""
        return self._extended(self._without_anti_windup)

    @cached_property
    def at_limits(self) -> System:
        """The same for any time. Away from the limits, its anti-windup only adds rounding."""
        return self._extended(self._controller.law(self.instant)) if self.is_limited else self.free

    @cached_property
    def _without_anti_windup(self) -> System:
        return self._controller.law(self.instant, unwinds=False)

    def _extended(self, law: System) -> System:
        """The law with the rate limits' states, and with their limiters and the clamps'."""
        outputs, inputs = law.D.shape
        if len(self.kinds) == outputs:
            return law
        # Each signal is a row on [states, last outputs, the law's inputs, the further results].
        order = law.order + len(self._rated)
        columns = np.eye(order + inputs + len(self.kinds) - outputs)
        states, last, read, further = np.split(columns, [law.order, order, order + inputs])
        of_the_law = np.concatenate([states, read])
        results = iter(further)
        per_period = 1.0 if law.is_discrete else 1 / self.period

        drift = list(np.hstack([law.drift, law.B]) @ of_the_law)
        wanted = list(np.hstack([law.C, law.D]) @ of_the_law)
        u = read[-outputs:]
        excess = u - wanted
        for output, previous in zip(self._rated, last, strict=True):
            drift.append((u[output] - previous) * per_period)
            wanted.append(wanted[output] - previous)
            wanted[output] = previous + next(results)
        changes = list(self._changes(of_the_law / per_period))
        for clamp in self._clamps:
            wanted += [changes[clamp.state], clamp.gain * excess[clamp.output]]
            passed = next(results)
            next(results)
            drift[clamp.state] += (passed - changes[clamp.state]) * per_period
            changes[clamp.state] = passed

        A, B = np.hsplit(np.array(drift), [order])
        C, D = np.hsplit(np.array(wanted), [order])
        return System(A + np.eye(order) if law.is_discrete else A, B, C, D, law.dt)

    def _changes(self, scaled_columns: np.ndarray) -> np.ndarray:
        """Δ of each state, which leaves out any back-calculation."""
        law = self._without_anti_windup
        return np.hstack([law.drift, law.B]) @ scaled_columns
