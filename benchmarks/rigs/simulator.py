"""A simulated rig, with the faults of real ones. Nothing here uses ctrlopt.

    set-point ─ PID ─ limits ─ valve ─ dead time ─ + ─ linear plant ─ bend ─ sensor
                                             load ─┘              noise, steps ─┘

The PID is sampled and in standard form. Its derivative acts on the measurement, and its
anti-windup is back-calculation. The plant's gain differs a little from run to run.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from scipy.signal import cont2discrete, tf2ss

# The controller's kc, ti and perhaps td.
Gains = dict[str, float]

SAMPLES_BEFORE_STEP = 30
OUTPUT_LIMITS = (0.0, 100.0)
# The derivative's filter has the time constant td / n.
FILTER_N = 10
# Each gain may go this many times above or below its present value.
SPAN = 10
# A run is aborted this many points of overshoot above the spec.
_ABORT_ABOVE_SPEC = 20
# An unstable loop's output is cut here, so that it stays finite.
_LARGEST_OUTPUT = 1e9
_LARGEST_BEND = 20.0

# The Nyquist curve has this many points, from this frequency in radians per horizon.
_FREQUENCIES = 1500
_LOWEST_FREQUENCY = 0.02
# A pole this near to 1 is an integrator.
_POLE_TOLERANCE = 1e-9
# The curve starts above frequency 0, so it may miss its winding by this many half turns.
_WINDING_TOLERANCE = 0.45


class Valve(NamedTuple):
    """What lies between the controller's output and the plant, in that order. Sizes are in %.

    Attributes:
        rate: The stem's top speed, per second.
        backlash: The play between stem and plug.
        stiction: The plug sticks until it is pulled this far, and then jumps all the way.
        floor: An opening below this does no more than this one, as when a heater cannot cool.
        curve: The gain is exp(curve (u - u0)) times that at the opening u0 of rest.
    """

    rate: float = np.inf
    backlash: float = 0.0
    stiction: float = 0.0
    floor: float = 0.0
    curve: float = 0.0


_IDEAL_VALVE = Valve()


class Truth(NamedTuple):
    """What gains achieve without noise, load or scatter. The overshoot is in per cent."""

    iae: float
    overshoot: float
    ms: float


class _Plant(NamedTuple):
    """x[k+1] = A x[k] + B v[k - delay] and y[k] = C x[k], before the output's bend."""

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    delay: int
    bend: float


class _Controller(NamedTuple):
    kc: float
    ti: float
    td: float
    dt: float
    u0: float


class _Disturbances(NamedTuple):
    """The load and the noise of each sample, a factor on the gain, and the sensor's resolution."""

    load: np.ndarray
    noise: np.ndarray
    gain: float
    grain: float


@njit(cache=True)
def _simulate(
    plant: _Plant, pid: _Controller, valve: Valve, setpoint: np.ndarray, upsets: _Disturbances
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The true output and its reading, both from rest at 0, and the controller's output."""
    count = len(setpoint)
    y = np.zeros(count)
    reading = np.zeros(count)
    u = np.zeros(count)
    drive = np.zeros(count + plant.delay)
    x = np.zeros(len(plant.A))
    integral = stem = plug = pid.u0
    derivative = 0.0
    filter_time = pid.td / FILTER_N
    tracking_time = np.sqrt(pid.ti * pid.td) if pid.td > 0 else pid.ti
    for k in range(count):
        y[k] = _clip((plant.C * x).sum(), -_LARGEST_OUTPUT, _LARGEST_OUTPUT)
        if plant.bend:
            y[k] = np.expm1(min(plant.bend * y[k], _LARGEST_BEND)) / plant.bend
        reading[k] = y[k] + upsets.noise[k]
        if upsets.grain:
            reading[k] = upsets.grain * np.round(reading[k] / upsets.grain)

        error = setpoint[k] - reading[k]
        if k and pid.td > 0:
            kick = pid.kc * pid.td * (reading[k] - reading[k - 1])
            derivative = (filter_time * derivative - kick) / (filter_time + pid.dt)
        integral += pid.kc * pid.dt / pid.ti * error
        wanted = pid.kc * error + integral + derivative
        u[k] = _clip(wanted, *OUTPUT_LIMITS)
        integral += min(pid.dt / tracking_time, 1.0) * (u[k] - wanted)

        stem += _clip(u[k] - stem, -valve.rate * pid.dt, valve.rate * pid.dt)
        pulled_to = _clip(plug, stem - valve.backlash / 2, stem + valve.backlash / 2)
        if abs(pulled_to - plug) >= valve.stiction:
            plug = pulled_to
        opening = max(plug, valve.floor) - pid.u0
        flow = np.expm1(valve.curve * opening) / valve.curve if valve.curve else opening
        drive[k + plant.delay] = flow
        x = (plant.A * x).sum(axis=1) + plant.B * (upsets.gain * drive[k] + upsets.load[k])
    return y, reading, u


@njit(cache=True)
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@dataclass(frozen=True, kw_only=True)
class SimulatedRig:
    """The plant num / den with its dead time, its present gains, and the step that it is tested by.

    Attributes:
        overshoot: The spec, in per cent.
        u0, y0: The controller's output and the measurement at rest.
        noise, grain: The sensor's noise as a share of the step, and its resolution.
        load: How far a load at the input drifts during a run, in per cent of the output's range.
        scatter: Of the gain from run to run, as a share of it.
        bend: The output is curved, as a pH is: the gain is 1 + bend y times that at rest.
    """

    num: list[float]
    den: list[float]
    delay: float
    dt: float
    horizon: float
    step: float
    present: Gains
    overshoot: float = 5
    u0: float = 40
    y0: float = 50
    noise: float = 0.005
    grain: float = 0.0
    load: float = 0.0
    scatter: float = 0.02
    bend: float = 0.0
    valve: Valve = _IDEAL_VALVE

    @property
    def bounds(self) -> dict[str, list[float]]:
        return {name: sorted([gain / SPAN, gain * SPAN]) for name, gain in self.present.items()}

    @property
    def abort(self) -> float:
        """The overshoot that no run should pass."""
        return self.overshoot + _ABORT_ABOVE_SPEC

    def scaled_gains(self, log_factors: np.ndarray) -> Gains:
        """The present gains, each times the exponential of its entry."""
        pairs = zip(self.present.items(), log_factors, strict=True)
        return {name: gain * np.exp(log_factor) for (name, gain), log_factor in pairs}

    def log(self, gains: Gains, rng: np.random.Generator) -> pd.DataFrame:
        """One experiment, as the controller logs it."""
        _, reading, u = self._respond(gains, self._random_disturbances(rng))
        columns = {
            "time": self.dt * np.arange(len(u)),
            "setpoint": self.y0 + self._setpoint,
            "measurement": self.y0 + reading,
            "control": u,
        }
        return pd.DataFrame(columns)

    def read_off(self, gains: Gains, rng: np.random.Generator) -> tuple[float, float]:
        """One experiment's IAE and overshoot, as an engineer sees them through the noise."""
        y, _, _ = self._respond(gains, self._random_disturbances(rng))
        iae, overshoot = self._iae_and_overshoot(y)
        return iae, max(overshoot, 0.0)

    def truth(self, gains: Gains) -> Truth:
        nothing = np.zeros(len(self._setpoint))
        y, _, _ = self._respond(gains, _Disturbances(nothing, nothing, gain=1.0, grain=0.0))
        return Truth(*self._iae_and_overshoot(y), self.ms(gains))

    def ms(self, gains: Gains) -> float:
        """The peak sensitivity, at whichever end of the step the gain is higher.

        It is infinite if the loop is unstable.
        """
        difference = (1 - 1 / self._circle) / self.dt
        td = gains.get("td", 0)
        derivative = td * difference / (1 + td / FILTER_N * difference)
        controller = gains["kc"] * (1 + 1 / (gains["ti"] * difference) + derivative)
        return_difference = 1 + self._plant_on_circle * controller
        if not self._is_stable(return_difference):
            return np.inf
        return float(1 / np.abs(return_difference).min())

    def _is_stable(self, return_difference: np.ndarray) -> bool:
        """Nyquist's criterion: 1 + L turns by π for each unstable pole, and π/2 for each at 1."""
        poles = np.linalg.eigvals(self._plant.A)
        integrators = 1 + np.sum(np.abs(poles - 1) < _POLE_TOLERANCE)
        unstable = np.sum(np.abs(poles) > 1 + _POLE_TOLERANCE)
        phase = np.unwrap(np.angle(return_difference))
        half_turns = (phase[-1] - phase[0]) / np.pi
        return abs(half_turns - integrators / 2 - unstable) < _WINDING_TOLERANCE

    def _iae_and_overshoot(self, y: np.ndarray) -> tuple[float, float]:
        error = (self._setpoint - y)[SAMPLES_BEFORE_STEP:]
        return np.abs(error).sum() * self.dt, 100 * (-error / self.step).max()

    def _random_disturbances(self, rng: np.random.Generator) -> _Disturbances:
        count = len(self._setpoint)
        return _Disturbances(
            load=self.load * np.cumsum(rng.standard_normal(count)) / np.sqrt(count),
            noise=self.noise * abs(self.step) * rng.standard_normal(count),
            gain=1 + self.scatter * rng.standard_normal(),
            grain=float(self.grain),
        )

    def _respond(self, gains: Gains, upsets: _Disturbances) -> tuple[np.ndarray, ...]:
        settings = (gains["kc"], gains["ti"], gains.get("td", 0), self.dt, self.u0)
        # As floats, so that one compiled version serves every rig.
        controller = _Controller(*map(float, settings))
        valve = Valve(*map(float, self.valve))
        return _simulate(self._plant, controller, valve, self._setpoint, upsets)

    @cached_property
    def _setpoint(self) -> np.ndarray:
        count = SAMPLES_BEFORE_STEP + round(self.horizon / self.dt) + 1
        return float(self.step) * (np.arange(count) >= SAMPLES_BEFORE_STEP)

    @cached_property
    def _plant(self) -> _Plant:
        A, B, C, *_ = cont2discrete(tf2ss(self.num, self.den), self.dt)
        delay = round(self.delay / self.dt)
        return _Plant(A.copy(), B[:, 0].copy(), C[0].copy(), delay, float(self.bend))

    @cached_property
    def _circle(self) -> np.ndarray:
        lowest = _LOWEST_FREQUENCY * self.dt / self.horizon
        return np.exp(1j * np.geomspace(lowest, np.pi, _FREQUENCIES))

    @cached_property
    def _plant_on_circle(self) -> np.ndarray:
        A, B, C, delay, _ = self._plant
        z = self._circle
        response = np.linalg.solve(z[:, None, None] * np.eye(len(A)) - A, B[:, None])[..., 0] @ C
        final_flow = self.step * self.den[-1] / self.num[-1]
        final_gain = (1 + self.valve.curve * final_flow) * (1 + self.bend * self.step)
        return response * z**-delay * max(1, final_gain)
