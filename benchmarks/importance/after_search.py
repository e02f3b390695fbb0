"""Is the ranking after a default search right for its region, and do the ranges hold?

Run `python -m benchmarks.importance.after_search [papers|held-out|practice]`.

A ranking *agrees* if its leader truly has at least 0.7 of the largest index, and it reverses no
pair whose true indices differ by more than 0.15. An end *holds* if it truly costs at most 1.25
times the limit; *strictly*, if it exceeds the best cost by at most 1.25 times the margin.
"""

import argparse
import time

import numpy as np
import pandas as pd

import ctrlopt as co
from ctrlopt.cli.console import print_table

from . import truth
from .problems import HELD_OUT, PAPERS, PRACTICE

SETS = {"papers": PAPERS, "held-out": HELD_OUT, "practice": PRACTICE}
BUDGETS = (30, 50, 100)
LEADER_SHARE = 0.7
CLEAR_GAP = 0.15
SLACK = 1.25


def score_ranking(known, found):
    if not found.reliable:
        return {"ranked": False}
    true = truth.total_sobol(known, found)
    ours = found.table["sobol"].fillna(0).to_numpy()
    reversed_pairs = (np.subtract.outer(true, true) > CLEAR_GAP) & np.less.outer(ours, ours)
    agrees = true[ours.argmax()] >= LEADER_SHARE * true.max() and not reversed_pairs.any()
    error = np.abs(ours - true).max()
    return {"ranked": True, "agrees": agrees, "error": error, "width": found.survey.region.width}


def score_ranges(known, result, found):
    """The true cost at every end, and the share of each true range that ours covers."""
    best = list(result.x)
    costs = []
    shares = []
    for index, (name, kind) in enumerate(found.space.parameters.items()):
        row = found.ranges.loc[name]
        if isinstance(kind, co.Choice):
            costs += list(truth.costs_along(known, best, index, row.options or []))
        elif np.isfinite(row.lower):
            costs += list(truth.costs_along(known, best, index, [row.lower, row.upper]))
            bounds = (kind.low, kind.high)
            low, high = (truth.true_end(known, best, index, kind, b, found.limit) for b in bounds)
            covered = min(row.upper, high) - max(row.lower, low)
            shares.append(covered / (high - low) if high > low else 1.0)
    costs = np.array(costs)
    return {
        "holds": list(costs <= SLACK * found.limit),
        "strictly": list(costs <= result.fun + SLACK * known.margin),
        "covers": shares,
    }


def score(known, result, evaluations=None):
    start = time.process_time()
    found = result.importance(limit=result.fun + known.margin, evaluations=evaluations)
    seconds = time.process_time() - start
    return score_ranking(known, found) | score_ranges(known, result, found) | {"seconds": seconds}


def print_scores(scores):
    """From pairs of a problem's name and a run's score."""
    runs = pd.DataFrame([{"problem": name, **row} for name, row in scores])
    runs = runs.reindex(columns=runs.columns.union(["agrees", "error", "width"]))
    rows = []
    for name, own in [*runs.groupby("problem", sort=False), ("all", runs)]:
        counts = [len(own), int(own.ranked.sum()), int(own.agrees.eq(True).sum())]
        ends = [np.mean(own.holds.sum()), np.mean(own.strictly.sum()), np.median(own.covers.sum())]
        figures = [own.error.median(), own.width.median(), *ends, own.seconds.median()]
        rows.append([name, *counts, *np.round(figures, 3)])
    header = ["runs", "ranked", "agree", "error", "width", "hold", "strictly", "cover", "CPU s"]
    print_table(["problem", *header], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="?", choices=SETS, default="held-out")
    parser.add_argument("--repeats", type=int, default=2, help="runs at each budget")
    parser.add_argument("--evaluations", type=int, help="for importance()")
    parser.add_argument("--seed", type=int, default=100, help="of the first run")
    arguments = parser.parse_args()
    print_scores(
        (name, score(known, known.search(budget, seed), arguments.evaluations))
        for name, known in SETS[arguments.problems].items()
        for seed, budget in enumerate(BUDGETS * arguments.repeats, start=arguments.seed)
    )


if __name__ == "__main__":
    main()
