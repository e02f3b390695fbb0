"""What a search tells the user about the filters of a series, and about a cost of bandwidth."""

from __future__ import annotations

import math

from ctrlopt.core.formatting import format_list, format_number
from ctrlopt.tuning.controllers.bandwidth_limits import IntegralTime
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.notch_low_pass import LowPass, Notch
from ctrlopt.tuning.controllers.resonances import resonances_of
from ctrlopt.tuning.controllers.start import Curve
from ctrlopt.tuning.metrics.frequency import Ms
from ctrlopt.tuning.results.assessment import Assessment

# A notch whose gain stays above this does next to nothing.
_SHALLOW = 0.9
# So does a low-pass this factor above the highest frequency at which the loop acts.
_FAR_ABOVE = 10
# A notch is there for a resonance within this factor of it.
_NEAR = 2
# A value beyond this share of its limit is held by it.
_NEARLY_ON_THE_LIMIT = 0.8
_MOST_LISTED = 3
# A resonance often moves by this share.
_DRIFT = 0.1
# That is worth a remark if it raises Ms by this factor.
_FRAGILE = 1.5


def on_shaping(tunable: Controller, found: Assessment) -> list[str]:
    """`tunable` is the controller with its free parameters."""
    if not found.success:
        return []
    remarks = []
    for prefix, block in found.tuned.blocks.items():
        is_placed_by_us = tunable.blocks[prefix].settings.get("omega", 0) is None
        if isinstance(block, Notch):
            remarks += _on_notch(prefix[:-1], block, found, is_placed_by_us=is_placed_by_us)
        elif isinstance(block, LowPass) and is_placed_by_us:
            remarks += _on_low_pass(prefix[:-1], block, found)
    return remarks + _on_weak_integral(found)


def _on_notch(name: str, notch: Notch, found: Assessment, *, is_placed_by_us: bool) -> list[str]:
    if notch.params["depth"] > _SHALLOW:
        return [f"The {name} does not help here: its depth is 1, or next to it."]
    spectrum = found.bench.setup.family.spectra[0]
    resonances = resonances_of(Curve(spectrum.omega, spectrum.response[:, 0, 0]))
    omega = (notch.familiar_values | notch.params)["omega"]
    if any(1 / _NEAR < each.omega / omega < _NEAR for each in resonances):
        return _on_drift(name, notch, found)
    if not (is_placed_by_us and resonances):
        return []
    in_hz = found.loops[0].plant.in_hz
    unit = math.tau if in_hz else 1.0
    places = [format_number(each.omega / unit, 3) for each in resonances[:_MOST_LISTED]]
    return [
        f"The best {name} lies on no resonance, and shapes the loop's phase instead. To keep it on "
        f"one, give its {'hz' if in_hz else 'omega'} a range around {format_list(places)}."
    ]


def _on_drift(name: str, notch: Notch, found: Assessment) -> list[str]:
    """Ms says nothing of a resonance that moves. To move the notch instead does much the same."""
    key, frequency = next(iter(notch.params.items()))
    moved = ({f"{name}.{key}": (1 + sign * _DRIFT) * frequency} for sign in (-1, 1))
    loops = [loop for values in moved for loop in found.bench.loops(found.tuned.fixed_at(values))]
    ms = max(Ms().value(loop) if loop.stable else math.inf for loop in loops)
    if ms < _FRAGILE * found.value(Ms()):
        return []
    harm = "The loop is unstable" if math.isinf(ms) else f"Ms rises to {format_number(ms, 2)}"
    return [
        f"{harm} if the {name} is {100 * _DRIFT:g} % off its resonance. If that "
        "moves with load, position or wear, tune for a family of plants that shows it."
    ]


def _on_low_pass(name: str, low_pass: LowPass, found: Assessment) -> list[str]:
    fast = max(loop.frequency.speeds.fast for loop in found.loops)
    highest = low_pass.reaches["omega"].high
    if low_pass.params["omega"] < min(_FAR_ABOVE * fast, _NEARLY_ON_THE_LIMIT * highest):
        return []
    return [
        f"Nothing calls for the {name}, so it lies far above the loop. For a lower one, limit "
        'NoiseGain() or PeakGain("CS", above=...).'
    ]


def _on_weak_integral(found: Assessment) -> list[str]:
    is_held = (
        check.value > _NEARLY_ON_THE_LIMIT * spec.limit
        for spec, check in zip(found.goal.specs, found.checks, strict=True)
        if any(isinstance(leaf, IntegralTime) for leaf in spec.metric.leaves())
    )
    if not any(is_held):
        return []
    return [
        "Integral action only costs bandwidth, so it is as weak as the default limit allows. To "
        'remove a load sooner, limit IAE("load") or PeakGain("S", below=...).'
    ]
