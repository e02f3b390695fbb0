"""A scenario's signals for one plant, and the model through which a load reaches the outputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .profile import SAME_TIME, Profile
from .signals import MAX_TIMES

if TYPE_CHECKING:  # Scoring a log needs no SciPy, so models are imported on first use.
    from ctrlopt.tuning.linear.dead_time import DelayedSystem
    from ctrlopt.tuning.linear.system import System

_NAME = "The model of the load"


@dataclass(frozen=True, eq=False)
class Disturbance:
    """What a load adds to the outputs: a continuous model, and its inputs as they arrive."""

    model: System
    inputs: Profile

    @classmethod
    def of(cls, path: DelayedSystem, load: Profile, end: float) -> Disturbance:
        from ctrlopt.tuning.linear.forced import stepped_outputs

        arriving = [load.channel(tap.input).delayed(tap.delay) for tap in path.taps]
        disturbance = cls(path.rational, Profile.joined(arriving))
        if not path.rational.dt:
            return disturbance
        t = sample_times(path.rational.dt, end)
        return disturbance._holding(t, stepped_outputs(path.rational, disturbance.inputs.at(t)))

    def at(self, t: np.ndarray, before: np.ndarray | bool = False) -> np.ndarray:
        """Shape (len(t), outputs), at times that never fall. `Profile.at` explains `before`."""
        from ctrlopt.tuning.linear.forced import forced_outputs

        model = self.model
        inputs = self.inputs
        direct = np.zeros((len(t), len(model.C)))
        if model.D.any():
            direct = inputs.at(t, before) @ model.D.T
        if not model.order:
            return direct
        grid = np.union1d(np.append(0.0, t), inputs.times[inputs.times < t[-1]])
        outputs, _ = forced_outputs(model, grid, inputs.at(grid[:-1]), inputs.at(grid[1:], True))
        return direct + outputs[np.searchsorted(grid, t)]

    def sampled(self, t: np.ndarray) -> Disturbance:
        """Its values at these times, each held until the next."""
        return self._holding(t, self.at(t))

    def on_multiples_of(self, unit: float, resolution: float) -> Disturbance:
        """With the times of its inputs rounded to this share of a unit."""
        counted = self.inputs.counted_in(unit, resolution)
        return Disturbance(self.model, Profile(counted.times * unit, counted.values))

    def _holding(self, t: np.ndarray, values: np.ndarray) -> Disturbance:
        outputs = len(self.model.C)
        A, B, C = np.eye(0), np.eye(0, outputs), np.eye(outputs, 0)
        passing = replace(self.model, A=A, B=B, C=C, D=np.eye(outputs), dt=0.0)
        return Disturbance(passing, Profile.of(t, values, hold=True))

    def seen_at(self, rows: list[int], outputs: int) -> Disturbance:
        """With its own outputs as these of a plant's, and 0 for the others."""
        spread = np.eye(outputs)[:, rows]
        model = replace(self.model, C=spread @ self.model.C, D=spread @ self.model.D)
        return Disturbance(model, self.inputs)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Signals from t = 0 to the end, as changes from rest.

    Attributes:
        spacing: The usual gap between the times that were given.
        setpoint: A channel for each set-point.
        load: What is added to each input of the plant.
        noise: What is added to each measurement.
        measured: The scenario's loads as they were given, which a feedforward may read.
    """

    end: float
    spacing: float
    setpoint: Profile
    load: Profile
    disturbance: Disturbance | None
    noise: Profile
    measured: Profile

    @cached_property
    def corners(self) -> int:
        """About how many times there are at which a signal bends or jumps."""
        profiles = [self.setpoint, self.load, self.noise, self.measured]
        if self.disturbance is not None:
            profiles.append(self.disturbance.inputs)
        return max(int(np.count_nonzero(np.diff(each.times))) + 1 for each in profiles)

    @property
    def fastest_rate(self) -> float:
        """The size of the fastest pole of the load's model."""
        if self.disturbance is None:
            return 0.0
        return float(np.abs(self.disturbance.model.poles).max(initial=0.0))

    def sampled(self, period: float) -> Timeline:
        """As a discrete plant has it: each signal is read at the samples, and held."""
        t = sample_times(period, self.end)
        return Timeline(
            t[-1],
            period,
            self.setpoint.sampled(t),
            self.load.sampled(t),
            self.disturbance and self.disturbance.sampled(t),
            self.noise.sampled(t),
            self.measured.sampled(t),
        )


def sample_times(period: float, end: float) -> np.ndarray:
    """0, period, 2 period, ... up to the end."""
    if end / period > MAX_TIMES:
        raise ValueError(
            f"it takes {end / period:,.0f} samples of {period:g}, and at most {MAX_TIMES:,} can "
            "have values of their own. Shorten it."
        )
    return period * np.arange(int(end / period * (1 + SAME_TIME)) + 1)


def load_path(through: Any) -> DelayedSystem:
    """The model of a load, from a `Plant` or from whatever a `Plant` takes."""
    from ctrlopt.tuning.linear.dead_time import DelayedSystem
    from ctrlopt.tuning.linear.realisation import realise

    if hasattr(through, "taps") and through.is_linear:
        path = DelayedSystem(through.model, through.taps, through.inputs)
    elif hasattr(through, "is_linear") or hasattr(through, "points"):
        raise TypeError(f"{_NAME} must be linear, such as Plant(control.tf(2, [30, 1]), delay=5).")
    else:
        model = realise(through, _NAME)
        path = DelayedSystem.of(model, np.zeros(model.D.shape))
    model = path.rational
    if model.dt is None:
        raise ValueError(f"{_NAME} is discrete with no period (dt=True). Give it its sample time.")
    roots = model.in_s_plane(model.unstable_poles)
    if np.any(roots.real > model.integrator_radius):
        raise ValueError(
            f"{_NAME} is unstable, so its output would grow whatever the controller does. If the "
            "load drives an unstable plant, leave `through` out, so that it enters at the input."
        )
    return path


def path_in_words(path: DelayedSystem, duration: float) -> str:
    """Its dead times, and a few of its values. The matrices may differ between machines."""
    model = path.rational
    s = np.array([1.0, 30.0, 1000.0]) / duration
    values = model.at(1 + s * model.dt if model.dt else s).real.ravel()
    return " ".join(f"{value:.9g}" for value in [model.dt, *np.ravel(path.taps), *values])
