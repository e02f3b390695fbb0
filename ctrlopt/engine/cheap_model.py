"""The option `model`: a cheap model of the objective."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ctrlopt.core.outcome import Outcome
from ctrlopt.core.problem import Problem
from ctrlopt.core.space import Space
from ctrlopt.methods.base import Method

from .free_functions import Function, check_that_it_works, free_arguments
from .objective import Objective


@dataclass(frozen=True)
class CheapModel:
    """Takes a point (d,) of the cube, and gives the model's outcome, or None where it fails."""

    objective: Objective
    space: Space

    @classmethod
    def checked(cls, model: Function, space: Space, *, as_array: bool) -> CheapModel:
        """The option `model`, once it has been seen to work somewhere."""
        if isinstance(model, Problem) and len(model.space.names) != len(space.names):
            raise ValueError(f"The model has {model.space.names}, and the space {space.names}.")
        cheap = cls(Objective.checked(model, space, role="The model", as_array=as_array), space)
        check_that_it_works(cheap._outcome, space, "The model")
        return cheap

    def __call__(self, point: np.ndarray) -> Outcome | None:
        try:
            return self._outcome(self.space.from_unit(point[None])[0])
        except Exception:  # A model may fail in places, as an objective may.
            return None

    def _outcome(self, codes: np.ndarray) -> Outcome:
        with np.errstate(all="ignore"):
            outcome = self.objective(free_arguments(self.space, codes))
        if fault := outcome.fault:
            raise ArithmeticError(fault)
        return outcome


def check_can_be_guided(method: Method | None) -> None:
    if method is not None and method.cautious:
        raise ValueError(
            f"{method.name} takes no model: it keeps near its earlier trials, and a model's "
            "optimum may be far away. Choose another method, or give that optimum as x0."
        )
