"""Whether a loop calms down once a scenario is over.

With limits or a nonlinear plant, a scenario may upset a loop further than the standard steps do,
and leave it swinging or running away although it is stable for small signals.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.scenario.signals import MAX_TIMES

from .grids import Grids

# The last values of a scenario are held for so many horizons, each in turn until the loop is at
# rest. Behind a rate limit, a large swing is far slower than the small signals that set a horizon.
_HORIZONS = (4, 32, 256)
# As shares of its largest error: the move of a loop at rest, and of one that still moves.
_AT_REST = 1e-3
_STILL_MOVES = 0.05
# A move is unabated if it is this share of the one before.
_UNABATED = 0.8
# It swings if it passes its mean so many times.
_LEAST_CROSSINGS = 4


def upsets(scenario: Scenario, grids: Grids, controller: Controller) -> bool:
    """Whether the loop swings or grows unabated, long after it. A slow return is neither."""
    if not scenario.can_end_at_rest:
        return False
    grids = replace(grids, resolution=grids.resolution._replace(density=1, is_final=False))
    end = scenario.t[-1]
    for horizons in _HORIZONS:
        time = min(horizons * grids.resolution.horizon, _longest(scenario, grids) - end)
        longer = scenario.prolonged(time)
        simulation = grids.simulator_for(longer).closed_by(controller, grids.accuracy)
        response = simulation.run(grids.stimuli(longer)[0])
        if response.ending is Ending.DIVERGED:
            return True
        if response.t[-1] <= end:
            return False
        earlier, later = _last_quarters(response, end)
        size = np.abs(response.errors).max()
        if _move(later) <= _AT_REST * size:
            return False
        if _is_restless(earlier, later, size):
            return True
    return False


def _longest(scenario: Scenario, grids: Grids) -> float:
    """A discrete plant, or a discrete model of the load, limits a scenario's length."""
    periods = [grids.plant.dt, scenario.path and scenario.path.rational.dt]
    return MAX_TIMES * min(filter(None, periods), default=math.inf)


def _last_quarters(response: Response, end: float) -> tuple[np.ndarray, np.ndarray]:
    """The errors in the last two quarters of the time after the end, each from the point before."""
    t = response.t
    half, last = np.searchsorted(t, end + np.array([0.5, 0.75]) * (t[-1] - end)) - 1
    return response.errors[half : last + 1], response.errors[last:]


def _move(errors: np.ndarray) -> float:
    return float(np.ptp(errors, axis=0).max())


def _is_restless(earlier: np.ndarray, later: np.ndarray, size: float) -> bool:
    """`size` is the largest error of the whole response."""
    if _move(later) <= max(_STILL_MOVES * size, _UNABATED * _move(earlier)):
        return False
    late = np.concatenate([earlier, later])
    crossings = np.count_nonzero(np.diff(late > late.mean(axis=0), axis=0), axis=0).max()
    return bool(crossings >= _LEAST_CROSSINGS or np.abs(late[-1]).max() == size)
