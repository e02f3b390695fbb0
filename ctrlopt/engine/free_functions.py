"""What a cheap model and known limits share: both are called like the objective, for free."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ctrlopt.core.space import Space

from .objective import Arguments, NotANumber

Function = Callable[..., Any]

# A function that fails at this many random points is taken to fail everywhere.
_TEST_POINTS = 200


def check_that_it_works(function: Callable[[np.ndarray], Any], space: Space, role: str) -> None:
    """The function takes codes, and raises where it fails."""
    points = np.random.default_rng(0).random((_TEST_POINTS, space.dimension))
    for codes in space.from_unit(points):
        try:
            function(codes)
        except NotANumber:
            raise
        except Exception as error:
            last_error = error
        else:
            return
    raise ValueError(
        f"{role} failed at all of {_TEST_POINTS} random points, at the last with {last_error!r}. "
        "Mend it, or narrow the space to where it works."
    ) from last_error


def free_arguments(space: Space, codes: np.ndarray) -> Arguments:
    """A stochastic `Problem` gets the same seed at every point, which keeps it smooth."""
    return space.x(codes), space.params(codes), 0
