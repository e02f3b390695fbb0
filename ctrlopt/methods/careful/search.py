"""The next run: of the safe points within a step of the best runs, the most useful."""

from __future__ import annotations

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.acquisitions import LogExpectedImprovement
from ctrlopt.methods.base import StudyFinished
from ctrlopt.methods.geometry import clearance
from ctrlopt.methods.models.subset import without_repeats

from . import constants
from .runs import ModelledRuns
from .safety import Safety
from .steps import candidates_around, step_lengths


def near_start(history: History, rng: np.random.Generator, *, max_change: float) -> np.ndarray:
    """The next point while no run has succeeded, and only the start is known to have worked."""
    tried = np.vstack([history.pending, history.failed])
    if not len(tried):
        raise ValueError("The careful method starts from settings that work. Give them as x0.")
    space = history.space
    start = space.snap(tried[:1])[0]
    lengths = constants.STEP_AFTER_FAILED_START * step_lengths(space, start, max_change)
    candidates = candidates_around(space, start, lengths, rng)
    # Any candidate will do, unless it is next to a pending run.
    from_pending = clearance(candidates / lengths, history.pending / lengths)
    candidates = candidates[np.argsort(-np.minimum(from_pending, constants.SPACING), kind="stable")]
    for candidate in candidates:
        if history.is_open(candidate):
            return candidate
    if history.noisy:
        return candidates[0]
    raise StudyFinished("Every point within a step of the start has been tried.")


def next_run(
    runs: ModelledRuns, safety: Safety, rng: np.random.Generator, *, max_change: float
) -> np.ndarray:
    """The safe candidate with the highest acquisition or, if none is safe, the least risky."""
    history = runs.history
    anchors = _anchors(runs)
    longest = constants.BLIND_STEP if runs.is_blind else 1.0
    reaches = [min(safety.reach(anchor), longest) for anchor in anchors]
    batches = []
    for anchor, reach in zip(anchors, reaches, strict=True):
        lengths = reach * step_lengths(history.space, anchor, max_change)
        batches.append(candidates_around(history.space, anchor, lengths, rng))
    candidates = np.vstack(batches)

    from_tried = runs.distance(candidates, history.visited[-constants.SPACED_TRIALS :])
    if runs.is_blind:
        acquisition = _novelty(runs, candidates, anchors[0])
    else:
        acquisition = _improvement(runs, candidates, anchors[0])
        acquisition[from_tried < reaches[0] * _spacing(runs)] -= constants.CROWDING_PENALTY
    near_pending = runs.distance(candidates, history.pending) < constants.PENDING_SPACING
    acquisition[near_pending] -= constants.PENDING_PENALTY

    risk = safety.risk(candidates)
    risk[[not history.allows(point) for point in candidates]] = np.inf
    if not history.noisy:
        risk[from_tried < constants.SAME_RUN] = np.inf
    chosen = np.lexsort([-acquisition, risk])[0]  # By risk first.
    if np.isinf(risk[chosen]):  # The study would swap a repeat for a point far away.
        raise StudyFinished("Every point within a step of the best ones has been tried.")
    return candidates[chosen]


def _anchors(runs: ModelledRuns) -> np.ndarray:
    """The points of the best runs. If the very best kept the abort limits, so did they all."""
    kept = runs.kept_limits[runs.ranking]
    as_safe_as_best = runs.ranking[kept == kept[0]]
    return without_repeats(runs.points[as_safe_as_best])[: constants.ANCHORS]


def _spacing(runs: ModelledRuns) -> float:
    half_lives = len(runs.points) / (constants.SPACING_HALF_LIFE * runs.history.dimension)
    return constants.SPACING * 0.5**half_lives


def _novelty(runs: ModelledRuns, candidates: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Shape (q,): how far each candidate leaves the directions that the runs already span."""
    spanned = runs.in_steps(np.vstack([runs.points, runs.history.pending]) - best)
    moves = runs.in_steps(candidates - best)
    projected = moves @ np.linalg.pinv(spanned) @ spanned
    return np.linalg.norm(moves - projected, axis=1)


def _improvement(runs: ModelledRuns, candidates: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Shape (q,): log expected improvement plus log P(feasible), once the best meets the specs."""
    constraints = runs.constraints
    steps = runs.in_steps(candidates)
    log_probability = constraints.log_probability(steps, constants.STD_INFLATION)
    if constraints.expected_violation(runs.in_steps(best[None]))[0] > 0:
        optimistic_violation = constraints.expected_violation(steps, constants.OPTIMISTIC_BACK_OFF)
        tie_break = np.maximum(log_probability, constants.LEAST_LOG_PROBABILITY)
        return constants.TIE_BREAK_WEIGHT * tie_break - optimistic_violation
    cost, std = runs.penalised_cost(candidates)
    (best_cost,), _ = runs.penalised_cost(best[None])
    log_improvement = LogExpectedImprovement()(cost, constants.STD_INFLATION * std, best_cost)
    return np.maximum(log_improvement + log_probability, constants.LEAST_ACQUISITION)
