"""Models of the cost, the constraints and the failures around one point."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from ...history import History
from ...surrogates.bowl import Bowl
from ...surrogates.evidence import Evidence, Fit
from ...surrogates.gp import GP
from ...surrogates.kernels import Prior
from ...surrogates.signal import SignalCost, leading_components, shortened
from ...surrogates.warp import Warp
from ..base import Memo
from ..feasibility import compressed

K: dict[str, Any] = {}
_POOL = 1_000
_MOST_POINTS = 150


@dataclass(frozen=True)
class Frame:
    """Local coordinates: offsets from a centre, in units of the typical neighbour's distance."""

    centre: np.ndarray
    unit: float

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.unit

    def cube(self, offsets: np.ndarray) -> np.ndarray:
        return self.centre + offsets * self.unit


class LocalModel:
    """All predictions take local coordinates.

    Attributes:
        rows: The results that are modelled, nearest first.
        metric: Shape (d, d). Offsets times this are round: the cost bends alike in all directions.
        gp: The warped cost, or the main components of the signal.
        limits: GPs of outputs that must be <= 0: the constraints, and a label for failure.
    """

    def __init__(self, history: History, centre: int, memo: Memo, *, use_signal: bool) -> None:
        self.history, self.memo = history, memo
        origin, dimension = history.points[centre], history.dimension
        # A quadratic in d variables has (d + 1)(d + 2) / 2 terms.
        wanted = min(int(K["nn"] * (dimension + 1) * (dimension + 2) / 2) + 4, _MOST_POINTS)
        if history.noisy:
            wanted = _MOST_POINTS
        rows = nearest(history.points, origin, memo.get("metric", np.eye(dimension)), wanted)
        self.rows = np.r_[centre, rows[rows != centre]]
        signals = self._signals() if use_signal else None
        distances = np.sort(np.linalg.norm(history.points[self.rows] - origin, axis=1))
        distances = distances[distances > 0]
        self.frame = Frame(origin, distances[len(distances) // 2] if len(distances) else 1.0)
        self.points = self.frame.local(history.points[self.rows])
        self.costs = history.costs[self.rows]
        self.signal: SignalCost | None = None
        if signals is None:
            self._model_cost()
        else:
            self._model_signal(signals)
        self.metric = memo["metric"] = self.kernel.metric(self.gp.params)
        self.limits = [gp for gp in (self._model_constraints(), self._model_failures()) if gp]

    def promise(self, offsets: np.ndarray, daring: float) -> np.ndarray:
        """The predicted cost less `daring` standard deviations, scaled to be about 1 nearby."""
        if self.signal:
            return (self.signal.mean(offsets) - self._floor) / self._size
        mean, spread = self.gp.predict(offsets)
        return (mean - daring * spread - self._floor) / self._size

    def promise_slope(self, offset: np.ndarray, daring: float) -> tuple[float, np.ndarray]:
        if self.signal or not daring:
            value, rise = (self.signal or self.gp).mean_slope(offset)
        else:
            mean, spread, mean_rise, spread_rise = self.gp.predict_slope(offset)
            value, rise = mean - daring * spread, mean_rise - daring * spread_rise
        return (value - self._floor) / self._size, rise / self._size

    def cost(self, offsets: np.ndarray) -> np.ndarray:
        """The predicted cost, in the user's units."""
        if self.signal:
            return self.signal.mean(offsets) * self._cost_unit
        return self.warp.inverse(self.gp.mean(offsets))

    def misses(self, offsets: np.ndarray, caution: float) -> np.ndarray:
        """How far the limits are expected to be exceeded, with a margin of standard deviations."""
        total = np.zeros(len(offsets))
        for gp in self.limits:
            mean, spread = gp.predict(offsets)
            total += np.maximum(mean + caution * spread, 0).sum(axis=1)
        return total

    def _fit(self, name: str, kernel: Bowl, values: np.ndarray, **options: Any) -> Fit:
        """A few steps of likelihood from the last ask's hyperparameters."""
        start = self.memo.get(name)
        nugget = Prior.of(1, K["nug"], 3.0, -25.0, 0.0)
        if self.history.noisy:
            nugget = Prior.of(1, K["nnug"], K["nnugs"], -14.0, 4.0)
        points = options.pop("points", self.points)
        evidence = Evidence(kernel, points, values, **{"nugget": nugget, **options})
        fit = evidence.fit(start, evaluations=8 if start is None else K["ev"])
        self.memo[name] = fit.hyper
        return fit

    def _model_cost(self) -> None:
        self.kernel = Bowl(K["nfree"] if self.history.noisy else 1.0)
        knee, roughness = Prior.of(1, K["kn"], K["ks"], -9.0, 6.0), 1.0
        if self.history.noisy:
            knee = Prior.of(1, K["nkn"], K["nks"], -9.0, 6.0)
            roughness = K["nr"] + 1 / (1 + Warp.of(self.costs).excess(self.costs) / K["nrk"]) ** 2
        fit = self._fit("cost", self.kernel, self.costs, knee=knee, roughness=roughness)
        assert fit.warp is not None
        self.gp, self.warp = fit.gp, fit.warp
        self._scale_to(fit.gp.values)

    def _signals(self) -> np.ndarray | None:
        """The signals of the nearest runs that did not blow up, if there are enough of them."""
        history, dimension = self.history, self.history.dimension
        rows = self.rows[: len(self.rows) if history.noisy else K["sn"] * dimension + 2]
        excess = Warp.of(history.costs[rows]).excess(history.costs[rows])
        rows = rows[excess <= max(excess[0], K["blow"])]
        if (first := history.signal(int(history.numbers[rows[0]]))) is None:
            return None
        signals = {row: history.signal(int(history.numbers[row])) for row in rows}
        usable = {row: s for row, s in signals.items() if s is not None and len(s) == len(first)}
        if len(usable) <= min(dimension, len(rows) - 1) or len(usable) < 2:
            return None
        self.rows = np.array(list(usable))
        return np.array(list(usable.values()))

    def _model_signal(self, signals: np.ndarray) -> None:
        power, size = self.history.power, max(signals.max(), -signals.min()) or 1.0
        signals = shortened(signals / size, power)
        self._cost_unit = max(size**power, 1e-300)
        changes = np.linalg.norm(signals - signals[0], axis=1)
        typical = np.sort(changes)[len(changes) // 2] + 1e-30
        roughness = 1 + K["sfar"] * np.minimum(changes / typical, 1e3) ** 4
        if self.history.noisy:
            roughness = 1.0
        self.kernel = Bowl(K["sfree"])
        nugget = {} if self.history.noisy else {"nugget": Prior.of(1, K["snug"], 3.0, -25.0, 0.0)}
        components = leading_components(signals)
        self.gp = self._fit("signal", self.kernel, components, roughness=roughness, **nugget).gp
        costs = self.costs / self._cost_unit
        self.signal = SignalCost(self.gp, signals, costs, power)
        self._scale_to(costs)

    def _scale_to(self, values: np.ndarray) -> None:
        excess = np.sort(np.abs(values - values[0]))
        self._floor = values[0]
        self._size = excess[min(self.history.dimension // 2 + 1, len(excess) - 1)] or excess[-1] or 1.0

    def _model_constraints(self) -> GP | None:
        values = self.history.constraints[self.rows]
        values = values[:, ~np.isnan(values[0])]
        known = ~np.isnan(values).any(axis=1)
        values = compressed(values[known] * 1.0) if not K["craw"] else _compressed(values[known])
        # One that no neighbour comes near cannot bind a step.
        values = values[:, 2 * values.max(axis=0) - values.min(axis=0) > 0]
        if not values.size:
            return None
        values = values[:, np.argsort(-values[0], kind="stable")[:30]]
        varied = values[:, np.ptp(values, axis=0) > 0]
        points = self.points[known]
        leading = varied[:, :3] if varied.size else values
        return self._fit("limits", Bowl(K["cfree"]), leading, points=points).gp.with_values(values)

    def _model_failures(self) -> GP | None:
        history = self.history
        if not len(history.failed):
            return None
        rows = nearest(history.failed, self.frame.centre, self.metric, len(self.rows))
        failed = self.frame.local(history.failed[rows])
        failed = failed[np.linalg.norm(failed, axis=1) < K["freach"]]
        if not len(failed):
            return None
        labels = np.repeat([-1.0, K["flabel"]], [len(self.points), len(failed)])[:, None]
        kernel = Bowl()
        params = kernel.prior(history.dimension).mean.copy()
        params[-2] = K["flen"]
        return GP(kernel, params, np.vstack([self.points, failed]), labels, math.exp(K["fnug"]))


def _compressed(values: np.ndarray) -> np.ndarray:
    sizes = np.sort(np.abs(values), axis=0)
    typical = sizes[int(K["cq"] * (len(sizes) - 1))]
    typical = np.where(typical > 0, typical, np.where(sizes[-1] > 0, sizes[-1], 1.0))
    with np.errstate(over="ignore"):
        return np.arcsinh(np.clip(values / typical / K["craw"], -1e6, 1e6))


def nearest(points: np.ndarray, origin: np.ndarray, metric: np.ndarray, count: int) -> np.ndarray:
    """The rows of the `count` points nearest to `origin` in the metric, nearest first."""
    rows = np.arange(len(points))
    if len(points) > _POOL:  # The plain distance is far cheaper.
        rows = np.argpartition(cdist(origin[None], points, "sqeuclidean")[0], _POOL)[:_POOL]
    offsets = (points[rows] - origin) @ metric
    return rows[np.argsort(np.einsum("nd,nd->n", offsets, offsets), kind="stable")[:count]]
