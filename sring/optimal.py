"""The best that any policy can do in the long run, and a perceptron that does it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .chain import TOLERANCE, Chain, gain_and_bias
from .policies import DecisionTable, Perceptron
from .states import PASS, TAKE, state_space

if TYPE_CHECKING:
    from .ring import Ring

# Moving only part of the way makes the iteration converge on periodic chains too.
_DAMPING = 0.6
_SWEEPS_A_ROUND = 250
_MAX_ROUNDS = 80
_MAX_CANDIDATES = 200
# Differences below this share of the highest cost of a step are ties.
_TIE = 1e-8


class OptimalPolicy(DecisionTable):
    """Made by `Ring.optimal_policy`.

    Attributes:
        cost: Its long-run cost, which no policy beats.
        advantage: Shape as `take`. The waiting that taking saves over passing, summed over all
            later steps. Zero where either is optimal.
    """

    def __init__(self, ring: Ring, advantage: np.ndarray, cost: float) -> None:
        super().__init__(advantage >= 0, sites=ring.sites, cars=ring.cars)
        self._ring, self.advantage, self.cost = ring, advantage, cost

    @cached_property
    def perceptron(self) -> Perceptron | None:
        """A perceptron with weights in [-1, 1] and the same long-run cost, or None.

        It needs to agree with this table only in situations that recur. If it is then trapped
        elsewhere at a higher cost, one of its wrong answers in the trap must change, and each is
        tried in turn.
        """
        chain = Chain(self._ring, with_pointer=len(self.take) > 1)
        matters = self.advantage != 0

        def among(classes: list[np.ndarray]) -> np.ndarray:
            states = np.concatenate(classes)
            after_arrival = np.concatenate([states, states[chain.arrival[states] > 0] | 1])
            return np.isin(chain.decisions, after_arrival) & matters

        candidates = [among(chain.closed_classes(chain.transitions(self.take)))]
        ceiling = self.cost + _TIE * chain.waiting.max()
        for _ in range(_MAX_CANDIDATES):
            if not candidates:
                break
            binding = candidates.pop()
            if (perceptron := self._separate(binding)) is None:
                continue
            take = perceptron.tabulate(self.sites, self.cars).take
            if chain.cost(take) <= ceiling:
                return perceptron
            matrix = chain.transitions(take)
            trap = max(chain.closed_classes(matrix), key=lambda c: chain.class_cost(matrix, c))
            wrong = among([trap]) & (take != self.take)
            for pointer, situation in np.argwhere(wrong)[:_MAX_CANDIDATES]:
                candidates.append(binding.copy())
                candidates[-1][pointer, situation] = True
        return None

    def _separate(self, binding: np.ndarray) -> Perceptron | None:
        """The smallest weights that give this table's answer, by a margin, where `binding`."""
        pointers, situations = np.nonzero(binding)
        inputs = [bits[situations] for bits in state_space(self.sites, self.cars).situations]
        if len(self.take) > 1:
            inputs.append(np.eye(self.sites, dtype=np.uint8)[pointers])
        signed = np.hstack(inputs) * np.where(self.take[binding], 1.0, -1.0)[:, None]
        count = signed.shape[1]
        # Few of the many situations decide the matter, so add only those that are still wrong.
        weights, used = np.zeros(count), np.zeros(0, int)
        while len(wrong := np.flatnonzero(signed @ weights < 0.999)):
            used = np.concatenate([used, wrong[:: len(wrong) // 200 + 1]])
            rows = sparse.csr_array(np.hstack([-signed[used], signed[used]]))
            answer = linprog(np.ones(2 * count), A_ub=rows, b_ub=-np.ones(len(used)))
            if not answer.success:
                return None
            weights = answer.x[:count] - answer.x[count:]
        return Perceptron(weights / (np.abs(weights).max() or 1) + 0.0)  # No -0.0

    def __repr__(self) -> str:
        return f"<OptimalPolicy: long-run cost {self.cost:.6g}>"


def solve(ring: Ring) -> OptimalPolicy:
    """Relative value iteration: h ← min over actions of E[waiting + h], less a constant."""
    chain = Chain(ring, with_pointer=ring.sites_differ)
    scale = chain.waiting.max()
    otherwise = chain.successor[PASS].astype(np.intp)
    decisions = chain.decisions.astype(np.intp)
    passing, taking = otherwise[decisions], chain.successor[TAKE][decisions].astype(np.intp)

    def lowest_expected(values: np.ndarray) -> np.ndarray:
        after = values[otherwise]
        after[decisions] = np.minimum(after[decisions], values[taking])
        return chain.before_arrival(after)

    def advantage(bias: np.ndarray) -> np.ndarray:
        to_go = chain.waiting + bias
        saved = to_go[passing] - to_go[taking]
        return np.where(np.abs(saved) > _TIE * scale, saved, 0)

    bias = gain = np.zeros(chain.size)
    for sweep in range(1, _MAX_ROUNDS * _SWEEPS_A_ROUND):
        previous, gain = gain, lowest_expected(chain.waiting + bias) - bias
        if sweep % 10 == 1:
            tolerance = 20 * TOLERANCE * scale + 1e-14 * np.abs(bias).max()
            # The optimum lies between the least and the greatest gain. With p of 0 or 1 it can
            # depend on the start: then the gains must be at rest, with no way to a lower one.
            if np.ptp(gain) <= tolerance or (
                max(np.abs(gain - previous).max(), (gain - lowest_expected(gain)).max())
                <= tolerance / 1000
            ):
                saved = advantage(bias)
                return OptimalPolicy(ring, saved, chain.cost(saved >= 0))
        bias = bias + _DAMPING * (gain - gain[0])
        if sweep % _SWEEPS_A_ROUND == 0:
            # Slow mixing takes many sweeps, so jump to the exact values of the policy so far.
            matrix = chain.transitions(advantage(bias) >= 0)
            if len(chain.closed_classes(matrix, anywhere=True)) == 1:
                bias = gain_and_bias(matrix, matrix @ chain.waiting)[1]
    raise ValueError(
        "Value iteration did not converge, as happens with p very near 0 or 1. Round p."
    )
