"""What a single-loop plant suggests by itself: a tuning rule, a sign and a cap on noise gain."""

from __future__ import annotations

import math

import numpy as np

from ctrlopt.core.formatting import significant
from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.simulation.interfaces import Spectrum, Timing

# SIMC would give a pure delay no proportional action, so no lag is shorter than delay / this.
_DELAY_PER_LEAST_LAG = 3
# The rule has no derivative filter, so it gets one this many times faster than its zeros.
_FILTER_RATIO = 8

# A PID whose filter is a tenth of its derivative time has about this many ultimate gains of noise.
_NOISE_PER_ULTIMATE_GAIN = 3
# In units of the plant's inverse gain: the least and most cap, and that without an ultimate gain.
_LEAST_CAP = 10
_MOST_CAP = 1000
_CAP_WITHOUT_ULTIMATE_GAIN = 20
_NO_ULTIMATE_GAIN = 1e7
# A static gain below this share of the peak is a zero at s = 0. Such a plant, and an integrator,
# has its typical gain at this share of its first corner.
_NO_STATIC_GAIN = 1e-4
_BELOW_FIRST_CORNER = 0.7
# The most loop gain that is usable where a dead time has taken a quarter of a turn.
_LOOP_GAIN_AT_QUARTER_TURN = 1.5
# At its highest frequencies, a PID may have this many times the gain that it has at the crossover.
_NOISE_PER_CROSSOVER_GAIN = 20
# The plant's gain there is the median at these multiples of the frequency, which skips a resonance.
_AROUND = np.geomspace(0.5, 2, 9)


def simc(plant: PlantModel, *, derivative: bool, extra_delay: float = 0.0) -> Gains | None:
    """The SIMC rule with τc = θ. None where it does not apply.

    From Skogestad, "Simple analytic rules for model reduction and PID controller tuning". His half
    rule reduces lags, inverse responses and at most one integrator to

        k exp(-θ s) / ((τ₁ s + 1) (τ₂ s + 1)),   with τ₂ = 0 for a PI

    and the series form then has kc = τ₁ / (2 k θ), ti = min(τ₁, 8 θ) and td = τ₂.
    """
    model = plant.lag_model()
    if model is None or model.integrators > 1:
        return None
    # An integrator is an endless lag. Lags of 0 fill up a short list.
    lags = [math.inf] * model.integrators + model.lags + [0.0, 0.0, 0.0]
    kept = 2 if derivative else 1
    # Half of the first lag that is dropped goes to the last that is kept, and half to the delay.
    half = lags[kept] / 2
    lags[kept - 1] += half
    theta = model.delay + extra_delay + half + sum(lags[kept + 1 :]) + model.inverse_response
    if not theta:
        return None

    least_lag = theta / _DELAY_PER_LEAST_LAG
    tau1 = max(*lags[:kept], least_lag)
    kc = (1.0 if model.integrators else tau1) / (2 * model.gain * theta)
    ti = min(tau1, 8 * theta)
    td = max(min(lags[:kept]), least_lag) if derivative else 0.0
    return Gains.from_form("series", kc=kc, ti=ti, td=td, tf=min(td, ti) / _FILTER_RATIO)


def stabilising_sign(spectrum: Spectrum) -> float:
    """The only sign with which integral action can be stable: that of G(s) Π (s - p) near 0."""
    slowest = spectrum.response[0, 0, 0] * np.prod(spectrum.points[0] - spectrum.critical_poles)
    return math.copysign(1.0, slowest.real)


def noise_cap(plant: PlantModel) -> float:
    """The default limit on noise gain: a few ultimate gains, kept in scale with the plant's."""
    spectrum = plant.spectrum(Timing(plant.dt or 0.0))
    response = stabilising_sign(spectrum) * spectrum.response[:, 0, 0]
    gain = _typical_gain(plant, spectrum.omega, np.abs(response))
    ultimate = _ultimate_gain(spectrum, response)
    if ultimate < _NO_ULTIMATE_GAIN / gain:
        cap = min(max(_NOISE_PER_ULTIMATE_GAIN * ultimate, _LEAST_CAP / gain), _MOST_CAP / gain)
    else:
        cap = _CAP_WITHOUT_ULTIMATE_GAIN / gain
    return significant(cap, 2)


def fastest_loop(plant: PlantModel) -> float:
    """About the highest crossover that the plant allows or, if it allows any, its last corner."""
    delay = plant.dead_times[-1] + (plant.dt or 0.0) / 2
    allowed = min(1 / delay if delay else math.inf, plant.band[1])
    return allowed if allowed < math.inf else float(plant.corners[-1])


def shaping_noise_cap(plant: PlantModel) -> float:
    """The default limit on noise gain for a loop that is to be as fast as the plant allows.

    A resonance makes the ultimate gain tiny, and the static gain of a mass is that of its friction.
    So `noise_cap` would hold such a loop far below what a notch or a lead can reach.
    """
    spectrum = plant.spectrum(Timing(plant.dt or 0.0))
    sizes = np.interp(_AROUND * fastest_loop(plant), spectrum.omega, np.abs(spectrum.response.flat))
    return max(significant(_NOISE_PER_CROSSOVER_GAIN / np.median(sizes), 2), noise_cap(plant))


def _typical_gain(plant: PlantModel, omega: np.ndarray, size: np.ndarray) -> float:
    """The static gain or, if that is infinite or next to 0, the one just below the first corner."""
    if plant.static_gain is None or size[0] < _NO_STATIC_GAIN * size.max():
        return float(np.interp(_BELOW_FIRST_CORNER * plant.corners[0], omega, size))
    return size[0]


def _ultimate_gain(spectrum: Spectrum, response: np.ndarray) -> float:
    """The proportional gain that brings the loop to -1. It is huge if there is none."""
    crosses_negative_axis = (response.imag[1:] * response.imag[:-1] <= 0) & (response.real[1:] < 0)
    ultimate = 1 / np.abs(response[1:][crosses_negative_axis]).max(initial=1e-300)
    if spectrum.delay:
        # A double integrator first crosses a whole turn later. So the gain is also bounded where
        # the dead time has taken a quarter of a turn.
        size = np.interp(math.pi / 2 / spectrum.delay, spectrum.omega, np.abs(response))
        ultimate = min(ultimate, _LOOP_GAIN_AT_QUARTER_TURN / size)
    return ultimate
