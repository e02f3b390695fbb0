"""A nonlinear plant as its linearisation plus a remainder, simulated by waveform relaxation.

In changes from the state of rest, with the Jacobian J of [f; h] there,

    [dx/dt; y] = J [x; u] + R(x, u)

If the remainder R were a known signal, this would be a linear loop, which the compiled kernel runs
exactly. So R is found by fixed-point iteration on whole waveforms (Lelarasmee, Ruehli and
Sangiovanni-Vincentelli, "The waveform relaxation method for time-domain analysis of large scale
integrated circuits"): run the loop with a guess Rₖ(t), and take Rₖ₊₁(t) = R(xₖ(t), uₖ(t)). That
converges from the earliest step onwards, so it works on a window that moves past the steps that
no longer change. The user's functions are then called on many points at once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.tuning.deadline import check_deadline
from ctrlopt.tuning.linear.lifting import NUMBERS
from ctrlopt.tuning.linear.system import System

from .stepping import RunSteps

PlantFunction = Callable[[np.ndarray, np.ndarray], Any]

# A step has converged once its remainder changes by less than this share of the size of [f; h].
_TOLERANCE = 1e-5
# That size is never taken for less than this share of what the state of rest contributes.
_ROUNDING = 1e-9
# A guess that exceeds that size by this factor is running away.
_RUNAWAY = 10
# The simulation fails after this many iterations in a row in which no step converged.
_MOST_STALLED = 40
# The steps in a window. A long one pays only if a call takes many points.
_WINDOW_FOR_COLUMNS = 96
_WINDOW_FOR_POINTS = 3
# A call on columns must agree with one on a single point to this share of its largest value.
_SAME_VALUE = 1e-9


class TimeVaryingError(ValueError):
    """A plant's function has read the time."""


class Vectorised:
    """A user's function of one point, called on whole columns of points while that works."""

    def __init__(self, function: PlantFunction) -> None:
        self.function = function
        self.takes_columns = True

    def at(self, x: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The values at one point, or a single NaN where the function is not defined."""
        try:
            return np.asarray(self.function(x, u), dtype=float).ravel()
        except TimeVaryingError:
            raise
        except (ArithmeticError, ValueError):  # Such as math.sqrt below 0.
            return np.array([np.nan])

    def __call__(self, x: np.ndarray, u: np.ndarray, size: int) -> np.ndarray:
        """Shape (size, points), for x and u with a column for each point."""
        if self.takes_columns:
            values = self._in_one_call(x, u, size)
            if values is not None:
                return values
            self.takes_columns = False
        rows = np.empty((x.shape[1], size))
        for k, point in enumerate(zip(x.T.copy(), u.T.copy(), strict=True)):
            rows[k] = self.at(*point)
        return rows.T

    def _in_one_call(self, x: np.ndarray, u: np.ndarray, size: int) -> np.ndarray | None:
        try:
            values = np.asarray(self.function(x.copy(), u.copy()), dtype=float)
            values = values.reshape(size, x.shape[1])
        except Exception:  # It was never promised to work. Single points will show real faults.
            return None
        # A function that mixes the columns, as np.max does, is caught here.
        probes = [np.argmin(x[0]), np.argmax(u[0])]
        alone = [np.broadcast_to(self.at(x[:, k], u[:, k]), size) for k in probes]
        differs = np.abs(values.T[probes] - alone) > _SAME_VALUE * np.abs(values).max()
        return None if differs.any() else values


@dataclass(frozen=True, eq=False)
class Remainder:
    """The `Nonlinearity` of dx/dt = f(x, u), y = h(x, u) near one state of rest.

    Attributes:
        f, h: Without h, the outputs are the first states.
        linear: The linearisation there.
        rest: [x; u] there.
        values_at_rest: [f; h] there.
    """

    f: Vectorised
    h: Vectorised | None
    linear: System
    rest: np.ndarray
    values_at_rest: np.ndarray

    @cached_property
    def _jacobian(self) -> np.ndarray:
        return np.block([[self.linear.A, self.linear.B], [self.linear.C, self.linear.D]])

    @cached_property
    def extended(self) -> System:
        """From [u, remainder of f, remainder of h] to [y, x, delayed u]."""
        linear = self.linear
        n = linear.order
        p, m = linear.D.shape
        B = np.hstack([linear.B, np.eye(n, n + p)])
        C = np.vstack([linear.C, np.eye(n + m, n)])
        D = np.zeros((p + n + m, m + n + p))
        D[:p, :m] = linear.D
        D[:p, m + n :] = np.eye(p)
        D[p + n :, :m] = np.eye(m)
        return System(linear.A, B, C, D, linear.dt)

    @np.errstate(all="ignore")
    def solve(self, run_steps: RunSteps, remainder: np.ndarray, outputs: np.ndarray) -> None:
        """Simulate by waveform relaxation. If that fails, the outputs are NaN from there on."""
        steps = len(outputs)
        states_and_inputs = outputs[:, NUMBERS * len(self.linear.C) :]
        least_size = _ROUNDING * np.abs(self._jacobian) @ np.abs(self.rest) + 1e-300
        front = 0  # The steps before this one have converged.
        rerun_from = 0  # But those from here on last ran with the guess before their final one.
        stalled = 0
        while front < steps and stalled <= _MOST_STALLED:
            check_deadline()
            window = _WINDOW_FOR_COLUMNS if self.f.takes_columns else _WINDOW_FOR_POINTS
            end = min(front + window, steps)
            run_steps(rerun_from, end)
            guess, size = self._along(states_and_inputs[front:end])
            if not np.isfinite(size).all():
                break
            size = np.maximum(least_size, size)
            change = np.abs(guess - remainder[front:end])
            converged = _leading_rows(change <= _TOLERANCE * size.repeat(NUMBERS))

            # Far along the window a poor guess can run away. Hold the last sane one instead, also
            # over the steps that are about to enter the window.
            sane = _leading_rows(np.abs(guess) <= _RUNAWAY * size.repeat(NUMBERS))
            if sane:
                remainder[front : front + sane] = guess[:sane]
                remainder[front + sane : end + converged] = guess[sane - 1]

            if converged:
                least_size = size
                stalled = 0
            else:
                stalled += 1
            rerun_from = front
            front += converged
        if front < steps:
            run_steps(front, steps)
            outputs[front:] = np.nan

    def _along(self, waveform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R along a waveform of [x; u], and the size of [f; h] in its first step.

        Waveforms have a row for each step, with three numbers for each signal.
        """
        steps = len(waveform)
        n = self.linear.order
        lines = waveform.reshape(steps, -1, NUMBERS)
        values = np.zeros((len(self._jacobian), steps, NUMBERS))
        values[:n, :, 1:] = self._evaluated(self.f, n, lines[:, :, 1:])
        if self.h is not None:
            values[n:] = self._evaluated(self.h, len(values) - n, lines)
        values -= self.values_at_rest[:, None, None]

        remainder = values.transpose(1, 0, 2) - self._jacobian @ lines
        # f acts through its fitted line, so it was evaluated at the Gauss points alone.
        remainder[:, :n, 0] = remainder[:, :n, 1]
        if self.h is None:
            remainder[:, n:] = 0.0
        linear_size = np.abs(self._jacobian) @ np.abs(lines[0]).max(axis=1)
        return remainder.reshape(steps, -1), linear_size + np.abs(remainder[0]).max(axis=1)

    def _evaluated(self, function: Vectorised, size: int, changes: np.ndarray) -> np.ndarray:
        """From changes of [x; u] (steps, n + m, points) to values (size, steps, points)."""
        n = self.linear.order
        points = changes.transpose(1, 0, 2).reshape(len(self.rest), -1) + self.rest[:, None]
        return function(points[:n], points[n:], size).reshape(size, len(changes), -1)


def _leading_rows(holds: np.ndarray) -> int:
    """How many rows from the first are true throughout."""
    rows = holds.all(axis=1)
    return len(holds) if rows.all() else int(np.argmin(rows))
