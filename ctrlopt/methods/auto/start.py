"""The first points: the middle, then a step from the best along each of d perpendicular lines."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.methods.geometry import distance_scale
from ctrlopt.methods.initial import exploring_point

from . import constants


def is_starting(history: History) -> bool:
    """Whether there are still too few results for a local model."""
    return history.best is None or len(history.costs) <= _step_count(history)


def starting_point(history: History, rng: np.random.Generator) -> np.ndarray:
    """The next point (d,) of the start."""
    if not len(history.visited):
        return rng.uniform(*constants.START_RANGE, history.dimension)
    if history.best is None and len(history.costs) == len(history.visited):
        return history.points[history.costs.argmin()].clip(0, 1)  # All data lie outside the box.
    asked = len(history.costs) + len(history.pending)
    has_origin = history.best is not None or len(history.pending) > 0
    if not has_origin or asked > 2 * _step_count(history):  # Each line has two directions.
        return exploring_point(history, rng)
    origin = history.pending[0] if history.best is None else history.points[history.best]
    step = _step(history, asked, rng)
    leaves_cube = np.abs(origin + step - 0.5) > 0.5
    step = np.where(leaves_cube, -step, step)
    if not history.allows(origin + step) and history.allows(origin - step):
        step = -step
    return np.where(history.space.unordered, rng.random(history.dimension), origin + step)


def _step_count(history: History) -> int:
    """A gradient needs d steps, but they must leave half of the budget for using it."""
    if history.budget is None:
        return history.dimension
    return min(history.dimension, max(history.budget // 2, 1))


def _step(history: History, asked: int, rng: np.random.Generator) -> np.ndarray:
    """The step (d,) that follows this many told or pending trials."""
    dimension = history.dimension
    count = _step_count(history)
    # The lines come from the study's seed, so that every ask finds the same ones.
    lines, _ = np.linalg.qr(np.random.default_rng(history.seed).normal(size=(dimension, dimension)))
    length = constants.FIRST_STEP * math.sqrt(distance_scale(dimension))
    step = length * lines[(asked - 1) % count]
    if asked > count:  # Workers are idle until the first results come.
        step *= constants.RETURN_STEP
    failures = len(history.failed)
    if failures:  # Each failure reverses the direction.
        step *= (-1) ** failures * rng.uniform(*constants.RETREAT_RANGE)
    return step
