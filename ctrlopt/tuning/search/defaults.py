"""The cost and limits of a user who names none."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from ctrlopt.core.formatting import significant
from ctrlopt.core.parameters import Real
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.controllers.bandwidth_limits import (
    MOST_INTEGRAL_TIME,
    bandwidth_limits,
)
from ctrlopt.tuning.controllers.base import Controller
from ctrlopt.tuning.controllers.rules import noise_cap, shaping_noise_cap
from ctrlopt.tuning.controllers.start import Aims
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.bandwidth import Bandwidth
from ctrlopt.tuning.metrics.base import Aspect, Metric, Spec
from ctrlopt.tuning.metrics.bounds import PeakGain
from ctrlopt.tuning.metrics.frequency import Ms, Mt, NoiseGain
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.metrics.integrals import IAE
from ctrlopt.tuning.metrics.noise import ControlNoise
from ctrlopt.tuning.metrics.transient import PeakControl, TotalVariation
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.scenario import SETPOINT_STEP, STANDARD_SCENARIOS

from .quiet import quiet_cap

DEFAULT_MS = 1.6
# When the defaults cannot be met, each counts by this power of value / limit. So noise gain gives
# way four times as readily as Ms, and any other limit eight times.
_PENALTY_POWERS: dict[type[Metric], int] = {Ms: 8, NoiseGain: 2}
# A relaxed limit lies this far above the least that can be reached.
_HEADROOM = 1.15


def default_limits(family: Family, controller: Controller, goal: Goal) -> list[Spec]:
    """The limits on robustness and on control effort that this goal leaves to us."""
    limits = []
    if not controller.tunes_feedback:
        return controller.default_limits(goal.metrics)
    has_own_design = controller.is_users_own and goal.cost is not None
    if not (goal.covers(Aspect.ROBUSTNESS) or has_own_design):
        limits.append(Spec(Ms(), "<=", DEFAULT_MS, "default"))
    if not (controller.is_users_own or controller.has_ideal_derivative):
        limits += _noise_limits(family, controller, goal)
    limits += controller.default_limits(goal.metrics)
    if _seeks_bandwidth(goal):
        limits += bandwidth_limits(controller)
    return limits


def _seeks_bandwidth(goal: Goal) -> bool:
    """Whether the bandwidth is what calls for a strong loop, and no response in the cost."""
    if goal.cost is None or goal.cost.reads_response:
        return False
    return any(isinstance(metric, Bandwidth) for metric in goal.metrics)


def _noise_limits(family: Family, controller: Controller, goal: Goal) -> list[Spec]:
    """The default cap on noise gain, unless the user limits the control effort in another way.

    Only the user's own word on the noise gain lifts the cap that a measured noise calls for.
    """
    kept_small = _kept_small(goal)
    cap = math.inf
    if not any(_bounds_the_gain(metric, controller) for metric in kept_small):
        paths = [path for plant in family.plants for path in controller.single_loops(plant)]
        is_shaped = controller.takes_a_resonance or _seeks_bandwidth(goal)
        cap = max(map(shaping_noise_cap if is_shaped else noise_cap, paths))
    if not any(isinstance(metric, NoiseGain | ControlNoise) for metric in kept_small):
        cap = min(cap, *(quiet_cap(plant, controller) for plant in family.plants))
    ms = _upper_limit(goal, Ms) or math.inf
    # |C S| <= |C| Ms, so the user's ranges may keep within the cap by themselves.
    if cap == math.inf or ms * _largest_gain_in_ranges(family, controller) <= cap:
        return []
    return [Spec(NoiseGain(), "<=", cap, "default")]


def _kept_small(goal: Goal) -> list[Metric]:
    """The plain metrics in the cost and in upper limits."""
    wholes = [goal.cost, *(spec.metric for spec in goal.specs if spec.sign > 0)]
    return [leaf for whole in wholes if whole is not None for leaf in whole.leaves()]


def _bounds_the_gain(metric: Metric, controller: Controller) -> bool:
    """Whether it grows without end with the controller's gain at high frequencies."""
    if isinstance(metric, PeakGain):
        return metric.function is Sensitivity.CS and metric.reaches_high_frequencies
    if not isinstance(metric, PeakControl | TotalVariation):
        return isinstance(metric, NoiseGain | ControlNoise)
    # A set-point step shows that gain in u, unless weights or the actuator's limits hide it.
    has_weights = any({"b", "c"} & set(block.settings) for block in controller.blocks.values())
    return metric.scenario == SETPOINT_STEP and not (has_weights or controller.is_limited)


def _largest_gain_in_ranges(family: Family, controller: Controller) -> float:
    """|C| at the highest frequency, over the corners of the user's ranges. Infinite without."""
    ranges = [each for each in controller.free.values() if isinstance(each, Real)]
    if len(ranges) < len(controller.free) or len(controller.blocks) > 1:
        return math.inf
    corners = itertools.product(*((each.low, each.high) for each in ranges))
    fixed = (controller.fixed_at(dict(zip(controller.free, c, strict=True))) for c in corners)
    return max(np.abs(each.feedback(family.spectra[0].points[-1:])).max() for each in fixed)


def default_cost(bench: Bench, reference: Controller) -> Metric:
    """The mean of set-point and load IAE, each relative to that of a reference controller."""
    loops = bench.loops(reference)
    terms = []
    for scenario in STANDARD_SCENARIOS:
        worst = max(IAE(scenario).value(loop) for loop in loops)
        terms.append(IAE(scenario) / significant(len(STANDARD_SCENARIOS) * worst, 3))
    return sum(terms[1:], terms[0])


def aims_of(goal: Goal) -> Aims:
    """What a start should aim for: the goal's own limits, where it has them."""
    aims = Aims(
        _upper_limit(goal, Ms) or DEFAULT_MS,
        _upper_limit(goal, NoiseGain) or math.inf,
        bounds=tuple(spec for spec in goal.specs if _is_a_bound(spec)),
        are_the_goal=is_the_aims(goal),
    )
    return aims._replace(integral_time=MOST_INTEGRAL_TIME) if _seeks_bandwidth(goal) else aims


def _is_a_bound(spec: Spec) -> bool:
    limits_the_worst = (spec.sign < 0) == spec.metric.larger_is_better
    return (
        limits_the_worst and spec.limit > 0 and isinstance(spec.metric, Mt | PeakGain | Bandwidth)
    )


def is_the_aims(goal: Goal) -> bool:
    """Whether the widest bandwidth within its `aims_of` is all that a goal asks for."""
    if goal.cost is None or not all(isinstance(each, Bandwidth) for each in goal.cost.leaves()):
        return False
    others = (spec for spec in goal.specs if not (spec.origin or _is_a_bound(spec)))
    return all(isinstance(spec.metric, Ms | NoiseGain) for spec in others)


def _upper_limit(goal: Goal, kind: type[Metric]) -> float | None:
    limits = [spec.limit for spec in goal.specs if isinstance(spec.metric, kind) and spec.sign > 0]
    return min(limits, default=None)


def infeasibility(defaults: list[Spec]) -> Metric:
    """A cost that is least where the default limits are most nearly met."""
    powers = [(s.metric / s.limit) ** _PENALTY_POWERS.get(type(s.metric), 1) for s in defaults]
    highest = max(_PENALTY_POWERS.get(type(default.metric), 1) for default in defaults)
    return sum(powers[1:], powers[0]) ** (1 / highest)


def relaxed(default: Spec, nearest: list[Loop]) -> Spec:
    """The default itself if these loops meet it, and otherwise a limit that they meet with room."""
    reached = max(default.metric.value(loop) for loop in nearest)
    if default.holds(reached):
        return default
    return replace(default, limit=significant(_HEADROOM * reached, 3), origin="relaxed")
