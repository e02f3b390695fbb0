"""Fit the rival structures, and weigh them by their evidence."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from .likelihood import CURVATURE, GAIN, ModelLikelihood
from .mode import Mode, find_mode
from .parameters import Scales
from .records import Record
from .structures import STRUCTURES, Core, InitialState, ModelStructure

# The first search of a core starts from the best of a grid over its lag and its dead time.
_GRID_LAGS = 6
_GRID_DEAD_TIMES = 8
_GRID_DAMPINGS = (0.15, 0.7)
_GRID_ZEROS = (0.2, 1.0)  # As shares of the lag.
# A structure this far behind in log-probability has no weight, and no extension will catch up.
_OUT_OF_THE_RACE = 10.0
_BEYOND_EXTENSION = 40.0
# The log-probability that it takes to give up rest or linearity, each of which is the rule.
_START_PENALTY = {
    InitialState.AT_REST: 0.0,
    InitialState.OTHER_INPUT: 4.0,
    InitialState.MOVING: 8.0,
}
_CURVE_PENALTY = 2.0
# A gain that changes by more than this share either way is nothing that a straight line describes.
_MAX_CURVATURE = 0.85
# An error in an integrator's balance never dies away, so that is fitted wherever the log allows.
# This makes up for what the parameter costs in evidence.
_BALANCE_BONUS = 7.0


def score(mode: Mode) -> float:
    """The logarithm of a structure's posterior probability, plus a constant."""
    structure = mode.structure
    prior = STRUCTURES[_plain(structure)] - _START_PENALTY[structure.start]
    prior -= _CURVE_PENALTY * structure.curved
    prior += _BALANCE_BONUS * _only_balances(structure)
    return mode.log_evidence + prior


@dataclass(frozen=True)
class StructureSearch:
    """The fits of structures to a set of records.

    Attributes:
        cores: Those that the plant may have.
        starts: The ways in which the logs may begin.
        may_curve: Whether the input takes enough values to show a changing gain.
    """

    records: Sequence[Record]
    scales: Scales
    cores: Sequence[Core]
    starts: Sequence[InitialState]
    may_curve: bool

    def pilot(self) -> Mode:
        """The best of the simplest structures, each from a grid of starts."""
        return max(self._cores(), key=score)

    def rivals(self, pilot: Mode) -> list[Mode]:
        """The fit of each structure that stands a chance, the most probable first."""
        modes = self._extended(self._cores(pilot))
        like = modes[0].structure
        if Core.LAG in self.cores:
            modes.append(self._inverse_response(max(modes, key=score)))
        best = self._best_variant(max(modes, key=score))
        if self.alike(best.structure, like) != best.structure:
            modes += self._extended([best, *(self._like(best, core) for core in self.cores)])
        ranked = sorted(modes, key=score, reverse=True)
        distinct = {mode.structure: mode for mode in reversed(ranked)}
        return sorted(distinct.values(), key=score, reverse=True)

    def refit(self, mode: Mode, structure: ModelStructure | None = None) -> Mode:
        """Another structure, or the same on other records, from where this mode is."""
        return self.fit(structure or mode.structure, [mode.values])

    def fit(
        self,
        structure: ModelStructure,
        starts: Sequence[Mapping[str, float]],
        best: Mode | None = None,
    ) -> Mode:
        """The mode near the best of these starts, or a rough one if it is far behind `best`."""
        likelihood = ModelLikelihood(structure, self.records, self.scales)
        points = np.array([likelihood.point(start) for start in starts])
        return find_mode(likelihood, points, best.cost + _OUT_OF_THE_RACE if best else math.inf)

    def grid(self, core: Core, around: Mapping[str, float]) -> list[dict[str, float]]:
        """Starts over all lags and dead times, with the other values of `around`."""
        period, span = self.scales.period, self.scales.span
        dead_times = np.linspace(0, math.asinh(span / 2 / period), _GRID_DEAD_TIMES)
        lags = np.log(np.geomspace(2 * period, span, _GRID_LAGS))
        axes = {"dead_time": [*dead_times, math.asinh(self._correlation_delay() / period)]}
        if core is not Core.INTEGRATOR:
            axes["lag"] = list(lags)
        if core is Core.PAIR:
            axes["lag"].append(math.log(self._ringing_time()))
            axes["damping"] = list(np.log(_GRID_DAMPINGS))
        points = [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]
        return [dict(around), *({**around, **point} for point in points)]

    def alike(self, plain: ModelStructure, like: ModelStructure) -> ModelStructure:
        """The plain structure with the start and the curve of another."""
        start = InitialState.AT_REST if _only_balances(like) else like.start
        return replace(plain, start=max(start, self._starts_of(plain)[0]), curved=like.curved)

    def _starts_of(self, structure: ModelStructure) -> Sequence[InitialState]:
        must_balance = structure.core is Core.INTEGRATOR and len(self.starts) > 1
        return self.starts[1:] if must_balance else self.starts

    def _cores(self, known: Mode | None = None) -> list[Mode]:
        """The best fit so far, and then the simplest structure of each core."""
        first = self.refit(known) if known else self._best_variant(self._first_fit(), curves=False)
        modes = [first]
        for core in self.cores:
            modes.append(self._like(max(modes, key=score), core))
        return modes

    def _like(self, best: Mode, core: Core) -> Mode:
        """The simplest structure of this core, with the start and the noise of the best so far."""
        structure = self.alike(ModelStructure(core), best.structure)
        return self.fit(structure, self.grid(core, best.values), best)

    def _first_fit(self) -> Mode:
        """Whether the errors are mostly noise or mostly drift is not yet known, so try both."""
        core = self.cores[0]
        structure = self.alike(ModelStructure(core), ModelStructure(core))
        drifts = (self.scales.noise, self.scales.swing)
        grids = [self.grid(core, {"drift": math.log(drift)}) for drift in drifts]
        return max((self.fit(structure, grid) for grid in grids), key=score)

    def _inverse_response(self, best: Mode) -> Mode:
        """A fresh search, since simpler models take this for a drift or for a start in motion."""
        structure = ModelStructure(Core.LAG, 1, zero=True)
        period = self.scales.period
        starts = [
            start | {"zero": -math.asinh(share * math.exp(start["lag"]) / period)}
            for start in self.grid(Core.LAG, {"white": best.values["white"]})[1:]
            for share in _GRID_ZEROS
        ]
        return self.fit(structure, starts, best)

    def _extended(self, cores: list[Mode]) -> list[Mode]:
        """These, and the structures that add lags or a zero to them."""
        modes = list(cores)
        like = cores[0].structure
        for plain in STRUCTURES:
            if plain.core not in self.cores or not (plain.minor_lags or plain.zero):
                continue
            best = max(modes, key=score)
            parent = max((mode for mode in modes if mode.structure.core is plain.core), key=score)
            is_second_try = parent.structure.minor_lags or parent.structure.zero
            if is_second_try and score(parent) < score(best) - _BEYOND_EXTENSION:
                continue
            structure = self.alike(plain, like)
            starts = list(self._extension_starts(structure, parent, best))
            modes.append(self.fit(structure, starts, best))
        return modes

    def _extension_starts(
        self, structure: ModelStructure, parent: Mode, best: Mode
    ) -> Iterator[dict[str, float]]:
        period = self.scales.period
        values = best.values | parent.values
        dead_time = period * math.sinh(values["dead_time"])
        lag = math.exp(values.get("lag", math.log(self.scales.span)))
        if not structure.zero or parent.structure.zero:
            yield values
            for share, moved in product((0.2, 0.6, 0.9), (0.0, 0.1, 0.3)):
                # A minor lag takes its time from the dead time, or from the dominant lag.
                yield values | {
                    "lag_share": share,
                    "dead_time": math.asinh((dead_time + moved * lag) / period),
                    "lag": math.log((1 - moved) * lag),
                }
            return
        # An inverse response looks like dead time, and a slow tail like a lag with a zero near it.
        shapes = [(-share * dead_time, (1 - share) * dead_time, lag) for share in (0.3, 0.6)]
        shapes += [(-size * lag, dead_time / 2, lag) for size in (0.3, 1.0)]
        for zero, rest, slow in shapes:
            yield values | _shape(zero, rest, slow, values.get("lag_share", 0.7), period)
        for zero, slow in ((2.5, 3.0), (0.5, 1.3), (4.0, 2.0)):
            rest = dead_time + 0.8 * lag
            yield values | _shape(zero * lag, rest, slow * lag, 0.8 * lag / rest, period)

    def _best_variant(self, mode: Mode, *, curves: bool = True) -> Mode:
        """This mode, or a better one with another start or a changing gain."""
        best = mode
        for start in self._starts_of(mode.structure):
            if start is not mode.structure.start:
                variant = self.fit(replace(mode.structure, start=start), [best.values], best)
                best = max(best, variant, key=score)
        if curves and self.may_curve:
            curved = self.fit(replace(best.structure, curved=True), [best.values], best)
            if abs(curved.weights[CURVATURE]) < _MAX_CURVATURE * abs(curved.weights[GAIN]):
                best = max(best, curved, key=score)
        return best

    def _changes(self) -> tuple[np.ndarray, np.ndarray, float]:
        """Those of the input and the measurement on an even grid, and its step."""
        record = self.records[0]
        grid = np.linspace(record.t[0], record.t[-1], 2 * len(record.t))
        held = np.searchsorted(record.control.knots * record.tick, grid, "right") - 1
        y = np.interp(grid, record.t, record.y)
        return np.diff(record.control.levels[held]), np.diff(y), grid[1] - grid[0]

    def _correlation_delay(self) -> float:
        """With a fast input, the best delay is a narrow dip that the grid would miss."""
        input_changes, output_changes, step = self._changes()
        correlation = np.correlate(output_changes, input_changes, "full")[len(input_changes) - 1 :]
        return step * float(np.abs(correlation[: len(correlation) // 2]).argmax())

    def _ringing_time(self) -> float:
        """1 / ω at the peak of the spectrum. A light damping must start near its frequency."""
        _, changes, step = self._changes()
        cycles = max(int(np.abs(np.fft.rfft(changes - changes.mean())).argmax()), 1)
        return step * len(changes) / (2 * math.pi * cycles)


def _shape(zero: float, dead_time: float, lag: float, share: float, period: float) -> dict:
    return {
        "zero": math.asinh(zero / period),
        "dead_time": math.asinh(dead_time / period),
        "lag": math.log(lag),
        "lag_share": share,
    }


def _plain(structure: ModelStructure) -> ModelStructure:
    return ModelStructure(structure.core, structure.minor_lags, structure.zero)


def _only_balances(structure: ModelStructure) -> bool:
    return structure.core is Core.INTEGRATOR and structure.start is InitialState.OTHER_INPUT
