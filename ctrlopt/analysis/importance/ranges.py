"""How far each parameter can move from the best point, with the others at their best values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ctrlopt.core.parameters import Choice, Real
from ctrlopt.core.space import Space

from .evaluations import Evaluations
from .neighbourhood import NeighbourhoodModel

# What ends a range, besides the causes of `NeighbourhoodModel`.
BOUND = "bound"
UNTRIED = "untried beyond"

# Shares of the way to a bound: fine near the best point, where a converged search's answer lies.
_STEPS = np.unique(np.r_[0, np.geomspace(1e-12, 1, 200), np.linspace(0, 1, 60)])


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


class _RangeEnd(NamedTuple):
    value: float
    cause: str
    std: float = 0.0


def blank_ranges(space: Space) -> pd.DataFrame:
    """The table of `acceptable_ranges` when nothing is known."""
    rows = [AcceptableRange(options=None) for _ in space.names]
    return pd.DataFrame(rows, index=list(space.names))


def acceptable_ranges(
    data: Evaluations, best_cost: float, margin: float, importances: np.ndarray
) -> pd.DataFrame:
    """A row for each parameter: where the cost has risen by `margin`, or something else ends it.

    Args:
        importances: Shape (parameters,): over the whole box.
    """
    space = data.space
    activity = np.repeat(importances, [kind.width for kind in space.parameters.values()])
    model = NeighbourhoodModel.around(data, best_cost, margin, activity)
    best_codes = space.from_unit(model.best[None])[0]
    rows = []
    for best_code, (name, kind) in zip(best_codes, space.parameters.items(), strict=True):
        if isinstance(kind, Choice):
            rows.append(_range_of_choice(model, kind, space.axes[name], best_code))
        else:
            rows.append(_range_of_number(model, kind, space.axes[name], best_code))
    table = pd.DataFrame(rows, index=list(space.names))
    # As objects, whole numbers stay whole beside floats.
    table["best"] = pd.Series([row.best for row in rows], table.index, dtype=object)
    return table


def within_trials(
    ranges: pd.DataFrame, data: Evaluations, limit: float, *, every_end: bool = False
) -> pd.DataFrame:
    """The ranges, with those that run to a bound cut off at the farthest acceptable trial.

    Args:
        every_end: Cut off any end that lies beyond that trial, as where one might do harm.
    """
    if data.best is None:
        return ranges
    acceptable = data.inside & data.feasible & (data.costs <= limit)
    tried = data.space.from_unit(np.vstack([data.best, data.points[acceptable]]))
    ranges = ranges.copy()
    for side, farthest in (("lower", tried.min(axis=0)), ("upper", tried.max(axis=0))):
        beyond = ranges[side] < farthest if side == "lower" else ranges[side] > farthest
        cut = beyond & (every_end | (ranges[f"{side}_limit"] == BOUND))
        ranges.loc[cut, side] = farthest[cut]
        ranges.loc[cut, f"{side}_limit"] = UNTRIED
    return ranges


def _range_of_choice(
    model: NeighbourhoodModel, kind: Choice, axes: slice, best_code: float
) -> AcceptableRange:
    codes = kind.grid()
    points = np.tile(model.best, (len(codes), 1))
    points[:, axes] = kind.to_unit(codes)
    within_limits = (model.excess(points).mean <= model.tolerances).all(axis=1)
    options = [kind.value(code) for code in codes[within_limits | (codes == best_code)]]
    return AcceptableRange(best=kind.value(best_code), options=options)


def _range_of_number(
    model: NeighbourhoodModel, kind: Real, axes: slice, best_code: float
) -> AcceptableRange:
    if kind.width:
        lower = _end_towards(0.0, model, kind, axes)
        upper = _end_towards(1.0, model, kind, axes)
    else:
        lower = upper = _RangeEnd(best_code, BOUND)
    return AcceptableRange(
        best=kind.value(best_code),
        lower=lower.value,
        upper=upper.value,
        lower_std=lower.std,
        upper_std=upper.std,
        lower_limit=lower.cause,
        upper_limit=upper.cause,
    )


def _end_towards(bound: float, model: NeighbourhoodModel, kind: Real, axes: slice) -> _RangeEnd:
    """The last acceptable value on the way from the best point to a face of the unit cube.

    Its standard deviation is half the distance between the ends that the model gives one standard
    deviation above its mean and one below.
    """
    points = np.tile(model.best, (len(_STEPS), 1))
    points[:, axes] += (bound - points[:, axes]) * _STEPS[:, None]
    if kind.levels < math.inf:
        points[1:, axes] = kind.to_unit(kind.from_unit(points[1:, axes]))
    positions = points[:, axes.start]
    excess = model.excess(points)

    expected = _first_crossing(positions, excess.mean, bound, model, kind)
    pessimistic = _first_crossing(positions, excess.mean + excess.std, bound, model, kind)
    optimistic = _first_crossing(positions, excess.mean - excess.std, bound, model, kind)
    return expected._replace(std=abs(optimistic.value - pessimistic.value) / 2)


def _first_crossing(
    positions: np.ndarray, excess: np.ndarray, bound: float, model: NeighbourhoodModel, kind: Real
) -> _RangeEnd:
    """Where the first cause to go past its tolerance crosses 0.

    Args:
        positions: Shape (q,): along the parameter's axis, from the best point to `bound`.
        excess: Shape (q, causes), at those positions.
    """
    has_moved = positions != positions[0]
    unacceptable = np.flatnonzero((excess > model.tolerances).any(axis=1) & has_moved)
    if not len(unacceptable):
        return _RangeEnd(_code_at(kind, bound), BOUND)
    first = unacceptable[0]
    cause = int((excess[first] - model.tolerances).argmax())
    last_within = np.flatnonzero(excess[:first, cause] <= 0).max(initial=0)
    position = positions[last_within]
    before, after = excess[last_within : last_within + 2, cause]
    if kind.levels == math.inf and before < 0:  # Interpolate linearly to the zero.
        position += before / (before - after) * (positions[last_within + 1] - position)
    return _RangeEnd(_code_at(kind, position), model.causes[cause])


def _code_at(kind: Real, position: float) -> float:
    return float(kind.from_unit(np.array([[position]]))[0])
