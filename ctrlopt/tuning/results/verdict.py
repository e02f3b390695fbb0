"""An assessment in words."""

from __future__ import annotations

import math

from ctrlopt.core.formatting import format_number
from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.base import Metric
from ctrlopt.tuning.metrics.frequency import Ms
from ctrlopt.tuning.plants.uncertainty import Uncertainty

from .assessment import Assessment
from .coverage import model_error, on_unseen_modes, reads_model

# Textbooks advise no more than this.
_FRAGILE_MS = 2
_POOR_FIT = "FAIL: the fit is poor, so no gains can be called safe on the real plant."


def verdict(found: Assessment, *, closest_miss: bool) -> str:
    """A sentence or two. `closest_miss` says that a search found nothing that passes."""
    if poor := poor_fits(found):
        remarks = dict.fromkeys(remark for fit in poor for remark in fit.remarks)
        unstable = [] if found.stable else [_on_instability(found)]
        return " ".join([*unstable, _POOR_FIT, *remarks])
    is_family = len(found.loops) > 1

    def naming(loops: list[Loop]) -> str:
        return f" ({', '.join(loop.name for loop in loops)})" if is_family else ""

    if found.gaps and (found.stable or found.undecided):
        name, reason = next(iter(found.gaps.items()))
        data = f"data of {name}" if is_family else "data"
        return f"FAIL: the {data} cannot show that this loop is stable. {reason}"
    if not found.stable:
        return _on_instability(found)
    if found.unjudged:
        in_time = any(check.metric.reads_response for check in found.rows)
        what = "responses" if in_time else "specs"
        return f"FAIL: the loop is stable, but its {what} could not be judged."
    if restless := [loop for loop in found.loops if loop.runs_away]:
        upsetting = [each.name for loop in restless for each in loop.upsetting_scenarios]
        cause = f"the scenario {upsetting[0]}" if upsetting else "a step of this size"
        return (
            f"FAIL: stable for small signals only. After {cause} the loop does not come to "
            f"rest{naming(restless)}."
        )
    if stuck := [loop for loop in found.loops if loop.sticks]:
        return (
            "FAIL: after a step of this size the actuator stays on a limit, and the output away "
            f"from its set-point{naming(stuck)}. Give another step= or load=, or wider limits."
        )
    words = _verdict_on_specs(found, closest_miss)
    return f"{words} The limiting case: {found.limiting_plant}." if is_family else words


def poor_fits(found: Assessment) -> list[Uncertainty]:
    """Those whose plausible plants need not hold the real one."""
    return [fit for fit in found.bench.setup.family.uncertainties if fit.verdict == "poor"]


def _on_instability(found: Assessment) -> str:
    if found.survey and found.nominal.stable:
        return (
            f"The loop is UNSTABLE with {len(found.survey.unstable)} of the "
            f"{len(found.survey.loops)} plausible plants, though not with the nominal model."
        )
    culprit = f" with {found.limiting_plant}" if len(found.loops) > 1 else ""
    return f"The loop is UNSTABLE{culprit}."


def _verdict_on_specs(found: Assessment, closest_miss: bool) -> str:
    stable = "Locally stable at each operating point" if found.local else "Stable"
    where = f" on all {len(found.survey.loops)} plausible plants" if found.survey else ""
    if found.bench.setup.family.is_measured:
        stable += " on the measured response"
    if found.bench.setup.family.is_identified:
        stable = "Stable on the identified model"
    if not found.checks:
        return f"{stable}{where}."
    missed = ", ".join(str(check.spec) for check in found.checks if not check.passed)
    if not missed:
        modelled = any(is_from_a_model(found, check.metric) for check in found.checks)
        which = "that" if found.bench.setup.family.is_identified else "the fitted"
        caveat = f", those marked (model) on {which} model" if modelled else ""
        return f"{stable}, and every spec is met{where}{caveat}."
    somewhere = " on some of them" if found.survey else ""
    words = f"{stable}{where}, but it misses {missed}{somewhere}."
    if closest_miss:
        return f"No controller was found that meets the specs; this is the closest. {words}"
    return words


def is_from_a_model(found: Assessment, metric: Metric) -> bool:
    """Whether a model of a measured response or of a simulator gives this metric, or part of it."""
    family = found.bench.setup.family
    if family.is_identified and any(leaf.scenario is None for leaf in metric.leaves()):
        return True
    return family.is_measured and reads_model(metric)


def _basis_of_plants(found: Assessment) -> list[str]:
    """What all plants have in common is said once, and the rest by name."""
    plants = found.bench.setup.family.plants
    bases = [plant.basis() for plant in plants]
    lines = (
        line if all(line in other for other in bases) else f"{plant.name}: {line}"
        for plant, basis in zip(plants, bases, strict=True)
        for line in basis
    )
    return list(dict.fromkeys(lines))


def cautions(found: Assessment) -> list[str]:
    """What the user should know although no spec asks about it."""
    remarks = _basis_of_plants(found)
    if found.stable:
        remarks += on_unseen_modes(found.loops)
    user_limits_ms = any(
        isinstance(spec.metric, Ms) and not spec.origin for spec in found.goal.specs
    )
    if not user_limits_ms and found.value(Ms()) > _FRAGILE_MS:
        remarks.append(
            f"Ms is above {_FRAGILE_MS}: a small change in the plant may make this loop oscillate."
        )
    modelled = [check for check in found.rows if is_from_a_model(found, check.metric)]
    is_measured = found.bench.setup.family.is_measured
    if is_measured and not all(math.isnan(check.value) for check in modelled):
        error = format_number(100 * max(map(model_error, found.loops)), 2)
        remarks.append(
            "Values marked (model) come from a rational model with dead time, fitted to the data. "
            f"In this loop its step response is within about {error} % of theirs."
        )
    return remarks + found.doubts
