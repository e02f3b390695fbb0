"""Algebra on stacks of small matrices, of shape (frequencies, rows, columns).

NumPy's own routines are slow on matrices this small, so the usual sizes have closed forms.
"""

import numpy as np

_COFACTOR_SIGNS = np.array([[1, -1], [-1, 1]])


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The matrix product at each frequency."""
    if left.shape[2] > 2:
        return left @ right
    total = left[:, :, :1] * right[:, None, 0]
    for k in range(1, left.shape[2]):
        total += left[:, :, k : k + 1] * right[:, None, k]
    return total


def sensitivity(loop: np.ndarray) -> np.ndarray:
    """(I + L)⁻¹ at each frequency."""
    if loop.shape[1] == 1:
        return 1 / (1 + loop)
    difference = np.eye(loop.shape[1]) + loop
    if loop.shape[1] > 2:
        return np.linalg.inv(difference)
    adjugate = difference[:, ::-1, ::-1].swapaxes(1, 2) * _COFACTOR_SIGNS
    return adjugate / _determinant(difference)[:, None, None]


def return_difference(loop: np.ndarray) -> np.ndarray:
    """det(I + L) at each frequency."""
    if loop.shape[1] == 1:
        return 1 + loop[:, 0, 0]
    return _determinant(np.eye(loop.shape[1]) + loop)


def magnitude(matrices: np.ndarray) -> np.ndarray:
    """The largest singular value at each frequency."""
    shape = matrices.shape[1:]
    if shape == (1, 1):
        return np.abs(matrices[:, 0, 0])
    is_vector = 1 in shape
    if not is_vector and shape != (2, 2):
        gram = matrices.conj().swapaxes(1, 2) @ matrices  # This is twice as fast as the SVD.
        return np.sqrt(np.linalg.eigvalsh(gram)[:, -1])
    squares = np.sum(matrices.real**2 + matrices.imag**2, axis=(1, 2))
    if is_vector:
        return np.sqrt(squares)
    # σ₁² + σ₂² is the sum of squares and σ₁ σ₂ = |det|, which gives (σ₁ ± σ₂)².
    twice_product = 2 * np.abs(_determinant(matrices))
    total = np.sqrt(squares + twice_product)
    difference = np.sqrt(np.maximum(squares - twice_product, 0))
    return (total + difference) / 2


def _determinant(matrices: np.ndarray) -> np.ndarray:
    if matrices.shape[1] == 2:
        return matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]
    return np.linalg.det(matrices)
