"""One loop around a measured or identified plant: at each frequency, a disk that holds the true L.

If no disk holds -1, every response within them circles -1 as often as the likeliest one does. Then
the Nyquist criterion on that one decides for all, provided that the loop crosses over where the
plant was measured.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.case import Sensitivity

from .samples import LoopSamples

# Above the band the phase is unknown, so the gain must leave a margin of 2 at any phase.
MOST_GAIN_ABOVE = 0.5
# Below it, a loop that integrates must keep this far from crossing over.
LEAST_GAIN_BELOW = 1.25
# Smoothing can flatten a mode that barely shows in the noise. So for stability a disk must clear -1
# by so many radii, or by this distance, which only a loop with Ms above 10 fails to keep.
_CLEARANCE = 2.0
_MOST_CLEARANCE = 0.1
# The margins are read at these points of each disk's rim. The first has the largest gain.
_DIRECTIONS = np.exp(2j * np.pi * np.arange(8) / 8)


class GainsBeyond(NamedTuple):
    """The loop's least gain below the band, infinite unless it integrates, and its most above."""

    below: float
    above: float

    @property
    def excesses(self) -> dict[str, float]:
        """Constraints that are met at <= 0, and nearly linear in the logarithms of the gains."""
        shares = {"below": LEAST_GAIN_BELOW / self.below, "above": self.above / MOST_GAIN_ABOVE}
        return {f"gain {side} the data": share - 1 for side, share in shares.items()}

    @property
    def keep_their_margins(self) -> bool:
        return self.below >= LEAST_GAIN_BELOW and self.above <= MOST_GAIN_ABOVE


class LoopDisks:
    """The arrays have the shape of the samples' grid.

    Args:
        is_coarse: Where the grid cannot follow the dead time, so that L counts at its worst phase.
    """

    def __init__(self, samples: LoopSamples, is_coarse: np.ndarray) -> None:
        self._samples = samples
        self._likeliest = samples.loop_gain()[:, 0, 0]
        centres, radii = samples.spectrum.disks(samples.omega)
        centre = self._likeliest * centres
        self.centre = np.where(is_coarse, -np.abs(centre), centre)
        self.radius = np.abs(self._likeliest) * radii
        self._distance = np.abs(1 + self.centre)

    @property
    def decide(self) -> bool:
        """Whether the data tell a stable loop from an unstable one."""
        return self.gains_beyond.below > 1 and self.undecided_at is None

    @cached_property
    def undecided_at(self) -> float | None:
        """The frequency of the disk that holds -1 most deeply or all but does, if any."""
        clearance = np.minimum(_CLEARANCE * self.radius, _MOST_CLEARANCE)
        depths = (self.radius + clearance) / self._distance
        deepest = int(np.argmax(depths))
        return None if depths[deepest] < 1 else float(self._samples.omega[deepest])

    @cached_property
    def gains_beyond(self) -> GainsBeyond:
        spectrum = self._samples.spectrum
        first, last = np.searchsorted(self._samples.omega, spectrum.band, side="right")
        above = np.abs(self.centre[last:]) + self.radius[last:]
        poles = [*spectrum.critical_poles, *self._samples.controller.critical_poles()]
        integrates = np.isclose(poles, 1 if spectrum.dt else 0, rtol=0, atol=1e-9).any()
        below = np.abs(self._likeliest[:first]).min(initial=np.inf) if integrates else np.inf
        return GainsBeyond(float(below), float(above.max(initial=0.0)))

    @cached_property
    def nearest(self) -> np.ndarray:
        """The point of each disk that is nearest to -1."""
        return self.centre - self.radius * (1 + self.centre) / self._distance

    @cached_property
    def rims(self) -> np.ndarray:
        """Shape (curves, frequencies): loops along the rims of the disks, the `nearest` first.

        That one alone would miss the crossovers of a resonance whose peak may just exceed 1.
        """
        outwards = self.radius * np.exp(1j * np.angle(self.centre))
        return np.vstack([self.nearest, self.centre + _DIRECTIONS[:, None] * outwards])

    def size(self, function: Sensitivity) -> np.ndarray:
        """The largest size over each disk."""
        K = np.abs(self._samples.K[:, 0, 0])
        if function in (Sensitivity.S, Sensitivity.CS):
            S = 1 / (self._distance - self.radius)
            return S if function is Sensitivity.S else K * S
        T = self.farthest_sensitivity(1)
        return T if function is Sensitivity.T else T / K

    def farthest_sensitivity(self, point: float) -> np.ndarray:
        """The largest |S - point| over each disk.

        With c = 1 + centre and d = |c|² - r², S fills the disk of radius r / d around conj(c) / d.
        The difference is multiplied out, so that T = 1 - S keeps its digits where L is tiny.
        """
        shifted = 1 - point - point * self.centre
        middle = np.abs(shifted * (1 + self.centre).conj() + point * self.radius**2)
        return (middle + self.radius) / (self._distance**2 - self.radius**2)
