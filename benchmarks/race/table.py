"""The table of a race: new runs of the default method beside the peers' recorded ones."""

import pandas as pd
from scipy.stats import gmean

from .problems import Problem
from .scoring import NEEDED, PEER_RUNS, SEE_THE_SIGNAL, SETS, evaluations_needed, run_ours, targets


def print_race(problem_set: str, seeds: range) -> None:
    for track in ("cost", "signal"):
        table = _scores(SETS[problem_set], seeds, signal=track == "signal")
        ours, best_peer = table.loc["all"].iloc[:2]
        print(f"\n{problem_set}, track {track}")
        print(table.round(1).to_string())
        print(f"{best_peer / ours:.2f} times fewer than the best peer")


def _scores(problems: dict[str, Problem], seeds: range, *, signal: bool) -> pd.DataFrame:
    """A row for each problem and one for all. Our column is first, and the best peer's second."""
    names = [name for name, problem in problems.items() if problem.signal or not signal]
    table = _peer_scores(names, signal=signal)
    ours = [_our_score(name, problems[name], seeds, signal=signal) for name in names]
    table.insert(0, "ctrlopt", ours)
    table.loc["all"] = table.apply(gmean)
    return table


def _peer_scores(names: list[str], *, signal: bool) -> pd.DataFrame:
    """The peers that ran on all of these problems, the best first."""
    runs = pd.read_csv(PEER_RUNS).melt(["peer", "problem"], NEEDED)
    table = runs.pivot_table("value", "problem", "peer", aggfunc=gmean)
    table = table.loc[names].dropna(axis=1)
    if not signal:
        table = table.drop(columns=SEE_THE_SIGNAL, errors="ignore")
    return table[table.apply(gmean).sort_values().index]


def _our_score(name: str, problem: Problem, seeds: range, *, signal: bool) -> float:
    last_target = targets(name)[-1]
    runs = [run_ours(problem, seed, signal=signal, target=last_target) for seed in seeds]
    return gmean([evaluations_needed(costs, targets(name)) for costs in runs], axis=None)
