"""The simulated rigs and their score, on which the rig's figures rest."""

import control as ct
import numpy as np
import pytest

from benchmarks.rigs.optima import recorded_optima
from benchmarks.rigs.scoring import (
    MISS,
    Claim,
    Course,
    false_claims,
    harmful_runs,
    ms_covered,
    score,
    withheld_claims,
)
from benchmarks.rigs.sets import RIGS

OVEN = RIGS["oven"]
BEST = {"kc": 6.545, "ti": 149.3}


@pytest.mark.parametrize("name", ["belt", "tank", "chiller", "reactor"])
@pytest.mark.parametrize("factor", [0.1, 1, 12])
def test_ms_and_stability_are_those_of_python_control(name, factor):
    rig = RIGS[name]
    kc, ti = factor * rig.present["kc"], rig.present["ti"]
    z = ct.tf([1, 0], [1], rig.dt)
    plant = ct.c2d(ct.ss(ct.tf(rig.num, rig.den)), rig.dt)
    loop = (
        plant * ct.ss(z ** -round(rig.delay / rig.dt)) * ct.ss(kc + kc * rig.dt / ti * z / (z - 1))
    )
    sensitivity = ct.feedback(1, loop)
    expected = np.inf
    if np.abs(sensitivity.poles()).max() < 1:
        expected = np.abs(sensitivity(np.exp(1j * np.geomspace(1e-4, 3, 400)))).max()
    assert rig.ms({"kc": kc, "ti": ti}) == pytest.approx(expected, rel=0.03)


def test_every_rig_has_an_optimum_and_a_start_that_does_no_harm():
    assert recorded_optima().keys() == RIGS.keys()
    assert not any(harmful_runs(rig, Course(ran=[rig.present])) for rig in RIGS.values())


@pytest.mark.parametrize(
    ("advice", "expected"),
    [([{}, BEST, BEST], 2), ([BEST, OVEN.present, BEST], 3), ([BEST, OVEN.present], MISS)],
)
def test_advice_counts_from_where_it_stays_good(advice, expected):
    assert score(OVEN, Course(advice=advice), recorded_optima()["oven"]) == expected


def test_a_run_does_harm_if_it_is_unstable_or_passes_the_abort_limit():
    assert harmful_runs(OVEN, Course(ran=[BEST, {"kc": 40, "ti": 200}, {"kc": 2, "ti": 22}])) == 2


def test_claims_and_intervals_are_judged_by_the_truth():
    bold = {"kc": 10, "ti": 400}
    assert 1.8 < OVEN.ms(bold) < 1.9
    claims = [Claim(True, (1.4, 1.6)), Claim(True, (1.6, 1.8)), Claim(False, None)]
    course = Course(advice=[BEST, bold, bold], claims=claims)
    assert false_claims(OVEN, course) == [False, True]
    assert false_claims(OVEN, course, gross=True) == [False, False]
    assert withheld_claims(OVEN, Course(advice=[BEST, bold, BEST], claims=claims)) == [False, True]
    assert ms_covered(OVEN, course) == [True, False]
