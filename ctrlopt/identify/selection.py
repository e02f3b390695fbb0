"""Fit the rival structures, and weigh them by their evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import guesses
from .likelihood import CURVATURE, GAIN, ModelLikelihood
from .mode import Mode, find_mode
from .parameters import Scales
from .records import Record
from .structures import STRUCTURES, Core, Extra, InitialState, ModelStructure

# A structure this far behind in log-probability has no weight, and no extension will catch up.
_OUT_OF_THE_RACE = 10.0
_BEYOND_EXTENSION = 40.0
# A second search that gains this much has found another mode, which its rivals may share.
_ANOTHER_MODE = 2.0
_MAX_ROUNDS = 2
# The log-probability that it takes to give up rest or linearity, each of which is the rule. A rate
# limit needs the most, since it can pass for a lag.
_START_PENALTY = {InitialState.AT_REST: 0, InitialState.OTHER_INPUT: 4, InitialState.MOVING: 8}
_EXTRA_PENALTY = {Extra.GAIN_BY_LOG: 1, Extra.CURVE: 2, Extra.BACKLASH: 3, Extra.RATE_LIMIT: 10}
_EXTRA_PENALTY |= {Extra.FLOOR: 10, Extra.CEILING: 10}
# An error in an integrator's balance never dies away, so that is fitted wherever the log allows.
# This makes up for what the parameter costs in evidence.
_BALANCE_BONUS = 7.0
# A gain that changes by more than this share either way is nothing that a straight line describes.
_MAX_CURVATURE = 0.85
# A nonlinear actuator must cut the simulated errors to this share of those without it.
_CLOSER = 0.95
# An integrator whose simulated errors are this many times a lag's has passed the lag off as drift.
_FAR_WORSE = 2.0


def score(mode: Mode) -> float:
    """The logarithm of a structure's posterior probability, plus a constant."""
    structure = mode.structure
    prior = STRUCTURES[structure.plain] - _START_PENALTY[structure.start]
    prior -= sum(_EXTRA_PENALTY[extra] for extra in structure.extras)
    if structure.only_balances:
        prior += _BALANCE_BONUS
    return mode.log_evidence + prior


@dataclass(frozen=True)
class StructureSearch:
    """The fits of structures to a set of records.

    Attributes:
        cores, starts, extras: Those that the plant may have, and that the logs can show.
    """

    records: Sequence[Record]
    scales: Scales
    cores: Sequence[Core]
    starts: Sequence[InitialState]
    extras: Extra

    def simplest(self) -> list[Mode]:
        """The simplest structure of each core, from no guess at all."""
        core = self.cores[0]
        structure = self.alike(ModelStructure(core), ModelStructure(core))
        # Whether the errors are mostly noise or mostly drift is not yet known, so try both.
        drifts = (self.scales.noise, self.scales.swing)
        fits = [self.fit(structure, self.grid(core, {"drift": math.log(d)})) for d in drifts]
        first = self._best_start(_best(fits))
        if Extra.RATE_LIMIT in self.extras:  # Later, lags would have taken its place.
            limited = replace(structure, extras=Extra.RATE_LIMIT)
            starts = guesses.with_extra(Extra.RATE_LIMIT, first.values, self.scales)
            first = _best([first, self.fit(limited, starts[1:])])
        return self._each_core(first)

    def rivals(self, simplest: list[Mode]) -> list[Mode]:
        """The fit of each structure that stands a chance, the most probable first."""
        like = _best(simplest).structure
        modes = self._extended(simplest, like)
        if Core.LAG in self.cores:
            modes += self._inverse_response(_best(modes))
        modes += self._resonance(_best(modes))
        leader = _best(modes)
        starts = guesses.with_inverse_zero(leader.values, self.scales)
        plain = self._without_disturbances(leader.structure, starts)
        afresh = self._with_disturbances(plain, leader)
        is_elsewhere = score(afresh) > score(leader) + _ANOTHER_MODE
        modes.append(afresh)
        # The best start and extras depend on the structure, and the reverse.
        for _ in range(_MAX_ROUNDS):
            best = self._best_extras(self._best_start(_best(modes)))
            if not is_elsewhere and self.alike(best.structure, like) == best.structure:
                break
            like = best.structure
            is_elsewhere = False
            modes += self._extended(self._each_core(best), like)
        return _ranked(modes)

    def refitted(self, earlier: Sequence[tuple[ModelStructure, guesses.Guess]]) -> list[Mode]:
        """As `rivals`, but from the structures of an earlier fit, the most probable first."""
        (structure, values), *others = earlier
        first = self.fit(self.alike(structure.plain, structure), [values])
        modes = [self._best_extras(self._best_start(first))]
        like = modes[0].structure
        tried = {like.plain}
        for structure, values in others:
            if structure.plain not in tried:
                tried.add(structure.plain)
                best = _best(modes)
                modes.append(self.fit(self.alike(structure, like), [best.values | values], best))
        return _ranked(modes + self._resonance(_best(modes)))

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

    def grid(self, core: Core, around: Mapping[str, float]) -> list[guesses.Guess]:
        return guesses.grid(core, self.records[0], self.scales, around)

    def alike(self, structure: ModelStructure, like: ModelStructure) -> ModelStructure:
        """A structure with the start and the extras of another, as far as these logs allow."""
        start = InitialState.AT_REST if like.only_balances else like.start
        allowed = self._starts_of(structure)
        start = min(max(start, allowed[0]), allowed[-1])
        return replace(structure, start=start, extras=like.extras & self.extras)

    def _starts_of(self, structure: ModelStructure) -> Sequence[InitialState]:
        must_balance = structure.core is Core.INTEGRATOR and len(self.starts) > 1
        return self.starts[1:] if must_balance else self.starts

    def _each_core(self, first: Mode) -> list[Mode]:
        """This, and the simplest structure of each core, with the noise of the best so far."""
        modes = [first]
        for core in self.cores:
            best = _best(modes)
            structure = self.alike(ModelStructure(core), first.structure)
            modes.append(self.fit(structure, [best.values, *self.grid(core, best.values)], best))
        return modes

    def _extended(self, simplest: list[Mode], like: ModelStructure) -> list[Mode]:
        """These, and the structures that add lags or a zero to them."""
        modes = list(simplest)
        for plain in STRUCTURES:
            if plain.core not in self.cores or plain.is_simplest or plain.resonance:
                continue
            best = _best(modes)
            parent = _best([mode for mode in modes if mode.structure.core is plain.core])
            peer = _best([m for m in modes if m.structure.order <= parent.structure.order])
            if not parent.structure.is_simplest and score(parent) < score(peer) - _BEYOND_EXTENSION:
                continue
            is_new_zero = plain.zero and not parent.structure.zero
            near = guesses.with_a_zero if is_new_zero else guesses.with_another_lag
            starts = near(best.values | parent.values, self.scales)
            modes.append(self.fit(self.alike(plain, like), starts, best))
        return modes

    def _inverse_response(self, best: Mode) -> list[Mode]:
        """A fresh search, since simpler models take this for a drift or for a start in motion."""
        starts = guesses.inverse_grid(self.records[0], self.scales)
        structure = ModelStructure(Core.LAG, 1, zero=True)
        with_noise = [start | {"white": best.values["white"]} for start in starts]
        direct = self.fit(structure, with_noise, best)
        plain = self._without_disturbances(structure, starts)
        modes = [direct, self._with_disturbances(plain, best)]
        if _output_error(plain) < _output_error(best):
            # For want of a lag, the drift may still take over, so the lag comes first.
            starts = guesses.with_another_lag(plain.values, self.scales)
            plain = self._without_disturbances(replace(structure, minor_lags=2), starts)
            modes.append(self._with_disturbances(plain, best))
        return modes

    def _resonance(self, best: Mode) -> list[Mode]:
        """One behind the dominant lag, which gentle inputs hardly stir and lags take for noise."""
        modes = [best]
        if best.structure.core is Core.LAG and Core.PAIR in self.cores:
            structure = self.alike(ModelStructure(Core.PAIR, 1), best.structure)
            starts = guesses.with_a_resonance(best.values, self.scales)
            modes.append(self.fit(structure, starts, best))
        best = _best(modes)
        if best.structure.core in (Core.PAIR, Core.INTEGRATOR) and Core.INTEGRATOR in self.cores:
            axis = self.alike(ModelStructure(Core.INTEGRATOR, 2, resonance=True), best.structure)
            starts = guesses.integrating_with_a_resonance(best.values, self.scales)
            integrating = self.fit(axis, starts, best)
            if _output_error(integrating) < _FAR_WORSE * _output_error(best):
                modes.append(integrating)
        return modes[1:]

    def _without_disturbances(
        self, structure: ModelStructure, starts: Sequence[guesses.Guess]
    ) -> Mode:
        """The output-error fit: a fresh start, since a drift holds on to what it took early."""
        likelihood = ModelLikelihood(structure, self.records, self.scales)
        likelihood.hold_white_noise()
        return find_mode(likelihood, np.array([likelihood.point(start) for start in starts]))

    def _with_disturbances(self, plain: Mode, best: Mode) -> Mode:
        """The mode near an output-error fit."""
        values = plain.values
        shape = {name: values[name] for name in list(values)[plain.likelihood.noise_count :]}
        noise = {"white": best.values["white"], "colour": values["white"], "drift": values["white"]}
        return self.fit(plain.structure, [shape | noise], best)

    def _best_start(self, mode: Mode) -> Mode:
        best = mode
        for start in self._starts_of(mode.structure):
            if start is not mode.structure.start:
                variant = self.fit(replace(mode.structure, start=start), [best.values], best)
                best = _best([best, variant])
        return best

    def _best_extras(self, mode: Mode) -> Mode:
        """Add or drop each extra in turn, and keep what the evidence favours."""
        best = mode
        for extra in self.extras:
            extras = best.structure.extras ^ extra
            if extra in extras & (Extra.FLOOR | Extra.CEILING):  # A curve may stand in for it.
                extras &= ~Extra.CURVE
            structure = replace(best.structure, extras=extras)
            variant = self.fit(structure, guesses.with_extra(extra, best.values, self.scales), best)
            if curvature(variant) < _MAX_CURVATURE:
                best = _best([best, variant])
        return self._linear_unless_closer(best, mode) if Extra.BACKLASH in self.extras else best

    def _linear_unless_closer(self, mode: Mode, start: Mode) -> Mode:
        """Drop an actuator that fits the fastest errors, but not the response as a whole.

        It then stands in for dynamics that the structure lacks, such as an anti-resonance.

        Args:
            start: The fit that the extras were added to.
        """
        linear = replace(mode.structure, extras=mode.structure.extras & Extra.GAIN_BY_LOG)
        if linear == mode.structure:
            return mode
        plain = self.fit(linear, [mode.values, start.values])
        return plain if _output_error(mode) > _CLOSER * _output_error(plain) else mode


def _output_error(mode: Mode) -> float:
    """The rms of the measurement less the simulated model."""
    likelihood = mode.likelihood
    pairs = zip(likelihood.weights_by_record(mode.weights), likelihood.records, strict=True)
    return math.sqrt(np.mean([likelihood.errors(mode.theta, *pair).var() for pair in pairs]))


def curvature(mode: Mode) -> float:
    """By what share the gain at either end of the input's range differs from its mean."""
    if Extra.CURVE not in mode.structure.extras:
        return 0.0
    return float(abs(mode.weights[CURVATURE] / mode.weights[GAIN]))


def _best(modes: Sequence[Mode]) -> Mode:
    return max(modes, key=score)


def _ranked(modes: Sequence[Mode]) -> list[Mode]:
    """The best fit of each structure, the most probable first."""
    best_fits = {mode.structure: mode for mode in sorted(modes, key=score)}
    return sorted(best_fits.values(), key=score, reverse=True)
