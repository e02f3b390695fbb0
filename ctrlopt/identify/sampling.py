"""Draws from one structure's posterior.

A normal approximation misses too much: bounds, ridges, and drifts that may or may not be there. So
it only starts a set of Markov chains, which move by differential evolution on their own past
(ter Braak and Vrugt's DE-MCz). If few steps are affordable, the draws stay close to that start.
"""

import numpy as np

from .mode import Mode

CHAINS = 24
# The best scale of a random-walk proposal in d dimensions is 2.38 / √d. Shorter ones follow ridges.
_BEST_SCALE = 2.38
_SCALE_RANGE = (0.3, 1.2)
# A start that costs this much more than the mode, for each parameter, is moved halfway to it.
_IMPLAUSIBLE = 1.5
_HALVINGS = 5
_NOISE_HALVINGS = 2
_BURN_IN_SHARE = 1 / 3


def draw(mode: Mode, count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Parameters θ from chains of so many steps, shape (count, parameters)."""
    likelihood = mode.likelihood
    size = len(mode.theta)
    history = np.empty((steps + 1, CHAINS, size))
    thetas, costs = _starts(mode, rng)
    history[0] = thetas
    for step in range(1, steps + 1):
        past = history[step // 3 : step].reshape(-1, size)
        first, second = past[rng.integers(len(past), size=(2, CHAINS))]
        scale = _BEST_SCALE / np.sqrt(2 * size) * rng.uniform(*_SCALE_RANGE, (CHAINS, 1))
        proposals = thetas + scale * (first - second)
        inside = np.all((proposals >= likelihood.low) & (proposals <= likelihood.high), axis=1)
        proposed_costs = np.full(CHAINS, np.inf)
        if inside.any():
            proposed_costs[inside] = likelihood(proposals[inside]).cost
        accepted = proposed_costs < costs + rng.exponential(size=CHAINS)
        thetas[accepted] = proposals[accepted]
        costs[accepted] = proposed_costs[accepted]
        history[step] = thetas
    kept = history[int(_BURN_IN_SHARE * steps) :].reshape(-1, size)
    return kept[rng.choice(len(kept), count, replace=count > len(kept))]


def _starts(mode: Mode, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draws from the normal approximation, brought onto plausible ground, and their costs."""
    likelihood = mode.likelihood
    root = np.linalg.cholesky(mode.curvature)
    thetas = mode.theta + np.linalg.solve(root.T, rng.standard_normal((len(root), CHAINS))).T
    reflected = 2 * np.clip(thetas, likelihood.low, likelihood.high) - thetas
    thetas = np.clip(reflected, likelihood.low, likelihood.high)
    costs = likelihood(thetas).cost
    # The noise model is the least normal part, so it gives way first and the plant's spread stays.
    is_noise = np.arange(len(root)) < likelihood.noise_count
    for halving in range(_HALVINGS):
        far = costs > mode.cost + _IMPLAUSIBLE * len(root)
        if not far.any():
            break
        moved = is_noise | (halving >= _NOISE_HALVINGS)
        thetas[far] -= moved * (thetas[far] - mode.theta) / 2
        costs[far] = likelihood(thetas[far]).cost
    return thetas, costs
