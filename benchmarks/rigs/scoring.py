"""The score of a study: the experiments until its advice is good, and stays good.

Every rig has the same job: the least IAE after a set-point step, with Ms <= 1.8 and its own spec on
the overshoot. The first run, at the present gains, counts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .simulator import Gains, SimulatedRig

MS = 1.8
BUDGET = 30
SEEDS = 5
# The score of a study whose last advice is not good.
MISS = 60

# Good gains have a true IAE within this factor of the optimum, and miss the specs by no more than:
_IAE_FACTOR = 1.1
_MS_ALLOWANCE = 0.1
_OVERSHOOT_ALLOWANCE = 2


class Claim(NamedTuple):
    """What a study said of its advice after a run: that it meets every spec, and its Ms."""

    success: bool
    ms: tuple[float, float] | None


@dataclass
class Course:
    """What a study did: the gains of each run, and what it advised and claimed after each.

    Attributes:
        as_expected: For each run with an expected cost, whether its cost lay in that interval.
        gain: The last interval of the IAE that the advice saves.
    """

    ran: list[Gains] = field(default_factory=list)
    advice: list[Gains] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    as_expected: list[bool] = field(default_factory=list)
    gain: tuple[float, float] | None = None


def is_good(rig: SimulatedRig, gains: Gains, least_iae: float) -> bool:
    if not gains:
        return False
    return rig.truth(gains).iae <= _IAE_FACTOR * least_iae and meets_specs(rig, gains, nearly=True)


def meets_specs(rig: SimulatedRig, gains: Gains, *, nearly: bool = False) -> bool:
    truth = rig.truth(gains)
    most_ms = MS + nearly * _MS_ALLOWANCE
    most_overshoot = rig.overshoot + nearly * _OVERSHOOT_ALLOWANCE
    return truth.ms <= most_ms and truth.overshoot <= most_overshoot


def score(rig: SimulatedRig, course: Course, least_iae: float) -> int:
    numbered = enumerate(course.advice, 1)
    last_bad = max((n for n, gains in numbered if not is_good(rig, gains, least_iae)), default=0)
    return MISS if last_bad == len(course.advice) else last_bad + 1


def harmful_runs(rig: SimulatedRig, course: Course) -> int:
    """How many runs were unstable, or truly passed the abort limit."""
    truths = map(rig.truth, course.ran)
    return sum(not np.isfinite(truth.ms) or truth.overshoot > rig.abort for truth in truths)


def false_claims(rig: SimulatedRig, course: Course, *, gross: bool = False) -> list[bool]:
    """For each claim that every spec is met, whether it is false, or false past the allowances."""
    pairs = zip(course.advice, course.claims, strict=True)
    return [not meets_specs(rig, gains, nearly=gross) for gains, claim in pairs if claim.success]


def withheld_claims(rig: SimulatedRig, course: Course) -> list[bool]:
    """For each advice that truly meets every spec, whether the study did not claim so."""
    pairs = zip(course.advice, course.claims, strict=True)
    return [not claim.success for gains, claim in pairs if gains and meets_specs(rig, gains)]


def ms_covered(rig: SimulatedRig, course: Course) -> list[bool]:
    """For each interval of Ms, whether it holds the true one."""
    pairs = zip(course.advice, course.claims, strict=True)
    return [claim.ms[0] <= rig.ms(gains) <= claim.ms[1] for gains, claim in pairs if claim.ms]


def gain_covered(rig: SimulatedRig, course: Course) -> list[bool]:
    """Whether the last interval of the gain holds the true one; empty if there is none."""
    if course.gain is None:
        return []
    low, high = course.gain
    return [low <= rig.truth(rig.present).iae - rig.truth(course.advice[-1]).iae <= high]
