"""The race's table: ctrlopt's studies beside the peers' recorded ones."""

from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from ctrlopt.cli.console import print_table

from .optima import recorded_optima
from .peers import recorded_scores
from .scoring import (
    MISS,
    Course,
    false_claims,
    gain_covered,
    harmful_runs,
    ms_covered,
    score,
    withheld_claims,
)
from .simulator import SimulatedRig
from .studies import SETTINGS, run_study


class StudyScore(NamedTuple):
    """One study. Each list has an entry for each claim or interval, as in `scoring`."""

    score: int
    harmful_runs: int
    runs: int
    iae_ratio: float
    false_claims: list[bool]
    gross_claims: list[bool]
    withheld_claims: list[bool]
    ends_unclaimed: list[bool]
    ms_covered: list[bool]
    gain_covered: list[bool]
    as_expected: list[bool]

    @classmethod
    def of(cls, rig: SimulatedRig, course: Course, least_iae: float) -> "StudyScore":
        return cls(
            score=score(rig, course, least_iae),
            harmful_runs=harmful_runs(rig, course),
            runs=len(course.ran),
            iae_ratio=rig.truth(course.advice[-1]).iae / least_iae,
            false_claims=false_claims(rig, course),
            gross_claims=false_claims(rig, course, gross=True),
            withheld_claims=withheld_claims(rig, course),
            ends_unclaimed=[not course.claims[-1].success],
            ms_covered=ms_covered(rig, course),
            gain_covered=gain_covered(rig, course),
            as_expected=course.as_expected,
        )


def print_race(rigs: dict[str, SimulatedRig], method: str, seeds: range) -> None:
    """Scores are geometric means. A peer is shown if it was recorded on all of these rigs."""
    optima = recorded_optima()
    studies = {}
    for name, rig in rigs.items():
        courses = [run_study(rig, SETTINGS[method](rig), seed) for seed in seeds]
        studies[name] = [StudyScore.of(rig, course, optima[name]) for course in courses]
        print(name, "scores", *(study.score for study in studies[name]), flush=True)
    studies["all"] = [study for of_rig in studies.values() for study in of_rig]

    peers = {
        peer: _with_all({name: gmean(by_rig[name]) for name in rigs})
        for peer, by_rig in recorded_scores().items()
        if rigs.keys() <= by_rig.keys()
    }
    rows = [
        [name, *_speed(of_rig), *(f"{theirs[name]:.1f}" for theirs in peers.values())]
        for name, of_rig in studies.items()
    ]
    header = ["Rig", method, "Missed", "Harmful runs", "Runs", "IAE/optimum", *peers]
    print_table(header, rows, "Experiments until the advice is good")
    header = ["Rig", "False claims", "Grossly so", "Withheld", "None at the end"]
    header += ["Ms within", "Gain within", "Cost as expected"]
    rows = [[name, *_honesty(of_rig)] for name, of_rig in studies.items()]
    print_table(header, rows, "Claims that every spec is met, and 95 % intervals")


def _with_all(scores: dict[str, float]) -> dict[str, float]:
    return scores | {"all": gmean(list(scores.values()))}


def _speed(studies: list[StudyScore]) -> list[str]:
    scores, harmful, runs, ratios = np.transpose([study[:4] for study in studies])
    return [
        f"{gmean(scores):.1f}",
        f"{np.sum(scores == MISS)} of {len(scores)}",
        f"{harmful.sum():.0f} of {runs.sum():.0f}",
        f"{runs.mean():.1f}",
        f"{gmean(ratios):.2f}",
    ]


def _honesty(studies: list[StudyScore]) -> list[str]:
    columns = zip(*(study[4:] for study in studies), strict=True)
    joined = [[each for of_study in column for each in of_study] for column in columns]
    return [f"{sum(column)} of {len(column)}" for column in joined]
