"""What a search tells the user beside the table."""

from __future__ import annotations

from collections.abc import Mapping

from ctrlopt.core.formatting import format_list, format_number
from ctrlopt.tuning.controllers.lead_lag import LagRatio
from ctrlopt.tuning.loops.bench import Bench
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.metrics.frequency import NoiseGain
from ctrlopt.tuning.metrics.goal import Goal
from ctrlopt.tuning.results.assessment import Assessment

_NONE_STABLE = (
    "No stable controller of this kind was found. Try one with derivative action or wider "
    "ranges, or give gains that are known to be stable as x0. If the plant's output always returns "
    "to rest, integral action cannot be stable."
)
FIRST_ROUND_STORED = "The search took several rounds, and the store holds only the first."
SEARCH_OUT_OF_TIME = "max_time ended the search, so a better controller may exist."
CHECK_OUT_OF_TIME = (
    "max_time passed before the responses of these gains were simulated, so only their stability "
    "and frequency response are known. Allow more time, or check them with evaluate()."
)
NO_TIME_SCALE = (
    "The plant has no lag or dead time, so nothing in it says how fast the loop should be. The "
    "default cap on noise gain, which sets these gains, is arbitrary. Add NoiseGain() <= ... or "
    "PeakControl() <= ..., or give the plant its lag or dead time."
)
_EFFORT_IS_MISSING = (
    "A limit on the control effort is missing. Add NoiseGain() <= ... or PeakControl() <= ..., or "
    "give the plant its dead time."
)
_SPEED_IS_MISSING = (
    'A demand on speed is missing, such as SettlingTime() <= ... or IAE("load") in the cost.'
)
_LOAD_IS_MISSING = (
    'A demand on rejecting loads is missing, such as IAE("load") in the cost or in a spec.'
)
# A value beyond this share of its limit is held by it.
_ON_THE_LIMIT = 0.98


def on_none_stable(bench: Bench) -> str:
    fits = bench.setup.family.uncertainties
    if not fits:
        return _NONE_STABLE
    remarks = dict.fromkeys(remark for fit in fits for remark in fit.remarks)
    first = "No controller of this kind was found that is stable with all plausible plants."
    return " ".join([first, *remarks])


def on_window(end: float) -> str:
    return (
        "The error does not die away, so integrals such as IAE end at "
        f"t = {format_number(end)}. Set that with horizon=."
    )


def on_relaxing(defaults: list[Spec], met: Goal, *, beside_users_specs: bool) -> list[str]:
    """About each default limit that has given way in the goal that was met."""
    beside = " beside your specs" if beside_users_specs else ""
    return [
        f"No controller of this kind was found that meets the default {default}{beside}, so "
        f"that limit was relaxed to {format_number(spec.limit)}."
        for default in defaults
        for spec in met.specs
        if spec.metric is default.metric and spec is not default
    ]


def on_no_minimum(edges: Mapping[str, int], *, is_stronger: bool) -> str:
    """About parameters that run away, whose sides `Box.edges` gives.

    Args:
        is_stronger: They run towards higher gains.
    """
    moves = [
        f"{verb} {format_list(names)}"
        for verb, sign in (("raising", 1), ("lowering", -1))
        if (names := [name for name, side in edges.items() if side == sign])
    ]
    missing = _EFFORT_IS_MISSING if is_stronger else _SPEED_IS_MISSING
    return (
        f"The cost has no minimum in reach: nothing speaks against {', or '.join(moves)} further, "
        f"so these values are arbitrary. {missing}"
    )


def on_idle_terms(gains: list[str]) -> list[str]:
    """About gains that might as well be 0."""
    remarks = []
    for name in gains:
        is_integral = name.rpartition(".")[2] == "ki"
        reason = _LOAD_IS_MISSING if is_integral else "That term does not help here."
        remarks.append(f"The best {name} is 0, or next to it. {reason}")
    return remarks


def on_time_scale(found: Assessment) -> list[str]:
    """About a default cap that holds the gains of a plant such as a bare integrator."""
    if any(plant.has_time_scale for plant in found.bench.setup.family.plants):
        return []
    return [NO_TIME_SCALE for _ in _holding_defaults(found, NoiseGain)]


def _holding_defaults(found: Assessment, kind: type[Metric]) -> list[Spec]:
    """The default limits of this kind on which the design lies."""
    return [
        spec
        for spec in found.goal.specs
        if isinstance(spec.metric, kind)
        and spec.origin == "default"
        and found.value(spec.metric) > _ON_THE_LIMIT * spec.limit
    ]


def on_lag_ratios(found: Assessment) -> list[str]:
    """About each lag that only our limit keeps from turning into an integrator."""
    return [
        f"The cost would go on falling with a longer lag and a higher gain, so {spec} holds them. "
        "A demand on the offset is missing: add FinalError() <= ..., or use a PI to have none."
        for spec in _holding_defaults(found, LagRatio)
    ]
