"""A linear plant behind a zero-order hold: from sample to sample, and exactly in between.

With z = [states, each input as it was some samples ago] at a sample, the next states are a matrix
times z. So are the outputs at any share f of that sample. Where the dead time ends at the share φ,

    y(f) = C Φ(f) x + C (Γ(f) - Γ(f - φ)) u[k-d-1] + C Γ(f - φ) u[k-d]

with Φ and Γ as in `linear.hold`, and Γ = 0 for a negative time.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.hold import in_samples

from .interfaces import Timing

# Each sample costs the square of the order, so a larger plant is better off with fewer steps.
_MOST_STATES = 40
# The outputs can be read at so many even shares of a sample: a power of two.
SHARES = 1024
# So that no swing hides between two points, those lie at most so many of its radians apart. A
# plant that needs more such parts of a sample than this is not stepped by samples.
_LONGEST_TURN = 1.0
_MOST_PARTS = 64


class Between(NamedTuple):
    """The outputs within a sample.

    Attributes:
        shares: Rising from 0 to 1: the even ones, and where a dead time ends. A share stands
            twice where the outputs can jump.
        outputs: Shape (shares, outputs, length of z).
        stops: The indices of the shares that a record cannot do without, both ends included.
    """

    shares: np.ndarray
    outputs: np.ndarray
    stops: np.ndarray


class HeldPlant:
    """Its inputs are the loads and then the controls, since only those wait for the computer.

    Attributes:
        sources, lags: For each entry of z after the states, its input and its age in samples.
        jumps: Whether an output can jump between samples.
    """

    def __init__(self, system: DelayedSystem, timing: Timing) -> None:
        self.model = model = system.rational
        self.dt = timing.dt
        self.inputs = system.inputs
        # Each is (tap, input, age, the share of a sample from which it acts, and that up to which).
        pieces = []
        for index, tap in enumerate(system.taps):
            for source, delay in ((0, 0.0), (system.inputs, timing.computing_delay)):
                whole, late = divmod(in_samples(tap.delay + delay, self.dt), 1)
                pieces.append((index, source + tap.input, whole, late, 1.0))
                if late:
                    pieces.append((index, source + tap.input, whole + 1, 0.0, late))
        table = np.array(pieces).T
        taps, self.sources, self.lags = table[:3].astype(np.int64, order="C")
        self._B = model.B[:, taps]
        self._starts, self._ends = table[3:]
        self._D = model.D[:, taps]
        self.jumps = not model.is_discrete and bool(model.D.any())

    @staticmethod
    def suits(system: DelayedSystem, timing: Timing) -> bool:
        """Whether it is small and slow enough, and its outputs are known before the controls."""
        model = system.rational
        if not timing.dt or model.order > _MOST_STATES:
            return False
        if not model.is_discrete and _parts(model.poles, timing.dt) > _MOST_PARTS:
            return False
        delays = [in_samples(tap.delay + timing.computing_delay, timing.dt) for tap in system.taps]
        return not model.D[:, np.equal(delays, 0)].any()

    @cached_property
    def matrix(self) -> np.ndarray:
        """From z to the next states, and to the outputs at the sample."""
        model = self.model
        if model.is_discrete:
            update = np.hstack([model.A, self._B])
        else:
            (update,) = self._at(np.eye(model.order), 1.0, 1)
        readout = np.hstack([model.C, self._D * (self._starts == 0)])
        return np.ascontiguousarray(np.vstack([update, readout]))

    @cached_property
    def evenly(self) -> np.ndarray:
        """Shape (SHARES + 1, outputs, length of z): C x at each even share."""
        within = self._at(self.model.C, 0.0, SHARES)
        return np.concatenate([within, [self.model.C @ self.matrix[: self.model.order]]])

    @cached_property
    def between(self) -> Between:
        even = np.linspace(0, 1, SHARES + 1)
        kinks = np.setdiff1d(self._starts, even)
        shares = np.append(even, kinks)
        outputs = np.concatenate([self.evenly, *(self._at(self.model.C, at, 1) for at in kinks)])
        order = np.argsort(shares)
        if self.jumps:  # Where a new input arrives, the share stands twice: before, and after.
            order = order.repeat(1 + np.isin(shares[order], self._starts))
        shares = shares[order]
        is_after = np.append(False, shares[1:] == shares[:-1])
        outputs = outputs[order] + self._passed_through(shares, is_after)
        needed = np.append(even[:: SHARES // _parts(self.model.poles, self.dt)], self._starts)
        return Between(shares, outputs, np.flatnonzero(np.isin(shares, needed)))

    def _passed_through(self, shares: np.ndarray, is_after: np.ndarray) -> np.ndarray:
        """From z to D u, just before or just after each share."""
        at = shares[:, None]
        before = (self._starts < at) & (at <= self._ends)
        after = (self._starts <= at) & (at < self._ends)
        acts = np.where(is_after[:, None], after, before)
        return np.pad(self._D * acts[:, None], ((0, 0), (0, 0), (self.model.order, 0)))

    def _at(self, C: np.ndarray, first: float, count: int) -> np.ndarray:
        """From z to C x, at so many shares from the first on, an even share apart."""
        order = self.model.order
        since = {0.0, *self._starts.tolist(), *self._ends.tolist()}
        rows = {share: self._exponentials(C, first - share, count) for share in since}
        columns = [
            (rows[start] - rows[end])[:, :, order:] @ (self.dt * column)
            for start, end, column in zip(self._starts, self._ends, self._B.T, strict=True)
        ]
        return np.dstack([rows[0.0][:, :, :order], *columns])

    def _exponentials(self, C: np.ndarray, first: float, count: int) -> np.ndarray:
        """C [Φ, ∫ Φ] at those shares, and 0 at any that are negative."""
        order = self.model.order
        found = np.zeros((count, len(C), 2 * order))
        negative = max(math.ceil(-first * SHARES), 0)
        if negative < count:
            rows = (C @ expm(self._rates * (first + negative / SHARES))[:order])[None]
            transition = self._over_a_share
            while len(rows) < count - negative:  # Squaring the matrix doubles the length.
                rows = np.concatenate([rows, rows @ transition])
                transition = transition @ transition
            found[negative:] = rows[: count - negative]
        return found

    @cached_property
    def _rates(self) -> np.ndarray:
        """B stays out of the exponential, where its units would cost Φ its digits."""
        order = self.model.order
        rates = np.eye(2 * order, k=order)
        rates[:order, :order] = self.model.A * self.dt
        return rates

    @cached_property
    def _over_a_share(self) -> np.ndarray:
        return expm(self._rates / SHARES)


def _parts(poles: np.ndarray, dt: float) -> int:
    """The power of two by which a sample is cut for the plant's fastest swing."""
    turns = np.abs(poles.imag).max(initial=0.0) * dt / _LONGEST_TURN
    return 2 ** math.ceil(math.log2(max(turns, 1.0)))
