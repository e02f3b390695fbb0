"""The limits of a controller's output, and the ways to keep its integral from winding up there."""

from __future__ import annotations

import math
import numbers
from contextlib import suppress
from enum import Enum, auto
from typing import Any

import numpy as np

from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.plants.limits import checked_limits

RateLimit = float | tuple[float | None, float | None] | None


class Windup(Enum):
    """The kinds of anti-windup (Åström and Hägglund, "Advanced PID Control")."""

    UNCHECKED = auto()
    TRACKING = auto()  # Back-calculation.
    CLAMP = auto()  # Conditional integration.
    VELOCITY = auto()

    @property
    def arguments(self) -> dict[str, Any]:
        """Those of a `PID` that ask for it."""
        return _ARGUMENTS[self]


_ARGUMENTS: dict[Windup, dict[str, Any]] = {
    Windup.UNCHECKED: {"anti_windup": False},
    Windup.TRACKING: {},
    Windup.CLAMP: {"anti_windup": "clamp"},
    Windup.VELOCITY: {"velocity": True},
}
_KINDS = {
    True: Windup.TRACKING,
    "back-calculation": Windup.TRACKING,
    "clamp": Windup.CLAMP,
    False: Windup.UNCHECKED,
    None: Windup.UNCHECKED,
}


def checked_windup(anti_windup: Any, *, velocity: Any, has_tt: bool) -> Windup:
    """The kind that a PID's arguments ask for."""
    key = anti_windup.lower().replace("_", "-") if isinstance(anti_windup, str) else anti_windup
    if key not in list(_KINDS):
        raise ValueError(
            f'anti_windup must be True (or "back-calculation"), "clamp" or False; got '
            f"{anti_windup!r}. For the velocity form, give velocity=True."
        )
    if velocity not in (True, False):
        raise ValueError(f"velocity must be True or False; got {velocity!r}.")
    if velocity and (key is not True or has_tt):
        raise ValueError("The velocity form is its own anti-windup. Leave anti_windup and tt out.")
    if key == "clamp" and has_tt:
        raise ValueError('tt belongs to back-calculation. Leave it out with anti_windup="clamp".')
    return Windup.VELOCITY if velocity else _KINDS[key]


def tracking_rate(gains: Gains, tt: float | None) -> float:
    """1 / tt. By default tt is ti, or √(ti td) with a derivative."""
    if tt is not None:
        return 1 / tt
    if not gains.kp:
        raise ValueError("With kp=0 there is no ti to set the anti-windup by. Give tt.")
    return math.sqrt(abs(gains.ki / gains.kd)) if gains.kd else abs(gains.ki / gains.kp)


def checked_rate_limit(given: Any) -> np.ndarray | None:
    """Shape (2, 1), or None if neither direction is limited."""
    if given is None:
        return None
    is_number = isinstance(given, numbers.Real) and not (given is True or math.isnan(given))
    pair = None
    with suppress(ValueError):  # Its message is about limits.
        pair = checked_limits((-given, given) if is_number else given)
    if pair is None or pair.shape != (2, 1) or not pair[0, 0] < 0 < pair[1, 0]:
        raise ValueError(
            "rate_limit must be above 0, in the output's units per unit of time, or a pair with "
            f"the fastest fall and rise, as in (-5, 2); got {given!r}."
        )
    return pair if np.isfinite(pair).any() else None


def as_argument(pairs: np.ndarray) -> Any:
    """As a user writes them: one pair or a list of pairs, with None for an open side."""
    written = [
        tuple(side if math.isfinite(side) else None for side in pair) for pair in pairs.T.tolist()
    ]
    return written[0] if len(written) == 1 else written
