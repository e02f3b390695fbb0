"""The runs of a plant whose equations are at hand: in a kernel, if they can be put on a tape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ctrlopt.tuning.scenario import Stimulus
from ctrlopt.tuning.simulation.interfaces import Accuracy, Timing
from ctrlopt.tuning.simulation.trajectory import Trajectory, earliest_rest

from .equations import OdeStepper, PlantEquations
from .kernels import Tape
from .loop import SteppedLoop, SteppedSystem
from .opaque import forgiving
from .rest import Patience
from .runs import PythonRun, Run, SampleGrid, TapeRun
from .tape import taped, values_of

# The kernel's method is explicit. It takes a plant whose fastest mode is at most this many times
# as fast as the sampling.
_MOST_STIFFNESS = 100
# As shares of a simulation's tolerance: the error of a step, and that which counts as rest.
_STEP_ERROR = 0.003
_REST = 1.0
# Rounding and the steps' own errors leave about this share of the peak, however long a run is.
_LEAST_REST = 1e-5
# A sample is cut into at most so many pieces for each unit of effort, and so many in all.
_PIECES_PER_EFFORT = 2
_MOST_PIECES = 32
# In Python each piece is a call of the solver, so their number and the tolerance are fixed.
_COSTLY_PIECES = 2
_COSTLY_REST = 1e-3
# A run that is getting nowhere ends after so many of the loop's and the plant's time constants.
_LOOP_TIMES = 400
_PLANT_TIMES = 10
# A run of a kernel costs less than looking at it does, so it is doubled each time.
_GROWTH_IN_A_KERNEL = 2.0
# A tape has to agree with its function to this share, at points that far from rest.
_SAME_VALUE = 1e-9
_PROBES = (0.0, 0.01, -0.3)

_pieces = lru_cache(maxsize=64)(SampleGrid.of)


class OdeSystem(SteppedSystem):
    """Equations that rest at the states x0.

    Args:
        delays: The dead time of each entry of the u that the equations read.
        rates: The lowest corner frequency of the linearisation, and the size of its fastest pole.
        dt: The controller's sample time.
    """

    def __init__(
        self,
        equations: PlantEquations,
        x0: np.ndarray,
        u0: float,
        y0: float,
        delays: Sequence[float],
        rates: tuple[float, float],
        dt: float,
        duration: float | None = None,
    ) -> None:
        super().__init__(u0, y0, duration)
        self._equations = equations
        self._x0 = x0
        self._delays = tuple(delays)
        self._slowest, fastest = rates
        suits_kernel = not equations.is_discrete and fastest * dt <= _MOST_STIFFNESS
        self._tape = self._checked_tape() if suits_kernel else None
        self.is_costly = self._tape is None

    def pieces(self, timing: Timing, accuracy: Accuracy) -> SampleGrid:
        if self.is_costly:
            count = 1 if self._equations.is_discrete else _COSTLY_PIECES
        else:
            # A sine strays from its chord by an eighth of the angle squared.
            wanted = accuracy.speed * timing.dt / math.sqrt(8 * accuracy.tolerance)
            count = min(math.ceil(wanted), _PIECES_PER_EFFORT * accuracy.effort, _MOST_PIECES)
        return _pieces(timing, count, self._delays)

    def patience(self, accuracy: Accuracy) -> Patience:
        earliest = earliest_rest(max(self._delays), accuracy)
        enough = max(_LOOP_TIMES / accuracy.speed, _PLANT_TIMES / self._slowest)
        if self.is_costly:
            return Patience(earliest, enough, _COSTLY_REST)
        tolerance = max(_REST * accuracy.tolerance, _LEAST_REST)
        first_look = max(earliest, _LOOP_TIMES / accuracy.speed / 2)
        return Patience(first_look, enough, tolerance, growth=_GROWTH_IN_A_KERNEL)

    def simulate(self, loop: SteppedLoop, stimulus: Stimulus, end: float) -> Trajectory:
        with np.errstate(all="ignore"):
            return loop.follow(self._run(loop), stimulus, end)

    def _run(self, loop: SteppedLoop) -> Run:
        u0 = self.u0
        y0 = self.y0
        if self._tape and (law := loop.law.started_tape(y0, u0)):
            tolerance = _STEP_ERROR * loop.accuracy.tolerance
            return TapeRun(loop.pieces, law, self._tape, self._x0, u0, y0, tolerance)
        advance = forgiving(OdeStepper(self._equations, self._x0, u0).step)
        return PythonRun(loop.pieces, loop.law, advance, u0, y0, y0)

    def frozen(self) -> dict[str, Any] | None:
        """Those at t = 0 and of one input, as the arguments of `NonlinearPlant`."""
        equations = self._equations
        taps = len(self._delays)
        return {
            "dynamics": lambda x, u: equations.f(0.0, x, u.repeat(taps)),
            "output": lambda x, u: equations.output(0.0, x, u.repeat(taps)),
            "x0": self._x0,
            "u0": self.u0,
        }

    def _values(self, arguments: Sequence[Any]) -> list[Any]:
        """[dx/dt, y] for [t, x, u]."""
        t = arguments[0]
        x, u = np.split(np.array(arguments[1:]), [len(self._x0)])
        return [*np.ravel(self._equations.f(t, x, u)), self._equations.output(t, x, u)]

    def _checked_tape(self) -> Tape | None:
        """A function with a memory or with random numbers differs from its tape."""
        rest = np.concatenate([[0.0], self._x0, [self.u0] * len(self._delays)])
        tape = taped(self._values, len(rest))
        if tape is None:
            return None
        for share in _PROBES:
            point = rest + share * (np.abs(rest) + 1) * np.cos(np.arange(len(rest)))
            with np.errstate(all="ignore"):
                wanted = np.array(self._values(point.tolist()), dtype=float)
            found = values_of(tape, point)
            slack = _SAME_VALUE * np.abs(np.nan_to_num(wanted)).max()
            if not np.allclose(found, wanted, rtol=_SAME_VALUE, atol=slack, equal_nan=True):
                return None
        return tape
