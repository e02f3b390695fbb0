"""Which modes and outputs of a system count, and the system without the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import linalg

from .polynomials import LEAST_REACH, NEGLIGIBLE
from .system import System, parallel

# A new direction of a Krylov space that is weaker than this is rounding noise.
_RANK_TOLERANCE = 1e-7
# So is a column of B below this share of the largest.
_NEGLIGIBLE_COLUMN = 1e-13


def without_instant_modes(system: System, unit: float) -> System:
    """Stable modes that are negligibly fast, as `polynomials` judges that, act at once.

    This is a singular perturbation: dx/dt = 0 for the states whose own rates are that fast.
    """
    rates = -system.A.diagonal()
    if system.is_discrete or rates.max(initial=0.0) * NEGLIGIBLE < LEAST_REACH * unit:
        return system
    fast = rates * NEGLIGIBLE >= LEAST_REACH * unit
    slow = ~fast
    fast_block = system.A[np.ix_(fast, fast)]
    slowest_fast = -np.linalg.eigvals(fast_block).real.max()
    if not slow.any() or slowest_fast <= 0:
        return system
    from_slow = -np.linalg.solve(fast_block, system.A[np.ix_(fast, slow)])
    from_input = -np.linalg.solve(fast_block, system.B[fast])
    to_slow = system.A[np.ix_(slow, fast)]
    reduced = System(
        system.A[np.ix_(slow, slow)] + to_slow @ from_slow,
        system.B[slow] + to_slow @ from_input,
        system.C[:, slow] + system.C[:, fast] @ from_slow,
        system.D + system.C[:, fast] @ from_input,
    )
    return reduced if np.abs(reduced.poles).max() < NEGLIGIBLE * slowest_fast else system


def split(system: System) -> tuple[System, System]:
    """The unstable part, and the stable part with the feedthrough. Their sum is the system."""
    T, Z, n = linalg.schur(system.A, sort=lambda re, im: system.is_unstable(complex(re, im)))
    B = Z.T @ system.B
    C = system.C @ Z
    if 0 < n < system.order:
        # The X with T11 X - X T22 = -T12 changes the coordinates so that T12 vanishes.
        X = linalg.solve_sylvester(T[:n, :n], -T[n:, n:], -T[:n, n:])
        B[:n] -= X @ B[n:]
        C[:, n:] += C[:, :n] @ X
    unstable = System(T[:n, :n], B[:n], C[:, :n], np.zeros_like(system.D), system.dt)
    stable = replace(system, A=T[n:, n:], B=B[n:], C=C[:, n:])
    return unstable, stable


def minimal(system: System, rounding: float = 0.0) -> System:
    """The part that is both controllable and observable. A is known to within `rounding`."""
    controllable = _projected(system, _krylov_basis(system.drift, system.B, rounding))
    observable = _krylov_basis(controllable.drift.T, controllable.C.T, rounding)
    return _projected(controllable, observable)


def _projected(system: System, V: np.ndarray) -> System:
    return replace(system, A=V.T @ system.A @ V, B=V.T @ system.B, C=system.C @ V)


def without_copies(system: System) -> System:
    """The system with each unstable mode once, as stability and simulation need it."""
    if len(system.unstable_poles) < 2:
        return system
    unstable, stable = split(system)
    kept = minimal(unstable, system.rounding)
    return system if kept.order == unstable.order else parallel([stable, kept])


def independent_outputs(system: System) -> list[int]:
    """The outputs that can rest at a value of their own, whatever the earlier ones rest at."""
    balance = np.hstack([system.drift, system.B])
    known = list(_unit_rows(balance))
    rank = np.linalg.matrix_rank(known, _RANK_TOLERANCE) if known else 0
    independent: list[int] = []
    for output, row in enumerate(_unit_rows(np.hstack([system.C, system.D]))):
        known.append(row)
        if np.linalg.matrix_rank(known, _RANK_TOLERANCE) > rank + len(independent):
            independent.append(output)
    return independent


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    sizes = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(sizes, sizes, 1.0)


def _krylov_basis(A: np.ndarray, B: np.ndarray, rounding: float) -> np.ndarray:
    """An orthonormal basis of the span of B, A B, A² B, ..."""
    basis = np.zeros((len(A), 0))
    sizes = np.linalg.norm(B, axis=0)
    keep = sizes > _NEGLIGIBLE_COLUMN * sizes.max(initial=0.0)
    new = B[:, keep] / sizes[keep]
    while new.size and basis.shape[1] < len(A):
        for _ in range(2):  # One pass of Gram-Schmidt leaves too much of the old directions.
            new = new - basis @ (basis.T @ new)
        directions, strengths, _ = np.linalg.svd(new, full_matrices=False)
        new = directions[:, strengths > _RANK_TOLERANCE]
        basis = np.hstack([basis, new])
        new = A @ new / (max(np.abs(A).max(), rounding / _RANK_TOLERANCE) or 1.0)
    return basis
