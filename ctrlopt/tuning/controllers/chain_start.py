"""Starts for a series: the widest bandwidth within the aims, for each placing of its notches.

The head's loop shapes are paired with guesses for the filters, with each notch on one of the
plant's resonances or on none. A short differential evolution then brings each placing near its
optimum. A local search could not move a notch to another resonance, nor a resonance past -1.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ctrlopt.core.parameters import Real

from .block import Block, within
from .chain_score import UNSTABLE, ChainScore
from .composite import prefixed, unprefixed
from .evolution import Islands, evolved
from .filter import Filter, Place
from .resonances import resonances_of
from .shaped import ShapedBlock, range_of_crossovers
from .start import Aims, Curve, Reach, SeenPlant, Values

_MOST_RESONANCES = 3
_NEAR_RESONANCE = (0.85, 1.1)
# A notch off the resonances gives phase lead if it lies below the crossover, and else gain margin.
_BELOW_CROSSOVER = Place((0.05, 0.3), gives_lead=True)
_ABOVE_CROSSOVER = Place((1.5, 20))
_MOST_PLACINGS = 6
# Each placing has so many guesses, of which the best are its population.
_GUESSES = 500
_POPULATION = 24
# The evolution may go this factor beyond the guesses.
_BEYOND_GUESSES = 10


class _Heat(NamedTuple):
    """So many of the best placings evolve for so many generations. `Screen` explains the power."""

    islands: int
    generations: int
    bump_power: float


_HEATS = (_Heat(_MOST_PLACINGS, 30, 6.0), _Heat(2, 40, 12.0), _Heat(1, 40, 30.0))
# Along a trade-off, so many basins are followed from limit to limit, by fewer generations.
_FOLLOWED_BASINS = 3
_FOLLOWING_HEATS = (_Heat(_FOLLOWED_BASINS, 20, 12.0), _Heat(1, 36, 30.0))
# Their guesses scatter by this share of each value.
_SCATTER = 0.07
# Those generations suit so many parameters, and grow with the square of their number.
_USUAL_PARAMETERS = 7

# The place of each notch, by its prefix.
Placing = Mapping[str, Place]


class Basin(NamedTuple):
    """The best values found in one, and their bandwidth less any penalty."""

    values: Values
    bandwidth: float = 0.0


@dataclass(frozen=True)
class ChainStart:
    """The search for a series' starts.

    Attributes:
        filters: By the prefix of their parameters' names.
        seen: Its `close` takes the values of the whole series.
    """

    head: Block
    filters: Mapping[str, Filter]
    seen: SeenPlant
    aims: Aims

    def basins(self) -> list[Basin]:
        """At least one, the best first. All are stable if any candidate was."""
        if not self._free:
            return [Basin({})]
        are_real = all(isinstance(each, Real | None) for each in self._free.values())
        stable = []
        if isinstance(self.head, ShapedBlock) and are_real:
            stable = [each for each in self._evolved(self.head) if self.seen.close(each.values)]
        return stable or [Basin(self._with_guessed_filters())]

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @cached_property
    def _blocks(self) -> dict[str, Block]:
        return {"": self.head, **self.filters}

    @cached_property
    def _free(self) -> Values:
        pairs = self._blocks.items()
        return {prefix + name: given for prefix, each in pairs for name, given in each.free.items()}

    def _evolved(self, head: ShapedBlock) -> list[Basin]:
        """The best of each placing, if it is stable."""
        score = ChainScore(head, self.filters, self.seen, self.aims)
        table = self._guesses_in_the_basins() if self.aims.basins else self._guesses_anywhere(head)
        signs = np.where(np.median(table, axis=(0, 1)) < 0, -1.0, 1.0)
        points = np.log(np.maximum(signs * table, np.finfo(float).tiny))
        bounds = self._bounds(points, signs)

        def scores(points: np.ndarray, bump_power: float) -> np.ndarray:
            columns = (signs * np.exp(points)).reshape(-1, len(signs)).T
            values = dict(zip(self._free, columns, strict=True))
            return score(values, bump_power).reshape(points.shape[:-1])

        points, found = self._raced(np.clip(points, *bounds), scores, bounds)
        return [
            Basin(self._values(signs * np.exp(point)), math.exp(-score))
            for point, score in zip(points[:, 0], found[:, 0], strict=True)
            if score < UNSTABLE
        ]

    def _guesses_anywhere(self, head: ShapedBlock) -> np.ndarray:
        """Shape (placings, guesses, parameters)."""
        crossovers, of_head = head.guessed_values(self.seen, _GUESSES, self._rng)
        guesses = [of_head | self._guesses(crossovers, each) for each in self._placings()]
        return np.array([[each[name] for name in self._free] for each in guesses]).swapaxes(1, 2)

    def _guesses_in_the_basins(self) -> np.ndarray:
        centres = np.array(self.aims.basins)[:, None]
        count, _, size = centres.shape
        return centres * np.exp(self._rng.normal(0, _SCATTER, (count, 2 * _POPULATION, size)))

    def _raced(
        self, points: np.ndarray, scores: Callable[..., np.ndarray], bounds: np.ndarray
    ) -> Islands:
        """The best point of each island, the best first. Some have dropped out along the way."""
        effort = (len(self._free) / _USUAL_PARAMETERS) ** 2
        bests = points[:, :1].copy()
        for heat in _FOLLOWING_HEATS if self.aims.basins else _HEATS:
            score = partial(scores, bump_power=heat.bump_power)
            population = Islands(points, score(points)).ranked(members=_POPULATION)
            bests[: len(points)] = population.points[:, :1]
            population = population.ranked(heat.islands)
            for _ in range(math.ceil(effort * heat.generations)):
                population = evolved(population, score, bounds, self._rng)
            points = population.points
        bests[: len(points)] = population.ranked(members=1).points
        return Islands(bests, score(bests)).ranked()

    def _placings(self) -> list[Placing]:
        """Those that cover the most prominent resonances first."""
        notches = [prefix for prefix, stage in self.filters.items() if stage.takes_a_resonance]
        resonances = resonances_of(self.seen.curves[0])[: max(_MOST_RESONANCES, len(notches))]
        places = [Place(_NEAR_RESONANCE, each.omega) for each in resonances]
        places += [_BELOW_CROSSOVER, *[_ABOVE_CROSSOVER] * len(notches)]
        choices = dict.fromkeys(itertools.combinations(places, len(notches)))
        placings = [dict(zip(notches, choice, strict=True)) for choice in choices]
        return list(placings[:_MOST_PLACINGS])

    def _guesses(self, crossovers: np.ndarray, placing: Placing) -> dict[str, np.ndarray]:
        guesses: dict[str, np.ndarray] = {}
        for prefix, stage in self.filters.items():
            place = placing.get(prefix, _ABOVE_CROSSOVER)
            guesses |= prefixed(prefix, stage.guesses(crossovers, place, self._rng))
        return guesses

    def _bounds(self, points: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """On the logarithm of each parameter's size."""
        room = math.log(_BEYOND_GUESSES)
        wide = np.array([points.min(axis=(0, 1)) - room, points.max(axis=(0, 1)) + room])
        allowed = [self._sizes(name, sign) for name, sign in zip(self._free, signs, strict=True)]
        return np.clip(wide, *np.log(np.maximum(allowed, np.finfo(float).tiny)).T)

    def _sizes(self, name: str, sign: float) -> Reach:
        """Those of a user's range that have this sign, or else those that make sense."""
        if (given := self._free[name]) is not None:
            return Reach(*sorted([sign * given.low, sign * given.high]))
        prefix, dot, own_name = name.rpartition(".")
        return self._blocks[prefix + dot].reaches.get(own_name, Reach())

    def _values(self, row: np.ndarray) -> Values:
        pairs = zip(self._free.items(), row.tolist(), strict=True)
        return {name: within(given, value) for (name, given), value in pairs}

    def _with_guessed_filters(self) -> Values:
        """The head's own start, around the plant with filters that keep clear of any crossover."""
        highest = np.array([range_of_crossovers(self.seen)[1]])
        guesses = self._guesses(highest, self._placings()[0])
        of_filters = {
            name: within(given, float(np.clip(guesses[name][0], *self._sizes(name, 1))))
            for name, given in self._free.items()
            if "." in name
        }
        fixed = [each.fixed_at(unprefixed(key, of_filters)) for key, each in self.filters.items()]
        curves = []
        for spectrum, curve in zip(self.seen.paths.spectra, self.seen.curves, strict=True):
            F = np.prod([stage.feedback(spectrum.points)[:, 0, 0] for stage in fixed], axis=0)
            curves.append(Curve(curve.omega, F * curve.response))
        filtered = replace(
            self.seen,
            curves=curves,
            is_direct=False,
            close=lambda values: self.seen.close(values | of_filters),
        )
        return self.head.start_on(filtered, self.aims).values | of_filters
