"""The surrogate as a response surface: its profiles and grids in the user's units."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.analysis.axes import drawable
from ctrlopt.core.parameters import Choice
from ctrlopt.core.space import Space

from .cross_validation import CrossValidation
from .evaluations import Evaluations
from .survey import RegionSurvey
from .transform import CostTransform

# Values of a parameter at which the surrogate is evaluated: enough for a smooth picture.
_PROFILE_POINTS = 120
_GRID_POINTS = 60
# Ground is unexplored where the GP's standard deviation exceeds this share of that of the
# response over the region.
_UNEXPLORED_STD = 0.5


class CostProfile(NamedTuple):
    """The cost along one parameter, ± one standard error. Shapes (q,), and NaN where masked."""

    codes: np.ndarray
    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray


class CostGrid(NamedTuple):
    """The cost over two parameters, NaN where masked. All have the shape of `numpy.meshgrid`."""

    x_codes: np.ndarray
    y_codes: np.ndarray
    costs: np.ndarray
    fails: np.ndarray


@dataclass(frozen=True)
class ResponseSurface:
    """The surrogate that gives the ranking. Parameters that are not varied keep their best values.

    It spans the region, and is masked where trials fail, are not allowed or are too far away.

    Attributes:
        surrogate: Its name.
        of: What it models: "cost", or a constraint.
        scope: As `Importance.scope`.
    """

    data: Evaluations
    survey: RegionSurvey
    fit: CrossValidation
    surrogate: str
    of: str
    scope: str

    @property
    def space(self) -> Space:
        return self.data.space

    @property
    def transform(self) -> CostTransform:
        return self.survey.transform

    def best_code(self, name: str) -> float:
        """This parameter's code at the best point."""
        codes = self.space.from_unit(self.data.centre[None])[0]
        return float(codes[self.space.names.index(name)])

    def profile(self, name: str) -> CostProfile:
        """Along one parameter, with the GP's standard deviation."""
        codes = self._codes_across(name, _PROFILE_POINTS)
        mean, std, _ = self._masked(self._points_with({name: codes}))
        return CostProfile(codes, *map(self._costs, (mean - std, mean, mean + std)))

    def grid(self, x: str, y: str) -> CostGrid:
        """Over two parameters."""
        x_codes, y_codes = np.meshgrid(
            self._codes_across(x, _GRID_POINTS),
            self._codes_across(y, _GRID_POINTS),
        )
        points = self._points_with({x: x_codes.ravel(), y: y_codes.ravel()})
        mean, _, fails = self._masked(points)
        shape = x_codes.shape
        return CostGrid(x_codes, y_codes, self._costs(mean).reshape(shape), fails.reshape(shape))

    def _masked(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The transformed cost (NaN if masked), its standard deviation, and where trials fail."""
        low, _, high = self.transform.forward(self.survey.model.band(points))
        std = (high - low) / 2
        fails = self.data.fails(points)
        is_explored = std <= _UNEXPLORED_STD * self.survey.response_std
        is_shown = is_explored & ~fails & self.data.allows(points)
        return np.where(is_shown, self.fit.model.mean(points), np.nan), std, fails

    def _costs(self, values: np.ndarray) -> np.ndarray:
        """The surrogate's values in the user's units."""
        return drawable(self.transform.inverse(values))

    def _points_with(self, codes: dict[str, np.ndarray]) -> np.ndarray:
        """Shape (q, d): the best point, with these codes (q,) for the parameters named."""
        count = max(len(column) for column in codes.values())
        points = np.tile(self.data.centre, (count, 1))
        for name, column in codes.items():
            points[:, self.space.axes[name]] = self.space.parameters[name].to_unit(column)
        return points

    def _codes_across(self, name: str, count: int) -> np.ndarray:
        """Every option of a choice, or at most `count` values spread over the region."""
        kind = self.survey.region.space.parameters[name]
        if isinstance(kind, Choice) or kind.levels <= count:
            return kind.grid()
        return np.unique(kind.from_unit(np.linspace(0, 1, count)[:, None]))
