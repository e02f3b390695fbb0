"""Set up the search on a set of logs: leave out glitches, and condense as far as is safe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .experiment import Experiment
from .glitches import find_glitches
from .mode import Mode
from .parameters import Scales
from .records import Record, condensed, in_full
from .selection import StructureSearch
from .structures import Core, InitialState

# All logs together are condensed to about this many points, but none to fewer than the second.
_POINTS = 500
_LEAST_POINTS = 150
# Errors below this share of the range count as an exact fit, so that on a log without noise a
# larger model does not win on rounding errors alone.
_EXACT_FIT = 1e-4
# Under feedback a block must be short beside the dead time, or the input reacts within it.
_BLOCK_IN_DEAD_TIMES = 0.4
_MAX_REFINEMENTS = 4
_WORTH_REFINING = 1.5
# A curve takes at least three inputs, this far apart as a share of the range.
_DISTINCT_INPUTS = 0.1
_USUAL = (2, 98)  # Percentiles.


@dataclass(frozen=True)
class FitProblem:
    """Experiments on one plant.

    Attributes:
        longest_block: In seconds; see `records`.
    """

    experiments: Sequence[Experiment]
    cores: Sequence[Core]
    longest_block: float = math.inf

    @property
    def input_range(self) -> tuple[float, float]:
        ends = [end for e in self.experiments for end in (e.u.min(), e.u.max(), e.u0)]
        return float(min(ends)), float(max(ends))

    @cached_property
    def usual_inputs(self) -> tuple[float, float]:
        """The range without the brief peaks of a controller, unless peaks are all that there is."""
        ends = [end for e in self.experiments for end in (*np.percentile(e.u, _USUAL), e.u0)]
        return (float(min(ends)), float(max(ends))) if np.ptp(ends) else self.input_range

    def search(self) -> StructureSearch:
        points = max(_POINTS // len(self.experiments), _LEAST_POINTS)
        records = [
            condensed(e, self.usual_inputs, points, self._longest_block(e))
            for e in self.experiments
        ]
        may_move = all(experiment.can_show_motion for experiment in self.experiments)
        starts = list(InitialState) if may_move else [InitialState.AT_REST]
        return StructureSearch(
            records, self._scales(records), self.cores, starts, self._may_curve()
        )

    def prepared(self) -> tuple["FitProblem", StructureSearch, Mode]:
        """This problem without glitches and in blocks that suit its plant, and a first fit."""
        problem = replace(self, experiments=[e.without(find_glitches(e)) for e in self.experiments])
        search = problem.search()
        pilot = search.pilot()
        for _ in range(_MAX_REFINEMENTS):
            block = _BLOCK_IN_DEAD_TIMES * _dead_time(pilot)
            if not problem._is_too_coarse(search.records, block):
                break
            problem = replace(problem, longest_block=block)
            search = problem.search()
            pilot = search.pilot()

        checked = [
            e.without(find_glitches(e, problem.errors(pilot, e))) for e in problem.experiments
        ]
        pairs = zip(checked, problem.experiments, strict=True)
        if any(np.any(new.usable != old.usable) for new, old in pairs):
            problem = replace(problem, experiments=checked)
            search = problem.search()
        return problem, search, pilot

    def errors(self, mode: Mode, experiment: Experiment) -> np.ndarray:
        """The measurement less the simulated model at every row of any log.

        The log's offset and initial state are those that leave the least errors.
        """
        likelihood = mode.likelihood
        record = in_full(experiment, self.usual_inputs)
        *columns, y = likelihood.columns(likelihood.values(mode.theta[None]), record)[0]
        shared = likelihood.shared_weights
        errors = y - mode.weights[:shared] @ columns[:shared]
        own = np.array(columns[shared:]).T
        own /= np.abs(own).max(axis=0) + np.finfo(float).tiny
        used = experiment.usable
        return errors - own @ np.linalg.lstsq(own[used], errors[used])[0]

    def _longest_block(self, experiment: Experiment) -> float:
        if not experiment.is_restless:
            return math.inf
        return max(self.longest_block, experiment.period / 2)

    def _is_too_coarse(self, records: Sequence[Record], block: float) -> bool:
        for experiment, record in zip(self.experiments, records, strict=True):
            longest = record.counts.max() * experiment.period
            if experiment.is_restless and longest > _WORTH_REFINING * max(block, experiment.period):
                return True
        return False

    def _scales(self, records: Sequence[Record]) -> Scales:
        swing = max(float(np.ptp(record.y)) for record in records)
        resolution = max(experiment.resolution for experiment in self.experiments)
        least_noise = max(resolution / math.sqrt(12), _EXACT_FIT * swing)
        return Scales(
            period=max(experiment.period for experiment in self.experiments),
            span=max(float(record.t[-1]) for record in records),
            swing=swing,
            noise=max(least_noise, *(experiment.noise for experiment in self.experiments)),
            least_noise=least_noise,
        )

    def _may_curve(self) -> bool:
        low, high = self.usual_inputs
        margin = _DISTINCT_INPUTS * (high - low)
        return any(
            np.any((e.u > low + margin) & (e.u < high - margin))
            or low + margin < e.u0 < high - margin
            for e in self.experiments
        )


def _dead_time(mode: Mode) -> float:
    """The apparent dead time, or the dominant lag if that is shorter."""
    values = mode.values
    dead_time = mode.likelihood.scales.period * math.sinh(values["dead_time"])
    return min(dead_time, math.exp(values.get("lag", math.inf)))
