"""The few plants that stand for a fit, and the loops that a controller closes around them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario, ScenarioLike, StepSizes
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Accuracy, Simulator, Spectrum, Timing

from .fit import RigFit

# The mildest and the harshest of this many strata enclose 95 % of the plausible plants.
_STRATA = 20
# A loop acts within this factor of the frequency at which the plant lags by 120°.
_BAND = 3.0
_FREQUENCIES = 9
# A lag of more than this many horizons is taken for an integrator.
_ENDLESS_LAG = 2.0
# A simulation's tolerance, and the one that will do for a long response.
_TOLERANCE = 2e-4
_LOOSEST = 2e-2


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


@dataclass(frozen=True, eq=False)
class RigPlant:
    """One plausible plant, num exp(-delay s) / den, at the highest gain that the step passes.

    The margins are judged at that gain. In time, the actuator's curve f is replaced by its tangent
    at the step's end, and its backlash by the half that the step takes up. Both are then a load:

        f(Δu) ≈ final gain (Δu + load),   load = travel (mean gain / final gain - 1) ∓ backlash / 2

    Under a rate limit the actuator ramps until it meets the controller's output. That delivers as
    much as a dead time of half the ramp's duration, which takes its place.
    """

    num: list[float]
    den: list[float]
    delay: float
    test: RigTest

    def times(self, factor: float) -> RigPlant:
        return replace(self, num=[factor * coefficient for coefficient in self.num])

    @cached_property
    def model(self) -> Plant:
        return Plant((self.num, self.den), self.delay, u0=self.test.u0)

    @cached_property
    def spectrum(self) -> Spectrum:
        speed = self.test.speed
        return self.model.spectrum(self.test.timing, (speed / _BAND, speed * _BAND))

    @cached_property
    def _at_the_end(self) -> RigPlant:
        share = self.test.fit.final_gain
        return self if share == 1 else self.times(share)

    @cached_property
    def _simulator(self) -> Simulator:
        return self.model.simulator(self.test.timing)

    def is_stabilised_by(self, controller: Controller) -> bool:
        return FrequencyView(self.spectrum, controller).stable

    def response(self, controller: Controller, scenario: Scenario) -> Response:
        """Over the horizon, as a log would hold it."""
        plant = self._at_the_end
        response = plant._linear_response(controller, scenario)
        if rate := self.test.fit.extras.get("rate_limit"):
            delayed = replace(plant, delay=plant.delay + _ramp_time(response, rate) / 2)
            return delayed._linear_response(controller, scenario)
        return response

    def _linear_response(self, controller: Controller, scenario: Scenario) -> Response:
        test = self.test
        size = np.array([test.steps[scenario]])
        (stimulus,) = scenario.stimuli(StepSizes(size, size))
        if scenario.moves_setpoint:
            stimulus = replace(stimulus, load=np.array([_equivalent_load(test.fit)]))
        accuracy = Accuracy(_TOLERANCE, _LOOSEST, _BAND * test.speed)
        response = self._simulator.closed_by(controller, accuracy).run(stimulus, test.horizon)
        if response.t[-1] < test.horizon:
            response = response.held_until(test.horizon)
        part = response.cut_at(test.horizon)
        return Response(
            part.t, part.r, part.y, part.u, scenario=scenario, step=part.step, u0=part.u0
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


def representatives(ensemble: Ensemble, test: RigTest) -> list[RigPlant]:
    """One plant from each stratum of harshness, with the most typical of all first.

    A plant is harsh if it has much gain and much lag where the loop acts. So few plants that were
    drawn at random would give far rougher intervals.
    """
    omega = np.geomspace(test.speed / _BAND, test.speed * _BAND, _FREQUENCIES)
    gains = np.log(np.abs(ensemble.response(omega)))
    lags = -np.radians(ensemble.phase(omega))
    features = np.hstack([gains, lags])
    apart = np.linalg.norm(features - np.median(features, axis=0), axis=1)
    by_harshness = np.argsort((gains + lags)[:, _FREQUENCIES // 2])
    strata = np.array_split(by_harshness, _STRATA)
    indices = [apart.argmin(), *(stratum[len(stratum) // 2] for stratum in strata)]
    plants = [RigPlant(*ensemble.plant(int(index)), test) for index in indices]
    return [_with_integrator(plant) for plant in plants]


def _with_integrator(plant: RigPlant) -> RigPlant:
    """The plant with T s in place of a lag T s + 1 that far outlasts the horizon.

    A drifting load makes an integrator look like such a lag, and a real one is rare. The integrator
    also has the smaller margins.
    """
    poles = np.roots(plant.den)
    slowest = np.abs(poles).argmin()
    if not 0 < -poles[slowest].real * _ENDLESS_LAG * plant.test.horizon < 1 or poles[slowest].imag:
        return plant
    poles[slowest] = 0
    return replace(plant, den=(plant.den[0] * np.poly(poles).real).tolist())


def _ramp_time(response: Response, rate: float) -> float:
    """When an actuator that ramps from rest at this rate first meets the controller's output."""
    lead = np.abs(response.controls[:, 0] - response.u0) - rate * response.t
    after = int(np.argmax(lead <= 0))
    if after == 0:
        return 0.0 if lead[0] <= 0 else float(response.t[-1])
    return float(np.interp(0, lead[[after, after - 1]], response.t[[after, after - 1]]))


def _equivalent_load(fit: RigFit) -> float:
    play = math.copysign(fit.extras.get("backlash", 0.0) / 2, fit.travel)
    # An integrator's input returns to where it was, so its play leaves no lasting offset.
    taken_up = play if abs(play) < abs(fit.travel) / 2 else 0.0
    return fit.travel * (fit.mean_gain / fit.final_gain - 1) - taken_up
