"""From the rival structures' modes to an ensemble of plausible plants."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .ensemble import Ensemble
from .likelihood import CURVATURE, GAIN
from .mode import Mode
from .sampling import CHAINS, draw
from .selection import score
from .structures import Dynamics

PLANTS = 300
# No structure is the true one and the evidence is approximate, so its differences count by this.
_TEMPERING = 0.7
_LEAST_WEIGHT = 0.02
_MAX_RIVALS = 6
# The chains of all structures together simulate about this many points.
_EFFORT = 3_000_000
_STEP_RANGE = (4, 150)
# The standard deviations of a nominal model's parameters take at least this many draws.
_LEAST_DRAWS = 60
# No plant is exactly its model. This is the least standard deviation of the gain and of the delay,
# as a share of each.
_FLOOR = 0.005


class Draws(NamedTuple):
    """Draws from the posterior of one structure, of which the first `share` join the ensemble."""

    mode: Mode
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
    by_structure = {mode.structure: share for mode, share in zip(modes, shares, strict=True)}
    others = [mode for mode in modes if mode is not nominal and by_structure[mode.structure]]
    chosen = [nominal, *others]
    return [_sample(mode, by_structure.get(mode.structure, 0), rng) for mode in chosen]


def _sample(mode: Mode, share: int, rng: np.random.Generator) -> Draws:
    likelihood = mode.likelihood
    count = max(share, _LEAST_DRAWS) if share else _LEAST_DRAWS
    points = sum(len(record.t) for record in likelihood.records)
    steps = int(np.clip(_EFFORT * max(share, 1) / PLANTS / (CHAINS * points), *_STEP_RANGE))
    thetas = draw(mode, count, steps, rng)
    weights = []
    for batch in np.array_split(thetas, 1 + count // (2 * CHAINS)):
        evaluation = likelihood(batch)
        root = np.linalg.cholesky(evaluation.information).transpose(0, 2, 1)
        errors = np.linalg.solve(root, rng.standard_normal((*evaluation.weights.shape, 1)))
        weights.append(evaluation.weights + errors[..., 0])
    dynamics = mode.structure.dynamics(likelihood.values(thetas), likelihood.scales)
    return Draws(mode, dynamics, np.vstack(weights), share)


def ensemble_of(rivals: Sequence[Draws], unseen_gain: float, rng: np.random.Generator) -> Ensemble:
    """The plausible plants, with the doubts that no likelihood shows.

    Args:
        unseen_gain: The standard deviation, as a share of the gain, that rounding may hide.
    """
    gain = np.concatenate([_local_gains(draws, rng)[: draws.share] for draws in rivals])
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


def _local_gains(draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """Where the gain changes with the input, each plant has that at some input within the range."""
    gains = draws.weights[:, GAIN]
    if not draws.mode.structure.curved:
        return gains
    return gains + draws.weights[:, CURVATURE] * rng.uniform(-1, 1, len(gains))
