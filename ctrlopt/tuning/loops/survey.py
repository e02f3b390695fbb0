"""One controller around every plausible plant, to find those on which it does worst."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ctrlopt.tuning.case import LoopName, Sensitivity
from ctrlopt.tuning.metrics.base import Metric, Spec
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.simulation.ensemble_view import EnsembleView
from ctrlopt.tuning.simulation.frequency import FrequencyView

from .bench import Bench
from .loop import Loop

# A survey is less accurate than a verdict, so a spec is verified on this many of its worst plants.
_WORST_FOR_A_SPEC = 3


class Survey:
    """All plausible plants are ranked with a search's accuracy. The worst get a verdict's.

    Args:
        nominal: The final check's loop around each member of the family.
        expected: The metrics that will be asked for.

    Attributes:
        loops: One for each plausible plant, on the grids of a search.
    """

    def __init__(self, nominal: list[Loop], expected: Sequence[Metric] = ()) -> None:
        self._expected = [metric for metric in expected if _reads_a_timeline(metric)]
        self._values: dict[Metric, list[float]] = {}
        grids = nominal[0].grids
        self._controller = controller = nominal[0].controller
        self._final = Bench(grids.setup.plausible, grids.resolution)
        self._final_loops: dict[int, Loop] = {}
        rough = Bench(grids.setup.plausible, grids.resolution._replace(density=1, is_final=False))
        self.loops = rough.loops(controller)
        origins = grids.setup.family.plausible_plants.origins
        for loop, (member, index) in zip(self.loops, origins, strict=True):
            if (view := nominal[member].frequency.plausible) is not None:
                vars(loop)["frequency"] = _Screened(view, index, loop)

    @cached_property
    def unstable(self) -> list[int]:
        """The indices of the plants with which the loop is unstable."""
        return [index for index, loop in enumerate(self.loops) if not loop.stable]

    def worst(self, item: Metric | Spec) -> dict[int, Loop]:
        """The final check's loops around the plants on which it is worst, by their indices."""
        if isinstance(item, Spec):
            return self._extremes(item.metric, item.sign, _WORST_FOR_A_SPEC)
        return self._extremes(item, -1 if item.larger_is_better else 1, 1)

    @np.errstate(all="ignore")
    def _extremes(self, metric: Metric, sign: int, count: int) -> dict[int, Loop]:
        values = np.array(self._values_of(metric))
        indices = np.argsort(sign * values)[::-1][:count].tolist()  # NaN comes first.
        for index in set(indices) - set(self._final_loops):
            self._final_loops[index] = self._final.loop(index, self._controller)
        return {index: self._final_loops[index] for index in indices}

    def _values_of(self, metric: Metric) -> list[float]:
        """A day's response on every plant would fill the memory, so each is read and dropped."""
        if not _reads_a_timeline(metric):
            return [metric.value(loop) for loop in self.loops]
        if metric not in self._values:
            metrics = self._expected if metric in self._expected else [metric]
            rows = [[each.value(loop) for each in metrics] for loop in map(_afresh, self.loops)]
            self._values.update(zip(metrics, np.transpose(rows).tolist(), strict=True))
        return self._values[metric]


def _reads_a_timeline(metric: Metric) -> bool:
    read = (leaf.scenario for leaf in metric.leaves() if leaf.scenario is not None)
    return not all(Scenario.of(scenario).is_step for scenario in read)


def _afresh(loop: Loop) -> Loop:
    """The same loop, with simulations that nothing else keeps."""
    fresh = Loop(replace(loop.grids), loop.controller)
    fresh.frequency = loop.frequency
    return fresh


class _Screened:
    """Stands in for one plant's `FrequencyView`, with the ensemble's stability and peaks."""

    def __init__(self, view: EnsembleView, index: int, loop: Loop) -> None:
        self._view = view
        self._index = index
        self._grids = loop.grids
        self._controller = loop.controller
        self.stable = bool(view.stable[index])

    @cached_property
    def _own(self) -> FrequencyView:
        return FrequencyView(self._grids.spectrum, self._controller)

    def peaks(self, function: Sensitivity, loop: LoopName = None) -> list[float]:
        return self._view.peaks(Sensitivity(function))[self._index].tolist()

    def __getattr__(self, name: str) -> Any:
        """All else comes from the plant's own view, which is made only then."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._own, name)
