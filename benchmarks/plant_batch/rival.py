"""A search for a better controller than ctrlopt's: random loop shapes, and then Nelder-Mead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from .frequency import FrequencyCheck, Pid
from .plants import Model
from .stepping import in_time

_SHAPES = 300
_FREQUENCIES = 700
_TIME_STEPS = 3000
_EVALUATIONS_PER_PARAMETER = 45
_FIRST_SIMPLEX = 0.3
# Scores rank any feasible loop first, then one that misses in time, then in frequency.
_MISSES_IN_TIME = 1e3
_MISSES_IN_FREQUENCY = 1e6
_UNSTABLE = _MISSES_IN_FREQUENCY + 100


@dataclass(frozen=True)
class Rival:
    """Minimises the weighted sum of the two IAEs. A point is the logarithm of kp, ti, td, tf/td."""

    model: Model
    has_derivative: bool
    limits: Mapping[str, float]
    weights: Mapping[str, float]
    horizon: float

    def cost(self, metrics: Mapping[str, float]) -> float:
        return sum(weight * metrics[name] for name, weight in self.weights.items())

    def best(self, rng: np.random.Generator, tuned: Pid) -> Pid | None:
        """From the best random shape and from the tuned gains. None if both end on a miss."""
        starts = [min(self._random_points(rng), key=self._score)]
        kp, ki, kd, tf = tuned
        if kp * self._sign > 0 and kp * ki > 0 and (kp * kd > 0 or not self.has_derivative):
            td = kd / kp or 1.0
            starts.append(np.log([abs(kp), kp / ki, td, max(tf / td, 1e-4)])[: self._size])
        best = min(map(self._nelder_mead, starts), key=lambda run: run.fun)
        return self._pid(best.x) if best.fun < _MISSES_IN_TIME else None

    @cached_property
    def _check(self) -> FrequencyCheck:
        return FrequencyCheck(self.model, _FREQUENCIES)

    @cached_property
    def _sign(self) -> float:
        return np.sign(np.polyval(self.model.num, 1 if self.model.dt else 0))

    @property
    def _size(self) -> int:
        """Without a limit on noise, a derivative needs no filter."""
        if not self.has_derivative:
            return 2
        return 4 if "NoiseGain" in self.limits else 3

    def _pid(self, point: np.ndarray) -> Pid:
        size, ti, td, filter_share = np.append(np.exp(point), [0, 0])[:4]
        kp = self._sign * size
        return Pid(kp, kp / ti, kp * td, td * filter_share)

    def _random_points(self, rng: np.random.Generator) -> np.ndarray:
        """Each has a loop gain of 1 at a random crossover, to which its times are relative."""
        crossover = np.exp(rng.uniform(np.log(1e-3), np.log(300), _SHAPES))
        if self.model.dt:
            crossover = np.minimum(crossover, 1 / self.model.dt)
        ti, td, filter_share = np.exp(rng.uniform([-4, -4, -4], [4, 3, 1], (_SHAPES, 3))).T
        lag = 1 + 1j * td * filter_share * (self._size == 4)
        shape = 1 + 1 / (1j * ti) + self.has_derivative * 1j * td / lag
        kp = 1 / abs(shape * self.model.response(crossover))
        return np.log([kp, ti / crossover, td / crossover, filter_share]).T[:, : self._size]

    def _nelder_mead(self, start: np.ndarray) -> optimize.OptimizeResult:
        options = {
            "maxfev": _EVALUATIONS_PER_PARAMETER * self._size,
            "initial_simplex": np.vstack([start, start - _FIRST_SIMPLEX * np.eye(self._size)]),
        }
        return optimize.minimize(self._score, start, method="Nelder-Mead", options=options)

    def _score(self, point: np.ndarray) -> float:
        pid = self._pid(point)
        peaks = self._check.peaks(pid)
        if peaks is None:
            return _UNSTABLE
        if miss := self._miss(peaks):
            return _MISSES_IN_FREQUENCY + miss
        metrics = in_time(self.model, pid, self.horizon, _TIME_STEPS, tries=3)
        if miss := self._miss(metrics):
            return _MISSES_IN_TIME + miss
        cost = self.cost(metrics)
        return np.log(cost) if np.isfinite(cost) else _MISSES_IN_FREQUENCY

    def _miss(self, metrics: Mapping[str, float]) -> float:
        ratios = [value / self.limits.get(name, np.inf) for name, value in metrics.items()]
        return np.log(max(1, *ratios))
