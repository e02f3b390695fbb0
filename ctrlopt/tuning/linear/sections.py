"""Filters of first or second order, and systems in a row."""

from __future__ import annotations

import cmath
import math
from typing import Any, NamedTuple

import numpy as np

from .system import System


class Biquad(NamedTuple):
    """(b2 s² + b1 s + b0) / (a2 s² + a1 s + 1), with stable poles. Each entry may be an array.

    With a sample time, s stands for Tustin's 2 (z - 1) / (dt (z + 1)).
    """

    b2: Any
    b1: Any
    b0: Any
    a2: Any
    a1: Any

    def at(self, s: np.ndarray) -> np.ndarray:
        return ((self.b2 * s + self.b1) * s + self.b0) / ((self.a2 * s + self.a1) * s + 1)

    def complex_poles(self, dt: float) -> np.ndarray:
        """The one in the upper s-plane, where sampling has put it, or none."""
        if self.a1**2 >= 4 * self.a2:
            return np.empty(0, dtype=complex)
        pole = complex(-self.a1, math.sqrt(4 * self.a2 - self.a1**2)) / (2 * self.a2)
        return np.array([2 / dt * cmath.atanh(pole * dt / 2) if dt else pole])

    def polynomials(self, dt: float) -> tuple[list[float], list[float]]:
        """Numerator and denominator in s or z, highest power first. In z the latter is monic."""
        both = np.array([[self.b2, self.b1, self.b0], [self.a2, self.a1, 1.0]])
        if not self.a2:
            both = both[:, 1:]
        if dt:
            rate = 2 / dt
            # A row for each power of s, multiplied by as many (z + 1) as the order.
            second_order = [[rate**2, -2 * rate**2, rate**2], [rate, 0, -rate], [1, 2, 1]]
            both = both @ (second_order if self.a2 else [[rate, -rate], [1, 1]])
        if dt or self.a2:
            both /= both[1, 0]
        return both[0].tolist(), both[1].tolist()

    def system(self, dt: float) -> System:
        """Its states have the size of the input, whatever the time scale."""
        if self.a2:
            omega = self.a2**-0.5
            feedthrough = self.b2 / self.a2
            A = omega * np.array([[0.0, 1.0], [-1.0, -self.a1 * omega]])
            B = np.array([[0.0], [omega]])
            C = np.array([[self.b0 - feedthrough, (self.b1 - feedthrough * self.a1) * omega]])
        else:
            feedthrough = self.b1 / self.a1
            A = np.array([[-1 / self.a1]])
            B = -A
            C = np.array([[self.b0 - feedthrough]])
        continuous = System(A, B, C, np.array([[feedthrough]]))
        return _by_tustins_rule(continuous, dt) if dt else continuous


def tustins_s(points: np.ndarray, dt: float) -> np.ndarray:
    """The s of a `Biquad` at values of s or z."""
    return 2 / dt * (points - 1) / (points + 1) if dt else points


def prewarped(omega: Any, dt: float) -> Any:
    """The frequency that Tustin's rule moves to this one."""
    return 2 / dt * np.tan(omega * dt / 2) if dt else omega


def _by_tustins_rule(system: System, dt: float) -> System:
    identity = np.eye(system.order)
    inverse = np.linalg.inv(identity - system.A * dt / 2)
    B = inverse @ system.B * dt
    return System(2 * inverse - identity, B, system.C @ inverse, system.D + system.C @ B / 2, dt)


def driving(first: System, second: System) -> System:
    """The first, which is proper, drives the second. The second's states come first.

    Any inputs of the second beyond the first's outputs stay inputs, after the first's own.
    """
    driven = len(first.C)
    B, B_kept = np.hsplit(second.B, [driven])
    D, D_kept = np.hsplit(second.D, [driven])
    C_first = D @ first.C
    D_first = D @ first.D
    E = None
    if second.E is not None:  # E s (C x + D w) = E C (A x + B w) + E D s w
        C_first = C_first + second.E @ first.C @ first.A
        D_first = D_first + second.E @ first.C @ first.B
        E = second.E @ first.D
    return System(
        np.block([[second.A, B @ first.C], [np.zeros((first.order, second.order)), first.A]]),
        np.block([[B @ first.D, B_kept], [first.B, np.zeros((first.order, B_kept.shape[1]))]]),
        np.hstack([second.C, C_first]),
        np.hstack([D_first, D_kept]),
        second.dt,
        E if E is not None and E.any() else None,
    )
