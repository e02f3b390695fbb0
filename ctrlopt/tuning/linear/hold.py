"""A continuous system as a sampled controller sees it, behind a zero-order hold.

A dead time of d + f samples, with d whole and 0 ≤ f < 1, gives

    x[k+1] = Φ(1) x[k] + Γ(1 - f) u[k-d] + Φ(1 - f) Γ(f) u[k-d-1]

where Φ(τ) = exp(A τ dt) and Γ(τ) = ∫ exp(A t) B dt up to τ dt (Åström and Wittenmark,
"Computer-Controlled Systems").
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from .system import System

# A dead time in samples is rounded to this many decimals, so that 0.3 / 0.1 is a whole number.
_DECIMALS = 7


class Path(NamedTuple):
    """An input as it was so many samples ago."""

    input: int
    samples: int


def in_samples(delay: float, dt: float) -> float:
    return round(delay / dt, _DECIMALS)


def held(system: System, dt: float, delays: Sequence[float]) -> tuple[System, list[Path]]:
    """The discrete system, and what each of its inputs is, for a dead time on each input."""
    transition, whole_sample = _over(system, dt)
    paths = []
    B = []
    D = []
    for input, delay in enumerate(delays):
        samples = in_samples(delay, dt)
        fraction = samples % 1
        paths.append(Path(input, math.floor(samples)))
        if fraction:
            late_transition, late_part = _over(system, (1 - fraction) * dt)
            _, early_part = _over(system, fraction * dt)
            paths.append(Path(input, math.ceil(samples)))
            B += [late_part[:, input], late_transition @ early_part[:, input]]
            D.append(np.zeros(len(system.D)))
        else:
            B.append(whole_sample[:, input])
        D.append(system.D[:, input])
    return System(transition, np.column_stack(B), system.C, np.column_stack(D), dt), paths


def _over(system: System, time: float) -> tuple[np.ndarray, np.ndarray]:
    """Φ and Γ. B stays out of the exponential, where its units would cost Φ its digits."""
    order = system.order
    rates = np.eye(2 * order, k=order)
    rates[:order, :order] = system.A * time
    both = expm(rates)[:order]
    return both[:, :order], time * both[:, order:] @ system.B
