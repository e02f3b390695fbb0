"""From the rival structures' modes to an ensemble of plausible plants."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .ensemble import Ensemble
from .likelihood import CURVATURE, GAIN
from .mode import Mode
from .parameters import Values
from .sampling import CHAINS, draw
from .selection import score
from .structures import Dynamics, Extra

PLANTS = 300
# No structure is the true one and the evidence is approximate, so its differences count by this.
_TEMPERING = 0.7
_LEAST_WEIGHT = 0.02
_MAX_RIVALS = 6
# The chains of all structures together simulate about this many points.
_EFFORT = 2_800_000
_POINTS_A_RECORD = 150  # What it costs to set one up.
_LEAST_STEPS = 2
_MOST_STEPS = 240
# The standard deviations of a nominal model's parameters take at least this many draws.
LEAST_DRAWS = 60
# No plant is exactly its model. This is the least standard deviation of the gain and of the delay,
# as a share of each.
_FLOOR = 0.005


class Draws(NamedTuple):
    """Draws from the posterior of one structure, of which the first `share` join the ensemble."""

    mode: Mode
    values: Values
    dynamics: Dynamics
    weights: np.ndarray
    share: int


def sample_rivals(modes: Sequence[Mode], nominal: Mode, rng: np.random.Generator) -> list[Draws]:
    """Draws of the nominal structure, and then of each other that has weight."""
    scores = np.array([score(mode) for mode in modes])
    weights = np.exp(_TEMPERING * (scores - scores.max()))
    weights[_MAX_RIVALS:] = 0
    weights[weights < _LEAST_WEIGHT * weights.sum()] = 0
    shares = np.diff(np.round(PLANTS * np.cumsum(weights) / weights.sum()), prepend=0).astype(int)
    own = sum(share for mode, share in zip(modes, shares, strict=True) if mode is nominal)
    rivals = [_sample(nominal, own, max(own, LEAST_DRAWS), rng)]
    for mode, share in zip(modes, shares, strict=True):
        if share and mode is not nominal:
            rivals.append(_sample(mode, share, share, rng))
    return rivals


def _sample(mode: Mode, share: int, count: int, rng: np.random.Generator) -> Draws:
    likelihood = mode.likelihood
    points = sum(len(record.t) + _POINTS_A_RECORD for record in likelihood.records)
    most = min(_EFFORT / (CHAINS * points), _MOST_STEPS)
    steps = max(round(most * count / PLANTS), _LEAST_STEPS)
    thetas = draw(mode, count, steps, rng)
    weights = []
    for batch in np.array_split(thetas, 1 + count // (2 * CHAINS)):
        evaluation = likelihood(batch)
        root = np.linalg.cholesky(evaluation.information).transpose(0, 2, 1)
        errors = np.linalg.solve(root, rng.standard_normal((*evaluation.weights.shape, 1)))
        weights.append(evaluation.weights + errors[..., 0])
    values = likelihood.values(thetas)
    dynamics = mode.structure.dynamics(values, likelihood.scales)
    return Draws(mode, values, dynamics, np.vstack(weights), share)


def ensemble_of(
    rivals: Sequence[Draws],
    unseen_gain: float,
    rng: np.random.Generator,
    working_range: Sequence[float] = (),
) -> Ensemble:
    """The plausible plants, with the doubts that no likelihood shows.

    Args:
        unseen_gain: The standard deviation, as a share of the gain, that rounding may hide.
        working_range: See `fit_model`.
    """
    gain = np.concatenate([_local_gains(d, working_range, rng)[: d.share] for d in rivals])
    num, den, delay = (
        np.concatenate([draws.dynamics[part][: draws.share] for draws in rivals])
        for part in range(len(Dynamics._fields))
    )
    gain *= 1 + np.hypot(_FLOOR, unseen_gain) * rng.standard_normal(len(gain))
    delay *= 1 + _FLOOR * rng.standard_normal(len(gain))
    # Either the input moved at its sample, or at any time since the one before.
    period = rivals[0].mode.likelihood.scales.period
    delay = np.maximum(delay, 0) + period * np.maximum(rng.uniform(-1, 1, len(gain)), 0)
    order = rng.permutation(len(gain))
    return Ensemble((gain[:, None] * num[:, 1::-1])[order], den[order, ::-1], delay[order])


def _local_gains(
    draws: Draws, working_range: Sequence[float], rng: np.random.Generator
) -> np.ndarray:
    """Where the gain changes, each plant has that of some run, at some input within the range."""
    gains = draws.weights[:, GAIN]
    if Extra.CURVE in draws.mode.structure.extras:
        slopes = [rng.uniform(-1, 1, len(gains))]
        if working_range:
            slopes = list(np.interp(working_range, draws.mode.likelihood.scales.inputs, [-1, 1]))
        local = np.array([gains + draws.weights[:, CURVATURE] * slope for slope in slopes])
        gains = np.choose(np.abs(local).argmax(axis=0), local)
    spread = np.exp(draws.values.get("gain_spread", -np.inf))
    return gains * np.exp(spread * rng.standard_normal(len(gains)))
