"""The smart-grid step with a model of each objective. Every result serves the whole front."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.acquisitions import LogExpectedImprovement
from ctrlopt.methods.geometry import farthest_first
from ctrlopt.methods.initial import InitialDesign, design_size
from ctrlopt.methods.maximise import Maximiser, Score
from ctrlopt.methods.memo import Memo
from ctrlopt.methods.step import SmartGrid, Step
from ctrlopt.surrogates.base import Context
from ctrlopt.surrogates.kernels import Matern
from ctrlopt.surrogates.process import GaussianProcess, kriging_believer

from .dominance import undominated_rows
from .improvement import HypervolumeImprovement, ObjectiveModel

_SURROGATE = GaussianProcess(Matern())
# The improvement has a peak in each gap of the front, so several are climbed.
_SEARCH = Maximiser(candidates=500, climbs=4)
# The reference point lies this share of the front's width beyond it, so that its ends count.
_REFERENCE_MARGIN = 0.2
# In one step of this many it also lies beyond this quantile of the first results. The worst of
# them may be unstable loops.
_WIDENING_PERIOD = 4
_COVERED_QUANTILE = 0.75
# The models see this many results. Up to half are on the front, and the others are the latest.
_MOST_POINTS = 200
# The number of boxes grows with the front's size to the power m - 1, so a larger one is thinned.
_MOST_BOXES = 2_500
# The latest failures count as known points, up to this many.
_KNOWN_FAILURES = 40


@dataclass(frozen=True)
class Pareto(SmartGrid):
    """The method of `pareto`.

    Args:
        reference: The worst value of interest of some objectives, by name.
    """

    reference: dict[str, float] = field(default_factory=dict)

    confirms = False

    def has_converged(self, history: History, memo: Memo) -> bool:
        return False

    def design(self, history: History) -> InitialDesign:
        return InitialDesign("sobol", design_size(history, history.dimension + 2))

    def step(self, history: History) -> Step:
        return _FrontStep(
            surrogate=_SURROGATE,
            acquisition=LogExpectedImprovement(),
            search=_SEARCH,
            reference=self.reference,
        )


@dataclass(frozen=True, kw_only=True)
class _FrontStep(Step):
    reference: dict[str, float]

    def focus(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        front = front_rows(history, history.metrics)
        return rows_to_model(history), history.points[front]

    def score(self, history: History, rows: np.ndarray, context: Context) -> Score:
        models = objective_models(history, rows, context)
        values = estimates(history, models)[0] if history.noisy else history.metrics
        front = values[front_rows(history, values)]
        reference = reference_point(history, _to_cover(history, front), self.reference)

        pending = np.transpose([warp.inverse(gp.mean(history.pending)) for gp, warp in models])
        taken = np.vstack([history.failed[-_KNOWN_FAILURES:], history.pending])
        models = [ObjectiveModel(kriging_believer(gp, taken), warp) for gp, warp in models]
        most = int(_MOST_BOXES ** (1 / (len(models) - 1)))
        front = np.vstack([front[_spread_out(front, most)], pending])
        improvement = HypervolumeImprovement(models, front, reference)
        return Score(improvement.values, improvement.with_gradient)


def front_rows(history: History, values: np.ndarray) -> np.ndarray:
    """The undominated rows of values (n, m), among the feasible results inside the space."""
    rows = np.flatnonzero(history.eligible & np.isfinite(history.metrics).all(axis=1))
    return rows[undominated_rows(values[rows])]


def rows_to_model(history: History) -> np.ndarray:
    rows = np.flatnonzero(np.isfinite(history.metrics).all(axis=1))
    if len(rows) <= _MOST_POINTS:
        return rows
    front = front_rows(history, history.metrics)
    front = front[_spread_out(history.metrics[front], _MOST_POINTS // 2)]
    return np.union1d(front, rows[len(front) - _MOST_POINTS :])


def objective_models(history: History, rows: np.ndarray, context: Context) -> list[ObjectiveModel]:
    points = history.points[rows]
    return [
        ObjectiveModel(*_SURROGATE.fit_warped(points, values, context.part(f"objective {name}")))
        for name, values in zip(history.metric_names, history.metrics[rows].T, strict=True)
    ]


def estimates(history: History, models: list[ObjectiveModel]) -> tuple[np.ndarray, np.ndarray]:
    """The modelled objectives (n, m) at the results' points, and their standard errors."""
    values = []
    errors = []
    for gp, warp in models:
        mean, std = gp.predict(history.points)
        values.append(warp.inverse(mean))
        errors.append(warp.inverse_std(mean, np.hypot(std, gp.level_std(history.points))))
    return np.transpose(values), np.transpose(errors)


def reference_point(history: History, covered: np.ndarray, given: dict[str, float]) -> np.ndarray:
    """Just beyond these values (n, m) of the objectives, unless the user has given it."""
    width = np.ptp(covered, axis=0)
    chosen = covered.max(axis=0) + _REFERENCE_MARGIN * np.where(width > 0, width, 1.0)
    pairs = zip(history.metric_names, chosen, strict=True)
    return np.array([given.get(name, value) for name, value in pairs])


def _to_cover(history: History, front: np.ndarray) -> np.ndarray:
    """The front and, now and then, typical first results. Else a narrow front would never grow."""
    if len(front) > len(history.metric_names) and history.number % _WIDENING_PERIOD:
        return front
    first = history.metrics[np.isfinite(history.metrics).all(axis=1)][: history.dimension + 2]
    return np.vstack([front, np.quantile(first, _COVERED_QUANTILE, axis=0, method="lower")])


def _spread_out(front: np.ndarray, count: int) -> np.ndarray:
    """At most `count` rows of a front, each the farthest from those chosen before."""
    if len(front) <= count:
        return np.arange(len(front))
    scaled = front / np.maximum(np.ptp(front, axis=0), np.finfo(float).tiny)
    rows, _ = farthest_first(scaled, count)
    return rows
