"""The score of a study: the experiments until its advice is good, and stays good.

Every rig has the same job: the least IAE after a set-point step, with Ms <= 1.8 and its own spec on
the overshoot. The first run, at the present gains, counts.
"""

from dataclasses import dataclass, field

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


@dataclass
class Course:
    """What a study did: the gains of each run, and those that it advised after each."""

    ran: list[Gains] = field(default_factory=list)
    advice: list[Gains] = field(default_factory=list)


def is_good(rig: SimulatedRig, gains: Gains, least_iae: float) -> bool:
    if not gains:
        return False
    truth = rig.truth(gains)
    return (
        truth.iae <= _IAE_FACTOR * least_iae
        and truth.ms <= MS + _MS_ALLOWANCE
        and truth.overshoot <= rig.overshoot + _OVERSHOOT_ALLOWANCE
    )


def score(rig: SimulatedRig, course: Course, least_iae: float) -> int:
    numbered = enumerate(course.advice, 1)
    last_bad = max((n for n, gains in numbered if not is_good(rig, gains, least_iae)), default=0)
    return MISS if last_bad == len(course.advice) else last_bad + 1


def harmful_runs(rig: SimulatedRig, course: Course) -> int:
    """How many runs were unstable, or truly passed the abort limit."""
    truths = map(rig.truth, course.ran)
    return sum(not np.isfinite(truth.ms) or truth.overshoot > rig.abort for truth in truths)
