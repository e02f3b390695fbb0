"""A random forest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .base import Context, Surrogate


@dataclass(frozen=True)
class ForestModel:
    """Regression trees, each fitted to a bootstrap sample.

    Attributes:
        draws: Shape (trees, n): how often each tree's sample holds each row.
    """

    trees: list[Any]
    draws: np.ndarray

    def each(self, points: np.ndarray) -> np.ndarray:
        """Shape (trees, q): every tree's prediction."""
        points = np.ascontiguousarray(points, dtype=np.float32)
        return np.array([tree.tree_.predict(points).ravel() for tree in self.trees])

    def mean(self, points: np.ndarray) -> np.ndarray:
        return self.each(points).mean(axis=0)


@dataclass(frozen=True)
class Forest(Surrogate):
    """Breiman's forest, of scikit-learn's trees.

    `RandomForestRegressor` spends far longer on checking and dispatching a small prediction than
    on making it, and a search makes thousands. So the trees are bagged here.

    Args:
        features: The share of the inputs that each split chooses from.
        smallest_split: Nodes with fewer points are leaves.
    """

    trees: int = 30
    features: float = 0.8
    smallest_split: int = 2

    @classmethod
    def paper(cls) -> Forest:
        """The defaults of R's randomForest."""
        return cls(trees=500, features=1 / 3, smallest_split=6)

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> ForestModel:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        count = len(points)
        points = np.ascontiguousarray(points, dtype=np.float32)
        draws = context.rng.multinomial(count, np.full(count, 1 / count), size=self.trees)
        state = np.random.RandomState(context.rng.integers(2**32))
        trees = []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for weights in draws.astype(float):
                tree = DecisionTreeRegressor(
                    max_features=float(self.features),
                    min_samples_split=self.smallest_split,
                    random_state=state,
                )
                trees.append(tree.fit(points, values, sample_weight=weights, check_input=False))
        return ForestModel(trees, draws)
