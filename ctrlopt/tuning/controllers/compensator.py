"""The lead-lag of a feedforward, and the one that comes nearest to the ideal.

A load d reaches the output through Gd, so F = -Gd / G cancels it. For the set-point, F = 1 / G.
Either may be improper, unstable or ahead of time, so a lead-lag with a dead time is fitted to it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.checks import real_number, whole_number
from ctrlopt.core.formatting import significant
from ctrlopt.tuning.linear.dead_time import DelayedSystem
from ctrlopt.tuning.linear.sections import driving
from ctrlopt.tuning.linear.system import System
from ctrlopt.tuning.metrics.base import Metric, NumberFormat, Spec
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.simulation.interfaces import Timing

from .augmented import Part
from .block import Setting, within
from .rules import fastest_loop
from .start import Reach, Values

# A step passes through lead / lag times as high as it ends, and so does a sensor's noise.
_MOST_LEAD_RATIO = 10
_MOST_DERIVATIVES = 2
# Times are sought from this share of the fastest loop's time constant, to this multiple of the
# slowest lag. A search may go this factor further.
_SHORTEST = 0.1
_LONGEST = 2.0
_BEYOND = 30.0
_TRIED_TIMES = 64
_FREQUENCIES = 120
# A dead time may stand in for this share of the load's lags.
_LAGS_AS_DELAY = 0.5
# This far below all corners, a response is no more than its gain and its integrators.
_FAR_BELOW = 1e-4
# Feedback removes errors below about this share of the fastest loop's crossover.
_USUAL_CROSSOVER = 0.3


class LeadRatio(Metric):
    """lead / lag of the compensator whose parameters have this prefix."""

    needs_model = True

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def parts(self, case: Any) -> list[float]:
        params = case.controller.params
        lag = params.get(self.prefix + "lag")
        return [abs(params[self.prefix + "lead"]) / lag if lag else 0.0]

    def spelled(self, number: NumberFormat) -> str:
        return f"{self.prefix}lead / {self.prefix}lag"


class Compensator(Part):
    """k (lead s + 1) / (lag s + 1) · (s / (lag s + 1))ⁿ. `Feedforward` explains the arguments.

    Its dead time is no part of its `system`. Sampled, s is a backward difference, so no lag rings.

    Attributes:
        ideal_values: Those of the free parameters from which a search starts.
    """

    def __init__(
        self, k: Setting, lead: Setting, lag: Setting, delay: float | None, derivatives: int | None
    ) -> None:
        super().__init__({"k": k, "lead": lead, "lag": lag})
        self.derivatives = derivatives
        if derivatives is not None:
            most = _MOST_DERIVATIVES
            self.derivatives = whole_number("derivatives", derivatives, least=0, most=most)
        self._is_delay_open = delay is None and bool(self.free)
        self.settings["delay"] = real_number("delay", 0.0 if delay is None else delay, least=0)
        self.ideal_values: Values = {}
        self._reach = Reach()
        self._check_lag()

    def _check_lag(self) -> None:
        lag = getattr(self.settings["lag"], "low", self.settings["lag"])
        is_static = self.settings["lead"] == 0 and not self.derivatives
        if lag is not None and not (0 < lag < math.inf or (is_static and lag == 0)):
            raise ValueError(f"lag must be above 0, or 0 with lead=0 for a bare gain; got {lag:g}.")

    def fixed_at(self, values: Mapping[str, Any]) -> Compensator:
        fixed = super().fixed_at(values)
        fixed._check_lag()
        if (delay := values.get("delay")) is not None:
            real_number("delay", delay, least=0)
        return fixed

    def aimed_at(self, ideal: IdealFeedforward) -> Compensator:
        """A copy with the derivatives and the dead time that were left open, and with its start."""
        derivatives = ideal.derivatives() if self.derivatives is None else self.derivatives
        delays = ideal.delays() if self._is_delay_open else np.array([self.settings["delay"]])
        times = np.geomspace(*ideal.times, _TRIED_TIMES)
        leads, lags = (self._choices(name, times) for name in ("lead", "lag"))
        k = (
            within(self.free["k"], ideal.gain(derivatives))
            if "k" in self.free
            else self.params["k"]
        )
        is_capped = bool(self.own_limits(""))
        best = ideal.nearest(k, derivatives, leads, lags, delays, is_capped=is_capped)
        aimed = self._changed(
            derivatives=derivatives,
            ideal_values={name: best[name] for name in self.free},
            _is_delay_open=False,
            _reach=Reach(*ideal.times),
        )
        return aimed.fixed_at({"delay": best["delay"]})

    def _choices(self, name: str, times: np.ndarray) -> np.ndarray:
        if name not in self.free:
            return np.array([self.settings[name]])
        return np.unique([within(self.free[name], time) for time in times])

    @property
    def reaches(self) -> dict[str, Reach]:
        shortest, longest = self._reach
        return {
            "lead": Reach(shortest / _BEYOND, longest * _BEYOND),
            "lag": Reach(shortest, longest * _BEYOND),
        }

    def own_limits(self, prefix: str) -> list[Spec]:
        if None not in (self.settings["lead"], self.settings["lag"]) or self.settings["lead"] == 0:
            return []
        return [Spec(LeadRatio(prefix), "<=", _MOST_LEAD_RATIO, "default")]

    def _build(self) -> System:
        k, lead, lag, _ = self.settings.values()
        if not lag:
            return System(np.eye(0), np.eye(0, 1), np.eye(1, 0), np.array([[k]]), self.dt)
        derivatives = [self._stage(1.0, 0.0, lag)] * (self.derivatives or 0)
        return reduce(driving, [*derivatives, self._stage(k * lead, k, lag)])

    def _stage(self, b1: float, b0: float, lag: float) -> System:
        """(b1 s + b0) / (lag s + 1). Its state is the input behind that lag."""
        share = 1 / (lag + self.dt)
        pole, B = (lag * share, self.dt * share) if self.dt else (-share, share)
        D = (b1 + b0 * self.dt) * share
        return System(
            np.array([[pole]]), np.array([[B]]), np.array([[b0 - D]]), np.array([[D]]), self.dt
        )

    @property
    def title(self) -> str:
        words = ["", " on the rate", " on the acceleration"]
        return f"feedforward{words[self.derivatives or 0]}"

    def typed_values(self, form: str | None, span: float) -> dict[str, Any]:
        """The dead time is round already."""
        return {name: value for name, value in self.params.items() if name != "delay"}

    def to_dict(self) -> dict[str, Any]:
        return self.params | ({"derivatives": self.derivatives} if self.derivatives else {})


class IdealFeedforward(NamedTuple):
    """A plant G, and the response that G F should have.

    Attributes:
        lead_time: By how much that response's dead time exceeds the plant's.
        lags: The sum of its time constants.
        slowest, fastest: The lowest corner of the two, and the highest frequency of any loop.
    """

    plant: Callable[[np.ndarray], np.ndarray]
    wanted: Callable[[np.ndarray], np.ndarray]
    lead_time: float
    lags: float
    slowest: float
    fastest: float
    dt: float

    @classmethod
    def of_setpoint(cls, plant: PlantModel, timing: Timing) -> IdealFeedforward:
        spectrum = plant.spectrum(timing)
        fastest = min(fastest_loop(plant), _SHORTEST / timing.dt if timing.dt else math.inf)
        slowest = min(plant.corners[0], fastest)

        def wanted(omega: np.ndarray) -> np.ndarray:
            return np.exp(-1j * omega * spectrum.delay)  # Nothing can undo the dead time.

        return cls(lambda w: spectrum.at(w)[:, 0, 0], wanted, 0, 0, slowest, fastest, timing.dt)

    @classmethod
    def of_load(
        cls, plant: PlantModel, timing: Timing, path: DelayedSystem | None, column: int
    ) -> IdealFeedforward:
        """Without a path, the load enters at the plant's input."""
        ideal = cls.of_setpoint(plant, timing)
        if path is None:
            return ideal._replace(wanted=lambda omega: -ideal.plant(omega))
        model = path.rational
        (tap,) = [index for index, each in enumerate(path.taps) if each.input == column]
        delay = path.taps[tap].delay

        def wanted(omega: np.ndarray) -> np.ndarray:
            points = np.exp(1j * omega * model.dt) if model.dt else 1j * omega
            return -model.at(points)[:, 0, tap] * np.exp(-1j * omega * delay)

        rates = np.abs(model.in_s_plane(model.poles))
        rates = rates[rates > model.integrator_radius]
        return ideal._replace(
            wanted=wanted,
            lead_time=delay - plant.dead_times[-1] - timing.computing_delay - timing.dt / 2,
            lags=float(np.sum(1 / rates)),
            slowest=rates.min(initial=ideal.slowest),
        )

    @property
    def times(self) -> tuple[float, float]:
        """The shortest and the longest lead or lag that make sense."""
        return _SHORTEST / self.fastest, _LONGEST / self.slowest

    def _far_below(self, multiple: float = 1.0) -> tuple[float, complex]:
        """A very low frequency, and the ideal F there."""
        omega = np.array([multiple * _FAR_BELOW * self.slowest])
        return omega.item(), (self.wanted(omega) / self.plant(omega)).item()

    def derivatives(self) -> int:
        """How many more integrators the plant has than the wanted response."""
        (_, low), (_, higher) = self._far_below(), self._far_below(10.0)
        count = round(math.log10(abs(higher / low))) if low else -1
        if not 0 <= count <= _MOST_DERIVATIVES:
            raise ValueError(
                "No lead-lag comes near the ideal feedforward, which would have to integrate, or "
                f"to take more than {_MOST_DERIVATIVES} derivatives. Give derivatives=0 and a "
                "range for k to tune one anyway."
            )
        return count

    def gain(self, derivatives: int) -> float:
        omega, ideal = self._far_below()
        return significant((ideal / (1j * omega) ** derivatives).real, 6)

    def delays(self) -> np.ndarray:
        """The dead times to try. Their gap to the ideal one makes up for lags that F lacks."""
        longest = self.lead_time + _LAGS_AS_DELAY * self.lags
        delays = np.append(np.linspace(0, longest, _TRIED_TIMES), self.lead_time).clip(min=0)
        if self.dt:
            return np.unique((delays / self.dt).round()) * self.dt
        return np.unique([significant(delay, 3) for delay in delays])

    def nearest(
        self,
        k: float,
        derivatives: int,
        leads: np.ndarray,
        lags: np.ndarray,
        delays: np.ndarray,
        *,
        is_capped: bool,
    ) -> Values:
        """Of these choices, the one that leaves the least squared error after a step."""
        shortest, longest = self.times
        omega = np.geomspace(_SHORTEST / longest, 1 / shortest, _FREQUENCIES)
        s = (1 - np.exp(-1j * omega * self.dt)) / self.dt if self.dt else 1j * omega
        lead, lag = (each.reshape(-1, 1) for each in np.meshgrid(leads, lags))
        F = k * (lead * s + 1) * s**derivatives / (lag * s + 1) ** (derivatives + 1)
        # Parseval's theorem on a logarithmic grid, with a usual sensitivity.
        weight = np.sqrt(omega) / (omega + _USUAL_CROSSOVER * self.fastest)
        given = F * self.plant(omega) * weight
        wanted = (self.wanted(omega) * weight)[:, None] * np.exp(1j * np.outer(omega, delays))
        # |given - wanted|², less the part that no choice changes.
        errors = (
            np.sum(np.abs(given) ** 2, axis=1, keepdims=True) - 2 * (given.conj() @ wanted).real
        )
        if is_capped:
            errors += (lead > _MOST_LEAD_RATIO * lag) * np.ptp(errors)
        row, column = np.unravel_index(np.argmin(errors), errors.shape)
        return {"k": k, "lead": lead.item(row), "lag": lag.item(row), "delay": delays.item(column)}
