"""The weights at which a network decides as a given policy does, or as nearly as it can."""

import math
import warnings

import numpy as np

from sring.policies import NetworkPolicy, Policy, WeightLayout

from .instance import RingInstance

# ---- Imitation ----
# The situations come from this many laps of the policy's own day, which gives some thousands.
_WATCHED_LAPS = 5000
# Steps times sites. It keeps the trace of a large ring to some tens of MB.
_MAX_WATCHED_CELLS = 2 * 10**7
# The weight of the L2 penalty: small, since the answers hold no noise.
_PENALTY = 1e-3
_MAX_ITERATIONS = 500
# A small MLP often loses its units to a bad first draw, so the best of a few fits is kept.
_MLP_FITS = 5


def starting_weights(
    instance: RingInstance, layout: WeightLayout, policy: Policy, is_seen: np.ndarray
) -> np.ndarray:
    """All weights of the layout, in [-1, 1].

    A network that fits into the layout keeps every decision. Any other policy is imitated.

    Args:
        is_seen: Shape (weights,). The others must be 0.
    """
    weights = _embedded(policy, layout) if isinstance(policy, NetworkPolicy) else None
    if weights is None or weights[~is_seen].any():
        weights = _imitation(instance, layout, policy, is_seen[: layout.inputs])
    return weights if np.abs(weights).max() <= 1 else within_bounds(weights, layout)


def within_bounds(weights: np.ndarray, layout: WeightLayout) -> np.ndarray:
    """The same network, with the largest weight of each layer between 0.5 and 1 in size."""
    if not layout.hidden:
        return weights / _power_of_two_above(weights)
    first_output = layout.hidden * layout.inputs
    scaled = weights.copy()
    unit_scale = _power_of_two_above(weights[:first_output])
    scaled[:first_output] /= unit_scale
    scaled[-1] /= unit_scale  # The bias shrinks with the units' activations.
    scaled[first_output:] /= _power_of_two_above(scaled[first_output:])
    return scaled


def _power_of_two_above(weights: np.ndarray) -> float:
    """Dividing by a power of two rounds nothing, so that ties stay ties."""
    _, exponent = math.frexp(np.abs(weights).max())
    return math.ldexp(1, min(exponent, np.finfo(float).maxexp - 1))


def _embedded(policy: NetworkPolicy, layout: WeightLayout) -> np.ndarray | None:
    """The policy's own weights in a layout with at least its units and inputs, or else None."""
    own = policy.layout(layout.sites)
    if own.hidden > layout.hidden or own.inputs > layout.inputs:
        return None
    weights = policy.weights_for(layout.sites)
    if layout.hidden and not own.hidden:
        # max(0, s) is positive where s is. A second unit makes it s = max(0, s) − max(0, −s).
        signs = np.array([1.0, -1.0][: layout.hidden])
        weights = np.concatenate([np.outer(signs, weights).ravel(), signs, [0]])
        own = own._replace(hidden=len(signs))
    return layout.taken_from(own, weights)


def _imitation(
    instance: RingInstance, layout: WeightLayout, policy: Policy, is_seen: np.ndarray
) -> np.ndarray:
    """A classifier's weights, fitted to the policy's decisions. `is_seen` has an entry an input."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    inputs, takes = _watched_decisions(instance, layout, policy)
    if takes.all() or not takes.any():
        constant = np.zeros(layout.size)
        constant[-1 if layout.hidden else 0] = 1 if takes.all() else -1
        return constant

    inputs = inputs * is_seen
    fits = []
    for seed in range(_MLP_FITS if layout.hidden else 1):
        classifier = MLPClassifier(
            (layout.hidden,) if layout.hidden else (),
            solver="lbfgs",
            alpha=_PENALTY,
            max_iter=_MAX_ITERATIONS,
            random_state=seed,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # It is only a start.
            fits.append(classifier.fit(inputs, takes))
    best = min(fits, key=lambda fit: fit.loss_)

    units = best.coefs_[0].T * is_seen
    units[:, 0] += best.intercepts_[0]  # car_here is 1 at every decision, so it is the bias.
    if not layout.hidden:
        return units[0]
    return np.concatenate([units.ravel(), best.coefs_[1].ravel(), best.intercepts_[1]])


def _watched_decisions(
    instance: RingInstance, layout: WeightLayout, policy: Policy
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs (k, inputs) wherever the policy's day has a free car, and its answers (k,)."""
    sites = layout.sites
    steps = min(_WATCHED_LAPS * sites, _MAX_WATCHED_CELLS // sites)
    trace = instance.simulate(policy).trace(steps)
    inputs = []
    takes = []
    for site, first_visit in enumerate(instance.building.first_visits.tolist()):
        cars = np.roll(trace.cars[first_visit::sites], -site, axis=1)
        customers = np.roll(trace.customers[first_visit::sites], -site, axis=1)
        is_free = (cars[:, 0] == 1) & (cars[:, 1] == 0)
        cars = cars[is_free]
        customers = customers[is_free]
        customers[:, 0] = 1  # Asks what the car would do, whether or not someone has come.
        own_site = np.zeros((len(cars), layout.inputs - 2 * sites))
        own_site[:, site : site + 1] = 1
        inputs.append(np.hstack([cars, customers, own_site]))
        takes.append(policy.takes(cars, customers, site))
    return np.concatenate(inputs), np.concatenate(takes)
