"""What the analysis of a closed loop needs of a plant and of a controller.

A plant gives a `Spectrum` for the frequency domain and a `Simulator` for time. Neither has to come
from a rational model.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np

from ctrlopt.tuning.case import LoopName
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Stimulus
from ctrlopt.tuning.scenario.profile import Profile
from ctrlopt.tuning.scenario.timeline import Timeline


class Timing(NamedTuple):
    """A controller's sample time, or 0, and the time from a measurement to its output."""

    dt: float = 0.0
    computing_delay: float = 0.0


class Spectrum(ABC):
    """A plant's frequency response as a controller with some timing sees it.

    Attributes:
        omega: Shape (n,): a rising grid, in radians per unit of time. The stability test takes its
            ends for 0 and for infinity or the Nyquist frequency, so it must reach both asymptotes.
        points: Shape (n,): the values of s or z there.
        response: Shape (n, outputs, inputs).
        dt: The controller's sample time, or 0.
        delay: The longest dead time, that of computing included.
        critical_poles: The poles, in s or z, that feedback has to move. Integrators count.
        middle: A frequency in the middle of the plant's dynamics.
        density: How many times finer than usual the grid is.
        plausible: Of a fitted single-loop plant, the `EnsembleSpectrum` on the same grid.
        error_disks: Of a model that was identified on a simulator, its `ErrorDisks`.
        band: The lowest and highest frequency that were measured; 0 and infinity for a model.
    """

    omega: np.ndarray
    points: np.ndarray
    response: np.ndarray
    dt: float
    delay: float
    critical_poles: np.ndarray
    middle: float
    density: int
    plausible: Any = None
    error_disks: Any = None
    band = (0.0, math.inf)

    @property
    def is_measured(self) -> bool:
        return self.band[1] < math.inf

    @property
    def has_disks(self) -> bool:
        return self.is_measured or self.error_disks is not None

    @property
    def fitted(self) -> Spectrum:
        """That of the model which stands in for a measured response. A model's is its own."""
        return self

    def disks(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """If it `has_disks`, where the true response lies: centres / G, and radii / |G|."""
        return self.error_disks.at(omega)

    @abstractmethod
    def at(self, omega: np.ndarray) -> np.ndarray:
        """The response between the points of the grid: shape (frequencies, outputs, inputs)."""

    @property
    def rational(self) -> System:
        """A model of the same response whose dead times are states, for the closed loop's poles."""
        raise ValueError("The closed loop's poles need a rational model, and this plant has none.")

    def points_at(self, omega: np.ndarray) -> np.ndarray:
        """The values of s or z."""
        return np.exp(1j * omega * self.dt) if self.dt else 1j * omega


class OpenLoop(NamedTuple):
    """Stacks such that (I + L)⁻¹ is a sensitivity, and C (I + L)⁻¹ leads from noise to u."""

    L: np.ndarray
    C: np.ndarray


class Feedback(Protocol):
    """A fixed controller over frequency. `Controller` explains each member."""

    controlled: list[int]

    @property
    def ideal(self) -> bool: ...

    def law(self, instant: float, *, unwinds: bool = True) -> System: ...

    def rational_law(self, instant: float) -> System: ...

    def feedback(self, points: np.ndarray) -> np.ndarray: ...

    @property
    def side_input(self) -> SideInput | None: ...

    def inner_loop(self, points: np.ndarray) -> np.ndarray: ...

    def return_difference(self, points: np.ndarray) -> np.ndarray: ...

    def critical_poles(self) -> list[complex]: ...

    def resonances(self) -> np.ndarray: ...

    def open_loops(
        self, G: np.ndarray, K: np.ndarray, loop: LoopName, *, one_at_a_time: bool
    ) -> list[OpenLoop]: ...


class Clamp(NamedTuple):
    """A state of a law that stands still while its change would drive an output into its limit.

    Attributes:
        gain: The change of the state that moves that output by 1.
        slides: Whether, under ever faster sampling, it just keeps that output on its limit. That
            is not so if another integral does the same.
    """

    state: int
    output: int
    gain: float = 1.0
    slides: bool = True


class SideInput(NamedTuple):
    """A signal that a law reads after its set-points, as it was a dead time ago.

    Attributes:
        delay: Whole samples, if the law is sampled.
        load: The column of a scenario's measured load. None means the law's own first output after
            its limits, which needs a delay.
    """

    delay: float
    load: int | None = None

    @property
    def echo(self) -> float:
        """The delay, if the signal is the law's own output, and otherwise 0."""
        return self.delay if self.load is None else 0.0

    def read_from(self, timeline: Timeline) -> Profile:
        """The load as the law reads it, which is 0 if it is not measured."""
        if self.load is None or self.load >= timeline.measured.channels:
            return Profile.zero(1)
        return timeline.measured.channel(self.load).delayed(self.delay)


class ControlLaw(Protocol):
    """A fixed controller in time. `Controller` explains each member."""

    dt: float
    controlled: list[int]

    @property
    def side_input(self) -> SideInput | None: ...

    @property
    def ideal(self) -> bool: ...

    def bounds(self) -> np.ndarray: ...

    def rate_limits(self) -> np.ndarray: ...

    def clamps(self) -> list[Clamp]: ...

    def law(self, instant: float, *, unwinds: bool = True) -> System: ...


class Accuracy(NamedTuple):
    """What is asked of a simulation.

    Attributes:
        tolerance: How far a signal may be from the line between two points, as a share of its size.
        loosest: The tolerance that will do if that one takes too many steps.
        speed: About the highest frequency at which the loop acts.
        effort: How many times more steps it may take than a candidate of a search.
        is_final: Whether it is for a verdict.
        roughness: How many times longer its steps are to be than those of the run that it checks.
    """

    tolerance: float
    loosest: float
    speed: float
    effort: int = 1
    is_final: bool = False
    roughness: int = 1


class Simulation(Protocol):
    """One controller closed around one plant. It applies the law's limits, as `Limiters` does."""

    def run(self, stimulus: Stimulus, end: float = math.inf) -> Response:
        """The response from rest, at times of its own choice, until it is at rest again.

        If it does not get there by the time `end`, or with the effort allowed, it is cut short.
        A timeline is followed to its own end, and then has the ending `UNKNOWN`.
        """

    def run_evenly(self, stimulus: Stimulus, end: float, spacing: float) -> Response:
        """The response to a step up to `end`, at even times that are at most so far apart.

        A discrete plant has nothing between its samples, so it gives those.
        """


class Simulator(Protocol):
    """A plant, ready to be closed by any controller with some timing."""

    def closed_by(self, controller: ControlLaw, accuracy: Accuracy) -> Simulation: ...
