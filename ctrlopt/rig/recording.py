"""A run's raw signals, as a study keeps them so that a model can be fitted to all its logs."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.identify.log import Log

# A longer log is shortened to this many rows, so that a run adds at most 2 MB to its study.
MOST_ROWS = 50_000
# Such a log keeps this share of the horizon before its first step, which shows the rest and noise.
_KEPT_BEFORE_STEP = 0.25
# zlib's fastest level. On logs, the others save little more.
_COMPRESSION = 1
_STORED_TYPE = "<f8"
_TIME = "time"


@dataclass(frozen=True)
class Recording:
    """The signals of one run in their own units, neither smoothed nor shifted.

    Attributes:
        t: Shape (n,): seconds from the log's first sample.
        signals: Each of shape (n,), by role: "measurement", and those of "setpoint", "control"
            and "load" that were logged.
        step_times: When each step came, by the name of its scenario.
        averaged: How many samples of the log each row is the mean of.
    """

    t: np.ndarray
    signals: dict[str, np.ndarray]
    step_times: dict[str, float]
    averaged: int = 1

    @classmethod
    def of(cls, log: Log, step_times: dict[str, float], horizon: float) -> Recording:
        """The whole log or, if it is too long, the part around its steps in block means."""
        if len(log.t) <= MOST_ROWS:
            return cls(log.t, log.signals, step_times)
        first_time = min(step_times.values())
        last_time = max(step_times.values())
        times = [first_time - _KEPT_BEFORE_STEP * horizon, first_time, last_time + horizon]
        start, step, end = np.searchsorted(log.t, times).tolist()
        stop = min(end + 1, len(log.t))
        size = math.ceil((stop - start) / MOST_ROWS)
        # A block begins at the first step, which so stays sharp.
        firsts = np.arange(start + (step - start) % size, stop, size)
        counts = np.diff(firsts, append=stop)

        def block_means(signal: np.ndarray) -> np.ndarray:
            return np.add.reduceat(signal[:stop], firsts) / counts

        signals = {role: block_means(signal) for role, signal in log.signals.items()}
        return cls(block_means(log.t), signals, step_times, averaged=size)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The time and the signals, as a table that any reader of logs takes."""
        return {_TIME: self.t, **self.signals}

    def to_stored(self) -> dict[str, Any]:
        """The recording as plain data. The keys are part of the file format."""
        columns = {name: _packed(values) for name, values in self.columns.items()}
        return {"columns": columns, "step_times": self.step_times, "averaged": self.averaged}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Recording:
        signals = {name: _unpacked(packed) for name, packed in stored["columns"].items()}
        t = signals.pop(_TIME)
        return cls(t, signals, stored["step_times"], stored["averaged"])


def _packed(values: np.ndarray) -> np.ndarray:
    """The compressed bytes. No bit is lost, so the log keeps its checksum."""
    compressed = zlib.compress(values.astype(_STORED_TYPE).tobytes(), _COMPRESSION)
    return np.frombuffer(compressed, np.uint8)


def _unpacked(packed: np.ndarray) -> np.ndarray:
    return np.frombuffer(zlib.decompress(packed.tobytes()), _STORED_TYPE).astype(float)
