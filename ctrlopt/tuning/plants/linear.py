"""Linear plants with exact dead time."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.realisation import is_timeless, realise
from ctrlopt.tuning.linear.reduction import independent_outputs, without_copies
from ctrlopt.tuning.linear.system import System, routed
from ctrlopt.tuning.simulation.ensemble_spectrum import EnsembleSpectrum
from ctrlopt.tuning.simulation.interfaces import Simulator, Spectrum, Timing
from ctrlopt.tuning.simulation.spectrum import ModelSpectrum

from .base import LagModel, PlantModel
from .time_base import on_one_time_base

if TYPE_CHECKING:
    from ctrlopt.tuning.simulation.error_disks import ErrorDisks

# Rounding scatters a repeated real pole, so one with this damping ratio still counts as a lag.
_LEAST_DAMPING_OF_A_LAG = 0.9
# At this share of its first corner a plant is no more than its gain and its integrators.
_FAR_BELOW_CORNERS = 1e-6


class Plant(PlantModel):
    """A linear plant and its dead time.

    Args:
        system: A python-control transfer function or state-space system, continuous or discrete,
            or a pair (numerator, denominator).
        delay: The dead time: a number, one for each input, or a table [output][input].
        name: Shown when this plant is the limiting one of a family.
        u0, y0: The input and output at rest. Output limits and responses are absolute values.

    Attributes:
        model: The rational part. Its inputs are the `taps`.
        taps: Pairs (input, dead time).
        error_disks: If it was identified on a simulator, how far that may differ from it.
    """

    error_disks: ErrorDisks | None = None

    def __init__(
        self,
        system: Any,
        delay: ArrayLike = 0.0,
        *,
        name: str = "",
        u0: ArrayLike = 0.0,
        y0: ArrayLike = 0.0,
    ) -> None:
        if is_nlsys(system):
            raise TypeError("Wrap a nonlinear system in NonlinearPlant(system, operating_points).")
        if isinstance(system, PlantModel):
            raise TypeError("That is a Plant already. Pass it on as it is, or wrap its .system.")
        self.name = str(name)
        self._source = system
        self._undelayed = system
        if not isinstance(system, System):
            self._undelayed = realise(system, "The plant", unit=_frequency_of(delay))
        self.outputs, self.inputs = self._undelayed.D.shape
        self.delays = _broadcast(delay, (self.outputs, self.inputs), "delay")
        self.u0 = _broadcast(u0, (self.inputs,), "u0")
        self.y0 = _broadcast(y0, (self.outputs,), "y0")
        if self.delays.min() < 0:
            raise ValueError(f"The plant has a negative delay, {self.delays.min():g}.")
        if self.dt:
            samples = self.delays / self.dt
            if not np.allclose(samples, samples.round(), rtol=0, atol=1e-6):
                raise ValueError(
                    f"A discrete plant's delay must be a multiple of its sample time {self.dt:g}; "
                    f"got {delay!r}."
                )
        self._delayed = DelayedSystem.of(self._undelayed, self.delays)
        self.model = self._delayed.rational
        self.taps = self._delayed.taps

    @classmethod
    def cascade(cls, inner: Any, outer: Any, *, name: str = "") -> Plant:
        """Two single-loop plants in a row. Both outputs are measured, the inner one first."""
        parts = [part if isinstance(part, Plant) else Plant(part) for part in (inner, outer)]
        if not all(part.is_linear for part in parts):
            raise TypeError("Write a nonlinear cascade as one NonlinearPlant with two outputs.")
        first, second = on_one_time_base(parts)
        if first.delays.size > 1 or second.delays.size > 1:
            raise ValueError("Each plant of a cascade must have one input and one output.")
        both = _in_a_row(first._undelayed, second._undelayed)
        delay = np.vstack([first.delays, first.delays + second.delays])
        joined = Plant(both, delay, name=name, u0=first.u0, y0=np.append(first.y0, second.y0))
        if first.uncertainty or second.uncertainty:
            joined.parts = (first, second)
        return joined

    @property
    def dt(self) -> float | None:
        """The sample time: 0 if continuous, and None if discrete with no period given."""
        return self._undelayed.dt

    @property
    def delay(self) -> Any:
        """The dead time: a number, or a table [output][input] for several channels."""
        return self.delays.item() if self.delays.size == 1 else self.delays

    @property
    def system(self) -> Any:
        """The plant without its dead time, as a python-control system."""
        import control

        if isinstance(self._source, tuple):
            return control.tf(*self._source)
        if isinstance(self._source, System):
            return self._source.to_control()
        return self._source

    def channel(self, output: int, input: int) -> Plant:
        """The single-loop plant from one input to one output."""
        picked_output = np.eye(self.outputs)[[output]]
        picked_input = np.eye(self.inputs)[:, [input]]
        path = routed(self._undelayed, picked_output, picked_input)
        return Plant(without_copies(path.connected()), self.delays[output, input])

    @property
    def is_timeless(self) -> bool:
        return is_timeless(self._source) and not self.dt

    def sampled_at(self, dt: float | None) -> Plant:
        """This plant, which is timeless or has no period, with one."""
        discrete = self._undelayed
        if self.is_timeless:
            discrete = realise(self._source, "The plant", period=1.0)
        timed = replace(discrete, dt=dt)
        return Plant(timed, self.delays, name=self.name, u0=self.u0, y0=self.y0)

    @property
    def trackable_outputs(self) -> list[int]:
        if self.outputs <= self.inputs:
            return super().trackable_outputs
        return independent_outputs(self._undelayed)[: self.inputs] or super().trackable_outputs

    @cached_property
    def zeros(self) -> np.ndarray:
        """The zeros of a single-loop plant; none for others."""
        return self.model.zeros()

    @cached_property
    def corners(self) -> np.ndarray:
        """The frequencies at which the plant's response bends, rising. Never empty."""
        if self.has_time_scale:
            return self._own_corners
        # A bare gain or integrator has no time scale, so any will do that its sampling resolves.
        return np.array([0.1 / self.dt if self.dt else 1.0])

    @property
    def has_time_scale(self) -> bool:
        return len(self._own_corners) > 0

    @cached_property
    def _own_corners(self) -> np.ndarray:
        corners = np.append(np.abs(self._roots), 1 / self.delays[self.delays > 0])
        return np.sort(corners[corners > self.model.integrator_radius])

    @cached_property
    def static_gain(self) -> np.ndarray | None:
        """G(0), or None if the plant integrates."""
        if np.any(np.abs(self.poles) <= self.model.integrator_radius):
            return None
        at_rest = 1.0 if self.model.is_discrete else 0.0
        return self._undelayed.at(np.array([at_rest]))[0].real

    def to_toml(self) -> str:
        """The `[plant]` table of a spec file, for a continuous single-loop plant."""
        if self.delays.size > 1 or self.dt != 0:
            raise ValueError("Only a continuous single-loop plant can be written as TOML.")
        if isinstance(self._source, tuple):
            num, den = self._source
        else:
            import control

            num, den = control.tfdata(self.system)
        entries = {
            "name": self.name,
            "num": np.ravel(num).astype(float).tolist(),
            "den": np.ravel(den).astype(float).tolist(),
            "delay": self.delay,
            "u0": self.u0.item(),
            "y0": self.y0.item(),
        }
        lines = ["[plant]"]
        for key, value in entries.items():
            if value:
                lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        text = "\n".join(lines) + "\n"
        return f"{text}\n{self.uncertainty.to_toml()}" if self.uncertainty else text

    def spectrum(self, timing: Timing, around: Sequence[float] = (), density: int = 1) -> Spectrum:
        spectrum = ModelSpectrum(self._delayed, self.corners, self._roots, timing, around, density)
        spectrum.error_disks = self.error_disks
        if self.uncertainty:
            spectrum.plausible = EnsembleSpectrum(self.uncertainty.ensemble, timing, spectrum.omega)
        return spectrum

    def simulator(self, timing: Timing) -> Simulator:
        # This loads Numba, which fitting a plant does without.
        from ctrlopt.tuning.simulation.closed_loop import ModelSimulator

        return ModelSimulator(self._delayed, self.u0, self.y0, timing)

    @property
    def dead_times(self) -> list[float]:
        return sorted(tap.delay for tap in self.taps)

    @property
    def has_feedthrough(self) -> bool:
        return bool(self.model.D.any())

    @property
    def poles(self) -> np.ndarray:
        return self.model.in_s_plane(self.model.poles)

    @property
    def unstable_poles(self) -> np.ndarray:
        return self.model.in_s_plane(self._delayed.critical_poles(self.model))

    @property
    def responds(self) -> bool:
        return self.has_feedthrough or self.model.connected().order > 0

    def lag_model(self) -> LagModel | None:
        if self.model.is_discrete:
            return None
        is_integrator = np.abs(self.poles) <= self.model.integrator_radius
        integrators = int(is_integrator.sum())
        poles = self.poles[~is_integrator]
        all_lags = np.all(-poles.real > _LEAST_DAMPING_OF_A_LAG * np.abs(poles))
        if not all_lags or not np.all(self.zeros.real > 0):
            return None
        s = 1j * _FAR_BELOW_CORNERS * self.corners[0]
        response = self.model.at(np.array([s])).item()
        return LagModel(
            gain=(response * s**integrators).real,
            integrators=integrators,
            lags=sorted((-1 / poles).real.tolist(), reverse=True),
            inverse_response=(1 / self.zeros).real.sum(),
            delay=self.delay,
        )

    @property
    def _roots(self) -> np.ndarray:
        """Poles and zeros in the s-plane."""
        return self.model.in_s_plane(np.append(self.model.poles, self.zeros))

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return (
            f"Plant({name}order {self._undelayed.order}, {self.outputs} by {self.inputs}, "
            f"delay={np.asarray(self.delay).tolist()})"
        )


def is_nlsys(system: Any) -> bool:
    """Whether this is python-control's nonlinear system. Its state-space class derives from it."""
    return hasattr(system, "updfcn") and not hasattr(system, "A")


def _frequency_of(delay: ArrayLike) -> float:
    """That of the shortest dead time, or 1. `_broadcast` names what is wrong with a bad one."""
    times = [time for time in np.array(delay, dtype=object).flat if isinstance(time, numbers.Real)]
    return 1 / min((float(time) for time in times if 0 < float(time) < math.inf), default=1.0)


def _in_a_row(a: System, b: System) -> System:
    """a drives b. The outputs are those of both."""
    return System(
        np.block([[a.A, np.zeros((a.order, b.order))], [b.B @ a.C, b.A]]),
        np.vstack([a.B, b.B @ a.D]),
        np.block([[a.C, np.zeros((1, b.order))], [b.D @ a.C, b.C]]),
        np.vstack([a.D, b.D @ a.D]),
        a.dt,
    )


def _broadcast(values: ArrayLike, shape: tuple[int, ...], name: str) -> np.ndarray:
    try:
        array = np.broadcast_to(np.asarray(values, dtype=float), shape)
    except (TypeError, ValueError):
        raise ValueError(
            f"The plant's {name} must be a number or have shape {shape}; got {values!r}."
        ) from None
    if not np.isfinite(array).all():
        raise ValueError(f"The plant's {name} must be finite; got {values!r}.")
    return array
