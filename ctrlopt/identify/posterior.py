"""From the rival structures' modes to an ensemble of plausible plants."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .actuator import actuator_ends
from .curves import bend_gain, curve_gain
from .dipole import dipole_factors
from .ensemble import Ensemble
from .likelihood import DIPOLE, GAIN
from .mode import Mode
from .parameters import Scales, Values
from .sampling import CHAINS, draw
from .selection import score
from .structures import Dynamics, Extra

PLANTS = 300
# No structure is the true one and the evidence is approximate, so its differences count by this.
_TEMPERING = 0.7
_LEAST_WEIGHT = 0.02
_MAX_RIVALS = 8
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
# About this share of the plants has the gain at each end of a logged range, where it is extreme.
_AT_THE_ENDS = 0.15
# The coefficients of a numerator and of a denominator.
_WITHOUT_DIPOLE = (2, 4)
_WITH_DIPOLE = (4, 6)
# The value of each extra in a plant that lacks it.
_ABSENT = {"backlash": 0.0, "rate_limit": np.inf, "floor": -np.inf, "ceiling": np.inf}
_ABSENT |= {"curvature": 0.0, "curve_shape": 1.0, "bend": 0.0, "gain_spread": 0.0}


class Draws(NamedTuple):
    """Draws from the posterior of one structure, of which the first `share` join the ensemble."""

    mode: Mode
    values: Values
    dynamics: Dynamics
    weights: np.ndarray
    share: int


class DrawnPlants(NamedTuple):
    """Equally likely plants, each with what it has beyond a transfer function.

    Attributes:
        linear: With the gain of an average log, in the middle of the ranges of `scales`.
        extras: By name, each of shape (plants,), in the input's units and seconds. The gain's
            spread between logs is a share of it. `curves` explains the curve and the bend.
    """

    linear: Ensemble
    extras: dict[str, np.ndarray]
    scales: Scales

    def gains_at(self, u: ArrayLike, y: ArrayLike) -> np.ndarray:
        """At this input and measurement, as multiples of those of `linear`."""
        curve = curve_gain(
            self.extras["curvature"], self.extras["curve_shape"], u, self.scales.inputs
        )
        return curve * bend_gain(self.extras["bend"], y, self.scales.outputs)

    def anywhere(self, rng: np.random.Generator) -> Ensemble:
        """Each with the gain of some log, at some point within the logged ranges."""
        places = rng.uniform(-_AT_THE_ENDS, 1 + _AT_THE_ENDS, (2, len(self.linear)))
        u = np.interp(places[0], (0, 1), self.scales.inputs)
        y = np.interp(places[1], (0, 1), self.scales.outputs)
        return self.linear.times(self.gains_at(u, y) * rng.lognormal(0, self.extras["gain_spread"]))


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


def plausible_plants(
    rivals: Sequence[Draws], unseen_gain: float, rng: np.random.Generator
) -> DrawnPlants:
    """The rivals' shares together, with the doubts that no likelihood shows.

    Args:
        unseen_gain: The standard deviation, as a share of the gain, that rounding may hide.
    """
    scales = rivals[0].mode.likelihood.scales
    order = rng.permutation(sum(draws.share for draws in rivals))

    def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
        shares = [part[: draws.share] for part, draws in zip(parts, rivals, strict=True)]
        return np.concatenate(shares)[order]

    has_dipole = any(Extra.DIPOLE in each.mode.structure.extras for each in rivals if each.share)
    plants = [transfer_functions(each.dynamics, each.values, each.weights) for each in rivals]
    lengths = _WITH_DIPOLE if has_dipole else _WITHOUT_DIPOLE
    num = joined(_resized(each.num, lengths[0]) for each in plants)
    den = joined(_resized(each.den, lengths[1]) for each in plants)
    delay = joined(each.delay for each in plants)
    gain = 1 + np.hypot(_FLOOR, unseen_gain) * rng.standard_normal(len(delay))
    delay *= 1 + _FLOOR * rng.standard_normal(len(gain))
    # Either the input moved at its sample, or at any time since the one before.
    delay = np.maximum(delay, 0) + scales.timing * np.maximum(rng.uniform(-1, 1, len(gain)), 0)
    found = [extras_of(draws.values, scales) for draws in rivals]
    extras = {
        name: joined(each.get(name, np.full(PLANTS, absent)) for each in found)
        for name, absent in _ABSENT.items()
    }
    return DrawnPlants(Ensemble(num, den, delay).times(gain), extras, scales)


def transfer_functions(dynamics: Dynamics, values: Values, weights: np.ndarray) -> Ensemble:
    """Those of a batch of models, with their gains and any dipole."""
    gains = weights[:, GAIN, None]
    num = gains * dynamics.num[:, 1::-1]
    den = dynamics.den[:, ::-1]
    if "dipole_time" in values:
        zeros, poles = dipole_factors(values, weights[:, DIPOLE] / gains)
        num = np.array(list(map(np.convolve, num, zeros)))
        den = np.array(list(map(np.convolve, den, poles)))
    return Ensemble(num, den, dynamics.delay)


def _resized(polynomials: np.ndarray, length: int) -> np.ndarray:
    return np.pad(polynomials, ((0, 0), (length, 0)))[:, -length:]


def extras_of(values: Mapping[str, Any], scales: Scales) -> dict[str, Any]:
    """Those among the parameters of one model or of a batch, as in `DrawnPlants`."""
    logarithms = ("backlash", "rate_limit", "gain_spread")
    found = {name: np.exp(value) for name, value in values.items() if name in logarithms}
    of_curves = ("curvature", "curve_shape", "bend")
    found |= {name: value for name, value in values.items() if name in of_curves}
    return found | actuator_ends(values, scales)
