"""Foresee a run's peaks from the responses so far, so that the careful method can avoid them.

An overshoot stays 0 while the first peak climbs towards the set-point, and so gives no warning. The
response itself does: at each instant it changes smoothly with the settings.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ctrlopt.methods.careful import Careful
from ctrlopt.methods.careful.runs import ModelledRuns
from ctrlopt.methods.careful.safety import Forecast
from ctrlopt.methods.careful.trend import SignalTrend
from ctrlopt.tuning.case import Logged
from ctrlopt.tuning.metrics.base import Aspect
from ctrlopt.tuning.metrics.limit import Limit
from ctrlopt.tuning.response import Response
from ctrlopt.tuning.scenario import Scenario

from .limits import RigLimits, measure_name
from .notes import PLOTTED_SAMPLES, RunNote
from .scoring.ringing import RINGING


@dataclass(frozen=True, kw_only=True)
class ForecastingCareful(Careful):
    """The careful method with the logged responses at hand. A store holds the plain one.

    Args:
        notes: Those of the runs so far, by number.
    """

    limits: RigLimits
    notes: Mapping[int, RunNote]

    @classmethod
    def of(cls, method: Careful, limits: RigLimits, notes: Mapping[int, RunNote]) -> Careful:
        return cls(
            max_change=method.max_change,
            margin=method.margin,
            specs=method.specs,
            limits=limits,
            notes=notes,
        )

    @property
    def name(self) -> str:
        return Careful.__name__

    def forecast(self, runs: ModelledRuns) -> Forecast | None:
        """None until the complete logs give a gradient, with a run to spare."""
        numbers = runs.history.numbers[runs.rows].tolist()
        notes = [self.notes.get(number, RunNote()) for number in numbers]
        points = runs.in_steps(runs.points[[bool(note.steps) for note in notes]])
        if len(np.unique(points, axis=0)) <= runs.history.dimension + 1:
            return None
        logged = [note for note in notes if note.steps]
        best = runs.in_steps(runs.points[runs.ranking[0]])
        peaks = [_Peak(limit, points, logged, best) for limit in self.limits.peak_aborts]
        return partial(self._highest_excesses, peaks)

    def _highest_excesses(self, peaks: list[_Peak], points: np.ndarray) -> dict[str, np.ndarray]:
        excesses = {peak.limit.name: peak.highest_excess(points, self.margin) for peak in peaks}
        # Swings grow with the measurement's peak, so a forecast of that covers the ringing too.
        if not all(peak.is_of_control for peak in peaks):
            for limit in self.limits.aborts:
                if measure_name(limit.spec.metric) == RINGING:
                    excesses[limit.name] = np.full(len(points), -np.inf)
        return self.limits.as_stored(excesses)


class _Peak:
    """A limit on a peak, with the trend of the signal that it reads: the error or the control."""

    def __init__(
        self, limit: Limit, points: np.ndarray, notes: list[RunNote], best: np.ndarray
    ) -> None:
        metric = limit.spec.metric
        assert metric.scenario is not None
        self.limit = limit
        self.is_of_control = metric.aspect is Aspect.CONTROL_EFFORT
        self._scenario = Scenario.of(metric.scenario)
        self._step = notes[0].steps[self._scenario]
        self._t = np.linspace(0, notes[0].curves[self._scenario].t[-1], PLOTTED_SAMPLES)
        self._trend = SignalTrend(points, np.array([self._signal(note) for note in notes]), best)

    def highest_excess(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Shape (q,): the highest plausible value of the limit's constraint."""
        return np.array([self._excess(ends) for ends in self._trend.extremes(points, margin)])

    def _signal(self, note: RunNote) -> np.ndarray:
        curves = note.curves[self._scenario]
        signal = curves.control if self.is_of_control else curves.setpoint - curves.measurement
        assert signal is not None
        return np.interp(self._t, curves.t, signal)

    def _excess(self, ends: np.ndarray) -> float:
        """A peak depends only on its signal's lowest and highest value, shape (2,)."""
        # They stand as both the error and the control, since the metric reads only its own.
        response = Response([0, 1], 0, -ends, ends, scenario=self._scenario, step=self._step)
        return self.limit.spec.excess_of(self.limit.spec.metric.value(Logged(response)))
