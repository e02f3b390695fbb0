"""Evaluations that the default method needs with a cheap model, against those without one.

The score is the race's. Both runs of a pair have the same seed and start: odd seeds give `x0`
anywhere in the box, and even seeds give none.
"""

import argparse
import time

import numpy as np
import pandas as pd

import ctrlopt as co
from benchmarks.race.problems import start
from benchmarks.race.scoring import BUDGET, MISS, NEEDED

from .jobs import KINDS, SETS, Function, Job


def run(job: Job, track: str, model: Function | None, seed: int) -> dict[str, float]:
    """The evaluations needed for each target, and what each evaluation took besides."""
    calls = 0

    def on_track(outcome: co.Outcome) -> co.Outcome | float:
        return outcome.total if track == "cost" else outcome

    def counted_model(x: np.ndarray) -> co.Outcome | float:
        nonlocal calls
        calls += 1
        return on_track(model(x))

    began = time.process_time()
    history = co.minimize(
        lambda x: on_track(job.truth(x)),
        job.bounds,
        budget=BUDGET,
        model=model and counted_model,
        x0=start(job.bounds, seed) if seed % 2 else None,
        target=job.targets[-1],
        seed=seed,
    ).history
    reached = history.cost.where(history.feasible).to_numpy()[:, None] <= job.targets
    needed = [column.argmax() + 1 if column.any() else MISS for column in reached.T]
    effort = {"calls": calls, "seconds": time.process_time() - began}
    return dict(zip(NEEDED, needed, strict=True)) | effort


def runs(jobs: dict[str, Job], kinds: list[str], seeds: range) -> pd.DataFrame:
    """A row for each guided run, with the columns of its unguided twin ending in `_alone`."""
    rows = []
    for name, job in jobs.items():
        for track in job.tracks:
            for seed in seeds:
                alone = {f"{key}_alone": n for key, n in run(job, track, None, seed).items()}
                for kind in kinds:
                    if model := job.model(kind, seed):
                        labels = {"job": name, "track": track, "kind": kind}
                        rows.append(labels | run(job, track, model, seed) | alone)
    return pd.DataFrame(rows)


def summary(group: pd.DataFrame) -> pd.Series:
    guided = np.log(group[NEEDED].to_numpy())
    alone = np.log(group[[f"{column}_alone" for column in NEEDED]].to_numpy())
    return pd.Series(
        {
            "alone": np.exp(alone.mean()),
            "guided": np.exp(guided.mean()),
            "ratio": np.exp((guided - alone).mean()),
            "ratio, last target": np.exp((guided - alone)[:, -1].mean()),
            "model calls": group.calls.mean(),
            "CPU seconds": group.seconds.mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--by-job", action="store_true", help="Give a row for each problem.")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with np.errstate(all="ignore"):
        table = runs(SETS[options.set], options.kinds, seeds)
    groups = table.groupby(["kind", "track", *(["job"] if options.by_job else [])])
    print(groups.apply(summary).loc[options.kinds].round(2).to_string())
    print(table.groupby("kind").apply(summary).loc[options.kinds].round(2).to_string())


if __name__ == "__main__":
    main()
