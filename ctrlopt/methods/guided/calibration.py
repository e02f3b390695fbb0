"""The shift and the gains that bring the model nearest to the results.

Each quantity is taken to be gain · model(x + shift) plus a discrepancy, with one shift for all:
the input mapping of space mapping. Gauss-Newton finds the most probable shift and gains. Each of
its steps is a `Discrepancy` whose modes are the model's derivatives by them, so an error that
no shift can explain pulls less at the shift.
"""

from __future__ import annotations

import numpy as np

from ctrlopt.methods.free_search import DIFFERENCE_STEP
from ctrlopt.methods.models.discrepancy import Discrepancy, Prediction

from . import constants
from .comparison import ModelComparison

# Keeps a gain finite and above 0, however wild a step is.
_LARGEST_LOG_GAIN = 50.0


class Calibration:
    """One fit, from a first guess at the shift (d,).

    Its parameters have a standard normal prior. They are the shift along each real axis, and then
    each quantity's log gain, all in units of their standard deviations.

    Attributes:
        log_posterior: Of the parameters. It is minus infinity if the model fails at this shift.
        log_evidence: After `fit`, that of the results, by Laplace's approximation.
    """

    def __init__(self, comparison: ModelComparison, shift: np.ndarray) -> None:
        self.comparison = comparison
        self._quantities = comparison.quantities
        self._is_real = ~comparison.history.space.discrete
        gains = np.zeros(len(self._quantities))
        self._parameters = np.append(shift[self._is_real] / constants.SHIFT_STD, gains)
        self.log_posterior = -np.inf
        self.log_evidence = -np.inf
        values = comparison.read(comparison.points + self.shift)
        if values is not None:
            pairs = zip(self._quantities, values, strict=True)
            self._first_units = np.array([quantity.first_unit(each) for quantity, each in pairs])
            self.log_posterior = self._log_posterior(self._parameters)

    @property
    def shift(self) -> np.ndarray:
        return self._shift(self._parameters)

    @property
    def model_units(self) -> np.ndarray:
        """The model's counterpart of each quantity's unit."""
        return self._model_units(self._parameters)

    def says(self, points: np.ndarray) -> list[np.ndarray] | None:
        """Each quantity at points (q, d), on its own scale. None if the model fails at any."""
        return self._says(points, self._parameters)

    def discrepancies(self) -> list[Discrepancy]:
        """What is left of each quantity's error."""
        return self._discrepancies(self._parameters)

    def fit(self) -> None:
        for _ in range(constants.ITERATIONS):
            before = self.log_posterior
            self._move_towards(self._linear_optimum())
            if self.log_posterior - before < constants.CONVERGED:
                return

    def _linear_optimum(self) -> np.ndarray:
        """The best parameters if the model were linear in them. It updates the evidence.

        Each quantity in turn narrows their distribution, which is mean + root · standard normal.
        """
        mean = np.zeros(len(self._parameters))
        root = np.eye(len(mean))
        self.log_evidence = 0.0
        for quantity, linear in zip(self._quantities, self._linearised(), strict=True):
            at_mean = linear.values + linear.modes @ (mean - self._parameters)
            posterior = quantity.discrepancy(Prediction(at_mean, linear.modes @ root))
            mean = mean + root @ posterior.weights
            variances, directions = np.linalg.eigh(posterior.covariance)
            root = root @ directions * np.sqrt(variances.clip(0))
            self.log_evidence += posterior.log_evidence
        return mean

    def _linearised(self) -> list[Prediction]:
        """Each quantity at the results, with its derivatives by the parameters as modes."""
        points = self.comparison.points
        here = self.says(points)
        assert here is not None
        step = DIFFERENCE_STEP / constants.SHIFT_STD
        moves = step * np.eye(len(self._parameters))
        moved = [self._says(points, self._parameters + move) or here for move in moves]
        return [
            Prediction(values, np.stack([(each[i] - values) / step for each in moved], axis=-1))
            for i, values in enumerate(here)
        ]

    def _move_towards(self, target: np.ndarray) -> None:
        for share in constants.STEP_SHARES:
            parameters = self._parameters + share * (target - self._parameters)
            log_posterior = self._log_posterior(parameters)
            if log_posterior > self.log_posterior:
                self._parameters = parameters
                self.log_posterior = log_posterior
                return

    def _log_posterior(self, parameters: np.ndarray) -> float:
        discrepancies = self._discrepancies(parameters)
        if not discrepancies:
            return -np.inf
        return sum(each.log_evidence for each in discrepancies) - float(parameters @ parameters) / 2

    def _discrepancies(self, parameters: np.ndarray) -> list[Discrepancy]:
        """Empty if the model fails."""
        says = self._says(self.comparison.points, parameters) or []
        pairs = zip(self._quantities, says, strict=False)
        return [quantity.discrepancy(Prediction.of(values)) for quantity, values in pairs]

    def _says(self, points: np.ndarray, parameters: np.ndarray) -> list[np.ndarray] | None:
        with_centre = np.vstack([self.comparison.points[0], points])
        readings = self.comparison.read(with_centre + self._shift(parameters))
        if readings is None:
            return None
        triples = zip(self._quantities, readings, self._model_units(parameters), strict=True)
        return [quantity.scaled(values[1:], values[0], unit) for quantity, values, unit in triples]

    def _shift(self, parameters: np.ndarray) -> np.ndarray:
        shift = np.zeros(len(self._is_real))
        shift[self._is_real] = constants.SHIFT_STD * parameters[: -len(self._quantities)]
        return shift

    def _model_units(self, parameters: np.ndarray) -> np.ndarray:
        log_gains = constants.LOG_GAIN_STD * parameters[-len(self._quantities) :]
        return self._first_units / np.exp(log_gains.clip(-_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))
