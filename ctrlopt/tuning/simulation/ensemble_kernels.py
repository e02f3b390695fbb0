"""The compiled loops over all plants of an ensemble. Each plant is a row."""

import numpy as np

from ctrlopt.compiled import kernel


@kernel(fastmath={"contract", "reassoc", "arcp"})
def held_response(
    late: np.ndarray, early: np.ndarray, steps: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """Σ (late + early / z) / (z - Φ) over the poles, shape (plants, frequencies).

    Args:
        late, early, steps: Shape (plants, poles). The steps are Φ - 1.
        turns: z - 1 at each frequency. z - Φ itself would lose its digits where both are near 1.
    """
    G = np.zeros((len(steps), len(turns)), dtype=np.complex128)
    for i, j in zip(*np.nonzero((late != 0) | (early != 0))):  # noqa: B905  Numba has no `strict`.
        for k, turn in enumerate(turns):
            gap = turn - steps[i, j]
            numerator = late[i, j] + early[i, j] * (1 + turn).conjugate()
            G[i, k] += numerator * gap.conjugate() * (1 / (gap.real**2 + gap.imag**2))
    return G


@kernel
def close_loops(
    G: np.ndarray, is_coarse: np.ndarray, G_poles: np.ndarray, K: np.ndarray, K_poles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether K stabilises each row of G, and |S| with the shape of G.

    F = (1 + L) G_poles K_poles is the function of `stability`. At a coarse point, L has its worst
    phase.
    """
    stable = np.empty(len(G), dtype=np.bool_)
    S = np.empty(G.shape)
    F = np.empty(len(K), dtype=np.complex128)
    for i in range(len(G)):
        may_pass_minus_one = False
        for k in range(len(K)):
            L = G[i, k] * K[k]
            if is_coarse[i, k]:
                L = complex(-np.sqrt(L.real**2 + L.imag**2))
                may_pass_minus_one |= L.real <= -1
            S[i, k] = (1 + L.real) ** 2 + L.imag**2
            F[k] = (1 + L) * G_poles[i, k] * K_poles[k]
        stable[i] = not may_pass_minus_one and _ends_where_it_began(F)
        # In a loop of their own, the roots are taken several at a time.
        for k in range(len(K)):
            S[i, k] = 1 / np.sqrt(S[i, k])
    return stable, S


@kernel
def _ends_where_it_began(F: np.ndarray) -> bool:
    """Whether the phase does, for an F that is real at both ends and should be positive there.

    It must then cross the negative axis equally often each way.
    """
    crossings = 0
    for k in range(len(F) - 1):
        before = F[k]
        after = F[k + 1]
        if (before.imag < 0) != (after.imag < 0):
            share = before.imag / (before.imag - after.imag)
            if before.real + share * (after.real - before.real) < 0:
                crossings += 1 if after.imag < 0 else -1
    return crossings == 0 and F[0].real > 0 and F[-1].real > 0
