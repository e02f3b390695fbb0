"""How far each parameter can move from the best point, with the others at their best values.

A range ends where the evidence ends: where the `neighbourhood` model is no longer sure that the
point is acceptable, unless trials on the parameter's own line show better.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctrlopt.core.parameters import Choice
from ctrlopt.core.space import Space

from .evaluations import Evaluations
from .lines import Line, Rulings
from .neighbourhood import FAILURES, NeighbourhoodModel
from .question import Question

# What ends a range, besides the causes of `NeighbourhoodModel`.
BOUND = "bound"
UNTRIED = "untried beyond"
SUBJECT_TO = "subject_to"

# Shares of the way to a bound: fine near the best point, where a converged search's answer lies.
_STEPS = np.unique(np.r_[0, np.geomspace(1e-12, 1, 200), np.linspace(0, 1, 60)])
# The model is sure of a point that is acceptable by this many standard deviations.
_STANDARD_DEVIATIONS = 2.0
# An end that is at least this share of the way to the true one is as good as found.
_CLOSE = 0.75
# Points of a range at which the limits of `subject_to` are checked.
_LIMIT_CHECKS = 100
# With fewer trials of an option, a model may put their high cost down to the other parameters.
_TRIALS_OF_AN_OPTION = 5


class AcceptableRange(NamedTuple):
    """A row of `Importance.ranges`, in the user's units.

    Attributes:
        lower_limit, upper_limit: What ends the range on that side.
        options: A choice has no ends, but a list of its acceptable options.
    """

    best: Any = math.nan
    lower: float = math.nan
    upper: float = math.nan
    lower_std: float = math.nan
    upper_std: float = math.nan
    lower_limit: str = ""
    upper_limit: str = ""
    options: Any = math.nan


class _Crossing(NamedTuple):
    distance: float
    cause: str


class _RangeEnd(NamedTuple):
    value: float
    cause: str
    std: float = 0.0


def blank_ranges(space: Space) -> pd.DataFrame:
    """The table of `acceptable_ranges` when nothing is known."""
    rows = [AcceptableRange(options=None) for _ in space.names]
    return pd.DataFrame(rows, index=list(space.names))


def acceptable_ranges(data: Evaluations, question: Question, *, only_tried: bool) -> pd.DataFrame:
    """A row for each parameter: as far as the evidence shows the cost to stay within the limit.

    Args:
        only_tried: End no range beyond the farthest acceptable trial: where the models are not
            trusted, or an untried value might do harm.
    """
    finder = RangeFinder.of(data, question, only_tried=only_tried)
    space = data.space
    best_codes = space.from_unit(data.centre[None])[0]
    ends = {(line.name, line.sign): finder.end(line) for line in Line.all_of(data)}
    rows = []
    for code, (name, kind) in zip(best_codes, space.parameters.items(), strict=True):
        if isinstance(kind, Choice):
            rows.append(AcceptableRange(kind.value(code), options=finder.options(name, kind, code)))
            continue
        constant = _RangeEnd(code, BOUND)
        lower = ends.get((name, -1), constant)
        upper = ends.get((name, 1), constant)
        values = (lower.value, upper.value, lower.std, upper.std, lower.cause, upper.cause)
        rows.append(AcceptableRange(kind.value(code), *values))
    table = pd.DataFrame(rows, index=list(space.names))
    # As objects, whole numbers stay whole beside floats.
    table["best"] = pd.Series([row.best for row in rows], table.index, dtype=object)
    return table


@dataclass(frozen=True)
class RangeFinder:
    """Joins what a model expects with what the trials on each line prove.

    Attributes:
        accepted: Shape (n, d): the best point and the acceptable trials.
        only_tried: No range may end beyond those.
    """

    data: Evaluations
    limit: float
    model: NeighbourhoodModel
    accepted: np.ndarray
    only_tried: bool

    @classmethod
    def of(cls, data: Evaluations, question: Question, *, only_tried: bool = False) -> RangeFinder:
        data = data.with_penalties_failed()
        model = NeighbourhoodModel.around(data, question.best_cost, question.margin)
        acceptable = data.inside & data.feasible & (data.costs <= question.limit)
        accepted = np.vstack([data.centre, data.points[acceptable]])
        return cls(data, question.limit, model, accepted, only_tried)

    def crossing(self, line: Line, stds: float) -> _Crossing:
        """Where the model, plus so many standard deviations, first goes past a limit."""
        points = line.points(_STEPS * line.length)
        distances = line.distances(points)
        excess = self.model.excess(points).plus(stds)
        beyond_tolerance = excess - self.model.tolerances
        unacceptable = np.flatnonzero((beyond_tolerance > 0).any(axis=1) & (distances > 0))
        if not len(unacceptable):
            return _Crossing(line.length, BOUND)
        first = unacceptable[0]
        cause = int(beyond_tolerance[first].argmax())
        last_within = np.flatnonzero(excess[:first, cause] <= 0).max(initial=0)
        distance = distances[last_within]
        before, after = excess[last_within : last_within + 2, cause]
        if line.kind.levels == math.inf and before < 0:  # Interpolate linearly to the zero.
            distance += before / (before - after) * (distances[last_within + 1] - distance)
        return _Crossing(max(distance, 0.0), self.model.causes[cause])

    def end(self, line: Line) -> _RangeEnd:
        """The last value on the line that the evidence supports."""
        bracket = line.bracket(self.data, self.limit)
        sure = self.crossing(line, _STANDARD_DEVIATIONS)
        distance = sure.distance
        if self.only_tried:
            distance = min(distance, line.distances(self.accepted).max())
        if distance >= bracket.refused or _is_close(bracket.accepted, bracket.refused):
            distance = 0.0  # The trials have refuted the model, or made it needless.
        distance = max(distance, bracket.accepted)

        expected = self.crossing(line, 0.0)
        if bracket.cause and not distance <= expected.distance < bracket.refused:
            expected = _Crossing(bracket.refused, bracket.cause)
        allowed = self.allowed(line, distance)
        if allowed < distance:
            return _RangeEnd(line.code(allowed), SUBJECT_TO)
        if distance >= line.length:
            return _RangeEnd(line.code(distance), BOUND)
        cause = _cause_of_end(line, distance, expected)
        if sure == (distance, FAILURES) and expected.cause == FAILURES:
            cause = FAILURES  # The clearance from a failure is kept on purpose.
        std = abs(line.code(expected.distance) - line.code(distance)) / _STANDARD_DEVIATIONS
        return _RangeEnd(line.code(distance), cause, std)

    def allowed(self, line: Line, distance: float) -> float:
        """How much of this distance keeps the limits of `subject_to`."""
        points = line.points(np.linspace(0, distance, _LIMIT_CHECKS))
        holds = self.data.allows(points)
        if holds.all():
            return distance
        return float(line.distances(points)[max(int(holds.argmin()) - 1, 0)])

    def options(self, name: str, kind: Choice, best_code: float) -> list[Any]:
        """Those of a choice that the evidence supports."""
        axes = self.data.space.axes[name]
        codes = kind.grid()
        points = np.tile(self.data.centre, (len(codes), 1))
        points[:, axes] = kind.to_unit(codes)
        excess = self.model.excess(points).plus(_STANDARD_DEVIATIONS)
        acceptable = (excess <= self.model.tolerances).all(axis=1)
        acceptable &= self._has_evidence(kind, axes)
        rulings = Rulings.along(self.data, name, self.limit)
        acceptable[kind.from_unit(rulings.points[:, axes]).astype(int)] = rulings.causes == ""
        acceptable &= self.data.allows(points)
        return [kind.value(code) for code in codes[acceptable | (codes == best_code)]]

    def _has_evidence(self, kind: Choice, axes: slice) -> np.ndarray:
        """For each option, whether its trials are enough for the model's word to count."""

        def counts(points: np.ndarray) -> np.ndarray:
            options = kind.from_unit(points[:, axes]).astype(int)
            return np.bincount(options, minlength=len(kind.options))

        was_acceptable = counts(self.accepted) > 0
        if self.only_tried:
            return was_acceptable
        return was_acceptable | (counts(self.data.points) >= _TRIALS_OF_AN_OPTION)


def _is_close(accepted: float, refused: float) -> bool:
    return accepted >= _CLOSE * refused


def _cause_of_end(line: Line, distance: float, expected: _Crossing) -> str:
    """What the model expects to end the range, if it does so near where the evidence ends."""
    half_way = line.points(np.array([(distance + expected.distance) / 2]))
    values_between = distance < line.distances(half_way).item() < expected.distance
    is_near = _is_close(distance, expected.distance) or not values_between
    return expected.cause if is_near and expected.cause != BOUND else UNTRIED
