"""Sequential parameter optimisation, as in Stork and others, on the S-Ring."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.core.checks import one_of
from ctrlopt.core.history import History
from ctrlopt.surrogates.base import Context, Surrogate
from ctrlopt.surrogates.forest import Forest
from ctrlopt.surrogates.kriging import Kriging
from ctrlopt.surrogates.process import GaussianProcess
from ctrlopt.surrogates.quadratic import Quadratic
from ctrlopt.surrogates.regressor import Regressor

from .acquisitions import AcquisitionLike, acquisition_named, check_acquisition
from .initial import LEAST_RESULTS, InitialDesign, design_size
from .maximise import Maximiser
from .memo import Memo
from .step import MOST_POINTS, SmartGrid, Step, check_sizes

_SURROGATES: dict[str, Surrogate] = {
    "kriging": GaussianProcess(Kriging()),
    "forest": Forest(),
    "quadratic": Quadratic(),
}
_AS_IN_THE_PAPER: dict[str, Surrogate] = {
    "kriging": GaussianProcess(Kriging(priors=False), free_nugget=True, lazy_refit=False),
    "forest": Forest.paper(),
    "quadratic": Quadratic(),
}

# --- Constants ---

# The design is this share of the budget, as in the paper, or else this many points for each axis.
_DESIGN_SHARE = 0.1
_DESIGN_POINTS_PER_AXIS = 5
# A huge budget usually stands for "until max_time".
_LARGEST_DESIGN = 1_000
# A short differential evolution is enough if one gradient ascent finishes it.
_POLISHED_SEARCH = Maximiser(candidates=200, generations=8, climbs=1)
_EVOLUTION_ALONE = Maximiser(candidates=200, generations=15, climbs=0)
# A distance knows nothing of the model's error, so steps take turns to trust the model more.
_DISTANCE_SIZES = (1.0, 0.3, 0.03)


@dataclass(frozen=True, kw_only=True)
class SPO(SmartGrid):
    """A Latin hypercube, then differential evolution on a surrogate.

    Args:
        surrogate: "kriging", "forest", "quadratic", a `Surrogate`, or a scikit-learn regressor.
        acquisition: As for `BO`. The paper's "mean" tends to stall next to the best point. A
            surrogate with no standard deviation gets the distance to the nearest known point.
        warp: Model the warped cost, so that a few huge costs do not flatten the rest.
        polish: Finish the search by a gradient ascent, if the surrogate has a gradient.
        initial: The size of the hypercube, counting earlier data, or its share of the budget if
            under 1. By default a tenth of the budget, at least d + 1 and at most 1,000.
        max_points: The most results that the model sees: the best, their neighbours, and others.
    """

    surrogate: Any = "kriging"
    acquisition: AcquisitionLike = "ei"
    warp: bool = True
    polish: bool = True
    initial: float | None = None
    max_points: int = 300

    def __post_init__(self) -> None:
        check_sizes(None if self._design_share() else self.initial, self.max_points)
        check_acquisition(self.acquisition)
        self._surrogate()  # Raises if there is no such surrogate.

    @classmethod
    def paper(cls, surrogate: str = "kriging", **changes: Any) -> SPO:
        """As in the paper: the predicted mean of the raw cost, from a model of every result."""
        settings: dict[str, Any] = {
            "acquisition": "mean",
            "warp": False,
            "polish": False,
            "initial": _DESIGN_SHARE,
            "max_points": MOST_POINTS,
        }
        return cls(surrogate=one_of("surrogate", surrogate, _AS_IN_THE_PAPER), **settings | changes)

    def design(self, history: History) -> InitialDesign:
        size = self._design_size(history)
        if self._is_regressor():  # It may need as many results as the user has planned for.
            return InitialDesign("latin", size, results=max(size, LEAST_RESULTS))
        return InitialDesign("latin", size)

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        if self._is_regressor() and not history.spent and not len(history.costs):
            self._try_regressor(history, rng)
        return super().propose(history, memo, rng)

    def step(self, history: History) -> Step:
        return Step(
            surrogate=self._surrogate(),
            acquisition=acquisition_named(self.acquisition),
            search=_POLISHED_SEARCH if self.polish else _EVOLUTION_ALONE,
            warp=self.warp,
            distance_size=_DISTANCE_SIZES[history.number % len(_DISTANCE_SIZES)],
            max_points=int(self.max_points),
        )

    def _design_share(self) -> float | None:
        """`initial`, if it is a share of the budget."""
        return self.initial if isinstance(self.initial, float) and 0 < self.initial < 1 else None

    def _design_size(self, history: History) -> int:
        if share := self._design_share():
            return _size_of_share(history, share)
        if self.initial is not None:
            return int(self.initial)
        enough_for_a_plane = design_size(history, history.dimension + 1)
        return max(_size_of_share(history, _DESIGN_SHARE), enough_for_a_plane)

    def _try_regressor(self, history: History, rng: np.random.Generator) -> None:
        """Fit dummy data, so that a regressor that cannot work fails before any evaluation."""
        points = rng.random((self.design(history).results, history.dimension))
        model = self._surrogate().fit(points, (points**2).sum(axis=1), Context(rng))
        model.mean(points)

    def _is_regressor(self) -> bool:
        return isinstance(self._surrogate(), Regressor)

    def _surrogate(self) -> Surrogate:
        given = self.surrogate
        if isinstance(given, type):
            raise TypeError(f"surrogate must be an object, not a class: write {given.__name__}().")
        if isinstance(given, Surrogate):
            return given
        if hasattr(given, "fit") and hasattr(given, "predict"):
            return Regressor(given)
        return one_of("surrogate", given, _SURROGATES)


def _size_of_share(history: History, share: float) -> int:
    if history.budget is None:
        size = _DESIGN_POINTS_PER_AXIS * history.dimension
    else:
        size = int(share * history.budget)
    return max(min(size, _LARGEST_DESIGN), 1)
