"""Steps when repeats differ.

The centre is the model's best, not the luckiest sample. The region stays wide: in a small one
the noise would hide the cost's shape, so a bad result is no reason to shrink it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.geometry import distance_scale
from ctrlopt.methods.models.constants import NOISY_RADIUS
from ctrlopt.methods.models.cost import WarpedCost
from ctrlopt.methods.models.recommendation import Incumbent
from ctrlopt.methods.models.trust_region import TrustRegion
from ctrlopt.surrogates.base import Context

from . import constants
from .probing import choose_step
from .wide import scouting_step


@dataclass
class NoisyState:
    """What the memo keeps.

    Attributes:
        widening: The factor on the radius that lets the cost vary more than the noise.
    """

    incumbent: Incumbent = field(default_factory=Incumbent)
    widening: float = 1.0


def noisy_step(history: History, state: NoisyState, context: Context) -> np.ndarray:
    """The next point (d,). It updates the state."""
    if history.number % constants.SCOUTING_PERIOD == 0:
        return scouting_step(history, context)
    # A model of the signal only exploits, so it takes turns with one of the cost.
    model = state.incumbent.refit(history, use_signal=history.number % 2 == 1)
    if isinstance(model.cost, WarpedCost):
        state.widening = _next_widening(state.widening, model.cost, model.rows)
    radius = _scheduled_radius(history) * (state.widening * distance_scale(history.dimension))
    region = TrustRegion(model, radius, beta=constants.NOISY_BETA, back_off=constants.BACK_OFF)
    return choose_step(region, context.rng).point


def _scheduled_radius(history: History) -> float:
    half_lives = len(history.costs) / (constants.EXTRA_RADIUS_HALF_LIFE * history.dimension)
    return NOISY_RADIUS + constants.EXTRA_RADIUS * 0.5**half_lives


def _next_widening(widening: float, cost: WarpedCost, rows: np.ndarray) -> float:
    latest = np.argsort(rows)[-constants.FLATNESS_WINDOW :]
    is_flat = cost.values[latest].std() < cost.noise_std
    factor = constants.WIDEN if is_flat else constants.NARROW
    return float(np.clip(widening * factor, 1, constants.MOST_WIDENING))
