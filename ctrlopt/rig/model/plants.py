"""The few plants that stand for a fit, and the loops that a controller closes around them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.linear.realisation import realise
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario, ScenarioLike
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Accuracy, Spectrum, Timing
from ctrlopt.tuning.simulation.limiters import Limiters

from .fit import RigFit
from .simulation import Actuator, TickedPlant, Upsets, respond

# The mildest and the harshest of this many strata enclose 95 % of the plausible plants.
_STRATA = 20
# A loop acts within this factor of the frequency at which the plant lags by 120°.
_BAND = 3.0
_FREQUENCIES = 9
# A lag of more than this many horizons is taken for an integrator.
_ENDLESS_LAG = 2.0
# A sampled controller's equations are exact, so any tolerance will do.
_TOLERANCE = 1e-4
# A response keeps about this many of its ticks at most.
_KEPT_POINTS = 3_000


@dataclass(frozen=True)
class RigTest:
    """What is done to every plant.

    Attributes:
        steps: The size of each scenario's step.
        speed: About the frequency at which a loop crosses over.
    """

    fit: RigFit
    timing: Timing
    steps: Mapping[Scenario, float]
    horizon: float
    speed: float
    u0: float

    @cached_property
    def actuator(self) -> Actuator:
        return Actuator.of(self.fit.extras, self.fit.input_range, self.u0)

    @cached_property
    def limiters(self) -> Callable[[Controller], Limiters]:
        """Those of a controller, which all plants share."""
        accuracy = Accuracy(_TOLERANCE, _TOLERANCE, self.speed)
        return cache(lambda controller: Limiters(controller, accuracy, np.array([self.u0])))

    def input_load(self, size: float) -> float:
        """The load at the plant's input that does as much in the end as a logged one."""
        return size * self.fit.load["gain"] / self.fit.gain if self.fit.load else size

    def upsets(self, scenario: Scenario, t: np.ndarray) -> Upsets:
        """A load takes the path that the logs have shown, or else enters at the plant's input."""
        size = float(self.steps[scenario])
        none = np.zeros(len(t))
        path = self.fit.load
        if scenario.moves_setpoint:
            return Upsets(size, 0.0, none)
        if not path or self.fit.den[-1] <= 0:  # A path shares a pole that never settles.
            return Upsets(0.0, self.input_load(size), none)
        elapsed = np.maximum(t - path["delay"], 0)
        return Upsets(0.0, 0.0, -size * path["gain"] * np.expm1(-elapsed / path["time_constant"]))


class Transfer(NamedTuple):
    """num(s) exp(-delay s) / den(s)."""

    num: list[float]
    den: list[float]
    delay: float

    def times(self, factor: float) -> Transfer:
        return self._replace(num=[factor * coefficient for coefficient in self.num])


@dataclass(frozen=True, eq=False)
class RigPlant:
    """One plausible plant.

    Attributes:
        in_time: What lies behind the fitted actuator.
        at_peak_gain: An equally harsh plant at the highest gain of the step, for the margins.
    """

    in_time: Transfer
    at_peak_gain: Transfer
    test: RigTest

    def times(self, factor: float) -> RigPlant:
        return RigPlant(self.in_time.times(factor), self.at_peak_gain.times(factor), self.test)

    @cached_property
    def spectrum(self) -> Spectrum:
        num, den, delay = self.at_peak_gain
        speed = self.test.speed
        return Plant((num, den), delay).spectrum(self.test.timing, (speed / _BAND, speed * _BAND))

    @cached_property
    def _ticked(self) -> TickedPlant:
        test = self.test
        num, den, delay = self.in_time.times(1 / test.fit.middle_gain)
        system = realise((num, den), "The model")
        delay += test.timing.computing_delay
        return TickedPlant.of(system, delay, test.timing.dt, test.horizon)

    def is_stabilised_by(self, controller: Controller) -> bool:
        return FrequencyView(self.spectrum, controller).stable

    def response(self, controller: Controller, scenario: Scenario) -> Response:
        """Over the horizon, as a log would hold it."""
        test = self.test
        t = np.arange(round(test.horizon / self._ticked.tick) + 1) * self._ticked.tick
        upsets = test.upsets(scenario, t)
        y, u = respond(self._ticked, test.actuator, test.limiters(controller), upsets)
        kept = np.append(np.arange(0, len(t) - 1, 1 + len(t) // _KEPT_POINTS), -1)
        size = test.steps[scenario]
        u = test.u0 + u[kept]
        return Response(
            t[kept], upsets.setpoint, y[kept], u, scenario=scenario, step=size, u0=test.u0
        )


class RigLoop:
    """The `Case` of a controller around such a plant.

    Args:
        given: Responses that take the place of the simulated ones.
    """

    name = ""

    def __init__(
        self,
        plant: RigPlant,
        controller: Controller,
        given: Mapping[Scenario, Response] | None = None,
    ) -> None:
        self._plant = plant
        self._controller = controller
        self._responses = dict(given or {})

    @cached_property
    def frequency(self) -> FrequencyView:
        return FrequencyView(self._plant.spectrum, self._controller)

    def responses(self, scenario: ScenarioLike) -> list[Response]:
        scenario = Scenario.of(scenario)
        if scenario not in self._responses:
            self._responses[scenario] = self._plant.response(self._controller, scenario)
        return [self._responses[scenario]]


def representatives(test: RigTest) -> list[RigPlant]:
    """One plant from each stratum of harshness, with the most typical of all first."""
    in_time = _by_harshness(test.fit.ensemble, test)
    at_peak_gain = _by_harshness(test.fit.at_peak_gain, test)
    return [RigPlant(*pair, test) for pair in zip(in_time, at_peak_gain, strict=True)]


def _by_harshness(ensemble: Ensemble, test: RigTest) -> list[Transfer]:
    """A plant is harsh if it has much gain and much lag where the loop acts.

    So few plants that were drawn at random would give far rougher intervals.
    """
    omega = np.geomspace(test.speed / _BAND, test.speed * _BAND, _FREQUENCIES)
    gains = np.log(np.abs(ensemble.response(omega)))
    lags = -np.radians(ensemble.phase(omega))
    features = np.hstack([gains, lags])
    apart = np.linalg.norm(features - np.median(features, axis=0), axis=1)
    by_harshness = np.argsort((gains + lags)[:, _FREQUENCIES // 2])
    strata = np.array_split(by_harshness, _STRATA)
    indices = [apart.argmin(), *(stratum[len(stratum) // 2] for stratum in strata)]
    return [_with_integrator(Transfer(*ensemble.plant(int(i))), test.horizon) for i in indices]


def _with_integrator(plant: Transfer, horizon: float) -> Transfer:
    """The plant with T s in place of a lag T s + 1 that far outlasts the horizon.

    A drifting load makes an integrator look like such a lag, and a real one is rare. The integrator
    also has the smaller margins.
    """
    poles = np.roots(plant.den)
    slowest = np.abs(poles).argmin()
    if not 0 < -poles[slowest].real * _ENDLESS_LAG * horizon < 1 or poles[slowest].imag:
        return plant
    poles[slowest] = 0
    return plant._replace(den=(plant.den[0] * np.poly(poles).real).tolist())
