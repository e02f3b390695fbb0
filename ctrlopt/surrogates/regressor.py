"""Any scikit-learn regressor as a surrogate."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from .base import Context, Surrogate

# Acquisitions divide by the standard deviation, which a regressor may give as 0.
_LEAST_STD = 1e-12


@dataclass(frozen=True)
class _Fitted:
    estimator: Any

    def mean(self, points: np.ndarray) -> np.ndarray:
        return np.ravel(self.estimator.predict(points))


class _FittedWithStd(_Fitted):
    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = self.estimator.predict(points, return_std=True)
        return np.ravel(mean), np.maximum(np.ravel(std), _LEAST_STD)


@dataclass(frozen=True)
class Regressor(Surrogate):
    """Fits a copy of `estimator` at each step, seeded from the study unless it has a seed."""

    estimator: Any

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> _Fitted:
        from sklearn.base import clone

        estimator = clone(self.estimator, safe=False)
        if hasattr(estimator, "get_params"):
            for name, value in estimator.get_params().items():
                if name.endswith("random_state") and value is None:
                    estimator.set_params(**{name: int(context.rng.integers(2**32))})
        estimator.fit(points, values)
        return _FittedWithStd(estimator) if _gives_std(estimator) else _Fitted(estimator)


def _gives_std(estimator: Any) -> bool:
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):  # It passes the keyword on to its last step.
        return _gives_std(estimator[-1])
    return "return_std" in inspect.signature(estimator.predict).parameters
