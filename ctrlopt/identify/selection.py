"""Fit the rival structures, and weigh them by their evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from . import guesses
from .curves import CURVES
from .likelihood import ModelLikelihood
from .mode import Mode, find_mode
from .parameters import Scales
from .records import Record
from .structures import NO_EXTRAS, STRUCTURES, Core, Extra, InitialState, ModelStructure

# A structure this far behind in log-probability has no weight, and no extension will catch up.
_OUT_OF_THE_RACE = 10.0
_BEYOND_EXTENSION = 40.0
# A second search that gains this much has found another mode, which its rivals may share.
_ANOTHER_MODE = 2.0
_MAX_ROUNDS = 2
# The log-probability that it takes to give up rest or linearity, each of which is the rule. A rate
# limit needs the most, since it can pass for a lag.
_START_PENALTY = {InitialState.AT_REST: 0, InitialState.OTHER_INPUT: 4, InitialState.MOVING: 8}
_EXTRA_PENALTY = {Extra.GAIN_BY_LOG: 1, Extra.CURVE: 3, Extra.BEND: 4, Extra.BACKLASH: 3}
_EXTRA_PENALTY |= {Extra.DIPOLE: 3, Extra.RATE_LIMIT: 10, Extra.FLOOR: 10, Extra.CEILING: 10}
# An error in an integrator's balance never dies away, so that is fitted wherever the log allows.
# This makes up for what the parameter costs in evidence.
_BALANCE_BONUS = 7.0
# One of these may stand in for another that a model lacks.
_STAND_INS = {Extra.FLOOR: Extra.CURVE, Extra.CEILING: Extra.CURVE}
_STAND_INS |= {Extra.DIPOLE: ~(Extra.DIPOLE | Extra.GAIN_BY_LOG)}
# An integrator whose simulated errors are this many times a lag's has passed the lag off as drift.
_FAR_WORSE = 2.0
# The search for a curve also starts where the gain doubles or halves over the range.
_CLEAR_CURVE = 0.35
_FEW_LOGS = 3
# A true curve does not raise the simulated errors by this factor.
_WORSE = 1.15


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
            variants = self._with_other_extras(self._best_start(_best(modes)))
            best = _best(variants)
            modes += variants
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
        modes = self._with_other_extras(self._best_start(first))
        like = _best(modes).structure
        for structure, values in others:
            # A dipole is part of the transfer function, so each rival keeps its own or none.
            extras = like.extras & ~Extra.DIPOLE | structure.extras & Extra.DIPOLE
            rival = self.alike(structure, replace(like, extras=extras))
            if all(rival != each.structure for each in modes):
                best = _best(modes)
                modes.append(self.fit(rival, [best.values | values], best))
        modes += self._resonance(_best(modes))
        if _best(modes).structure.plain != like.plain:  # The best extras depend on the structure.
            modes += self._with_other_extras(_best(modes))
        return _ranked(modes)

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
        return replace(structure, start=start, extras=like.extras & self._extras_of(structure))

    def _extras_of(self, structure: ModelStructure) -> Extra:
        return self.extras & ~Extra.BEND if structure.core is Core.UNSTABLE else self.extras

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

    def _with_other_extras(self, mode: Mode) -> list[Mode]:
        """This, and the fits with each extra added or dropped in turn from the best so far."""
        modes = [mode, *self._anti_resonance(mode)]
        if len(self.records) <= _FEW_LOGS:
            modes += self._clearly_curved(mode)
        # A dipole comes first, or a nonlinear actuator would stand in for it.
        for extra in sorted(self._extras_of(mode.structure), key=lambda e: e is not Extra.DIPOLE):
            best = _best(modes)
            toggled = best.structure.extras ^ extra
            starts = guesses.with_extra(extra, best.values, self.scales)
            for extras in dict.fromkeys([toggled, toggled & ~_STAND_INS.get(extra, NO_EXTRAS)]):
                structure = replace(best.structure, extras=extras)
                if all(structure != each.structure for each in modes):
                    modes += self._variant(structure, starts, best)
        return modes

    def _clearly_curved(self, mode: Mode) -> list[Mode]:
        """A fresh search, since in few logs lags mimic a curve so well that none grows from 0."""
        modes = []
        for extra, parameter in CURVES.items():
            if extra in self._extras_of(mode.structure) & ~mode.structure.extras:
                extras = mode.structure.extras & ~(Extra.CURVE | Extra.BEND | Extra.DIPOLE) | extra
                for size in (-_CLEAR_CURVE, _CLEAR_CURVE):
                    start = mode.values | {parameter.name: size}
                    modes += self._variant(replace(mode.structure, extras=extras), [start], mode)
        return modes

    def _variant(
        self, structure: ModelStructure, starts: Sequence[guesses.Guess], before: Mode
    ) -> list[Mode]:
        """Its fit, unless it adds a curve that suits the fastest errors and spoils the response."""
        variant = self.fit(structure, starts, before)
        adds_curve = structure.extras & ~before.structure.extras & (Extra.CURVE | Extra.BEND)
        if adds_curve and score(variant) > score(before) - _OUT_OF_THE_RACE:
            return [] if _output_error(variant) > _WORSE * _output_error(before) else [variant]
        return [variant]

    def _anti_resonance(self, mode: Mode) -> list[Mode]:
        """A pair of poles may belong to a dipole, whose zeros a plain structure lacks."""
        structure = mode.structure
        if "damping" not in mode.values or not structure.minor_lags:
            return []
        core = Core.LAG if structure.settles else structure.core
        extras = structure.extras & Extra.GAIN_BY_LOG | Extra.DIPOLE
        flexible = ModelStructure(core, 1, start=structure.start, extras=extras)
        return [self.fit(flexible, [guesses.with_pair_as_dipole(mode.values, self.scales)], mode)]


def _output_error(mode: Mode) -> float:
    """The rms of the measurement less the simulated model."""
    likelihood = mode.likelihood
    pairs = zip(likelihood.weights_by_record(mode.weights), likelihood.records, strict=True)
    return math.sqrt(np.mean([likelihood.errors(mode.theta, *pair).var() for pair in pairs]))


def _best(modes: Sequence[Mode]) -> Mode:
    return max(modes, key=score)


def _ranked(modes: Sequence[Mode]) -> list[Mode]:
    """The best fit of each structure, the most probable first."""
    best_fits = {mode.structure: mode for mode in sorted(modes, key=score)}
    return sorted(best_fits.values(), key=score, reverse=True)
