"""The plants that a log leaves plausible, and the conditions under which it was taken."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.formatting import significant

_INTERVAL = (0.025, 0.975)
# A loop with a phase margin of 60° crosses over about where the plant lags by this much.
_CROSSOVER_PHASE = -120.0
_CROSSOVER_DECADES = 6
_CROSSOVER_GRID = 241
_DIGITS = 5


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Equally likely plants, num(s) exp(-delay s) / den(s), in seconds and in random order.

    Attributes:
        num, den: Shapes (plants, 2) and (plants, 4), highest power first, with leading zeros.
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

    def response(self, omega: ArrayLike) -> np.ndarray:
        """G(jω) of each plant, shape (plants, frequencies). ω is in rad/s."""
        s = 1j * np.atleast_1d(omega)
        return _at(self.num, s) / _at(self.den, s) * np.exp(-self.delay[:, None] * s)

    def phase(self, omega: ArrayLike) -> np.ndarray:
        """Unwrapped and in degrees, shape (plants, frequencies). The usual gain counts as positive.

        It starts at 0 for a lag, at -90 for an integrator, and at -180 for an unstable plant.
        """
        s = 1j * np.atleast_1d(omega)
        lead = np.angle(np.copysign(1, np.median(self.num[:, -1])) * _at(self.num, s))
        lag = np.angle(_at(self.den, s)) % (2 * math.pi)  # Three poles turn by less than a circle.
        return np.degrees(lead - lag - self.delay[:, None] * s.imag)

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
    def from_data(cls, rows: ArrayLike) -> "Ensemble":
        """The inverse of `to_data`."""
        table = np.array(rows, dtype=float)
        if table.ndim != 2 or table.shape[1] != 7 or not np.isfinite(table).all():
            raise ValueError(
                "Each plausible plant must be seven numbers: its delay, two coefficients of its "
                "numerator and four of its denominator."
            )
        return cls(num=table[:, 1:3], den=table[:, 3:], delay=table[:, 0])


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

    def to_data(self) -> dict[str, Any]:
        """Numbers, booleans and lists, as TOML and JSON hold them."""
        lists = {"ensemble": self.ensemble.to_data(), "input_range": list(self.input_range)}
        return asdict(self) | lists

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "PlantKnowledge":
        """The inverse of `to_data`."""
        ensemble = Ensemble.from_data(data["ensemble"])
        return cls(**{**data, "ensemble": ensemble, "input_range": tuple(data["input_range"])})


def interval(draws: np.ndarray) -> np.ndarray:
    """The central 95 % of draws along the first axis, which may be infinite."""
    low = np.quantile(draws, _INTERVAL[0], axis=0, method="lower")
    high = np.quantile(draws, _INTERVAL[1], axis=0, method="higher")
    return np.array([low, high])


def _at(coefficients: np.ndarray, s: np.ndarray) -> np.ndarray:
    return coefficients @ np.vander(s, coefficients.shape[1]).T
