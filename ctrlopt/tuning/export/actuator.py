"""The statements that limit a sampled controller's output."""

from __future__ import annotations

import math
from typing import NamedTuple

from .routine import OUTPUT, Routine, Statement

# The output before its limits.
WANTED = "wanted"


class OutputRange(NamedTuple):
    """How low and high an output may be, and how far it may fall (below 0) and rise in a sample."""

    low: float = -math.inf
    high: float = math.inf
    fall: float = -math.inf
    rise: float = math.inf

    @property
    def is_limited(self) -> bool:
        return any(map(math.isfinite, self))

    def begin(self, routine: Routine, suffix: str = "") -> None:
        """Declare the output, and start it within its limits."""
        output = OUTPUT + suffix
        routine.states[output] = "the last output"
        if (limited := self._levelled(routine, output, suffix)) != output:
            routine.start.append(Statement(output, limited))

    def apply(self, routine: Routine, suffix: str = "") -> None:
        """Find the output from the wanted one."""
        output = OUTPUT + suffix
        value = wanted = WANTED + suffix
        if self.fall > -math.inf:
            fall = routine.constant(f"MAX_FALL{suffix}", -self.fall, "of the output, in a sample")
            value = f"max({value}, {output} - {fall})"
        if self.rise < math.inf:
            rise = routine.constant(f"MAX_RISE{suffix}", self.rise, "of the output, in a sample")
            value = f"min({value}, {output} + {rise})"
        if value != wanted:
            routine.outputs.append(Statement(output, value, "Rate limit"))
            value = output
        if (limited := self._levelled(routine, value, suffix)) != output:
            routine.outputs.append(Statement(output, limited, "" if limited == value else "Limits"))

    def _levelled(self, routine: Routine, value: str, suffix: str) -> str:
        if self.low > -math.inf:
            low = routine.constant(f"OUTPUT_MIN{suffix}", self.low, "lower limit")
            value = f"max({value}, {low})"
        if self.high < math.inf:
            high = routine.constant(f"OUTPUT_MAX{suffix}", self.high, "upper limit")
            value = f"min({value}, {high})"
        return value
