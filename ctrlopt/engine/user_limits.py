"""The option `subject_to`: limits that are known without an evaluation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctrlopt.core.known_limits import KnownLimits
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.space import Space
from ctrlopt.methods.allowed import first_allowed

from .free_functions import Function, check_that_it_works, free_arguments
from .objective import NotANumber, Objective


class UserLimits:
    """The option `subject_to`, checked. A limit that raises or gives NaN counts as broken.

    Args:
        starts: The codes (starts, parameters) of the starting points, which must keep the limits.

    Attributes:
        in_cube: The limits as methods see them.
    """

    def __init__(
        self, functions: list[Function], space: Space, starts: np.ndarray, *, as_array: bool
    ) -> None:
        self._space = space
        self._functions = [
            Objective.checked(function, space, role=f"subject_to[{i}]", as_array=as_array)
            for i, function in enumerate(functions)
        ]
        self._checked_codes = np.empty((0, len(space.names)))
        self._held = np.empty(0, dtype=bool)
        if len(starts):
            self.check_starts(starts)
            example = space.to_unit(starts)[0]
        else:
            check_that_it_works(self._named_values, space, "subject_to")
            example = first_allowed(self._at_point, space)
        self.in_cube = KnownLimits(self._at_point, example)

    def check_starts(self, starts: np.ndarray) -> None:
        for index, codes in enumerate(starts):
            self.check(codes, f"x0[{index}]" if len(starts) > 1 else "x0")

    def check(self, codes: np.ndarray, what: str) -> None:
        """Refuse a point that breaks a limit."""
        try:
            values = self._named_values(codes)
        except NotANumber:
            raise
        except Exception as error:
            raise ValueError(f"{what} breaks subject_to, which fails there: {error!r}.") from error
        for name, value in values.items():
            if value > 0:
                raise ValueError(f"{what} breaks {name}, which is {value:g} there and not <= 0.")

    def hold_at(self, codes: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Shape (n,), for a study's trials. False unless `inside`. Only new rows are computed."""
        count = min(len(codes), len(self._checked_codes))
        is_known = np.zeros(len(codes), dtype=bool)
        is_known[:count] = (codes[:count] == self._checked_codes[:count]).all(axis=1)
        held = np.zeros(len(codes), dtype=bool)
        held[:count] = self._held[:count] & is_known[:count]
        for row in np.flatnonzero(inside & ~is_known):
            values = self._values(codes[row])
            held[row] = values is not None and (values <= 0).all()
        self._checked_codes = codes.copy()
        self._held = held
        return held & inside

    def _at_point(self, point: np.ndarray) -> np.ndarray | None:
        return self._values(self._space.from_unit(point[None])[0])

    def _values(self, codes: np.ndarray) -> np.ndarray | None:
        try:
            return np.array(list(self._named_values(codes).values()))
        except Exception:  # Such as a division by a parameter that is 0.
            return None

    def _named_values(self, codes: np.ndarray) -> dict[str, float]:
        arguments = free_arguments(self._space, codes)
        with np.errstate(all="ignore"):
            answers = {function.role: function.answer(arguments) for function in self._functions}
        for role, answer in answers.items():
            if answer is None or isinstance(answer, Outcome):
                raise NotANumber(f"{role} must return a number, or several; got {answer!r}.")
        try:
            outcome = Outcome(0.0, constraints=answers)
        except TypeError as error:
            raise NotANumber(str(error)) from None
        if fault := outcome.fault:
            raise ArithmeticError(fault)
        return dict(outcome.named_constraints)


def listed_limits(subject_to: Any) -> list[Function]:
    """One function stands for a list of it."""
    limits = list(subject_to) if isinstance(subject_to, list | tuple) else [subject_to]
    for limit in limits:
        if not callable(limit):
            raise TypeError(
                "subject_to takes functions that are called like the objective and hold when <= 0, "
                f"as in [lambda x: x[0] + x[1] - 1]; got {limit!r}."
            )
    return limits
