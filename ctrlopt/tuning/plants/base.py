"""What tuning asks of a plant.

A new kind of plant subclasses `PlantModel`, and gets a place in `family.as_plants` if users may
pass something that has to be wrapped. Nothing outside this package reads a plant's matrices.

Every verdict needs both a spectrum, for stability, and a simulator, for the responses. A plant that
is known in only one domain gives the other from a model that is fitted to it.
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ctrlopt.core.problem import Section
from ctrlopt.identify.frf.curve import ResponseCurve
from ctrlopt.tuning.simulation.interfaces import Simulator, Spectrum, Timing

from .uncertainty import Uncertainty

if TYPE_CHECKING:  # It loads Numba, which fitting a plant does without.
    from ctrlopt.tuning.simulation.frequency import FrequencyView


class LagModel(NamedTuple):
    """gain · exp(-delay s) · Π (1 - T s) / (s^integrators · Π (τ s + 1)), as tuning rules take it.

    Attributes:
        lags: The τ, longest first.
        inverse_response: The sum of the T.
    """

    gain: float
    integrators: int
    lags: list[float]
    inverse_response: float
    delay: float


class PlantModel(ABC):
    """A plant near one state of rest.

    Attributes:
        name: Shown when this plant is the limiting one of a family.
        inputs, outputs: How many it has.
        u0, y0: The input and output at rest.
        is_linear: Whether its spectrum holds for steps of any size, and not only small ones.
        is_costly: Whether it takes so long to simulate that a search follows its `guide`.
        is_identified: Whether its spectrum is that of a model which was fitted to its simulator.
        is_time_varying: Whether it can only be simulated once it is `stepped_at` a sample time.
        uncertainty: That of a plant that was fitted to logs.
        measured: The curve of a plant that is known by a measured frequency response.
        may_be_unstable: Whether that suggests unstable poles which the user has not declared.
        parts: The plants in a row that it is made of, if any of them was fitted.
    """

    name: str
    inputs: int
    outputs: int
    u0: np.ndarray
    y0: np.ndarray
    is_linear = True
    is_costly = False
    is_identified = False
    is_time_varying = False
    uncertainty: Uncertainty | None = None
    measured: ResponseCurve | None = None
    may_be_unstable = False
    parts: tuple[PlantModel, ...] = ()

    @abstractmethod
    def spectrum(self, timing: Timing, around: Sequence[float] = (), density: int = 1) -> Spectrum:
        """Its frequency response with the timing's hold and computing delay in it.

        Args:
            around: Frequencies to cover densely, besides the plant's own.
            density: How many times finer than usual the grid is.
        """

    @abstractmethod
    def simulator(self, timing: Timing) -> Simulator:
        """What runs it in time. The timing delays the controls, but not a load."""

    @abstractmethod
    def channel(self, output: int, input: int) -> PlantModel:
        """The single-loop plant from one input to one output."""

    @property
    @abstractmethod
    def corners(self) -> np.ndarray:
        """The frequencies at which its response bends, rising. Never empty."""

    @property
    def has_time_scale(self) -> bool:
        """Whether it has corners of its own, which a bare gain or integrator lacks."""
        return True

    @property
    @abstractmethod
    def static_gain(self) -> np.ndarray | None:
        """G(0), or None if it integrates."""

    @property
    def uncertainties(self) -> list[Uncertainty]:
        """Its own, or those of its parts."""
        return [part.uncertainty for part in self.parts or [self] if part.uncertainty]

    @property
    def nominal(self) -> Self:
        """The same model, taken for the truth."""
        certain = copy.copy(self)
        certain.uncertainty = None
        certain.parts = ()
        return certain

    @property
    def is_measured(self) -> bool:
        return self.measured is not None

    @property
    def band(self) -> tuple[float, float]:
        """The lowest and highest frequency at which its response is known."""
        return self.measured.band if self.measured else (0.0, math.inf)

    @property
    def in_hz(self) -> bool:
        """Whether its user speaks of frequencies in Hz."""
        return self.measured is not None and self.measured.data.in_hz

    # What follows has defaults that suit a continuous, stable plant of which no more is known.

    @property
    def dt(self) -> float | None:
        """The sample time: 0 if continuous, and None if discrete with no period given."""
        return 0.0

    @property
    def is_timeless(self) -> bool:
        """Whether it is continuous only for want of a time base, as python-control's dt=None."""
        return False

    def sampled_at(self, dt: float | None) -> PlantModel:
        """This plant, which is timeless or has no period, with one."""
        raise NotImplementedError

    @property
    def trackable_outputs(self) -> list[int]:
        """The first outputs that its inputs can hold at set-points of their own."""
        return list(range(min(self.inputs, self.outputs)))

    @property
    def dead_times(self) -> list[float]:
        """Those of its paths, rising, with 0 for a path that has none."""
        return [0.0]

    @property
    def has_feedthrough(self) -> bool:
        """Whether an input reaches an output with no lag between them."""
        return False

    @property
    def poles(self) -> np.ndarray:
        """The poles that are known, in the s-plane."""
        return np.empty(0, dtype=complex)

    @property
    def unstable_poles(self) -> np.ndarray:
        """The poles in the s-plane that are on or beyond the boundary of stability."""
        return np.empty(0, dtype=complex)

    @property
    def responds(self) -> bool:
        """Whether any input moves any output."""
        return True

    @property
    def linearised_at(self) -> np.ndarray:
        """The outputs near which its spectrum holds."""
        return self.y0

    @property
    def guide(self) -> PlantModel:
        """A plant with the same spectrum and state of rest that is quick to simulate."""
        return self

    def guided_by(self, guide: PlantModel) -> Self:
        """A copy with another `guide`."""
        raise NotImplementedError

    def stepped_at(self, dt: float) -> PlantModel:
        """The same plant, whose simulator runs a controller's routine sample by sample."""
        raise NotImplementedError

    def doubt(self, view: FrequencyView) -> str:
        """Why its spectrum does not support a verdict on this loop, and the cure. "" if it does."""
        return ""

    def basis(self) -> list[str]:
        """Sentences for a design, on what is known of the plant and what is assumed."""
        return []

    def sections(self) -> list[Section]:
        """What a design's report should show of where the plant came from."""
        return []

    def lag_model(self) -> LagModel | None:
        """A single loop as lags and inverse responses, if it is nothing more."""
        return None
