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
from ctrlopt.tuning.linear.system import System

from .ladder import LEVELS
from .record import DIVERGED, OUT_OF_ROWS, PEAK, RING
from .walk import Walk

PlantFunction = Callable[[np.ndarray, np.ndarray], Any]

# A step has converged once its remainder is off by less than these shares of the tolerance: of the
# size of [f; h], and in its effect on any signal.
_OF_THE_SIZE = 0.2
_OF_THE_EFFECT = 0.3
# That size is never taken for less than this share of what the state of rest contributes.
_ROUNDING = 1e-9
# A guess that exceeds that size by this factor is running away.
_RUNAWAY = 10
# A run has an iteration for each row of its record, of which one on a long window spends this many.
_COST_OF_A_LONG_WINDOW = 8
# The loop itself has run away once an output is this many times the linear loop's largest.
_ESCAPED = 100
# Steps are halved after this many iterations in a row in which none converged, and may double
# again after this many in which some did.
_MOST_STALLED = 8
_CALM = 4
# The steps in a window. A long one pays only if a call takes many points.
_WINDOW_FOR_COLUMNS = 96
_WINDOW_FOR_POINTS = 12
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
    def solve(self, walk: Walk) -> None:
        """Simulate by waveform relaxation, with an effort in proportion to the record's rows."""
        record = walk.record
        top_level = walk.course.top_level
        least_size = _ROUNDING * np.abs(self._jacobian) @ np.abs(self.rest) + 1e-300
        stalled = calm = 0
        outputs = slice(len(self.linear.C))
        escaped = _ESCAPED * record.sizes[PEAK, outputs].max()
        effort = 0
        while effort < walk.rows:
            check_deadline()
            effort += _COST_OF_A_LONG_WINDOW if self.f.takes_columns else 1
            front = walk.row  # The steps before this one have converged.
            walk.advance(_WINDOW_FOR_COLUMNS if self.f.takes_columns else _WINDOW_FOR_POINTS)
            if walk.row == front:
                return
            guess, size = self._along(
                record.starts[front : walk.row], record.ends[front : walk.row]
            )
            if self.linear.is_discrete:
                _extend_by_half_a_sample(guess, np.diff(record.times[front : walk.row + 1]))
            size = np.fmax(least_size, size)
            converged = _converged_rows(walk, front, guess, size)
            if front + converged == walk.row and walk.status != OUT_OF_ROWS:
                return

            # Far along the window a poor guess can run away. The last sane one is held instead.
            sane = _leading_rows(np.abs(guess) <= _RUNAWAY * size[:, None])
            if sane:
                times = record.times[front : front + sane + 1].copy()
                walk.course = walk.course._replace(guess_times=times, guess=guess[:sane])
            walk.row = front + converged
            stalled = 0 if converged else stalled + 1
            calm = calm + 1 if converged else 0
            level = min(walk.course.top_level, LEVELS)
            if converged:
                least_size = size
            if calm and calm % _CALM == 0:
                level = min(level + 1, top_level)
            elif stalled > _MOST_STALLED or not sane:
                stalled = 0
                level = int(record.levels[front % RING]) - 1
            if level < 0 or 0 < escaped < np.abs(record.ends[walk.row - 1, outputs]).max():
                walk.status = DIVERGED
                return
            walk.course = walk.course._replace(top_level=level)
        walk.status = OUT_OF_ROWS

    def _along(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R at both ends of each step, shape (steps, n + p, 2), and the size of [f; h] at first."""
        n = self.linear.order
        x_and_u = slice(len(self.linear.C), len(self.linear.C) + len(self.rest))
        changes = np.stack([starts[:, x_and_u], ends[:, x_and_u]], axis=2)
        points = changes.transpose(1, 0, 2).reshape(len(self.rest), -1) + self.rest[:, None]

        values = np.zeros((len(self._jacobian), points.shape[1]))
        values[:n] = self.f(points[:n], points[n:], n)
        if self.h is not None:
            values[n:] = self.h(points[:n], points[n:], len(values) - n)
        values -= self.values_at_rest[:, None]

        by_step = values.reshape(len(values), -1, 2).transpose(1, 0, 2)
        remainder = np.ascontiguousarray(by_step - self._jacobian @ changes)
        if self.h is None:
            remainder[:, n:] = 0.0
        linear_size = np.abs(self._jacobian) @ np.abs(changes[0]).max(axis=1)
        return remainder, linear_size + np.abs(remainder[0]).max(axis=1)


def _extend_by_half_a_sample(lines: np.ndarray, samples: np.ndarray) -> None:
    """A discrete plant reads a line in the middle of each sample, so its ends lie further out."""
    half = (lines[:, :, 1] - lines[:, :, 0]) / (2 * np.maximum(samples - 1, 1))[:, None]
    lines[:, :, 0] -= half
    lines[:, :, 1] += half


def _converged_rows(walk: Walk, front: int, remainder: np.ndarray, size: np.ndarray) -> int:
    """How many rows from the front ran with the remainder that they lead to."""
    record = walk.record
    layout = walk.ladders.wiring.layout
    rows = np.arange(front, walk.row) % RING
    count = len(size)
    states = record.states[rows]
    steps = record.times[front + 1 : walk.row + 1] - record.times[front : walk.row]
    start = states[:, layout.a][:, -count:]
    end = start + states[:, layout.b][:, -count:] * steps[:, None]
    change = np.maximum(np.abs(remainder[:, :, 0] - start), np.abs(remainder[:, :, 1] - end))
    is_small = change <= _OF_THE_SIZE * walk.course.tolerance * size
    return _leading_rows(is_small & (change * record.weights[rows, -count:] <= _OF_THE_EFFECT))


def _leading_rows(holds: np.ndarray) -> int:
    """How many rows from the first are true throughout."""
    rows = holds.reshape(len(holds), -1).all(axis=1)
    return len(holds) if rows.all() else int(np.argmin(rows))
