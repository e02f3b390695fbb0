"""The step in a trust region: the model's minimum or, if that would teach nothing, a probe.

A probe is the geometry-improving step of derivative-free methods. It goes a short way from the
minimum, to where the model is least sure.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.methods.geometry import clearance
from ctrlopt.methods.models.local import LocalModel
from ctrlopt.methods.models.trust_region import TrustRegion
from ctrlopt.surrogates.process import kriging_believer

from . import constants


@dataclass(frozen=True)
class TrustStep:
    """A proposed trial, with what the radius update needs to know of it.

    Attributes:
        number, point: The trial's number, and its valid point in the cube.
        length: Its distance from the centre in the model's metric, in units of the cube.
        predicted_reduction: In the user's units of cost.
        pending_trials: How many others were pending when it was chosen.
    """

    number: int
    point: np.ndarray
    length: float
    predicted_reduction: float
    is_probe: bool
    pending_trials: int


def choose_step(region: TrustRegion, rng: np.random.Generator) -> TrustStep:
    """Solve the subproblem, and probe if its solution is next to a result or a pending trial."""
    model = region.model
    history = model.history
    offset = region.minimum(rng)
    if history.noisy:
        offset = _repeat_if_near(region, offset)
        is_probe = _is_near_pending(region, offset)
    else:
        is_probe = _is_near_result(region, offset) or _is_near_pending(region, offset)
    if is_probe:
        offset = _probe(region, offset, rng)
    return TrustStep(
        number=history.number,
        point=history.space.snap(model.frame.to_cube(offset)[None])[0],
        length=float(region.lengths(offset)) * region.radius,
        predicted_reduction=model.cost.predicted_reduction(offset),
        is_probe=is_probe,
        pending_trials=len(history.pending),
    )


def _repeat_if_near(region: TrustRegion, offset: np.ndarray) -> np.ndarray:
    model = region.model
    distances = region.lengths(model.offsets - offset)
    nearest = model.rows[distances.argmin()]
    if distances.min() < constants.REPEAT_WITHIN and model.history.inside[nearest]:
        return model.frame.to_local(model.history.points[nearest])
    return offset


def _is_near_result(region: TrustRegion, offset: np.ndarray) -> bool:
    model = region.model
    closest = constants.CROWDED
    if model.is_constrained and _is_worth_a_tiny_step(model, offset):
        closest = constants.CROWDED_ON_CONSTRAINT
    distance = region.lengths(model.offsets - offset).min()
    return bool(distance < closest) or not _is_open(model, offset)


def _is_worth_a_tiny_step(model: LocalModel, offset: np.ndarray) -> bool:
    """Whether the centre is infeasible, or the model expects a real gain at the offset."""
    if (model.history.constraints[model.rows[0]] > 0).any():
        return True
    return bool(model.lower_bound(offset[None], beta=0.0)[0] < -constants.WORTHWHILE_GAIN)


def _is_near_pending(region: TrustRegion, offset: np.ndarray) -> bool:
    model = region.model
    if not len(model.history.pending):
        return False
    pending = model.frame.to_local(model.history.pending) @ region.to_ball
    distance = clearance((offset @ region.to_ball)[None], pending)[0]
    return bool(distance < constants.PENDING_CLEARANCE * _length_or_probe(region, offset))


def _probe(region: TrustRegion, offset: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A new point near `offset` where the model is least sure, or else `offset` itself."""
    model = region.model
    is_parallel = len(model.history.pending) > 0
    length = constants.PROBE_LENGTH
    if is_parallel:
        length = constants.PENDING_DODGE * _length_or_probe(region, offset)
    candidates = region.sample(offset, np.full(constants.PROBE_CANDIDATES, length), rng)
    if model.history.space.discrete.all():  # Rounding may have taken every sample back.
        candidates = np.vstack([candidates, region.adjacent_levels(offset)])
    candidates = region.ranked(candidates)
    std = _remaining_std(model, candidates)
    if is_parallel or model.is_constrained:
        std[len(candidates) // 2 :] *= constants.WORSE_HALF_DISCOUNT
    if model.is_constrained:
        misses = model.constraints.expected_violation(candidates) > 0
        std[misses] *= constants.WORSE_HALF_DISCOUNT**2
    for candidate in candidates[np.argsort(-std)]:
        if _is_open(model, candidate):
            return candidate
    return offset


def _remaining_std(model: LocalModel, offsets: np.ndarray) -> np.ndarray:
    """Shape (q,): up to a factor, the model's uncertainty once the pending trials are in."""
    pending = model.history.pending[-constants.BELIEVED_PENDING :]
    failed = model.history.failed[-constants.BELIEVED_FAILURES :]
    taken = model.frame.to_local(np.vstack([pending, failed]))
    taken = taken[np.abs(taken).max(axis=1) < constants.BELIEVED_RANGE]
    # The values only scale the standard deviation, so any single output will do.
    gp = model.gp.with_values(model.offsets[:, 0])
    _, std = kriging_believer(gp, taken).predict(offsets)
    return std


def _length_or_probe(region: TrustRegion, offset: np.ndarray) -> float:
    """The step's length, but at least that of a probe."""
    return max(float(region.lengths(offset)), constants.PROBE_LENGTH)


def _is_open(model: LocalModel, offset: np.ndarray) -> bool:
    return model.history.is_open(model.frame.to_cube(offset))
