"""A plant whose responses are stepped, and whose margins are those of a linear model."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ctrlopt.core.formatting import format_number
from ctrlopt.core.problem import Section
from ctrlopt.identify.model import IdentifiedModel
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.plants.base import PlantModel
from ctrlopt.tuning.plants.linear import Plant
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Simulator, Timing

from .loop import SteppedSystem, StepwiseSimulator
from .mismatch import ModelMismatch

# The peak of |S| may be this share higher on the test's own response than over the disks.
_MOST_EXCESS_OF_MS = 0.03


class SteppedPoint(Plant):
    """It is the linear model in frequency, and the system in time.

    Args:
        remarks: Its `basis`.
    """

    is_linear = False

    def __init__(
        self,
        model: Plant,
        system: SteppedSystem,
        name: str,
        remarks: Sequence[str] = (),
    ) -> None:
        super().__init__(model._undelayed, model.delays, name=name, u0=system.u0, y0=system.y0)
        self.stepped = system
        self.is_costly = system.is_costly
        self._remarks = list(remarks)
        self._guide: Plant | None = None
        self._linearised_at = self.y0

    def simulator(self, timing: Timing) -> Simulator:
        return StepwiseSimulator(self.stepped, timing)

    @property
    def linearised_at(self) -> np.ndarray:
        return self._linearised_at

    def with_margins_of(self, model: Plant) -> SteppedPoint:
        """The same responses, with the spectrum of a model at another level."""
        other = SteppedPoint(model, self.stepped, self.name, self._remarks)
        other._linearised_at = model.y0
        if isinstance(self._guide, SteppedPoint):
            other._guide = self._guide.with_margins_of(model)
        return other

    @property
    def guide(self) -> PlantModel:
        if not self.is_costly:
            return self
        guide = copy.copy(
            self._guide or Plant(self._undelayed, self.delays, u0=self.u0, y0=self.y0)
        )
        guide.name = self.name
        guide.error_disks = self.error_disks
        return guide

    def guided_by(self, guide: Any) -> Self:
        guided = copy.copy(self)
        guided._guide = guide
        return guided

    def stepped_at(self, dt: float) -> PlantModel:
        return self

    def basis(self) -> list[str]:
        duration = self.stepped.duration
        if duration is None:
            return self._remarks
        return [*self._remarks, f"Each step is judged up to t = {format_number(duration)} only."]


class IdentifiedPoint(SteppedPoint):
    """A simulator at one operating point, with the model that a test of it gave."""

    is_identified = True

    def __init__(
        self,
        model: Plant,
        system: SteppedSystem,
        name: str,
        remarks: Sequence[str],
        identified: IdentifiedModel,
        mismatch: ModelMismatch,
    ) -> None:
        super().__init__(model, system, name, remarks)
        self.identified = identified
        self._mismatch = mismatch
        if identified.quality.verdict != "poor":  # Such a model gets no verdict at all.
            self.error_disks = mismatch.disks

    def doubt(self, view: FrequencyView) -> str:
        if self.identified.quality.verdict == "poor":
            return (
                "No linear model follows the simulator's response to small steps. Look at "
                "design.result.report(), and move the operating point off any limit or dead zone."
            )
        if view.disks is not None and view.disks.undecided_at is not None:
            return _lacking(view.disks.undecided_at, "the loop may be unstable")
        omega, ratio, _ = self._mismatch
        if not (view.stable and len(omega)):
            return ""
        K = view.controller.feedback(view.spectrum.points_at(omega))[:, 0, 0]
        on_the_test = 1 / np.abs(1 + K * view.spectrum.at(omega)[:, 0, 0] * ratio)
        worst = int(np.argmax(on_the_test))
        if on_the_test[worst] <= (1 + _MOST_EXCESS_OF_MS) * max(view.peaks(Sensitivity.S)):
            return ""
        return _lacking(omega[worst], f"Ms is about {on_the_test[worst]:.3g}")

    def sections(self) -> list[Section]:
        from ctrlopt.identify.plots import FIGURE_SIZE, draw_fit

        def draw(figure: Any) -> Any:
            figure.set_size_inches(FIGURE_SIZE)
            figure.set_layout_engine("constrained")
            return draw_fit(figure, self.identified)

        title = f"The identified model {self.name}".strip()
        return [Section(title, str(self.identified), draw=draw)]


def _lacking(omega: float, consequence: str) -> str:
    return (
        f"Near {format_number(omega, 3)} radians per unit of time the simulator does what the "
        f"identified model lacks, and {consequence}. Use a slower loop, or tune on a linearisation "
        "or a frequency response."
    )
