"""The trials of one round: a descent from each start, or restarts until one is feasible."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.engine.driver import Driver
from ctrlopt.engine.status import Status
from ctrlopt.engine.study import Study
from ctrlopt.tuning.metrics.limit import Limit

from .descent import Site, SqpDescent
from .landscape import Landscape
from .rugged import evolve_around

# Where the limits leave little room, the cost gets this weight, so that it cannot pull outside.
_LIGHT_COST = 0.03
# A gain of less than this share of the cost is not worth another descent.
_WORTH_A_DESCENT = 0.01
# A restart tries so many random points around each start, with these standard deviations in the
# logarithms of the gains.
_SCATTERED_PER_CENTRE = 15
_SCATTERS = (0.3, 0.8, 2.0)
# Islands of the feasible set are sought near these shares of the way to the far side's optimum.
_WAYPOINTS = (0.25, 0.5, 0.75)
_SCATTERS_ON_THE_WAY = (0.15, 0.4)

# The latest trials crowd around the best if they are within these shares of the box and the cost.
_CROWD_RADIUS = 0.012
_CROWD_COST = 2e-3
# With more parameters, trials also crowd part way along a narrow valley.
_MOST_CROWDING_PARAMETERS = 2
# The initial design and the first few steps may crowd by chance.
_LEAST_TRIALS = 3
_LEAST_TRIALS_PER_PARAMETER = 4


@dataclass(frozen=True)
class Plan:
    """What `Driver.run` follows.

    Attributes:
        starts: Points of the study's space. The first is its x0.
        method_trials: The most trials of the study's method, which searches from x0 first. It needs
            fewer than a descent and can leave a basin, but takes much longer to choose each.
        is_global: Whether the method goes on beyond its first optimum.
        scatters: Whether to seek a feasible point from random starts around these, in their place.
        limits_in_time: The limits on responses, if their far side is worth a descent.
        is_near: Whether the starts are known to lie near an optimum.
        may_be_rugged: Whether many local minima may surround the end of a descent.
    """

    starts: Sequence[Mapping[str, Any]]
    method_trials: int
    is_global: bool
    scatters: bool
    limits_in_time: Sequence[Limit]
    is_near: bool
    may_be_rugged: bool = False

    def __call__(self, driver: Driver) -> None:
        starts = list(self.starts)
        if self.method_trials:
            status = driver.search(until=self._method_is_done)
            if status is not Status.CONVERGED or driver.study.space.discrete.any():
                return
            starts[0] = driver.study.result().params or starts[0]
        landscape = Landscape(driver)
        points = [landscape.point(start) for start in starts]
        rng = np.random.default_rng(driver.study.seed)
        if self.scatters:
            _restart(landscape, points, rng)
        else:
            ends = _descents(landscape, _sites(landscape, points), is_near=self.is_near)
            if ends and self.limits_in_time:
                self._from_the_far_side(landscape, min(ends, key=_rank), rng)
            if self.may_be_rugged and _rival(ends) < math.inf:
                evolve_around(landscape, min(ends, key=_rank), rng)
        driver.search(until=lambda study: True)  # This gives the run its status, "converged".

    def _from_the_far_side(
        self, landscape: Landscape, best: Site, rng: np.random.Generator
    ) -> None:
        """Descend without the limits in time, and then with them again.

        Where a swing of the response pokes through such a limit, the feasible set falls apart, and
        the part beyond, or an island on the way there, may be better.
        """
        relaxed = landscape.without(lambda name: any(k.owns(name) for k in self.limits_in_time))
        (start,) = _sites(relaxed, [best.point])
        beyond = SqpDescent(relaxed, start).run()
        if beyond.merit() >= best.merit() - _WORTH_A_DESCENT:
            return
        starts = _sites(landscape, [beyond.point])
        if not best.violation:  # Otherwise the restarts follow, which scatter more widely.
            on_the_way = best.point + np.outer(_WAYPOINTS, beyond.point - best.point)
            starts += _closest_near(landscape, on_the_way, _SCATTERS_ON_THE_WAY, rng)
        _descents(landscape, starts, _rival([best]))

    def _method_is_done(self, study: Study) -> bool:
        history = study.history()
        if history.spent >= self.method_trials:
            return history.spent != history.budget  # A budget that is spent says so itself.
        return not self.is_global and (study.converged or _is_crowded(history))


def _sites(landscape: Landscape, points: Iterable[np.ndarray]) -> list[Site]:
    """Those of the points whose trials succeed."""
    points = list(points)
    pairs = zip(points, landscape.values(points), strict=True)
    return [Site(point, values) for point, values in pairs if values is not None]


def _descents(
    landscape: Landscape, starts: list[Site], rival: float = math.inf, *, is_near: bool = False
) -> list[Site]:
    """Where each ends. The most promising goes first, so that the others can be given up early."""
    ends = []
    for start in sorted(starts, key=Site.merit):
        end = SqpDescent(landscape, start, is_near=is_near).run(rival)
        if end.violation and end.merit() < rival:
            end = _into_the_limits(landscape, end)
        ends.append(end)
        rival = min(rival, _rival(ends))
    return ends


def _rival(ends: list[Site]) -> float:
    """The least merit within the limits."""
    return min((end.merit() for end in ends if not end.violation), default=math.inf)


def _into_the_limits(landscape: Landscape, start: Site) -> Site:
    """Seek a feasible point whatever it costs, and then lower the cost with care."""
    end = SqpDescent(landscape, start, cost_weight=0.0).run()
    if end.violation:
        return end
    return min(end, SqpDescent(landscape, end, _LIGHT_COST).run(), key=_rank)


def _rank(site: Site) -> tuple[float, float]:
    return site.violation, site.values[0]


def _restart(landscape: Landscape, centres: list[np.ndarray], rng: np.random.Generator) -> None:
    """Descend from the closest random point near each centre, until one leads into the limits."""
    size = len(landscape.widths)
    repeated = np.resize(centres, (max(len(centres), size + 1), size))
    for start in sorted(_closest_near(landscape, repeated, _SCATTERS, rng), key=_rank):
        end = SqpDescent(landscape, start, cost_weight=0.0).run()
        if not end.violation:
            _descents(landscape, [end])
            return


def _closest_near(
    landscape: Landscape, centres: np.ndarray, scatters: Sequence[float], rng: np.random.Generator
) -> list[Site]:
    """Of the random points around each centre, the best within the limits or else the closest."""
    closest: list[Site] = []
    for centre in centres:
        deviations = rng.choice(scatters, (_SCATTERED_PER_CENTRE, 1))
        points = np.clip(rng.normal(centre, deviations), 0, landscape.widths)
        closest += sorted(_sites(landscape, points), key=_rank)[:1]
    return closest


def _is_crowded(history: History) -> bool:
    """Whether the last trials crowd around a feasible best, so that more would gain nothing."""
    best = history.best
    dimension = history.dimension
    if best is None or dimension > _MOST_CROWDING_PARAMETERS:
        return False
    if len(history.costs) < _LEAST_TRIALS + _LEAST_TRIALS_PER_PARAMETER * dimension:
        return False
    crowd = dimension + 1
    if history.spent < crowd:  # Earlier data may end on repeats anywhere.
        return False
    latest = slice(-crowd, None)
    distance = np.abs(history.points[latest] - history.points[best]).max()
    cost_gap = np.abs(history.costs[latest] - history.costs[best]).max()
    return bool(
        np.all(history.constraints[best] <= 0)
        and distance < _CROWD_RADIUS
        and cost_gap < _CROWD_COST * abs(history.costs[best])
    )
