"""A start that also comes to rest after steps of full size.

A start comes from the spectra, which know nothing of a valve's rate limit or another nonlinearity.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.composite import prefixed, unprefixed
from ctrlopt.tuning.controllers.shaped import ShapedBlock
from ctrlopt.tuning.controllers.start import Aims, Start, Values
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.frequency import NoiseGain
from ctrlopt.tuning.response import Ending
from ctrlopt.tuning.scenario import STANDARD_SCENARIOS

# Each further try aims for this share of the last one's noise gain, which slows the whole loop.
_SLOWING = 0.35
_MOST_TRIES = 6
# A record that was cut short shows a calm loop if its last errors are below this share of the peak.
_DIED_AWAY = 0.05


def calm_start(bench: Bench, controller: Controller, aims: Aims) -> Start:
    """The controller's start, slowed until no nonlinear loop runs away, if that can be done."""
    family = bench.setup.family
    first = controller.start(family, aims)
    has_rate_limit = np.isfinite(controller.rate_limits()).any()
    if all(plant.is_linear for plant in family.plants) and not has_rate_limit:
        return first
    start = first
    for _ in range(_MOST_TRIES):
        fixed = controller.fixed_at(start.values)
        if not bench.is_stable(fixed):
            break
        loops = bench.made_for(fixed, STANDARD_SCENARIOS).loops(fixed)
        if all(map(_calms_down, loops)):
            return start
        noise_gain = max(NoiseGain().value(loop) for loop in loops)
        if noise_gain == math.inf:
            break
        aims = aims._replace(noise_gain=_SLOWING * min(noise_gain, aims.noise_gain))
        start = controller.start(family, aims)
    return first


def slowed(controller: Controller, values: Values, factor: float, of_ki: float) -> Values:
    """With each PID's kp and kd scaled by a factor. Scaling ki by its square keeps the damping."""
    scaled = dict(values)
    for prefix, block in controller.blocks.items():
        if block.free and isinstance(block, ShapedBlock):
            old = block.fixed_at(unprefixed(prefix, values)).gains
            new = replace(old, kp=factor * old.kp, ki=of_ki * old.ki, kd=factor * old.kd)
            scaled |= prefixed(prefix, block.values_for(new))
    return scaled


def _calms_down(loop: Loop) -> bool:
    """A wild run uses up its steps early, so it is not enough that none was seen to run away."""
    for scenario in STANDARD_SCENARIOS:
        for response in loop.responses(scenario):
            size = np.abs(response.errors)
            last_quarter = size[-len(size) // 4 :]
            has_died_away = last_quarter.max() <= _DIED_AWAY * size.max()
            if response.ending is not Ending.AT_REST and not has_died_away:
                return False
    return True
