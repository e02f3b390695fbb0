"""Read a log of a million rows, against pandas.read_csv told the right options.

python -m benchmarks.read_log [--rows N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from ctrlopt.cli.console import print_table
from ctrlopt.files import read_table

NAMES = ["time", "setpoint", "pv", "u"]
CLOCK = "%d.%m.%Y %H:%M:%S.%f"


def ours(path: Path) -> np.ndarray:
    table = read_table(path, NAMES)
    return np.column_stack([table.seconds(0), table.numbers([1, 2, 3])])


def with_pandas(path: Path, clock: bool, options: dict) -> np.ndarray:
    frame = pd.read_csv(path, na_values=["Bad"], **options)
    if clock:
        stamps = pd.to_datetime(frame["time"], format=CLOCK)
        frame["time"] = (stamps - stamps[0]).dt.total_seconds()
    return frame.to_numpy(float)


def timed(read: Callable[..., np.ndarray], *arguments: object) -> tuple[float, np.ndarray]:
    """The shortest of three, since the first pays for fresh memory."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        values = read(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    values = np.random.default_rng(0).uniform(0, 100, (count, 3)).round(2).tolist()
    stamps = np.datetime64("2026-03-04T22:00:00.000") + 10 * np.arange(count)
    german = {"sep": ";", "decimal": ","}
    rows = [f"{a};{b};{c}" for a, b, c in values]
    plain = [f"{i / 100};{row}" for i, row in enumerate(rows)]
    clocked = [
        f"{s[8:10]}.{s[5:7]}.{s[:4]} {s[11:]};{row.replace('.', ',')}"
        for s, row in zip(stamps.astype(str).tolist(), rows, strict=True)
    ]
    dirty = [*plain[:-1], plain[-1].rsplit(";", 1)[0] + ";Bad"]
    cases = [
        ("plain", [line.replace(";", ",") for line in plain], False, {"sep": ","}),
        ("decimal commas", [line.replace(".", ",") for line in plain], False, german),
        ("decimal commas, clock", clocked, True, german),
        ("a cell that says Bad", dirty, False, {"sep": ";"}),
    ]
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for name, lines, clock, options in cases:
            path.write_text("\n".join([options["sep"].join(NAMES), *lines, ""]))
            mine, found = timed(ours, path)
            theirs, expected = timed(with_pandas, path, clock, options)
            np.testing.assert_allclose(found, expected, atol=1e-6)
            results.append([name, mine, theirs, mine / theirs])
    print_table(["Log", "ctrlopt, s", "pandas, s", "Ratio"], results, f"{count:,} rows, CPU time")


if __name__ == "__main__":
    main()
