"""What a study needs of a method."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ctrlopt.core.history import History

from .estimate import Estimate
from .memo import Memo


class StudyFinished(RuntimeError):
    """There is nothing left to ask for: the budget is spent, or every point has been tried."""


class Method(ABC):
    """A way to choose trials. It holds settings only, so one object can serve many studies.

    Attributes:
        cautious: Whether it keeps near its earlier trials, because others might do harm.
        confirms: Whether the last trials of a noisy study are to repeat its recommendation.
    """

    cautious = False
    confirms = True

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        """The next point of the unit cube, shape (d,).

        It must follow from the arguments alone, so that a resumed run continues as the unbroken
        one would have. Whatever the method wants to remember, it writes into `memo`, which is
        stored with the study. The study rounds the point, and replaces it if it is a repeat.
        """

    def has_converged(self, history: History, memo: Memo) -> bool:
        """Whether the search has settled at its best point. The study has one, and is not noisy."""
        return False

    def follow(self, history: History, memo: Memo, length: float) -> None:  # noqa: B027
        """Take note that a cheap model's step of this length has given the best result."""

    def recommend(self, history: History, rng: np.random.Generator) -> Estimate:
        """The best point of a noisy study, which has at least one result inside the space."""
        # Imported late, since it loads SciPy's optimisers.
        from .models.recommendation import recommend

        return recommend(history, rng)
