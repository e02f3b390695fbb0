"""Whether a loop calms down once a scenario is over.

With limits or a nonlinear plant, a scenario may upset a loop further than the standard steps do,
and leave it swinging or running away although it is stable for small signals.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.scenario.signals import MAX_TIMES

from .grids import Grids

# The last values of a scenario are held for so many horizons, each in turn until the loop is at
# rest. Behind a rate limit, a large swing is far slower than the small signals that set a horizon.
_HORIZONS = (4, 32, 256)
# As shares of its largest error: the late move of a loop at rest, and of one that still moves.
_AT_REST = 1e-3
_STILL_MOVES = 0.05


def upsets(scenario: Scenario, grids: Grids, controller: Controller) -> bool:
    """Whether the loop still swings or grows, long after it. A slow return is neither."""
    if not scenario.can_end_at_rest:
        return False
    grids = replace(grids, resolution=grids.resolution._replace(density=1, is_final=False))
    end = scenario.t[-1]
    horizon = grids.resolution.horizon
    for horizons in _HORIZONS:
        time = min(horizons * horizon, _longest(scenario, grids) - end)
        longer = scenario.prolonged(time)
        simulation = grids.simulator_for(longer).closed_by(controller, grids.accuracy)
        response = simulation.run(grids.stimuli(longer)[0])
        if response.ending is Ending.DIVERGED:
            return True
        if response.t[-1] < end + horizon:  # Any loop may still move.
            return False
        late = response.errors[np.searchsorted(response.t, (end + response.t[-1]) / 2) - 1 :]
        move = np.ptp(late, axis=0).max()
        size = np.abs(response.errors).max()
        if move <= _AT_REST * size or response.ending.is_early:
            break
    return bool(move > _STILL_MOVES * size and not _returns(late, _AT_REST * size))


def _longest(scenario: Scenario, grids: Grids) -> float:
    """A discrete plant, or a discrete model of the load, limits a scenario's length."""
    periods = [grids.plant.dt, scenario.path.rational.dt if scenario.path else 0.0]
    return MAX_TIMES * min(filter(None, periods), default=math.inf)


def _returns(errors: np.ndarray, slack: float) -> bool:
    """Whether each error only shrinks, up to this slack."""
    sizes = np.abs(errors)
    return bool(np.all(sizes <= np.minimum.accumulate(sizes) + slack))
