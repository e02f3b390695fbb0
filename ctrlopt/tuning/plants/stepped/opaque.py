"""The runs of a user's simulator, each of which first brings it to its operating point."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.deadline import OutOfTime, check_deadline
from ctrlopt.tuning.scenario import Stimulus
from ctrlopt.tuning.simulation.interfaces import Accuracy, Timing
from ctrlopt.tuning.simulation.trajectory import Trajectory

from .loop import SteppedLoop, SteppedSystem
from .rest import Patience
from .runs import Advance, PythonRun, SampleGrid
from .simulator import Steppable, output_of

logger = logging.getLogger("ctrlopt")

# A time within this share of a step is a whole number of steps.
_WHOLE_STEP = 1e-6
# A simulator has one state, so threads take turns. Processes each have a copy.
_ONE_RUN_AT_A_TIME = threading.Lock()


class Approach(NamedTuple):
    """The way from a reset to a state of rest.

    Attributes:
        inputs: That of each step of the simulator. None are needed if it starts there.
        slack: How far from y0 the output may then be.
    """

    inputs: np.ndarray
    u0: float
    y0: float
    slack: float


class OpaqueSystem(SteppedSystem):
    """A simulator at one operating point, with steps of `dt`."""

    def __init__(
        self,
        simulator: Steppable,
        dt: float,
        approach: Approach,
        patience: Patience,
        duration: float | None,
    ) -> None:
        super().__init__(approach.u0, approach.y0, duration)
        self._simulator = simulator
        self._dt = dt
        self._approach = approach
        self._patience = patience
        self.unrest = patience.floor

    def pieces(self, timing: Timing, accuracy: Accuracy) -> SampleGrid:
        return pieces_of(timing, self._dt)

    def patience(self, accuracy: Accuracy) -> Patience:
        return self._patience

    def simulate(self, loop: SteppedLoop, stimulus: Stimulus, end: float) -> Trajectory:
        with _ONE_RUN_AT_A_TIME:
            y = self._approached()
            advance = forgiving(advancing(self._simulator, self._dt))
            run = PythonRun(loop.pieces, loop.law, advance, self.u0, self.y0, y)
            return loop.follow(run, stimulus, end)

    def _approached(self) -> float:
        y = output_of(self._simulator.reset(), "reset")
        for u in self._approach.inputs.tolist():
            check_deadline()
            y = output_of(self._simulator.step(u, self._dt), "step")
        if not abs(y - self.y0) <= self._approach.slack:
            raise ValueError(
                f"The same inputs have led the simulator to {format_number(self.y0, 6)} and now to "
                f"{format_number(y, 6)}. Its reset() must restore every state, and any random seed."
            )
        return y


def pieces_of(timing: Timing, step: float) -> SampleGrid:
    """A sample in steps of the simulator."""
    counts = np.array(timing) / step
    if np.abs(counts - counts.round()).max() > _WHOLE_STEP or not counts[0].round():
        raise ValueError(
            f"The sample time {timing.dt:g} and the computing delay {timing.computing_delay:g} "
            f"must be multiples of the simulator's step, {step:g}. Give the plant a dt that "
            "divides both."
        )
    samples = round(counts[0])
    return SampleGrid.of(Timing(timing.dt, timing.dt * round(counts[1]) / samples), samples)


def advancing(simulator: Steppable, step: float) -> Advance:
    """Every step has the very same length, which some FMUs insist on."""
    return lambda inputs, _: output_of(simulator.step(inputs[0], step), "step")


def forgiving(advance: Callable[..., float]) -> Advance:
    """A wild controller may drive a plant out of its range. That ends the run, as an overflow."""

    def attempt(inputs: list[float], length: float) -> float:
        try:
            return advance(inputs, length)
        except OutOfTime:
            raise
        except Exception as error:
            logger.warning("A run of the plant ended at the input %g: %r", inputs[0], error)
            return math.nan

    return attempt
