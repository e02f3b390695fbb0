"""What a series of controllers asks of each filter in it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ctrlopt.tuning.linear.sections import Biquad, tustins_s
from ctrlopt.tuning.linear.system import System, lightly_damped

from .block import Block, acting_on_error


class Place(NamedTuple):
    """Where to guess a notch: between two multiples of a frequency, or else of the crossover.

    Attributes:
        gives_lead: Whether it is there for the phase lead above it, which takes a wide notch.
    """

    multiples: tuple[float, float]
    omega: float | None = None
    gives_lead: bool = False


class Filter(Block):
    """A stable filter of first or second order. A subclass gives `biquad` and `guesses`.

    Attributes:
        has_gain: Whether it can be a controller by itself.
        rolls_off: Whether it is strictly proper.
    """

    has_gain = False
    rolls_off = False

    @abstractmethod
    def biquad(self, values: Mapping[str, Any]) -> Biquad:
        """The filter with these settings, each of which may be an array."""

    @abstractmethod
    def guesses(
        self, crossovers: np.ndarray, place: Place, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        """For each of these crossover frequencies, settings that may suit such a loop."""

    def as_filter(self) -> Self:
        """A copy for a series whose gain lies in another block."""
        return self

    def polynomials(self) -> tuple[list[float], list[float]]:
        """Numerator and denominator in s or z, highest power first."""
        self._require_fixed()
        return self.biquad(self.settings).polynomials(self.dt)

    def transfer(self) -> System:
        """From its one input to its output."""
        return self.biquad(self.settings).system(self.dt)

    def feedback(self, points: np.ndarray) -> np.ndarray:
        return self.biquad(self.settings).at(tustins_s(points, self.dt))[:, None, None]

    def critical_poles(self) -> list[complex]:
        return []

    def resonances(self) -> np.ndarray:
        return lightly_damped(self.biquad(self.settings).complex_poles(self.dt))

    @property
    def ideal(self) -> bool:
        return False

    def _build(self) -> System:
        return acting_on_error(self.transfer())

    def _undelayed(self) -> Any:
        import control

        return control.tf(*self.polynomials(), self.dt)


def log_uniform(rng: np.random.Generator, ends: tuple[float, float], count: int) -> np.ndarray:
    low, high = ends
    return low * (high / low) ** rng.random(count)
