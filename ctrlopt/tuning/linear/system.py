"""State-space systems as plain arrays. python-control takes a second to import, so it stays out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

# A continuous pole with less damping than this counts as undamped.
_UNDAMPED = 1e-6
# A discrete pole this near the unit circle, relative to its distance from z = 1, is on it.
_ON_CIRCLE = 1e-6
# A discrete system integrates if A - I is singular to within the first share of itself, or the
# second of I. Its integrators then lie within the third share of z = 1.
_SINGULAR = 1e-12
_ROUNDING_OF_ONE = 1e-14
_AT_ONE = 1e-7
# A discrete root this near z = 0 is a pure delay.
_AT_ZERO = 1e-9
# Shares of the largest entry of A: the rounding error of a single pole, and that of a coefficient
# in the polynomial of a cluster.
_POLE_ROUNDING = 1e-13
_COEFFICIENT_ROUNDING = 1e-11
_MOST_INTEGRATORS = 4
# Beside far faster poles, one above this rate is still a lag, if A has at most this condition.
_SLOWEST_LAG = 1e-9
_WELL_CONDITIONED = 1e6
# A zero beyond this multiple of the largest entry of A lies at infinity.
_INFINITE_ZERO = 1e7
# A root is lightly damped beyond this ratio of imaginary to real part: a damping ratio below 0.2.
_RESONANT_RATIO = 5
# A step response is computed this many times finer than it is asked for, up to so many points.
_OVERSAMPLING = 8
_MOST_POINTS = 2**18


@dataclass(frozen=True, eq=False)
class System:
    """C (sI - A)⁻¹ B + D + E s, or the same in z with sample time dt.

    E is the ideal derivative that some controllers have. A dt of None means any period.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    dt: float | None = 0.0
    E: np.ndarray | None = None

    @property
    def order(self) -> int:
        return len(self.A)

    @property
    def is_discrete(self) -> bool:
        return self.dt != 0

    @cached_property
    def _triangular(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B and C in coordinates where A is upper triangular: its complex Schur form."""
        if np.count_nonzero(self.A) == np.count_nonzero(self.A.diagonal()):
            return self.A, self.B, self.C
        T, Z = linalg.schur(self.A, output="complex")
        return T, Z.conj().T @ self.B, self.C @ Z

    @cached_property
    def poles(self) -> np.ndarray:
        return np.diag(self._triangular[0]).astype(complex)

    def zeros(self) -> np.ndarray:
        """The zeros of a single-loop system; none for others.

        They are the finite s at which the Rosenbrock matrix [[A - sI, B], [C, D]] is singular.
        """
        if self.D.shape != (1, 1) or not self.order:
            return np.empty(0, dtype=complex)
        # Each block is scaled to size 1, so that an infinite zero stands out whatever the units.
        a, b, c = (np.abs(block).max() or 1.0 for block in (self.A, self.B, self.C))
        pencil = np.block([[self.A / a, self.B / b], [self.C / c, self.D * a / b / c]])
        zeros = linalg.eigvals(pencil, np.diag(np.append(np.ones(self.order), 0.0)))
        return zeros[np.abs(zeros) < _INFINITE_ZERO] * a

    def is_unstable(self, poles: Any) -> Any:
        """Whether each of these poles is on or beyond the boundary of stability."""
        if self.is_discrete:
            from_one = np.abs(poles - 1)
            is_integrator = from_one <= self.integrator_radius * (self.dt or 1.0)
            return (np.abs(poles) >= 1 - _ON_CIRCLE * from_one) | is_integrator
        is_undamped = poles.real >= -_UNDAMPED * np.abs(poles)
        is_integrator = np.abs(poles) <= self.integrator_radius
        return is_undamped | is_integrator

    @cached_property
    def unstable_poles(self) -> np.ndarray:
        """The poles on or beyond the boundary of stability."""
        return self.poles[self.is_unstable(self.poles)]

    @cached_property
    def resonances(self) -> np.ndarray:
        """The lightly damped poles, in the s-plane."""
        return lightly_damped(self.in_s_plane(self.poles))

    def critical_poles(self) -> np.ndarray:
        """The unstable poles, integrators first."""
        poles = self.unstable_poles
        integrator = 1.0 if self.is_discrete else 0.0
        return poles[np.argsort(np.abs(poles - integrator))]

    @cached_property
    def integrator_radius(self) -> float:
        """How far from s = 0 rounding may have moved an integrator's pole."""
        if self.is_discrete:
            return self._radius_around_one() / (self.dt or 1.0)
        size = float(np.abs(self.A).max(initial=0.0))
        if self._triangular[0] is self.A or self._has_no_integrator():
            return min(_POLE_ROUNDING * size, _SLOWEST_LAG)
        nearest = self.poles[np.argsort(np.abs(self.poles))] / size
        # Rounding scatters k integrators around 0 like the k-th roots of the precision, but the
        # polynomial with those roots stays close to s^k.
        for k in range(min(len(nearest), _MOST_INTEGRATORS), 1, -1):
            if np.abs(np.poly(nearest[:k])[1:]).max() < _COEFFICIENT_ROUNDING:
                return max(2 * abs(nearest[k - 1]), _POLE_ROUNDING) * size
        return _POLE_ROUNDING * size

    def _has_no_integrator(self) -> bool:
        """Whether no pole is near 0, and rounding each entry of A could not put one there.

        A is that far from singular if the spectral radius of |A⁻¹| |A| is small, however stiff A
        is. That is the Bauer-Skeel condition number.
        """
        if np.abs(self.poles).min() <= _SLOWEST_LAG:
            return False
        try:
            magnification = np.abs(np.linalg.inv(self.A)) @ np.abs(self.A)
            return bool(np.abs(np.linalg.eigvals(magnification)).max() < _WELL_CONDITIONED)
        except np.linalg.LinAlgError:
            return False

    def _radius_around_one(self) -> float:
        """Fast sampling brings every pole near z = 1, so nearness alone shows no integrator."""
        if self._triangular[0] is self.A:
            return _ROUNDING_OF_ONE
        strengths = linalg.svdvals(self.drift)
        nullity = np.sum(strengths <= _SINGULAR * strengths[0] + _ROUNDING_OF_ONE)
        if not nullity:
            return _ROUNDING_OF_ONE
        furthest = np.sort(np.abs(self.poles - 1))[nullity - 1]
        return max(2 * furthest, _AT_ONE * strengths[0], _ROUNDING_OF_ONE)

    @property
    def drift(self) -> np.ndarray:
        """From the states to their rates, or to their changes in a sample."""
        return self.A - np.eye(self.order) if self.is_discrete else self.A

    def in_s_plane(self, roots: np.ndarray) -> np.ndarray:
        """Poles or zeros as s = log(z) / dt. Those at z = 0 have no image."""
        if not self.is_discrete:
            return roots
        return np.log(roots[np.abs(roots) > _AT_ZERO]) / (self.dt or 1.0)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The transfer matrix at values of s or z: shape (points, outputs, inputs)."""
        T, B, C = self._triangular
        is_diagonal = T is self.A
        outputs, inputs = self.D.shape
        # Solve (sI - T) x = B by back substitution, for all points at once.
        states = np.empty((self.order, inputs, len(points)), dtype=complex)
        flat = states.reshape(self.order, inputs * len(points))
        for i in reversed(range(self.order)):
            driven = B[i, :, None]
            if not is_diagonal and i + 1 < self.order:
                driven = driven + (T[i, i + 1 :] @ flat[i + 1 :]).reshape(inputs, -1)
            states[i] = driven / (points - T[i, i])
        values = (C @ flat).reshape(outputs, inputs, -1) + self.D[:, :, None]
        if self.E is not None:
            values += self.E[:, :, None] * points
        return values.transpose(2, 0, 1)

    def step_response(self, t: np.ndarray) -> np.ndarray:
        """The first output after a step in the first input: exact if t is evenly spaced from 0."""
        end = max(t[-1], 0.0)
        # With the constant input as one more state, a time step is a product with one matrix.
        transition = np.zeros((self.order + 1, self.order + 1))
        transition[:-1] = np.column_stack([self.A, self.B[:, 0]])
        if self.is_discrete:
            dt = self.dt or 1.0
            transition[-1, -1] = 1.0
        else:
            dt = max(np.median(np.diff(t)) / _OVERSAMPLING, end / _MOST_POINTS) or end / len(t)
            transition = linalg.expm(transition * dt)
        # Squaring the matrix doubles the length of the record.
        states = np.eye(self.order + 1)[:, -1:]
        while (states.shape[1] - 1) * dt < end:
            states = np.hstack([states, transition @ states])
            transition = transition @ transition
        y = np.append(self.C[0], self.D[0, 0]) @ states
        return np.interp(t, np.arange(len(y)) * dt, y, left=0.0)

    def balanced(self) -> System:
        """The same system with its states scaled to like sizes."""
        if self.order < 2:
            return self
        A, (scale, _) = linalg.matrix_balance(self.A, permute=False, separate=True)
        return replace(self, A=A, B=self.B / scale[:, None], C=self.C * scale)

    def connected(self) -> System:
        """Without the states that no chain of non-zero entries links to an input and an output."""
        links = self.A != 0
        driven = self.B.any(axis=1)
        seen = self.C.any(axis=0)
        for _ in range(self.order):
            driven = driven | (links @ driven)
            seen = seen | (seen @ links)
        keep = driven & seen
        return replace(self, A=self.A[keep][:, keep], B=self.B[keep], C=self.C[:, keep])

    @property
    def rounding(self) -> float:
        """How far a change of coordinates may move an entry of A."""
        return _POLE_ROUNDING * float(np.abs(self.A).max(initial=0.0))

    def to_control(self) -> Any:
        import control

        proper = control.ss(self.A, self.B, self.C, self.D, True if self.dt is None else self.dt)
        if self.E is None:
            return proper
        derivative = [[[gain, 0.0] for gain in row] for row in self.E.tolist()]
        return control.tf(proper) + control.tf(derivative, np.ones((*self.E.shape, 1)).tolist())

    def with_period(self, dt: float) -> System:
        """The system in a loop with this sample time, which it takes if it has none of its own."""
        if self.dt is not None:
            return self
        if not dt:
            raise ValueError(
                "A model is discrete with no period (dt=True), and the loop is continuous. "
                "Give the model its sample time."
            )
        return replace(self, dt=dt)


def parallel(systems: Sequence[System]) -> System:
    """The sum of systems with the same inputs and outputs."""
    order = sum(system.order for system in systems)
    A = np.zeros((order, order))
    start = 0
    for system in systems:  # SciPy's block_diag is too slow to call for every candidate.
        states = slice(start, start + system.order)
        A[states, states] = system.A
        start = states.stop
    derivatives = [system.E for system in systems if system.E is not None]
    return System(
        A,
        np.vstack([system.B for system in systems]),
        np.hstack([system.C for system in systems]),
        np.sum([system.D for system in systems], axis=0),
        systems[0].dt,
        np.sum(derivatives, axis=0) if derivatives else None,
    )


def routed(system: System, outputs: np.ndarray, inputs: np.ndarray) -> System:
    """outputs @ system @ inputs, for constant matrices."""
    E = None if system.E is None else outputs @ system.E @ inputs
    D = outputs @ system.D @ inputs
    return System(system.A, system.B @ inputs, outputs @ system.C, D, system.dt, E)


def lightly_damped(roots: np.ndarray) -> np.ndarray:
    """Those roots of the upper s-plane that make a resonance or a notch."""
    return roots[roots.imag > _RESONANT_RATIO * np.abs(roots.real)]
