"""What one evaluation of an objective gives."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAX_SAMPLES = 1_000_000
MAX_CONSTRAINTS = 1_000
MAX_METRICS = 1_000
# An error shows this much of a bad value, which may be a long array.
_SHOWN_CHARACTERS = 80
_COST = "The cost"


@dataclass(frozen=True, eq=False)
class Outcome:
    """An objective's answer, when it has more to tell than one number.

    Args:
        cost: The number to minimise. Without it, the cost is `sum(abs(residuals) ** power)`.
        residuals: The error signal, of the same length at every evaluation.
        power: 2 for a sum of squares, 1 for a sum of absolute values.
        constraints: A sequence or mapping of values that are met when `<= 0`. An array among
            them counts as one constraint for each entry.
        metrics: Further figures by name, which are recorded and do not steer the search.
        stderr: The standard error of the cost, if it is known, as for a mean over episodes.
    """

    cost: float | None = None
    residuals: ArrayLike | None = None
    power: float = 2
    constraints: ArrayLike | Mapping[str, float] | None = None
    metrics: Mapping[str, float] | None = None
    stderr: float | None = None

    def __post_init__(self) -> None:
        if self.cost is None and self.residuals is None:
            raise ValueError("An Outcome needs a cost, or residuals to compute it from.")
        if not 1 <= _as_float(self.power, "power") < math.inf:
            raise ValueError(f"power must be at least 1 (1 or 2, as a rule); got {self.power}.")
        if self.cost is not None:
            object.__setattr__(self, "cost", _as_float(self.cost, _COST))
        if self.residuals is not None:
            object.__setattr__(self, "residuals", _as_signal(self.residuals))
        if self.constraints is not None:
            object.__setattr__(self, "constraints", _by_name(self.constraints))
        if self.metrics is not None:
            object.__setattr__(self, "metrics", _as_metrics(self.metrics))
        if self.stderr is not None:
            object.__setattr__(self, "stderr", _as_stderr(self.stderr))

    @classmethod
    def of(cls, answer: float | Outcome) -> Outcome:
        """Whatever an objective may return, as an `Outcome`."""
        return answer if isinstance(answer, Outcome) else cls(_as_float(answer, _COST))

    @property
    def signal(self) -> np.ndarray | None:
        """The residuals as a flat array."""
        return None if self.residuals is None else np.asarray(self.residuals)

    @property
    def named_constraints(self) -> Mapping[str, float]:
        """The constraints by name. Those of a sequence are named c0, c1, ..."""
        return self.constraints if isinstance(self.constraints, Mapping) else {}

    @property
    def total(self) -> float:
        """The cost, whether given or computed."""
        if self.cost is not None:
            return self.cost
        with np.errstate(over="ignore"):
            return float(np.sum(np.abs(np.asarray(self.residuals)) ** self.power))

    @property
    def fault(self) -> str:
        """Why this counts as a failed trial, or "" if it does not."""
        cost = self.total
        if not math.isfinite(cost):
            return f"the cost is {cost}"
        if self.signal is not None and not np.isfinite(self.signal).all():
            return "the residuals are not finite"
        for name, value in self.named_constraints.items():
            if not math.isfinite(value):
                return f"constraint {name} is {value}"
        return ""


def _as_float(value: Any, what: str) -> float:
    """One number in any wrapping, such as a 1×1 array. NaN and infinity pass, as failures."""
    if isinstance(value, float):
        return float(value)
    if np.ma.is_masked(value) and np.size(value) == 1:  # The number under a mask is arbitrary.
        return math.nan
    if isinstance(value, tuple):  # Several values were returned, perhaps of different shapes.
        size = len(value)
    else:
        array = np.asarray(value)
        size = array.size
        if size == 1 and not isinstance(value, str | bytes) and not np.iscomplexobj(array):
            with suppress(TypeError, ValueError):
                return float(array.item())
    message = f"{what} must be one real number; got {repr(value)[:_SHOWN_CHARACTERS]}."
    if value is None:
        message += " Does the objective lack a return statement?"
    elif size > 1:
        message += " For an error signal, return Outcome(residuals=...)."
    if what == _COST and isinstance(value, tuple | Mapping):
        message += " For several objectives, use pareto."
    raise TypeError(message)


def _as_signal(residuals: ArrayLike) -> np.ndarray:
    """The residuals as a flat array, with NaN for a masked sample."""
    if np.iscomplexobj(residuals):
        raise TypeError("residuals must be real. Pass their real and imaginary parts, or abs().")
    # A copy, since simulators often write each response into the same buffer.
    signal = np.array(residuals, dtype=float).ravel()
    if np.ma.is_masked(residuals):
        signal[np.ma.getmaskarray(np.ma.asarray(residuals)).ravel()] = np.nan
    if not 0 < signal.size <= MAX_SAMPLES:
        raise ValueError(f"residuals must have 1 to {MAX_SAMPLES:,} samples; got {signal.size:,}.")
    return signal


def _by_name(constraints: Any) -> dict[str, float]:
    """A sequence or mapping of constraints, as one checked number for each name."""
    if hasattr(constraints, "items"):
        constraints = dict(_named_entries(constraints))
    else:
        constraints = {f"c{i}": value for i, value in enumerate(_flattened(constraints))}
    if len(constraints) > MAX_CONSTRAINTS:
        raise ValueError(
            f"At most {MAX_CONSTRAINTS:,} constraints are modelled; got {len(constraints):,}. "
            "Give the largest of each group."
        )
    for name, value in constraints.items():
        # True would count as a violation, the opposite of what a comparison means.
        if isinstance(value, bool | np.bool_):
            raise TypeError(
                f"Constraint {name} is {value}, not a number. For a <= b, give a - b, "
                "so that the search can tell how far off it is."
            )
    return {name: _as_float(value, f"Constraint {name}") for name, value in constraints.items()}


def _as_metrics(metrics: Any) -> dict[str, float]:
    """One number for each name. NaN and infinity are figures like any other here."""
    if not hasattr(metrics, "items"):
        shown = repr(metrics)[:_SHOWN_CHARACTERS]
        raise TypeError(f"metrics must be a dict, such as {{'overshoot': 3.1}}; got {shown}.")
    named = dict(_named_entries(metrics))
    if len(named) > MAX_METRICS:
        raise ValueError(f"At most {MAX_METRICS:,} metrics are kept; got {len(named):,}.")
    return {
        name: math.nan if value is None else _as_float(value, f"Metric {name}")
        for name, value in named.items()
    }


def _as_stderr(value: Any) -> float | None:
    """None if it is not finite, as that of a mean of one episode is not."""
    stderr = _as_float(value, "stderr")
    if stderr < 0:
        raise ValueError(f"stderr is a standard deviation, so it cannot be negative; got {stderr}.")
    return stderr if math.isfinite(stderr) else None


def _named_entries(named: Any) -> Iterator[tuple[str, Any]]:
    """An array under one name gives name[0], name[1], ..."""
    for name, given in named.items():
        values = _flattened(given)
        if len(values) == 1:
            yield str(name), values[0]
        else:
            for index, value in enumerate(values):
                yield f"{name}[{index}]", value


def _flattened(values: Any) -> list[Any]:
    """The entries of nested sequences. `np.ravel` would turn a True among numbers into 1."""
    if isinstance(values, float):  # The usual case, for which `np.iterable` is slow.
        return [values]
    if isinstance(values, np.ndarray):
        return list(values.flat)
    if isinstance(values, str | bytes) or not np.iterable(values):
        return [values]
    return [value for item in values for value in _flattened(item)]
