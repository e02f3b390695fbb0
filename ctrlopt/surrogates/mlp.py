"""A multilayer perceptron that goes on training from its last weights."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctrlopt.core.checks import whole_number

from .base import Context, Surrogate, centre_and_scale

# A fit from random weights gets this many times the iterations of a warm one.
_COLD_ITERATIONS = 8
# L-BFGS keeps some 25 numbers for each weight, so a network at these limits needs about 0.5 GB.
_MAX_WIDTH = 10_000
_MAX_HIDDEN_WEIGHTS = 2_000_000
# So small that the cap on iterations, and not a flat stretch of the loss, ends the training.
_TOLERANCE = 1e-9
# An input with a smaller standard deviation is constant. Scaling it would blow up its weights.
_CONSTANT_INPUT_STD = 1e-9


class Activation(NamedTuple):
    """An activation function, and its derivative as a function of its output."""

    function: Callable[[np.ndarray], np.ndarray]
    derivative: Callable[[np.ndarray], np.ndarray]


ACTIVATIONS = {
    "relu": Activation(lambda x: np.maximum(x, 0.0), np.sign),
    "tanh": Activation(np.tanh, lambda y: 1 - y * y),
}
SOLVERS = {name: name for name in ("lbfgs", "adam")}


@dataclass(frozen=True)
class MLPModel:
    """Layers that take points of the unit cube to values. The last layer is linear."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str

    def mean(self, points: np.ndarray) -> np.ndarray:
        _, output = self._forward(points)
        return output[:, 0]

    def mean_slope(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The prediction at one point (d,), and its gradient by backpropagation."""
        hidden, output = self._forward(point)
        derivative = ACTIVATIONS[self.activation].derivative
        gradient = self.weights[-1][:, 0]
        for layer in reversed(range(len(hidden))):
            gradient = self.weights[layer] @ (gradient * derivative(hidden[layer]))
        return output[0], gradient

    def rescaled(
        self, shift: np.ndarray, stretch: np.ndarray, level: float, size: float
    ) -> MLPModel:
        """The network for x -> level + size * self(shift + stretch * x)."""
        weights = list(self.weights)
        biases = list(self.biases)
        biases[0] = biases[0] + shift @ weights[0]
        weights[0] = stretch[:, None] * weights[0]
        biases[-1] = level + size * biases[-1]
        weights[-1] = size * weights[-1]
        return MLPModel(weights, biases, self.activation)

    def _forward(self, points: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The outputs of each hidden layer, and of the last layer."""
        activate = ACTIVATIONS[self.activation].function
        hidden = []
        values = points
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            values = activate(values @ weights + biases)
            hidden.append(values)
        return hidden, values @ self.weights[-1] + self.biases[-1]


@dataclass(frozen=True)
class MLP(Surrogate):
    """scikit-learn's regressor on standardised data, trained on the squared error.

    Args:
        hidden: The width of each hidden layer.
        warm_start: Start from the last fit's weights, and so need far fewer iterations.
        iterations: Of a warm fit. A fit from random weights gets eight times as many.
        decay: The weight of the L2 penalty.
        solver: "lbfgs", or "adam", which has scikit-learn's defaults in place of the last two.
    """

    hidden: tuple[int, ...] = (32,)
    activation: str = "relu"
    warm_start: bool = True
    iterations: int = 25
    decay: float = 0.01
    solver: str = "lbfgs"

    def __post_init__(self) -> None:
        widths = [whole_number("hidden", width, least=1, most=_MAX_WIDTH) for width in self.hidden]
        weights = sum(first * second for first, second in pairwise(widths))
        if weights > _MAX_HIDDEN_WEIGHTS:
            raise ValueError(
                f"hidden must be narrower: its layers are joined by {weights:,} weights, and the "
                f"limit is {_MAX_HIDDEN_WEIGHTS:,}."
            )

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> MLPModel:
        centre, scale = centre_and_scale(points, least=_CONSTANT_INPUT_STD)
        level = values.mean()
        size = values.std() or 1.0
        # The memo's network takes raw data, since the standardisation changes from fit to fit.
        start = None
        if self.warm_start and "network" in context.memo:
            last = MLPModel(**context.memo["network"])
            start = last.rescaled(centre, scale, -level / size, 1 / size)
        trained = self._train(
            (points - centre) / scale, (values - level) / size, start, context.rng
        )
        model = trained.rescaled(-centre / scale, 1 / scale, level, size)
        if self.warm_start:
            context.memo["network"] = asdict(model)
        return model

    def _train(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        start: MLPModel | None,
        rng: np.random.Generator,
    ) -> MLPModel:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPRegressor

        regressor = MLPRegressor(
            hidden_layer_sizes=self.hidden,
            activation=self.activation,
            solver=self.solver,
            warm_start=True,
            random_state=int(rng.integers(2**32)),
        )
        if self.solver == "lbfgs":
            iterations = self.iterations * (_COLD_ITERATIONS if start is None else 1)
            regressor.set_params(alpha=self.decay, tol=_TOLERANCE, max_iter=iterations)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The cap is meant to bind.
            if start is not None:
                # Only a fit can set up the regressor's layers, so it gets a trivial one first.
                iterations = regressor.max_iter
                regressor.max_iter = 1
                regressor.fit(inputs[:1], targets[:1])
                regressor.best_loss_ = np.inf  # Adam would stop for want of progress on that one.
                regressor.coefs_ = start.weights
                regressor.intercepts_ = start.biases
                regressor.max_iter = iterations
            regressor.fit(inputs, targets)
        return MLPModel(regressor.coefs_, regressor.intercepts_, self.activation)
