"""Where a loop with several signals is opened, to judge its robustness.

At the plant's input the open loop is K G, and at its output G K. A design can be robust on one side
and fragile on the other (Skogestad and Postlethwaite, "Multivariable Feedback Control").
"""

from __future__ import annotations

import numpy as np

from ctrlopt.tuning.linear.stacks import product, sensitivity
from ctrlopt.tuning.simulation.interfaces import OpenLoop


def judged_sides(inputs: int, outputs: int) -> list[str]:
    """Both sides of a square plant, and the narrower of any other.

    All of the feedback passes through the narrower side. On the wider one, even a weak controller
    turns one signal into another of other units, so the peak there changes with those units.
    """
    if inputs == outputs > 1:
        return ["output", "input"]
    return ["input" if inputs <= outputs else "output"]


def opened_at(side: str, G: np.ndarray, K: np.ndarray) -> OpenLoop:
    """Every loop opened at the plant's "input" or "output"."""
    if side == "output":
        return OpenLoop(product(G, K), K)
    # Transposing keeps the singular values, and puts (I + K G)⁻¹ K in the order C (I + L)⁻¹.
    return OpenLoop(product(K, G).swapaxes(1, 2), K.swapaxes(1, 2))


def one_by_one(side: OpenLoop) -> list[OpenLoop]:
    """Each loop of a side with the others closed. Loop j then has 1 / (1 + L) = S[j, j]."""
    loops = side.L.shape[1]
    if loops == 1:
        return [side]
    S = sensitivity(side.L)
    noise_gains = np.linalg.norm(product(side.C, S), axis=1)
    opened = []
    for j in range(loops):
        own = S[:, j, j, None, None]
        opened.append(OpenLoop(1 / own - 1, noise_gains[:, j, None, None] / own))
    return opened
