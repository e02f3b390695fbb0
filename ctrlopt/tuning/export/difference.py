"""A sampled PID as the equations that a PLC or microcontroller runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.tuning.linear.system import System

from .actuator import WANTED, OutputRange
from .python_code import python_code, replayed
from .routine import BIAS, MEASUREMENT, OUTPUT, SETPOINT, Routine, Statement, bracketed, sum_of

# What a sample adds to the integral, before any back-calculation.
INCREMENT = "i_change"
_ERROR = Statement("error", f"{SETPOINT} - {MEASUREMENT}")


@dataclass(frozen=True)
class DifferenceEquation:
    """The coefficients of a sampled PID. `str()` gives its equations as Python.

        e = r - y
        w = derivative (c r - y)
        v = kp (b r - y) + now e + i + d + w
        u ← clip(clip(v, u + fall, u + rise), low, high)
        i ← i + integral e + unwind (u - v)
        d ← decay (d + w) - w

    The simulator runs these same equations, as `system` with its limiters, and all generated code
    comes from `routine`.

    Attributes:
        now: The weight of the present error in the integral term.
        integral: What a unit error adds to the integral in a sample.
        unwind: The share of the excess over a limit that leaves the integral in a sample.
        derivative, decay: The derivative term's gain and pole.
        fall, rise: The most that the output changes in a sample. The first is below 0.
        clamp: Whether `integral e` is left out while it has the sign of v - u.
        velocity: Whether v is computed as the last u plus a change. That equals unwind = 1.
    """

    dt: float
    kp: float
    b: float
    now: float
    integral: float
    unwind: float
    c: float
    derivative: float
    decay: float
    low: float = -math.inf
    high: float = math.inf
    computing_delay: float = 0.0
    fall: float = -math.inf
    rise: float = math.inf
    clamp: bool = False
    velocity: bool = False

    def system(self) -> System:
        """From [r, y] to v, with those of the states i and d that are in use."""
        error = np.array([1.0, -1.0])
        weighted = np.array([self.c, -1.0])
        D = self.kp * np.array([self.b, -1.0]) + self.now * error + self.derivative * weighted
        B = np.array([self.integral * error, (self.decay - 1) * self.derivative * weighted])
        used = [self.integral != 0, self.derivative != 0]
        A = np.diag(np.array([1.0, self.decay])[used])
        return System(A, B[used], np.ones((1, len(A))), D[None], self.dt)

    def replay(self, r: ArrayLike, y: ArrayLike, *, y0: float = 0, u0: float = 0) -> np.ndarray:
        """The output at each sample of r and y, from rest at the measurement y0 and output u0."""
        return replayed(self.routine(), r, y, y0, u0)

    def __str__(self) -> str:
        return python_code(self.routine(), self.dt)

    def routine(self) -> Routine:
        """The equations as statements."""
        routine = Routine()
        limits = OutputRange(self.low, self.high, self.fall, self.rise)
        limits.begin(routine)
        routine.start.append(_ERROR)
        routine.outputs.append(_ERROR)
        weighted = _weighted_error(routine, "B", self.b, "proportional")
        proportional = routine.times("KP", self.kp, weighted, "proportional gain")
        present = routine.times("KI_NOW", self.now, "error", "what of KI acts at once")
        direct = sum_of([proportional, present])
        derivative = self._add_derivative(routine)

        if self.velocity:
            self._add_velocity_form(routine, direct, derivative)
        else:
            routine.states["i_term"] = "the integral term" if self.integral else BIAS
            routine.start.append(Statement("i_term", f"{OUTPUT} - {bracketed(direct)}"))
            routine.outputs.append(Statement(WANTED, sum_of([direct, "i_term", derivative])))
        limits.apply(routine)
        if self.integral:
            self._add_integral(routine, is_limited=limits.is_limited)
        return routine.pruned()

    def _add_derivative(self, routine: Routine) -> str:
        """The name of the term, if there is one."""
        if not self.derivative:
            return ""
        weighted = _weighted_error(routine, "C", self.c, "derivative")
        change = routine.times(
            "KD", self.derivative, "d_input - d_last_input", "kd / (tf + sampling's lag)"
        )
        memory = routine.times("D_DECAY", self.decay, "d_term", "pole of the derivative's filter")
        routine.states["d_term"] = "the derivative term"
        routine.states["d_last_input"] = "its input in the last sample"
        routine.start += [Statement("d_term", "0"), Statement("d_last_input", weighted)]
        routine.outputs.append(Statement("d_input", weighted))
        routine.outputs.append(Statement("d_term", sum_of([memory, change])))
        routine.updates.append(Statement("d_last_input", "d_input"))
        return "d_term"

    def _add_velocity_form(self, routine: Routine, direct: str, derivative: str) -> None:
        routine.states["last_terms"] = "the last sum of the terms that do not accumulate"
        routine.states[INCREMENT] = "what the last sample adds to the integral"
        routine.start += [Statement("last_terms", direct), Statement(INCREMENT, "0")]
        routine.outputs.append(Statement("terms", sum_of([direct, derivative])))
        change = f"(terms - last_terms) + {INCREMENT}"
        routine.outputs.append(Statement(WANTED, change, "Velocity form", base=OUTPUT))
        routine.updates.append(Statement("last_terms", "terms"))

    def _add_integral(self, routine: Routine, *, is_limited: bool) -> None:
        increment = routine.times("KI", self.integral, "error", "ki times the sample time")
        routine.changes.append(Statement(INCREMENT, increment))
        excess = f"{OUTPUT} - {WANTED}" if is_limited else ""
        if self.clamp and excess:
            pushes = f"{INCREMENT} * ({excess}) < 0"
            routine.changes.append(Statement(INCREMENT, "0", "Anti-windup by clamping", pushes))
        if not self.velocity:
            unwinding = routine.times("UNWIND", self.unwind, excess, "sample time / tt")
            note = "Anti-windup by back-calculation" if unwinding else ""
            change = sum_of([INCREMENT, unwinding])
            routine.updates.append(Statement("i_term", change, note, base="i_term"))


def with_term(routine: Routine, term: str) -> Routine:
    """A copy of a PID's routine that adds a variable to its output, ahead of the limits."""
    is_velocity_form = "last_terms" in routine.states
    signs = {"last_terms": "+", "terms": "+"} if is_velocity_form else {"i_term": "-", WANTED: "+"}

    def extended(statements: list[Statement]) -> list[Statement]:
        return [
            each._replace(value=f"{each.value} {signs[each.target]} {term}")
            if each.target in signs
            else each
            for each in statements
        ]

    return replace(routine, start=extended(routine.start), outputs=extended(routine.outputs))


def _weighted_error(routine: Routine, name: str, weight: float, term: str) -> str:
    if weight == 1:
        return "error"
    weighted = routine.times(
        f"WEIGHT_{name}", weight, SETPOINT, f"of the set-point, in the {term} term"
    )
    return f"{weighted} - {MEASUREMENT}" if weighted else f"-{MEASUREMENT}"
