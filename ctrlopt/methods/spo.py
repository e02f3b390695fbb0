"""Sequential parameter optimisation, as in Stork, Zaefferer, Fischbach, Rehbach, Bartz-Beielstein."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..history import History
from ..surrogates.base import Surrogate
from ..surrogates.forest import Forest
from ..surrogates.kriging import Kriging
from ..surrogates.process import GaussianProcess
from ..surrogates.quadratic import Quadratic
from ..surrogates.regressor import Regressor
from .acquisitions import AcquisitionLike, acquisition_named
from .design import Design, first_points
from .options import one_of, whole_number
from .search import Search
from .step import SmartGrid, Step

_SURROGATES: dict[str, Surrogate] = {
    "kriging": GaussianProcess(Kriging()),
    "forest": Forest(),
    "quadratic": Quadratic(),
}
_AS_IN_THE_PAPER: dict[str, Surrogate] = {
    "kriging": GaussianProcess(Kriging(priors=False)),
    "forest": Forest.paper(),
    "quadratic": Quadratic(),
}
_SEARCH = Search(candidates=200, generations=8, climbs=1)


@dataclass(frozen=True, kw_only=True)
class SPO(SmartGrid):
    """A Latin hypercube, then differential evolution on a surrogate.

    Args:
        surrogate: "kriging", "forest", "quadratic", a `Surrogate`, or a scikit-learn regressor.
        acquisition: As for `BO`. By default "ei" for Kriging, and otherwise "mean". A surrogate
            with no spread of its own gets the distance to the nearest known point.
        warp: Model the warped cost, so that a few huge costs do not flatten the rest.
        initial: The size of the hypercube, counting earlier data. By default a tenth of the
            budget, and at least d + 1.
        max_points: The most results that the model sees: the best, their neighbours, and others.
    """

    surrogate: Any = "kriging"
    acquisition: AcquisitionLike | None = None
    warp: bool = True
    initial: int | None = None
    max_points: int = 300

    def __post_init__(self) -> None:
        if self.initial is not None:
            whole_number("initial", self.initial, least=1)
        whole_number("max_points", self.max_points, least=10)
        self._surrogate(), acquisition_named(self.acquisition or "mean")

    @classmethod
    def paper(cls, surrogate: str = "kriging", **changes: Any) -> SPO:
        """As in the paper: the predicted mean of the raw cost, from a model of every result."""
        settings: dict[str, Any] = {"acquisition": "mean", "warp": False, "max_points": 10_000}
        return cls(surrogate=one_of("surrogate", surrogate, _AS_IN_THE_PAPER), **settings | changes)

    def design(self, history: History) -> Design:
        tenth = 5 * history.dimension if history.budget is None else history.budget // 10
        least = first_points(history, history.dimension + 1)
        return Design("latin", self.initial or max(tenth, least))

    def step(self, history: History) -> Step:
        surrogate = self._surrogate()
        default = "ei" if isinstance(surrogate, GaussianProcess) else "mean"
        return Step(
            surrogate=surrogate,
            acquisition=acquisition_named(self.acquisition or default),
            search=_SEARCH,
            warp=self.warp,
            max_points=int(self.max_points),
        )

    def _surrogate(self) -> Surrogate:
        given = self.surrogate
        if isinstance(given, type):
            raise TypeError(f"surrogate must be an object, not a class: write {given.__name__}().")
        if isinstance(given, Surrogate):
            return given
        if hasattr(given, "fit") and hasattr(given, "predict"):
            return Regressor(given)
        return one_of("surrogate", given, _SURROGATES)
