"""The GP as a surrogate: warm starts, lazy refits and incremental Cholesky updates."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass

import numpy as np

from .base import Context, Surrogate
from .evidence import EXACT, FREE, KNEE, NOISY, Evidence
from .gp import GP
from .kernels import Kernel, Prior
from .warp import Warp

# Hyperparameters hardly move until the data have grown by this share.
_REFIT_GROWTH = 0.08
# Evaluations of the likelihood in a fit from the prior's mean, and from the last fit.
_COLD_EVALUATIONS = 30
_WARM_EVALUATIONS = 12
# The Kriging believer's points are all but exact. This nugget only keeps the matrix definite.
_BELIEVER_NUGGET = 1e-8


@dataclass
class _LastFit:
    """What the memo keeps of a GP.

    Attributes:
        hyper: The whole vector of `Evidence`, of which `params` and `nugget` are the GP's part.
        fitted_at: The number of results in the study at that fit.
        block: How many of the first points are factorised at once. Later ones are added singly.
            It is fixed here so that the rounding is the same with and without the cache.
        checksum: Of those first points.
    """

    hyper: np.ndarray
    params: np.ndarray
    nugget: float
    fitted_at: int
    block: int
    checksum: int


@dataclass(frozen=True)
class GaussianProcess(Surrogate):
    """Hyperparameters by marginal likelihood.

    Args:
        nugget: The prior of the log nugget. By default it depends on whether the study is noisy.
        free_nugget: Fit the nugget by plain maximum likelihood instead.
        lazy_refit: Refit the hyperparameters whenever the data have grown by 8 %, and not for
            every new result.
    """

    kernel: Kernel
    nugget: Prior | None = None
    free_nugget: bool = False
    lazy_refit: bool = True

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> GP:
        last = self._updated_fit(points, values, None, context)
        return self._conditioned(points, values, last, context)

    def fit_warped(
        self, points: np.ndarray, costs: np.ndarray, context: Context
    ) -> tuple[GP, Warp]:
        last = self._updated_fit(points, costs, KNEE, context)
        warp = Warp.of(costs).with_knee_times(math.exp(last.hyper[-1]))
        return self._conditioned(points, warp(costs), last, context), warp

    def _updated_fit(
        self, points: np.ndarray, values: np.ndarray, knee: Prior | None, context: Context
    ) -> _LastFit:
        """The fit in the memo, renewed if that is due."""
        last = _LastFit(**context.memo["gp"]) if "gp" in context.memo else None
        interval = _REFIT_GROWTH * len(points) if self.lazy_refit else 1
        if last is None or abs(context.count - last.fitted_at) >= interval:
            last = self._refit(points, values, knee, last, context)
        elif _checksum(points[: last.block]) != last.checksum:
            last.block = len(points)
            last.checksum = _checksum(points)
        context.memo["gp"] = vars(last)
        return last

    def _refit(
        self,
        points: np.ndarray,
        values: np.ndarray,
        knee: Prior | None,
        last: _LastFit | None,
        context: Context,
    ) -> _LastFit:
        default_nugget = NOISY if context.noisy else EXACT
        nugget = FREE if self.free_nugget else self.nugget or default_nugget
        evidence = Evidence(self.kernel, points, values, nugget=nugget, knee=knee)
        # New data can turn the last optimum into a trap that is worse than the prior's mean.
        if last is None or evidence(evidence.prior.mean)[0] < evidence(last.hyper)[0]:
            fit = evidence.fit(evaluations=_COLD_EVALUATIONS)
        else:
            fit = evidence.fit(last.hyper, evaluations=_WARM_EVALUATIONS)
        return _LastFit(
            fit.hyper, fit.gp.params, fit.nugget, context.count, len(points), _checksum(points)
        )

    def _conditioned(
        self, points: np.ndarray, values: np.ndarray, last: _LastFit, context: Context
    ) -> GP:
        """The GP of all points, extended from the cached one where that holds the first of them."""
        key = (last.block, last.params.tobytes(), last.nugget)
        cached_key, gp = context.cache.get("gp", (None, None))
        if cached_key != key or not np.array_equal(gp.points, points[: len(gp.points)]):
            block = slice(last.block)
            gp = GP(self.kernel, last.params, points[block].copy(), values[block], last.nugget)
        for row in range(len(gp.points), len(points)):
            gp = gp.extended(points[row], values[: row + 1], last.nugget)
        context.cache["gp"] = (key, gp)
        return gp.with_values(values)


def kriging_believer(gp: GP, points: np.ndarray, *, at_least: float = -math.inf) -> GP:
    """The GP as if `points` (q, d) had given what it expects there, but no less than `at_least`.

    That removes the uncertainty that would draw a search back to pending or failed points.
    """
    if not len(points):
        return gp
    scale = gp.scale
    for point, value in zip(points, np.maximum(gp.mean(points), at_least), strict=True):
        gp = gp.extended(point, np.append(gp.values, value), _BELIEVER_NUGGET)
    gp.scale = scale  # Invented values are no evidence about the variance.
    return gp


def _checksum(points: np.ndarray) -> int:
    return zlib.crc32(points.tobytes())
