"""Whether a fit is good enough to tune on, and what experiment would make it so."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ctrlopt.core.formatting import format_number

from .ensemble import PlantKnowledge
from .experiment import Experiment


class Doubt(NamedTuple):
    """How far the 95 % intervals reach from the nominal model.

    Attributes:
        gain: As a share of the gain.
        magnitude, phase: At the crossover, as a factor and in degrees.
    """

    gain: float
    magnitude: float
    phase: float


# A good fit spends at most a third of a usual loop's margins, and its gain is not 10 % off even
# well outside its interval. A poor one may spend them all.
_GOOD = Doubt(gain=0.06, magnitude=1.25, phase=15.0)
_FAIR = Doubt(gain=math.inf, magnitude=2.5, phase=60.0)
_GOOD_MISFIT = 0.15
_FAIR_MISFIT = 0.7
# The noise is only an estimate, so errors up to this multiple of it are put down to noise.
_NOISE_ALLOWANCE = 1.1
# A loop removes errors that are slower than this many radians at its crossover.
_LOOP_MEMORY = 2.0

# A step test lasts this many residence times, and has this many samples a radian at the crossover.
_TEST_LENGTH = 6.0
_SAMPLES_PER_RADIAN = 10.0
# More than this is seldom possible.
_LARGER_STEP = 2.0
_MAX_REPEATS = 4


@dataclass(frozen=True)
class Agreement:
    """How well a simulated model reproduces logs. std(y) is the measurement's standard deviation.

    Attributes:
        rms: The size of the model's errors.
        explained: R² = 1 - (rms / std(y))².
        misfit: The errors beyond the noise, √(rms² - noise²) / std(y).
    """

    rms: float
    explained: float
    misfit: float


@dataclass(frozen=True)
class FitQuality:
    """What the verdict rests on.

    Attributes:
        crossover: The frequency in rad/s at which the doubt is judged.
        validation: The agreement with a log that the fit did not see.
        is_causal: False if the output moves before the input.
        shows_the_plant: False if nothing but the measurement moved the input.
        survives_compression: False if a historian has dropped what would show the plant.
    """

    agreement: Agreement
    validation: Agreement | None
    doubt: Doubt
    crossover: float
    is_causal: bool
    shows_the_plant: bool
    survives_compression: bool

    @property
    def verdict(self) -> Literal["good", "fair", "poor"]:
        if not (self._is_of_the_plant and self._is_within(_FAIR, _FAIR_MISFIT)):
            return "poor"
        return "good" if self._is_within(_GOOD, _GOOD_MISFIT) else "fair"

    @property
    def remarks(self) -> list[str]:
        """Why the fit is not good."""
        remarks = []
        if not self.survives_compression:
            remarks.append(
                "The compression has left too little of the response to the set-point. Turn it off "
                "for these tags, or step the set-point by more."
            )
        if self.agreement.misfit >= _GOOD_MISFIT:
            remarks.append(
                f"The model's errors beyond the noise are {self.agreement.misfit:.0%} of the "
                "measurement's standard deviation. Look in the plot for what it does not explain."
            )
        if self.validation and self.validation.misfit >= _GOOD_MISFIT:
            remarks.append(
                "On the validation log the errors beyond the noise are "
                f"{self.validation.misfit:.0%} of the measurement's standard deviation, so the "
                "plant differed or was disturbed."
            )
        if self.doubt.gain >= 1:
            remarks.append("The log leaves the gain open.")
        elif self.doubt.gain >= _GOOD.gain:
            remarks.append(f"The gain may be {self.doubt.gain:.0%} off.")
        if self._crossover_excess >= 1:
            remarks.append(
                f"Near {format_number(self.crossover, 2)} rad/s, where a loop would cross over, "
                f"the response may be off by a factor of {format_number(self.doubt.magnitude, 3)} "
                f"and by {self.doubt.phase:.0f}°."
            )
        return remarks

    def advice(
        self, knowledge: PlantKnowledge, step: float, residence_time: float | None
    ) -> str | None:
        """The experiment that would settle what this one has not, if any is needed.

        Args:
            step: How far the input has moved so far.
            residence_time: The sum of the delay and the lags, if the plant settles.
        """
        excess = max(self._crossover_excess, self.doubt.gain / _GOOD.gain)
        if excess < 1 or not self._is_of_the_plant:
            return None
        # Doubt falls in proportion to the size of the steps, and to the root of their number.
        size = _LARGER_STEP * step
        repeats = math.ceil(min((excess / _LARGER_STEP) ** 2 / 2, _MAX_REPEATS))
        hold = _TEST_LENGTH * max(residence_time or 0.0, 2 / self.crossover)
        period = min(knowledge.period, 1 / (_SAMPLES_PER_RADIAN * self.crossover))
        what = "the input by"
        if knowledge.closed_loop:
            what = "the set-point so that the input moves by"
        size_text, hold_text, rest_text, period_text = (
            format_number(float(value), 2) for value in (size, hold, hold / 3, period)
        )
        again = f", {repeats} times over" if repeats > 1 else ""
        return (
            f"For a surer model, log {rest_text} s at rest. Then step {what} {size_text}, or as "
            f"much as is safe, for {hold_text} s and back for as long{again}. Sample every "
            f"{period_text} s or faster, and fit the old and the new log together."
        )

    @property
    def _is_of_the_plant(self) -> bool:
        return self.is_causal and self.shows_the_plant and self.survives_compression

    @property
    def _crossover_excess(self) -> float:
        magnitude = math.log(self.doubt.magnitude) / math.log(_GOOD.magnitude)
        return max(magnitude, self.doubt.phase / _GOOD.phase)

    def _is_within(self, limits: Doubt, misfit: float) -> bool:
        checks = [self.agreement, self.validation or self.agreement]
        is_sure = all(doubt <= limit for doubt, limit in zip(self.doubt, limits, strict=True))
        return is_sure and all(check.misfit < misfit for check in checks)


def agreement(
    experiments: list[Experiment], errors: list[np.ndarray], noise: float, crossover: float | None
) -> Agreement:
    """That of a model with these errors at every row.

    Args:
        crossover: If given, the misfit ignores slow errors. An integrator sums up any load, and
            under feedback the input does, so those say nothing of the model.
    """
    pairs = list(zip(experiments, errors, strict=True))
    rms = _pooled([error[e.usable] for e, error in pairs])
    spread = _pooled([e.log.y[e.usable] for e in experiments])
    judged_rms, judged_spread = rms, spread
    if crossover is not None:
        horizon = _LOOP_MEMORY / crossover
        judged_rms = _pooled([_changes(e, error, horizon) for e, error in pairs])
        judged_spread = _pooled([_changes(e, e.log.y, horizon) for e in experiments])
    beyond_noise = math.sqrt(max(judged_rms**2 - (_NOISE_ALLOWANCE * noise) ** 2, 0))
    return Agreement(rms, 1 - (rms / spread) ** 2, beyond_noise / judged_spread)


def _changes(experiment: Experiment, signal: np.ndarray, horizon: float) -> np.ndarray:
    """Those over the horizon, scaled so that white noise keeps its size."""
    t, values = experiment.log.t[experiment.usable], signal[experiment.usable]
    previous = np.maximum(np.arange(len(t)) - 1, 0)  # For a gap that is longer than the horizon.
    earlier = np.minimum(np.searchsorted(t, t - horizon), previous)
    return (values - values[earlier]) / math.sqrt(2)


def _pooled(signals: list[np.ndarray]) -> float:
    """The standard deviation of signals, each around its own mean."""
    return math.sqrt(sum(len(s) * s.var() for s in signals) / sum(map(len, signals)))
