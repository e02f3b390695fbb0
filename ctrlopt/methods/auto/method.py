"""Which kind of step to take."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.history import History, violation
from ctrlopt.methods.base import Method
from ctrlopt.methods.initial import exploring_point
from ctrlopt.methods.memo import Memo, recalled, remembered
from ctrlopt.methods.stalling import has_stalled
from ctrlopt.surrogates.base import Context

from .campaign import Campaign, CampaignState, is_in_a_known_basin
from .descent import Descent
from .noisy import NoisyState, noisy_step
from .start import is_starting, starting_point
from .wide import has_plateaus, plateau_step


@dataclass(frozen=True)
class Auto(Method):
    """The default method: trust-region descents on a local GP, with wide steps between them.

    It has no settings. docs/methods/optimiser.md explains it.
    """

    def has_converged(self, history: History, memo: Memo) -> bool:
        assert history.best is not None
        if has_plateaus(history):
            return has_stalled(history)
        minima = recalled(memo, "campaign", CampaignState).minima
        return is_in_a_known_basin(history, history.best, minima)

    def follow(self, history: History, memo: Memo, length: float) -> None:
        best = int(history.numbers[history.best])
        with remembered(memo, "campaign", CampaignState) as state:
            state.descent = state.descent or Descent.begin(history, best)
            state.descent.take_in_results(history)
            state.descent.move_to(best, length)

    def propose(self, history: History, memo: Memo, rng: np.random.Generator) -> np.ndarray:
        if is_starting(history):
            return starting_point(history, rng)
        if _is_constant(history.costs) and _is_constant(violation(history.constraints)):
            return exploring_point(history, rng)
        context = Context.of(history, memo, rng)
        if history.noisy:
            with remembered(memo, "noisy search", NoisyState) as noisy_state:
                return noisy_step(history, noisy_state, context)
        with remembered(memo, "campaign", CampaignState) as state:
            if has_plateaus(history):
                state.descent = None
                return plateau_step(history, context)
            return Campaign(history, state, context).propose()


def _is_constant(values: np.ndarray) -> bool:
    return bool(values.min() == values.max())
