"""What one simulation applies to a loop."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .timeline import Timeline


class StepSizes(NamedTuple):
    """How far to step each set-point, and the load on each input. A size of 0 is not run."""

    setpoint: np.ndarray
    load: np.ndarray


class LoopSite(NamedTuple):
    """What a scenario has to know of the loop that it is applied to.

    Attributes:
        y0: Each output of the plant at rest.
        controlled: The outputs that have a set-point.
        dt: The controller's sample time, or 0.
        is_discrete: Whether the plant has values only at those samples.
    """

    y0: tuple[float, ...]
    controlled: tuple[int, ...]
    inputs: int
    dt: float
    is_discrete: bool = False


class Applied(NamedTuple):
    """A stimulus at some times, as changes from rest. Each has a row for each time.

    Attributes:
        load: What is added to the plant's inputs.
        disturbance: What is added to its outputs. It is part of y, and of the error.
        noise: What is added to the measurements alone.
        measured: The scenario's loads, for a feedforward. It has no column if none is measured.
    """

    setpoint: np.ndarray
    load: np.ndarray
    disturbance: np.ndarray
    noise: np.ndarray
    measured: np.ndarray


@dataclass(frozen=True, eq=False)
class Stimulus:
    """What one simulation applies to a loop at rest, from t = 0 on: steps, or a timeline.

    Attributes:
        scenario: The `Scenario` that it belongs to.
        channel, size: Which set-point or input is stepped, and how far. 0 and 1 for a timeline.
        setpoint: The step of each set-point.
        load: The step that is added to each input of the plant.
    """

    scenario: Any
    site: LoopSite
    channel: int
    size: float
    setpoint: np.ndarray
    load: np.ndarray
    timeline: Timeline | None = None

    @property
    def key(self) -> Hashable:
        """Equal for stimuli that apply the same."""
        return self.scenario, self.site, self.channel, self.size

    @property
    def end(self) -> float:
        """When the simulation ends. One of a step goes on until the loop is at rest."""
        return math.inf if self.timeline is None else self.timeline.end

    def at(self, t: np.ndarray) -> Applied:
        """Its values at rising times from 0 on. At a jump they are the new ones."""
        timeline = self.timeline
        none = np.zeros((len(t), len(self.site.y0)))
        if timeline is None:
            each_time = np.ones((len(t), 1))
            return Applied(
                each_time * self.setpoint, each_time * self.load, none, none, none[:, :0]
            )
        return Applied(
            timeline.setpoint.at(t),
            timeline.load.at(t),
            none if timeline.disturbance is None else timeline.disturbance.at(t),
            timeline.noise.at(t),
            timeline.measured.at(t),
        )
