"""The shape of a step response: its peaks, its times and the actuator's travel."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.core.checks import real_number
from ctrlopt.tuning.case import Case
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import ScenarioLike

from .base import Aspect, NumberFormat, relative_excess
from .time import TimeMetric, refuse_scenario

# A response counts as settled only if it is inside the band from this share of the record on.
SETTLED_BY = 0.9
# A record is this many times as long as a limit on a time, so that a near miss shows.
_RECORD_PER_LIMIT = 1.25
# In per cent. Rounding must not fail a limit of 0.
_NEGLIGIBLE_OVERSHOOT = 1e-6
# In the stand-in for a settling time, a swing at time t counts as t (error / band) to this power.
# So one at twice the settling time must stay 3 % inside the band.
_SWING_POWER = 20


class Overshoot(TimeMetric):
    """How far the output passes the new set-point, in per cent of the step."""

    unit = "%"
    is_peak = True

    def __init__(self, scenario: ScenarioLike = "setpoint") -> None:
        refuse_scenario("Overshoot", scenario)
        super().__init__()

    def of(self, response: Response) -> float:
        percent = 100 * (response.progress.max() - 1)
        return 0.0 if percent < _NEGLIGIBLE_OVERSHOOT else percent

    def _usual_size(self, response: Response) -> float:
        return 100.0


class _Duration(TimeMetric):
    """A time that is infinite if the response never gets there."""

    def _shortfall(self, response: Response) -> float:
        """How far the response is from getting there; 0 if it does."""
        raise NotImplementedError

    def _finite_times(self, case: Case) -> list[float]:
        """Each response's time; if it has none, its span, stretched by the shortfall."""
        return [self._finite_time(response) for response in self._responses(case)]

    def _finite_time(self, response: Response) -> float:
        time = self.of(response)
        return time if time < math.inf else response.span * (1 + self._shortfall(response))

    def finite_value(self, case: Case) -> float:
        return max(self._finite_times(case))

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        times = self._finite_times(case) if sign > 0 else [self.finite_value(case)]
        return [relative_excess(time, limit, sign) for time in times]

    def horizon_for(self, limit: float) -> float:
        return _RECORD_PER_LIMIT * limit if self.scenario.is_step else 0.0


def _crossing(t: np.ndarray, signal: np.ndarray, level: float, after: int) -> float:
    """When the signal passes the level, between the samples after - 1 and after."""
    if after == 0:
        return t[0]
    share = (level - signal[after - 1]) / (signal[after] - signal[after - 1])
    return t[after - 1] + share * (t[after] - t[after - 1])


class RiseTime(_Duration):
    """The time from `low` to `high` per cent of the set-point step."""

    when_infinite = "did not rise"

    def __init__(
        self, low: float = 10, high: float = 90, *, scenario: ScenarioLike = "setpoint"
    ) -> None:
        refuse_scenario("RiseTime", low, scenario)
        super().__init__()
        self.low = real_number("low", low)
        self.high = real_number("high", high)
        given_as_shares = self.high <= 1
        if given_as_shares or not 0 <= self.low < self.high <= 100:
            raise ValueError(f"RiseTime takes per cent, as in RiseTime(10, 90); got {low}, {high}.")

    def of(self, response: Response) -> float:
        if not response.progress.max() >= self.high / 100:
            return math.inf
        return self._first_at(response, self.high / 100) - self._first_at(response, self.low / 100)

    def stand_in_excesses(self, case: Case, limit: float, sign: int, margin: float) -> list[float]:
        if sign < 0:
            return super().stand_in_excesses(case, limit, sign, margin)
        allowed = (1 - margin) * limit
        return [self._left_to_rise(each, allowed) + margin for each in self._responses(case)]

    def _left_to_rise(self, response: Response, allowed: float) -> float:
        """The share of the rise that is missing after the allowed time.

        The time jumps when an early peak drops below `high`. This share does not.
        """
        progress = response.progress
        end = self._first_at(response, self.low / 100) + allowed
        reached = progress[response.t < end].max(initial=np.interp(end, response.t, progress))
        return (self.high - 100 * reached) / (self.high - self.low)

    @staticmethod
    def _first_at(response: Response, level: float) -> float:
        first_beyond = int(np.argmax(response.progress >= level))
        return _crossing(response.t, response.progress, level, first_beyond)

    def _shortfall(self, response: Response) -> float:
        return max(self.high / 100 - response.progress.max(), 0.0)

    def _arguments(self, number: NumberFormat) -> list[str]:
        if (self.low, self.high) == (10, 90):
            return []
        return [number(self.low), number(self.high)]


class SettlingTime(_Duration):
    """When the error last leaves a band around the set-point.

    Args:
        band: In per cent of the set-point step, or of the peak error in any other scenario.
    """

    when_infinite = "did not settle"
    jumps = True

    def __init__(self, scenario: ScenarioLike = "setpoint", *, band: float = 2) -> None:
        super().__init__(scenario)
        self.band = real_number("band", band)
        if not 0.1 <= self.band < 100:
            raise ValueError(f"band is in per cent, from 0.1 to 100, as in band=2; got {band}.")

    def of(self, response: Response) -> float:
        if not self._worst_after(response, math.inf) <= 1:
            return math.inf
        error = self._error_in_bands(response)
        outside = np.flatnonzero(error > 1)
        return _crossing(response.t, error, 1.0, outside[-1] + 1) if len(outside) else 0.0

    def excesses(self, case: Case, limit: float, sign: int) -> list[float]:
        if sign < 0:
            return super().excesses(case, limit, sign)
        # The time jumps when a swing leaves the band. The largest error after the limit does not.
        return [self._worst_after(response, limit) - 1 for response in self._responses(case)]

    def stand_in(self, case: Case) -> float:
        """The time, or more if a later swing is about to leave the band and make it jump."""
        swings = [
            (response.t * np.minimum(self._error_in_bands(response), 1) ** _SWING_POWER).max()
            for response in self._responses(case)
        ]
        return max(self.finite_value(case), *swings)

    def stand_in_excesses(self, case: Case, limit: float, sign: int, margin: float) -> list[float]:
        excesses = super().stand_in_excesses(case, limit, sign, margin)
        if sign < 0 or limit <= 0:
            return excesses
        # The band gets the margin too, since a swing that grazes it would make the time jump.
        return [
            excess * self._slowness(response, limit) + margin
            for excess, response in zip(excesses, self._responses(case), strict=True)
        ]

    def _slowness(self, response: Response, limit: float) -> float:
        """1 if the limit is met, and otherwise growing with the error's area after it.

        A loop that is far too slow has hardly moved by then, so its largest error shows no way.
        """
        outside = np.maximum(self._error_in_bands(response) - 1, 0) * (response.t > limit)
        return 1 + math.log1p(np.trapezoid(outside, response.t) * self.band / 100 / limit)

    def _error_in_bands(self, response: Response) -> np.ndarray:
        """The size of the error, where 1 is the edge of the band."""
        share = self.scenario.relative_error(response.errors, response.channel, response.step)
        return share * (100 / self.band)

    def _worst_after(self, response: Response, time: float) -> float:
        """The largest error, in bands, from this time on. The record's end always counts."""
        t = response.t
        error = self._error_in_bands(response)
        time = min(time, SETTLED_BY * t[-1])
        return max(np.interp(time, t, error), error[np.searchsorted(t, time) :].max())

    def _shortfall(self, response: Response) -> float:
        return math.log(max(self._worst_after(response, math.inf), 1.0))

    def _arguments(self, number: NumberFormat) -> list[str]:
        arguments = super()._arguments(number)
        if self.band != 2:
            arguments.append(f"band={number(self.band)}")
        return arguments


class PeakError(TimeMetric):
    """The largest |e|, by default after a load."""

    is_peak = True
    names_scenario = True

    def __init__(self, scenario: ScenarioLike = "load") -> None:
        super().__init__(scenario)

    def of(self, response: Response) -> float:
        return np.abs(response.errors).max()


class FinalError(TimeMetric):
    """|e| at the end of the response: the offset of a controller without integral action."""

    def of(self, response: Response) -> float:
        return np.abs(response.errors[-1]).max()

    def _usual_size(self, response: Response) -> float:
        return np.abs(response.errors).max()


class PeakControl(TimeMetric):
    """The largest |u|."""

    aspect = Aspect.CONTROL_EFFORT
    is_peak = True

    def of(self, response: Response) -> float:
        return np.abs(response.controls).max()


class TotalVariation(TimeMetric):
    """Σ |Δu|, with the first jump: how far the actuator travels."""

    aspect = Aspect.CONTROL_EFFORT
    cumulative = True

    def of(self, response: Response) -> float:
        u = response.controls
        return np.abs(u[0] - response.u0).sum() + np.abs(np.diff(u, axis=0)).sum()

    def parts(self, case: Case) -> list[float]:
        return [sum(super().parts(case))]
