"""The order, number and names of a network's weights."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ctrlopt.core.checks import whole_number
from sring.building import Building
from sring.checks import finite_numbers

_MAX_HIDDEN = 1000


def checked_hidden(hidden: int, *, least: int = 0) -> int:
    """A user's number of hidden units."""
    return whole_number("hidden", hidden, least=least, most=_MAX_HIDDEN)


class WeightLayout(NamedTuple):
    """What each of a network's weights stands for.

    The inputs are a car bit for each site, from the car's own onwards, and then a customer bit for
    each. With `own_site`, one more input for each site follows, which is 1 where the car stands.

    A perceptron has a weight for each input. An MLP has those of each hidden unit in turn, then an
    output weight for each unit, then the output's bias.

    Attributes:
        hidden: The number of hidden units, which is 0 for a perceptron.
    """

    sites: int
    hidden: int = 0
    own_site: bool = False

    @classmethod
    def of_size(cls, size: int, sites: int, hidden: int) -> WeightLayout:
        """The layout that has this many weights, or an error if there is none."""
        plain = cls(sites, hidden)
        if size == plain.size:
            return plain
        with_site = cls(sites, hidden, own_site=True)
        if size == with_site.size:
            return with_site
        kind = f"An MLP of {hidden} hidden units" if hidden else "A perceptron"
        raise ValueError(
            f"{kind} on {sites} sites needs {plain.size} weights "
            f"({with_site.size} if it sees its own site); got {size}."
        )

    @classmethod
    def of_names(cls, names: Collection[str], sites: int) -> WeightLayout:
        """The layout that has these names, in any order, or an error if there is none."""
        own_site = any("at_site_" in str(name) for name in names)
        layout = cls(sites, cls.hidden_units_in(names), own_site)
        expected = set(layout.names)
        mismatches = expected ^ set(names)
        if mismatches:
            name = min(mismatches, key=str)
            fault = "missing" if name in expected else "unknown"
            raise ValueError(
                f"These weights do not fit a ring of {sites} sites: {name!r} is {fault}. "
                "Only a policy that was tuned with a window fits other buildings."
            )
        return layout

    @staticmethod
    def hidden_units_in(names: Collection[str]) -> int:
        return checked_hidden(sum(str(name).endswith("_output") for name in names))

    @property
    def inputs(self) -> int:
        """The number of inputs."""
        return 3 * self.sites if self.own_site else 2 * self.sites

    @property
    def size(self) -> int:
        """The number of weights."""
        if not self.hidden:
            return self.inputs
        return self.hidden * self.inputs + self.hidden + 1

    @property
    def names(self) -> list[str]:
        """The name of each weight, which says what it senses."""
        inputs = self._input_names()
        if not self.hidden:
            return inputs
        units = [f"unit{number}" for number in range(1, self.hidden + 1)]
        names = []
        for unit in units:
            names += [f"{unit}_{name}" for name in inputs]
        names += [f"{unit}_output" for unit in units]
        return [*names, "output_bias"]

    def within(self, reach: int) -> np.ndarray:
        """A mask of all weights but those that sense a site more than `reach` from the car."""
        ahead = np.arange(self.sites)
        is_near = np.minimum(ahead, self.sites - ahead) <= reach
        unit = np.concatenate([is_near, is_near, np.ones(self.inputs - 2 * self.sites, bool)])
        if not self.hidden:
            return unit
        return np.concatenate([np.tile(unit, self.hidden), np.ones(self.hidden + 1, bool)])

    def taken_from(self, other: WeightLayout, weights: np.ndarray) -> np.ndarray:
        """Weights in this layout: those of the same name in `other`, and 0 for the rest."""
        return np.append(weights, 0)[_places_in(other, self)]

    def _input_names(self) -> list[str]:
        places = [self._place_name(ahead) for ahead in range(self.sites)]
        names = [f"car_{place}" for place in places]
        names += [f"call_{place}" for place in places]
        if self.own_site:
            names += [f"at_site_{site}" for site in range(self.sites)]
        return names

    def _place_name(self, ahead: int) -> str:
        """The site this far ahead of the car, named by the shorter way round."""
        if ahead == 0:
            return "here"
        behind = self.sites - ahead
        return f"{ahead}_ahead" if ahead <= behind else f"{behind}_behind"


@lru_cache(maxsize=16)
def _places_in(source: WeightLayout, target: WeightLayout) -> np.ndarray:
    """For each weight of `target`, the index of its namesake in `source`, or else -1."""
    places = {name: index for index, name in enumerate(source.names)}
    return np.array([places.get(name, -1) for name in target.names])


def perceptron_weights(values: Any, building: Building) -> np.ndarray:
    """A user's weights of one perceptron, shape (size,), or of n perceptrons, shape (n, size)."""
    sites = building.sites
    is_pandas_with_names = hasattr(values, "keys") and "car_here" in values
    if is_pandas_with_names:
        values = values[WeightLayout.of_names(list(values.keys()), sites).names]
    weights = finite_numbers("weights", values)

    size = WeightLayout(sites).size
    allowed = [size]
    # Where all sites are alike, further weights are more likely a mistake than meant for the site.
    if building.sites_differ:
        allowed.append(WeightLayout(sites, own_site=True).size)
    if weights.ndim not in (1, 2) or weights.shape[-1] not in allowed:
        sizes = " or ".join(map(str, allowed))
        raise ValueError(
            f"A ring of {sites} sites needs {sizes} weights, of shape ({size},) or (n, {size}); "
            f"got shape {weights.shape}. For the result of a problem with other weights, pass "
            "problem.policy(result.x)."
        )
    return weights
