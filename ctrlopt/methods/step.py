"""The smart-grid step: fit a surrogate, then maximise an acquisition."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.checks import whole_number
from ctrlopt.core.history import History, violation
from ctrlopt.core.parameters import Real
from ctrlopt.core.space import Space
from ctrlopt.surrogates.base import Context, Surrogate
from ctrlopt.surrogates.distance import Distance, WithDistance
from ctrlopt.surrogates.gp import GP, TINY
from ctrlopt.surrogates.process import kriging_believer
from ctrlopt.surrogates.warp import safe_unit

from .acquisitions import Acquisition
from .base import Method
from .geometry import clearance
from .initial import InitialDesign, design_point
from .maximise import Maximiser, Score
from .memo import Memo
from .models.feasibility import fit_feasibility, probability_score, violation_score
from .models.subset import best_first, modelled_rows, ranking_costs
from .stalling import has_stalled

# --- Constants ---

# The limit of `max_points`. A GP of this many points needs a few gigabytes while it is fitted.
MOST_POINTS = 6_000
# A design is drawn whole before the first evaluation.
_MOST_INITIAL = 1_000_000
# With fewer, a subset has hardly room for the best, the latest and a sample of the rest.
_LEAST_POINTS = 10
# The acquisition may have narrow peaks next to good results, so it is searched near this many.
_ANCHORS = 3
# The latest failures count as known points, up to this many, which bounds the time of an ask.
_KNOWN_FAILURES = 40
# An acquisition in units of cost must be weighed against log P(feasible). One standard deviation
# of the costs is worth this much of it.
_LOG_PROBABILITY_PER_STD = 10.0
# Until a point is feasible, one step in this many seeks the closest miss, in case none can be.
_CLOSEST_MISS_PERIOD = 3
# The typical distance to the known points is measured from this many random ones.
_DISTANCE_PROBES = 32
# While all costs are equal, a step keeps away from this many latest trials.
_AVOIDED_TRIALS = 500
# Added to that distance, so that its logarithm is finite at a known point.
_LEAST_DISTANCE = 1e-12


class _FittedCosts(NamedTuple):
    """A surrogate's model of the costs at `points` (n, d), which it saw as `values` (n,).

    Attributes:
        cost_unit: The difference in raw cost that a value of 1 stands for. With a warp it is 1.
    """

    model: Any
    points: np.ndarray
    values: np.ndarray
    cost_unit: float


@dataclass(frozen=True, kw_only=True)
class Step:
    """One proposal from a study's results.

    Args:
        warp: Model the warped cost, not the raw one.
        raw_distances: Measure distances in the parameters' own units, not in the unit cube.
        distance: The uncertainty of a surrogate that has none of its own.
        distance_size: Scale that distance to this multiple of the modelled costs' standard
            deviation. None leaves it as it is.
        max_points: The most results that the surrogate sees.
    """

    surrogate: Surrogate
    acquisition: Acquisition
    search: Maximiser = field(default_factory=Maximiser)
    warp: bool = True
    raw_distances: bool = False
    distance: Distance = field(default_factory=Distance)
    distance_size: float | None = 1.0
    max_points: int = 200

    def __call__(
        self,
        history: History,
        memo: Memo,
        rng: np.random.Generator,
        *,
        low: np.ndarray | float = 0.0,
        high: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """The point (d,) of the box with the highest acquisition. The study needs a result."""
        context = Context.of(history, memo, rng)
        rows, anchors = self.focus(history)
        score = self._constrained_score(history, rows, context)
        return self.search(score, history, rng, anchors=anchors, low=low, high=high)

    def focus(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """The rows to model, and the points (a, d) near which the acquisition may peak."""
        ranking = ranking_costs(history)
        rows = modelled_rows(history.points, ranking, self.max_points)
        return rows, history.points[best_first(rows, ranking)[:_ANCHORS]]

    def score(self, history: History, rows: np.ndarray, context: Context) -> Score:
        """The acquisition on a model of these rows, on the scale of a log-probability."""
        widths = _widths(history.space) if self.raw_distances else np.ones(history.dimension)
        stretch = widths / widths.max()
        fitted = self._fit(history.points[rows] * stretch, history.costs[rows], context)
        best = _value_to_beat(history, rows, fitted)

        model = fitted.model
        failed = history.failed[-_KNOWN_FAILURES:] * stretch
        pending = history.pending * stretch
        if isinstance(model, GP):
            model = kriging_believer(model, failed)
            model = kriging_believer(model, pending, at_least=best)
        elif not hasattr(model, "predict"):
            known = np.vstack([fitted.points, failed, pending])
            weight = self._distance_weight(fitted, known, widths, context.rng)
            model = WithDistance(model, known, self.distance, weight)

        factor = 1.0
        if not self.acquisition.logarithmic:
            factor = _LOG_PROBABILITY_PER_STD / fitted.values.std()
        score = acquisition_score(self.acquisition, model, best, factor=factor, stretch=stretch)
        return score if hasattr(fitted.model, "mean_slope") else Score(score.values)

    def _constrained_score(self, history: History, rows: np.ndarray, context: Context) -> Score:
        """The acquisition plus log P(feasible). Until a point is feasible, feasibility alone."""
        feasibility = fit_feasibility(history, context.part("feasibility"))
        if feasibility is not None and not (violation(history.constraints) == 0).any():
            if history.number % _CLOSEST_MISS_PERIOD == 0:
                return violation_score(feasibility)
            return probability_score(feasibility)
        costs = history.costs[rows]
        if costs.min() < costs.max():
            score = self.score(history, rows, context)
        else:
            score = _space_filling_score(history)
        return score if feasibility is None else score + probability_score(feasibility)

    def _fit(self, points: np.ndarray, costs: np.ndarray, context: Context) -> _FittedCosts:
        if self.warp:
            model, warp = self.surrogate.fit_warped(points, costs, context.part("warped"))
            return _FittedCosts(model, points, warp(costs), cost_unit=1.0)
        unit = safe_unit(costs)
        excess = costs / unit - costs.min() / unit
        values = excess / excess.max()
        model = self.surrogate.fit(points, values, context.part("raw"))
        return _FittedCosts(model, points, values, cost_unit=float(excess.max()) * unit)

    def _distance_weight(
        self, fitted: _FittedCosts, known: np.ndarray, widths: np.ndarray, rng: np.random.Generator
    ) -> float:
        """The factor that turns the distance to the known points into a standard deviation."""
        if self.distance_size is None:
            # Undo the scaling of points and costs, so that β weighs them in the user's units.
            return widths.max() ** self.distance.power / fitted.cost_unit
        probes = rng.random((_DISTANCE_PROBES, len(widths))) * (widths / widths.max())
        typical = self.distance(probes, known).mean() + TINY
        return self.distance_size * fitted.values.std() / typical


class SmartGrid(Method):
    """A method that evaluates a design, and then repeats one step."""

    @abstractmethod
    def design(self, history: History) -> InitialDesign:
        """The first points."""

    @abstractmethod
    def step(self, history: History) -> Step:
        """The step that gives the next point."""

    def has_converged(self, history: History, memo: Memo) -> bool:
        return has_stalled(history)

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        design = self.design(history)
        if len(history.visited) < design.size or len(history.costs) < design.results:
            return design_point(design, history, memo, rng)
        return self.step(history)(history, memo, rng)


def check_sizes(initial: float | None, max_points: int) -> None:
    """Check the size of a method's design and of its model."""
    if initial is not None:
        whole_number("initial", initial, least=1, most=_MOST_INITIAL)
    whole_number("max_points", max_points, least=_LEAST_POINTS, most=MOST_POINTS)


def acquisition_score(
    acquisition: Acquisition,
    model: Any,
    best: float,
    *,
    factor: float = 1.0,
    stretch: np.ndarray | float = 1.0,
) -> Score:
    """`factor` times the acquisition, on a model that takes points times `stretch`."""

    def values(points: np.ndarray) -> np.ndarray:
        if not acquisition.explores:
            return factor * acquisition(model.mean(points * stretch), 0.0, best)
        mean, std = model.predict(points * stretch)
        return factor * acquisition(mean, std, best)

    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        mean, std, mean_gradient, std_gradient = model.predict_slope(point * stretch)
        value, by_mean, by_std = acquisition.partials(float(mean), float(std), best)
        gradient = by_mean * mean_gradient + by_std * std_gradient
        return factor * value, gradient * (factor * stretch)

    return Score(values, with_gradient)


def _value_to_beat(history: History, rows: np.ndarray, fitted: _FittedCosts) -> float:
    """The lowest feasible value, inside the space if any is. With noise, the model's value."""
    values = fitted.model.mean(fitted.points) if history.noisy else fitted.values
    feasible = violation(history.constraints[rows]) == 0
    for allowed in (feasible & history.inside[rows], feasible):
        if allowed.any():
            return float(values[allowed].min())
    return float(values.max())


def _space_filling_score(history: History) -> Score:
    """The log distance to the nearest trial. While all costs are equal, that is all there is."""
    recent = history.visited[-_AVOIDED_TRIALS:]
    return Score(lambda points: np.log(clearance(points, recent) + _LEAST_DISTANCE))


def _widths(space: Space) -> np.ndarray:
    """Shape (d,): the length of each axis in its parameter's units, or in their logarithm."""
    widths = np.ones(space.dimension)
    for name, parameter in space.parameters.items():
        if not isinstance(parameter, Real):
            continue
        if parameter.log:
            widths[space.axes[name]] = math.log(parameter.high / parameter.low)
        else:
            widths[space.axes[name]] = parameter.high - parameter.low
    return widths
