"""What a measured frequency response leaves open about a closed loop, in figures and in words."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.identify.frf.curve import ResponseCurve
from ctrlopt.identify.frf.modes import LEAST_DAMPING
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.simulation.disks import LEAST_GAIN_BELOW, MOST_GAIN_ABOVE
from ctrlopt.tuning.simulation.frequency import FrequencyView

# A frequency within this share of an unresolved resonance counts as on it.
_BESIDE = 0.05
# A model may stand in for measured data if its step response is within this share of theirs.
_MOST_MODEL_ERROR = 0.1
# A resonance does harm if it raises Ms by this factor.
_HARM = 1.1


def gap(loop: Loop) -> str:
    """Why the data do not support a verdict on this loop, and the cure. "" if they do."""
    disks = loop.frequency.disks
    curve = loop.plant.measured
    if disks is None or curve is None:
        return ""
    if loop.plant.may_be_unstable:
        return (
            "The phase rises more than a stable plant's can. Give the number of unstable_poles, "
            "which may be 0, or check the sign of the phase: a lag must be negative."
        )
    text = curve.data.frequency_text
    omega = disks.undecided_at
    if omega is not None and _is_unresolved(omega, curve, loop.controller.dt):
        return f"That depends on the resonance near {text(omega)}. Measure more finely there."
    low, high = curve.band
    below, above = disks.gains_beyond
    if above > MOST_GAIN_ABOVE and curve.high.nears_a_resonance:
        return (
            f"At {text(high)}, where the measurement ends, the plant's gain bends as it does below "
            "a resonance, whose height is unknown. Measure further up."
        )
    if above > MOST_GAIN_ABOVE:
        return (
            f"Above {text(high)}, where the measurement ends, the loop's gain may reach "
            f"{format_number(above, 3)} and must stay below {MOST_GAIN_ABOVE}. Measure further up, "
            "or use a slower loop or a low-pass."
        )
    if below < LEAST_GAIN_BELOW:
        return (
            f"Up to {text(low)}, where the measurement starts, the loop's gain falls to "
            f"{format_number(below, 3)} and must stay above {LEAST_GAIN_BELOW}. Measure further "
            "down, or use a faster loop."
        )
    if omega is None:
        return ""
    return (
        f"Near {text(omega)} the loop passes -1 within the uncertainty of the data. Lower its gain "
        "there, or measure more accurately and finely."
    )


def _is_unresolved(omega: float, curve: ResponseCurve, dt: float) -> bool:
    """Whether a resonance of unknown height lies there, or is folded there by sampling."""
    seen = np.abs(np.angle(np.exp(1j * curve.unresolved * dt))) / dt if dt else curve.unresolved
    return bool(np.any(np.abs(seen / omega - 1) < _BESIDE))


def on_unseen_modes(loops: Sequence[Loop]) -> list[str]:
    """How lightly damped a mode must be to hide in the noise and still harm these stable loops."""
    harmful, place = max(_harmful_damping(loop, _HARM) for loop in loops)
    fatal, _ = max(_harmful_damping(loop, math.inf) for loop in loops)
    if harmful < LEAST_DAMPING:
        return []
    return [
        "A weak resonance can hide in the noise between two points. It would need a damping ratio "
        f"below {format_number(harmful, 2)}, near {place}, to raise Ms by "
        f"{100 * (_HARM - 1):.0f} %, and below {format_number(fatal, 2)} to make the loop unstable."
    ]


def _harmful_damping(loop: Loop, growth: float) -> tuple[float, str]:
    """The most at which the circle of an unseen mode can raise Ms by this factor, and where."""
    curve = loop.plant.measured
    if curve is None:
        return 0.0, ""
    omega = loop.frequency.omega
    L = loop.frequency.samples.loop_gain()[:, 0, 0]
    room = np.abs(1 + L) - np.abs(1 + L).min() / growth
    dampings = curve.unseen_residues(omega) * np.abs(L) / room
    worst = np.argmax(dampings)
    return float(dampings[worst]), curve.data.frequency_text(omega[worst])


def rests_on_the_asymptote(spec: Spec, loop: Loop) -> bool:
    """Whether a demand to reject slow disturbances holds only if the plant's gain goes on rising.

    The data cannot tell an integrator from a lag just below them, such as that of friction.
    """
    curve = loop.plant.measured
    if curve is None or curve.integrators < 1 or (spec.sign < 0) != spec.metric.larger_is_better:
        return False
    samples = loop.frequency.samples
    count = np.searchsorted(samples.omega, curve.band[0])
    function, ceiling = spec.metric.bound(spec.limit, samples.omega[:count]) or (None, None)
    if function is not Sensitivity.S or ceiling is None:
        return False
    least_gain = np.abs(samples.K[:count, 0, 0] * samples.G[count, 0, 0])
    return bool(np.any((ceiling < 1) & (ceiling * (1 + least_gain) < 1)))


def reads_model(metric: Metric) -> bool:
    """Whether a frequency response alone cannot give it."""
    return metric.reads_response or any(leaf.reads_model for leaf in metric.leaves())


def follows_the_data(loop: Loop) -> bool:
    """Whether the model that is simulated can stand in for the plant in this loop."""
    return model_error(loop) <= _MOST_MODEL_ERROR


def model_error(loop: Loop) -> float:
    """How far a unit step on the fitted model may stray from one on the data. 0 for a model.

    The responses differ by at most (2 / π) ∫ |ΔT| d(log ω), taken here over the measured band.
    """
    if not loop.plant.is_measured:
        return 0.0
    if loop.stable != FrequencyView(loop.grids.spectrum.fitted, loop.controller).stable:
        return math.inf
    samples = loop.frequency.samples
    low, high = samples.spectrum.band
    inside = (low <= samples.omega) & (samples.omega <= high)
    omega = samples.omega[inside]
    K = samples.K[inside, 0, 0]
    on_model = 1 / (1 + K * loop.grids.spectrum.fitted.at(omega)[:, 0, 0])
    on_data = 1 / (1 + K * samples.G[inside, 0, 0])
    return float(2 / math.pi * np.trapezoid(np.abs(on_model - on_data), np.log(omega)))
