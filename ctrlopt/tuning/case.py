"""What a metric can ask of a closed loop, whether it was simulated, measured or logged."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np

from .response import Response
from .scenario import Scenario, ScenarioLike

# One loop of several, by its name in a cascade or its index; or a side. None means the whole.
LoopName = str | int | None
# The sides of the plant at which all loops can be opened together.
SIDES = ("input", "output")
# -3 dB. The bandwidth is where |S| first reaches it.
HALF_POWER = math.sqrt(0.5)
# A search keeps a bump of |S| below that by this root of its frequency over the bandwidth: by 1.1 %
# at half the bandwidth.
BUMP_POWER = 60


class Sensitivity(StrEnum):
    """The closed loop's transfer functions, where L is the open loop and C the controller."""

    S = "S"  # 1 / (1 + L)
    T = "T"  # L / (1 + L)
    CS = "CS"  # C / (1 + L)
    GS = "GS"  # G / (1 + L), from a load at the plant's input to its output


class GainCrossover(NamedTuple):
    """Where the loop's gain passes 1. The margin is in degrees, and infinite if it never does."""

    phase_margin: float
    frequency: float


class Weighting(NamedTuple):
    """A band in radians per unit of time, and a weight's polynomials in s."""

    low: float
    high: float
    numerator: tuple[float, ...]
    denominator: tuple[float, ...]

    def gain(self, omega: np.ndarray) -> np.ndarray:
        s = 1j * omega
        return np.abs(np.polyval(self.numerator, s) / np.polyval(self.denominator, s))


class FrequencyCase(Protocol):
    """A closed loop over frequency. Each answer has an entry for each loop that is read."""

    @property
    def omega(self) -> np.ndarray:
        """A rising grid that resolves the loop, in radians per unit of time."""

    def sizes(self, function: Sensitivity, loop: LoopName = None) -> list[np.ndarray]:
        """The magnitude, or the largest singular value, on that grid."""

    def highest(self, size: np.ndarray) -> float:
        """The peak of a curve that is given on the first points of that grid."""

    def peaks(self, function: Sensitivity, loop: LoopName = None) -> list[float]:
        """The peak in each band of frequency."""

    def weighted_peaks(
        self, function: Sensitivity, weighting: Weighting, loop: LoopName = None
    ) -> list[float]:
        """The same with a weight, and 0 outside its band."""

    def disk_peaks(self, loop: LoopName = None) -> list[float]:
        """The peak of |S - 1/2| in each band, with the loops opened one at a time."""

    def gain_margins(self, loop: LoopName = None) -> list[float]: ...

    def delay_margins(self, loop: LoopName = None, sign: int = 1) -> list[float]:
        """How much dead time may be added or, with the sign -1, taken away."""

    def peaks_with_delay_error(self, error: float, loop: LoopName = None) -> list[float]:
        """The peak of |S| in each band, with a dead time that is up to this far off."""

    @property
    def poles(self) -> np.ndarray:
        """Those of the closed loop, in the upper s-plane."""

    def crossovers(self, loop: LoopName = None) -> list[GainCrossover]:
        """The crossover with the least phase margin."""


class Case(Protocol):
    """One closed loop, as metrics see it: a simulated plant, or the logs of a run."""

    @property
    def name(self) -> str: ...

    @property
    def frequency(self) -> FrequencyCase: ...

    def responses(self, scenario: ScenarioLike) -> Sequence[Response]:
        """One response for each set-point or input that is stepped."""


class Logged:
    """A case that is known only by its responses."""

    def __init__(self, *responses: Response, name: str = "") -> None:
        self.name = name
        self._responses = responses

    @property
    def frequency(self) -> FrequencyCase:
        raise ValueError("A logged response has no frequency response. Fit a model first.")

    def responses(self, scenario: ScenarioLike) -> Sequence[Response]:
        name = Scenario.of(scenario).name
        found = [response for response in self._responses if response.scenario == name]
        if not found:
            raise ValueError(f"This metric needs a {name} response, and none was logged.")
        return found
