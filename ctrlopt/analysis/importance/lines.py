"""The way from the best point to one bound of one parameter, and the trials that lie on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ctrlopt.core.parameters import Choice, Real

from .evaluations import Evaluations
from .neighbourhood import FAILURES

# Points whose other coordinates differ by less than this from the best point's lie on its line.
_ON_LINE = 1e-12


class Bracket(NamedTuple):
    """What the trials on a line prove, as distances from the best point in the unit cube.

    Attributes:
        accepted: The farthest acceptable trial before `refused`, or 0.
        refused: The nearest trial that is not acceptable, or infinity.
        accepted_cost, refused_cost: Their costs. NaN if there is none, or the cost is not why.
        cause: Why it was refused.
    """

    accepted: float
    accepted_cost: float
    refused: float
    refused_cost: float
    cause: str


class Rulings(NamedTuple):
    """Trials that differ from the best point in one parameter alone.

    Attributes:
        points, costs: Shapes (n, d) and (n,). A failure's cost is NaN.
        causes: Why each is not acceptable, or "" if it is.
    """

    points: np.ndarray
    costs: np.ndarray
    causes: np.ndarray

    @classmethod
    def along(cls, data: Evaluations, name: str, limit: float) -> Rulings:
        """In a noisy study one result proves nothing, so only failures count."""

        def is_on_line(points: np.ndarray) -> np.ndarray:
            offsets = np.delete(points - data.centre, data.space.axes[name], axis=1)
            return (np.abs(offsets) < _ON_LINE).all(axis=1)

        rows = np.flatnonzero(is_on_line(data.points) & data.inside & (not data.noisy))
        failed = data.failed[is_on_line(data.failed)]
        causes = [_cause(data, row, limit) for row in rows.tolist()]
        return cls(
            points=np.vstack([data.points[rows], failed]),
            costs=np.r_[data.costs[rows], np.full(len(failed), np.nan)],
            causes=np.array(causes + [FAILURES] * len(failed), dtype=object),
        )


@dataclass(frozen=True)
class Line:
    """One number moves from its best value, and the other parameters keep theirs.

    Attributes:
        sign: -1 towards the lower bound, and 1 towards the upper.
    """

    name: str
    kind: Real
    axis: int
    best: np.ndarray
    sign: int

    @classmethod
    def all_of(cls, data: Evaluations) -> list[Line]:
        """Two for each number that can vary."""
        return [
            cls(name, kind, data.space.axes[name].start, data.centre, sign)
            for name, kind in data.space.parameters.items()
            if kind.width and not isinstance(kind, Choice)
            for sign in (-1, 1)
        ]

    @property
    def length(self) -> float:
        """The distance to the last value that the parameter can take."""
        return max(self.distances(self.points(np.ones(1))).item(), 0.0)

    def points(self, distances: np.ndarray) -> np.ndarray:
        """Shape (q, d): the valid points nearest to these distances (q,). At 0 is the best."""
        positions = (self.best[self.axis] + self.sign * distances).clip(0, 1)
        if self.kind.levels < math.inf:
            snapped = self.kind.to_unit(self.kind.from_unit(positions[:, None]))[:, 0]
            positions = np.where(distances > 0, snapped, positions)
        points = np.tile(self.best, (len(distances), 1))
        points[:, self.axis] = positions
        return points

    def distances(self, points: np.ndarray) -> np.ndarray:
        """Shape (q,): how far along the line points (q, d) lie. Negative on the other side."""
        return self.sign * (points[:, self.axis] - self.best[self.axis])

    def code(self, distance: float) -> float:
        """The parameter's value there."""
        position = self.best[self.axis] + self.sign * distance
        at_bound = distance > 0 and distance >= self.length
        return self.kind.from_unit(
            np.array([[self.sign > 0 if at_bound else position]], float)
        ).item()

    def bracket(self, data: Evaluations, limit: float) -> Bracket:
        rulings = Rulings.along(data, self.name, limit)
        distances = self.distances(rulings.points)
        accepted = (0.0, math.nan)
        for row in np.argsort(distances):
            if distances[row] <= 0:
                continue
            cause = rulings.causes[row]
            if cause:
                cost = rulings.costs[row] if cause == "cost" else math.nan
                return Bracket(*accepted, distances[row], cost, cause)
            accepted = (distances[row], rulings.costs[row])
        return Bracket(*accepted, math.inf, math.nan, "")


def _cause(data: Evaluations, row: int, limit: float) -> str:
    """A constraint that the best point misses refuses a trial only where it is worse."""
    at_best = np.linalg.norm(data.points - data.centre, axis=1).argmin()
    is_missed = data.constraints[row] > np.fmax(data.constraints[at_best], 0)
    if is_missed.any():
        return f"constraint {data.constraint_names[is_missed.argmax()]}"
    return "cost" if data.costs[row] > limit else ""
