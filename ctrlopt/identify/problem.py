"""Set up the search on a set of logs: leave out glitches, and condense as far as is safe."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .experiment import Experiment
from .glitches import find_glitches
from .mode import Mode
from .parameters import Scales
from .records import Record, condensed, in_full
from .selection import StructureSearch, score
from .structures import Core, Extra, InitialState, ModelStructure

# All logs together are condensed to about this many points, but none to fewer than the second.
_POINTS = 500
_LEAST_POINTS = 150
# Errors below this share of the range count as noise. No structure matches a real plant more
# closely, and on a cleaner log a smooth drift would win over the response.
_EXACT_FIT = 5e-4
# Under feedback a block must be short beside the dead time, or the input reacts within it.
_BLOCK_IN_DEAD_TIMES = 0.4
_MAX_REFINEMENTS = 4
_WORTH_REFINING = 1.5
# A warm start keeps the structures that are no further than this behind, in log-probability.
_WORTH_KEEPING = 30.0
# A curve takes at least three inputs, this far apart as a share of the range.
_DISTINCT_INPUTS = 0.1
_USUAL = (2, 98)  # Percentiles.


@dataclass(frozen=True)
class FitProblem:
    """Experiments on one plant.

    Attributes:
        has_actuator: Whether to look for backlash, a rate limit, a floor and a ceiling.
        longest_block: In seconds; see `records`.
    """

    experiments: Sequence[Experiment]
    cores: Sequence[Core]
    has_actuator: bool = False
    longest_block: float = math.inf

    @property
    def input_range(self) -> tuple[float, float]:
        ends = [end for e in self.experiments for end in (e.u.min(), e.u.max(), e.u0)]
        return float(min(ends)), float(max(ends))

    @property
    def resolution(self) -> float:
        return max(experiment.resolution for experiment in self.experiments)

    @cached_property
    def usual_inputs(self) -> tuple[float, float]:
        """The range without the brief peaks of a controller, unless peaks are all that there is."""
        ends = [end for e in self.experiments for end in (*np.percentile(e.u, _USUAL), e.u0)]
        return (float(min(ends)), float(max(ends))) if np.ptp(ends) else self.input_range

    def search(self) -> StructureSearch:
        points = max(_POINTS // len(self.experiments), _LEAST_POINTS)
        records = [condensed(e, points, self._longest_block(e)) for e in self.experiments]
        may_move = all(experiment.can_show_motion for experiment in self.experiments)
        starts = list(InitialState) if may_move else [InitialState.AT_REST]
        return StructureSearch(records, self._scales(records), self.cores, starts, self._extras())

    def solve(self) -> "Solution":
        """Fit all structures, without glitches and in blocks that suit the plant."""
        problem = self._without_glitches()
        search = problem.search()
        simplest = search.simplest()
        for _ in range(_MAX_REFINEMENTS):
            block = _BLOCK_IN_DEAD_TIMES * _dead_time(max(simplest, key=score))
            if not problem._is_too_coarse(search.records, block):
                break
            problem = replace(problem, longest_block=block)
            search = problem.search()
            simplest = search.simplest()

        checked = problem._without_glitches(max(simplest, key=score))
        pairs = zip(checked.experiments, problem.experiments, strict=True)
        if any(np.any(new.usable != old.usable) for new, old in pairs):
            search = checked.search()
            simplest = search.simplest()
        return Solution(checked, search, search.rivals(simplest))

    def solve_from(self, warm_start: Mapping[str, Any]) -> "Solution":
        """As `solve`, but from the `warm_start` of a solution on some of the same logs."""
        problem = replace(self._without_glitches(), longest_block=warm_start["longest_block"])
        search = problem.search()
        earlier = [(ModelStructure.from_data(form), values) for form, values in warm_start["modes"]]
        return Solution(problem, search, search.refitted(earlier))

    def errors(self, mode: Mode, experiment: Experiment, *, own_gain: bool = True) -> np.ndarray:
        """The measurement less the simulated model at every row of any log.

        The log's offset and initial state are those that leave the least errors. So is its gain, if
        that differs from log to log and `own_gain` allows it.
        """
        likelihood = mode.likelihood
        record = in_full(experiment)
        *columns, y = likelihood.columns(likelihood.values(mode.theta[None]), record)[0]
        if Extra.GAIN_BY_LOG in mode.structure.extras and not own_gain:
            columns.pop()
        shared = likelihood.shared_weights
        errors = y - mode.weights[:shared] @ columns[:shared]
        own = np.array(columns[shared:]).T
        own /= np.abs(own).max(axis=0) + np.finfo(float).tiny
        used = experiment.usable
        return errors - own @ np.linalg.lstsq(own[used], errors[used])[0]

    def _without_glitches(self, mode: Mode | None = None) -> "FitProblem":
        cleaned = [
            e.without(find_glitches(e, self.errors(mode, e) if mode else None))
            for e in self.experiments
        ]
        return replace(self, experiments=cleaned)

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
        least_noise = max(self.resolution / math.sqrt(12), _EXACT_FIT * swing)
        pairs = zip(self.experiments, records, strict=True)
        blocks = [
            (r.counts.max() - 1) * e.period + (e.gap - e.period) for e, r in pairs if e.closed_loop
        ]
        levels = np.concatenate([record.y0 + record.y for record in records])
        return Scales(
            period=max(experiment.period for experiment in self.experiments),
            span=max(float(record.t[-1]) for record in records),
            gap=max(experiment.gap for experiment in self.experiments),
            timing=max(experiment.timing for experiment in self.experiments),
            swing=swing,
            noise=max(least_noise, *(experiment.noise for experiment in self.experiments)),
            least_noise=least_noise,
            inputs=self.usual_inputs,
            outputs=(float(levels.min()), float(levels.max())),
            blind_time=max(blocks, default=0.0) / 2,
        )

    def _extras(self) -> Extra:
        """Those that these logs could show."""
        extras = Extra.DIPOLE
        if len(self.experiments) > 1:
            extras |= Extra.GAIN_BY_LOG
        low, high = self.usual_inputs
        inputs = np.concatenate([np.append(e.u, e.u0) for e in self.experiments])
        if np.any(np.abs(inputs - (low + high) / 2) < (1 / 2 - _DISTINCT_INPUTS) * (high - low)):
            extras |= Extra.CURVE | Extra.BEND
        if self.has_actuator:
            extras |= Extra.BACKLASH | Extra.RATE_LIMIT | Extra.FLOOR | Extra.CEILING
        return extras


class Solution(NamedTuple):
    """A problem as it was solved, and the fits of the rival structures, the most probable first."""

    problem: FitProblem
    search: StructureSearch
    modes: list[Mode]

    @property
    def warm_start(self) -> dict[str, Any]:
        """Plain data, from which a fit with further logs can begin."""
        least = score(self.modes[0]) - _WORTH_KEEPING
        modes = [
            [mode.structure.to_data(), mode.values] for mode in self.modes if score(mode) > least
        ]
        block = _BLOCK_IN_DEAD_TIMES * _dead_time(self.modes[0])
        return {"longest_block": block, "modes": modes}


def _dead_time(mode: Mode) -> float:
    """The apparent dead time, or the dominant lag if that is shorter."""
    values = mode.values
    dead_time = mode.likelihood.scales.period * math.sinh(values["dead_time"])
    return min(dead_time, math.exp(values.get("lag", math.inf)))
