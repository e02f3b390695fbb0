"""Blocks that PID gains can describe. They start by loop shaping: many shapes, many crossovers."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.simulation.kernels import pid_peaks

from .block import Block, within
from .pid_equations import METHODS, sampling_lag
from .start import Aims, SeenPlant, Start, Values

# Crossovers run from this factor below the plant's first corner to this factor above its last,
_BELOW_CORNERS = 300
_ABOVE_CORNERS = 30
# but not past the frequency at which its dead time has taken this many radians.
_MOST_DELAY_PHASE = 3
# They stay within the band of measured data, but span this factor at least.
_LEAST_SPAN = 100
_CROSSOVERS_PER_DECADE = 8
_MOST_CROSSOVERS = 64
# A guessed filter time goes down to this share of a shape's own.
_SHORTEST_FILTER = 0.01
# Candidates are ranked on about this many plants of a family.
_MOST_RANKED_PLANTS = 12
# An excess of noise gain counts by this power beside one of Ms, which matters more.
_NOISE_WEIGHT = 0.25


class LoopShape(NamedTuple):
    """A PID in standard form, relative to a frequency ω at which the loop has a set gain."""

    omega: float
    loop_gain: float
    omega_ti: float
    omega_td: float
    omega_tf: float


class ShapedBlock(Block):
    """A subclass gives `settings_for`, `_shapes`, and `gains`, which takes arrays for settings."""

    method = "tustin"

    @abstractmethod
    def settings_for(self, gains: Gains) -> dict[str, float]:
        """Those gains under the names that this controller uses."""

    @abstractmethod
    def _shapes(self, seen: SeenPlant, crossovers: np.ndarray) -> list[LoopShape]:
        """The shapes to try, at these frequencies."""

    def _kinds_of_shape(self, seen: SeenPlant, crossovers: np.ndarray) -> list[list[LoopShape]]:
        """Groups of shapes, between which a local search may not find its way."""
        return []

    def _unusual_shapes(self, lowest: float, highest: float) -> np.ndarray:
        """Rows like those of `_shapes`, to try between these frequencies if all of those fail."""
        return np.empty((0, len(LoopShape._fields)))

    @property
    def _takes_any_shape(self) -> bool:
        """Whether the gains of each of its shapes can be used as they are."""
        return False

    # A search asks for these at every candidate, and closed forms take a fifth of a system's time.

    def feedback(self, points: np.ndarray) -> np.ndarray:
        kp, ki, kd, tf = self.terms()
        integral, derivative = self.operators(points)
        return (kp + ki * integral + kd * derivative / (1 + tf * derivative))[:, None, None]

    def terms(self) -> tuple[Any, Any, Any, Any]:
        """kp, ki, kd and tf in K = kp + ki I + kd D / (1 + tf D), with the `operators` I and D."""
        gains = self.gains
        # Each method's derivative is a backward difference with another filter time.
        shift = (sampling_lag(self.method, self.dt, self.dt) - self.dt) * (gains.tf > 0)
        return gains.kp, gains.ki, gains.kd, gains.tf + shift

    def operators(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What it has for 1 / s and for s, at values of s or z."""
        if not self.dt:
            return 1 / points, points
        return self.dt * (METHODS[self.method] + 1 / (points - 1)), (1 - 1 / points) / self.dt

    def critical_poles(self) -> list[complex]:
        return [1.0 if self.dt else 0.0] if self.gains.ki else []

    def resonances(self) -> np.ndarray:
        """Only a sampled filter's pole can ring."""
        return super().resonances() if self.dt else np.empty(0, dtype=complex)

    @property
    def ideal(self) -> bool:
        gains = self.gains
        return bool(gains.kd and not gains.tf and not self.dt)

    def values_for(self, gains: Gains) -> Values:
        """The free parameters nearest to these gains."""
        wanted = self.settings_for(gains)
        return {name: within(given_range, wanted[name]) for name, given_range in self.free.items()}

    def guessed_values(
        self, seen: SeenPlant, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The crossovers of so many of its shapes, drawn at random, and their free parameters."""
        shapes = rng.choice(np.array(self._shapes(seen, _crossovers(seen))), count)
        if self.optional_filters:
            shapes[:, -1] *= _SHORTEST_FILTER ** rng.random(count)
        rows = [self.values_for(Gains(*row)) for row in _gains_of(shapes, seen).tolist()]
        return shapes[:, 0], {name: np.array([row[name] for row in rows]) for name in self.free}

    @property
    def integrates(self) -> bool:
        """Whether it has integral action, whatever values its free parameters take."""
        return bool(self.fixed_at(dict.fromkeys(self.free, 1.0)).gains.ki)

    def detuned(self, values: Values, factor: float) -> Values:
        if not values:
            return values
        gains = self.fixed_at(values).gains
        scaled = replace(gains, kp=factor * gains.kp, ki=factor * gains.ki, kd=factor * gains.kd)
        return self.values_for(scaled)

    def start_on(self, seen: SeenPlant, aims: Aims) -> Start:
        """The strongest stable shape within the aims, or else the nearest."""
        if not self.free:
            return Start({})
        lowest, highest = range_of_crossovers(seen)
        usual = self._ranked(np.array(self._shapes(seen, _crossovers(seen))), seen, aims)
        nearest = next(usual)
        stable = next(filter(seen.close, chain([nearest], usual)), None)
        if stable is None:
            unusual = self._ranked(self._unusual_shapes(lowest, highest), seen, aims)
            stable = next(filter(seen.close, unusual), nearest)
        return Start(stable)

    def other_starts(self, family: Family, aims: Aims) -> list[Values]:
        """The strongest stable shape of each kind."""
        seen = SeenPlant.of(family, self)
        starts: list[Values] = []
        for shapes in self._kinds_of_shape(seen, _crossovers(seen)):
            ranked = self._ranked(np.array(shapes), seen, aims)
            starts += islice(filter(seen.close, ranked), 1)
        return starts

    def _ranked(self, shapes: np.ndarray, seen: SeenPlant, aims: Aims) -> Iterator[Values]:
        """By a rough look at their peaks, which cannot tell whether they are stable."""
        if not len(shapes):
            return iter(())
        wanted = _gains_of(shapes, seen)
        actual = wanted
        if not self._takes_any_shape:  # Fixed settings and ranges may move a candidate off its own.
            moved = (self.fixed_at(self.values_for(Gains(*row))).gains for row in wanted.tolist())
            actual = np.array([(gains.kp, gains.ki, gains.kd, gains.tf) for gains in moved])
        excess = np.ones(len(actual))  # All that are within the aims tie at 1.
        for curve in seen.curves[:: math.ceil(len(seen.curves) / _MOST_RANKED_PLANTS)]:
            ms, noise_gain = pid_peaks(actual, curve.omega, np.ascontiguousarray(curve.response))
            excess = np.maximum(excess, ms / aims.ms)
            excess = np.maximum(excess, (noise_gain / aims.noise_gain) ** _NOISE_WEIGHT)
        kp, ki, _, _ = actual.T
        order = np.lexsort((-np.abs(ki if ki.any() else kp), excess))
        return (self.values_for(Gains(*row)) for row in wanted[order].tolist())


def _crossovers(seen: SeenPlant) -> np.ndarray:
    lowest, highest = range_of_crossovers(seen)
    count = math.ceil(_CROSSOVERS_PER_DECADE * math.log10(highest / lowest))
    return np.geomspace(lowest, highest, min(count, _MOST_CROSSOVERS))


def range_of_crossovers(seen: SeenPlant) -> tuple[float, float]:
    """The lowest and the highest that are worth a try."""
    corners = seen.paths.plants[0].corners
    delay = seen.paths.spectra[0].delay
    highest = corners[-1] * _ABOVE_CORNERS
    if delay:
        highest = min(highest, _MOST_DELAY_PHASE / delay)
    low, high = seen.paths.spectra[0].band
    highest = min(highest, high)
    return max(min(corners[0], highest) / _BELOW_CORNERS, min(low, highest / _LEAST_SPAN)), highest


def _gains_of(shapes: np.ndarray, seen: SeenPlant) -> np.ndarray:
    """For each row, [kp, ki, kd, tf] with |C(jω) G(jω)| = loop_gain on the first plant."""
    omega, loop_gain, omega_ti, omega_td, omega_tf = shapes.T
    curve = seen.curves[0]
    log_size = np.log(np.abs(curve.response) + 1e-300)
    plant_gain = np.exp(np.interp(np.log(omega), np.log(curve.omega), log_size))
    shape_gain = np.abs(1 - 1j / omega_ti + 1j * omega_td / (1 + 1j * omega_tf))
    # It is ki that must have the stabilising sign, so a negative ti reverses kp.
    kp = seen.sign * np.sign(omega_ti) * loop_gain / plant_gain / shape_gain
    return np.column_stack([kp, kp * omega / omega_ti, kp * omega_td / omega, omega_tf / omega])
