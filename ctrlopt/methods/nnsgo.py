"""Neural network smart grid optimisation: Algorithm 2 of Uwadukunze, Bombois, Gilson, Albisser."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.core.checks import one_of, real_number, whole_number
from ctrlopt.core.history import History
from ctrlopt.surrogates.distance import Distance
from ctrlopt.surrogates.mlp import ACTIVATIONS, MLP, SOLVERS

from .acquisitions import ConfidenceBound, PredictedMean
from .initial import InitialDesign, design_size
from .step import MOST_POINTS, SmartGrid, Step, check_sizes

# β in turn, once δ_min is scaled to the size of the cost. A distance knows nothing of the model's
# error, so steps take turns between exploring and trusting the model.
_BETA_CYCLE = (1.0, 0.2, 0.0, 0.05)


@dataclass(frozen=True, kw_only=True)
class NNSGO(SmartGrid):
    """A neural network f̂ of the cost. The next point minimises f̂ - β δ_min^α, the last f̂ alone.

    δ_min is the distance to the nearest known point.

    Args:
        hidden: The width of the hidden layer, or of each.
        activation: "relu" or "tanh".
        solver: "lbfgs", or "adam" for gradient descent with scikit-learn's defaults.
        beta: A fixed β. By default the two terms are scaled to the same size.
        alpha: The power of δ_min. Above 1, it sharpens the contrast in high dimension.
        norm: The p of the distance (Σ |Δx_i|^p)^(1/p). Below 1, it does so too.
        warm_start: Go on training the last step's network, not a new one.
        warp: Model the warped cost, so that a few huge costs do not flatten the rest.
        raw_distances: Measure distances in the parameters' own units, not in the unit cube.
        initial: The size of the first design, counting earlier data. By default 4 d + 2.
        max_points: The most results that the model sees: the best, their neighbours, and others.
    """

    hidden: int | Sequence[int] = 32
    activation: str = "tanh"
    solver: str = "lbfgs"
    beta: float | None = None
    alpha: float = 1.0
    norm: float = 2.0
    warm_start: bool = True
    warp: bool = True
    raw_distances: bool = False
    initial: int | None = None
    max_points: int = 150

    def __post_init__(self) -> None:
        MLP(self._layers())  # Raises if a width is no whole number, or too large.
        one_of("activation", self.activation, ACTIVATIONS)
        one_of("solver", self.solver, SOLVERS)
        if self.beta is not None:
            real_number("beta", self.beta, least=0)
        real_number("alpha", self.alpha, least=1)
        real_number("norm", self.norm, least=0.1)
        check_sizes(self.initial, self.max_points)

    @classmethod
    def paper(cls, **changes: Any) -> NNSGO:
        """As in the paper's controller case: 32 ReLUs, raw cost and distances, β = 1, 50 points."""
        settings: dict[str, Any] = {
            "activation": "relu",
            "solver": "adam",
            "beta": 1.0,
            "warp": False,
            "raw_distances": True,
            "initial": 50,
            "max_points": MOST_POINTS,
        }
        return cls(**settings | changes)

    def design(self, history: History) -> InitialDesign:
        size = self.initial or design_size(history, 4 * history.dimension + 2)
        return InitialDesign("uniform", size)

    def step(self, history: History) -> Step:
        is_last = history.spent + 1 == history.budget
        beta = self.beta
        if beta is None:
            beta = _BETA_CYCLE[history.number % len(_BETA_CYCLE)]
        return Step(
            surrogate=MLP(
                self._layers(), self.activation.lower(), self.warm_start, solver=self.solver.lower()
            ),
            acquisition=PredictedMean() if is_last else ConfidenceBound(beta),
            warp=self.warp,
            raw_distances=self.raw_distances,
            distance=Distance(self.norm, self.alpha),
            distance_size=1.0 if self.beta is None else None,
            max_points=int(self.max_points),
        )

    def _layers(self) -> tuple[int, ...]:
        widths = np.ravel(self.hidden).tolist() or [self.hidden]  # An empty list is refused too.
        return tuple(whole_number("hidden", width, least=1) for width in widths)
