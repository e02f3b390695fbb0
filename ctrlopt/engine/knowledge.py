"""What a user knows of a study without an evaluation: a cheap model, and limits."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ctrlopt.core.history import History
from ctrlopt.core.space import Space
from ctrlopt.methods.base import Method

from .cheap_model import CheapModel, check_can_be_guided
from .events import AbandonEvent
from .ledger import Ledger
from .options import GivenOptions, StudyOptions, start_rows
from .store.resume import check_has_no_limits
from .trials import Trials
from .user_limits import UserLimits, listed_limits


class Knowledge:
    """The options `model` and `subject_to`, checked. They are functions, which no store holds.

    Args:
        as_array: They go with a `Problem`, and so take one array even if the space has names.

    Attributes:
        limit_count: None if `subject_to` was left open.
    """

    def __init__(
        self, model: Any, subject_to: Any, space: Space, given: GivenOptions, *, as_array: bool
    ) -> None:
        self._model = None
        if model is not None:
            check_can_be_guided(given.method)
            self._model = CheapModel.checked(model, space, as_array=as_array)
        limits = [] if subject_to is None else listed_limits(subject_to)
        self.limit_count = None if subject_to is None else len(limits)
        starts = start_rows(given.x0, space)
        self._limits = UserLimits(limits, space, starts, as_array=as_array) if limits else None

    def check_stored(self, options: StudyOptions, ledger: Ledger) -> None:
        """The method and the starting point may have come from a file."""
        if self._model is not None:
            check_can_be_guided(options.method)
        if self._limits is not None and not ledger.count:
            self._limits.check_starts(start_rows(options.x0, ledger.space))

    def prepare_ask(self, ledger: Ledger, run: str | None, codes: np.ndarray | None) -> None:
        """See that no trial will break a limit. `codes` are those that the user asks for."""
        if self.limit_count is None and ledger.log.durable:
            with ledger.transaction():
                check_has_no_limits(ledger.log)
        if self._limits is None:
            return
        if codes is not None:
            self._limits.check(codes, "params")
        with ledger.transaction(write=True):  # An earlier run may have had other limits.
            broken = [number for number in ledger.orphans(run) if not self._inside(ledger)[number]]
            if broken:
                ledger.write(*(AbandonEvent(trial=number) for number in broken))

    def guided(self, method: Method, *, has_start: bool) -> Method:
        """The method, with the model as its guide if there is one."""
        if self._model is None:
            return method
        from ctrlopt.methods.guided import Guided  # It loads SciPy's optimisers.

        return Guided(method, self._model, has_start)

    # These are called inside a transaction.

    def history(self, ledger: Ledger, history: History) -> History:
        if self._limits is None:
            return history
        inside = self._inside(ledger)[history.numbers]
        return replace(history, inside=inside, limits=self._limits.in_cube)

    def trials(self, ledger: Ledger) -> Trials:
        trials = ledger.trials()
        return trials if self._limits is None else replace(trials, inside=self._inside(ledger))

    def _inside(self, ledger: Ledger) -> np.ndarray:
        """A trial that breaks a known limit counts as outside the space, and is never the best."""
        assert self._limits is not None
        return self._limits.hold_at(ledger.columns.codes, ledger.columns.inside)
