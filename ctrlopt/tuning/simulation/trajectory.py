"""What a way of stepping a loop gives, and when both ways take a loop to be at rest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.response import Ending

from .interfaces import Accuracy

# As a share of the tolerance: the change of a signal that counts as none.
STILLNESS = 1e-5
# An error has vanished if it ends within this many times that change, or this share of its peak.
_VANISHED = 10
_LEAST_OFFSET = 1e-8
# A loop is not at rest before a step has had the time to pass round it so many times.
_LEAST_PASSES = 4


class Trajectory(NamedTuple):
    """A response in changes from the state of rest.

    Attributes:
        errors, controls: A row for each time: r - y, and the plant's inputs without their loads.
        tolerance: The one that it kept to, if it came to rest.
    """

    t: np.ndarray
    errors: np.ndarray
    controls: np.ndarray
    ending: Ending
    tolerance: float = 0.0


def earliest_rest(under_way: float, accuracy: Accuracy) -> float:
    """The time before which a loop that stands still may yet move."""
    return _LEAST_PASSES * under_way + 1 / accuracy.speed


def without_noise(resting: np.ndarray, peak: float, stillness: float) -> np.ndarray:
    """The errors at rest, with 0 for those that are no true offset."""
    noise = max(_VANISHED * stillness, _LEAST_OFFSET) * peak
    return np.where(np.abs(resting) <= noise, 0.0, resting)
