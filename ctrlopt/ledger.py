"""The trials of a study, kept as columns so that many of them stay cheap."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

from .outcome import Outcome
from .space import Space

# Only the latest signals stay in memory: this many samples in all (128 MB), or this many signals.
KEPT_SAMPLES = 2**24
KEPT_SIGNALS = 64


class State(IntEnum):
    PENDING = 0
    DONE = 1
    FAILED = 2
    ABANDONED = 3


class Ledger:
    """Trials by number, with the method's memo. Every change happens inside `transaction`."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.count = 0
        self.constraint_names: list[str] = []
        self.reasons: dict[int, str] = {}
        self.power = 2.0
        self.memo: dict[str, Any] = {}
        self._signals: dict[int, np.ndarray] = {}
        self._lock = threading.RLock()
        self._columns: dict[str, np.ndarray] = {
            "codes": np.empty((0, len(space.names))),
            "points": np.empty((0, space.dimension)),
            "inside": np.empty(0, dtype=bool),
            "given": np.empty(0, dtype=bool),  # Earlier data, which the budget does not count.
            "state": np.empty(0, dtype=np.int8),
            "cost": np.empty(0),
            "constraints": np.empty((0, 0)),
        }

    def __getitem__(self, column: str) -> np.ndarray:
        return self._columns[column][: self.count]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            yield

    def append(self, codes: np.ndarray, *, given: bool = False) -> int:
        """Add pending trials at codes (n, parameters). Return the number of the first."""
        first, end = self.count, self.count + len(codes)
        if end > len(self._columns["state"]):
            self._columns = {
                name: np.resize(column, (end + end // 2 + 64, *column.shape[1:]))
                for name, column in self._columns.items()
            }
        rows = slice(first, end)
        self._place(rows, codes)
        self._columns["given"][rows] = given
        self._clear(rows, State.PENDING)
        self.count = end
        return first

    def append_data(
        self, codes: np.ndarray, costs: np.ndarray, constraints: dict[str, np.ndarray]
    ) -> None:
        """Add earlier evaluations. One whose cost is not finite counts as failed."""
        first = self.append(codes, given=True)
        finite = np.isfinite(costs)
        self["state"][first:] = np.where(finite, State.DONE, State.FAILED)
        self["cost"][first:] = np.where(finite, costs, np.nan)
        for column, values in zip(self._slots(constraints), constraints.values(), strict=True):
            self["constraints"][first:, column] = np.where(np.isfinite(values), values, np.nan)

    def record(self, number: int, outcome: Outcome, codes: np.ndarray | None = None) -> None:
        """Finish a trial. `codes` are the values really applied, if they differ."""
        if outcome.fault:
            return self.record_failure(number, outcome.fault, codes)
        if codes is not None:
            self._place(slice(number, number + 1), codes[None])
        slots = self._slots(outcome.named_constraints)
        self["constraints"][number, slots] = list(outcome.named_constraints.values())
        self["cost"][number] = outcome.total
        if (signal := outcome.signal) is not None:
            self.power = float(outcome.power)
            self._signals[number] = signal
            while len(self._signals) > max(KEPT_SIGNALS, KEPT_SAMPLES // len(signal)):
                del self._signals[min(self._signals)]
        self["state"][number] = State.DONE

    def record_failure(self, number: int, reason: str, codes: np.ndarray | None = None) -> None:
        if codes is not None:
            self._place(slice(number, number + 1), codes[None])
        self.reasons[number] = reason
        self["state"][number] = State.FAILED

    def reset(self, number: int, state: State) -> None:
        """Drop a trial's result, and make it pending or abandoned."""
        self._clear(slice(number, number + 1), state)
        self.reasons.pop(number, None)
        self._signals.pop(number, None)

    def signal(self, number: int) -> np.ndarray | None:
        return self._signals.get(number)

    def _place(self, rows: slice, codes: np.ndarray) -> None:
        self._columns["codes"][rows] = codes
        self._columns["points"][rows] = self.space.to_unit(codes)
        self._columns["inside"][rows] = self.space.holds(codes)

    def _clear(self, rows: slice, state: State) -> None:
        self._columns["state"][rows] = state
        self._columns["cost"][rows] = self._columns["constraints"][rows] = np.nan

    def _slots(self, names: Iterable[str]) -> list[int]:
        """The columns of these constraints, added if they are new."""
        slots = {name: slot for slot, name in enumerate(self.constraint_names)}
        if new := [name for name in names if name not in slots]:
            self.constraint_names += new
            self._columns["constraints"] = np.pad(
                self._columns["constraints"], ((0, 0), (0, len(new))), constant_values=np.nan
            )
            return self._slots(names)
        return [slots[name] for name in names]
