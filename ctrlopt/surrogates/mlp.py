"""A multilayer perceptron that goes on training from its last weights."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .base import Context, Surrogate

# Each activation, and its derivative as a function of its output.
ACTIVATIONS: dict[str, tuple[Any, Any]] = {
    "relu": (lambda x: np.maximum(x, 0.0), np.sign),
    "tanh": (np.tanh, lambda y: 1 - y * y),
}


@dataclass(frozen=True)
class Network:
    """Layers that take points of the unit cube to values."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self._outputs(points)[-1][:, 0]

    def mean_slope(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        outputs, derivative = self._outputs(point), ACTIVATIONS[self.activation][1]
        gradient = self.weights[-1][:, 0]
        for weights, output in zip(self.weights[-2::-1], outputs[-2:0:-1], strict=True):
            gradient = weights @ (gradient * derivative(output))
        return outputs[-1][0], gradient

    def rescaled(self, shift: Any, stretch: Any, level: float, size: float) -> Network:
        """The network for x -> level + size * self(shift + stretch * x)."""
        weights, biases = list(self.weights), list(self.biases)
        weights[0], biases[0] = stretch[:, None] * weights[0], biases[0] + shift @ weights[0]
        weights[-1], biases[-1] = size * weights[-1], level + size * biases[-1]
        return Network(weights, biases, self.activation)

    def _outputs(self, points: np.ndarray) -> list[np.ndarray]:
        outputs, activate = [points], ACTIVATIONS[self.activation][0]
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            outputs.append(activate(outputs[-1] @ weights + biases))
        return [*outputs, outputs[-1] @ self.weights[-1] + self.biases[-1]]


@dataclass(frozen=True)
class MLP(Surrogate):
    """scikit-learn's regressor on standardised data, trained on the squared error by L-BFGS.

    Args:
        hidden: The width of each hidden layer.
        warm_start: Start from the last fit's weights, and so need far fewer iterations.
        iterations: Of a warm fit. A fit from random weights gets eight times as many.
        decay: The weight of the L2 penalty.
    """

    hidden: tuple[int, ...] = (32,)
    activation: str = "relu"
    warm_start: bool = True
    iterations: int = 25
    decay: float = 0.01

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> Network:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        centre, scale = points.mean(axis=0), points.std(axis=0)
        scale = np.where(scale > 1e-9, scale, 1.0)
        level, size = values.mean(), values.std() or 1.0
        inputs, targets = (points - centre) / scale, (values - level) / size
        warm = self.warm_start and "weights" in context.memo
        regressor = MLPRegressor(
            hidden_layer_sizes=self.hidden,
            activation=self.activation,
            solver="lbfgs",
            alpha=self.decay,
            tol=1e-9,
            warm_start=True,
            max_iter=1 if warm else 8 * self.iterations,
            random_state=int(context.rng.integers(2**32)),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The cap is meant to bind.
            if warm:
                regressor.fit(inputs[:1], targets[:1])  # Only a fit can set up its layers.
                last = Network(context.memo["weights"], context.memo["biases"], self.activation)
                last = last.rescaled(centre, scale, -level / size, 1 / size)
                regressor.coefs_, regressor.intercepts_ = last.weights, last.biases
                regressor.max_iter = self.iterations
            regressor.fit(inputs, targets)
        network = Network(regressor.coefs_, regressor.intercepts_, self.activation)
        network = network.rescaled(-centre / scale, 1 / scale, level, size)
        if self.warm_start:
            context.memo.update(weights=network.weights, biases=network.biases)
        return network
