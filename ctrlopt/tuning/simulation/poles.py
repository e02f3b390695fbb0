"""The poles of a closed loop.

A dead time θ gives endlessly many, whose damping ratio tends to 0 although they die away ever
faster. So only those up to one turn of its phase count, |s| θ <= 2π, and those that a resonance
beyond has turned into.
"""

from __future__ import annotations

import math
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from ctrlopt.tuning.linear.realisation import MAX_ORDER, realise
from ctrlopt.tuning.linear.sections import driving
from ctrlopt.tuning.linear.system import System

# Padé's fourth-order approximation of exp(-s), whose phase is right to 2e-6 up to so many radians.
_PADE = [1, -20, 180, -840, 1680], [1, 20, 180, 840, 1680]
_RADIANS_PER_SECTION = 1.5
_MOST_SECTIONS = 40


def with_rational_delays(system: System, delays: np.ndarray, to_inputs: np.ndarray) -> System:
    """The system behind a dead time on each input. `to_inputs` makes those of the true ones."""
    if system.is_discrete:
        lags = [_shift(round(delay / (system.dt or 1.0)), system.dt) for delay in delays]
    else:
        top = np.abs(system.resonances).max(initial=0.0)
        lags = [_pade(delay, top) for delay in delays]
    A, B, C, D = (block_diag(*(getattr(lag, name) for lag in lags)) for name in "ABCD")
    return driving(System(A, B @ to_inputs, C, D @ to_inputs, system.dt), system)


def _shift(samples: int, dt: float | None) -> System:
    if samples > MAX_ORDER:
        raise ValueError(
            f"The closed loop's poles can be found for a dead time of up to {MAX_ORDER} samples; "
            f"got {samples}. Limit Ms() or DiskMargin() instead."
        )
    chain = np.eye(samples + 1, k=1)  # The last state is the input.
    first = np.eye(1, samples + 1)
    return System(chain[:-1, :-1], chain[:-1, -1:], first[:, :-1], first[:, -1:], dt)


def _pade(delay: float, top: float) -> System:
    """Sections in a row, enough for one turn and for the frequency `top`."""
    if not delay:
        return _shift(0, 0.0)
    count = min(math.ceil(max(math.tau, top * delay) / _RADIANS_PER_SECTION), _MOST_SECTIONS)
    unit = realise(_PADE, "Padé's approximation")
    rate = count / delay
    return reduce(driving, [System(rate * unit.A, rate * unit.B, unit.C, unit.D)] * count)


def closed_loop_poles(plant: System, law: System, delay: float) -> np.ndarray:
    """Those that count, in the upper s-plane. `law` is as `Controller.law` gives it."""
    outputs, inputs = plant.D.shape
    controls = len(law.C)
    # The rows are [plant's states, law's states, y, u], and so are the columns.
    x, law_x, y, u = np.split(
        np.eye(plant.order + law.order + outputs + controls),
        np.cumsum([plant.order, law.order, outputs]),
    )
    read = np.vstack([y, u])
    rows = np.vstack(
        [
            plant.A @ x + plant.B @ u[:inputs],
            law.A @ law_x + law.B[:, -len(read) :] @ read,
            plant.C @ x + plant.D @ u[:inputs],
            law.C @ law_x + law.D[:, -len(read) :] @ read,
        ]
    )
    order = plant.order + law.order
    signals = np.linalg.solve(np.eye(len(read)) - rows[order:, order:], rows[order:, :order])
    A = rows[:order, :order] + rows[:order, order:] @ signals
    poles = plant.in_s_plane(np.linalg.eigvals(A).astype(complex))
    poles = poles[poles.imag >= 0]
    counts = np.abs(poles) * delay <= math.tau
    for resonance in np.append(plant.resonances, law.resonances):
        counts[np.argmin(np.abs(poles - resonance))] = True
    return poles[counts]
