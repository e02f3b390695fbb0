"""What a rig keeps with a run beside its result, and how a study stores that."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario

from .expectation import Expectation

# Enough for a smooth line across a page.
PLOTTED_SAMPLES = 600
# The fields of a note that are plain data already.
_PLAIN_FIELDS = ("measured", "broken", "remarks", "comment", "log", "checksum", "closes")


class Purpose(StrEnum):
    """Why a run was made. The values are part of the file format.

    Attributes:
        BASELINE: It has the present settings.
        SEARCH: The method chose it.
        CONFIRM: It repeats the best settings.
        MANUAL: The engineer chose it.
        IMPORTED: It was made outside the study.
    """

    BASELINE = auto()
    SEARCH = auto()
    CONFIRM = auto()
    MANUAL = auto()
    IMPORTED = auto()


class Curves(NamedTuple):
    """A step response, thinned for plots and forecasts. Each signal has shape (n,)."""

    t: np.ndarray
    setpoint: np.ndarray
    measurement: np.ndarray
    control: np.ndarray | None = None

    @classmethod
    def of(cls, response: Response) -> Curves:
        count = len(response.t)
        rows = np.unique(np.linspace(0, count - 1, PLOTTED_SAMPLES).astype(int))
        setpoint = np.broadcast_to(response.r, count)
        control = None if response.u is None else response.u[rows]
        return cls(response.t[rows], setpoint[rows], response.y[rows], control)

    def stacked(self) -> np.ndarray:
        """Shape (3, n), or (4, n) if the control signal was logged."""
        return np.array([signal for signal in self if signal is not None])


@dataclass(frozen=True)
class RunNote:
    """The note of one run. The names of the fields are part of the file format.

    Attributes:
        measured: The values that have a limit, by `measure_name`.
        broken: The abort limits that a failed run broke. Other runs show that in their constraints.
        remarks: What scoring found and assumed.
        comment: The engineer's own words.
        log, checksum: The file that the run was scored from, and a fingerprint of its samples.
        steps: The size of each scenario's step, if the log was complete.
        expected: What the model expected when the run was asked for.
        closes: Whether it was asked for to confirm the advice and so to end the study.
    """

    purpose: Purpose = Purpose.SEARCH
    measured: dict[str, float] = field(default_factory=dict)
    broken: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    comment: str = ""
    log: str = ""
    checksum: int | None = None
    steps: dict[Scenario, float] = field(default_factory=dict)
    curves: dict[Scenario, Curves] = field(default_factory=dict)
    expected: Expectation | None = None
    closes: bool | None = None

    def to_stored(self) -> dict[str, Any]:
        """The note as plain data, without the fields that are empty."""
        stored = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        stored["purpose"] = self.purpose.value
        stored["steps"] = {scenario.name: size for scenario, size in self.steps.items()}
        stored["curves"] = {scenario.name: each.stacked() for scenario, each in self.curves.items()}
        stored["expected"] = self.expected and self.expected.to_stored()
        return {name: value for name, value in stored.items() if value not in (None, "", [], {})}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> RunNote:
        """The note in a study. One that is no rig may use the same keys for things of its own."""
        fields = {name: stored[name] for name in _PLAIN_FIELDS if name in stored}
        if stored.get("purpose") in list(Purpose):
            fields["purpose"] = Purpose(stored["purpose"])
        if "closes" in stored and "expected" in stored:
            fields["expected"] = Expectation.from_stored(stored["expected"])
        scored_from_a_log = "checksum" in stored and "curves" in stored
        if scored_from_a_log:
            steps = stored.get("steps", {}).items()
            curves = stored["curves"].items()
            fields["steps"] = {Scenario.of(name): size for name, size in steps}
            fields["curves"] = {Scenario.of(name): Curves(*signals) for name, signals in curves}
        return cls(**fields)


def log_path(source: Any) -> str:
    """A log as a note names it: the file's full path, or "" for a table in memory."""
    return os.path.abspath(source) if isinstance(source, str | os.PathLike) else ""
