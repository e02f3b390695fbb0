"""A network that sees only the sites near the car, and so runs in any building."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ctrlopt.core.checks import whole_number
from sring.building import MAX_SITES

from .networks import NetworkPolicy, Perceptron, network
from .weights import WeightLayout, checked_hidden


def checked_reach(reach: int, name: str = "reach") -> int:
    """A user's number of sites to see each way."""
    return whole_number(name, reach, least=1, most=MAX_SITES // 2)


class Window(Perceptron):
    """A perceptron or MLP that sees `reach` sites ahead of the car and as many behind it.

    It runs on a ring of any size. On a ring that is smaller than the window, each site is seen
    once, by the shorter way round.

    Args:
        weights: As on a ring of 2·reach + 1 sites.
    """

    def __init__(self, weights: ArrayLike, *, reach: int, hidden: int = 0) -> None:
        super().__init__(weights)
        self.reach = checked_reach(reach)
        self.hidden = checked_hidden(hidden)
        self._window = WeightLayout(2 * self.reach + 1, self.hidden)
        if len(self.weights) != self._window.size:
            raise ValueError(
                f"A window of reach {reach} with {hidden} hidden units needs "
                f"{self._window.size} weights; got {len(self.weights)}."
            )

    @classmethod
    def of(cls, policy: NetworkPolicy, *, sites: int, reach: int) -> Window:
        """A network for a ring of `sites`, without its weights for sites beyond the reach."""
        layout = policy.layout(sites)
        if layout.own_site:
            raise ValueError(
                "This policy sees its own site, which means nothing in another building. "
                "Tune it with a window instead."
            )
        window = WeightLayout(2 * checked_reach(reach) + 1, policy.hidden)
        weights = window.taken_from(layout, policy.weights_for(sites))
        return cls(weights, reach=reach, hidden=policy.hidden)

    def layout(self, sites: int) -> WeightLayout:
        return WeightLayout(sites, self.hidden)

    def weights_for(self, sites: int) -> np.ndarray:
        return self.layout(sites).taken_from(self._window, self.weights)

    def by_name(self, sites: int | None = None) -> dict[str, float]:
        """The window's weights, named for what they sense. They are the same on every ring."""
        return dict(zip(self._window.names, self.weights.tolist(), strict=True))

    def __repr__(self) -> str:
        return f"Window({self.weights.tolist()}, reach={self.reach}, hidden={self.hidden})"


def named_network(weights: Mapping[str, float], sites: int) -> Perceptron:
    """The network whose weights have these names, as in `Result.params`.

    Names that reach equally far ahead and behind, but do not span the ring, are a window's.
    """
    hidden = WeightLayout.hidden_units_in(weights)
    # Each unit has a car weight and a call weight for each site behind.
    reach = sum(str(name).endswith("_behind") for name in weights) // (2 * max(hidden, 1))
    window = WeightLayout(2 * reach + 1, hidden)
    if reach and window.sites != sites and set(window.names) == set(weights):
        return Window([weights[name] for name in window.names], reach=reach, hidden=hidden)
    layout = WeightLayout.of_names(weights, sites)
    return network([weights[name] for name in layout.names], layout.hidden)
