"""The cost, the signal and a constraint, each on a scale on which the model's errors are even.

The results and the model each get a unit of their own, so the model may be on another scale.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.outcome import Outcome
from ctrlopt.methods.geometry import distance_scale, typical_size
from ctrlopt.methods.models.discrepancy import Discrepancy, ErrorPrior, Prediction

from . import constants

# Values are cut to this many units, so that sums of their squares are finite.
_LARGEST = 1e30


class Quantity(ABC):
    """What was observed of one quantity, at the points of a comparison. The centre is first.

    Attributes:
        unit: Of the results, in the user's units.
        observed: Shape (n,), or (n, k) for a signal, on the quantity's scale.
    """

    def __init__(self, history: History, rows: np.ndarray, values: np.ndarray, unit: float) -> None:
        self.unit = unit
        self.observed = self.scaled(values, values[0], unit)
        self._points = history.points[rows]
        differences = (self.observed - self.observed[0]).reshape(len(rows), -1)
        noise = constants.NOISE if history.noisy else constants.EXACT_NOISE
        self._prior = ErrorPrior(
            size=constants.ERROR_SIZE,
            length=constants.ERROR_LENGTH * distance_scale(history.dimension),
            noise=noise + constants.FAR_NOISE * (differences**2).mean(axis=1),
            size_spread=constants.SIZE_SPREAD,
            noise_spread=constants.NOISE_SPREAD,
            independent_samples=constants.INDEPENDENT_SAMPLES,
        )

    @abstractmethod
    def read(self, outcome: Outcome) -> float | np.ndarray:
        """The model's value of it, or NaN."""

    @abstractmethod
    def model_unit(self, values: np.ndarray) -> float:
        """A guess at the model's counterpart of `unit`, from its values at the points."""

    @abstractmethod
    def scaled(self, values: np.ndarray, at_centre: np.ndarray, unit: float) -> np.ndarray:
        """Values of the results or of the model, on the quantity's scale."""

    def discrepancy(self, prediction: Prediction) -> Discrepancy:
        return Discrepancy(self._points, self.observed, prediction, self._prior)

    def first_unit(self, values: np.ndarray) -> float:
        """The model's unit: that of the results, unless its values (n,) clearly say otherwise."""

        def log_evidence(unit: float) -> float:
            says = Prediction.of(self.scaled(values, values[0], unit))
            return self.discrepancy(says).log_evidence

        other = self.model_unit(values)
        if 1 / constants.OTHER_UNITS < other / self.unit < constants.OTHER_UNITS:
            return self.unit
        return max(self.unit, other, key=log_evidence)

    def log_evidence_without_model(self) -> float:
        """Of a GP alone, which must explain the whole variation."""
        nothing = Prediction.of(np.zeros_like(self.observed))
        prior = replace(self._prior, size=1.0)
        return Discrepancy(self._points, self.observed, nothing, prior).log_evidence


class CostQuantity(Quantity):
    """The cost above the centre's, compressed so that an unstable loop does not decide the fit."""

    def __init__(self, history: History, rows: np.ndarray) -> None:
        costs = history.costs[rows]
        super().__init__(history, rows, costs, variation(costs))

    def read(self, outcome: Outcome) -> float:
        return outcome.total

    def model_unit(self, values: np.ndarray) -> float:
        return variation(values)

    def scaled(self, values: np.ndarray, at_centre: np.ndarray, unit: float) -> np.ndarray:
        return np.arcsinh(_in_units(values - at_centre, unit))


class ConstraintQuantity(Quantity):
    """A constraint, compressed so that it keeps its sign. A model that lacks it says 0.

    Args:
        modelled: Shape (n,): the model's values.
        change: How much a typical shift changes the model's value at the centre.
    """

    def __init__(
        self, history: History, rows: np.ndarray, column: int, modelled: np.ndarray, change: float
    ) -> None:
        self._name = history.constraint_names[column]
        values = history.constraints[rows, column]
        factor = variation(values) / variation(modelled) if change and len(rows) > 1 else 1.0
        if 1 / constants.OTHER_UNITS < factor < constants.OTHER_UNITS:
            factor = 1.0
        self._model_unit = change or variation(values)
        super().__init__(history, rows, values, factor * self._model_unit)

    def read(self, outcome: Outcome) -> float:
        return outcome.named_constraints.get(self._name, 0.0)

    def model_unit(self, values: np.ndarray) -> float:
        return self._model_unit

    def scaled(self, values: np.ndarray, at_centre: np.ndarray, unit: float) -> np.ndarray:
        return np.arcsinh(_in_units(values, unit))


class SignalQuantity(Quantity):
    """The error signal, in units of the centre's. All rows must have one of the same length."""

    def __init__(self, history: History, rows: np.ndarray) -> None:
        signals = [np.asarray(history.signal(number)) for number in history.numbers[rows].tolist()]
        self._power = history.power
        self._length = len(signals[0])
        # Random, since evenly spaced samples would alias with interleaved channels.
        count = min(self._length, constants.MOST_SAMPLES)
        self._samples = np.random.default_rng(0).choice(self._length, count, replace=False)
        values = np.array([signal[self._samples] for signal in signals])
        super().__init__(history, rows, values, signal_size(values[0]) or 1.0)

    def read(self, outcome: Outcome) -> np.ndarray:
        signal = outcome.signal
        if signal is None or len(signal) != self._length:
            return np.full(len(self._samples), np.nan)
        return signal[self._samples]

    def model_unit(self, values: np.ndarray) -> float:
        if len(values) == 1:
            return signal_size(values[0]) or 1.0
        # The model's own signal may vanish at its optimum, so changes are compared.
        return _typical_change(values) / _typical_change(self.observed)

    def scaled(self, values: np.ndarray, at_centre: np.ndarray, unit: float) -> np.ndarray:
        return _in_units(values, unit)

    def cost(self, scaled: np.ndarray, outcome: Outcome, model_unit: float) -> float:
        """The cost of a scaled signal (k,), plus what the model's cost has beside its signal."""
        of_signal = self._length * (np.abs(scaled * self.unit) ** self._power).mean()
        rest = outcome.total - (np.abs(np.asarray(outcome.signal)) ** self._power).sum()
        return float(of_signal + rest * np.float64(self.unit / model_unit) ** self._power)


def signal_size(signal: np.ndarray) -> float:
    """The root mean square. `hypot` cannot overflow."""
    return float(np.hypot.reduce(signal, initial=0.0)) / len(signal) ** 0.5


def variation(values: np.ndarray) -> float:
    """How far the values (n,) typically lie from the first, or a lone value's size. Never 0."""
    if len(values) == 1:
        return abs(float(values[0])) or 1.0
    lower_median = (len(values) - 2) // 2
    return typical_size(np.abs(np.nan_to_num(values[1:] - values[0])), lower_median)


def _typical_change(signals: np.ndarray) -> float:
    return variation(np.array([signal_size(signal - signals[0]) for signal in signals]))


def _in_units(values: np.ndarray, unit: float) -> np.ndarray:
    return np.clip(np.nan_to_num(values / unit), -_LARGEST, _LARGEST)
