"""The numbers that a fit reports, from the nominal model and the draws around it."""

import math
from dataclasses import replace

import numpy as np

from .curves import SHAPE
from .ensemble import Ensemble, interval
from .experiment import Experiment
from .likelihood import GAIN
from .mode import Mode
from .noise import noise_level
from .nominal import dipole_of, named_parameters
from .posterior import LEAST_DRAWS, Draws, extras_of, transfer_functions
from .structures import Dynamics
from .verdict import Doubt

# A delay below this share of the sample period is reported as none.
_NEGLIGIBLE_DELAY = 0.05
# The 95 % interval of a normal distribution is this many standard deviations wide.
_INTERVAL_IN_SIGMAS = 3.92
# Beside a disturbance that shows, this much again may look like the response and go into the gain.
_HIDDEN_DISTURBANCE = 0.5
# Coloured noise that is forgotten within this many radians at the crossover is the sensor's.
_SENSOR_MEMORY = 0.5


class Estimates:
    """The nominal model among the plausible plants.

    Args:
        draws: Those of the nominal model's own structure.
        linear: The ensemble without the changes of gain that the logs have shown, which are known.

    Attributes:
        plant: The nominal model, as an ensemble of one.
        gains: Those of the plausible plants.
    """

    def __init__(self, draws: Draws, ensemble: Ensemble, linear: Ensemble) -> None:
        self._linear = linear
        self._draws = draws
        self.ensemble = ensemble
        self.mode = mode = draws.mode
        scales = mode.likelihood.scales
        dynamics = _dynamics(mode)
        gain = float(mode.weights[GAIN])
        self.params = {"gain": gain} | named_parameters(mode.structure, dynamics, 0)
        self.params |= dipole_of(mode.likelihood.values(mode.theta[None]), mode.weights[None], 0)
        if self.params["delay"] < _NEGLIGIBLE_DELAY * scales.period:
            self.params["delay"] = 0.0
        delay = np.array([self.params["delay"]])
        values = mode.likelihood.values(mode.theta[None])
        self.plant = replace(transfer_functions(dynamics, values, mode.weights[None]), delay=delay)

        if mode.structure.kind == "integrating":
            # A slow lag has no slope of its own, so compare at the slowest frequency in the log.
            omega = 2 * math.pi / scales.span
            ratios = np.abs(ensemble.response(omega) / self.plant.response(omega))[:, 0]
            self.gains = abs(gain) * ratios * np.sign(ensemble.num[:, -1])
        else:
            self.gains = ensemble.gains

    def gain_interval(self, misfit: float) -> tuple[float, float]:
        """That of 95 %, given the errors beyond the noise as in `Agreement`."""
        low, high = interval(self.gains).tolist()
        return low - self._hidden_gain(misfit), high + self._hidden_gain(misfit)

    def _hidden_gain(self, misfit: float) -> float:
        return _HIDDEN_DISTURBANCE * misfit * abs(self.params["gain"])

    def standard_errors(self, misfit: float) -> dict[str, float]:
        """The gain's covers all rivals. The others mean something in one structure only."""
        structure, dynamics = self.mode.structure, self._draws.dynamics
        rows = [
            named_parameters(structure, dynamics, row)
            | dipole_of(self._draws.values, self._draws.weights, row)
            for row in range(LEAST_DRAWS)
        ]
        errors = {name: float(np.std([row[name] for row in rows])) for name in rows[0]}
        finite = self.gains[np.isfinite(self.gains)]
        gains = finite if len(finite) > 1 else self._draws.weights[:, GAIN]
        width = float(np.ptp(interval(gains))) + 2 * self._hidden_gain(misfit)
        return {"gain": width / _INTERVAL_IN_SIGMAS} | errors

    def doubt(self, crossover: float, misfit: float) -> Doubt:
        """At this frequency, given the errors beyond the noise as in `Agreement`."""
        magnitudes = self._linear.magnitude_interval(crossover)
        ratios = magnitudes / np.abs(self.plant.response(crossover))
        phases = self.ensemble.phase_interval(crossover) - self.plant.phase(crossover)
        # The doubt about when the input moved between two samples is no fault of the fit.
        timing = math.degrees(crossover * self.mode.likelihood.scales.period)
        gains = np.array(self.gain_interval(misfit)) / self.params["gain"]
        return Doubt(
            gain=float(np.abs(gains - 1).max()),
            magnitude=float(max(ratios.max(), 1 / ratios.min())),
            phase=float(max(phases.max(), -phases.min() - timing, 0.0)),
        )

    def residence_time(self) -> float | None:
        """The usual sum of the delay and the lags, if the plant settles."""
        den = self.ensemble.den
        settles = den[:, -1] > 0
        if not self.mode.structure.settles or not settles.any():
            return None
        return float(np.median((self.ensemble.delay + den[:, -2])[settles]))

    def further_inputs(self, names: list[str]) -> dict[str, dict[str, float]]:
        """The parameters of each further input's path, and the standard error of its gain."""
        likelihood, values = self.mode.likelihood, self.mode.values
        first = likelihood.shared_weights - len(names)
        return {
            name: {
                "gain": float(self.mode.weights[first + index]),
                "delay": likelihood.scales.period * math.sinh(values[f"dead_time {index}"]),
                "time_constant": math.exp(values[f"lag {index}"]),
                "gain_stderr": float(self._draws.weights[:, first + index].std()),
            }
            for index, name in enumerate(names)
        }


def extras(mode: Mode) -> dict[str, float]:
    """Those that this model has, as in `DrawnPlants`, but for the shape of a curve."""
    found = extras_of(mode.values, mode.likelihood.scales)
    return {name: float(value) for name, value in found.items() if name != SHAPE.name}


def sensor_noise(
    best: Mode, experiments: list[Experiment], errors: list[np.ndarray], crossover: float
) -> float:
    """The standard deviation of what is too fast for a loop, and at least the rounding's."""
    levels = [noise_level(error[e.usable]) for e, error in zip(experiments, errors, strict=True)]
    rounding = max(experiment.resolution for experiment in experiments) / math.sqrt(12)
    noise = max(float(np.median(levels)), rounding)
    white, colour, time = (math.exp(best.values[n]) for n in ("white", "colour", "colour_time"))
    if time * crossover < _SENSOR_MEMORY and colour > white:
        return max(noise, math.hypot(white, colour))
    return noise


def _dynamics(mode: Mode) -> Dynamics:
    likelihood = mode.likelihood
    return mode.structure.dynamics(likelihood.values(mode.theta[None]), likelihood.scales)
