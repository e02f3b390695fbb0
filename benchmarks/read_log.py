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
from ctrlopt.identify.log import LogFormat, read_log

SIGNALS = ["setpoint", "pv", "u"]
CLOCK_FORMAT = "%d.%m.%Y %H:%M:%S.%f"
# The fastest reading counts, since the first pays for fresh memory.
REPEATS = 3


@dataclass(frozen=True)
class LogStyle:
    """One way to save the same samples."""

    name: str
    separator: str = ";"
    decimal_mark: str = "."
    clock_period: str = ""
    has_bad_cell: bool = False
    has_empty_row: bool = False
    lists_tags: bool = False


STYLES = [
    LogStyle("Plain", separator=","),
    LogStyle("Decimal commas", decimal_mark=","),
    LogStyle("Decimal commas and clock times", decimal_mark=",", clock_period="10ms"),
    LogStyle("Clock times, one a minute", clock_period="1min"),
    LogStyle("One cell says Bad", has_bad_cell=True),
    LogStyle("One row is ;;;", has_empty_row=True),
    LogStyle("Tag, time and value", clock_period="1s", lists_tags=True),
]


def write_log(path: Path, style: LogStyle, rows: int) -> None:
    """Random signals, at 100 Hz unless there is a clock. The clock passes midnight."""
    samples = rows // len(SIGNALS) if style.lists_tags else rows
    signals = np.random.default_rng(0).uniform(0, 100, (samples, len(SIGNALS))).round(2)
    log = pd.DataFrame(signals, columns=SIGNALS)
    log.insert(0, "time", np.arange(samples) / 100)
    if style.clock_period:
        stamps = pd.date_range("2026-03-04 22:00", periods=samples, freq=style.clock_period)
        log["time"] = stamps.strftime(CLOCK_FORMAT).str[:-3]  # Milliseconds, not microseconds.
    if style.has_bad_cell:
        log.loc[samples - 1, "u"] = np.nan
    if style.lists_tags:
        log = log.melt("time", var_name="tag")
    text = log.to_csv(sep=style.separator, decimal=style.decimal_mark, na_rep="Bad", index=False)
    if style.has_empty_row:
        text = text.replace("\n1.0;", "\n;;;\n1.0;")
    path.write_text(text)


def read_with_ctrlopt(path: Path) -> np.ndarray:
    log = read_log(path, LogFormat(), ("setpoint", "control"), keep_gaps=True)
    return np.column_stack([log.t, log.signals["setpoint"], log.y, log.signals["control"]])


def read_with_pandas(path: Path, style: LogStyle) -> np.ndarray:
    log = pd.read_csv(path, sep=style.separator, decimal=style.decimal_mark, na_values=["Bad"])
    if style.clock_period:
        stamps = pd.to_datetime(log["time"], format=CLOCK_FORMAT)
        log["time"] = (stamps - stamps[0]).dt.total_seconds()
    if style.lists_tags:
        log = log.pivot(index="time", columns="tag", values="value")[SIGNALS].reset_index()
    return log.dropna(how="all").ffill().to_numpy(float)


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
