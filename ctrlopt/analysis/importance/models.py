"""Which surrogates an importance analysis fits, and which of them gives the ranking."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.surrogates.base import Surrogate
from ctrlopt.surrogates.forest import Forest
from ctrlopt.surrogates.mlp import MLP
from ctrlopt.surrogates.regressor import Regressor

from .cross_validation import CrossValidation, second_order_of
from .kriging import KrigingRefit
from .second_order import SecondOrder
from .survey import RegionSurvey

# These are always fitted besides Kriging, since each gives a column of the table.
_STANDARD: dict[str, Surrogate] = {
    "forest": Forest(trees=40, smallest_split=3),
    "quadratic": SecondOrder(),
}
_BY_NAME = _STANDARD | {"mlp": MLP()}
# Held-out errors are uncertain, so another model replaces Kriging only if its error is under this
# share of Kriging's.
_ERROR_SHARE_TO_REPLACE_KRIGING = 0.8
# With fewer clusters of trials, even that is often chance.
_MIN_CLUSTERS_TO_COMPARE = 30


@dataclass(frozen=True)
class SurrogateChoice:
    """The surrogates to fit, by name, and the name of the one that the user asked for, if any."""

    surrogates: Mapping[str, Surrogate]
    requested: str | None

    @classmethod
    def of(cls, surrogate: Any) -> SurrogateChoice:
        """From the option `surrogate`: "auto", a name, a `Surrogate` or a regressor."""
        if isinstance(surrogate, str):
            name = surrogate.lower()
            if name == "auto":
                return cls(_STANDARD, None)
            if name == "kriging":
                return cls(_STANDARD, name)
            if name in _BY_NAME:
                return cls(_STANDARD | {name: _BY_NAME[name]}, name)
        name = type(surrogate).__name__
        if isinstance(surrogate, Surrogate):
            return cls(_STANDARD | {name: surrogate}, name)
        if hasattr(surrogate, "predict") and not isinstance(surrogate, type):
            return cls(_STANDARD | {name: Regressor(surrogate)}, name)
        raise ValueError(
            f"surrogate must be one of {['auto', 'kriging', *_BY_NAME]} or a scikit-learn "
            f"regressor; got {surrogate!r}."
        )

    def cross_validate(
        self, survey: RegionSurvey, rng: np.random.Generator, seed: int
    ) -> dict[str, CrossValidation]:
        """Every surrogate's fit to a region's trials."""
        points = survey.points
        sample = survey.sample
        values = survey.transform.forward(survey.costs)
        gps = {"kriging": survey.kriging, survey.model_name: survey.model}
        refits = {name: KrigingRefit(gp, survey.transform, len(points)) for name, gp in gps.items()}
        fits = {}
        for name, surrogate in {**refits, **self.surrogates}.items():
            # A regressor draws a seed only if it has a `random_state` that is not set. It gets a
            # generator of its own, so that this does not shift the draws of the other measures.
            own_rng = np.random.default_rng(seed) if isinstance(surrogate, Regressor) else rng
            fits[name] = CrossValidation.of(surrogate, points, values, sample, own_rng)
        if second_order_of(fits).exact:
            # Its spare trials have proven it, though a fold may have too few trials to find it.
            fits["quadratic"] = fits["quadratic"].without_refits()
        return fits

    def chosen(self, survey: RegionSurvey, fits: Mapping[str, CrossValidation]) -> str:
        """The name that the user asked for, or else that of the most accurate fit."""
        if self.requested is not None:
            return self.requested
        has_many_clusters = survey.sample.cluster_count >= _MIN_CLUSTERS_TO_COMPARE
        can_compare = has_many_clusters or second_order_of(fits).exact
        if survey.region.width < 1 or not can_compare:
            return survey.model_name  # Only its posterior vouches for the ground between trials.
        errors = {name: 1 - fit.r2 for name, fit in fits.items()}
        errors[survey.model_name] *= _ERROR_SHARE_TO_REPLACE_KRIGING
        return min(errors, key=lambda name: errors[name])
