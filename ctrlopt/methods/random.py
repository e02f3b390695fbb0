"""Random search: the baseline that every method should beat."""

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.surrogates.base import Context

from .allowed import moved_inside
from .base import Method
from .memo import Memo
from .models.feasibility import fit_feasibility

# Enough draws that some are feasible even if only 1 % of the space is.
_DRAWS = 500


@dataclass(frozen=True, kw_only=True)
class Random(Method):
    """Independent uniform points, from where models of the constraints and failures allow.

    Args:
        pure: Draw from the whole space, even if there are constraints or failures.
    """

    pure: bool = False

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        point = _allowed_draw(history, rng)
        if self.pure or len(history.costs) <= history.dimension:
            return point
        feasibility = fit_feasibility(history, Context.of(history, memo, rng))
        if feasibility is None:
            return point
        draws = history.space.snap(rng.random((_DRAWS, history.dimension)))
        # The Gumbel-max trick: a draw comes first in proportion to its chance of being feasible.
        keys = feasibility.log_probability(draws) + rng.gumbel(size=_DRAWS)
        ranked = draws[np.argsort(-keys)]
        return next(filter(history.allows if history.noisy else history.is_open, ranked), point)


def _allowed_draw(history: History, rng: np.random.Generator) -> np.ndarray:
    """Uniform within the known limits, unless they leave too little of the cube to hit."""
    for _ in range(_DRAWS):
        point = rng.random(history.dimension)
        if history.allows(point):
            return point
    return moved_inside(history, point, rng)
