"""Acquisitions: how much a point promises, from a model's mean and spread. Higher is better."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import erfcx, log_ndtr

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Acquisition(ABC):
    """A function of the predicted cost, its spread, and the best cost so far.

    Attributes:
        logarithmic: The value is a logarithm, so log P(feasible) can be added as it is.
            Otherwise it is in the units of the cost.
        explores: The spread matters. If not, it is never computed.
    """

    logarithmic: ClassVar[bool] = False
    explores: ClassVar[bool] = True

    @abstractmethod
    def __call__(self, mean: Any, spread: Any, best: float) -> Any:
        """The value, for arrays or single numbers."""

    def partials(self, mean: float, spread: float, best: float) -> tuple[float, float, float]:
        """The value, and its derivatives by the mean and by the spread."""
        step = 1e-4 * spread + 1e-300
        means = mean + step * np.array([0, 1, -1, 0, 0])
        value = self(means, spread + step * np.array([0, 0, 0, 1, -1]), best)
        return value[0], (value[1] - value[2]) / (2 * step), (value[3] - value[4]) / (2 * step)


@dataclass(frozen=True)
class LogExpectedImprovement(Acquisition):
    """log E[max(best - f, 0)]. Unlike the plain form, it has a slope far from any improvement."""

    logarithmic = True

    def __call__(self, mean: Any, spread: Any, best: float) -> Any:
        z = (best - mean) / spread
        low = np.minimum(z, 6.0)
        tail = np.log(_improvement_ratio(low, _mills(low))) - 0.5 * low * low - _LOG_ROOT_TWO_PI
        return np.log(spread) + np.where(z < 6, tail, np.log(np.maximum(z, 6.0)))

    def partials(self, mean: float, spread: float, best: float) -> tuple[float, float, float]:
        z = (best - mean) / spread
        if z >= 6:  # The improvement is certain, to 1e-10.
            return math.log(best - mean), -1 / (best - mean), 0.0
        mills = _mills(z)
        ratio = float(_improvement_ratio(z, mills))
        value = math.log(spread * ratio) - 0.5 * z * z - _LOG_ROOT_TWO_PI
        return value, -mills / (ratio * spread), 1 / (ratio * spread)


@dataclass(frozen=True)
class ProbabilityOfImprovement(Acquisition):
    """log P(f < best - margin). Without a margin, the search creeps in ever smaller steps."""

    margin: float = 0.01
    logarithmic = True

    def __call__(self, mean: Any, spread: Any, best: float) -> Any:
        return log_ndtr((best - self.margin - mean) / spread)

    def partials(self, mean: float, spread: float, best: float) -> tuple[float, float, float]:
        return log_probability_below(mean, spread, best - self.margin)


@dataclass(frozen=True)
class ConfidenceBound(Acquisition):
    """β σ - μ: equation (3) of the NNSGO paper for a cost, and (7) when σ is δ_min."""

    beta: float = 2.0

    def __call__(self, mean: Any, spread: Any, best: float) -> Any:
        return self.beta * spread - mean

    def partials(self, mean: float, spread: float, best: float) -> tuple[float, float, float]:
        return self.beta * spread - mean, -1.0, self.beta


@dataclass(frozen=True)
class PredictedMean(ConfidenceBound):
    """-μ: pure exploitation."""

    beta: float = 0.0
    explores = False


@dataclass(frozen=True)
class Custom(Acquisition):
    """A user's function of arrays `mean` and `spread` and the number `best`."""

    function: Callable[[np.ndarray, np.ndarray, float], np.ndarray]

    def __call__(self, mean: Any, spread: Any, best: float) -> Any:
        return self.function(mean, spread, best)


AcquisitionLike = str | Acquisition | Callable[[np.ndarray, np.ndarray, float], np.ndarray]


def acquisition_named(given: AcquisitionLike, beta: float = 2.0) -> Acquisition:
    """The acquisition that a name or a function stands for."""
    if isinstance(given, Acquisition):
        return given
    if callable(given):
        return Custom(given)
    named = {
        "ei": LogExpectedImprovement(),
        "logei": LogExpectedImprovement(),
        "pi": ProbabilityOfImprovement(),
        "ucb": ConfidenceBound(beta),
        "mean": PredictedMean(),
    }
    if str(given).lower() not in named:
        raise ValueError(
            f"acquisition must be one of {list(named)} or a function of (mean, spread, best); "
            f"got {given!r}."
        )
    return named[given.lower()]


def check_acquisition(given: AcquisitionLike) -> None:
    """Try it out, since it would first be needed only after the design has been paid for."""
    acquisition = acquisition_named(given)
    try:
        values = acquisition(np.array([0.5, 1.0]), np.array([0.1, 0.2]), 0.0)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"acquisition must take (mean, spread, best), the first two as arrays: {error}"
        ) from error
    if np.shape(values) != (2,):
        raise ValueError(f"acquisition must give one value for each mean; got {values!r} for two.")


def log_probability_below(mean: Any, spread: Any, limit: float) -> tuple[Any, Any, Any]:
    """log P(f < limit), and its derivatives by the mean and by the spread."""
    z = (limit - mean) / spread
    by_mean = -1 / (_mills(np.minimum(z, 30.0)) * spread)
    return log_ndtr(z), by_mean, by_mean * z


def _mills(z: Any) -> Any:
    """Φ(z) / φ(z), for z up to 37."""
    return math.sqrt(math.pi / 2) * erfcx(-z / math.sqrt(2))


def _improvement_ratio(z: Any, mills: Any) -> Any:
    """(φ + z Φ) / φ. Below -1,000 the sum cancels, and its asymptote takes over."""
    inverse_square = 1 / np.maximum(z * z, 1.0)
    return np.where(z > -1e3, 1 + z * mills, inverse_square * (1 - 3 * inverse_square))
