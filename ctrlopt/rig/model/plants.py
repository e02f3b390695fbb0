"""The few plants that stand for a fit, and the loops that a controller closes around them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.linear.realisation import realise
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario, ScenarioLike
from ctrlopt.tuning.simulation.ensemble_spectrum import EnsembleSpectrum
from ctrlopt.tuning.simulation.ensemble_view import EnsembleView
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Accuracy, Spectrum, Timing
from ctrlopt.tuning.simulation.limiters import Limiters
from ctrlopt.tuning.simulation.samples import LoopSamples

from .fit import RigFit
from .simulation import Nonlinearities, TickedPlant, Upsets, respond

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

    def nonlinearities(self, index: int) -> Nonlinearities:
        """Those of one plausible plant."""
        fit = self.fit
        extras = {name: float(each[index]) for name, each in fit.plausible_extras.items()}
        ranges = fit.uncertainty.input_range, fit.output_range
        return Nonlinearities.of(extras, *ranges, self.u0, fit.y0)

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

    @classmethod
    def of(cls, ensemble: Ensemble, index: int, test: RigTest) -> Transfer:
        return _with_integrator(cls(*ensemble.plant(index)), test.horizon)

    def spectrum(self, test: RigTest) -> Spectrum:
        band = test.speed / _BAND, test.speed * _BAND
        return Plant((self.num, self.den), self.delay).spectrum(test.timing, band)


@dataclass(frozen=True, eq=False)
class RigPlant:
    """One plausible plant, in time."""

    linear: Transfer
    extras: Nonlinearities
    test: RigTest

    @cached_property
    def _ticked(self) -> TickedPlant:
        test = self.test
        num, den, delay = self.linear
        system = realise((num, den), "The model")
        delay += test.timing.computing_delay
        return TickedPlant.of(system, delay, test.timing.dt, test.horizon)

    def response(self, controller: Controller, scenario: Scenario) -> Response:
        """Over the horizon, as a log would hold it."""
        test = self.test
        t = np.arange(round(test.horizon / self._ticked.tick) + 1) * self._ticked.tick
        upsets = test.upsets(scenario, t)
        y, u = respond(self._ticked, self.extras, test.limiters(controller), upsets)
        kept = np.append(np.arange(0, len(t) - 1, 1 + len(t) // _KEPT_POINTS), -1)
        size = test.steps[scenario]
        u = test.u0 + u[kept]
        return Response(
            t[kept], upsets.setpoint, y[kept], u, scenario=scenario, step=size, u0=test.u0
        )


class RigLoop:
    """The `Case` of a controller around such a plant.

    Args:
        frequency: The loop around an equally harsh plant at the highest gain of the step.
        given: Responses that take the place of the simulated ones.
    """

    name = ""

    def __init__(
        self,
        plant: RigPlant,
        frequency: FrequencyView,
        controller: Controller,
        given: Mapping[Scenario, Response] | None = None,
    ) -> None:
        self._plant = plant
        self.frequency = frequency
        self._controller = controller
        self._responses = dict(given or {})

    def showing(self, given: Mapping[Scenario, Response]) -> RigLoop:
        return RigLoop(self._plant, self.frequency, self._controller, given)

    def responses(self, scenario: ScenarioLike) -> list[Response]:
        scenario = Scenario.of(scenario)
        if scenario not in self._responses:
            self._responses[scenario] = self._plant.response(self._controller, scenario)
        return [self._responses[scenario]]


class Representatives:
    """The most typical plant, and one from each stratum of harshness.

    So few plants that were drawn at random would give far rougher intervals. In time, a plant is
    harsh if it has much gain and much lag where the loop acts. For the margins, all plausible
    plants are ranked by their Ms under each controller, which also finds a rare resonance.
    """

    def __init__(self, test: RigTest) -> None:
        self.test = test
        fit = test.fit
        peaked = fit.uncertainty.ensemble
        # The two ensembles have the same plants, and differ only in the gain.
        features = _gains_and_lags(peaked, test.speed)
        typical = int(np.linalg.norm(features - np.median(features, axis=0), axis=(1, 2)).argmin())
        self._typical, *self._plants = (
            RigPlant(Transfer.of(fit.ensemble, index, test), test.nonlinearities(index), test)
            for index in [typical, *_strata(features[:, _FREQUENCIES // 2].sum(axis=1))]
        )
        self._typical_at_peak = Transfer.of(peaked, typical, test)
        self._typical_spectrum = self._typical_at_peak.spectrum(test)
        self._spectrum = cache(lambda index: Transfer.of(peaked, index, test).spectrum(test))
        self._all_spectra = EnsembleSpectrum(peaked, test.timing, self._typical_spectrum.omega)

    def typical_loop(self, controller: Controller) -> RigLoop:
        return RigLoop(self._typical, FrequencyView(self._typical_spectrum, controller), controller)

    def stressed_loop(self, controller: Controller, factor: float) -> RigLoop:
        """The typical one, with this many times its gain."""
        plant = replace(self._typical, linear=self._typical.linear.times(factor))
        spectrum = self._typical_at_peak.times(factor).spectrum(self.test)
        return RigLoop(plant, FrequencyView(spectrum, controller), controller)

    def loops(self, controller: Controller) -> list[RigLoop]:
        """From the mildest to the harshest."""
        with np.errstate(all="ignore"):
            samples = LoopSamples(self._typical_spectrum, controller)
            view = EnsembleView(self._all_spectra, samples, edges=np.empty(0))
            ms = np.where(view.stable, view.peaks(Sensitivity.S)[:, 0], np.inf)
        return [
            RigLoop(plant, FrequencyView(self._spectrum(index), controller), controller)
            for plant, index in zip(self._plants, _strata(ms), strict=True)
        ]


def _gains_and_lags(ensemble: Ensemble, speed: float) -> np.ndarray:
    """ln |G| and -arg G where the loop acts, shape (plants, frequencies, 2)."""
    omega = np.geomspace(speed / _BAND, speed * _BAND, _FREQUENCIES)
    return np.dstack([np.log(np.abs(ensemble.response(omega))), -np.radians(ensemble.phase(omega))])


def _strata(harshness: np.ndarray) -> list[int]:
    """The index of the plant in the middle of each."""
    strata = np.array_split(np.argsort(harshness), _STRATA)
    return [int(stratum[len(stratum) // 2]) for stratum in strata]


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
