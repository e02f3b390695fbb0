"""Feedback, with a feedforward from the set-point or from a measured load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from ctrlopt.core.checks import one_of, whole_number
from ctrlopt.tuning.export.routine import LOAD, SETPOINT, Routine
from ctrlopt.tuning.export.structures import with_feedforward
from ctrlopt.tuning.linear.system import System, parallel, routed
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.simulation.interfaces import SideInput

from .augmented import Augmented, connected, from_rows
from .base import Controller
from .block import Block, Setting
from .compensator import Compensator, IdealFeedforward
from .composite import prefixed
from .pid import PID
from .start import Aims, Start, Values

_SOURCES = {"load": LOAD, "setpoint": SETPOINT, "set-point": SETPOINT}


class Feedforward(Augmented):
    """u = feedback + k (lead s + 1) / (lag s + 1) exp(-delay s) times a load or the set-point.

    The feedback's limits and anti-windup act on the sum. Give it fixed gains to tune the
    feedforward alone. The parameters are named as in "ff.k".

    Args:
        feedback: A P, PI or PID, alone or in a series with filters.
        source: "load" reads that of a `Scenario`; the standard load step is never measured.
            "setpoint" reads the set-point.
        k, lead, lag: Each is a number, a range, or left out to be tuned from the ideal
            compensator. With lead=0 and lag=0 it is a bare gain.
        delay: It is rounded to whole samples, and never tuned. By default that of the ideal
            compensator, or 0 if nothing of the feedforward is tuned.
        derivatives: How many factors s / (lag s + 1) it also has: 1 gives a velocity feedforward.
            By default as many as the ideal compensator, or 0 if nothing is tuned.
        column: Which of a scenario's loads it reads, from 0.
    """

    name = "ff"
    part: Compensator

    def __init__(
        self,
        feedback: Block,
        source: str = "load",
        *,
        k: Setting = None,
        lead: Setting = None,
        lag: Setting = None,
        delay: float | None = None,
        derivatives: int | None = None,
        column: int = 0,
    ) -> None:
        if not isinstance(feedback, Block) or not isinstance(feedback.blocks[""], PID):
            raise TypeError(
                "A feedforward is added to a P, PI or PID, alone or in a series, as in "
                f"Feedforward(PI()); got {feedback!r}."
            )
        super().__init__(feedback, Compensator(k, lead, lag, delay, derivatives))
        self.source = one_of("source", source, _SOURCES)
        self.column = whole_number("column", column, least=0)
        if self.source == SETPOINT and (delay or column):
            raise ValueError("A feedforward from the set-point has no delay and no column.")

    def given(self, values: Mapping[str, Any]) -> Controller:
        """If nothing of a free feedforward is given, it is left out, as today's may lack it."""
        inner, own = self._split(values)
        if not own and self.part.free:
            return self.inner.given(inner)
        given = super().given(values)
        if given.free:
            raise ValueError(f"Give values for {', '.join(given.free)} too.")
        return given

    def prepared_for(self, family: Family, scenarios: Sequence[Scenario]) -> Self:
        measured = [each for each in scenarios if each.load is not None and each.measured]
        read = [each for each in measured if self.column < each.load_profile.channels]
        if self.source == LOAD and measured and not read:
            raise ValueError(f"The feedforward reads column {self.column}, which no load has.")
        if not self.part.free:
            return self
        plant = family.plants[0]
        if self.source == SETPOINT:
            ideal = IdealFeedforward.of_setpoint(plant, family.timing)
        elif read:
            ideal = IdealFeedforward.of_load(plant, family.timing, read[0].path, self.column)
        else:
            raise ValueError(
                "The feedforward reads a measured load, and no cost or spec has one. Minimise "
                'IAE(Scenario([0, 600], load=1, through=model)), or give it source="setpoint".'
            )
        return self._with(self.inner, self.part.aimed_at(ideal))

    # What a search needs to know.

    @property
    def _own_start(self) -> Values:
        return prefixed(self._prefix, self.part.ideal_values)

    def start(self, family: Family, aims: Aims) -> Start:
        """A feedforward has no part in the loop's stability, so the two start apart."""
        values = self.inner.start(family, aims).values if self.inner.free else {}
        return Start(values | self._own_start)

    def other_starts(self, family: Family, aims: Aims) -> list[Values]:
        others = self.inner.other_starts(family, aims) if self.inner.free else []
        return [values | self._own_start for values in others]

    @property
    def tunes_feedback(self) -> bool:
        return bool(self.inner.free)

    # Its equations.

    @property
    def side_input(self) -> SideInput | None:
        if self.source == SETPOINT:
            return None
        delay = self.part.settings["delay"]
        return SideInput(self.samples_in(delay) * self.dt if self.dt else delay, self.column)

    def law(self, instant: float, *, unwinds: bool = True) -> System:
        """The feedback takes what the limits leave of the sum, less the feedforward, for its u."""
        inner = self.inner.law(instant, unwinds=unwinds)
        F = self.part.system
        order = inner.order + F.order
        columns = np.eye(order + (3 if self.source == SETPOINT else 4))
        x, own_x, inputs = np.split(columns, [inner.order, order])
        r, source, y, u = inputs[[0, -3, -2, -1]]
        own_states, added = connected(F, np.vstack([own_x, source]))
        states, wanted = connected(inner, np.vstack([x, r, y, u - added]))
        return from_rows([states, own_states], wanted + added, self.dt)

    def feedback(self, points: np.ndarray) -> np.ndarray:
        return self.inner.feedback(points)

    # Its exports.

    def routine(self) -> Routine:
        samples = self.samples_in(self.part.settings["delay"])
        return with_feedforward(self.inner.routine(), self.part.system, self.source, samples)

    def to_control(self) -> Any:
        return self.inner.to_control()

    def to_control_law(self) -> Any:
        """From [r, y] or, with a load, from [r, y, d], where d is the load after the delay."""
        inputs = np.eye(2 if self.source == SETPOINT else 3)
        source = inputs[[0 if self.source == SETPOINT else 2]]
        parts = (self.inner.system, inputs[:2]), (self.part.system, source)
        both = parallel([routed(system, np.eye(1), reads) for system, reads in parts])
        law = self.inner._with_computing_delay(both.to_control())
        law.update_names(inputs=["r", "y", "d"][: len(inputs)])
        return law

    def to_dict(self) -> dict[str, Any]:
        described = super().to_dict()
        described[self.name] |= self._options()
        return described

    def _options(self) -> dict[str, Any]:
        return {"source": self.source} | ({"column": self.column} if self.column else {})

    def __repr__(self) -> str:
        part = self.part
        given = self._options() | part.settings | {"derivatives": part.derivatives or None}
        arguments = [
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in given.items()
            if value is not None
        ]
        return f"Feedforward({self.inner!r}, {', '.join(arguments)})"
