"""Tune random plants, and check each verdict, value and export with independent code.

python -m benchmarks.plant_batch [--plants 0:100] [--seeds 0 1 2] [--workers 2] [--out FILE]
"""

from __future__ import annotations

import argparse
import itertools
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ctrlopt.cli.console import print_table

from .jobs import JOBS, Row, check_plant

_FAULTS = ("verdict", "exception", "miss", "gap", "value", "export")


def _plant_numbers(text: str) -> list[int]:
    if ":" in text:
        return list(range(*map(int, text.split(":"))))
    return list(map(int, text.split(",")))


def _summary(rows: list[Row]) -> list[object]:
    counts = [sum(fault in row.faults for row in rows) for fault in _FAULTS]
    seconds = np.nanmedian([row.cpu for row in rows])
    return [len(rows), sum(row.success for row in rows), *counts, round(seconds, 2)]


def _print_summary(rows: list[Row]) -> None:
    groups = {job: [row for row in rows if row.job == job] for job in JOBS} | {"all": rows}
    columns = {name: _summary(group) for name, group in groups.items() if group}
    labels = ["tunings", "specs met", *(f"fault: {name}" for name in _FAULTS), "median CPU s"]
    print_table(["", *columns], zip(labels, *columns.values(), strict=True))
    print(
        f"The rival found gains to compare with {sum(row.gap is not None for row in rows)} times."
    )
    print(f"The third method settled {sum(row.refereed for row in rows)} differences.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=_plant_numbers, default="0:100", help="0:100, or 3,17")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--jobs", nargs="+", default=JOBS, choices=JOBS)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--out", type=Path, help="gets a line of JSON for each tuning")
    arguments = parser.parse_args()

    seeds, plants = zip(*itertools.product(arguments.seeds, arguments.plants), strict=True)
    check = partial(check_plant, jobs=tuple(arguments.jobs))
    rows = []
    with ProcessPoolExecutor(arguments.workers, None, threadpool_limits, (1,)) as pool:
        for row in itertools.chain.from_iterable(pool.map(check, seeds, plants)):
            rows.append(row)
            for fault, text in row.faults.items():
                print(f"{row.seed}/{row.plant} {row.kind} {row.job}, {fault}: {text}", flush=True)
            if arguments.out:
                with arguments.out.open("a", encoding="utf-8") as file:
                    print(json.dumps(asdict(row)), file=file)
    _print_summary(rows)


if __name__ == "__main__":
    main()
