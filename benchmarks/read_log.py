"""Read a log of a million rows, against pandas.read_csv told the right options.

python -m benchmarks.read_log [--rows N]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ctrlopt.cli.console import print_table
from ctrlopt.files import read_table
from ctrlopt.files.times import read_times

NAMES = ["time", "setpoint", "pv", "u"]
CLOCK_FORMAT = "%d.%m.%Y %H:%M:%S.%f"
# The fastest reading counts, since the first pays for fresh memory.
REPEATS = 3


@dataclass(frozen=True)
class LogStyle:
    """One way to save the same samples."""

    name: str
    separator: str = ";"
    decimal_mark: str = "."
    has_clock: bool = False
    has_bad_cell: bool = False


STYLES = [
    LogStyle("Plain", separator=","),
    LogStyle("Decimal commas", decimal_mark=","),
    LogStyle("Decimal commas and clock times", decimal_mark=",", has_clock=True),
    LogStyle("One cell says Bad", has_bad_cell=True),
]


def write_log(path: Path, style: LogStyle, rows: int) -> None:
    """Random signals at 100 Hz. The clock passes midnight after two hours."""
    signals = np.random.default_rng(0).uniform(0, 100, (rows, 3)).round(2)
    log = pd.DataFrame(np.column_stack([np.arange(rows) / 100, signals]), columns=NAMES)
    if style.has_clock:
        stamps = pd.date_range("2026-03-04 22:00", periods=rows, freq="10ms")
        log["time"] = stamps.strftime(CLOCK_FORMAT).str[:-3]  # Milliseconds, not microseconds.
    if style.has_bad_cell:
        log.loc[rows - 1, "u"] = np.nan
    log.to_csv(path, sep=style.separator, decimal=style.decimal_mark, na_rep="Bad", index=False)


def read_with_ctrlopt(path: Path) -> np.ndarray:
    table = read_table(path, NAMES)
    return np.column_stack([read_times(table, [0]).seconds, table.numbers([1, 2, 3])])


def read_with_pandas(path: Path, style: LogStyle) -> np.ndarray:
    log = pd.read_csv(path, sep=style.separator, decimal=style.decimal_mark, na_values=["Bad"])
    if style.has_clock:
        stamps = pd.to_datetime(log["time"], format=CLOCK_FORMAT)
        log["time"] = (stamps - stamps[0]).dt.total_seconds()
    return log.to_numpy(float)


def timed(read: Callable[..., np.ndarray], *arguments: object) -> tuple[float, np.ndarray]:
    """The CPU seconds that a reading takes, and its values."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        values = read(*arguments)
        seconds.append(time.process_time() - start)
    return min(seconds), values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        for style in STYLES:
            write_log(path, style, rows)
            our_seconds, found = timed(read_with_ctrlopt, path)
            pandas_seconds, expected = timed(read_with_pandas, path, style)
            np.testing.assert_allclose(found, expected, atol=1e-6)
            results.append([style.name, our_seconds, pandas_seconds, our_seconds / pandas_seconds])
    print_table(["Log", "ctrlopt, s", "pandas, s", "Ratio"], results, f"{rows:,} rows, CPU time")


if __name__ == "__main__":
    main()
