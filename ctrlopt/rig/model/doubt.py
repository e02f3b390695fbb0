"""What a fit cannot know of itself. A posterior holds only if its structure is the true one.

No run shows a margin, so nothing corrects the model there. Margins are therefore judged on plants
whose gain has these further doubts, each the standard deviation of its logarithm.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ctrlopt.identify.ensemble import Ensemble

if TYPE_CHECKING:
    from ctrlopt.identify.model import IdentifiedModel

# The gain scatters by this share from run to run, unless the logs show how far it does.
_USUAL_SCATTER = 0.03
# What a structure leaves out acts like a gain that is off by this share, even if no log shows it.
_LEAST_DOUBT = 0.02
# How far a curve raises the gain is known to this share.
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


def with_gain(ensemble: Ensemble, factor: float, doubt: float, seed: int) -> Ensemble:
    """Each plant's gain times a log-normal factor of its own."""
    factors = factor * np.random.default_rng(seed).lognormal(0, doubt, len(ensemble))
    return replace(ensemble, num=ensemble.num * factors[:, None])


def scattered(model: IdentifiedModel) -> Ensemble:
    """Logs may agree by chance. Unless they show a scatter, the mean of their gains is in doubt."""
    scatter = 0.0 if "gain_spread" in model.extras else _USUAL_SCATTER
    doubt = scatter / math.sqrt(len(model.experiments))
    return with_gain(model.knowledge.ensemble, 1.0, doubt, seed=0)


def peak_gain(first_gain: float, final_gain: float, curvature: float) -> float:
    """The highest gain within a step, as a multiple of the one in its middle."""
    # A valve's gain is often exp(c x), which ends about c² / 3 above the fitted line 1 + c x. The
    # logs pin down the gain at the step's end, but leave its start too soon to show that.
    allowance = curvature**2 / 3 if first_gain > final_gain else 0.0
    return (1 + allowance) * max(first_gain, final_gain) / ((first_gain + final_gain) / 2)


def peak_doubt(model: IdentifiedModel, peak: float) -> float:
    """The doubt of that gain, as far as it stands for all that the model lacks."""
    error = _DOUBT_OF_ERROR * error_near_crossover(model)
    return math.hypot(_LEAST_DOUBT, _DOUBT_OF_CURVE * math.log(peak), error)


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
        predicted = _energies(t, prediction[used], crossover)
        errors = _energies(t, (experiment.log.y - prediction)[used], crossover)
        quiet, stirred = np.split(errors[np.argsort(predicted)], [-_STIRRED_PARTS])
        excess += stirred.sum() - _STIRRED_PARTS * quiet.mean()
        response += predicted.sum()
    return math.sqrt(max(excess, 0.0) / response)


def _energies(t: np.ndarray, signal: np.ndarray, crossover: float) -> np.ndarray:
    """In each part of the log, after a band-pass of second order."""
    times, period = np.linspace(t[0], t[-1], len(t), retstep=True)
    even = np.interp(times, t, signal)
    even = np.concatenate([even, even[::-1]])  # Mirrored, its ends meet without a jump.
    s = 2j * np.pi * np.fft.rfftfreq(len(even), period) / crossover
    low, high = _BAND
    band_pass = (high - low) * s / (s**2 + (high - low) * s + low * high)
    passed = np.fft.irfft(np.abs(band_pass) * np.fft.rfft(even))[: len(t)]
    return np.array([period * part @ part for part in np.array_split(passed, _PARTS)])
