"""Policies: what a car does when a customer waits at its site and the way ahead is free."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

from .base import DecisionTable, Policy
from .gridlock import can_gridlock
from .networks import (
    BASELINES,
    MLP,
    Balance,
    Greedy,
    NetworkPolicy,
    Perceptron,
    network,
)
from .rule import Rule
from .weights import WeightLayout, checked_hidden, perceptron_weights
from .window import Window, checked_reach, named_network

# What `Ring.policy` turns into a policy: weights, plain or named, a name, a file or a function.
PolicyLike: TypeAlias = Policy | ArrayLike | Path | Mapping[str, float] | Callable[..., object]

__all__ = [
    "BASELINES",
    "MLP",
    "Balance",
    "DecisionTable",
    "Greedy",
    "NetworkPolicy",
    "Perceptron",
    "Policy",
    "PolicyLike",
    "Rule",
    "WeightLayout",
    "Window",
    "can_gridlock",
    "checked_hidden",
    "checked_reach",
    "named_network",
    "network",
    "perceptron_weights",
]
