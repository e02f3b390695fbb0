"""The plants on which margins are judged, with what a fit cannot know of itself.

The rival structures of a fit include a model-error model and nonlinear parts, but the plant may
have what none of them has. No run shows a margin, so nothing would correct the model there. Each
further doubt here is the standard deviation of the gain's logarithm.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.identify.ensemble import Ensemble

if TYPE_CHECKING:
    from ctrlopt.identify.curves import Range
    from ctrlopt.identify.model import IdentifiedModel

# The gain scatters by this share from run to run, unless the logs show how far it does.
_USUAL_SCATTER = 0.03
# What the structures leave out acts like a gain that is off by this share, even if no log shows it.
_LEAST_DOUBT = 0.01
# A curve may have a shape that none of them has, so its rise is known to this share.
_DOUBT_OF_CURVE = 0.05
# The model's error around the crossover is the size of two and a half standard deviations, since
# only a part of it points towards -1.
_DOUBT_OF_ERROR = 0.4
# A gain that seems to scatter by more follows the settings, in a way that no structure describes.
LARGEST_SCATTER = 0.1
# Sensitivity peaks between these multiples of the frequency at which the plant lags by 120°.
_BAND = (1.0, 3.0)
# A log is cut into this many parts. The steps stir the plant in a few, and the rest show the noise.
_PARTS = 8
_STIRRED_PARTS = 2


def on_any_run(model: IdentifiedModel) -> Ensemble:
    """Each plant with the gain of some run. Logs may agree by chance, so their mean is in doubt."""
    plausible = model.plausible
    spreads = plausible.extras["gain_spread"]
    of_mean = _USUAL_SCATTER / math.sqrt(len(model.experiments))
    factors = np.random.default_rng(0).lognormal(0, np.where(spreads > 0, spreads, of_mean))
    return plausible.linear.times(factors)


def at_peak_gain(model: IdentifiedModel, inputs: Range, outputs: Range) -> Ensemble:
    """Each of those at whichever end of the step between these levels its gain is higher."""
    ends = np.array(list(map(model.plausible.gains_at, inputs, outputs)))
    rise = np.ptp(np.log(ends), axis=0) / 2
    error = math.hypot(_LEAST_DOUBT, _DOUBT_OF_ERROR * error_near_crossover(model))
    factors = np.random.default_rng(1).lognormal(0, np.hypot(error, _DOUBT_OF_CURVE * rise))
    return on_any_run(model).times(ends.max(axis=0) * factors)


def error_near_crossover(model: IdentifiedModel) -> float:
    """The model's relative error at the frequencies that decide the margins, beyond the noise.

    There, the errors hold more energy while a step stirs the plant than they do at other times.
    """
    crossover = model.knowledge.ensemble.crossover(model.knowledge.period)
    excess = 0.0
    response = 0.0
    for experiment, prediction in zip(model.experiments, model.predictions, strict=True):
        used = experiment.usable
        t = experiment.log.t[used]
        passed = _band_passed(t, prediction[used], crossover)
        missed = _band_passed(t, (experiment.log.y - prediction)[used], crossover)
        missed -= passed * (missed @ passed) / (passed @ passed)  # The run's gain has its scatter.
        predicted, errors = _energies(t, passed), _energies(t, missed)
        quiet, stirred = np.split(errors[np.argsort(predicted)], [-_STIRRED_PARTS])
        excess += stirred.sum() - _STIRRED_PARTS * quiet.mean()
        response += predicted.sum()
    return math.sqrt(max(excess, 0.0) / response)


def _energies(t: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """In each part of the log."""
    return np.array([part @ part for part in np.array_split(signal, _PARTS)]) * np.ptp(t) / len(t)


def _band_passed(t: np.ndarray, signal: np.ndarray, crossover: float) -> np.ndarray:
    """At even times, after a band-pass of second order."""
    times, period = np.linspace(t[0], t[-1], len(t), retstep=True)
    even = np.interp(times, t, signal)
    even = np.concatenate([even, even[::-1]])  # Mirrored, its ends meet without a jump.
    s = 2j * np.pi * np.fft.rfftfreq(len(even), period) / crossover
    low, high = _BAND
    band_pass = (high - low) * s / (s**2 + (high - low) * s + low * high)
    return np.fft.irfft(np.abs(band_pass) * np.fft.rfft(even))[: len(t)]
