"""The plants that a log leaves plausible, and the conditions under which it was taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import ArrayLike

from ctrlopt.core.formatting import significant

_INTERVAL = (0.025, 0.975)
# A loop with a phase margin of 60° crosses over about where the plant lags by this much.
_CROSSOVER_PHASE = -120.0
_CROSSOVER_DECADES = 6
_CROSSOVER_GRID = 241
# The coefficients of the numerator, by the length of a plant's row: without and with a dipole.
_NUMERATOR_LENGTHS = {7: 2, 11: 4}
_DIGITS = 5
# A nominal model keeps more digits than any log supports, and few enough for a spec file.
_NOMINAL_DIGITS = 6
# Partial fractions need distinct poles, so each is moved by a multiple of this share of itself.
_POLE_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Equally likely plants, num(s) exp(-delay s) / den(s), in seconds and in random order.

    Attributes:
        num, den: Shapes (plants, 2) and (plants, 4), highest power first, with leading zeros. Each
            has two more columns if some plants have a `dipole`.
        delay: Shape (plants,).
    """

    num: np.ndarray
    den: np.ndarray
    delay: np.ndarray

    def __len__(self) -> int:
        return len(self.delay)

    def plant(self, index: int) -> tuple[list[float], list[float], float]:
        """The numerator, the denominator and the delay of one plant."""
        num, den = (np.trim_zeros(part[index], "f").tolist() for part in (self.num, self.den))
        return num, den, float(self.delay[index])

    def times(self, factors: np.ndarray) -> "Ensemble":
        """With each plant's gain times its own factor."""
        return replace(self, num=self.num * factors[:, None])

    @property
    def gains(self) -> np.ndarray:
        """G(0) of each plant, or -G(0) if it is unstable. An integrator's is infinite."""
        with np.errstate(divide="ignore"):
            return self.num[:, -1] / np.abs(self.den[:, -1])

    def response(self, omega: ArrayLike) -> np.ndarray:
        """G(jω) of each plant, shape (plants, frequencies). ω is in rad/s."""
        s = 1j * np.atleast_1d(omega)
        return _at(self.num, s) / _at(self.den, s) * np.exp(-self.delay[:, None] * s)

    @cached_property
    def partial_fractions(self) -> tuple[np.ndarray, np.ndarray]:
        """p and r in Σ r / (s - p), each with a row a plant. A pole that is lacking has r = 0."""
        poles = np.full((len(self), self.den.shape[1] - 1), -1 + 0j)
        residues = np.zeros_like(poles)
        orders = _degrees(self.den)
        for order in np.unique(orders):
            rows = orders == order
            num = self.num[rows]
            den = self.den[rows, -order - 1 :]
            roots = _roots(den) * (1 + _POLE_NUDGE * np.arange(order))
            gaps = roots[:, :, None] - roots[:, None] + np.eye(order)
            numerators = polyval(roots, num.T[::-1, :, None], tensor=False)
            poles[rows, :order] = roots
            residues[rows, :order] = numerators / (den[:, :1] * gaps.prod(axis=2))
        return poles, residues

    def phase(self, omega: ArrayLike) -> np.ndarray:
        """Unwrapped and in degrees, shape (plants, frequencies). The usual gain counts as positive.

        It starts at 0 for a lag, at -90 for an integrator, and at -180 for an unstable plant.
        """
        omega = np.atleast_1d(omega)
        zeros, poles = self._zeros_and_poles
        turn = _turn(zeros, omega) - _turn(poles, omega) - self.delay[:, None] * omega
        is_reversed = np.sign(self.num[:, -1]) != np.copysign(1, np.median(self.num[:, -1]))
        start = 180 * is_reversed - 90 * (1 - np.sign(self.den[:, -1]))
        return start[:, None] + np.degrees(turn)

    @cached_property
    def _zeros_and_poles(self) -> tuple[np.ndarray, np.ndarray]:
        """Their reciprocals, which are 0 for an integrator and for a root that is lacking."""
        is_integrator = self.den[:, -1:] == 0
        den = np.where(is_integrator, np.roll(self.den, 1, axis=1), self.den)
        return _roots(self.num[:, ::-1]), _roots(den[:, ::-1])

    def magnitude_interval(self, omega: ArrayLike) -> np.ndarray:
        """The 95 % interval of |G(jω)|, shape (2, frequencies)."""
        return interval(np.abs(self.response(omega)))

    def phase_interval(self, omega: ArrayLike) -> np.ndarray:
        """The 95 % interval of `phase`, shape (2, frequencies)."""
        return interval(self.phase(omega))

    def crossover(self, period: float) -> float:
        """The frequency in rad/s near which a safe loop with this sample period crosses over."""
        omega = math.pi / period * np.logspace(-_CROSSOVER_DECADES, 0, _CROSSOVER_GRID)
        phase = self.phase_interval(omega)[0] - np.degrees(omega * period / 2)
        return float(omega[phase >= min(_CROSSOVER_PHASE, phase.max())][-1])

    def to_data(self) -> list[list[float]]:
        """A row for each plant: its delay, its numerator and its denominator."""
        rows = np.column_stack([self.delay, self.num, self.den])
        return [[significant(value, _DIGITS) for value in row] for row in rows]

    @classmethod
    def from_data(cls, rows: Sequence[Sequence[float]]) -> "Ensemble":
        """The inverse of `to_data`."""
        lengths = {len(row) for row in rows}
        if len(lengths) != 1 or not lengths <= _NUMERATOR_LENGTHS.keys():
            raise ValueError(
                "Each plausible plant must be seven numbers: its delay, two coefficients of its "
                "numerator and four of its denominator. Or all have eleven, with four and six."
            )
        table = np.array(rows, dtype=float)
        num, den = np.hsplit(table[:, 1:], [_NUMERATOR_LENGTHS[table.shape[1]]])
        ensemble = cls(num, den, delay=table[:, 0])
        is_valid = np.isfinite(table).all(axis=1) & (ensemble.delay >= 0)
        is_valid &= (ensemble.num[:, -1] != 0) & ensemble.den[:, -2:].any(axis=1)
        is_valid &= _degrees(ensemble.num) < _degrees(ensemble.den)
        if not is_valid.all():
            raise ValueError(
                f"Plausible plant {is_valid.argmin()} must have finite numbers, a gain, more poles "
                "than zeros, at most one integrator, and no negative delay."
            )
        return ensemble


@dataclass(frozen=True, kw_only=True, eq=False)
class PlantKnowledge:
    """All that a design needs from an identification, without the samples.

    Attributes:
        num, den, delay: The nominal model, with the highest power first.
        period: The sample period in seconds.
        noise: The standard deviation of the sensor's noise, its rounding included.
        resolution: The sensor's step, or 0 if none shows.
        u0, y0: The input and the output at rest.
        input_range: The lowest and the highest input in the logs.
    """

    num: list[float]
    den: list[float]
    delay: float
    ensemble: Ensemble
    period: float
    noise: float
    resolution: float
    u0: float
    y0: float
    input_range: tuple[float, float]
    closed_loop: bool


def rounded_for_file(value: float) -> float:
    """A figure of the nominal model, such that a spec file gives the same design as the fit."""
    return significant(value, _NOMINAL_DIGITS)


def interval(draws: np.ndarray) -> np.ndarray:
    """The central 95 % of draws along the first axis, which may be infinite."""
    low = np.quantile(draws, _INTERVAL[0], axis=0, method="lower")
    high = np.quantile(draws, _INTERVAL[1], axis=0, method="higher")
    return np.array([low, high])


def _degrees(polynomials: np.ndarray) -> np.ndarray:
    return polynomials.shape[1] - 1 - (polynomials != 0).argmax(axis=1)


def _roots(polynomials: np.ndarray) -> np.ndarray:
    """The eigenvalues of each row's companion matrix. An integrator's is exactly 0."""
    count, width = polynomials.shape
    companions = np.tile(np.eye(width - 1, k=-1), (count, 1, 1))
    companions[:, 0] = -polynomials[:, 1:] / polynomials[:, :1]
    return np.linalg.eigvals(companions)


def _turn(reciprocals: np.ndarray, omega: np.ndarray) -> np.ndarray:
    """The phase of Π (1 - s / root) in radians. No factor turns by more than half a circle."""
    return np.angle(1 - 1j * reciprocals[:, :, None] * omega).sum(axis=1)


def _at(coefficients: np.ndarray, s: np.ndarray) -> np.ndarray:
    return coefficients @ np.vander(s, coefficients.shape[1]).T
