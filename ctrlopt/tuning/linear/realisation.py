"""From a user's transfer function or state-space model to a `System`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .polynomials import cleaned, split_at_one
from .reduction import without_copies, without_instant_modes
from .system import System, parallel, routed

MAX_ORDER = 500

Polynomials = list[list[np.ndarray]]  # By output and input, highest power first.


def realise(
    model: Any, what: str, *, derivative: bool = False, period: float = 0.0, unit: float = 1.0
) -> System:
    """A python-control system, or a pair (numerator, denominator), as a `System`.

    A transfer function says only what gets from input to output, so its common factors cancel. A
    state-space model keeps its hidden modes.

    Args:
        what: The model's name in error messages.
        derivative: Allow one more zero than poles, as an ideal PID has.
        period: The sample time for a model that leaves it open, with dt=True or dt=None.
        unit: A frequency that is known to matter, such as that of a dead time.
    """
    if hasattr(model, "frdata") or hasattr(model, "fresp"):
        raise TypeError(
            f"{what} is frequency-response data, where a transfer function or a state-space "
            "system is needed. Tune on such a plant as it is, or as MeasuredPlant(data, delay=...)."
        )
    dt = _time_base(getattr(model, "dt", 0.0), period)
    if isinstance(model, np.ndarray) and model.ndim == 2:  # A matrix of gains, as `lqr` gives.
        _check_coefficients([model], 0, what)
        outputs, inputs = model.shape
        return System(np.eye(0), np.eye(0, inputs), np.eye(outputs, 0), model.astype(float), period)
    if all(hasattr(model, name) for name in "ABCD"):
        return without_instant_modes(_from_state_space(model, dt, what), unit)
    if hasattr(model, "num") and hasattr(model, "den"):
        model = model.num, model.den
    if not (isinstance(model, tuple) and len(model) == 2):
        raise TypeError(
            f"{what} must be a python-control transfer function or state-space system, or a pair "
            f"(numerator, denominator); got {type(model).__name__}."
        )
    nums, dens = (_polynomials(part, what) for part in model)
    return _from_transfer_matrix(nums, dens, dt, what, derivative, unit)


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
    nums: Polynomials, dens: Polynomials, dt: float | None, what: str, derivative: bool, unit: float
) -> System:
    def entry_of(i: int, j: int, name: str) -> System:
        _check_coefficients([nums[i][j], dens[i][j]], len(dens[i][j]) - 1, name)
        if not dens[i][j].any():
            raise ValueError(f"{name} has a denominator of zero.")
        num, den = cleaned(nums[i][j], dens[i][j], discrete=dt != 0, unit=unit)
        _check_proper(num, den, name, spare_zeros=int(derivative and dt == 0))
        return _companion_form(num, den, dt) if dt == 0 else _with_exact_integrators(num, den, dt)

    outputs = len(nums)
    inputs = len(nums[0])
    if len(dens) != outputs or any(len(row) != inputs for row in nums + dens):
        raise ValueError(f"{what} needs numerators and denominators in tables of the same shape.")
    if outputs == inputs == 1:
        return entry_of(0, 0, what)
    entries = []
    for i, j in np.ndindex(outputs, inputs):
        entry = entry_of(i, j, f"{what}, entry [{i}, {j}],")
        entries.append(routed(entry, np.eye(outputs)[:, [i]], np.eye(inputs)[[j]]))
    return without_copies(parallel(entries))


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


def _check_proper(num: np.ndarray, den: np.ndarray, what: str, spare_zeros: int) -> None:
    if len(num) > len(den) + spare_zeros:
        raise ValueError(
            f"{what} is improper: its numerator has degree {len(num) - 1} and its denominator "
            f"{len(den) - 1}. Add the missing lags."
        )


def _with_exact_integrators(num: np.ndarray, den: np.ndarray, dt: float | None) -> System:
    """A discrete num / den. In a companion form, rounding would scatter its poles at z = 1."""
    residues, rest = split_at_one(num, den)
    k = len(residues)
    if not k:
        return _companion_form(num, den, dt)
    chain = np.eye(k) + np.eye(k, k=-1)
    integrators = System(chain, np.eye(k, 1), np.array([residues[::-1]]), np.zeros((1, 1)), dt)
    return parallel([integrators, _companion_form(*rest, dt)])


def _companion_form(num: np.ndarray, den: np.ndarray, dt: float | None) -> System:
    """num / den = E s + D + C (sI - A)⁻¹ B, in controllable canonical form."""
    order = len(den) - 1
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
