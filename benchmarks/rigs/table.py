"""The race's table: ctrlopt's studies beside the peers' recorded ones."""

from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from ctrlopt.cli.console import print_table

from .optima import recorded_optima
from .peers import recorded_scores
from .scoring import MISS, harmful_runs, score
from .simulator import SimulatedRig
from .studies import SETTINGS, run_study


class StudyScore(NamedTuple):
    score: int
    harmful_runs: int
    runs: int


def print_race(rigs: dict[str, SimulatedRig], method: str, seeds: range) -> None:
    """Scores are geometric means. A peer is shown if it was recorded on all of these rigs."""
    optima = recorded_optima()
    peers = {
        peer: by_rig for peer, by_rig in recorded_scores().items() if rigs.keys() <= by_rig.keys()
    }
    rows = []
    everything = []
    for name, rig in rigs.items():
        courses = [run_study(rig, SETTINGS[method](rig), seed) for seed in seeds]
        studies = [
            StudyScore(score(rig, course, optima[name]), harmful_runs(rig, course), len(course.ran))
            for course in courses
        ]
        everything += studies
        theirs = [gmean(by_rig[name]) for by_rig in peers.values()]
        rows.append(_row(name, studies, theirs))
    theirs = [gmean([gmean(by_rig[name]) for name in rigs]) for by_rig in peers.values()]
    rows.append(_row("all", everything, theirs))
    header = ["Rig", method, "Missed", "Harmful runs", "Runs", *peers]
    print_table(header, rows, "Experiments until the advice is good")


def _row(name: str, studies: list[StudyScore], theirs: list[float]) -> list[str]:
    scores, harmful, runs = np.transpose(studies)
    return [
        name,
        f"{gmean(scores):.1f}",
        f"{np.mean(scores == MISS):.0%}",
        f"{harmful.sum()} of {runs.sum()}",
        f"{runs.mean():.1f}",
        *(f"{each:.1f}" for each in theirs),
    ]
