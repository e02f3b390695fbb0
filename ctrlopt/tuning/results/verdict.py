"""An assessment in words."""

from __future__ import annotations

from ctrlopt.tuning.loops.loop import Loop
from ctrlopt.tuning.metrics.frequency import Ms

from .assessment import Assessment

# Textbooks advise no more than this.
_FRAGILE_MS = 2


def verdict(found: Assessment, *, closest_miss: bool) -> str:
    """A sentence or two. `closest_miss` says that a search found nothing that passes."""
    is_family = len(found.loops) > 1

    def naming(loops: list[Loop]) -> str:
        return f" ({', '.join(loop.name for loop in loops)})" if is_family else ""

    if not found.stable:
        culprit = f" with {found.limiting_plant}" if is_family else ""
        return f"The loop is UNSTABLE{culprit}."
    if found.unjudged:
        return "FAIL: the loop is stable, but its responses could not be judged."
    if restless := [loop for loop in found.loops if loop.runs_away]:
        return (
            "FAIL: stable for small signals only. After a step of this size the loop does not "
            f"come to rest{naming(restless)}."
        )
    if stuck := [loop for loop in found.loops if loop.sticks]:
        return (
            "FAIL: after a step of this size the actuator stays on a limit, and the output away "
            f"from its set-point{naming(stuck)}. Give another step= or load=, or wider limits."
        )
    words = _verdict_on_specs(found, closest_miss)
    return f"{words} The limiting case: {found.limiting_plant}." if is_family else words


def _verdict_on_specs(found: Assessment, closest_miss: bool) -> str:
    stable = "Locally stable at each operating point" if found.local else "Stable"
    if not found.checks:
        return f"{stable}."
    missed = ", ".join(str(check.spec) for check in found.checks if not check.passed)
    if not missed:
        return f"{stable}, and every spec is met."
    words = f"{stable}, but it misses {missed}."
    if closest_miss:
        return f"No controller was found that meets the specs; this is the closest. {words}"
    return words


def cautions(found: Assessment) -> list[str]:
    """What the user should know although no spec asks about it."""
    remarks = []
    user_limits_ms = any(
        isinstance(spec.metric, Ms) and not spec.origin for spec in found.goal.specs
    )
    if not user_limits_ms and found.value(Ms()) > _FRAGILE_MS:
        remarks.append(
            f"Ms is above {_FRAGILE_MS}: a small change in the plant may make this loop oscillate."
        )
    return remarks + found.doubts
