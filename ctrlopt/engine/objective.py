"""A user's objective: how it is called, and when its errors are hopeless."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctrlopt.core.checks import check_call
from ctrlopt.core.outcome import Outcome
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space

# These point to a mistake in the objective's code, not to a bad region of the space.
_CODING_ERRORS = (AttributeError, ImportError, LookupError, NameError, SyntaxError, TypeError)
# A run in which every evaluation has raised gives up after this many, if all are coding errors.
_MAX_CODING_ERRORS = 3
# Other errors get more attempts, since the first trials may all lie where a simulation diverges.
_MAX_ERRORS = 20

# A trial's x and params, and its random numbers or their seed if the objective takes any.
Arguments = tuple[np.ndarray, dict[str, Any], "np.random.Generator | int | None"]


class NotANumber(TypeError):
    """The objective returned something that is neither a number nor an `Outcome`."""


@dataclass(frozen=True)
class Objective:
    """Calls a user's function in the way that its space implies, and gives an `Outcome`.

    Attributes:
        keywords: Whether the function takes keyword arguments, and not one array.
        role: What an error calls the function.
    """

    function: Callable[..., Any] | Problem
    keywords: bool
    role: str = "The objective"

    @classmethod
    def checked(
        cls,
        function: Callable[..., Any],
        space: Space,
        *,
        role: str = "The objective",
        as_array: bool = False,
    ) -> Objective:
        """Refuses a function whose signature does not suit the space.

        Args:
            as_array: It goes with a `Problem`, and so takes one array even if the space has names.
        """
        if not callable(function):
            raise TypeError(f"{role} must be a function or a Problem; got {function!r}.")
        if as_array:
            check_call(function, f"{role} goes with a Problem, so it is called as f(x)", [None])
        elif not isinstance(function, Problem):
            _check_signature(function, space, role)
        return cls(function, space.keywords and not as_array, role)

    def answer(self, arguments: Arguments) -> Any:
        """Whatever the function returns."""
        x, params, rng = arguments
        # The function gets a copy of x, since it may change it in place.
        if isinstance(self.function, Problem):
            return self.function(x.copy(), None if rng is None else np.random.default_rng(rng))
        return self.function(**params) if self.keywords else self.function(x.copy())

    def __call__(self, arguments: Arguments) -> Outcome:
        answer = self.answer(arguments)
        try:
            return Outcome.of(answer)
        except (TypeError, ValueError) as error:
            raise NotANumber(f"{self.role} must return a number or an Outcome. {error}") from None


def _check_signature(function: Callable[..., Any], space: Space, role: str) -> None:
    rule = (
        "A dict as the space gives keyword arguments, and a list gives one array. "
        f"{role} cannot be called as"
    )
    if space.keywords:
        keywords = ", ".join(f"{name}=..." for name in space.keyword_names)
        check_call(function, f"{rule} f({keywords})", [], space.keyword_names)
    else:
        check_call(function, f"{rule} f(x)", [None])


class Errors:
    """Watches a run for an objective that raises at every point, as with a typo.

    Args:
        proven: The objective has worked in an earlier run, so a few errors may well be chance.

    Attributes:
        raised: The errors by trial number, for as long as no evaluation of this run has returned.
    """

    def __init__(self, *, proven: bool) -> None:
        self.raised: dict[int, Exception] = {}
        self._worked_before = proven
        self._worked_in_this_run = False

    def add(self, number: int, error: Exception | None) -> None:
        """Record an evaluation. `error` is None if it returned."""
        if error is None:
            self._worked_in_this_run = True
            self.raised.clear()
        elif not self._worked_in_this_run:
            self.raised[number] = error

    def hopeless(self, *, last: bool = False) -> bool:
        """Whether all evaluations of this run have raised, and enough of them to give up.

        Args:
            last: No further evaluation will follow.
        """
        errors = self.raised.values()
        if not errors:
            return False
        if not self._worked_before:
            returns_no_number = any(isinstance(error, NotANumber) for error in errors)
            if last or returns_no_number:
                return True
        if all(isinstance(error, _CODING_ERRORS) for error in errors):
            return len(errors) >= _MAX_CODING_ERRORS
        return len(errors) >= _MAX_ERRORS
