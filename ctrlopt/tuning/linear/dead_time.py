"""Linear systems with exact dead time, all of it moved to the inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .reduction import minimal, split, without_copies
from .system import System, parallel, routed


class Tap(NamedTuple):
    """An input as it arrives after one dead time."""

    input: int
    delay: float


@dataclass(frozen=True, eq=False)
class DelayedSystem:
    """A rational system whose inputs are delayed copies of the true ones.

    Attributes:
        rational: It has an input for each tap.
        inputs: The number of true inputs.
        copied_integrators: How many of its integrators only repeat others.
    """

    rational: System
    taps: list[Tap]
    inputs: int
    copied_integrators: int = 0

    @classmethod
    def of(cls, system: System, delays: np.ndarray) -> DelayedSystem:
        """A system with the dead times [output][input].

        Outputs whose dead times differ need their own copies of the states that they share.
        """
        inputs = delays.shape[1]
        patterns = np.unique(delays, axis=0)
        taps = sorted({Tap(*tap) for pattern in patterns.tolist() for tap in enumerate(pattern)})
        if len(patterns) == 1:
            return cls(system, taps, inputs)

        copies = []
        for pattern in patterns:
            own_outputs = np.diag((delays == pattern).all(axis=1)).astype(float)
            own_taps = [[tap == wanted for tap in taps] for wanted in enumerate(pattern)]
            copies.append(routed(system, own_outputs, np.array(own_taps, float)).connected())
        rational = without_copies(parallel(copies))
        if len(rational.unstable_poles) < len(system.unstable_poles):
            raise ValueError(
                "The plant has an unstable mode that no input moves or no output shows."
            )
        return cls(rational, taps, inputs, _copied_integrators(rational, taps, delays.shape))

    def critical_poles(self, system: System) -> np.ndarray:
        """The poles of the rational part, or of its sampled form, that feedback has to move."""
        return system.critical_poles()[self.copied_integrators :]


def _copied_integrators(rational: System, taps: list[Tap], shape: tuple[int, ...]) -> int:
    """The unstable modes that vanish once each input's taps are joined again."""
    if not len(rational.unstable_poles):
        return 0
    unstable, _ = split(rational)
    # For a mode at p, a dead time L is only the factor exp(-p L).
    B = np.zeros((unstable.order, shape[1]))
    for column, tap in zip(unstable.B.T, taps, strict=True):
        if rational.is_discrete:
            shift = np.linalg.matrix_power(unstable.A, -round(tap.delay / (rational.dt or 1)))
        else:
            shift = linalg.expm(-tap.delay * unstable.A)
        B[:, tap.input] += shift @ column
    distinct = minimal(replace(unstable, B=B, D=np.zeros(shape)), rational.rounding)

    def besides_integrators(system: System) -> int:
        return np.sum(np.abs(system.in_s_plane(system.poles)) > rational.integrator_radius)

    if besides_integrators(unstable) != besides_integrators(distinct):
        raise ValueError(
            "Several outputs see the same unstable mode through different dead times, which "
            "cannot be simulated. Give those outputs the same dead time."
        )
    return unstable.order - distinct.order
