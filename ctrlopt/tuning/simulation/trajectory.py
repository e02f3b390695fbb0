"""What a way of stepping a loop gives, and when both ways take a loop to be at rest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ctrlopt.tuning.response import Ending, Response
from ctrlopt.tuning.scenario import Stimulus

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
        tolerance: The one that it kept to, if it was not cut short.
        setpoints: A row for each time, if they follow a timeline.
    """

    t: np.ndarray
    errors: np.ndarray
    controls: np.ndarray
    ending: Ending
    tolerance: float = 0.0
    setpoints: np.ndarray | None = None


def as_response(
    stimulus: Stimulus, trajectory: Trajectory, u: np.ndarray, u0: np.ndarray
) -> Response:
    """In absolute values. u is the trajectory's controls as such, and u0 their state of rest."""
    site = stimulus.site
    changes = stimulus.setpoint if trajectory.setpoints is None else trajectory.setpoints
    r = changes + [site.y0[output] for output in site.controlled]
    response = Response(
        trajectory.t,
        _squeezed(r),
        _squeezed(r - trajectory.errors),
        _squeezed(u),
        scenario=stimulus.scenario,
        step=stimulus.size,
        u0=_squeezed(u0),
        channel=stimulus.channel,
        ending=trajectory.ending,
    )
    # In r - y, a large y0 would round a small error away.
    response.e = _squeezed(trajectory.errors)
    response.tolerance = trajectory.tolerance
    return response


def _squeezed(signal: np.ndarray) -> np.ndarray:
    """Without its last axis, if that holds a single channel."""
    return signal[..., 0] if signal.shape[-1] == 1 else signal


def earliest_rest(under_way: float, accuracy: Accuracy) -> float:
    """The time before which a loop that stands still may yet move."""
    return _LEAST_PASSES * under_way + 1 / accuracy.speed


def without_noise(resting: np.ndarray, peak: float, stillness: float) -> np.ndarray:
    """The errors at rest, with 0 for those that are no true offset."""
    noise = max(_VANISHED * stillness, _LEAST_OFFSET) * peak
    return np.where(np.abs(resting) <= noise, 0.0, resting)
