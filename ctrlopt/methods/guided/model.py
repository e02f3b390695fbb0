"""The cheap model as the user gave it, and its optimum."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.outcome import Outcome
from ctrlopt.methods.free_search import FreeSearch, within_limits

# Takes a point (d,) of the cube. Gives the model's outcome there, or None where it fails.
Model = Callable[[np.ndarray], Outcome | None]

# Signals are remembered up to this many samples in all, which take 160 MB.
_MOST_SAMPLES = 20_000_000


class RememberedModel:
    """A `Model` that calls the user's once a point, so that even a random one is consistent."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._outcomes: dict[bytes, Outcome | None] = {}
        self._samples = 0

    def __call__(self, point: np.ndarray) -> Outcome | None:
        key = point.tobytes()
        if key not in self._outcomes:
            self._outcomes[key] = self._model(point)
            self._samples += _length(self._outcomes[key])
            while self._samples > _MOST_SAMPLES:
                oldest = next(iter(self._outcomes))
                self._samples -= _length(self._outcomes.pop(oldest))
        return self._outcomes[key]


def model_optimum(model: Model, history: History) -> np.ndarray:
    """The best valid point (d,) under the model's own constraints and the known limits."""
    names: set[str] = set()

    def values(point: np.ndarray) -> np.ndarray | None:
        outcome = model(point)
        if outcome is None:
            return None
        constraints = outcome.named_constraints
        # A run that diverges may return a penalty without its constraints. That counts as failure.
        names.update(constraints)
        if names - constraints.keys():
            return None
        return np.array([outcome.total, *(constraints[name] for name in sorted(names))])

    search = FreeSearch(within_limits(values, history.limits), history.space)
    return search.global_minimum(np.random.default_rng(history.seed))


def _length(outcome: Outcome | None) -> int:
    return 0 if outcome is None or outcome.signal is None else len(outcome.signal)
