"""Policies that have weights: the perceptron, the MLP, and the two baselines."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from sring.checks import finite_numbers

from .base import Policy
from .weights import WeightLayout, checked_hidden


class NetworkPolicy(Policy):
    """A policy that takes when a network's score is positive. A tie passes.

    The compiled simulators run any such policy from its weights alone. `takes` defines the result
    that they must give, rounding included.
    """

    hidden = 0

    @abstractmethod
    def weights_for(self, sites: int) -> np.ndarray:
        """The weights on a ring of this size, in the order of `WeightLayout`."""

    def layout(self, sites: int) -> WeightLayout:
        """What each weight stands for, or an error if the weights do not fit the ring."""
        return WeightLayout.of_size(len(self.weights_for(sites)), sites, self.hidden)

    def sees_site(self, sites: int) -> bool:
        return self.layout(sites).own_site

    def takes(self, cars: np.ndarray, customers: np.ndarray, site: int) -> np.ndarray:
        sites = cars.shape[1]
        weights = self.weights_for(sites)
        if not self.hidden:
            return _weighted_sum(weights, cars, customers, site) > 0

        first_output = self.hidden * self.layout(sites).inputs
        unit_weights = weights[:first_output].reshape(self.hidden, -1)
        output_weights = weights[first_output:-1]
        bias = weights[-1]
        score = np.zeros(len(cars))
        for unit, output_weight in zip(unit_weights, output_weights, strict=True):
            activation = np.maximum(_weighted_sum(unit, cars, customers, site), 0)
            score += output_weight * activation
        return score + bias > 0


def _weighted_sum(
    weights: np.ndarray, cars: np.ndarray, customers: np.ndarray, site: int
) -> np.ndarray:
    """One neuron's input in each of k situations, for bits of shape (k, sites).

    The terms are added one by one, in the order of the weights. A dot product would add them in
    another order, and its rounding would decide near-ties differently.
    """
    bits = [*cars.T, *customers.T]
    total = np.zeros(len(cars))
    for weight, bit in zip(weights[: len(bits)], bits, strict=True):
        total += weight * bit
    own_site_weights = weights[len(bits) :]
    if len(own_site_weights):
        total += own_site_weights[site]
    return total


class Perceptron(NetworkPolicy):
    """Takes when Σ w[k]·car[k] + Σ w[n+k]·customer[k] > 0, where k counts sites ahead.

    With 3n weights, w[2n + the car's own site] is added last.
    """

    def __init__(self, weights: ArrayLike) -> None:
        self.weights = finite_numbers("weights", weights)
        if self.weights.ndim != 1:
            raise ValueError(f"One policy has a flat list of weights; got {self.weights.shape}.")

    def layout(self, sites: int) -> WeightLayout:
        return WeightLayout.of_size(len(self.weights), sites, self.hidden)

    def weights_for(self, sites: int) -> np.ndarray:
        self.layout(sites)  # Refuses weights that do not fit the ring.
        return self.weights

    def by_name(self, sites: int) -> dict[str, float]:
        """The weights, named for what they sense on a ring of this size."""
        return dict(zip(self.layout(sites).names, self.weights.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"Perceptron({self.weights.tolist()})"


class MLP(Perceptron):
    """A multilayer perceptron: takes when Σ v[h]·max(0, perceptron h's score) + b > 0.

    The weights are those of each hidden unit in turn, then v, then b.
    """

    def __init__(self, weights: ArrayLike, *, hidden: int) -> None:
        super().__init__(weights)
        self.hidden = checked_hidden(hidden, least=1)

    def __repr__(self) -> str:
        return f"MLP({self.weights.tolist()}, hidden={self.hidden})"


def network(weights: ArrayLike, hidden: int) -> Perceptron:
    """An MLP or, without hidden units, a perceptron."""
    return MLP(weights, hidden=hidden) if hidden else Perceptron(weights)


class Greedy(NetworkPolicy):
    """Always takes."""

    def weights_for(self, sites: int) -> np.ndarray:
        weights = np.zeros(2 * sites)
        weights[0] = 1  # car_here is 1 at every decision, so this is a bias.
        return weights

    def __repr__(self) -> str:
        return "Greedy()"


class Balance(NetworkPolicy):
    """Passes only when a car is directly behind, which spreads the cars out."""

    def weights_for(self, sites: int) -> np.ndarray:
        weights = np.zeros(2 * sites)
        weights[0] = 1  # car_here is 1 at every decision, so this is a bias.
        weights[sites - 1] = -2  # car_1_behind outweighs the bias.
        return weights

    def __repr__(self) -> str:
        return "Balance()"


# The simple rules that users can name, and that every assessed policy is compared with.
BASELINES: dict[str, Policy] = {"greedy": Greedy(), "balance": Balance()}
