"""What finding a start takes. A start is stable and cautious, and comes from spectra alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ctrlopt.core.space import Space
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.metrics.base import Spec
from ctrlopt.tuning.plants.family import Family
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Feedback, Spectrum

from .rules import stabilising_sign

# Values of a controller's free parameters.
Values = dict[str, Any]
# Gives the closed loops of a candidate if all are stable, and otherwise None.
Closer = Callable[[Values], list[FrequencyView] | None]

# A scan of a user's space tries the first number of points, and up to the second for a stable one.
_LEAST_SCANNED = 48
_MOST_SCANNED = 2000


class Aims(NamedTuple):
    """The limits that a start should keep, if it can.

    Attributes:
        integral_time: The most ti, in units of 1 / bandwidth. The default suits a cost on loads.
        bounds: Specs of the goal. Those that have a `bound` over frequency count.
        are_the_goal: Whether the widest bandwidth within them is all that the goal asks for.
        basins: Along a trade-off, the free parameters of all starts for the last limit, if there
            was one. A start that is a search itself keeps near them, and gives one for each basin.
    """

    ms: float
    noise_gain: float
    integral_time: float = 3.0
    bounds: tuple[Spec, ...] = ()
    are_the_goal: bool = True
    basins: tuple[tuple[float, ...], ...] | None = None


class Reach(NamedTuple):
    """The least and the largest size of a parameter that make sense."""

    low: float = 0.0
    high: float = math.inf


class Start(NamedTuple):
    """Values to search from, and what a table calls their source."""

    values: Values
    source: str = "start"


class Tunable(Protocol):
    def fixed_at(self, values: Mapping[str, Any]) -> Feedback: ...


class Curve(NamedTuple):
    """A single loop's frequency response. Both have shape (n,)."""

    omega: np.ndarray
    response: np.ndarray


@dataclass(frozen=True)
class SeenPlant:
    """What one block has to control.

    Attributes:
        paths: The plants from its input to its measurement, which give the time scales.
        curves: What it sees of each, with any inner loop closed.
        is_direct: Whether no inner loop is closed, so that a tuning rule for the paths applies.
        sign: That of its gains.
        close: Tries its values in the whole loop.
    """

    paths: Family
    curves: list[Curve]
    is_direct: bool
    sign: float
    close: Closer

    @classmethod
    def of(cls, family: Family, block: Tunable) -> SeenPlant:
        """A block alone around these plants."""
        spectra = family.spectra
        return cls(
            paths=family,
            curves=[Curve(spectrum.omega, spectrum.response[:, 0, 0]) for spectrum in spectra],
            is_direct=True,
            sign=stabilising_sign(spectra[0]),
            close=partial(closed_loops, spectra, block),
        )


def closed_loops(
    spectra: Sequence[Spectrum], controller: Tunable, values: Values
) -> list[FrequencyView] | None:
    """The loops with these values if all are stable, and otherwise None."""
    fixed = controller.fixed_at(values)
    views = []
    for spectrum in spectra:
        view = FrequencyView(spectrum, fixed)
        if not view.stable:
            return None
        views.append(view)
    return views


def worst_peak(views: list[FrequencyView] | None, function: Sensitivity = Sensitivity.S) -> float:
    """Over all loops. It is infinite if one is unstable."""
    return math.inf if views is None else max(max(view.peaks(function)) for view in views)


def scan_space(free: Mapping[str, Any], close: Closer, aims: Aims) -> Values:
    """Of points spread over a user's ranges, the fastest within the aim on Ms, or the nearest."""
    if not free:
        return {}
    space = Space(free)
    points = np.random.default_rng(0).random((_MOST_SCANNED, space.dimension))
    points[0] = 0.5
    candidates = space.from_unit(points)
    best = space.params(candidates[0])
    best_rank = math.inf, 0.0
    for count, codes in enumerate(candidates):
        if count >= _LEAST_SCANNED and best_rank[0] < math.inf:
            break
        values = space.params(codes)
        try:
            views = close(values)
        except (ArithmeticError, ValueError):  # The user's function may not cover the whole box.
            continue
        if views is None:
            continue
        rank = max(worst_peak(views), aims.ms), -views[0].speeds.slow
        if rank < best_rank:
            best = values
            best_rank = rank
    return best
