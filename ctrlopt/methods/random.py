"""Random search: the baseline that every method should beat."""

from dataclasses import dataclass

import numpy as np

from ..history import History
from .base import Memo, Method


@dataclass(frozen=True)
class Random(Method):
    """Independent uniform points."""

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        return rng.random(history.dimension)
