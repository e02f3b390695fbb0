"""The user's reasons to end a run before its budget is spent."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ctrlopt.core.checks import check_call, optional_number
from ctrlopt.core.formatting import format_number

from .status import Status, Stop
from .study import Study
from .tables import VALUE_DIGITS
from .trials import Trial

Callback = Callable[[Study, Trial], Any]


class StopRules:
    """`target`, `max_time` and `callback`, as for `minimize`. The time counts from now."""

    def __init__(
        self,
        target: float | None = None,
        max_time: float | None = None,
        callback: Callback | None = None,
    ) -> None:
        if callback is not None:
            check_call(callback, "callback is called as callback(study, trial)", [None, None])
        self._target = optional_number("target", target)
        self._max_time = optional_number("max_time", max_time, least=0)
        self._callback = callback
        self._start = time.monotonic()

    def before_trial(self, study: Study) -> Stop | None:
        """Why no further trial may start, if there is a reason."""
        if self._target is not None and _reached(study, self._target):
            return Stop.of(Status.TARGET_REACHED, target=format_number(self._target, VALUE_DIGITS))
        if self._max_time is not None and time.monotonic() - self._start >= self._max_time:
            return Stop.of(Status.TIME_LIMIT, seconds=format_number(self._max_time))
        return None

    def after_result(self, study: Study, trial: Trial) -> Stop | None:
        """Call the callback, and say whether it ends the run."""
        if self._callback is not None and self._callback(study, trial):
            return Stop.of(Status.CALLBACK)
        return None


def _reached(study: Study, target: float) -> bool:
    history = study.history()
    if not (history.eligible & (history.costs <= target)).any():
        return False
    if not history.noisy:
        return True
    # A lucky sample is not enough: the model must agree, by one standard error.
    result = study.result()
    return result.success and result.fun + (result.stderr or 0.0) <= target
