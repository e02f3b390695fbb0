"""From a user's transfer function or state-space model to a `System`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .system import System, parallel, routed

MAX_ORDER = 500

Polynomials = list[list[np.ndarray]]  # By output and input, highest power first.


def realise(model: Any, what: str, *, derivative: bool = False, period: float = 0.0) -> System:
    """A python-control system, or a pair (numerator, denominator), as a `System`.

    A single transfer function keeps every pole, so that an unstable cancellation stays visible.

    Args:
        what: The model's name in error messages.
        derivative: Allow one more zero than poles, as an ideal PID has.
        period: The sample time for a model that leaves it open, with dt=True or dt=None.
    """
    if hasattr(model, "frdata") or hasattr(model, "fresp"):
        raise TypeError(
            f"{what} is frequency-response data, which cannot be simulated. "
            "Give a transfer function or a state-space system."
        )
    dt = _time_base(getattr(model, "dt", 0.0), period)
    if all(hasattr(model, name) for name in "ABCD"):
        return _from_state_space(model, dt, what)
    if hasattr(model, "num") and hasattr(model, "den"):
        model = model.num, model.den
    if not (isinstance(model, tuple) and len(model) == 2):
        raise TypeError(
            f"{what} must be a python-control transfer function or state-space system, or a pair "
            f"(numerator, denominator); got {type(model).__name__}."
        )
    nums, dens = (_polynomials(part, what) for part in model)
    return _from_transfer_matrix(nums, dens, dt, what, derivative)


def is_timeless(model: Any) -> bool:
    """Whether it has python-control's dt=None, and so is continuous or discrete as its loop is."""
    return not isinstance(model, System) and getattr(model, "dt", 0.0) is None


def _time_base(given: Any, period: float) -> float | None:
    """python-control's dt as that of a `System`."""
    if given is True:
        return period or None
    return period if given is None else float(given)


def _from_state_space(model: Any, dt: float | None, what: str) -> System:
    A, B, C, D = (np.array(getattr(model, name), dtype=float) for name in "ABCD")
    _check_coefficients([A, B, C, D], len(A), what)
    outputs, inputs = D.shape
    return System(A, B.reshape(len(A), inputs), C.reshape(outputs, len(A)), D, dt).balanced()


def _from_transfer_matrix(
    nums: Polynomials, dens: Polynomials, dt: float | None, what: str, derivative: bool
) -> System:
    outputs = len(nums)
    inputs = len(nums[0])
    if len(dens) != outputs or any(len(row) != inputs for row in nums + dens):
        raise ValueError(f"{what} needs numerators and denominators in tables of the same shape.")
    if outputs == inputs == 1:
        return _companion_form(nums[0][0], dens[0][0], dt, what, derivative)
    entries = []
    for i, j in np.ndindex(outputs, inputs):
        name = f"{what}, entry [{i}, {j}],"
        entry = _companion_form(nums[i][j], dens[i][j], dt, name, derivative)
        entries.append(routed(entry, np.eye(outputs)[:, [i]], np.eye(inputs)[[j]]))
    return parallel(entries).without_copies()


def _polynomials(given: Any, what: str) -> Polynomials:
    try:
        is_table = np.iterable(given) and np.iterable(next(iter(given)))
        table = given if is_table else [[given]]
        return [[np.array(entry, dtype=float, ndmin=1).ravel() for entry in row] for row in table]
    except (TypeError, ValueError, StopIteration):
        raise ValueError(f"{what} needs lists of coefficients; got {given!r}.") from None


def _check_coefficients(arrays: Sequence[np.ndarray], order: int, what: str) -> None:
    if order > MAX_ORDER:
        raise ValueError(f"{what} has order {order}; the limit is {MAX_ORDER}. Reduce the model.")
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"{what} has a coefficient that is NaN or infinite.")


def _without_leading_zeros(polynomial: np.ndarray) -> np.ndarray:
    if not polynomial.any():
        return polynomial[:0]
    return polynomial[np.argmax(polynomial != 0) :]


def _companion_form(
    num: np.ndarray, den: np.ndarray, dt: float | None, what: str, derivative: bool
) -> System:
    """num / den = E s + D + C (sI - A)⁻¹ B, in controllable canonical form."""
    _check_coefficients([num, den], len(den) - 1, what)
    if not den.any():
        raise ValueError(f"{what} has a denominator of zero.")
    num = _without_leading_zeros(num)
    den = _without_leading_zeros(den)
    order = len(den) - 1
    spare_zeros = 1 if derivative and dt == 0 else 0
    if len(num) > len(den) + spare_zeros:
        raise ValueError(
            f"{what} is improper: its numerator has degree {len(num) - 1} and its denominator "
            f"{order}. Add the missing lags."
        )

    # Two steps of long division by the monic denominator give E and D.
    num = np.append(np.zeros(order + 2 - len(num)), num) / den[0]
    den = den / den[0]
    E = num[0]
    num = num[1:] - E * np.append(den[1:], 0.0)
    D = num[0]
    remainder = num[1:] - D * den[1:]

    # In units of a typical pole, so that microseconds and hours are equally well conditioned.
    unit = _typical_pole(den) if dt == 0 else 1.0
    powers = unit ** np.arange(order)
    A = unit * np.eye(order, k=-1)
    A[:1] = -den[1:] / powers
    B = unit * np.eye(order, 1)
    C = remainder / powers / unit
    return System(A, B, C[None], np.array([[D]]), dt, np.array([[E]]) if E else None).balanced()


def _typical_pole(monic: np.ndarray) -> float:
    """The geometric mean of the roots other than 0, as a power of 2 so that scaling is exact."""
    roots = np.flatnonzero(monic)[-1]
    return 2.0 ** round(math.log2(abs(monic[roots])) / roots) if roots else 1.0
