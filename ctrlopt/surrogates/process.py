"""The GP as a surrogate: warm starts, scheduled refits and incremental Cholesky updates."""

from __future__ import annotations

import math
import zlib
from dataclasses import dataclass

import numpy as np

from .base import Context, Surrogate
from .evidence import EXACT, KNEE, NOISY, Evidence
from .gp import GP
from .kernels import Kernel, Prior
from .warp import Warp

# Hyperparameters hardly move until the data have grown by this share.
_GROWTH = 0.08


@dataclass(frozen=True)
class GaussianProcess(Surrogate):
    """Hyperparameters by marginal likelihood, refitted whenever the data have grown by 8 %.

    Args:
        nugget: The prior of the log nugget. By default it depends on whether the study is noisy.
    """

    kernel: Kernel
    nugget: Prior | None = None

    def fit(self, points: np.ndarray, values: np.ndarray, context: Context) -> GP:
        self._refit_if_due(points, values, None, context)
        return self._conditioned(points, values, context)

    def fit_warped(
        self, points: np.ndarray, costs: np.ndarray, context: Context
    ) -> tuple[GP, Warp]:
        self._refit_if_due(points, costs, KNEE, context)
        median = Warp.of(costs)
        warp = Warp(median.floor, median.knee * math.exp(context.memo["hyper"][-1]))
        return self._conditioned(points, warp(costs), context), warp

    def _refit_if_due(
        self, points: np.ndarray, values: np.ndarray, knee: Prior | None, context: Context
    ) -> None:
        memo = context.memo
        grown = abs(context.count - memo.get("fitted_at", 0))
        if "hyper" in memo and grown < _GROWTH * len(points):
            return
        nugget = self.nugget or (NOISY if context.noisy else EXACT)
        evidence = Evidence(self.kernel, points, values, nugget=nugget, knee=knee)
        start = memo.get("hyper")
        if start is not None and evidence(evidence.prior.mean)[0] < evidence(start)[0]:
            start = None  # New data have made the old optimum a trap.
        fit = evidence.fit(start, evaluations=30 if start is None else 12)
        memo.update(hyper=fit.hyper, params=fit.gp.params, nugget=fit.nugget)
        memo.update(fitted_at=context.count, block=len(points), block_sum=_checksum(points))

    def _conditioned(self, points: np.ndarray, values: np.ndarray, context: Context) -> GP:
        """One block of points is factorised at once, and later points are added singly.

        The memo fixes the block, so that the rounding is the same with and without the cache.
        """
        memo, count = context.memo, len(points)
        if _checksum(points[: memo["block"]]) != memo["block_sum"]:
            memo.update(block=count, block_sum=_checksum(points))
        block, params, nugget = memo["block"], memo["params"], memo["nugget"]
        key = (block, params.tobytes(), nugget)
        gp = context.cache.get("gp") if context.cache.get("key") == key else None
        if gp is None or not np.array_equal(gp.points, points[: len(gp.points)]):
            gp = GP(self.kernel, params, points[:block].copy(), values[:block], nugget)
        for row in range(len(gp.points), count):
            gp = gp.extended(points[row], values[: row + 1], nugget)
        context.cache.update(gp=gp, key=key)
        return gp.with_values(values)


def believing(gp: GP, points: np.ndarray, best: float, nugget: float = 1e-8) -> GP:
    """The GP as if `points` (q, d) had given what it expects there, but nothing below `best`.

    That removes the uncertainty that would draw a search back to pending or failed points.
    """
    if not len(points):
        return gp
    scale = gp.scale
    for point, value in zip(points, np.maximum(gp.mean(points), best), strict=True):
        gp = gp.extended(point, np.append(gp.values, value), nugget)
    gp.scale = scale  # Invented values are no evidence about the variance.
    return gp


def _checksum(points: np.ndarray) -> int:
    return zlib.crc32(points.tobytes())
