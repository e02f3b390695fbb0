"""A controller's routine, ready to run: the very Python that `Design.code` prints."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from ctrlopt.tuning.export.python_code import ExactCode

from .kernels import Tape
from .tape import greatest, least, taped


class SteppedLaw:
    """One single-loop routine.

    Attributes:
        code: Equal for two controllers only if they act alike.
    """

    def __init__(self, code: ExactCode) -> None:
        self.code = code
        self._once, self.each_sample = code.compiled()

    def started(self, y0: float, u0: float) -> dict[str, Any]:
        """Its variables at rest, with u first."""
        variables: dict[str, Any] = {"u": u0, "y0": y0, "u0": u0, "load0": 0.0}
        exec(self._once, {}, variables)
        return variables

    def started_tape(self, y0: float, u0: float) -> Tape | None:
        """The same as `kernels.run_samples` takes it, if that can run it."""
        if self._tape is None:
            return None
        registers = self._tape.registers.copy()
        registers[: len(self._tape.results)] = list(self.started(y0, u0).values())
        return self._tape._replace(registers=registers)

    @cached_property
    def _tape(self) -> Tape | None:
        names = list(self.started(0.0, 0.0))
        arguments = [*names, "y", "r", "load"]

        def sample(values: Sequence[Any]) -> list[Any]:
            variables = dict(zip(arguments, values, strict=True))
            exec(self.each_sample, {"min": least, "max": greatest}, variables)
            return [variables[name] for name in names]

        return taped(sample, len(arguments))


# A candidate is closed around each plant of a family in turn.
@lru_cache(maxsize=4)
def law_of(controller: Any) -> SteppedLaw:
    return SteppedLaw(ExactCode.of(controller.routine()))
